//! Writes the stash's changes to the folder, without overwriting a save.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::baselines::{Baseline, Modes, Move, PendingStep, Swap};
use super::plan;
use super::plan::Update;
use super::replace::collision;
use super::round::Round;
use super::scan::FileState;
use crate::crdt::Note;
use crate::disk::{TEMPORARY, parent};
use crate::files;
use crate::folder::Exclusion;
use crate::model::{At, DocId, Error, FilePath, Mode, Result, Skipped};
use crate::replica::Contents;

/// The most files that are staged at once.
const BATCH: usize = 128;

impl Round<'_> {
    /// Makes the folder hold `files`, which are the stash's in the round's scope.
    pub(super) fn write_out(&mut self, files: &Contents) -> Result<()> {
        let mut excluded = BTreeMap::new();
        let mut plan = |round: &Self| {
            plan::updates(&round.bases.files, files, |path| {
                let is_unknown = round.scan.is_unknown(path);
                let exclusion = is_unknown.then(|| round.scan.listing.exclusion(path.as_str()));
                excluded.extend(exclusion.flatten().map(|why| (path.clone(), why)));
                is_unknown || round.frozen.contains(path)
            })
        };
        let mut updates = plan(self);
        if self.rename_moved(&updates, files)? {
            updates = plan(self);
        }
        for (path, exclusion) in excluded {
            let reason = "an ignore rule keeps the stash's change from the folder; remove the rule or the file";
            match exclusion {
                Exclusion::Ignored => self.scan.listing.skip(Skipped::new(path.as_str(), reason)),
                Exclusion::Held if self.scan.listing.is_skipped(&path) => {}
                Exclusion::Held => {
                    self.scan.listing.skip(Skipped::excluded(path.as_str(), exclusion));
                }
            }
        }
        // A file keeps its mode when it is replaced, and when it is moved.
        let mode = |path| self.scan.listing.files.get(path)?.node.mode;
        let bases = self.bases.files.iter().take_while(|_| !updates.is_empty());
        let modes =
            bases.filter_map(|(path, it)| Some((it.version.doc.clone(), mode(path)?))).collect();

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
                    Err(error) => self.scan.listing.skip(Skipped::new(path.as_str(), error)),
                }
            }
            self.bases.save(swaps.iter().cloned().map(Box::new).map(PendingStep::Swap))?;
            for swap in &swaps {
                if let Err(error) = self.swap(swap) {
                    self.scan.listing.skip(Skipped::new(swap.path.as_str(), error));
                }
            }
            self.conclude_swaps(swaps)?;
        }
        Ok(())
    }

    /// Renames the files that have moved in the stash, so that each stays the file that programs
    /// have open. One that cannot be is left to be removed and written. Returns whether any moved.
    fn rename_moved(&mut self, updates: &[(FilePath, Update)], files: &Contents) -> Result<bool> {
        let removed = updates.iter().filter(|(_, update)| *update == Update::Remove);
        let document = |path| Some(self.bases.files.get(path)?.version.doc.clone());
        let mut removed: HashMap<_, _> = removed.map(|(path, _)| (document(path), path)).collect();
        let mut renames = Vec::new();
        for (to, _) in updates {
            if !self.bases.files.contains_key(to)
                && let Some(Some((version, _))) = files.get(to)
                && let Some(from) = removed.remove(&Some(version.doc.clone()))
                && let Some(identity) = self.scan.listing.files.get(from).map(|it| it.node.identity)
                && let Ok(name) = self.make_room(to)
                && let Ok(None) = self.folder.stat(&name)
            {
                renames.push((Move { from: from.clone(), to: to.clone(), name }, identity));
            }
        }
        self.bases.save(
            renames.iter().map(|(it, identity)| PendingStep::Rename(it.clone(), *identity)),
        )?;
        let has_any = !renames.is_empty();
        for (moved, identity) in renames {
            if let Some(base) = self.bases.files.get(&moved.from) {
                let [from, to] = [&base.state.name, &moved.name].map(|it| self.folder.location(it));
                let _ = self.folder.system.rename(&from, &to);
            }
            self.conclude_rename(moved, identity)?;
        }
        self.bases.save([]).map(|()| has_any)
    }

    /// Moves a file's base along if the file has moved. It serves after a crash too.
    pub(super) fn conclude_rename(&mut self, moved: Move, identity: u64) -> Result<()> {
        let Some(old) = self.bases.files.get(&moved.from).map(|it| it.state.name.clone()) else {
            return Ok(());
        };
        let Some(node) = self.folder.stat(&moved.name)? else { return Ok(()) };
        if node.identity == identity || self.folder.stat(&old)?.is_none() {
            self.sync_directories([old.as_str(), &moved.name])?;
            self.prune(&old, &moved.from);
            if let Some(found) = self.scan.listing.files.remove(&moved.from) {
                self.scan.listing.files.insert(moved.to.clone(), found);
            }
            self.rebase_move(moved);
            self.report.written_out += 1;
        }
        Ok(())
    }

    /// Takes in, as files of their own, those whose documents have lost the version that is on disk.
    /// Writing the stash's shorter text over one would destroy what may be the only whole copy.
    pub(super) fn keep_survivors(&mut self) -> Result<()> {
        let aside = self.replica.layout().aside()?.into_iter();
        let hurt: BTreeSet<DocId> = aside.map(|(id, ..)| id).collect();
        let bases = self.bases.files.iter().filter(|(_, base)| hurt.contains(&base.version.doc));
        let bases: Vec<_> = bases.map(|(path, base)| (path.clone(), base.clone())).collect();
        for (path, Baseline { version, state, .. }) in bases {
            if let Err(Error::UnknownVersion(_)) = self.content_at(&path, &version)
                && let Ok(Some(content)) = self.folder.read(&state.name, &path)
            {
                let state = FileState::of(&state.name, &content);
                let version = self.write_save(&path, content, Vec::new(), Note::default())?.version;
                self.bases.advance(&path, Baseline::new(version, state));
            }
        }
        self.bases.save([])
    }

    fn stage(
        &mut self,
        path: &FilePath,
        update: &Update,
        modes: &HashMap<DocId, u32>,
    ) -> Result<Option<Swap>> {
        let old = self.bases.files.get(path).cloned();
        let temporary = format!("{TEMPORARY}link-{:x}", self.replica.env().entropy.next());
        let file = match update {
            Update::Remove => {
                return Ok(Some(Swap {
                    path: path.clone(),
                    temporary,
                    old,
                    new: None,
                    modified: None,
                }));
            }
            Update::Rebase(version) => {
                self.bases
                    .set(path, old.map(|old| old.followed_by(version.clone(), old.state.clone())));
                return Ok(None);
            }
            Update::Write => match files::read(self.replica, &self.mount.stashed(path)?) {
                Err(Error::FileNotFound(_)) => return Ok(None),
                other => other?,
            },
        };
        let name =
            old.as_ref().map_or_else(|| self.make_room(path), |old| Ok(old.state.name.clone()))?;
        let bits = modes.get(&old.as_ref().map_or(&file.version, |old| &old.version).doc).copied();
        let (mode, modified) = files::attributes(self.replica, &file.version.doc)?;
        let staged =
            self.folder.create(&self.folder.location(&temporary), &file.content, bits, mode);
        let staged = staged.at(self.folder.location(&name))?;
        let state = FileState::of(&name, &file.content);
        let is_closed_from_elsewhere =
            mode.private && self.usual_mode()?.is_some_and(|it| !it.private);
        let disk = staged.mode.map(Mode::of).unwrap_or_default();
        let modes = Modes { disk, stash: mode, is_closed_from_elsewhere };
        let new = match &old {
            Some(old) => old.followed_by(file.version, state),
            None => Baseline { modes, ..Baseline::new(file.version, state) },
        };
        // An editor notices a change only if the time has moved on.
        let shown = self.scan.listing.files.get(path).map(|found| found.node.modified);
        let modified = shown.map(|time| time + Duration::from_millis(1)).max(Some(modified));
        Ok(Some(Swap {
            path: path.clone(),
            temporary,
            old,
            new: Some((new, staged.identity)),
            modified,
        }))
    }

    /// Creates the directories for a new file, and returns the name that it gets.
    fn make_room(&mut self, path: &FilePath) -> Result<String> {
        self.folder.check(path.as_str())?;
        let mut prefix = String::new();
        for (directory, part) in path.ancestors().zip(path.as_str().split('/')) {
            if !self.scan.listing.directories.contains_key(directory) {
                let name = format!("{prefix}{part}");
                let (system, location) = (self.folder.system, self.folder.location(&name));
                system.create_directory(&location).map_err(|it| collision(path, it, &location))?;
                system.sync(parent(&location)).at(&location)?;
                self.scan.listing.directories.insert(directory.to_owned(), name);
            }
            prefix = format!("{}/", self.scan.listing.directories[directory]);
        }
        if let Some(directory) = self.scan.listing.directories.remove(path.as_str()) {
            // This fails if it holds anything, and then so does putting the file there.
            let _ = self.folder.system.remove_directory(&self.folder.location(&directory));
        }
        Ok(prefix + path.name())
    }

    /// Moves on the bases of the swaps that happened.
    pub(super) fn conclude_swaps(&mut self, swaps: Vec<Swap>) -> Result<()> {
        let mut names = Vec::new();
        for swap in &swaps {
            if self.has_happened(swap)? {
                self.rescue(swap)?;
                // Some file systems keep no times, and the content is what matters.
                let location = self.folder.location(swap.name());
                let _ = swap.modified.map(|time| self.folder.system.set_modified(&location, time));
                self.bases.set(&swap.path, swap.new.clone().map(|(base, _)| base));
                names.push(swap.name());
                self.report.written_out += 1;
            }
        }
        self.sync_directories(names)?;
        self.bases.save([])?;
        for swap in &swaps {
            for name in [&swap.temporary, &swap.second_temporary()] {
                let _ = self.folder.system.remove_file(&self.folder.location(name));
            }
            if swap.new.is_none() {
                self.prune(swap.name(), &swap.path);
            }
        }
        Ok(())
    }

    /// Makes these names durable. If a power cut undid a change after its base had moved on, that
    /// would be an edit.
    fn sync_directories<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let locations = names.into_iter().map(|name| self.folder.location(name));
        for directory in locations.map(|it| parent(&it).to_owned()).collect::<BTreeSet<_>>() {
            self.folder.system.sync(&directory).if_at(directory)?;
        }
        Ok(())
    }

    /// Removes the directories that a file has left empty.
    fn prune(&mut self, name: &str, path: &FilePath) {
        let names = name.rmatch_indices('/').map(|(at, _)| &name[..at]);
        for (name, path) in names.zip(path.ancestors().collect::<Vec<_>>().into_iter().rev()) {
            if self.folder.system.remove_directory(&self.folder.location(name)).is_err() {
                break;
            }
            self.scan.listing.directories.remove(path);
        }
    }

    /// Removes the temporary files of rounds that were cut short, once those have been concluded.
    pub(super) fn remove_litter(&self) {
        let is_own = |name: &&String| name[TEMPORARY.len()..].starts_with("link-");
        for name in self.scan.listing.temporary.iter().filter(is_own) {
            let _ = self.folder.system.remove_file(&self.folder.location(name));
        }
    }
}
