//! The result of a merge, and how it is put together.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Merged {
    pub(crate) text: String,
    /// In order, with disjoint ranges.
    pub(crate) conflicts: Vec<Collision>,
}

/// A place where the two edits could not both apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Collision {
    /// The bytes of the merged text that the conflict is about: whole lines in prose and code, and
    /// a value or an entry in data. It is empty if a deletion won.
    pub(crate) range: Range<usize>,
    /// The first side, then the second.
    pub(crate) sides: [Side; 2],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Side {
    /// What replaces the conflict's range to keep this side alone. It is empty if this side removed
    /// the passage.
    pub(crate) text: String,
    /// Whether this side is in the merged text.
    pub(crate) current: bool,
    /// Where the passage is in this side's own text.
    pub(crate) source: Range<usize>,
}

impl Merged {
    pub(super) fn clean(text: impl Into<String>) -> Self {
        Self { text: text.into(), conflicts: Vec::new() }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Adds a conflict, and the text of each side that is `current`.
    pub(super) fn collide(
        &mut self,
        texts: [&str; 2],
        sources: [Range<usize>; 2],
        current: [bool; 2],
    ) {
        let start = self.text.len();
        let sides = [0, 1].map(|side| Side {
            text: texts[side].to_owned(),
            current: current[side],
            source: sources[side].clone(),
        });
        self.text.extend(sides.iter().filter(|side| side.current).map(|side| side.text.as_str()));
        self.conflicts.push(Collision { range: start..self.text.len(), sides });
    }

    /// Adds the merge of two parts, which start at these bytes of the sides' texts.
    pub(super) fn append(&mut self, part: Self, starts: [usize; 2]) {
        let shift = |range: &mut Range<usize>, by| *range = range.start + by..range.end + by;
        for mut conflict in part.conflicts {
            shift(&mut conflict.range, self.text.len());
            for (side, start) in conflict.sides.iter_mut().zip(starts) {
                shift(&mut side.source, start);
            }
            self.conflicts.push(conflict);
        }
        self.push(&part.text);
    }

    /// The text with every conflict settled, for the side that `keep` gives for its index.
    pub(crate) fn settled(&self, keep: impl Fn(usize) -> usize) -> String {
        let mut text = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (index, conflict) in self.conflicts.iter().enumerate() {
            text.push_str(&self.text[copied..conflict.range.start]);
            text.push_str(&conflict.sides[keep(index)].text);
            copied = conflict.range.end;
        }
        text + &self.text[copied..]
    }
}
