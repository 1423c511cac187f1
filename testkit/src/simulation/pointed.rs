//! The shared file, where clients change the very same words, and what must come of that.
//!
//! Each of its lines is changed at most once by any client, so an overlap is never edited away.

use std::collections::{BTreeMap, BTreeSet};

use stash_engine::{Conflict, ConflictKind};

use super::editing::{Tag, word};
use super::{Verdict, require};

pub(super) const PATH: &str = "shared.txt";
pub(super) const TEXT: &str =
    "a colour0 here\n.\nthe value0 here\n.\na colour1 here\n.\nthe value1 here\n";

#[derive(Debug, Default)]
pub(super) struct Pointed {
    corrected: BTreeSet<usize>,
    contested: BTreeMap<usize, BTreeSet<Tag>>,
}

impl Pointed {
    /// The text with a word corrected, unless it has been.
    pub(super) fn correct(&mut self, text: &str, line: usize) -> Option<String> {
        let old = format!("colour{line}");
        text.contains(&old).then(|| {
            self.corrected.insert(line);
            text.replace(&old, &format!("color{line}"))
        })
    }

    /// The text with a value replaced by a tag, unless it has been by another.
    pub(super) fn contest(&mut self, text: &str, line: usize, tag: Tag) -> Option<String> {
        let old = format!("value{line}");
        text.contains(&old).then(|| {
            self.contested.entry(line).or_default().insert(tag);
            text.replace(&old, &word(tag))
        })
    }

    pub(super) fn audit(&self, text: &str, conflicts: &[Conflict]) -> Verdict {
        let lines: Vec<&str> = text.lines().collect();
        let overlaps = |line: usize| {
            let here = move |it: &&Conflict| it.path.as_str() == PATH && it.line == Some(line + 1);
            conflicts.iter().filter(|it| it.kind == ConflictKind::Overlap).filter(here)
        };
        let mut spelling = 0;
        for index in 0..2 {
            let value = spelling + 2;
            let expected = if self.corrected.contains(&index) { "color" } else { "colour" };
            require!(
                lines.get(spelling) == Some(&format!("a {expected}{index} here").as_str()),
                "the same correction did not appear once: {text:?}"
            );
            require!(
                overlaps(spelling).count() == 0,
                "the same correction is listed as a conflict"
            );

            let rivals = self.contested.get(&index).cloned().unwrap_or_default();
            // Each rival's line stays, whole, and all are sides of one conflict.
            let mut expected = Vec::from_iter(rivals.iter().map(|tag| word(*tag)));
            expected.extend(rivals.is_empty().then(|| format!("value{index}")));
            let expected = Vec::from_iter(expected.iter().map(|it| format!("the {it} here")));
            let found = sorted(lines.iter().copied().skip(value).take(expected.len()));
            require!(found == expected, "{expected:?} are not the lines of {text:?}");
            let sides = overlaps(value).flat_map(|conflict| &conflict.sides);
            let sides = sorted(sides.map(|side| side.text.as_str()));
            require!(
                if rivals.len() > 1 { sides == expected } else { sides.is_empty() },
                "{expected:?} are listed as {conflicts:?}"
            );
            spelling = value + expected.len() + 1;
        }
        require!(lines.len() + 1 == spelling, "lines were added to {text:?}");
        Ok(())
    }
}

fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort_unstable();
    lines
}
