//! Narrows a round to the paths that have changed, whenever it then does what a full one would.
//!
//! A round compares the disk, the bases and the stash path by path, so it may leave out any path at
//! which none of them has changed. What depends on the whole folder is checked here, and any doubt
//! means a full scan.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::link::MARKER;
use super::round::Round;
use super::scan::{Scan, incoming_rules};
use super::tracker::{Demand, Known, Tracker, Watched};
use crate::folder::{Consent, REPORT, Rules, Scope, WalkOptions, is_ignore_file};
use crate::model::{FilePath, Result, Skipped};
use crate::replica::Contents;

impl Round<'_> {
    /// Scans as little as will do.
    pub(super) fn scan_folder(&mut self, consent: &Consent, demand: &Demand) -> Result<()> {
        let known = self.tracker.and_then(Tracker::take_known).filter(|known| {
            let is_enough = match demand {
                Demand::Reported | Demand::File(_) => true,
                Demand::Finished => !known.is_loosely_watched,
                Demand::FullScan => false,
            };
            is_enough && known.consent == *consent && self.link.paused.is_none()
        });
        if let Some(known) = known {
            self.known = self.scan_changes(known, demand)?;
        }
        if self.known.is_none() {
            self.known = self.scan_all(consent)?;
        }
        Ok(())
    }

    /// Scans the whole folder. Returns what it learns, if the next round can build on that.
    fn scan_all(&mut self, consent: &Consent) -> Result<Option<Known>> {
        let position = self.tracker.and_then(|_| {
            self.replica.sweep_once().ok()?;
            self.replica.record(|tx| tx.changes().position()).ok()
        });
        self.scope = Scope::whole();
        self.bases.load(&self.scope)?;
        let incoming = incoming_rules(self.replica, self.mount, &self.bases.files)?;
        let (entered, is_loose) = (RefCell::new(HashSet::new()), Cell::new(false));
        let watch = |directory: &Path| {
            if let Some(tracker) = self.tracker {
                is_loose.set(is_loose.get() | (tracker.watch.add(directory) == Watched::Loosely));
                entered.borrow_mut().insert(directory.to_owned());
            }
            true
        };
        let options = WalkOptions { scope: &self.scope, privacy: None, watch: &watch };
        let rules = Rules::new(consent.clone(), incoming.clone());
        self.scan =
            Scan::take((self.replica, self.mount), self.folder, &self.bases.files, rules, options)?;
        self.tracker.inspect(|tracker| tracker.watch.retain(&entered.borrow()));
        let position = position.filter(|_| !self.scan.listing.has_unreadable_rules());
        Ok(position.map(|position| Known {
            position,
            pending: BTreeSet::new(),
            hard_links: self.scan.listing.hard_links(),
            is_loosely_watched: is_loose.get(),
            consent: consent.clone(),
            incoming,
            checkouts: self.scan.listing.checkouts(),
            privacy: self.scan.listing.privacy,
        }))
    }

    /// Scans what has changed on either side. `None` if that will not do.
    fn scan_changes(&mut self, mut known: Known, demand: &Demand) -> Result<Option<Known>> {
        self.replica.sweep_once()?;
        let logged = self.replica.record(|tx| {
            Ok(tx.changes().since(known.position)?.zip(Some(tx.changes().position()?)))
        });
        let (Ok(Some((written, position))), Some(tracker)) = (logged, self.tracker) else {
            return Ok(None);
        };
        known.position = position;
        known
            .pending
            .extend(written.iter().filter_map(|path| Some(self.mount.local(path)?.to_string())));
        if known.pending.iter().any(|it| it.is_empty() || it == MARKER || is_ignore_file(it)) {
            return Ok(None);
        }
        self.scope = scope(&known, &self.link.skipped, demand);
        self.bases.load(&self.scope)?;
        self.bases.files.values().for_each(|base| self.scope.add(&base.state.name));

        let is_loose = Cell::new(known.is_loosely_watched);
        let watch = |directory: &Path| {
            let watched = tracker.watch.add(directory);
            is_loose.set(is_loose.get() | (watched == Watched::Loosely));
            watched != Watched::FromNow
        };
        known.privacy.allow_for(self.bases.files.len() + self.scope.paths().len());
        let privacy = Some(known.privacy);
        let options = WalkOptions { scope: &self.scope, privacy, watch: &watch };
        let rules = Rules::new(known.consent.clone(), known.incoming.clone());
        self.scan =
            Scan::take((self.replica, self.mount), self.folder, &self.bases.files, rules, options)?;
        known.privacy.allow_for(self.scan.listing.files.len());
        known.hard_links = self.scan.listing.hard_links();
        known.is_loosely_watched = is_loose.get();
        Ok(self.is_conclusive(&known, demand).then_some(known))
    }

    /// Whether nothing outside the scope could change what is made of the scan.
    fn is_conclusive(&self, known: &Known, demand: &Demand) -> bool {
        let listing = &self.scan.listing;
        let has_same_rules = !listing.has_unreadable_rules()
            && listing.checkouts() == known.checkouts
            && listing.rules.as_ref().is_some_and(|rules| rules.consent() == known.consent);
        // Whether a file is held can depend on whether any other has had its content.
        let is_expected = |it: &Skipped| {
            (self.scope.covers(&it.path) && !it.held) || self.link.skipped.contains(it)
        };
        let is_new = |path| self.bases.files.get(path).is_none_or(|base| base.state.len == 0);
        let lacks_privacy = !known.privacy.is_sure() && listing.owner_only_files().any(is_new);
        // The other half of a move, or the rest of a mass deletion, may not have been reported.
        let may_lack_events = known.is_loosely_watched && {
            let saves = self.saves();
            *demand == Demand::Finished || !saves.added.is_empty() || !saves.removed.is_empty()
        };
        has_same_rules
            && listing.skipped.iter().all(is_expected)
            && !(listing.is_in_doubt || lacks_privacy || may_lack_events)
    }

    /// The stash's files in the scope. `None` if it has changed elsewhere since the scan, in a way
    /// that should be written out together with them: by this round's saves, or perhaps by a move.
    pub(super) fn stashed(&self) -> Result<Option<Contents>> {
        let paths = self.stashed_scopes();
        let known = self.known.as_ref().filter(|_| !self.scope.is_whole());
        let (files, late) = self.replica.query(|tx| {
            let late = known.map(|known| tx.changes().since(known.position)).transpose()?;
            Ok((tx.changes().contents(&paths)?, late.unwrap_or_else(|| Some(BTreeSet::new()))))
        })?;
        let Some(late) = late else { return Ok(None) };
        let files: Contents = self.mount.localise(files);
        let late = Vec::from_iter(late.iter().filter_map(|path| self.mount.local(path)));
        let (inside, outside): (Vec<_>, Vec<_>) =
            late.iter().partition(|path| self.scope.covers(path.as_str()));
        let is_other_file = |path: &&FilePath| {
            let now = files.get(*path).and_then(Option::as_ref).map(|(version, _)| &version.doc);
            self.bases.files.get(*path).map(|base| &base.version.doc) != now
        };
        let is_torn = self.report.taken_in > 0 || inside.iter().any(is_other_file);
        Ok((outside.is_empty() || !is_torn).then_some(files))
    }

    /// What is left out of the whole folder.
    pub(super) fn skipped(&self) -> Vec<Skipped> {
        let is_seen = |it: &&Skipped| self.scope.covers(&it.path);
        let earlier = self.link.skipped.iter().filter(|it| !is_seen(it));
        let mut skipped = Vec::from_iter(
            earlier.chain(self.scan.listing.skipped.iter().filter(is_seen)).cloned(),
        );
        skipped.sort_by(|one, other| one.path.cmp(&other.path));
        skipped
    }

    /// Leaves what is known for the next round. One that is not done leaves all its paths pending.
    pub(super) fn hand_over(self, is_done: bool) {
        let (Some(tracker), Some(mut known)) = (self.tracker, self.known) else { return };
        if is_done {
            known.pending = self.frozen.iter().map(FilePath::to_string).collect();
            known.privacy.allow_for(self.report.written_out);
        }
        *tracker.known.lock() = (is_done || !self.scope.is_whole()).then_some(known);
    }
}

/// What has changed, and what every round looks at again because no event tells of its change.
fn scope(known: &Known, skipped: &[Skipped], demand: &Demand) -> Scope {
    let mut scope = Scope::default();
    known.pending.iter().chain(&known.hard_links).for_each(|name| scope.add(name));
    let problems = skipped.iter().filter(|it| !it.ignored && it.path.parse::<FilePath>().is_ok());
    problems.for_each(|it| scope.add(&it.path));
    if let Demand::File(path) = demand {
        scope.add(path.as_str());
    }
    scope.add(REPORT);
    for checkout in known.checkouts.keys() {
        scope.pass_through(checkout);
    }
    scope
}
