//! Finds where a passage of one text is in a later one.

use std::cell::OnceCell;
use std::ops::Range;

use crate::model::text::{Splice, fine_diff};

/// The way from one text to another. They are compared only once something is asked.
pub(super) struct Shift<'a> {
    pub(super) old: &'a str,
    pub(super) new: &'a str,
    /// Pairs of bytes, one of each text, that are known to be the same place. Both only grow.
    pins: Vec<(usize, usize)>,
    /// Each splice, and where its text ends in the new one.
    steps: OnceCell<Vec<(Splice, usize)>>,
}

impl<'a> Shift<'a> {
    pub(super) fn new(old: &'a str, new: &'a str) -> Self {
        Self::pinned(old, new, [])
    }

    /// With pairs of bytes that are the same place, which a comparison could mistake where lines
    /// repeat. A pair that would go back in either text is left out.
    pub(super) fn pinned(
        old: &'a str,
        new: &'a str,
        known: impl IntoIterator<Item = (usize, usize)>,
    ) -> Self {
        let mut pins = vec![(0, 0)];
        for pin in known.into_iter().chain([(old.len(), new.len())]) {
            if pins.last().is_some_and(|last| last.0 <= pin.0 && last.1 <= pin.1) {
                pins.push(pin);
            }
        }
        Self { old, new, pins, steps: OnceCell::new() }
    }

    fn steps(&self) -> &[(Splice, usize)] {
        self.steps.get_or_init(|| {
            let place = |(old, new): &mut (usize, usize), splice: Splice| {
                *new += splice.range.start - *old + splice.text.len();
                *old = splice.range.end;
                Some((splice, *new))
            };
            let between = |(from, to): (&(usize, usize), &(usize, usize))| {
                let mut splices = fine_diff(&self.old[from.0..to.0], &self.new[from.1..to.1]);
                for Splice { range, .. } in &mut splices {
                    *range = from.0 + range.start..from.0 + range.end;
                }
                splices
            };
            let stretches = self.pins.iter().zip(&self.pins[1..]);
            stretches.flat_map(between).scan((0, 0), place).collect()
        })
    }

    /// A range of the old text, widened over the edits that reach into it, and what that became.
    pub(super) fn follow(&self, range: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let steps = self.steps();
        let is_before = |it: &Splice| it.range.end <= range.start && !self.prolongs(range, it);
        let is_after = |it: &Splice| it.range.start >= range.end && !self.prolongs(range, it);
        let first = steps.partition_point(|(it, _)| is_before(it));
        let within = &steps[first..];
        let within = &within[..within.partition_point(|(it, _)| !is_after(it))];
        let start = within.first().map_or(range.start, |(it, _)| it.range.start.min(range.start));
        let end = within.last().map_or(range.end, |(it, _)| it.range.end.max(range.end));
        let moved = |at: usize, steps: &[(Splice, usize)]| {
            steps.last().map_or(at, |(splice, new)| new + at - splice.range.end)
        };
        let now = moved(start, &steps[..first])..moved(end, &steps[..first + within.len()]);

        // A stretch that was written anew may still hold the passage as it was.
        let passage = &self.old[range.clone()];
        let mut found = self.new[now.clone()].match_indices(passage).map(|(at, _)| now.start + at);
        match (found.next(), found.next()) {
            (Some(at), None) if (start..end) != *range => {
                // A place between lines stays there, though the removal of the next line may have
                // been found with the line end before it.
                let has_slid = passage.is_empty()
                    && self.old[..range.start].ends_with('\n')
                    && !self.new[..at].ends_with('\n');
                let ending = ["\r\n", "\n"].into_iter().find(|it| self.new[at..].starts_with(it));
                let at = at + ending.filter(|_| has_slid).map_or(0, str::len);
                (range.clone(), at..at + passage.len())
            }
            _ => (start..end, now),
        }
    }

    /// Whether a splice at the very edge of a passage adds to it, and is not merely next to it.
    fn prolongs(&self, range: &Range<usize>, splice: &Splice) -> bool {
        let (passage, text) = (&self.old[range.clone()], &splice.text);
        let is_line = (range.start == 0 || self.old[..range.start].ends_with('\n'))
            && (passage.ends_with('\n') || !self.old[range.end..].starts_with(|c| !is_feed(c)));
        let joins = |c: char| {
            if is_line { !is_feed(c) } else { c.is_alphanumeric() || c == '-' || c == '.' }
        };
        let at_start = splice.range.end == range.start && text.ends_with(joins);
        let at_end =
            splice.range.start == range.end && !passage.ends_with('\n') && text.starts_with(joins);
        !range.is_empty() && (at_start || at_end)
    }

    /// Whether `passage` was put in on the line of this byte of the old text, or on one beside it.
    pub(super) fn adds(&self, at: usize, passage: &str) -> bool {
        let is_near = |Splice { range, .. }: &Splice| {
            self.old[at.min(range.end)..at.max(range.start)].matches('\n').nth(1).is_none()
        };
        let count = |text: &str| text.matches(passage).count();
        self.steps().iter().any(|(it, _)| it.range.contains(&at) || is_near(it))
            && count(self.new) > count(self.old)
    }

    /// The old text that the edits at a range of the new one removed.
    pub(super) fn removed_at(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let steps = self.steps();
        let steps = &steps[steps.partition_point(|(_, end)| *end < range.start)..];
        let touching = steps.iter().take_while(move |(it, end)| end - it.text.len() <= range.end);
        touching.map(|(it, _)| it.range.clone())
    }
}

fn is_feed(c: char) -> bool {
    c == '\n' || c == '\r'
}
