//! Where two sequences differ.
//!
//! A merge is the same as git's only if the hunks lie where git puts them. So this is Myers's
//! algorithm, not the histogram one, and a hunk that can slide goes as far down as it can, with no
//! regard for indents.

use std::hash::Hash;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, Interner, NoSliderHeuristic, Token};

/// How many items of each side are compared at a time, where they are too repetitive for more.
const WINDOW: usize = 512;

/// How often an item can occur and still show where two repetitive sequences are in step.
const RARE: usize = 8;

/// Items of the old sequence, and those of the new one that replace them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Hunk {
    pub(super) old: Range<usize>,
    pub(super) new: Range<usize>,
}

pub(super) fn hunks<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let mut interner = Interner::new(old.len());
    let [old, new]: [Vec<_>; 2] =
        [old, new].map(|items| items.iter().map(|item| interner.intern(*item)).collect());
    let kinds = interner.num_tokens();
    let (head, tail) = common_ends(&old, &new);
    let middles = [&old[head..old.len() - tail], &new[head..new.len() - tail]];
    if middles.iter().all(|middle| middle.len() <= WINDOW) {
        return myers(&old, &new, kinds);
    }
    let counts = middles.map(|middle| count(middle, kinds));
    if !is_repetitive(middles[0], &counts[1]) && !is_repetitive(middles[1], &counts[0]) {
        return myers(&old, &new, kinds);
    }
    let is_rare = |token: Token| counts.iter().all(|it| (1..=RARE).contains(&it[token.0 as usize]));
    let found = in_windows(middles, is_rare, kinds).into_iter().map(|(i, j)| (head + i, head + j));
    between((head, head), found, (old.len() - tail, new.len() - tail))
}

/// The indexes, old and new, of the items that no hunk touches.
pub(super) fn kept(hunks: &[Hunk], old_len: usize) -> Vec<(usize, usize)> {
    let (mut pairs, mut from) = (Vec::new(), (0, 0));
    for hunk in hunks {
        pairs.extend((from.0..hunk.old.start).zip(from.1..));
        from = (hunk.old.end, hunk.new.end);
    }
    pairs.extend((from.0..old_len).zip(from.1..));
    pairs
}

/// How many items two sequences share at the start, and how many more at the end.
pub(super) fn common_ends<T: PartialEq>(a: &[T], b: &[T]) -> (usize, usize) {
    let same = |pair: &(&T, &T)| pair.0 == pair.1;
    let head = a.iter().zip(b).take_while(same).count();
    (head, a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(same).count())
}

fn myers(old: &[Token], new: &[Token], kinds: u32) -> Vec<Hunk> {
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, old, new, kinds);
    diff.postprocess_with(old, new, NoSliderHeuristic);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { old: wide(hunk.before), new: wide(hunk.after) }).collect()
}

fn count(tokens: &[Token], kinds: u32) -> Vec<usize> {
    let mut counts = vec![0; kinds as usize];
    tokens.iter().for_each(|token| counts[token.0 as usize] += 1);
    counts
}

/// Whether imara-diff would take quadratic time. From each item that the other side has very often,
/// it scans back to one that the other side has, but seldom.
fn is_repetitive(tokens: &[Token], other_counts: &[usize]) -> bool {
    let often = (tokens.len().isqrt() / 2).clamp(2, 1024);
    let (mut run, mut steps) = (0, 0_u64);
    for token in tokens {
        let count = other_counts[token.0 as usize];
        run = if (1..often).contains(&count) { 0 } else { run + 1 };
        steps += if count >= often { run } else { 0 };
    }
    steps > (1 << 24) + 256 * tokens.len() as u64
}

/// Pairs the rare items, and then the others between those, a window at a time.
fn in_windows(
    [old, new]: [&[Token]; 2],
    is_rare: impl Fn(Token) -> bool,
    kinds: u32,
) -> Vec<(usize, usize)> {
    let [(old_places, old_rare), (new_places, new_rare)]: [(Vec<usize>, Vec<Token>); 2] =
        [old, new]
            .map(|all| all.iter().copied().enumerate().filter(|(_, it)| is_rare(*it)).unzip());
    let anchors = kept(&myers(&old_rare, &new_rare, kinds), old_rare.len());
    let anchors = anchors.into_iter().map(|(i, j)| (old_places[i], new_places[j]));
    let (mut pairs, mut at) = (Vec::new(), (0, 0));
    for to in anchors.chain([(old.len(), new.len())]) {
        while at.0 < to.0 && at.1 < to.1 {
            let end = (to.0.min(at.0 + WINDOW), to.1.min(at.1 + WINDOW));
            let found = kept(&hunks(&old[at.0..end.0], &new[at.1..end.1]), end.0 - at.0);
            // Pairs near the end of a window may be there only because it ends.
            let trusted = if end == to { WINDOW } else { WINDOW / 2 };
            let count = found
                .iter()
                .position(|(i, j)| *i.max(j) >= trusted)
                .map_or(found.len(), |it| it + 1);
            pairs.extend(found[..count].iter().map(|(i, j)| (at.0 + i, at.1 + j)));
            at = match found[..count].last() {
                Some((i, j)) if *i.max(j) >= trusted => (at.0 + i + 1, at.1 + j + 1),
                _ => end,
            };
        }
        pairs.extend((to.0 < old.len()).then_some(to));
        at = (to.0 + 1, to.1 + 1);
    }
    pairs
}

/// The hunks around pairs of equal items.
fn between(
    mut from: (usize, usize),
    pairs: impl Iterator<Item = (usize, usize)>,
    end: (usize, usize),
) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    for to in pairs.chain([end]) {
        hunks.extend((to != from).then_some(Hunk { old: from.0..to.0, new: from.1..to.1 }));
        from = (to.0 + 1, to.1 + 1);
    }
    hunks
}
