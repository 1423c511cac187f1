//! Judges a merge by its texts alone, with none of the engine's code.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::corpus::Case;
use super::syntax;

/// What the replicas made of a case.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub(super) text: String,
    /// For each conflict, the first side's text and the second's.
    pub(super) conflicts: Vec<[String; 2]>,
    /// The text once every conflict is settled for the first side, and once for the second.
    pub(super) settled: [String; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// Git merges it, and the result is the same, with no conflict.
    SameAsGit,
    /// Git merges it, and breaks a data file.
    BrokenByGit,
    /// Git merges it, and the result is another.
    UnlikeGit,
    /// Git does not merge it. The result has no conflict, and is what the people committed.
    AsCommitted,
    /// Git does not merge it. The result has no conflict, and the people committed something else.
    UnlikeCommitted,
    /// Git does not merge it, and the result has a conflict.
    Listed,
    /// It is data that parses on both sides.
    Data,
    InventedWord,
    BrokenData,
    LostEdit,
}

/// How the result compares with git's and the people's. Unless it is git's, its faults follow.
pub(super) fn findings(case: &Case, outcome: &Outcome) -> Vec<Finding> {
    let mut checks = syntax::checks(&case.path).to_vec();
    let passes = |check: &syntax::Check, text: &str| check(text.trim_start_matches('\u{feff}'));
    checks.retain(|check| case.sides.iter().all(|side| passes(check, side)));
    let is_broken = |text: &String| !checks.iter().all(|check| passes(check, text));

    let is_clean = outcome.conflicts.is_empty();
    let verdict = match &case.by_git {
        Some(text) if is_broken(text) => Finding::BrokenByGit,
        Some(text) if is_clean && *text == outcome.text => return vec![Finding::SameAsGit],
        Some(_) => Finding::UnlikeGit,
        None if !is_clean => Finding::Listed,
        None if case.committed.as_ref() == Some(&outcome.text) => Finding::AsCommitted,
        None => Finding::UnlikeCommitted,
    };
    let more = [
        (Finding::Data, !checks.is_empty()),
        (Finding::InventedWord, !invented(case, outcome).is_empty()),
        (Finding::BrokenData, outcome.texts().any(is_broken)),
        (Finding::LostEdit, !lost(case, outcome).is_empty()),
    ];
    let more = more.into_iter().filter_map(|(finding, holds)| holds.then_some(finding));
    std::iter::once(verdict).chain(more).collect()
}

impl Outcome {
    fn texts(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.text).chain(&self.settled)
    }
}

/// Runs without white space. A table's bars and full-width punctuation divide them too, and in data
/// so do commas and brackets.
fn words<'a>(case: &Case, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_data = !syntax::checks(&case.path).is_empty();
    let divides = move |c: char| {
        c.is_whitespace()
            || "\u{feff}|、。，；：！？".contains(c)
            || (is_data && ",[]{}".contains(c))
    };
    text.split(divides).filter(|word| !word.is_empty())
}

/// The words that neither side has, in the result or in a way of settling it.
pub(super) fn invented<'a>(case: &Case, outcome: &'a Outcome) -> BTreeSet<&'a str> {
    let written: HashSet<_> = case.sides.iter().flat_map(|side| words(case, side)).collect();
    let all = outcome.texts().flat_map(|text| words(case, text));
    all.filter(|word| !written.contains(word)).collect()
}

/// The words that a side added or removed, and whose change is missing even when every conflict is
/// settled for that side.
///
/// That text must have such a word as often as the side has it, give or take its uses in the lines
/// that the other side removed or wrote. A line that the other side only moved is neither.
pub(super) fn lost<'a>(case: &'a Case, outcome: &'a Outcome) -> BTreeSet<&'a str> {
    let count = |lines: Vec<&'a str>| {
        let words = lines.into_iter().flat_map(|line| words(case, line));
        tally(words.filter(|word| word.contains(char::is_alphanumeric)))
    };
    let base = count(vec![&case.base]);
    let mut lost = BTreeSet::new();
    for side in 0..2 {
        let (ours, theirs) = (&case.sides[side], &case.sides[1 - side]);
        let held: Vec<_> = outcome.conflicts.iter().map(|it| lines(&it[side])).collect();
        let [removed, written] = changed_lines(&case.base, theirs, &held.concat()).map(count);
        // If the other side moved the old lines, they outlive a replacement that is in a conflict.
        let is_listed = |[_, new]: &[Vec<&str>; 2]| {
            new.iter().any(|line| line.contains(char::is_alphanumeric))
                && held.iter().any(|lines| lines.windows(new.len()).any(|it| it == new))
        };
        let listed = hunks(&case.base, ours).into_iter().filter(is_listed);
        let listed = count(listed.flat_map(|[old, _]| old).collect());
        let (ours, result) = (count(vec![ours]), count(vec![&outcome.settled[side]]));
        lost.extend(base.keys().chain(ours.keys()).filter(|word| {
            let [base, ours, result, removed, written, listed] =
                [&base, &ours, &result, &removed, &written, &listed]
                    .map(|counts| counts.get(*word).copied().unwrap_or(0));
            (ours > base && result + removed < ours)
                || (ours < base && result > ours + written + listed)
        }));
    }
    lost
}

/// The lines that an edit removed and those that it wrote. One that both texts have once has only
/// moved and is left out, unless a conflict has `held` it at its old place as well.
fn changed_lines<'a>(old: &'a str, new: &'a str, held: &[&str]) -> [Vec<&'a str>; 2] {
    let counts = [old, new].map(|text| tally(lines(text).into_iter()));
    let has_moved = |line: &&str| {
        counts.iter().all(|counts| counts.get(line) == Some(&1)) && !held.contains(line)
    };
    let hunks = hunks(old, new);
    [0, 1].map(|at| {
        hunks.iter().flat_map(|it| &it[at]).copied().filter(|it| !has_moved(it)).collect()
    })
}

/// The old and new lines of each place where two texts differ.
fn hunks<'a>(old: &'a str, new: &'a str) -> Vec<[Vec<&'a str>; 2]> {
    let (old, new, mut input) = (lines(old), lines(new), InternedInput::default());
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let part =
        |lines: &[&'a str], at: Range<u32>| lines[at.start as usize..at.end as usize].to_vec();
    let diff = Diff::compute(Algorithm::Myers, &input);
    diff.hunks().map(|hunk| [part(&old, hunk.before), part(&new, hunk.after)]).collect()
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).collect()
}

fn tally<'a>(items: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
