//! Takes the folder's saves into the stash.

use super::baselines::{Baseline, Modes, Move, PendingStep, Take};
use super::plan::Saves;
use super::round::Round;
use super::scan::FileState;
use crate::crdt::Note;
use crate::env::batches;
use crate::files::{Base, NewFile, Written};
use crate::folder::Activity;
use crate::model::{Edit, FilePath, MAX_MERGEABLE, MassDeletion, Mode, Result, Skipped, Version};
use crate::plain::{Brake, Changed, Edits};
use crate::replica::Contents;
use crate::{files, plain};

impl Round<'_> {
    pub(super) fn take_in(&mut self, mut saves: Saves, edits: Edits) -> Result<()> {
        for (path, state) in &self.scan.files {
            let is_touched =
                |base: &&Baseline| base.state.digest == state.digest && base.state != *state;
            if let Some(base) = self.bases.files.get(path).filter(is_touched) {
                self.bases.set(path, Some(Baseline { state: state.clone(), ..base.clone() }));
            }
        }
        self.take_moves(edits.moves, &mut saves)?;
        self.take_removals(&edits.deletions)?;
        // Deletions have had their wait, and go first here so that they free their paths.
        let saved: Vec<FilePath> = saves.edited.into_iter().chain(saves.added).collect();
        let (mut done, total) = (0, saved.len());
        for batch in batches(saved, |path| self.scan.files.get(path).map_or(0, |state| state.len)) {
            self.options.progress.step("Taking in", done, total);
            done += batch.len();
            self.take_saves(batch)?;
        }
        self.bases.save([])
    }

    /// On a replica that only follows, a save stays in the folder and a deleted file comes back.
    pub(super) fn decline(&mut self, saves: Saves) {
        let reason = "this replica is read-only; delete the file to get the stash's version back";
        for path in saves.edited.into_iter().chain(saves.added) {
            let content = self.scan.files.get(&path).map(|state| state.digest.as_str());
            let stashed =
                self.replica.query(|tx| tx.changes().contents(&[self.mount.scope(path.as_str())]));
            match stashed
                .ok()
                .and_then(|files| self.mount.localise::<_, Contents>(files).remove(&path)?)
            {
                Some((version, digest)) if Some(digest.as_str()) == content => {
                    let state = self.scan.files.get(&path).cloned();
                    self.bases.set(&path, state.map(|state| Baseline::new(version, state)));
                }
                _ => {
                    self.scan.listing.skip(Skipped::new(path.as_str(), reason));
                    self.frozen.insert(path);
                }
            }
        }
        saves.removed.iter().for_each(|path| self.bases.set(path, None));
    }

    pub(super) fn plan_edits(&self, saves: &Saves) -> Result<Edits> {
        let was = |path: &FilePath| self.bases.files.get(path);
        let now = |path: &FilePath| was(path).map(|base| &base.state).or(self.scan.files.get(path));
        let [removed, added] = [&saves.removed, &saves.added].map(|paths| {
            paths.iter().map(|it| (it.clone(), now(it).map(|it| it.digest.clone()))).collect()
        });
        let text = |path: &FilePath| {
            let name = &now(path).filter(|it| it.len <= MAX_MERGEABLE as u64)?.name;
            match was(path) {
                Some(base) => self.content_at(path, &base.version).ok(),
                None => self.folder.read(name, path).ok()?,
            }
        };
        let (stash, place) = (self.replica.name().clone(), self.folder.root.display().to_string());
        // The brake is the same for any total over twice the removals.
        let total = self.bases.count(2 * saves.removed.len() + 1)?;
        let decision = self.options.mass_deletion;
        plain::plan(Changed { removed, added }, text, &Brake { stash, place, total, decision })
    }

    fn take_moves(&mut self, moves: Vec<(FilePath, FilePath)>, saves: &mut Saves) -> Result<()> {
        let describe = |(from, to): (FilePath, FilePath)| {
            Some(Move { name: self.scan.files.get(&to)?.name.clone(), from, to })
        };
        let moves: Vec<Move> = moves.into_iter().filter_map(describe).collect();
        if moves.is_empty() {
            return Ok(());
        }
        self.bases.save(moves.iter().cloned().map(PendingStep::Move))?;
        let wanted = moves.iter().filter_map(|it| {
            Some((
                self.mount.stashed(&it.to).ok()?,
                self.bases.files.get(&it.from)?.version.doc.clone(),
            ))
        });
        self.replica.transact(|tx| files::place_all(tx, wanted.collect()))?;
        for moved in moves {
            saves.added.remove(&moved.to);
            let to = moved.to.clone();
            self.rebase_move(moved);
            if self.bases.files.get(&to).map(|base| &base.state.digest)
                != self.scan.files.get(&to).map(|state| &state.digest)
            {
                saves.edited.insert(to);
            }
            self.report.taken_in += 1;
        }
        Ok(())
    }

    /// Finishes a move that a crash interrupted, whether or not the stash had seen it yet.
    pub(super) fn conclude_move(&mut self, moved: Move) -> Result<()> {
        let Some(base) = self.bases.files.get(&moved.from) else { return Ok(()) };
        let (doc, from, to) =
            (&base.version.doc, self.mount.stashed(&moved.from)?, self.mount.stashed(&moved.to)?);

        self.replica.transact(|tx| {
            let has_left = tx.paths().find(doc)?.is_none_or(|(at, _)| at != from);
            match has_left && tx.events().was_at(doc, &to)? {
                true => Ok(()),
                false => files::place_all(tx, vec![(to, doc.clone())]),
            }
        })?;
        self.rebase_move(moved);
        Ok(())
    }

    pub(super) fn rebase_move(&mut self, Move { from, to, name }: Move) {
        let base = self.bases.files.get(&from).cloned();
        self.bases.set(&from, None);
        let state = |old| FileState { name, stamp: None, ..old };
        self.bases.set(&to, base.map(|base| Baseline { state: state(base.state), ..base }));
    }

    /// Nothing is recorded first: a deletion that is made again changes nothing.
    fn take_removals(&mut self, removed: &[FilePath]) -> Result<()> {
        if !removed.is_empty() && self.options.mass_deletion != MassDeletion::Restore {
            let seen = removed.iter().filter_map(|it| {
                Some((self.mount.stashed(it).ok()?, &self.bases.files.get(it)?.version))
            });
            self.replica.transact(|tx| files::delete_as_seen(tx, seen))?;
            self.report.taken_in += removed.len();
        }
        removed.iter().for_each(|path| self.bases.set(path, None));
        Ok(())
    }

    fn take_saves(&mut self, paths: Vec<FilePath>) -> Result<()> {
        let (mut takes, mut files, has_modes) =
            (Vec::new(), Vec::new(), self.usual_mode()?.is_some());
        for path in paths {
            let Some((state, content)) = self.read_save(&path) else {
                self.frozen.insert(path);
                continue;
            };
            let request = format!("{:032x}", self.replica.env().entropy.next());
            takes.push(Take { path: path.clone(), state, request: request.clone() });
            let node = self.scan.listing.files.get(&path).map(|found| found.node);
            let mode =
                node.and_then(|it| it.mode).filter(|_| has_modes).map(Mode::of).unwrap_or_default();
            let note = Note {
                request: Some(request),
                modified: node.map(|it| it.saved()),
                ..Note::default()
            };
            files.push(NewFile { path: self.mount.stashed(&path)?, content, mode, note });
        }
        self.bases.save(takes.iter().cloned().map(PendingStep::Take))?;

        let is_edit = |(take, _): &(Take, _)| self.bases.files.contains_key(&take.path);
        let (edited, added): (Vec<_>, Vec<_>) = takes.into_iter().zip(files).partition(is_edit);
        let (added, new_files): (Vec<_>, Vec<_>) = added.into_iter().unzip();
        let created = files::create_all(self.replica, &new_files)?;
        let added = added.into_iter().zip(new_files).zip(created);
        let all = added.chain(edited.into_iter().map(|edited| (edited, None)));
        for ((Take { path, state, .. }, NewFile { content, mode, note, .. }), created) in all {
            let versions =
                self.bases.files.get(&path).map(Baseline::candidates).unwrap_or_default();
            let modes = created
                .as_ref()
                .map(|_| Modes { disk: mode, stash: mode, ..Modes::default() })
                .unwrap_or_default();
            let Written { version, kept, .. } = match created {
                Some(written) => written,
                None => self.write_save(&path, content, versions, note)?,
            };
            // If a power cut took the save back after its base had moved on, that would be an edit.
            let _ = self.folder.system.sync(&self.folder.location(&state.name));
            // What was kept from this save is not kept from the next, so deleting it again sticks.
            self.bases
                .advance(&path, Baseline { version, state, history: Vec::from_iter(kept), modes });
            self.report.taken_in += 1;
        }
        Ok(())
    }

    /// A saved file's content, unless what it has become since the scan needs another.
    fn read_save(&mut self, path: &FilePath) -> Option<(FileState, Vec<u8>)> {
        let seen = self.scan.files.get(path)?.clone();
        let read = self.folder.read(&seen.name, path);
        let content =
            read.inspect_err(|it| self.scan.listing.skip(Skipped::new(&seen.name, it))).ok()??;
        let now = FileState::of(&seen.name, &content);
        if now.digest == seen.digest {
            return Some((seen, content));
        }
        let is_new = self.bases.files.get(path).is_none_or(|base| base.state.len == 0);
        let is_held = is_new && self.scan.listing.screen(path, &content).is_some();
        let is_plain = now.len >= seen.len && !is_held && self.git_activity() == Activity::Idle;
        is_plain.then_some((now, content))
    }

    pub(super) fn write_save(
        &self,
        path: &FilePath,
        content: Vec<u8>,
        versions: Vec<Version>,
        note: Note,
    ) -> Result<Written> {
        let path = &self.mount.stashed(path)?;
        let content = files::without_secrets(self.replica, content, versions.last())?;
        files::write(self.replica, path, &Edit::Content(content), &Base::Saved(versions), note)
    }

    /// Moves a base on if the write of a round that was cut short did land.
    pub(super) fn recover_take(&mut self, Take { path, state, request }: Take) -> Result<()> {
        if let Some(version) = self.replica.query(|tx| files::find_write(tx, &request))? {
            self.bases.advance(&path, Baseline::new(version, state));
        }
        Ok(())
    }
}
