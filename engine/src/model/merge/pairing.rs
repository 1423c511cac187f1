//! Tells which new line is an edit of which old one, among lines that a diff replaced together.

use std::collections::HashMap;

use super::diff::{self, Hunk};
use super::lines::has_word;
use super::tokens::is_unspaced;

/// The most comparisons of one text with another that a hunk is worth.
const MAX_COMPARISONS: usize = 1 << 16;

/// The indexes, old and new and both rising, of the texts that are versions of each other.
pub(crate) fn pairs(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if old.len().saturating_mul(new.len()) <= MAX_COMPARISONS {
        return most_alike(old, new);
    }
    let [old, new]: [Vec<_>; 2] = [old, new].map(|all| all.iter().map(|it| it.trim()).collect());
    let hunks = diff::hunks(&old, &new);
    let mut pairs = diff::kept(&hunks, old.len());
    for hunk in
        hunks.iter().filter(|it| it.old.len().saturating_mul(it.new.len()) <= MAX_COMPARISONS)
    {
        let found = most_alike(&old[hunk.old.clone()], &new[hunk.new.clone()]);
        pairs.extend(found.iter().map(|(old, new)| (hunk.old.start + old, hunk.new.start + new)));
    }
    pairs.sort_unstable();
    pairs
}

/// Splits a hunk into one piece for each edited line, and one for each run of lines between those.
pub(super) fn pieces(hunk: &Hunk, old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let found = pairs(&old[hunk.old.clone()], &new[hunk.new.clone()]);
    let mut pieces = Vec::new();
    let mut from = (hunk.old.start, hunk.new.start);
    for (old, new) in found.iter().map(|(old, new)| (hunk.old.start + old, hunk.new.start + new)) {
        pieces.push(Hunk { old: from.0..old, new: from.1..new });
        from = (old + 1, new + 1);
        pieces.push(Hunk { old: old..from.0, new: new..from.1 });
    }
    pieces.push(Hunk { old: from.0..hunk.old.end, new: from.1..hunk.new.end });
    pieces.retain(|piece| !piece.old.is_empty() || !piece.new.is_empty());
    pieces
}

/// Of hunks that have only blank lines between them, joins those where a line of one became a line
/// of another, and those where one adds lines and the next removes some.
pub(super) fn in_step(run: &[Hunk], old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let [first, .., last] = run else { return run.to_vec() };
    let (was, now) = (first.old.start..last.old.end, first.new.start..last.new.end);
    let mut found = pairs(&old[was.clone()], &new[now.clone()]);
    found.retain(|(line, _)| has_word(old[was.start + line]));
    let is_crossed = |next: &Hunk| {
        let above = found.partition_point(|(line, _)| was.start + line < next.old.start);
        above != found.partition_point(|(_, line)| now.start + line < next.new.start)
    };
    let growth = |hunk: &Hunk| hunk.new.len().cmp(&hunk.old.len());
    let mut hunks = run.to_vec();
    hunks.dedup_by(|next, last| {
        let is_one =
            is_crossed(next) || (growth(last).is_ne() && growth(last) == growth(next).reverse());
        if is_one {
            (last.old.end, last.new.end) = (next.old.end, next.new.end);
        }
        is_one
    });
    hunks
}

/// Joins the pieces of a hunk wherever words have moved from one to the next, as they do when a
/// paragraph is wrapped anew.
pub(super) fn join_rewrapped(
    pieces: Vec<Hunk>,
    hunk: &Hunk,
    old: &[&str],
    new: &[&str],
) -> Vec<Hunk> {
    let (old, new) = (&old[hunk.old.clone()], &new[hunk.new.clone()]);
    let (in_old, in_new) = (neighbours(old), neighbours(new));
    // Whether the two words around a line break share a line more often in the other text.
    let has_moved = |lines: &[&str], at: usize, here: &HashMap<_, _>, there: &HashMap<_, _>| {
        let before = at.checked_sub(1).and_then(|at| words(lines[at]).next_back());
        let pair = before.zip(lines.get(at).and_then(|line| words(line).next()));
        // The bars around an empty cell of a table are not two rows that were joined.
        let pair = pair.filter(|(before, after)| has_word(before) || has_word(after));
        pair.is_some_and(|pair| there.get(&pair) > here.get(&pair))
    };
    let mut joined: Vec<Hunk> = Vec::new();
    for piece in pieces {
        match joined.last_mut() {
            Some(last)
                if has_moved(old, piece.old.start - hunk.old.start, &in_old, &in_new)
                    || has_moved(new, piece.new.start - hunk.new.start, &in_new, &in_old) =>
            {
                (last.old.end, last.new.end) = (piece.old.end, piece.new.end);
            }
            _ => joined.push(piece),
        }
    }
    joined
}

/// Whether one text could be an edit of the other.
pub(super) fn is_alike(a: &str, b: &str) -> bool {
    likeness(&terms(a), &terms(b)) > 0
}

fn words(line: &str) -> std::str::SplitWhitespace<'_> {
    line.trim_start_matches([' ', '\t', '>']).split_whitespace()
}

/// How often each two words follow one another on a line.
fn neighbours<'a>(lines: &[&'a str]) -> HashMap<(&'a str, &'a str), usize> {
    let mut counts = HashMap::new();
    for pair in lines.iter().flat_map(|line| words(line).zip(words(line).skip(1))) {
        *counts.entry(pair).or_default() += 1;
    }
    counts
}

/// The pairs, in order, whose likeness adds up to the most.
fn most_alike(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let [old_terms, new_terms]: [Vec<_>; 2] =
        [old, new].map(|texts| texts.iter().map(|text| terms(text)).collect());
    let score = |i: usize, j: usize| {
        let is_same = old[i].trim() == new[j].trim();
        likeness(&old_terms[i], &new_terms[j]) + if is_same { 100 } else { 0 }
    };
    // `best[i][j]` is the most that `old[i..]` and `new[j..]` can score.
    let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            best[i][j] = (best[i + 1][j + 1] + score(i, j)).max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while i < old.len() && j < new.len() {
        let score = score(i, j);
        if score > 0 && best[i][j] == best[i + 1][j + 1] + score {
            pairs.push((i, j));
            (i, j) = (i + 1, j + 1);
        } else if best[i][j] == best[i + 1][j] {
            i += 1;
        } else {
            j += 1;
        }
    }
    pairs
}

/// The runs of letters and digits, sorted. In a script without spaces, each character is one.
fn terms(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty());
    let mut terms: Vec<_> = runs.flat_map(|run| run.split_inclusive(is_unspaced)).collect();
    terms.sort_unstable();
    terms
}

/// The share of their terms that two texts have in common, in thousandths. It is zero unless that
/// is half of the shorter text.
fn likeness(a: &[&str], b: &[&str]) -> usize {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let order = a[i].cmp(b[j]);
        shared += usize::from(order.is_eq());
        i += usize::from(order.is_le());
        j += usize::from(order.is_ge());
    }
    if shared == 0 || 2 * shared < a.len().min(b.len()) {
        return 0;
    }
    2000 * shared / (a.len() + b.len())
}
