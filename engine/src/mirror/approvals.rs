//! What someone on this machine has agreed to: the rules in force, the files that are allowed in
//! spite of them, and the branches that are mirrored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Mirror;
use super::baselines::Baselines;
use super::round::Round;
use super::scan::Scan;
use crate::disk::{Layout, json};
use crate::env::Blocking;
use crate::files;
use crate::folder::{Activity, Consent, NodeKind, is_ignore_file};
use crate::model::{Error, FilePath, MassDeletion, Mount, Remedy, Result, SyncOptions};
use crate::plain::import_held;

/// It outlasts the link, so that to move a folder is not to lift its rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Approvals {
    pub(super) rules: Consent,
    /// The branch of each git checkout, by its directory.
    branches: BTreeMap<String, String>,
}

impl Approvals {
    pub(super) fn read(layout: &Layout, mount: &Mount) -> Result<Self> {
        Ok(json::read(&layout.consent(mount))?.unwrap_or_default())
    }

    /// Forgets what was agreed of one folder's files, and keeps the rules.
    pub(super) fn forget_folder(layout: &Layout, mount: &Mount) -> Result<()> {
        let Some(mut approvals) = json::read::<Self>(&layout.consent(mount))? else {
            return Ok(());
        };
        approvals.rules.allowed.clear();
        approvals.branches.clear();
        json::write(&layout.consent(mount), &approvals)
    }
}

impl Round<'_> {
    /// How far git is with changing the files of any checkout in the folder.
    pub(super) fn git_activity(&self) -> Activity {
        let checkouts = self.scan.listing.rules.iter().flat_map(|rules| rules.checkouts.values());
        checkouts.map(|checkout| checkout.activity()).max().unwrap_or(Activity::Idle)
    }

    /// The approvals as the scan leaves them. Fails if a checkout has gone to another branch unasked.
    pub(super) fn agree(&self, before: &Approvals) -> Result<Approvals> {
        let Some(rules) = &self.scan.listing.rules else { return Ok(before.clone()) };
        let checkouts = rules.checkouts.iter();
        let branches: BTreeMap<String, String> =
            checkouts.filter_map(|(path, it)| Some((path.clone(), it.branch()?))).collect();
        for (path, now) in &branches {
            if let Some(was) = before.branches.get(path).filter(|was| *was != now)
                && self.options.mass_deletion == MassDeletion::Pause
            {
                let place = self.folder.location(path);
                let cause = format!("Paused: {} has switched from {was} to {now}", place.display());
                let remedy = Remedy::DecideBranch(self.replica.name().clone());
                return Err(Error::Blocked(cause, remedy));
            }
        }
        // An ignore file in mid-save is missing or empty, and that must lift nothing.
        let is_in_flux = self.frozen.iter().any(|path| is_ignore_file(path.as_str()));
        let rules = if is_in_flux { before.rules.clone() } else { rules.consent() };
        Ok(Approvals { rules, branches })
    }
}

impl Mirror {
    pub(crate) async fn allow(&self, path: Option<&FilePath>) -> Result<BTreeSet<FilePath>> {
        let (lock, path) = (self.lock_link().await?, path.cloned());
        let allowed = self.blocking(move |mirror| {
            let mut allowed = import_held(&mirror.replica, &mirror.folders, path.as_ref())?;
            for link in mirror.links()? {
                let mirror = mirror.at(link.directory);
                let local = path.as_ref().and_then(|path| mirror.mount.local(path));
                if local.is_some() || mirror.mount.is_within(path.as_ref()) {
                    allowed.extend(mirror.allow_in_folder(local.as_ref())?);
                }
            }
            drop(lock);
            Ok(allowed)
        });
        let allowed = allowed.await?;
        self.mirror_all(&SyncOptions::default()).await.map(|_| allowed)
    }

    fn allow_in_folder(&self, target: Option<&FilePath>) -> Result<Vec<FilePath>> {
        let Some(link) = self.linked()? else { return Ok(Vec::new()) };
        let (layout, folder) = (self.replica.layout(), self.folders.open(&link.folder));
        let mut approvals = Approvals::read(layout, &self.mount)?;
        let bases = Baselines::read_all(&layout.link_bases(&self.mount))?;
        let listing = Scan::whole(self, folder, &bases, approvals.rules.clone())?.listing;
        let Some(mut rules) = listing.rules else { return Ok(Vec::new()) };
        let mut allowed = Vec::new();
        if let Some(file) = target.filter(|it| is_ignore_file(it.as_str())) {
            let before = rules.consent();
            rules.accept(file.as_str());
            allowed.extend((rules.consent() != before).then(|| file.clone()));
        }
        let held = listing.skipped.iter().chain(&link.skipped).filter(|it| it.held);
        let held =
            held.filter_map(|it| Some((it.path.parse::<FilePath>().ok()?, it.path.as_str())));
        let mut wanted: BTreeMap<FilePath, (&str, bool)> = BTreeMap::new();
        wanted.extend(target.map(|path| (path.clone(), (path.as_str(), false))));
        let held = held.filter(|(it, _)| it.is_within(target));
        wanted.extend(held.map(|(it, name)| (it, (name, true))));
        for (path, (name, is_held)) in wanted {
            let node = folder.stat(name)?;
            let is_directory = node.is_some_and(|node| node.kind == NodeKind::Directory);
            let is_there =
                node.is_some() || files::exists(&self.replica, &self.mount.stashed(&path)?)?;
            if is_held || (is_there && rules.exclusion(path.as_str(), is_directory).is_some()) {
                rules.allow(&path, is_directory);
                allowed.push(path);
            }
        }
        approvals.rules = rules.consent();
        json::write(&layout.consent(&self.mount), &approvals)?;
        allowed.iter().map(|path| self.mount.stashed(path)).collect()
    }
}
