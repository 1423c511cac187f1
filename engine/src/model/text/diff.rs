//! The splices between two texts: a diff of lines, refined to whole words.
//!
//! Whole words keep a document's history small, and are what a replica that merges by characters
//! needs in order to leave them readable.

use std::ops::Range;

use imara_diff::{InternedInput, Token};
use unicode_segmentation::UnicodeSegmentation;

use super::{Splice, align};

/// The most bytes on either side of a hunk that are compared word by word.
const MAX_REFINED: usize = 16 * 1024;

const NO_NEWLINE: &str = "\n\\ No newline at end of file\n";

/// The most words that can change in a hunk without that being a rewrite, however short it is.
const FEW_WORDS: usize = 5;

/// The splices that turn `old` into `new`, as an edit that may be merged with others.
pub(crate) fn diff(old: &str, new: &str) -> Vec<Splice> {
    splices(old, new, false)
}

/// The same, keeping every word that can be kept, even of a passage that was written anew.
pub(crate) fn fine_diff(old: &str, new: &str) -> Vec<Splice> {
    if old == new { Vec::new() } else { splices(old, new, true) }
}

/// The bytes of each run of changed lines, in `old` and in `new`.
pub(crate) fn changed_lines(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    align::lines(&lines(old), &lines(new))
}

fn splices(old: &str, new: &str, is_fine: bool) -> Vec<Splice> {
    let mut splices = Vec::new();
    for (before, after) in changed_lines(old, new) {
        let (was, now) = (&old[before.clone()], &new[after]);
        let large = was.len().max(now.len()) > MAX_REFINED;
        if large && lines(was).len() == lines(now).len() {
            // Too large to refine at once, but likely the same change on every line.
            let mut at = before.start;
            for (was, now) in lines(was).into_iter().zip(lines(now)) {
                refine(at, was, now, is_fine, &mut splices);
                at += was.len();
            }
        } else {
            refine(before.start, was, now, is_fine, &mut splices);
        }
    }
    splices
}

/// Adds the splices for the changed lines `was`, which start at byte `at`.
fn refine(at: usize, was: &str, now: &str, is_fine: bool, splices: &mut Vec<Splice>) {
    let (old, new) = (words(was), words(now));
    let same = |pair: &(&&str, &&str)| pair.0 == pair.1;
    let head = old.iter().zip(&new).take_while(same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(same).count();
    let start: usize = old[..head].iter().map(|word| word.len()).sum();
    let end: usize = old[old.len() - tail..].iter().map(|word| word.len()).sum();
    let (before, after) = (0..was.len() - start - end, 0..now.len() - start - end);
    if before.is_empty() && after.is_empty() {
        return;
    }

    let shifted = |range: Range<usize>| start + range.start..start + range.end;
    let middle = (shifted(before.clone()), shifted(after.clone()));
    let hunks = if before.len().max(after.len()) > MAX_REFINED {
        vec![middle]
    } else if !is_fine && is_surely_rewritten(&old, &new, was.len().min(now.len())) {
        vec![(0..was.len(), 0..now.len())]
    } else {
        let finer =
            align::words(&old[head..old.len() - tail], &new[head..new.len() - tail]).into_iter();
        let finer: Vec<_> =
            finer.map(|(before, after)| (shifted(before), shifted(after))).collect();
        let count = |range: &Range<usize>| was[range.clone()].unicode_words().count();
        let kept = was.len() - finer.iter().map(|(before, _)| before.len()).sum::<usize>();
        let changed: usize = finer.iter().map(|(before, _)| count(before)).sum();
        if is_fine || 2 * kept >= was.len().min(now.len()) {
            finer
        } else if changed > FEW_WORDS {
            // What survives a rewrite is coincidence, and keeping it would interleave this rewrite
            // with a concurrent one.
            vec![(0..was.len(), 0..now.len())]
        } else if changed < count(&middle.0) {
            // A word that was left alone must not be written anew, or it would outlive a
            // concurrent deletion.
            finer
        } else {
            vec![middle]
        }
    };
    for (before, after) in hunks {
        let range = at + before.start..at + before.end;
        splices.push(Splice { range, text: now[after].to_owned() });
    }
}

/// Whether aligning these words is bound to find a rewrite of a passage of this length. A word
/// can be kept only if the other side has one with the same ends, which is much quicker to see.
fn is_surely_rewritten(old: &[&str], new: &[&str], len: usize) -> bool {
    let place = |word: &str| {
        let ends = word.bytes().next().into_iter().chain(word.bytes().last());
        ends.fold(word.len(), |sum, byte| sum * 31 + usize::from(byte)) % 1024
    };
    let mut present = [false; 1024];
    new.iter().for_each(|word| present[place(word)] = true);
    let kept: usize = old.iter().filter(|it| present[place(it)]).map(|it| it.len()).sum();
    let gone = old.iter().filter(|it| !present[place(it)] && it.contains(char::is_alphanumeric));
    2 * kept < len && gone.count() > FEW_WORDS
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Splits into words and what lies between them, keeping a CRLF together.
fn words(text: &str) -> Vec<&str> {
    text.split_word_bounds().collect()
}

/// The hunks of a unified diff, without file headers.
///
/// imara-diff's own printer misnumbers a first hunk near the top, and hides a missing final newline.
pub fn unified(old: &str, new: &str) -> String {
    const CONTEXT: u32 = 3;
    let input = InternedInput::new(old, new);
    let mut diff = align::by_lines(&input);
    diff.postprocess_lines(&input);
    let show = |mark: char, side: &[Token], range: Range<u32>| -> String {
        let lines = range.map(|index| input.interner[side[index as usize]]);
        let end = |line: &str| if line.ends_with('\n') { "" } else { NO_NEWLINE };
        lines.map(|line| format!("{mark}{line}{}", end(line))).collect()
    };
    // An empty range is named by the line before it.
    let span = |start: u32, end: u32| format!("{},{}", start + u32::from(end > start), end - start);

    let mut text = String::new();
    let changes: Vec<_> = diff.hunks().collect();
    for group in changes.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let mut at = first.before.start - above;
        let before = span(at, last.before.end + below);
        let after = span(first.after.start - above, last.after.end + below);
        text += &format!("@@ -{before} +{after} @@\n");
        for change in group {
            text += &show(' ', &input.before, at..change.before.start);
            text += &show('-', &input.before, change.before.clone());
            text += &show('+', &input.after, change.after.clone());
            at = change.before.end;
        }
        text += &show(' ', &input.before, at..at + below);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::unified;

    #[test]
    fn a_hunk_is_numbered_by_the_lines_that_it_shows() {
        let old: String = (1..=14).map(|number| format!("{number}\n")).collect();
        let new = old.replace("\n5\n", "\nfive\n").replace("14\n", "");
        let first = "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n";
        assert_eq!(unified(&old, &new), format!("{first}@@ -11,4 +11,3 @@\n 11\n 12\n 13\n-14\n"));
        assert_eq!(unified("", "a\n"), "@@ -0,0 +1,1 @@\n+a\n");
    }

    #[test]
    fn a_missing_final_newline_is_marked() {
        assert_eq!(unified("a\n", "a"), "@@ -1,1 +1,1 @@\n-a\n+a\n\\ No newline at end of file\n");
    }
}
