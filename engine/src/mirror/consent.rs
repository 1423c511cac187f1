//! What someone on this machine has agreed to: the rules in force, the files that are allowed in
//! spite of them, and the branches that are mirrored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Round;
use super::bases::Bases;
use super::look::Look;
use crate::disk::Layout;
use crate::folder::{Activity, Consent, NodeKind, is_ignore_file};
use crate::{Error, FilePath, MassDeletion, Result, Stash, SyncOptions, json};

/// It outlasts the link, so that to move a folder is not to lift its rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Agreed {
    pub(super) rules: Consent,
    /// The branch of each git checkout, by its directory.
    branches: BTreeMap<String, String>,
}

impl Agreed {
    pub(super) fn read(layout: &Layout) -> Result<Self> {
        Ok(json::read(&layout.consent())?.unwrap_or_default())
    }

    /// Forgets what was agreed of one folder's files, and keeps the rules.
    pub(super) fn forget_folder(layout: &Layout) -> Result<()> {
        let Some(mut agreed) = json::read::<Self>(&layout.consent())? else { return Ok(()) };
        agreed.rules.allowed.clear();
        agreed.branches.clear();
        json::write(&layout.consent(), &agreed)
    }
}

impl Round<'_> {
    /// How far git is with changing the files of any checkout in the folder.
    pub(super) fn git_activity(&self) -> Activity {
        let checkouts = self.look.survey.rules.iter().flat_map(|rules| rules.checkouts.values());
        checkouts.map(|checkout| checkout.activity()).max().unwrap_or(Activity::Idle)
    }

    /// What the look makes of it. Fails if a checkout has gone to another branch unasked.
    pub(super) fn agree(&self, before: &Agreed) -> Result<Agreed> {
        let Some(rules) = &self.look.survey.rules else { return Ok(before.clone()) };
        let checkouts = rules.checkouts.iter();
        let branches: BTreeMap<String, String> =
            checkouts.filter_map(|(path, it)| Some((path.clone(), it.branch()?))).collect();
        for (path, now) in &branches {
            if let Some(was) = before.branches.get(path).filter(|was| *was != now)
                && self.options.mass_deletion == MassDeletion::Pause
            {
                let (name, place) = (self.stash.name(), self.folder.location(path));
                return Err(Error::Paused(format!(
                    "{} has switched from {was} to {now}. Switch back, or run `stash sync {name} \
                     --accept-deletes` to take in this branch, or `stash sync {name} \
                     --restore-deletes` to take it in and put back the files that it lacks",
                    place.display()
                )));
            }
        }
        // An ignore file in mid-save is missing or empty, and that must lift nothing.
        let is_in_flux = self.frozen.iter().any(|path| is_ignore_file(path.as_str()));
        let rules = if is_in_flux { before.rules.clone() } else { rules.consent() };
        Ok(Agreed { rules, branches })
    }
}

impl Stash {
    /// Takes in a file or directory that is held or ignored, or all that is held under a directory,
    /// or in the stash if `path` is `None`. Given an ignore file, it lifts the rules which that no
    /// longer has. Returns the paths that were allowed.
    pub async fn allow(&self, path: Option<&FilePath>) -> Result<BTreeSet<FilePath>> {
        let (lock, path) = (self.lock_link().await?, path.cloned());
        let allowed = self.blocking(move |stash| {
            let mut allowed = stash.import_held(path.as_ref())?;
            allowed.extend(stash.allow_in_folder(path.as_ref())?);
            drop(lock);
            Ok(allowed)
        });
        let allowed = allowed.await?;
        self.mirror(&SyncOptions::default()).await.map(|_| allowed)
    }

    fn allow_in_folder(&self, target: Option<&FilePath>) -> Result<Vec<FilePath>> {
        let Some(link) = self.linked()? else { return Ok(Vec::new()) };
        let (layout, folder) = (&self.shared.layout, self.folder(&link.folder));
        let mut agreed = Agreed::read(layout)?;
        let bases = Bases::open(&layout.link_bases())?;
        let survey = Look::take(self, folder, &bases.files, agreed.rules.clone())?.survey;
        let Some(mut rules) = survey.rules else { return Ok(Vec::new()) };
        let mut allowed = Vec::new();
        if let Some(file) = target.filter(|it| is_ignore_file(it.as_str())) {
            let before = rules.consent();
            rules.accept(file.as_str());
            allowed.extend((rules.consent() != before).then(|| file.clone()));
        }
        let held = survey.skipped.iter().chain(&link.skipped).filter(|it| it.held);
        let held =
            held.filter_map(|it| Some((it.path.parse::<FilePath>().ok()?, it.path.as_str())));
        let mut wanted: BTreeMap<FilePath, (&str, bool)> = BTreeMap::new();
        wanted.extend(target.map(|path| (path.clone(), (path.as_str(), false))));
        wanted.extend(
            held.filter(|(it, _)| it.is_within(target)).map(|(it, name)| (it, (name, true))),
        );
        for (path, (name, is_held)) in wanted {
            let node = folder.stat(name)?;
            let is_directory = node.is_some_and(|node| node.kind == NodeKind::Directory);
            let is_there = node.is_some() || self.exists(&path)?;
            if is_held || (is_there && rules.exclusion(path.as_str(), is_directory).is_some()) {
                rules.allow(&path, is_directory);
                allowed.push(path);
            }
        }
        agreed.rules = rules.consent();
        json::write(&layout.consent(), &agreed).map(|()| allowed)
    }
}
