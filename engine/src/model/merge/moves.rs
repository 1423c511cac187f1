//! Lists lines that one side deleted and the other moved.
//!
//! By line, both sides remove them and one adds them elsewhere, so the deletion would vanish. They
//! stay, as an edited line does against its deletion, and a conflict offers to remove them.

use std::collections::HashMap;
use std::ops::Range;

use super::diff::Hunk;
use super::lines::{Lines, Versions, has_word};
use super::merged::{Collision, Merged, Side};
use super::pairing;

/// Lines that one side moved, and the other deleted.
struct Move {
    mover: usize,
    /// The lines in the mover's text.
    lines: Range<usize>,
    /// One of them that the base and the mover have only once.
    anchor: usize,
    /// The line of the other side's text before which they were.
    gap: usize,
}

/// Adds a conflict for each such move, unless the merge has changed its lines or lists them already.
pub(super) fn list(versions: &Versions<'_>, merged: &mut Merged) {
    let moves: Vec<_> = (0..2).flat_map(|mover| moved_by(versions, mover)).collect();
    if moves.is_empty() {
        return;
    }
    let lines = Lines::new(&merged.text);
    let places = places(&lines.lines);
    for Move { mover, lines: moved, anchor, gap } in moves {
        let side = &versions.sides[mover];
        let Some(Some(at)) = places.get(side.lines[anchor].trim()) else { continue };
        let Some(start) = at.checked_sub(anchor - moved.start) else { continue };
        if lines.lines.get(start..start + moved.len()) != Some(side.get(&moved)) {
            continue;
        }
        let range = lines.bytes(&(start..start + moved.len()));
        let index = merged.conflicts.partition_point(|it| it.range.end <= range.start);
        if merged.conflicts.get(index).is_some_and(|next| next.range.start < range.end) {
            continue;
        }
        let source = versions.sides[1 - mover].bytes(&(gap..gap));
        let mut sides = [
            Side { text: side.text(&moved).to_owned(), current: true, source: side.bytes(&moved) },
            Side { text: String::new(), current: false, source },
        ];
        sides.rotate_left(mover);
        merged.conflicts.insert(index, Collision { range, sides });
    }
}

fn moved_by(versions: &Versions<'_>, mover: usize) -> Vec<Move> {
    let (old, own) = (&versions.base.lines, &versions.hunks[mover]);
    let [new, other] = [mover, 1 - mover].map(|side| &versions.sides[side].lines);
    let is_removed = |line: usize| covers(own, line, |hunk| &hunk.old);
    // Most merges have no line that both sides removed, and end here.
    let shared = versions.hunks[1 - mover].iter().filter(|it| it.old.clone().any(is_removed));
    let shared: Vec<_> = shared.collect();
    if shared.is_empty() {
        return Vec::new();
    }
    let [in_old, in_new, in_other] = [old, new, other].map(|lines| places(lines));
    let moved_to = |line: usize| {
        let text = old[line].trim();
        let to = (*in_new.get(text)?).filter(|_| in_old.get(text) == Some(&Some(line)));
        to.filter(|_| has_word(text) && !in_other.contains_key(text))
    };
    let is_pair = |from: usize, to: usize| {
        is_removed(from) && covers(own, to, |hunk| &hunk.new) && old[from].trim() == new[to].trim()
    };
    let shared = shared.into_iter().filter(|it| it.old.clone().any(|at| moved_to(at).is_some()));
    let pieces = shared.flat_map(|hunk| pairing::pieces(hunk, old, other));
    let mut moves = Vec::new();
    for Hunk { old: gone, new: gap } in pieces.filter(|piece| piece.new.is_empty()) {
        let mut done = gone.start;
        for from in gone.clone() {
            let Some(to) = moved_to(from).filter(|to| from >= done && is_pair(from, *to)) else {
                continue;
            };
            let up = (1..=to.min(from - done)).take_while(|it| is_pair(from - it, to - it)).count();
            let down = (0..gone.end - from).take_while(|it| is_pair(from + it, to + it)).count();
            moves.push(Move { mover, lines: to - up..to + down, anchor: to, gap: gap.start });
            done = from + down;
        }
    }
    moves
}

fn covers(hunks: &[Hunk], line: usize, range: fn(&Hunk) -> &Range<usize>) -> bool {
    let next = hunks.partition_point(|hunk| range(hunk).end <= line);
    hunks.get(next).is_some_and(|hunk| range(hunk).contains(&line))
}

/// The index of each line, however it is indented, or `None` if it occurs more than once.
fn places<'a>(lines: &[&'a str]) -> HashMap<&'a str, Option<usize>> {
    let mut places = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        places.entry(line.trim()).and_modify(|place| *place = None).or_insert(Some(index));
    }
    places
}
