//! Merges a data file by key, and checks the result by parsing it.

use super::diff::common_ends;
use super::kind::Format;
use super::lines::{Lines, Rules, Versions, is_blank};
use super::merged::Merged;
use super::tree::Document;
use super::{json, structure, toml, yaml};

/// The most conflicts for which every combination of sides is parsed.
const FULLY_CHECKED: usize = 4;

/// The size above which a text with more conflicts is parsed only for each side as a whole.
const LARGE: usize = 64 * 1024;

/// How well formed a text is, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Syntax {
    Strict,
    /// JSON with a trailing comma, which only some programs accept.
    Lenient,
    Broken,
}

/// `None` if the text does not parse, or has a key twice.
pub(super) fn parse(format: Format, text: &str) -> Option<Document<'_>> {
    match format {
        Format::Json => json::parse(text),
        Format::Toml => toml::parse(text),
        Format::Yaml => yaml::parse(text),
    }
}

pub(super) fn syntax(format: Format, text: &str) -> Syntax {
    parse(format, text).map_or(Syntax::Broken, |document| document.syntax)
}

/// Every line of the texts must have its ending.
pub(super) fn merge(format: Format, texts: [&str; 3]) -> Merged {
    let by_line = || Versions::new(texts).merge(Rules::CODE);
    let [base, Some(first), Some(second)] = texts.map(|text| parse(format, text)) else {
        return by_line();
    };
    let is_sound = |document: &Document<'_>| document.syntax <= first.syntax.max(second.syntax);
    let sides_are_sound = |merged: &Merged| {
        let all: usize = (1 << merged.conflicts.len().min(FULLY_CHECKED)) - 1;
        let is_large = merged.conflicts.len() > FULLY_CHECKED && merged.text.len() > LARGE;
        (if is_large { all } else { 1 }..=all).all(|choice| {
            let text = merged.settled(|index| choice >> (index % FULLY_CHECKED) & 1);
            parse(format, &text).is_some_and(|document| is_sound(&document))
        })
    };
    let by_key = || {
        let (merged, size) = structure::merge(base.as_ref(), [&first, &second])?;
        // An entry that lands in a comment or a string leaves a text that parses, but is smaller.
        let is_whole =
            parse(format, &merged.text).is_some_and(|it| is_sound(&it) && it.root.size == size);
        (is_whole && sides_are_sound(&merged)).then_some(merged)
    };
    let checked_by_line = || {
        Some(by_line()).filter(|merged| {
            merged.conflicts.len() <= FULLY_CHECKED
                && parse(format, &merged.text).is_some_and(|document| is_sound(&document))
                && sides_are_sound(merged)
        })
    };
    // Without a base of the same shape, only lines show what each side removed.
    let has_base =
        is_blank(texts[0]) || base.as_ref().is_some_and(|it| it.root.can_precede(&first.root));
    let merged = match has_base {
        true => by_key().or_else(checked_by_line),
        false => checked_by_line().or_else(by_key),
    };
    merged.unwrap_or_else(|| one_conflict([texts[1], texts[2]]))
}

/// The first side, with one conflict over everything in which the second differs.
fn one_conflict(texts: [&str; 2]) -> Merged {
    let sides = texts.map(Lines::new);
    let (head, tail) = common_ends(&sides[0].lines, &sides[1].lines);
    let sources = sides.each_ref().map(|side| side.bytes(&(head..side.lines.len() - tail)));
    let mut merged = Merged::clean(&texts[0][..sources[0].start]);
    merged.collide(
        [0, 1].map(|side| &texts[side][sources[side].clone()]),
        sources.clone(),
        [true, false],
    );
    merged.push(&texts[0][sources[0].end..]);
    merged
}
