//! Writes the stash's changes to the folder, without overwriting a save.
//!
//! A file is replaced by exchanging it with a temporary one, and removed by renaming it to one, so
//! what was displaced can be checked afterwards: a save that slipped in at the last moment is put
//! back, or taken in. Where the system cannot exchange, only the check just before guards it.

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;

use super::Round;
use super::bases::{Base, Intent, Swap};
use super::look::Sight;
use super::plan::{self, Update};
use crate::disk::parent;
use crate::error::At;
use crate::folder::TEMPORARY;
use crate::index::Summary;
use crate::names::DocId;
use crate::{Edit, Error, FilePath, Result, Skipped};

/// The most files that are staged at once.
const BATCH: usize = 128;

impl Round<'_> {
    pub(super) fn write_out(&mut self) -> Result<()> {
        self.stash.sweep_once()?;
        self.keep_survivors()?;
        let files = self.stash.query(|locked| locked.index.contents())?;
        let mut ignored = Vec::new();
        let updates = plan::outward(&self.bases.files, &files, |path| {
            let is_unknown = self.look.is_unknown(path);
            ignored.extend((is_unknown && self.look.survey.is_ignored(path)).then(|| path.clone()));
            is_unknown || self.frozen.contains(path)
        });
        for path in ignored {
            let reason = "an ignore rule keeps the stash's change from the folder; remove the rule or the file";
            self.look.survey.skip(Skipped::new(path.as_str(), reason));
        }
        // A file keeps its mode when it is replaced, and when it is moved.
        let mode = |path| self.look.survey.files.get(path)?.node.mode;
        let modes: HashMap<DocId, u32> = match updates.is_empty() {
            true => HashMap::new(),
            false => self
                .bases
                .files
                .iter()
                .filter_map(|(path, base)| Some((base.version.doc.clone(), mode(path)?)))
                .collect(),
        };

        let (removals, others): (Vec<_>, Vec<_>) =
            updates.into_iter().partition(|(_, update)| *update == Update::Remove);
        let (mut done, total) = (0, removals.len() + others.len());
        for batch in removals.chunks(BATCH).chain(others.chunks(BATCH)) {
            self.options.progress.step("Writing out", done, total);
            done += batch.len();
            let mut swaps = Vec::new();
            for (path, update) in batch {
                match self.stage(path, update, &modes) {
                    Ok(swap) => swaps.extend(swap),
                    Err(error) => self.look.survey.skip(Skipped::new(path.as_str(), error)),
                }
            }
            self.bases.save(&swaps.iter().cloned().map(Intent::Swap).collect::<Vec<_>>())?;
            for swap in &swaps {
                if let Err(error) = self.swap(swap) {
                    self.look.survey.skip(Skipped::new(swap.path.as_str(), error));
                }
            }
            self.conclude_swaps(swaps)?;
        }
        Ok(())
    }

    /// Takes in, as files of their own, those whose documents have lost the version that is on disk.
    /// Writing the stash's shorter text over one would destroy what may be the only whole copy.
    fn keep_survivors(&mut self) -> Result<()> {
        let aside = self.stash.shared.layout.aside()?.into_iter();
        let hurt: BTreeSet<DocId> = aside.map(|(id, ..)| id).collect();
        let bases = self.bases.files.iter().filter(|(_, base)| hurt.contains(&base.version.doc));
        for (path, Base { version, sight }) in
            bases.map(|(path, base)| (path.clone(), base.clone())).collect::<Vec<_>>()
        {
            if matches!(self.stash.read_at(&path, &version), Err(Error::UnknownVersion(_)))
                && let Ok(Some(content)) = self.folder.read(&sight.name, &path)
            {
                let sight = Sight::of(&sight.name, &content);
                let version = self.write_save(&path, content, None, None)?;
                self.bases.set(&path, Some(Base { version, sight }));
            }
        }
        self.bases.save(&[])
    }

    fn stage(
        &mut self,
        path: &FilePath,
        update: &Update,
        modes: &HashMap<DocId, u32>,
    ) -> Result<Option<Swap>> {
        let old = self.bases.files.get(path).cloned();
        let temporary =
            format!("{TEMPORARY}link-{:x}", self.stash.shared.environment.entropy.next());
        let file = match update {
            Update::Remove => {
                return Ok(Some(Swap { path: path.clone(), temporary, old, new: None }));
            }
            Update::Rebase(version) => {
                self.bases.set(path, old.map(|old| Base { version: version.clone(), ..old }));
                return Ok(None);
            }
            Update::Write => match self.stash.read(path) {
                Err(Error::FileNotFound(_)) => return Ok(None),
                other => other?,
            },
        };
        let name =
            old.as_ref().map_or_else(|| self.make_room(path), |old| Ok(old.sight.name.clone()))?;
        let mode = modes.get(&old.as_ref().map_or(&file.version, |old| &old.version).doc).copied();
        let location = self.folder.location(&temporary);
        let staged = self
            .folder
            .system
            .create(&location, &file.content, mode)
            .and_then(|()| self.folder.system.stat(&location));
        let identity = staged.at(self.folder.location(&name))?.identity;
        let new = Base { version: file.version, sight: Sight::of(&name, &file.content) };
        Ok(Some(Swap { path: path.clone(), temporary, old, new: Some((new, identity)) }))
    }

    /// Creates the directories for a new file, and returns the name that it gets.
    fn make_room(&mut self, path: &FilePath) -> Result<String> {
        self.folder.check(path.as_str())?;
        let mut prefix = String::new();
        for (directory, part) in path.ancestors().zip(path.as_str().split('/')) {
            let name = match self.look.survey.directories.get(directory) {
                Some(known) => known.clone(),
                None => {
                    let (name, location) = (
                        format!("{prefix}{part}"),
                        self.folder.location(&format!("{prefix}{part}")),
                    );
                    self.folder
                        .system
                        .create_directory(&location)
                        .map_err(|cause| collision(path, cause, &location))?;
                    self.folder.system.sync(parent(&location)).at(&location)?;
                    self.look.survey.directories.insert(directory.to_owned(), name.clone());
                    name
                }
            };
            prefix = name + "/";
        }
        if let Some(directory) = self.look.survey.directories.remove(path.as_str()) {
            // This fails if it holds anything, and then so does putting the file there.
            let _ = self.folder.system.remove_directory(&self.folder.location(&directory));
        }
        Ok(prefix + path.name())
    }

    fn swap(&self, swap: &Swap) -> Result<()> {
        let (system, name) = (self.folder.system, swap.name());
        let (temporary, location) =
            (self.folder.location(&swap.temporary), self.folder.location(name));
        self.folder.check(name)?;
        if swap.old.is_none() {
            return system
                .rename(&temporary, &location)
                .map_err(|cause| collision(&swap.path, cause, &location));
        }
        if self.is_old(name, swap)? != Some(true) {
            return Ok(());
        }
        let is_removal = swap.new.is_none();
        if is_removal {
            system.rename(&location, &temporary)
        } else {
            system.exchange(&temporary, &location)
        }
        .at(&location)?;
        match self.is_old(&swap.temporary, swap) {
            Ok(None | Some(true)) => Ok(()),
            // Back at once, since an editor that writes in place may still have it open.
            _ if is_removal => system.rename(&temporary, &location).at(&location),
            _ => system.exchange(&temporary, &location).at(&location),
        }
    }

    /// Moves on the bases of the swaps that happened. It goes by what is on disk alone, and so
    /// serves after a crash too.
    pub(super) fn conclude_swaps(&mut self, swaps: Vec<Swap>) -> Result<()> {
        let mut directories = BTreeSet::new();
        for swap in &swaps {
            let left = self.folder.stat(&swap.temporary)?;
            let has_happened = match (&swap.new, left) {
                (Some((_, staged)), Some(left)) => left.identity != *staged,
                // The staged file was renamed into place, unless someone cleaned it away after a crash.
                (Some(_), None) => !matches!(self.is_old(swap.name(), swap), Ok(None | Some(true))),
                (None, left) => left.is_some(),
            };
            if has_happened {
                self.rescue(swap)?;
                self.bases.set(&swap.path, swap.new.clone().map(|(base, _)| base));
                directories.insert(parent(&self.folder.location(swap.name())).to_owned());
                self.report.written_out += 1;
            }
        }
        // If a power cut undid a swap after its base had moved on, that would be an edit.
        for directory in &directories {
            match self.folder.system.sync(directory) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(error).at(directory);
                }
                _ => {}
            }
        }
        self.bases.save(&[])?;
        for swap in &swaps {
            let _ = self.folder.system.remove_file(&self.folder.location(&swap.temporary));
            if swap.new.is_none() {
                self.prune(swap);
            }
        }
        Ok(())
    }

    /// Whether the named file has the content of a swap's old base. `None` if there is no such file.
    fn is_old(&self, name: &str, swap: &Swap) -> Result<Option<bool>> {
        let old = swap.old.as_ref().map(|old| &old.sight.digest);
        Ok(self
            .folder
            .read(name, &swap.path)?
            .map(|bytes| Some(&Summary::digest_of(&bytes)) == old))
    }

    /// Keeps what a swap displaced, if that is not what it meant to.
    fn rescue(&self, swap: &Swap) -> Result<()> {
        let Some(old) = &swap.old else { return Ok(()) };
        match self.folder.read(&swap.temporary, &swap.path) {
            Ok(Some(content)) if Summary::digest_of(&content) != old.sight.digest => {
                let request = Edit::Content(content.clone()).request_hash(&swap.temporary);
                self.write_save(&swap.path, content, Some(old.version.clone()), Some(request))
                    .map(drop)
            }
            Ok(_) => Ok(()),
            Err(_) => {
                let beside = self.folder.location(&format!("{}.displaced", swap.name()));
                self.folder
                    .system
                    .rename(&self.folder.location(&swap.temporary), &beside)
                    .at(beside)
            }
        }
    }

    /// Removes the directories that a removal has emptied.
    fn prune(&mut self, swap: &Swap) {
        let name = swap.name();
        let names = name.rmatch_indices('/').map(|(at, _)| &name[..at]);
        for (name, path) in names.zip(swap.path.ancestors().collect::<Vec<_>>().into_iter().rev()) {
            if self.folder.system.remove_directory(&self.folder.location(name)).is_err() {
                break;
            }
            self.look.survey.directories.remove(path);
        }
    }

    /// Removes the temporary files of rounds that were cut short, once those have been concluded.
    pub(super) fn remove_litter(&self) {
        for name in self
            .look
            .survey
            .temporary
            .iter()
            .filter(|name| name[TEMPORARY.len()..].starts_with("link-"))
        {
            let _ = self.folder.system.remove_file(&self.folder.location(name));
        }
    }
}

impl Swap {
    fn name(&self) -> &str {
        let base = self.old.as_ref().or(self.new.as_ref().map(|(base, _)| base));
        base.map_or(self.path.as_str(), |base| &base.sight.name)
    }
}

fn collision(path: &FilePath, cause: std::io::Error, location: &std::path::Path) -> Error {
    match cause.kind() {
        ErrorKind::AlreadyExists => Error::invalid(
            "path",
            path.as_str(),
            "something else in the folder has that name, perhaps in another case; rename one of them",
        ),
        _ => Error::Io { path: location.to_owned(), cause },
    }
}
