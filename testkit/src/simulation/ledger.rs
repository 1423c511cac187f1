//! The record of every acknowledged operation, and what follows from it for each tag.
//!
//! It is kept from outside the engine. What a client knows is tracked only through syncs that went
//! cleanly, so it is a lower bound, and two operations are taken as concurrent whenever they might be.

use std::collections::{BTreeMap, BTreeSet};

use stash_engine::{Conflict, ConflictKind};

use super::editing::{Tag, occurrences, tags};
use super::{Verdict, require};

/// Operations, by their place in the ledger.
pub(super) type Knowledge = BTreeSet<usize>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Edit,
    /// The document is created at this path.
    Create(String),
    /// It is moved to this path, or undeleted there.
    Place(String),
    /// It is deleted or replaced, by someone who saw these tags in it.
    Delete(BTreeSet<Tag>),
}

#[derive(Debug)]
struct Operation {
    doc: String,
    effect: Effect,
    knew: Knowledge,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    operations: Vec<Operation>,
    issued: Tag,
    inserted: BTreeSet<Tag>,
    /// Taken out of a text by someone who saw them.
    pub(super) erased: BTreeSet<Tag>,
    /// Deleted as plain files, where the ledger cannot tell which document held them.
    pub(super) released: BTreeSet<Tag>,
    /// On a line that had arrived in a folder, and that a person there cut down. That can look like
    /// a save from a stale buffer, and the line is then kept beside theirs.
    pub(super) doubtful: BTreeSet<Tag>,
    /// On a line that a listed conflict kept in the file, with how many versions of that line
    /// each such conflict has and, under no id, how many of those were ever listed together.
    disputed: BTreeMap<Tag, BTreeMap<String, usize>>,
    /// Paths changed as plain files, likewise.
    pub(super) outside_paths: BTreeSet<String>,
}

impl Ledger {
    pub(super) fn issue(&mut self) -> Tag {
        self.issued += 1;
        self.issued
    }

    /// Notes that a writer turned a text with the tags `old` into one with the tags `new`.
    pub(super) fn rewrote(&mut self, old: &BTreeSet<Tag>, new: &BTreeSet<Tag>) {
        self.inserted.extend(new.difference(old));
        self.erased.extend(old.difference(new));
    }

    /// Notes that a writer made `new` of `old`. If a tag was on two versions of a line and is now on
    /// one, someone else may take it off the other.
    pub(super) fn edited(&mut self, old: &[u8], new: &[u8]) {
        self.rewrote(&tags(old), &tags(new));
        let (old, new) = (count(occurrences(old)), count(occurrences(new)));
        self.released.extend(new.iter().filter(|(tag, n)| old.get(tag) > Some(n)).map(|it| it.0));
    }

    /// Notes the conflicts that a replica lists. Their lines may outlive them, since an edit to one
    /// version settles a conflict and leaves the other.
    pub(super) fn listed(&mut self, conflicts: &[Conflict]) {
        let mut holders = Vec::new();
        for conflict in conflicts.iter().filter(|it| it.kind == ConflictKind::Overlap) {
            let kept = conflict.sides.iter().filter(|side| side.current);
            for (tag, versions) in count(kept.flat_map(|side| occurrences(side.text.as_bytes()))) {
                self.disputed.entry(tag).or_default().insert(conflict.id.clone(), versions);
                holders.push(tag);
            }
        }
        // Two edits of a line that each outlived its removal elsewhere are a conflict each.
        for (tag, conflicts) in count(holders) {
            let most = self.disputed.entry(tag).or_default().entry(String::new()).or_default();
            *most = conflicts.max(*most);
        }
    }

    /// Whether a listed conflict kept several versions of the line with these tags.
    pub(super) fn has_versions(&self, line: &BTreeSet<Tag>) -> bool {
        let is_doubled = |versions: &BTreeMap<_, usize>| versions.values().any(|count| *count > 1);
        line.iter().all(|tag| self.disputed.get(tag).is_some_and(is_doubled))
    }

    /// Returns the operation's number.
    pub(super) fn record(&mut self, doc: String, effect: Effect, knew: Knowledge) -> usize {
        self.operations.push(Operation { doc, effect, knew });
        self.operations.len() - 1
    }

    /// Whether anyone has erased a tag, or deleted a file in which they saw it.
    pub(super) fn is_removed(&self, tag: Tag) -> bool {
        let deletes =
            |it: &Operation| matches!(&it.effect, Effect::Delete(tags) if tags.contains(&tag));
        self.erased.contains(&tag)
            || self.released.contains(&tag)
            || self.operations.iter().any(deletes)
    }

    /// Checks how often each tag occurs in the files at the end.
    pub(super) fn audit(&self, occurrences: impl Iterator<Item = Tag>) -> Verdict {
        let counts = count(occurrences);
        // An erasure that collides with an edit leaves the edited line.
        let (overruled, mut must_be_gone): (BTreeSet<Tag>, _) =
            self.erased.iter().partition(|tag| self.disputed.contains_key(tag));
        let mut may_be_gone = &self.released | &overruled;
        for (number, operation) in self.operations.iter().enumerate() {
            if let Effect::Delete(tags) = &operation.effect {
                if self.is_final(number) { &mut must_be_gone } else { &mut may_be_gone }
                    .extend(tags);
            }
        }
        for tag in self.inserted.iter().chain(counts.keys()) {
            let count = counts.get(tag).copied().unwrap_or_default();
            require!(
                self.inserted.contains(tag),
                "tag {tag} is there, though its write was refused"
            );
            if self.doubtful.contains(tag) && (count > 0 || must_be_gone.contains(tag)) {
                continue;
            }
            let versions = self.disputed.get(tag).into_iter().flat_map(BTreeMap::values);
            let most = 1 + versions.map(|versions| versions - 1).sum::<usize>();
            require!(count <= most, "tag {tag} is doubled: it is there {count} times");
            if must_be_gone.contains(tag) {
                require!(count == 0, "tag {tag} was removed, and is back");
            } else {
                require!(
                    count > 0 || may_be_gone.contains(tag),
                    "tag {tag} was acknowledged, and is lost"
                );
            }
        }
        Ok(())
    }

    /// Whether nothing can have brought a deleted file back: the deleter knew all that was done to
    /// it, and no replica had cause to repair its entry at the same time.
    fn is_final(&self, deletion: usize) -> bool {
        let Operation { doc, knew, .. } = &self.operations[deletion];
        let is_settled = |(number, other): (usize, &Operation)| {
            knew.contains(&number) || matches!(other.effect, Effect::Delete(_))
        };
        let is_contested = |(own, path): (usize, &str)| {
            self.placements(None).any(|(rival, other)| {
                let rival_doc = &self.operations[rival].doc;
                rival_doc != doc
                    && clash(path, other)
                    && (self.are_concurrent(own, rival) || self.is_restless(rival_doc))
            })
        };
        self.on(doc).all(is_settled)
            && !self.is_restless(doc)
            && !self.placements(Some(doc)).any(is_contested)
    }

    /// Whether a repair may put the document at one of its paths again, at any time.
    fn is_restless(&self, doc: &str) -> bool {
        let has_rival = |(own, path): (usize, &str)| {
            self.placements(None).any(|(rival, other)| {
                rival != own && clash(path, other) && self.are_concurrent(own, rival)
            })
        };
        let races = |(one, first): (usize, &Operation)| {
            self.on(doc).any(|(other, second)| {
                let harmless = matches!(
                    (&first.effect, &second.effect),
                    (Effect::Edit, Effect::Edit | Effect::Place(_))
                        | (Effect::Place(_), Effect::Edit)
                        | (Effect::Delete(_), Effect::Delete(_))
                );
                one != other && !harmless && self.are_concurrent(one, other)
            })
        };
        let is_outside =
            |(_, path): (usize, &str)| self.outside_paths.iter().any(|other| clash(path, other));
        let is_from_outside =
            !self.on(doc).any(|(_, operation)| matches!(operation.effect, Effect::Create(_)));
        is_from_outside
            || self.placements(Some(doc)).any(is_outside)
            || self.on(doc).any(races)
            || self.placements(Some(doc)).any(has_rival)
    }

    fn on(&self, doc: &str) -> impl Iterator<Item = (usize, &Operation)> {
        self.operations.iter().enumerate().filter(move |(_, operation)| operation.doc == doc)
    }

    /// The operations that gave a path to a document, or to any.
    fn placements(&self, doc: Option<&str>) -> impl Iterator<Item = (usize, &str)> {
        self.operations.iter().enumerate().filter_map(move |(number, operation)| {
            match &operation.effect {
                Effect::Create(path) | Effect::Place(path)
                    if doc.is_none_or(|doc| doc == operation.doc) =>
                {
                    Some((number, path.as_str()))
                }
                _ => None,
            }
        })
    }

    fn are_concurrent(&self, one: usize, other: usize) -> bool {
        !self.operations[one].knew.contains(&other) && !self.operations[other].knew.contains(&one)
    }
}

fn count(tags: impl IntoIterator<Item = Tag>) -> BTreeMap<Tag, usize> {
    let mut counts = BTreeMap::new();
    tags.into_iter().for_each(|tag| *counts.entry(tag).or_default() += 1);
    counts
}

/// Whether a file at one path leaves no room for a file at the other.
pub(super) fn clash(one: &str, other: &str) -> bool {
    let holds = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
    };
    one == other || holds(one, other) || holds(other, one)
}
