//! Pure functions on text: turning an edit into splices, and telling what a text was made from.

mod align;
mod diff;
mod edit;

mod replace;
mod stale;

use std::ops::Range;

pub use self::diff::unified;
pub(crate) use self::diff::{changed_lines, diff, fine_diff};
pub use self::edit::{Edit, MAX_FILE_SIZE, Replacement};
pub(crate) use self::edit::{MAX_MERGEABLE, Outcome, check_size, mergeable};
pub(crate) use self::stale::{Trace, undoes};

/// Replaces a range of a text's bytes. In a list, splices are in order and do not overlap.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Splice {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

/// The text that results from the splices.
pub(crate) fn apply(text: &str, splices: &[Splice]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for splice in splices {
        result.push_str(&text[copied..splice.range.start]);
        result.push_str(&splice.text);
        copied = splice.range.end;
    }
    result + &text[copied..]
}

/// A text with a plain space or quote for each typographic one, character for character.
pub(crate) fn as_typed(text: &str) -> String {
    let plain = |c| match c {
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' => ' ',
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' => '"',
        other => other,
    };
    text.chars().map(plain).collect()
}

/// The number, from 1, of the line that holds a byte offset.
pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    1 + text.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count()
}

/// The whole lines that hold a range of bytes, without the last one's line feed.
pub(crate) fn lines_around(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[range.end..].find('\n').map_or(text.len(), |at| range.end + at);
    start..end
}

/// The byte offset of a code point, or of the end. `None` lies past the end.
pub(crate) fn byte_offset(text: &str, chars: usize) -> Option<usize> {
    text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(chars)
}
