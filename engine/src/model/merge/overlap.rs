//! Finds a change that both sides made, when one of them made it as part of a larger one.

use std::collections::HashSet;

use super::insertions::superset;
use super::lines::{Versions, has_word, indent, is_blank};
use super::markdown::is_item;
use super::regions::Region;
use super::{diff, pairing, words};

/// The side whose lines already have the other side's change.
pub(super) fn side_with_both_changes(
    old: &[&str],
    sides: [&[&str]; 2],
    is_code: bool,
) -> Option<usize> {
    by_line(old, sides).or_else(|| {
        let texts = [old, sides[0], sides[1]].map(<[_]>::concat);
        let texts = texts.each_ref().map(String::as_str);
        if is_code {
            return by_symbol(texts);
        }
        let merged = words::merge(texts, false)?;
        texts[1..].iter().position(|text| *text == merged)
    })
}

/// One side made each of the other's edits to the code, and more of its own apart from those.
fn by_symbol(texts: [&str; 3]) -> Option<usize> {
    let [base, first, second] = texts.map(symbols);
    let edits: [HashSet<_>; 2] = [&first, &second].map(|side| {
        diff::hunks(&base, side).into_iter().map(|hunk| (hunk.old, &side[hunk.new])).collect()
    });
    // A deletion is no part of a rewrite.
    let has_line = [&first, &second].iter().all(|side| !side.is_empty());
    // Every run without white space that the other side wrote must be there as it was written.
    let [old, runs @ ..] = texts.map(|text| text.split_whitespace().collect::<HashSet<_>>());
    let has_runs = |side: usize| runs[1 - side].difference(&old).all(|it| runs[side].contains(it));
    (0..2).find(|side| has_line && edits[*side].is_superset(&edits[1 - side]) && has_runs(*side))
}

/// Splits code into names, numbers, paths, strings and single other characters.
fn symbols(mut rest: &str) -> Vec<&str> {
    let mut symbols = Vec::new();
    while let Some(first) = rest.chars().next() {
        let run = |marks: &str| rest.find(|c: char| !c.is_alphanumeric() && !marks.contains(c));
        let length = match first {
            '"' | '\'' => rest[1..].find([first, '\n']).map(|length| length + 2),
            '0'..='9' | '/' => run("_-.:/"),
            _ if first.is_alphabetic() => run("_-/"),
            _ => Some(first.len_utf8()),
        };
        let (symbol, after) = rest.split_at(length.unwrap_or(rest.len()));
        symbols.push(symbol);
        rest = after;
    }
    symbols
}

/// The side that removed the lines that the other did and more, or wrote them and more.
pub(super) fn by_line(old: &[&str], sides: [&[&str]; 2]) -> Option<usize> {
    let larger = superset(sides)?;
    let (more, fewer) = (sides[larger], sides[1 - larger]);
    let [in_old, in_fewer]: [HashSet<_>; 2] = [old, fewer].map(|lines| lines.iter().collect());
    if more.len() < old.len() && superset([old, more]) == Some(0) && fewer.len() < more.len() {
        return Some(1 - larger);
    }
    let is_extra = |line: &&str| !in_fewer.contains(line) && !is_blank(line);
    if !fewer.iter().any(|line| has_word(line) && !in_old.contains(line))
        || more.iter().any(|line| is_extra(line) && in_old.contains(line))
    {
        return None;
    }
    // An extra line may be an edit of one that the other side deleted.
    let edits_deleted_line =
        || pairing::pairs(old, more).iter().any(|(_, at)| is_extra(&more[*at]));
    (old.len() <= 1 || !edits_deleted_line()).then_some(larger)
}

/// For each region of a passage, whether it only adds lines that the other side adds nearby.
pub(super) fn repeated_insertions(
    versions: &Versions<'_>,
    regions: &[Region],
    is_code: impl Fn(&Region) -> bool,
) -> Vec<bool> {
    let old: HashSet<_> = regions.iter().flat_map(|it| versions.base.get(&it.base)).collect();
    // Of two equal insertions, the first side's stays.
    let written: [HashSet<_>; 2] = [0, 1].map(|side| {
        let own = regions.iter().filter(|it| it.only_side() == Some(side));
        let own = own.filter(|it| side == 0 || !it.base.is_empty());
        own.flat_map(|it| versions.lines(it)[side]).filter(|line| !old.contains(line)).collect()
    });
    let is_repeated = |(index, region): (usize, &Region)| {
        let Some(side) = region.only_side().filter(|_| region.base.is_empty()) else {
            return false;
        };
        let added = versions.lines(region)[side];
        let theirs = |at: Option<usize>| match at.and_then(|at| regions.get(at)) {
            Some(it) if it.only_side() == Some(1 - side) => versions.lines(it)[1 - side],
            _ => &[],
        };
        // An import or an item of a list means the same a few lines away.
        let stands_alone = |line: &str| {
            indent(line) == 0
                && if is_code(region) {
                    line.starts_with(char::is_alphabetic)
                } else {
                    is_item(line)
                }
        };
        added.iter().any(|line| has_word(line))
            && (theirs(index.checked_sub(1)).ends_with(added)
                || theirs(Some(index + 1)).starts_with(added)
                || added.iter().all(|line| stands_alone(line) && written[1 - side].contains(line)))
    };
    regions.iter().enumerate().map(is_repeated).collect()
}
