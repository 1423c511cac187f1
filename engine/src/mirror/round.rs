//! One round of mirroring: recover, scan, take in, write out.

use std::collections::BTreeSet;

use super::Mirror;
use super::approvals::Approvals;
use super::baselines::{Baselines, PendingStep};
use super::link::{Link, is_marked, mark, overlaps};
use super::plan::{self, Saves};
use super::scan::Scan;
use super::tracker::{Demand, Known, Tracker};
use crate::disk::json;
use crate::files;
use crate::folder::{Activity, Folder, Scope};
use crate::model::{
    Error, FilePath, MassDeletion, Mount, Remedy, Result, SyncOptions, SyncReport, Version,
};
use crate::replica::Replica;

/// One round of mirroring.
pub(super) struct Round<'a> {
    pub(super) replica: &'a Replica,
    pub(super) mount: &'a Mount,
    pub(super) folder: Folder<'a>,
    pub(super) options: &'a SyncOptions,
    /// The link as the last round left it.
    pub(super) link: &'a Link,
    pub(super) tracker: Option<&'a Tracker>,
    /// What the tracker is to keep, once there has been a scan.
    pub(super) known: Option<Known>,
    /// The paths that the round deals with. It loads no other base, and scans no other file.
    pub(super) scope: Scope,
    pub(super) bases: Baselines,
    pub(super) scan: Scan,
    /// Paths that are in flux, and are left for the next round.
    pub(super) frozen: BTreeSet<FilePath>,
    pub(super) report: SyncReport,
}

pub(super) enum Ended {
    Done,
    /// Saves were taken in, and what is to be written out reaches beyond the scope.
    Halfway,
    /// Nothing was done, because these paths must be looked at again after the grace.
    Unsure(BTreeSet<FilePath>),
    /// Nothing was done, because git is writing the folder's files.
    Early,
}

impl<'a> Round<'a> {
    pub(super) fn begin(
        Mirror { replica, mount, .. }: &'a Mirror,
        folder: Folder<'a>,
        options: &'a SyncOptions,
        link: &'a Link,
        tracker: Option<&'a Tracker>,
    ) -> Result<Self> {
        let (name, root) = (replica.name().clone(), folder.root.display());
        // Each sync would take in the files that the last one wrote, without end.
        if let Some(remote) = replica.key()?.filter(|key| overlaps(key, folder.root)) {
            let cause = format!("Paused: {root} overlaps the stash's remote, {remote}");
            return Err(Error::Blocked(cause, Remedy::SeparateRemote(name)));
        }
        if !is_marked(replica, folder)? {
            if options.mass_deletion == MassDeletion::Pause {
                let cause = format!(
                    "Paused: {root} has lost its .stash marker, so it may be unmounted, moved or emptied"
                );
                return Err(Error::Blocked(cause, Remedy::FindFolder(name)));
            }
            mark(replica, folder)?;
        }
        let bases = Baselines::open(&replica.layout().link_bases(mount))?;
        let (known, scope, scan, frozen, report) = Default::default();
        Ok(Self {
            replica,
            mount,
            folder,
            options,
            link,
            tracker,
            known,
            scope,
            bases,
            scan,
            frozen,
            report,
        })
    }

    pub(super) fn run(
        &mut self,
        demand: &Demand,
        suspects: Option<BTreeSet<FilePath>>,
    ) -> Result<Ended> {
        let demand = if self.recover()? { &Demand::FullScan } else { demand };
        let approvals = Approvals::read(self.replica.layout(), self.mount)?;
        self.scan_folder(&approvals.rules, demand)?;
        self.remove_litter();
        let mut saves = self.saves();
        // Git writes the files of another branch before it says that it is on one.
        match if saves.is_empty() { Activity::Idle } else { self.git_activity() } {
            Activity::Writing => return Ok(Ended::Early),
            Activity::Settling => saves.suspects.extend(saves.edited.iter().cloned()),
            Activity::Idle => {}
        }
        match suspects {
            None if !saves.suspects.is_empty() => return Ok(Ended::Unsure(saves.suspects)),
            earlier => self.frozen = saves.defer_all_but(&earlier.unwrap_or_default()),
        }
        let now = self.agree(&approvals)?;
        if self.replica.query(|tx| Ok(tx.is_read_only()))? {
            self.decline(std::mem::take(&mut saves));
        }
        let edits = self.plan_edits(&saves)?;
        if now != approvals {
            json::write(&self.replica.layout().consent(self.mount), &now)?;
        }
        if let Some(known) = &mut self.known {
            known.consent = now.rules;
        }
        self.take_in(saves, edits)?;
        self.replica.sweep_once()?;
        self.keep_survivors()?;
        self.exchange_modes()?;
        let Some(files) = self.stashed()? else { return Ok(Ended::Halfway) };
        self.write_out(&files).map(|()| Ended::Done)
    }

    /// The scope, as paths of the stash.
    pub(super) fn stashed_scopes(&self) -> Vec<String> {
        self.scope.paths().iter().map(|path| self.mount.scope(path)).collect()
    }

    /// The content of a version of the file that is or was at a local path.
    pub(super) fn content_at(&self, path: &FilePath, version: &Version) -> Result<Vec<u8>> {
        Ok(files::read_at(self.replica, &self.mount.stashed(path)?, version)?.content)
    }

    pub(super) fn saves(&self) -> Saves {
        plan::saves(&self.bases.files, &self.scan.files, |path| self.scan.is_unknown(path))
    }

    /// Finds out what became of the steps of a round that was cut short, and returns whether any were.
    fn recover(&mut self) -> Result<bool> {
        let steps = self.bases.pending()?;
        if steps.is_empty() {
            return Ok(false);
        }
        self.replica.sweep(false)?;
        self.bases.load(&Scope::whole())?;
        let mut swaps = Vec::new();
        for step in steps {
            match step {
                PendingStep::Take(take) => self.recover_take(take)?,
                PendingStep::Move(moved) => self.conclude_move(moved)?,
                PendingStep::Swap(swap) => swaps.push(*swap),
                PendingStep::Rename(moved, identity) => self.conclude_rename(moved, identity)?,
            }
        }
        self.conclude_swaps(swaps).map(|()| true)
    }
}
