//! Combines the lines that both sides add at one place.

use std::collections::{HashMap, HashSet};

use super::diff::{self, common_ends};
use super::lines::{has_word, indent, indents, is_blank, is_flat};
use super::markdown::{is_fence, is_item};

/// The fewest lines that two blocks must share to be taken for copies.
const MIN_COPIED: usize = 6;

/// Both runs of lines, each kept together, with what they share once. `leader` is the side that
/// goes first unless the lines themselves say otherwise.
pub(super) fn combine(sides: [&[&str]; 2], leader: usize, is_prose: bool) -> String {
    if let Some(side) = superset(sides) {
        return sides[side].concat();
    }
    let head = shared_opening(sides, is_prose);
    let rest = sides.map(|lines| &lines[head..]);
    let leader = natural_leader(rest).unwrap_or(leader);
    let (earlier, later) = (rest[leader], rest[1 - leader]);
    let mut lines = sides[0][..head].to_vec();
    match [earlier, later].map(list_items) {
        [Some(items), Some(more)] if is_prose && is_flat(&[items, more]) => {
            let known: HashSet<_> = items.iter().collect();
            lines.extend(&earlier[..earlier.len() - trailing_blanks(earlier)]);
            lines.extend(more.iter().filter(|item| !known.contains(item)));
            lines.extend(&later[later.len() - trailing_blanks(later)..]);
        }
        _ => lines.extend(earlier.iter().chain(later)),
    }
    lines.concat()
}

/// Whether two runs of code are differing copies of one block, as when each side has applied and
/// then adjusted the same patch. Keeping both would define everything in it twice.
pub(super) fn are_one_block(sides: [&[&str]; 2]) -> bool {
    let [first, second]: [Vec<_>; 2] =
        sides.map(|lines| lines.iter().copied().filter(|line| has_word(line)).collect());
    let opens_alike = match (&first[..], &second[..]) {
        ([one, inner, ..], [other, ..]) => one == other && indent(inner) > indent(one),
        _ => false,
    };
    opens_alike && superset(sides).is_none() && {
        let shared = diff::kept(&diff::hunks(&first, &second), first.len()).len();
        shared >= MIN_COPIED && 4 * shared >= 3 * first.len().min(second.len())
    }
}

/// The side that has all the other's lines, as often as the other has them.
pub(super) fn superset(sides: [&[&str]; 2]) -> Option<usize> {
    let larger = usize::from(sides[1].len() > sides[0].len());
    let smaller = sides[1 - larger];
    let mut surplus = HashMap::<&str, isize>::new();
    for (lines, count) in [(sides[larger], 1), (smaller, -1)] {
        for line in lines {
            *surplus.entry(line.trim_end()).or_default() += count;
        }
    }
    // A bracket alone is not the same change as a block that ends with one.
    let is_telling = smaller.iter().any(|it| has_word(it)) || smaller.iter().all(|it| is_blank(it));
    (is_telling && surplus.values().all(|count| *count >= 0)).then_some(larger)
}

/// How many lines open both sides and make sense once: a heading over two lists, or an import, but
/// not the blank line, fence or attribute that each side's own text needs.
fn shared_opening(sides: [&[&str]; 2], is_prose: bool) -> usize {
    let shared = &sides[0][..common_ends(sides[0], sides[1]).0];
    if !is_prose {
        let is_statement = |line: &&&str| line.trim_start().starts_with(char::is_alphanumeric);
        return if is_flat(&sides) { shared.iter().take_while(is_statement).count() } else { 0 };
    }
    let shared = &shared[..shared.iter().take_while(|line| !is_fence(line)).count()];
    if sides.iter().all(|lines| lines.get(shared.len()).is_some_and(|line| is_item(line))) {
        return shared.len();
    }
    let mut length = shared.iter().rposition(|line| has_word(line)).map_or(0, |last| last + 1);
    // Paragraphs that end with a blank line need none before them.
    if sides.iter().all(|lines| trailing_blanks(lines) > 0) {
        length = shared.len();
    }
    length
}

/// The side that continues what is above, by being indented deeper or by not setting itself off.
fn natural_leader(sides: [&[&str]; 2]) -> Option<usize> {
    let rank = sides.map(|lines| {
        let is_attached = lines.first().is_some_and(|line| !is_blank(line));
        (indents(lines).next(), is_attached, trailing_blanks(lines) > 0)
    });
    (rank[0] != rank[1]).then_some(usize::from(rank[1] > rank[0]))
}

/// The lines, without the blank ones at the end, if they are all items of a list or table.
fn list_items<'a, 'b>(lines: &'a [&'b str]) -> Option<&'a [&'b str]> {
    let items = &lines[..lines.len() - trailing_blanks(lines)];
    items.iter().all(|line| is_item(line)).then_some(items)
}

fn trailing_blanks(lines: &[&str]) -> usize {
    lines.iter().rev().take_while(|line| is_blank(line)).count()
}
