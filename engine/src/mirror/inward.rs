//! Takes the folder's saves into the stash.

use std::collections::BTreeSet;

use super::Round;
use super::bases::{Base, Intent, Move, Take};
use super::look::Sight;
use super::plan::Saves;
use crate::bulk::batches;
use crate::crdt::{Doc, Note};
use crate::folder::Activity;
use crate::stash::{self, Locked, NewFile};
use crate::text::{MAX_MERGEABLE, pair_moves};
use crate::tombstone::Tombstone;
use crate::tree::{Entry, Plan, Step, is_mass_deletion};
use crate::{Edit, Error, FilePath, MassDeletion, Result, Skipped, Version, Written};

/// The most files on either side whose contents are compared, to find moves that came with edits.
const MAX_COMPARED: usize = 50;

impl Round<'_> {
    pub(super) fn take_in(
        &mut self,
        mut saves: Saves,
        moves: Vec<(FilePath, FilePath)>,
    ) -> Result<()> {
        for (path, sight) in &self.look.sights {
            if let Some(base) = self
                .bases
                .files
                .get(path)
                .filter(|base| base.sight.digest == sight.digest && base.sight != *sight)
            {
                self.bases.set(path, Some(Base { sight: sight.clone(), ..base.clone() }));
            }
        }
        self.take_moves(moves, &mut saves)?;
        self.take_removals(&saves.removed)?;
        // Deletions have had their wait, and go first here so that they free their paths.
        let saved: Vec<FilePath> = saves.edited.into_iter().chain(saves.added).collect();
        let (mut done, total) = (0, saved.len());
        for batch in batches(saved, |path| self.look.sights.get(path).map_or(0, |sight| sight.len))
        {
            self.options.progress.step("Taking in", done, total);
            done += batch.len();
            self.take_saves(batch)?;
        }
        self.bases.save(&[])
    }

    pub(super) fn check_deletions(&self, count: usize) -> Result<()> {
        let total = self.bases.files.len();
        if self.options.mass_deletion == MassDeletion::Pause && is_mass_deletion(count, total) {
            let (stash, place) =
                (self.stash.name().clone(), self.folder.root.display().to_string());
            return Err(Error::MassDeletion { stash, place, count, total });
        }
        Ok(())
    }

    pub(super) fn find_moves(&self, saves: &Saves) -> Result<Vec<(FilePath, FilePath)>> {
        let mut removed: Vec<(&FilePath, &Base)> =
            self.bases.files.iter().filter(|(path, _)| saves.removed.contains(*path)).collect();
        let mut added: Vec<(&FilePath, &Sight)> =
            self.look.sights.iter().filter(|(path, _)| saves.added.contains(*path)).collect();
        let old: Vec<_> =
            removed.iter().map(|(_, base)| Some(base.sight.digest.as_bytes())).collect();
        let new: Vec<_> = added.iter().map(|(_, sight)| Some(sight.digest.as_bytes())).collect();
        let pairs = pair_moves(&old, &new).into_iter();
        let mut moves: Vec<_> =
            pairs.map(|(from, to)| (removed[from].0.clone(), added[to].0.clone())).collect();

        let paired: BTreeSet<FilePath> =
            moves.iter().flat_map(|(from, to)| [from.clone(), to.clone()]).collect();
        let may_be_text = |sight: &Sight| sight.len <= MAX_MERGEABLE as u64;
        removed.retain(|(path, base)| !paired.contains(*path) && may_be_text(&base.sight));
        added.retain(|(path, sight)| !paired.contains(*path) && may_be_text(sight));
        if [removed.len(), added.len()].iter().all(|count| (1..=MAX_COMPARED).contains(count)) {
            let was = |(path, base): &(&FilePath, &Base)| {
                self.stash.read_at(path, &base.version).ok().map(|file| file.content)
            };
            let old: Vec<_> = removed.iter().map(was).collect();
            let new: Vec<_> = added
                .iter()
                .map(|(path, sight)| self.folder.read(&sight.name, path).ok().flatten())
                .collect();
            let [old, new] =
                [&old, &new].map(|files| files.iter().map(Option::as_deref).collect::<Vec<_>>());
            moves.extend(
                pair_moves(&old, &new)
                    .into_iter()
                    .map(|(from, to)| (removed[from].0.clone(), added[to].0.clone())),
            );
        }
        Ok(moves)
    }

    fn take_moves(&mut self, moves: Vec<(FilePath, FilePath)>, saves: &mut Saves) -> Result<()> {
        let describe = |(from, to): (FilePath, FilePath)| {
            Some(Move { name: self.look.sights.get(&to)?.name.clone(), from, to })
        };
        let moves: Vec<Move> = moves.into_iter().filter_map(describe).collect();
        if moves.is_empty() {
            return Ok(());
        }
        self.bases.save(&moves.iter().cloned().map(Intent::Move).collect::<Vec<_>>())?;
        let wanted = moves.iter().filter_map(|it| {
            Some((it.to.clone(), self.bases.files.get(&it.from)?.version.doc.clone()))
        });
        self.stash.locked(|locked| locked.place_all(wanted.collect()))?;
        for moved in moves {
            saves.removed.remove(&moved.from);
            saves.added.remove(&moved.to);
            let to = moved.to.clone();
            self.rebase_move(moved);
            if self.bases.files.get(&to).map(|base| &base.sight.digest)
                != self.look.sights.get(&to).map(|sight| &sight.digest)
            {
                saves.edited.insert(to);
            }
            self.report.taken_in += 1;
        }
        Ok(())
    }

    /// Finishes a move that a crash interrupted, whether or not the stash had seen it yet.
    pub(super) fn conclude_move(&mut self, moved: Move) -> Result<()> {
        let Some(doc) = self.bases.files.get(&moved.from).map(|base| base.version.doc.clone())
        else {
            return Ok(());
        };
        self.stash.locked(|locked| {
            match locked.index.was_at(&doc, &moved.to)?
                && locked.index.find(&doc)?.is_none_or(|(at, _)| at != moved.from)
            {
                true => Ok(()),
                false => locked.place_all(vec![(moved.to.clone(), doc.clone())]),
            }
        })?;
        self.rebase_move(moved);
        Ok(())
    }

    pub(super) fn rebase_move(&mut self, Move { from, to, name }: Move) {
        let base = self.bases.files.get(&from).cloned();
        self.bases.set(&from, None);
        self.bases.set(
            &to,
            base.map(|base| Base { sight: Sight { name, stamp: None, ..base.sight }, ..base }),
        );
    }

    /// No intent is needed: a deletion that is made again changes nothing.
    fn take_removals(&mut self, removed: &BTreeSet<FilePath>) -> Result<()> {
        if !removed.is_empty() && self.options.mass_deletion != MassDeletion::Restore {
            let seen = removed
                .iter()
                .filter_map(|path| Some((path, &self.bases.files.get(path)?.version)));
            self.stash.locked(|locked| locked.delete_as_seen(seen))?;
            self.report.taken_in += removed.len();
        }
        removed.iter().for_each(|path| self.bases.set(path, None));
        Ok(())
    }

    fn take_saves(&mut self, paths: Vec<FilePath>) -> Result<()> {
        let (mut takes, mut files) = (Vec::new(), Vec::new());
        for path in paths {
            let Some((sight, content)) = self.read_save(&path) else {
                self.frozen.insert(path);
                continue;
            };
            let request = format!("{:032x}", self.stash.shared.environment.entropy.next());
            takes.push(Take { path: path.clone(), sight, request: request.clone() });
            files.push(NewFile { path, content, request: Some(request) });
        }
        self.bases.save(&takes.iter().cloned().map(Intent::Take).collect::<Vec<_>>())?;

        let (edited, added): (Vec<_>, Vec<_>) = takes
            .into_iter()
            .zip(files)
            .partition(|(take, _)| self.bases.files.contains_key(&take.path));
        let (added, new_files): (Vec<_>, Vec<_>) = added.into_iter().unzip();
        let created = self.stash.create_all(&new_files)?;
        let all = added
            .into_iter()
            .zip(new_files)
            .zip(created)
            .chain(edited.into_iter().map(|edited| (edited, None)));
        for ((Take { path, sight, .. }, NewFile { content, request, .. }), created) in all {
            let versions = self.bases.files.get(&path).map(Base::candidates).unwrap_or_default();
            let Written { version, kept, .. } = match created {
                Some(written) => written,
                None => self.write_save(&path, content, versions, request)?,
            };
            // If a power cut took the save back after its base had moved on, that would be an edit.
            let _ = self.folder.system.sync(&self.folder.location(&sight.name));
            // What was kept from this save is not kept from the next, so deleting it again sticks.
            self.bases.set(&path, Some(Base { version, sight, history: Vec::from_iter(kept) }));
            self.report.taken_in += 1;
        }
        Ok(())
    }

    /// A saved file's content, unless what it has become since it was looked at needs a look too.
    fn read_save(&mut self, path: &FilePath) -> Option<(Sight, Vec<u8>)> {
        let seen = self.look.sights.get(path)?.clone();
        let content = self
            .folder
            .read(&seen.name, path)
            .inspect_err(|error| self.look.survey.skip(Skipped::new(&seen.name, error)))
            .ok()??;
        let now = Sight::of(&seen.name, &content);
        if now.digest == seen.digest {
            return Some((seen, content));
        }
        let is_new = self.bases.files.get(path).is_none_or(|base| base.sight.len == 0);
        let is_held = is_new && self.look.survey.screen(path, &content).is_some();
        let is_plain = now.len >= seen.len && !is_held && self.git_activity() == Activity::Idle;
        is_plain.then_some((now, content))
    }

    pub(super) fn write_save(
        &self,
        path: &FilePath,
        content: Vec<u8>,
        versions: Vec<Version>,
        request: Option<String>,
    ) -> Result<Written> {
        let note = Note { request, ..Note::default() };
        self.stash.write_from(path, &Edit::Content(content), &stash::Base::Saved(versions), note)
    }

    /// Moves a base on if the write of a round that was cut short did land.
    pub(super) fn recover_take(&mut self, Take { path, sight, request }: Take) -> Result<()> {
        if let Some(version) = self.stash.query(|locked| locked.find_write(&request))? {
            self.bases.set(&path, Some(Base::new(version, sight)));
        }
        Ok(())
    }
}

impl Locked<'_> {
    /// Moves documents to these paths from wherever they are, deleted or not, in one change.
    fn place_all(&mut self, wanted: Vec<(FilePath, crate::names::DocId)>) -> Result<()> {
        let (mut moves, mut plan, mut is_clear) = (Vec::new(), Plan::default(), true);
        for (to, doc) in &wanted {
            is_clear &= self.is_free(to)?;
            match self.index.find(doc)? {
                Some((from, entry)) => moves.push((from, to.clone(), entry)),
                None => {
                    plan.steps.push(Step::Put(to.clone(), Entry::new(doc.clone(), doc.created())));
                }
            }
        }
        moves.retain(|(from, to, _)| from != to);
        plan.relocate(moves);
        if is_clear { self.restructure(plan) } else { self.restructure_among_rivals(plan) }
    }

    /// Deletes files for someone who had seen them at these versions. One that has been moved since
    /// stays, and one that has been edited comes back.
    fn delete_as_seen<'a>(
        &mut self,
        files: impl Iterator<Item = (&'a FilePath, &'a Version)>,
    ) -> Result<()> {
        let (mut plan, mut is_seen) = (Plan::default(), true);
        for (path, version) in files {
            let doc = &version.doc;
            match self.version(path)? {
                Some(now) if now == *version => plan.delete(doc, self.tombstone(doc, path)?),
                Some(now) if now.doc == *doc => {
                    let seen = |it: &Doc| it.resolve(&version.heads).map(|at| it.seen_at(&at));
                    let Some(seen) = self.inspect(doc, path, seen)? else { continue };
                    plan.delete(doc, Tombstone { path: path.clone(), seen });
                    is_seen = false;
                }
                _ => {}
            }
        }
        if is_seen { self.restructure(plan) } else { self.restructure_among_rivals(plan) }
    }
}
