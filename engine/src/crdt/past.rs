//! Going back: a document as it was, and a text without some of its edits.

use std::collections::{HashMap, HashSet};

use automerge::{ChangeHash, ReadDoc};

use super::branch::Branch;
use super::doc::{Doc, Heads, Record};
use super::file::Body;
use super::merge::First;
use super::note::{Intent, Note, Signer};
use crate::model::{Result, State, Undoing, text};

impl Doc {
    /// The heads of the changes that are wanted and follow only such. `None` if there are none.
    pub(crate) fn heads_where(&self, is_wanted: impl Fn(&Record) -> bool) -> Option<Heads> {
        let (mut changes, mut taken) = (self.inner.get_changes_meta(&[]), HashSet::new());
        changes.retain(|change| {
            change.deps.iter().all(|parent| taken.contains(parent))
                && is_wanted(&Record::of(change))
                && taken.insert(change.hash)
        });
        (!changes.is_empty()).then(|| Heads::of(&changes))
    }

    /// The file at `path` as it was at the end of the second `at`, or now if it is younger. Lines of
    /// edits that were apart then are merged as a sync would have.
    pub(crate) fn body_as_of(&self, at: i64, path: &str) -> Result<Option<Body>> {
        let heads = self.heads_where(|change| change.time <= at).unwrap_or_else(|| self.heads());
        let [first, others @ ..] = heads.0.as_slice() else { return Ok(None) };
        if others.is_empty() || heads == self.heads() {
            return Ok(self.body_at(&heads));
        }
        let line = |head: &ChangeHash| self.fork().rewound(&Heads(vec![*head]));
        let mut doc = line(first)?;
        others.iter().try_for_each(|head| doc.merge(line(head)?, path, First::Own))?;
        Ok(doc.body())
    }

    /// The text and its conflicts. `None` if the content is no text.
    pub(crate) fn text_state(&self) -> Result<Option<State>> {
        self.text_id().map(|object| self.state(&object, None)).transpose()
    }

    /// Makes the text, which is `old`, and its conflicts those of `new`.
    pub(crate) fn restate(
        &mut self,
        old: &str,
        new: &State,
        signer: &Signer,
        note: Note,
    ) -> Result<()> {
        self.splice_text(old, &text::diff(old, &new.text), &[], signer, note)?;
        // Another program's elements of several characters may have kept a splice from fitting.
        match self.body().is_some_and(|body| body.bytes() == new.text.as_bytes()) {
            true => self.set_overlaps(
                &new.text,
                &new.overlaps,
                signer,
                Note::with_intent(Intent::Repair),
            ),
            false => Ok(()),
        }
    }

    /// The text at `path` without an author's edits from `since` on, in seconds. The write that made
    /// the document stays, with what the author added before anyone else did. `None` if there are no
    /// others.
    pub(crate) fn undone(
        &self,
        path: &str,
        is_author: &dyn Fn(&str) -> bool,
        since: i64,
        undoer: &str,
    ) -> Result<Option<State>> {
        let mut runs = self.runs(|it| it.is_edit() && it.time >= since && is_author(&it.note.by));
        runs.retain(|(before, _)| !before.is_empty());
        let (Some(object), Some((start, _))) = (self.text_id(), runs.first()) else {
            return Ok(None);
        };
        let text = |at: &[ChangeHash]| self.inner.text_at(&object, at).unwrap_or_default();
        let later: HashSet<_> =
            self.inner.get_changes_meta(start).iter().map(|it| it.hash).collect();
        let later = &Branch::new(self, &object, self.heads(), |hash| !later.contains(hash));
        let (original, salt) = (&text(start), &self.heads().short());
        let edits = runs.iter().rev().map(|(before, after)| [text(before), text(&[*after])]);
        let undoing = Undoing { path, is_author, original, later, undoer, salt };
        Ok(Some(undoing.undo(self.state(&object, None)?, edits)))
    }

    /// Each unbroken row of wanted changes, as the heads before it and its last change, in order.
    fn runs(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<(Vec<ChangeHash>, ChangeHash)> {
        let (mut runs, mut ends) = (Vec::new(), HashMap::new());
        for (place, change) in self.inner.get_changes_meta(&[]).iter().enumerate() {
            if is_wanted(&Record::of(change)) {
                let before = match change.deps.as_slice() {
                    [only] => ends.remove(only).map(|(_, before)| before),
                    _ => None,
                };
                ends.insert(change.hash, (place, before.unwrap_or_else(|| change.deps.clone())));
            }
        }
        runs.extend(ends.into_iter().map(|(last, (place, before))| (place, before, last)));
        runs.sort_unstable();
        runs.into_iter().map(|(_, before, last)| (before, last)).collect()
    }
}
