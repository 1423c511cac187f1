//! Finds where two sets of edits, made apart on the same text, get in each other's way.

use std::ops::Range;

/// One side's change to a stretch of the shared text. Positions count code points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hunk {
    /// What it removed from the shared text.
    pub(crate) base: Range<usize>,
    /// Where its own text stands on that side.
    pub(crate) own: Range<usize>,
    pub(crate) text: String,
}

/// How two hunks collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collision {
    /// Both made the same change, and the merge has it twice.
    Same,
    /// The merge keeps both, and may read as nonsense.
    Overlap,
}

/// Every pair of hunks that collide. Each side's hunks are in order and apart.
pub(crate) fn collisions<'a>(
    base: &[char],
    ours: &'a [Hunk],
    theirs: &'a [Hunk],
) -> Vec<(Collision, &'a Hunk, &'a Hunk)> {
    let reach = |hunks: &[Hunk]| hunks.iter().map(|hunk| words(base, hunk)).collect::<Vec<_>>();
    let (our_words, their_words) = (reach(ours), reach(theirs));
    let mut found = Vec::new();
    for (one, one_words) in ours.iter().zip(&our_words) {
        let first = their_words.partition_point(|words| words.end < one_words.start);
        for (other, other_words) in theirs[first..].iter().zip(&their_words[first..]) {
            if other_words.start > one_words.end {
                break;
            }
            let shared =
                one_words.start.max(other_words.start) < one_words.end.min(other_words.end);
            found.extend(judge(base, one, other, shared).map(|collision| (collision, one, other)));
        }
    }
    found
}

fn judge(base: &[char], one: &Hunk, other: &Hunk, share_words: bool) -> Option<Collision> {
    if one.text.is_empty() && other.text.is_empty() {
        return None;
    }
    if one.base == other.base && one.text == other.text {
        return Some(Collision::Same);
    }
    let overlap = match (adds_lines(base, one), adds_lines(base, other)) {
        // New lines read well anywhere, unless both sides added some of the same ones.
        (true, true) => one.base == other.base && (repeats(one, other) || repeats(other, one)),
        (true, false) | (false, true) => false,
        (false, false) => {
            share_words
                || one.base == other.base
                || strands(base, one, other)
                || strands(base, other, one)
        }
    };
    overlap.then_some(Collision::Overlap)
}

/// The hunk's range, widened over any word that it cuts or adds letters to.
fn words(base: &[char], hunk: &Hunk) -> Range<usize> {
    let Range { start, end } = hunk.base;
    let wordy = |c: Option<&char>| c.copied().is_some_and(is_word);
    let run = |chars: &mut dyn Iterator<Item = &char>| chars.take_while(|c| is_word(**c)).count();
    let cuts = |at: usize| at > 0 && wordy(base.get(at - 1)) && wordy(base.get(at));
    let left = cuts(start) || hunk.text.starts_with(is_word);
    let right = cuts(end) || hunk.text.ends_with(is_word);
    let before = if left { run(&mut base[..start].iter().rev()) } else { 0 };
    let after = if right { run(&mut base[end..].iter()) } else { 0 };
    start - before..end + after
}

fn starts_line(base: &[char], at: usize) -> bool {
    at == 0 || base[at - 1] == '\n'
}

/// Whether the hunk only adds whole lines.
fn adds_lines(base: &[char], hunk: &Hunk) -> bool {
    let at = hunk.base.start;
    let ends_line = matches!(base.get(at), None | Some('\r' | '\n'));
    hunk.base.is_empty()
        && ((starts_line(base, at) && hunk.text.ends_with('\n'))
            || (ends_line && hunk.text.starts_with(['\r', '\n'])))
}

fn repeats(longer: &Hunk, shorter: &Hunk) -> bool {
    !shorter.text.trim().is_empty()
        && (longer.text.starts_with(&shorter.text) || longer.text.ends_with(&shorter.text))
}

/// Whether `removal` takes away the text that `insertion` was put into, or leaves its place unsure.
fn strands(base: &[char], removal: &Hunk, insertion: &Hunk) -> bool {
    let Range { start, end } = removal.base;
    let at = insertion.base.start;
    if !insertion.base.is_empty() || start == end {
        return false;
    }
    let whole_lines = starts_line(base, start) && (starts_line(base, end) || end == base.len());
    let on_those_lines = at == start || (at == end && !starts_line(base, end));
    // Text that replaces a single character hangs on it, just as text inserted after it does.
    let same_anchor = end - start == 1 && at == end && !removal.text.is_empty();
    (start < at && at < end)
        || (whole_lines && removal.text.is_empty() && on_those_lines)
        || same_anchor
}

/// Whether a character joins its neighbours in a word. In scripts written without spaces each
/// character stands alone, or a whole sentence would be one word.
fn is_word(c: char) -> bool {
    let unspaced = matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
    (c.is_alphanumeric() || c == '_') && !unspaced
}
