//! Tagged text: making a tag, finding tags, and the splice that a tweak stands for.

use std::collections::BTreeSet;
use std::ops::Range;

use super::script::Tweak;

/// A tag is one word, with letters of two, three and four bytes, so no diff takes it apart.
const OPEN: &str = "é𝒳";
const CLOSE: &str = "ṫ";

pub(super) type Tag = u32;

/// All are as long, so that putting one for another leaves a file's size as it was.
pub(super) fn word(tag: Tag) -> String {
    format!("{OPEN}{tag:03}{CLOSE}")
}

/// A line with a tag. Some have an emoji, and some end in CRLF.
pub(super) fn line(tag: Tag) -> String {
    let (start, end) = [("", "\n"), ("- ", "\r\n"), ("😀 ", "\n")][tag as usize % 3];
    format!("{start}{}{end}", word(tag))
}

/// Every occurrence of a tag, in order.
pub(super) fn occurrences(content: &[u8]) -> Vec<Tag> {
    let text = String::from_utf8_lossy(content);
    text.split(OPEN).skip(1).filter_map(|rest| rest.split_once(CLOSE)?.0.parse().ok()).collect()
}

pub(super) fn tags(content: &[u8]) -> BTreeSet<Tag> {
    occurrences(content).into_iter().collect()
}

/// Whether every line of `old` is in `new`, in the same order.
pub(super) fn has_only_gained_lines(old: &[u8], new: &[u8]) -> bool {
    let mut new = new.split_inclusive(|byte| *byte == b'\n');
    old.split_inclusive(|byte| *byte == b'\n').all(|line| new.any(|it| it == line))
}

/// The bytes that a tweak replaces, and with what. Where there is nothing to change, it adds a line.
pub(super) fn splice(text: &str, tweak: Tweak, tag: Tag) -> (Range<usize>, String) {
    let range = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let pick =
        |parts: Vec<&str>, index: usize| parts.get(index % parts.len().max(1)).copied().map(range);
    let word_at = |index| pick(text.split_whitespace().collect(), index);
    let found = match tweak {
        Tweak::AddLine(index) => {
            let starts: Vec<usize> =
                text.match_indices('\n').map(|(at, _)| at + 1).chain([0]).collect();
            let at = starts[index % starts.len()];
            Some((at..at, line(tag)))
        }
        Tweak::AddWord(index) => {
            word_at(index).map(|at| (at.end..at.end, format!(" {}", word(tag))))
        }
        Tweak::ChangeWord(index) => word_at(index).map(|at| (at, word(tag))),
        Tweak::RemoveWord(index) => word_at(index).map(|at| (at, String::new())),
        Tweak::RemoveLine(index) => {
            pick(text.split_inclusive('\n').collect(), index).map(|at| (at, String::new()))
        }
    };
    found.unwrap_or_else(|| (0..0, line(tag)))
}

pub(super) fn spliced(text: &str, (range, new): &(Range<usize>, String)) -> String {
    format!("{}{new}{}", &text[..range.start], &text[range.end..])
}
