//! Takes edits back out of a text that others have gone on editing.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use super::join::{Blame, State, kept_passages};
use super::{Candidate, Overlap, without_ending};
use crate::model::merge::{Collision, merge};
use crate::model::text::{apply, changed_lines};

/// Some edits of one text that are to be taken back.
pub(crate) struct Undoing<'a> {
    pub(crate) path: &'a str,
    /// Whether an author is the one who made them.
    pub(crate) is_author: &'a dyn Fn(&str) -> bool,
    /// The text before the first of them.
    pub(crate) original: &'a str,
    /// All edits since then.
    pub(crate) later: &'a dyn Blame,
    /// Who takes them back.
    pub(crate) undoer: &'a str,
    pub(crate) salt: &'a str,
}

impl Undoing<'_> {
    /// `edits` gives the texts before and after each, the latest first. A passage that someone has
    /// built on stays, and is in conflict with what it would be without them.
    pub(crate) fn undo(&self, mut now: State, edits: impl Iterator<Item = [String; 2]>) -> State {
        while let Some((at, rival)) =
            now.overlaps.iter().enumerate().find_map(|(at, it)| Some((at, self.rival(it)?)))
        {
            let text = apply(&now.text, &now.overlaps[at].keep(&now.text, rival));
            now.overlaps.remove(at);
            now.restate(text);
        }
        let (mut kept, mut undone) = (now.text.clone(), now.text.clone());
        for [before, after] in edits {
            let without = |text: &str| merge(self.path, [&after, text, &before], &[]);
            let hunks = changed_lines(&before, &after).into_iter();
            let added: HashSet<&str> =
                hunks.flat_map(|(_, new)| after[new].unicode_words()).collect();
            // New lines that only stand where the author's stood do not build on them.
            let side = |Collision { sides: [kept, undone], .. }: &Collision| {
                let builds = kept.text.unicode_words().any(|word| added.contains(word));
                usize::from(builds || !undone.text.is_empty())
            };
            let merged = without(&kept);
            let fully = if undone == kept { merged.clone() } else { without(&undone) };
            undone = fully.settled(|index| side(&fully.conflicts[index]));
            kept = merged.settled(|_| 0);
        }
        now.restate(kept);
        let arisen = kept_passages(&undone, self.undoer, &now, self.later, self.salt);
        now.overlaps.extend(arisen);
        now.overlaps.sort_by_key(|overlap| overlap.span().start);
        now
    }

    /// The other side of a conflict between one of the edits and someone else's.
    fn rival<'o>(&self, overlap: &'o Overlap) -> Option<&'o Candidate> {
        let is_undone = |side: &&Candidate| {
            side.author.as_deref().is_some_and(self.is_author)
                && !self.original.contains(without_ending(&side.text))
        };
        match overlap.listed().partition::<Vec<_>, _>(is_undone) {
            (undone, others) if !undone.is_empty() && others.len() == 1 => others.first().copied(),
            _ => None,
        }
    }
}
