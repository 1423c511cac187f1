//! Taking many files back at once: to a time, or out of one author's changes.
//!
//! Each way says what every file is to become. That is then made as new changes, in one changeset,
//! so it happens whole or not at all and can be taken back in its turn.

mod author;
mod time;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::history::seconds;
use super::organise::free_path;
use crate::crdt::{Doc, Intent, Note};
use crate::model::{
    ChangeKind, DocId, Entry, Error, FileEvent, FilePath, Plan, Result, State, Step,
};
use crate::replica::{Changeset, Replica, Transaction};

pub use self::time::FileDiff;
pub(crate) use self::time::diff_since;

/// What to take back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revert {
    /// All that has happened after this second to a file, a directory or, with no path, the stash.
    To(Option<FilePath>, SystemTime),
    /// One author's changes from this second on, named as in
    /// [`HistoryQuery::author`](crate::HistoryQuery::author). Those of others stay.
    Author(String, SystemTime),
}

/// What was taken back, or would be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reverted {
    /// In order of paths.
    pub files: Vec<RevertedFile>,
    /// Files that were made and deleted on another replica between its syncs. Only that one can tell
    /// whose they were, or bring them back.
    pub elsewhere: Vec<FilePath>,
}

/// What becomes of one file.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct RevertedFile {
    /// Where it ends up, or where it is deleted.
    pub path: FilePath,
    /// Where it moves from, if it does.
    pub from: Option<FilePath>,
    /// `Edited`, `Moved` (and perhaps edited), `Deleted` or `Restored`. `Revived` is a file that stays
    /// only because someone has built on it.
    pub kind: ChangeKind,
    /// Whether it gets a conflict.
    pub conflict: bool,
}

/// A file as it is, and as it is to be.
#[derive(Debug)]
struct Goal {
    now: Option<(FilePath, Entry)>,
    wanted: Option<Target>,
}

#[derive(Debug)]
struct Target {
    doc: DocId,
    path: FilePath,
    /// The text that the document has and what it is to have, if those differ.
    text: Option<(State, State)>,
    standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Plain,
    /// It would be deleted, had nobody built on it.
    Revived,
    /// It goes beside the file that has its path.
    Copy,
}

impl Target {
    /// The document with the text that `rewrite` gives for it, if any. Fails if it is not here.
    fn new(
        tx: &mut Transaction<'_>,
        (doc, path): (&DocId, FilePath),
        rewrite: impl FnOnce(&Doc) -> Result<Option<State>>,
    ) -> Result<Self> {
        let texts = |doc: &Doc| -> Result<_> {
            let Some(new) = rewrite(doc)? else { return Ok(None) };
            Ok(doc.text_state()?.filter(|old| *old != new).map(|old| (old, new)))
        };
        let text = tx.with_document(doc, texts)?.ok_or_else(|| {
            Error::Edit(format!(
                "Nothing was changed, because an earlier version of {path} is not on this replica. \
                 It has been pruned here, or went before this one got it; use one that has it"
            ))
        })??;
        Ok(Self { doc: doc.clone(), path, text, standing: Standing::Plain })
    }
}

impl Goal {
    fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.now.iter().map(|(path, _)| path).chain(self.wanted.iter().map(|it| &it.path))
    }

    /// Whether the document is where it is wanted.
    fn stays(&self) -> bool {
        matches!((&self.now, &self.wanted), (Some((path, entry)), Some(wanted))
            if (path, &entry.doc) == (&wanted.path, &wanted.doc))
    }

    /// `None` if nothing is to be done.
    fn describe(&self) -> Option<RevertedFile> {
        let Some(wanted) = &self.wanted else {
            let path = self.now.as_ref()?.0.clone();
            return Some(RevertedFile {
                path,
                from: None,
                kind: ChangeKind::Deleted,
                conflict: false,
            });
        };
        let from = self.now.as_ref().map(|(path, _)| path.clone()).filter(|it| *it != wanted.path);
        let is_new = |id: &String, old: &State| old.overlaps.iter().all(|it| it.id != *id);
        let collides = |(old, new): &(_, State)| new.overlaps.iter().any(|it| is_new(&it.id, old));
        let conflict = wanted.standing != Standing::Plain || wanted.text.iter().any(collides);
        let kind = match &self.now {
            None => ChangeKind::Restored,
            Some(_) if from.is_some() => ChangeKind::Moved,
            Some((_, entry)) if wanted.standing == Standing::Revived && !entry.revived => {
                ChangeKind::Revived
            }
            Some(_) if wanted.text.is_some() || !self.stays() => ChangeKind::Edited,
            Some(_) => return None,
        };
        Some(RevertedFile { path: wanted.path.clone(), from, kind, conflict })
    }
}

pub(crate) fn revert(replica: &Replica, what: &Revert, is_dry_run: bool) -> Result<Reverted> {
    replica.sweep(false)?;
    replica.transact(|tx| {
        tx.check_changeable()?;
        let (goals, elsewhere) = match what {
            Revert::To(path, at) => (time::goals(tx, path.as_ref(), seconds(*at))?, Vec::new()),
            Revert::Author(name, since) => author::goals(tx, name, seconds(*since))?,
        };
        let mut goals = with_free_paths(tx, goals)?;
        goals.retain(|goal| goal.describe().is_some());
        goals.iter().flat_map(Goal::paths).try_for_each(|path| tx.check_writable(path))?;
        if !is_dry_run && !goals.is_empty() {
            reach(tx, &goals)?;
        }
        let mut files: Vec<_> = goals.iter().filter_map(Goal::describe).collect();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Reverted { files, elsewhere })
    })
}

/// Gives each document one goal, and sends one whose path another file keeps to a conflict copy.
fn with_free_paths(tx: &Transaction<'_>, mut goals: Vec<Goal>) -> Result<Vec<Goal>> {
    let mut places = BTreeMap::new();
    goals.sort_by_key(|goal| {
        (goal.wanted.as_ref().is_some_and(|it| it.standing == Standing::Copy), !goal.stays())
    });
    for goal in &mut goals {
        goal.wanted.take_if(|it| places.contains_key(&it.doc));
        if let Some(wanted) = &goal.wanted {
            places.insert(wanted.doc.clone(), tx.paths().find(&wanted.doc)?);
        }
    }
    // A document that is wanted goes from wherever it is, and is not deleted there.
    let mut left = Vec::new();
    for goal in &mut goals {
        goal.now.take_if(|(_, entry)| places.contains_key(&entry.doc));
        if let Some(place) = goal.wanted.as_ref().and_then(|it| places[&it.doc].clone()) {
            left.extend(goal.now.replace(place).map(|now| Goal { now: Some(now), wanted: None }));
        }
    }
    goals.extend(left);

    let leaving: BTreeSet<_> = goals.iter().filter_map(|it| Some(it.now.clone()?.0)).collect();
    let mut taken = BTreeSet::<FilePath>::new();
    let is_kept = |path: &str| -> Result<bool> {
        Ok(!leaving.contains(path) && tx.paths().entry(path)?.is_some())
    };
    for wanted in goals.iter_mut().filter_map(|goal| goal.wanted.as_mut()) {
        for directory in wanted.path.ancestors() {
            if is_kept(directory)? || taken.contains(directory) {
                return Err(Error::IsFile(directory.parse()?));
            }
        }
        let place = free_path(&wanted.path, &wanted.doc, |path| {
            let inside = tx.paths().names(&format!("{path}/"))?;
            let is_directory = inside.iter().any(|file| !leaving.contains(file.as_str()));
            Ok(is_directory || is_kept(path.as_str())? || taken.contains(path))
        })?;
        taken.insert(place.clone());
        if place != wanted.path {
            (wanted.path, wanted.standing) = (place, Standing::Copy);
        }
    }
    Ok(goals)
}

fn reach(tx: &mut Transaction<'_>, goals: &[Goal]) -> Result<()> {
    // Every path is left before any is taken.
    let (changeset, mut plan, mut puts) = (Changeset::new(tx)?, Plan::default(), Vec::new());
    for goal @ Goal { now, wanted } in goals {
        let is_revived = wanted.as_ref().is_some_and(|it| it.standing == Standing::Revived);
        let is_wanted = |entry: &Entry| wanted.as_ref().is_some_and(|it| it.doc == entry.doc);
        let kept =
            now.as_ref().filter(|(_, entry)| is_wanted(entry) && (entry.revived || !is_revived));
        match (now, kept) {
            (Some((path, Entry { doc, .. })), None) => plan.delete(doc, tx.tombstone(doc, path)?),
            (Some((path, _)), _) if !goal.stays() => {
                plan.steps.push(Step::Remove(path.to_string()));
            }
            _ => {}
        }
        let Some(Target { doc, path, text, .. }) = wanted else { continue };
        if let Some((old, new)) = text {
            let mut copy = tx.inspect(doc, path, Doc::fork)?;
            copy.restate(&old.text, new, &tx.signer(), Note::with_intent(Intent::Restore))?;
            changeset.add(doc, &copy)?;
        }
        let kind = if is_revived { ChangeKind::Revived } else { ChangeKind::Restored };
        let (mut event, mut entry) =
            (FileEvent::new(kind, doc, path), Entry::new(doc.clone(), doc.created()));
        match kept {
            Some(_) if goal.stays() => continue,
            Some((from, old)) => {
                (event.kind, event.from, entry) =
                    (ChangeKind::Moved, Some(from.clone()), old.clone());
            }
            None => {}
        }
        plan.events.push(event);
        puts.push(Step::Put(path.clone(), Entry { revived: is_revived, ..entry }));
    }
    plan.steps.extend(puts);
    tx.commit_changeset(changeset, plan)
}
