//! Sets aside a byte order mark and a missing final newline, so that a merge sees only whole lines.

use std::borrow::Cow;

use super::merged::Merged;
use super::regions::prefer;

pub(super) const BOM: char = '\u{feff}';

/// Calls `merge` with texts that have no byte order mark and in which every line ends with a line
/// feed, and restates its result for the texts as they are.
pub(super) fn with_whole_lines(
    texts: [&str; 3],
    merge: impl FnOnce([&str; 3]) -> Merged,
) -> Merged {
    let has = |c: char| texts.iter().any(|text| text.contains(c));
    if has('\n') || !has('\r') {
        return without_ends(texts, merge);
    }
    // The lines end with a carriage return alone. Swapping it moves no byte.
    let swapped = texts.map(|text| text.replace('\r', "\n"));
    let mut merged = without_ends(swapped.each_ref().map(String::as_str), merge);
    let sides = merged.conflicts.iter_mut().flat_map(|conflict| &mut conflict.sides);
    for text in sides.map(|side| &mut side.text).chain([&mut merged.text]) {
        *text = text.replace('\n', "\r");
    }
    merged
}

/// How the last whole line ends, in the first of the texts that has one.
pub(crate) fn line_ending<'a>(texts: impl IntoIterator<Item = &'a str>) -> &'static str {
    let last = texts.into_iter().find_map(|text| Some(&text[..text.rfind('\n')?]));
    if last.is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Splits off the line ending, which may be empty.
pub(super) fn split_ending(text: &str) -> (&str, &str) {
    let body = text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(text);
    text.split_at(body.len())
}

fn without_ends(texts: [&str; 3], merge: impl FnOnce([&str; 3]) -> Merged) -> Merged {
    let bare = texts.map(|text| text.strip_prefix(BOM).unwrap_or(text));
    let marks = [0, 1, 2].map(|index| &texts[index][..texts[index].len() - bare[index].len()]);
    let is_open = bare.map(|text| !text.is_empty() && !text.ends_with('\n'));
    let whole = [0, 1, 2].map(|index| match (bare[index], is_open[index]) {
        (text, true) => {
            Cow::Owned(text.to_owned() + line_ending([text, bare[1], bare[2], bare[0]]))
        }
        (text, false) => Cow::Borrowed(text),
    });

    let mut body = merge(whole.each_ref().map(Cow::as_ref));
    // A side that writes a new last line, and ends it, has asked for the final newline.
    let last_line = |index: usize| bare[index].lines().next_back();
    let is_ended_anew =
        (1..3).any(|side| bare[side].ends_with('\n') && last_line(side) != last_line(0));
    if prefer(Some(is_open[0]), [is_open[1], is_open[2]]) && !is_ended_anew {
        drop_final_newline(&mut body);
    }
    for conflict in &mut body.conflicts {
        for (side, text) in conflict.sides.iter_mut().zip(&bare[1..]) {
            side.source = side.source.start.min(text.len())..side.source.end.min(text.len());
        }
    }
    let mut merged = Merged::clean(prefer(Some(marks[0]), [marks[1], marks[2]]));
    merged.append(body, [marks[1].len(), marks[2].len()]);
    merged
}

fn drop_final_newline(merged: &mut Merged) {
    let (body, ending) = split_ending(&merged.text);
    // An empty last line is nothing but its ending.
    if body.is_empty() || body.ends_with('\n') {
        return;
    }
    let end = body.len();
    for conflict in merged.conflicts.iter_mut().rev().take_while(|it| it.range.end > end) {
        for side in conflict.sides.iter_mut().filter(|side| !side.text.is_empty()) {
            side.text.truncate(split_ending(&side.text).0.len());
            if conflict.range.start > end {
                side.text.insert_str(0, ending);
            }
        }
        conflict.range = conflict.range.start.min(end)..end;
    }
    merged.text.truncate(end);
}
