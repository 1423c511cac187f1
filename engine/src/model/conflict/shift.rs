//! Finds where a passage of one text is in a later one.

use std::cell::OnceCell;
use std::ops::Range;

use super::{is_feed, is_frame, without_ending};
use crate::model::merge::{line_ending, pairs};
use crate::model::text::{Splice, changed_lines, fine_diff};

/// A splice, and where its text ends in the new one.
type Step = (Splice, usize);

/// The way from one text to another. They are compared only once something is asked.
pub(super) struct Shift<'a> {
    pub(super) old: &'a str,
    pub(super) new: &'a str,
    /// Pairs of bytes, one of each text, that are known to be the same place. Both only grow.
    pins: Vec<(usize, usize)>,
    by_word: OnceCell<Vec<Step>>,
    by_line: OnceCell<Vec<Step>>,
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
        Self { old, new, pins, by_word: OnceCell::new(), by_line: OnceCell::new() }
    }

    fn steps(&self) -> &[Step] {
        self.by_word.get_or_init(|| self.compare(fine_diff))
    }

    fn compare(&self, diff: fn(&str, &str) -> Vec<Splice>) -> Vec<Step> {
        let place = |(old, new): &mut (usize, usize), splice: Splice| {
            *new += splice.range.start - *old + splice.text.len();
            *old = splice.range.end;
            Some((splice, *new))
        };
        let between = |(from, to): (&(usize, usize), &(usize, usize))| {
            let mut splices = diff(&self.old[from.0..to.0], &self.new[from.1..to.1]);
            for Splice { range, .. } in &mut splices {
                *range = from.0 + range.start..from.0 + range.end;
            }
            splices
        };
        let stretches = self.pins.iter().zip(&self.pins[1..]);
        stretches.flat_map(between).scan((0, 0), place).collect()
    }

    /// A range of the old text, widened over the edits that reach into it, and what that became.
    /// Whole lines become whole lines.
    pub(super) fn follow(&self, range: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let (was, now) = self.follow_words(range);
        if !is_lines(self.old, range) || (was == *range && is_lines(self.new, &now)) {
            return (was, now);
        }
        // A space or a line end of the passage was taken for one of another line.
        let steps = self.by_line.get_or_init(|| self.compare(line_diff));
        let (was, now) = cover(steps, range, |_| false);
        if range.is_empty() || now.is_empty() || self.old[range.clone()].ends_with('\n') {
            return (was, now);
        }
        (range.clone(), now.start..now.start + without_ending(&self.new[now]).len())
    }

    fn follow_words(&self, range: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let (was, now) = cover(self.steps(), range, |splice| self.prolongs(range, splice));
        // A stretch that was written anew may still hold the passage as it was, and a removal
        // beside it may have been found with the passage's commas and spaces in place of its own.
        let passage = &self.old[range.clone()];
        let frame = |rest: &str| passage.len() - rest.len();
        let start = now.start.saturating_sub(frame(passage.trim_start_matches(is_frame)));
        let end = self.new.ceil_char_boundary(now.end + frame(passage.trim_end_matches(is_frame)));
        let start = self.new.floor_char_boundary(start);
        let mut found = self.new[start..end].match_indices(passage).map(|(at, _)| start + at);
        match (found.next(), found.next()) {
            (Some(at), None) if was != *range => (range.clone(), at..at + passage.len()),
            _ => (was, now),
        }
    }

    /// Restates a version of the lines at `was` for their place `now`. If that is the end of a last
    /// line that has no line end, the version needs one before it and none after.
    pub(super) fn fitted(&self, version: &str, was: &Range<usize>, now: &Range<usize>) -> String {
        let is_unended = now.start == self.new.len() && !is_lines(self.new, now);
        match is_unended && is_lines(self.old, was) && !version.is_empty() {
            true => [line_ending([version, self.new, self.old]), without_ending(version)].concat(),
            false => version.to_owned(),
        }
    }

    /// Whether a splice at the very edge of a passage adds to it, and is not merely next to it.
    fn prolongs(&self, range: &Range<usize>, splice: &Splice) -> bool {
        let (passage, text) = (&self.old[range.clone()], &splice.text);
        let is_line = is_lines(self.old, range);
        let joins = |c: char| {
            if is_line { !is_feed(c) } else { c.is_alphanumeric() || c == '-' || c == '.' }
        };
        let at_start = splice.range.end == range.start
            && text.ends_with(joins)
            && (is_line || !passage.starts_with(is_frame));
        let at_end = splice.range.start == range.end
            && text.starts_with(joins)
            && !passage.ends_with(if is_line { is_feed } else { is_frame });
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

/// A range widened over the steps that reach into it or prolong it, and what they make of that.
fn cover(
    steps: &[Step],
    range: &Range<usize>,
    prolongs: impl Fn(&Splice) -> bool,
) -> (Range<usize>, Range<usize>) {
    let first = steps.partition_point(|(it, _)| it.range.end <= range.start && !prolongs(it));
    let within = &steps[first..];
    let count = within.partition_point(|(it, _)| it.range.start < range.end || prolongs(it));
    let within = &within[..count];
    let start = within.first().map_or(range.start, |(it, _)| it.range.start.min(range.start));
    let end = within.last().map_or(range.end, |(it, _)| it.range.end.max(range.end));
    let moved = |at: usize, steps: &[Step]| {
        steps.last().map_or(at, |(splice, new)| new + at - splice.range.end)
    };
    (start..end, moved(start, &steps[..first])..moved(end, &steps[..first + count]))
}

/// Splices that each add lines, remove one, or replace one with a version of itself.
fn line_diff(old: &str, new: &str) -> Vec<Splice> {
    let mut splices = Vec::new();
    for (before, after) in changed_lines(old, new) {
        let [was, now] = [&old[before.clone()], &new[after]]
            .map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let mut versions = pairs(&was, &now).into_iter().peekable();
        let (mut at, mut written) = (before.start, 0);
        for (index, line) in was.iter().enumerate() {
            let mut text = String::new();
            if let Some((_, version)) = versions.next_if(|(it, _)| *it == index) {
                splices.push(Splice { range: at..at, text: now[written..version].concat() });
                (text, written) = (now[version].to_owned(), version + 1);
            }
            splices.push(Splice { range: at..at + line.len(), text });
            at += line.len();
        }
        splices.push(Splice { range: at..at, text: now[written..].concat() });
    }
    splices
}

/// Whether a range is whole lines, with or without the last one's end, or a place between two.
fn is_lines(text: &str, range: &Range<usize>) -> bool {
    let starts_line = |at: usize| at == 0 || text[..at].ends_with('\n');
    starts_line(range.start)
        && (starts_line(range.end) || !text[range.end..].starts_with(|c| !is_feed(c)))
}
