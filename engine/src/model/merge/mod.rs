//! Merges two edits of one file, so that every word in the result was written by someone and every
//! edit is in the result or in a conflict.
//!
//! Edits that lie apart merge by line, as in git. Otherwise the file's name decides: data merges by
//! key, code by line, and prose by line and then by word.

mod data;
mod diff;
mod ends;
mod insertions;
mod json;
mod kind;
mod lines;
mod markdown;
mod matching;
mod merged;
mod moves;
mod note;
mod order;
mod overlap;
mod pairing;
mod passage;
mod regions;
mod spacing;
mod structure;
#[cfg(test)]
mod tests;
mod tokens;
mod toml;
mod tree;
mod words;
mod yaml;

use std::ops::Range;

pub(crate) use self::ends::line_ending;
use self::kind::Kind;
use self::lines::{Rules, Versions};
pub(crate) use self::merged::{Collision, Merged};
pub(crate) use self::pairing::pairs;

/// Merges two texts that were both made from a base, which comes before them.
///
/// The first is the side that the remote or the disk had first. It wins where one must be chosen,
/// and comes first where both stay.
///
/// `open` are the bytes of the base that are in conflicts. Only they tell two ways of settling one from
/// the deletions of two neighbouring lines.
pub(crate) fn merge(path: &str, texts: [&str; 3], open: &[Range<usize>]) -> Merged {
    let passages: Vec<_> = open.iter().filter_map(|range| texts[0].get(range.clone())).collect();
    merge_texts(path, texts, &passages)
}

pub(crate) fn is_note(path: &str) -> bool {
    Kind::of(path) == Kind::Note
}

/// A note's byte order mark and front matter, and the rest.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let unmarked = text.trim_start_matches('\u{feff}');
    let length = note::front_matter(unmarked).map_or(0, note::FrontMatter::length);
    text.split_at(text.len() - unmarked.len() + length)
}

/// Whether a data file, or a note's front matter, parses with no key twice. `None` if it is neither.
pub(crate) fn parses(path: &str, text: &str) -> Option<bool> {
    data_in(Kind::of(path), text).map(|(format, text)| data::parse(format, text).is_some())
}

/// Whether a change leaves data less well formed, takes the end off a note's front matter, or puts
/// the keys after it in another table.
pub(crate) fn spoils_data(path: &str, old: &str, new: &str) -> bool {
    let kind = Kind::of(path);
    let is_displaced = match (data_in(kind, old), data_in(kind, new)) {
        (Some(_), None) => new.lines().next() == old.lines().next(),
        (Some((kind::Format::Toml, old)), Some((_, new))) => toml::moves_a_key(old, new),
        _ => false,
    };
    is_displaced || breaks_data(kind, new, [old; 2])
}

/// Whether a byte is in a data file or in a note's front matter.
pub(crate) fn is_in_data(path: &str, text: &str, at: usize) -> bool {
    match Kind::of(path) {
        Kind::Data(_) => true,
        Kind::Note => at < split_front_matter(text).0.len(),
        Kind::Text | Kind::Code => false,
    }
}

/// Whether both versions of a line stay in this file when two edits collide.
pub(crate) fn is_prose(path: &str) -> bool {
    matches!(Kind::of(path), Kind::Note | Kind::Text)
}

fn merge_texts(path: &str, texts: [&str; 3], open: &[&str]) -> Merged {
    let [base, first, second] = texts;
    if let Some(side) = regions::pick(Some(base), [first, second]) {
        return Merged::clean([first, second][side]);
    }
    let kind = Kind::of(path);
    let versions = Versions::new(texts);
    let as_git = versions.merge_apart().filter(|text| !breaks_data(kind, text, [first, second]));
    match as_git {
        Some(text) if !versions.share_a_removal() => Merged::clean(text),
        // One side may only have moved or edited the lines. Git's text stands, and a deletion that
        // it drops is listed.
        Some(text) => Some(merge_by_kind(kind, texts, &versions, open))
            .filter(|merged| merged.text == text)
            .unwrap_or_else(|| Merged::clean(text)),
        None => merge_by_kind(kind, texts, &versions, open),
    }
}

fn merge_by_kind(kind: Kind, texts: [&str; 3], versions: &Versions<'_>, open: &[&str]) -> Merged {
    ends::with_whole_lines(texts, |whole| {
        let rules = Rules { is_prose: kind != Kind::Code, open };
        match kind {
            Kind::Data(format) => data::merge(format, whole),
            Kind::Note if whole.iter().any(|text| note::front_matter(text).is_some()) => {
                note::merge(whole, rules)
            }
            _ if whole == texts => versions.merge(rules),
            _ => Versions::new(whole).merge(rules),
        }
    })
}

/// The part of a file that is data.
fn data_in(kind: Kind, text: &str) -> Option<(kind::Format, &str)> {
    let text = text.strip_prefix(ends::BOM).unwrap_or(text);
    match kind {
        Kind::Data(format) => Some((format, text)),
        Kind::Note => note::front_matter(text).map(|block| (block.format, block.data)),
        Kind::Text | Kind::Code => None,
    }
}

/// Whether `text` is less well formed than both sides are.
fn breaks_data(kind: Kind, text: &str, sides: [&str; 2]) -> bool {
    let syntax = |text| match data_in(kind, text) {
        Some((format, text)) => data::syntax(format, text),
        None => data::Syntax::Strict,
    };
    let merged = syntax(text);
    merged != data::Syntax::Strict && sides.iter().all(|side| syntax(side) < merged)
}
