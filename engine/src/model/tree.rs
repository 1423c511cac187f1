//! What a structure document says, and the steps that change it, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::mode::Mode;
use super::names::{DocId, FilePath};
use super::report::ChangeKind;
use super::secret::{Secret, Secrets};
use super::tombstone::{Fate, Tombstone};

/// What a path holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub(crate) doc: DocId,
    /// An edit brought it back after a deletion, and nobody has touched it since.
    pub(crate) revived: bool,
    /// Milliseconds since the Unix epoch.
    pub(crate) created: i64,
    /// It is a conflict copy that someone has chosen to keep as it is.
    pub(crate) accepted: bool,
}

impl Entry {
    pub(crate) fn new(doc: DocId, created: i64) -> Self {
        Self { doc, revived: false, created, accepted: false }
    }
}

/// One value of one key of a `files` map. Until repaired, claims may contradict each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    /// The key as written, which may not be a valid path.
    pub(crate) key: String,
    pub(crate) entry: Entry,
    /// It is in a `files` map that lost to another.
    pub(crate) stray: bool,
}

/// The whole content of a structure document.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub(crate) claims: Vec<Claim>,
    pub(crate) tombstones: BTreeMap<DocId, Tombstone>,
    /// Keys whose value names no valid document.
    pub(crate) unreadable: Vec<String>,
    /// The documents that no replica may keep.
    pub(crate) forgotten: BTreeMap<DocId, Fate>,
    pub(crate) secrets: Secrets,
    pub(crate) modes: BTreeMap<DocId, Mode>,
}

impl Tree {
    /// The files, on the assumption that the tree needs no repair.
    pub(crate) fn files(&self) -> BTreeMap<FilePath, Entry> {
        let valid = |claim: &Claim| Some((claim.key.parse().ok()?, claim.entry.clone()));
        // In reverse, so that of two entries for one document the first stays, as in a repair.
        self.claims.iter().rev().filter_map(valid).collect()
    }

    /// The document that stands for this one now: itself, unless it has been forgotten.
    pub(crate) fn heir<'a>(&'a self, doc: &'a DocId) -> Option<&'a DocId> {
        let line = std::iter::successors(Some(doc), |doc| self.forgotten.get(doc)?.heir.as_ref());
        line.take(self.forgotten.len() + 1).find(|doc| !self.forgotten.contains_key(doc))
    }

    pub(crate) fn has_forgotten(&self) -> bool {
        !self.forgotten.is_empty() || !self.secrets.0.is_empty()
    }

    /// Keys that are left alone because they are not safe to use.
    pub(crate) fn unusable(&self) -> Vec<String> {
        let invalid = self.claims.iter().filter(|claim| claim.key.parse::<FilePath>().is_err());
        invalid.map(|claim| &claim.key).chain(&self.unreadable).cloned().collect()
    }
}

/// One step of a change to the structure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Puts a new entry at a path, over whatever is there.
    Put(FilePath, Entry),
    Remove(String),
    /// Removes a key from every `files` map that lost.
    RemoveStray(String),
    Bury(DocId, Tombstone),
    /// Clears the `revived` mark, leaving the entry in place so that a concurrent move still wins.
    Acknowledge(FilePath),
    /// Sets the `accepted` mark, in the same way.
    Accept(FilePath),
    SetMode(DocId, Mode),
    /// Gives a new stash the id that tells it from others.
    Identify(DocId),
    /// Has every replica drop a document, perhaps in favour of another.
    Forget(DocId, Fate),
    /// Gives a forgotten document a tombstone that covers nothing, in place of any other. One that
    /// covers something is then known to be from a deletion that was made apart.
    Unbury(DocId, FilePath),
    /// Has every replica remove a text from its documents.
    ForgetText(Secret),
}

/// What a change to the structure meant for one file, for its history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileEvent {
    pub(crate) kind: ChangeKind,
    pub(crate) doc: DocId,
    pub(crate) path: FilePath,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<FilePath>,
    /// The file's heads at the time, as in a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) heads: Option<String>,
}

impl FileEvent {
    pub(crate) fn new(kind: ChangeKind, doc: &DocId, path: &FilePath) -> Self {
        Self { kind, doc: doc.clone(), path: path.clone(), from: None, heads: None }
    }
}

/// Steps that take effect together, with their meaning.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    pub(crate) events: Vec<FileEvent>,
}

impl Plan {
    /// One step, which means nothing for any file's history.
    pub(crate) fn of(step: Step) -> Self {
        Self { steps: vec![step], events: Vec::new() }
    }

    /// Deletes the file at the tombstone's path.
    pub(crate) fn delete(&mut self, doc: &DocId, tombstone: Tombstone) {
        self.events.push(FileEvent::new(ChangeKind::Deleted, doc, &tombstone.path));
        self.steps.push(Step::Remove(tombstone.path.to_string()));
        self.steps.push(Step::Bury(doc.clone(), tombstone));
    }

    /// Gives a mode to a document that has had none.
    pub(crate) fn give_mode(&mut self, doc: &DocId, mode: Mode) {
        self.steps.extend((mode != Mode::default()).then(|| Step::SetMode(doc.clone(), mode)));
    }

    /// Moves files all at once, so that one may take the path that another leaves.
    pub(crate) fn relocate(&mut self, moves: Vec<(FilePath, FilePath, Entry)>) {
        self.steps.extend(moves.iter().map(|(from, ..)| Step::Remove(from.to_string())));
        for (from, to, entry) in moves {
            let event = FileEvent::new(ChangeKind::Moved, &entry.doc, &to);
            self.events.push(FileEvent { from: Some(from), ..event });
            self.steps.push(Step::Put(to, Entry { revived: false, ..entry }));
        }
    }

    /// Puts a new document in the place of the one that the tombstone is for.
    pub(crate) fn supersede(&mut self, old: &DocId, tombstone: Tombstone, new: Entry, mode: Mode) {
        self.give_mode(&new.doc, mode);
        self.steps.push(Step::Remove(tombstone.path.to_string()));
        self.steps.push(Step::Put(tombstone.path.clone(), new));
        self.steps.push(Step::Bury(old.clone(), tombstone));
    }
}
