//! The changes that one copy of a document has and another lacks, and who made them.

use std::cell::OnceCell;
use std::collections::HashSet;

use automerge::{ChangeHash, ObjId, ReadDoc};

use super::doc::{Doc, Heads};
use super::note::{Intent, Note};
use crate::model::{Additions, Blame};

/// About the most bytes of past texts that are read to find authors.
const BUDGET: usize = 8 << 20;

pub(super) struct Branch<'a> {
    doc: &'a Doc,
    object: &'a ObjId,
    /// The latest first.
    changes: Vec<Link>,
    /// The texts before and after the latest edits, each with its place among the changes.
    texts: OnceCell<Vec<(usize, [String; 2])>>,
}

struct Link {
    hash: ChangeHash,
    parents: Vec<ChangeHash>,
    note: Note,
}

impl Link {
    fn is_edit(&self) -> bool {
        self.note.intent != Some(Intent::Repair)
    }

    /// Whether it is the repair of a merge, which is nobody's.
    fn is_join(&self) -> bool {
        !self.is_edit() && self.note.by.is_empty()
    }
}

impl<'a> Branch<'a> {
    /// The changes from `heads` back to those that are `shared`.
    pub(super) fn new(
        doc: &'a Doc,
        object: &'a ObjId,
        heads: Heads,
        is_shared: impl Fn(&ChangeHash) -> bool,
    ) -> Self {
        let (mut changes, mut visited, mut queue) = (Vec::new(), HashSet::new(), heads.0);
        while let Some(hash) = queue.pop() {
            if visited.insert(hash)
                && !is_shared(&hash)
                && let Some(change) = doc.inner.get_change_meta_by_hash(&hash)
            {
                queue.extend(&change.deps);
                let note = Note::parse(change.message.as_deref());
                changes.push((change.max_op, Link { hash, parents: change.deps, note }));
            }
        }
        changes.sort_by_key(|(order, change)| std::cmp::Reverse((*order, change.hash)));
        let changes = changes.into_iter().map(|(_, change)| change).collect();
        Self { doc, object, changes, texts: OnceCell::new() }
    }

    /// Heads for exactly the changes that both branches grew from.
    pub(super) fn common_heads(&self, other: &Self) -> Vec<ChangeHash> {
        let apart = || self.changes.iter().chain(&other.changes);
        let unshared: HashSet<ChangeHash> = apart().map(|change| change.hash).collect();
        let parents = apart().flat_map(|change| change.parents.iter().copied());
        let mut heads: Vec<_> = parents.chain(self.doc.heads().0).collect();
        heads.retain(|hash| !unshared.contains(hash));
        heads.sort_unstable();
        heads.dedup();
        heads
    }

    pub(super) fn has_only_joins(&self) -> bool {
        self.changes.iter().all(Link::is_join)
    }

    /// The end of the repair that this branch begins with, if it began by joining these heads.
    pub(super) fn repair_of(&self, heads: &[ChangeHash]) -> Option<ChangeHash> {
        let after = |heads: &[ChangeHash]| {
            let is_next = |it: &&Link| {
                it.is_join()
                    && it.parents.len() == heads.len()
                    && heads.iter().all(|head| it.parents.contains(head))
            };
            self.changes.iter().find(is_next).map(|change| change.hash)
        };
        std::iter::successors(after(heads), |last| after(&[*last])).last()
    }

    fn texts(&self) -> &[(usize, [String; 2])] {
        self.texts.get_or_init(|| {
            let text =
                |at: &[ChangeHash]| self.doc.inner.text_at(self.object, at).unwrap_or_default();
            let edits = self.changes.iter().enumerate().filter(|(_, change)| change.is_edit());
            let texts = edits.map(|(index, it)| (index, [text(&it.parents), text(&[it.hash])]));
            let mut spent = 0;
            let is_affordable = |(_, texts): &(_, [String; 2])| {
                spent += 2 * texts[1].len().max(16 * 1024);
                spent <= BUDGET
            };
            texts.take_while(is_affordable).collect()
        })
    }
}

impl Blame for Branch<'_> {
    fn additions(&self) -> Additions {
        let adds = |change: &Link| change.note.intent == Some(Intent::Insert);
        match self.changes.iter().any(adds) {
            false => Additions::None,
            true if self.changes.iter().all(|it| adds(it) || !it.is_edit()) => Additions::All,
            true => Additions::Some,
        }
    }

    fn author(&self, clues: &[(&str, bool)]) -> String {
        let mut signed = self.changes.iter().filter(|change| !change.is_join());
        let Some(latest) = signed.next() else { return String::new() };
        let find = |&(passage, is_added): &(&str, bool)| {
            let fits = |(_, texts): &&(usize, [String; 2])| {
                let [before, after] = texts.each_ref().map(|text| text.matches(passage).count());
                if is_added { after > before } else { after < before }
            };
            self.texts().iter().find(fits).map(|(index, _)| &self.changes[*index])
        };
        let has_others = signed.any(|change| change.note.by != latest.note.by);
        let found = clues.iter().filter(|_| has_others).find_map(find);
        found.unwrap_or(latest).note.by.clone()
    }
}
