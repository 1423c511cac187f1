//! Where two runs of lines, or of words, differ.

use std::collections::HashMap;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Bytes of the old text, and those of the new one that replace them.
pub(super) type Hunk = (Range<usize>, Range<usize>);

pub(super) fn lines(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    hunks(old, new, by_lines)
}

/// The tokens are words and what lies between them. The shortest diff of those may give up a word
/// to match a few spaces and marks, so one that holds on to words is taken if it keeps more of them.
pub(super) fn words(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let shortest = hunks(old, new, by_words);
    if shortest.len() < 2 {
        return shortest;
    }
    let starts = offsets(old);
    let lost = |hunks: &[Hunk]| {
        let token = |byte| starts.partition_point(|start| *start < byte);
        let removed = hunks.iter().flat_map(|(gone, _)| &old[token(gone.start)..token(gone.end)]);
        removed.filter(|token| token.starts_with(char::is_alphanumeric)).count()
    };
    let anchors = anchors(old, new);
    let is_removed = |at: usize| {
        let next = shortest.partition_point(|(gone, _)| gone.end <= starts[at]);
        shortest.get(next).is_some_and(|(gone, _)| gone.contains(&starts[at]))
    };
    if !anchors.iter().any(|(at, _)| is_removed(*at)) {
        return shortest;
    }
    let anchored = between(old, new, &anchors);
    if lost(&anchored) < lost(&shortest) { anchored } else { shortest }
}

/// The places of words that each side has once, as many as are in the same order on both.
fn anchors(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    let mut counts = HashMap::<&str, [usize; 2]>::new();
    for (side, tokens) in [old, new].into_iter().enumerate() {
        for word in tokens.iter().filter(|token| token.starts_with(char::is_alphanumeric)) {
            counts.entry(word).or_default()[side] += 1;
        }
    }
    let [(old_places, old), (new_places, new)]: [(Vec<usize>, Vec<&str>); 2] =
        [old, new].map(|tokens| {
            let tokens = tokens.iter().copied().enumerate();
            tokens.filter(|(_, token)| counts.get(token) == Some(&[1, 1])).unzip()
        });
    let diff = by_words(&intern(&old, &new));
    let old = (0..).zip(old_places).filter(|(index, _)| !diff.is_removed(*index));
    let new = (0..).zip(new_places).filter(|(index, _)| !diff.is_added(*index));
    old.zip(new).map(|((_, old), (_, new))| (old, new)).collect()
}

/// The hunks in each stretch from one anchor to the next.
fn between(old: &[&str], new: &[&str], anchors: &[(usize, usize)]) -> Vec<Hunk> {
    let (old_starts, new_starts) = (offsets(old), offsets(new));
    let shift = |range: Range<usize>, by: usize| range.start + by..range.end + by;
    let (mut all, mut from) = (Vec::new(), (0, 0));
    for &to in anchors.iter().chain([&(old.len(), new.len())]) {
        for (gone, come) in hunks(&old[from.0..to.0], &new[from.1..to.1], by_words) {
            all.push((shift(gone, old_starts[from.0]), shift(come, new_starts[from.1])));
        }
        from = (to.0 + 1, to.1 + 1);
    }
    all
}

fn hunks(old: &[&str], new: &[&str], compute: fn(&InternedInput<&str>) -> Diff) -> Vec<Hunk> {
    let input = intern(old, new);
    let mut diff = compute(&input);
    diff.postprocess_no_heuristic(&input);
    let (old, new) = (offsets(old), offsets(new));
    let bytes =
        |at: &[usize], tokens: Range<u32>| at[tokens.start as usize]..at[tokens.end as usize];
    diff.hunks().map(|hunk| (bytes(&old, hunk.before), bytes(&new, hunk.after))).collect()
}

fn intern<'a>(old: &[&'a str], new: &[&'a str]) -> InternedInput<&'a str> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    input
}

/// The histogram algorithm gives the more natural hunks, but can take quadratic time.
pub(super) fn by_lines(input: &InternedInput<&str>) -> Diff {
    let is_long = input.before.len().max(input.after.len()) > 4096;
    Diff::compute(if is_long { Algorithm::Myers } else { Algorithm::Histogram }, input)
}

/// Among words, the histogram algorithm can match a space or a line end at the cost of a word that is still there.
fn by_words(input: &InternedInput<&str>) -> Diff {
    Diff::compute(Algorithm::Myers, input)
}

fn offsets(tokens: &[&str]) -> Vec<usize> {
    let ends = tokens.iter().scan(0, |at, token| {
        *at += token.len();
        Some(*at)
    });
    std::iter::once(0).chain(ends).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::words;

    const WORDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

    /// Some of the words, in order, with any marks around them.
    fn tokens() -> impl Strategy<Value = Vec<&'static str>> {
        let marks = prop::collection::vec(prop::sample::select(&[" ", "-", "\n"][..]), 1..4);
        prop::collection::vec((any::<bool>(), marks), WORDS.len()).prop_map(|parts| {
            let tokens = |(word, (has, marks))| bool::then_some(has, word).into_iter().chain(marks);
            WORDS.into_iter().zip(parts).flat_map(tokens).collect()
        })
    }

    proptest! {
        #![proptest_config(crate::model::properties::seeded(256))]

        #[test]
        fn no_word_is_given_up_for_the_marks_around_it(old in tokens(), new in tokens()) {
            let (mut text, wanted) = (old.concat(), new.concat());
            for (gone, come) in words(&old, &new).into_iter().rev() {
                prop_assert!(!text[gone.clone()].contains(|c: char| c.is_alphabetic() && wanted.contains(c)));
                text.replace_range(gone, &wanted[come]);
            }
            prop_assert_eq!(text, wanted);
        }
    }

    #[test]
    fn one_moved_word_does_not_displace_many_that_repeat() {
        let tokens = |text: &'static str| text.split_inclusive(|_| true).collect::<Vec<_>>();
        assert_eq!(words(&tokens("1,0,0,0"), &tokens("0,0,0,1")), [(0..2, 0..0), (7..7, 5..7)]);
    }
}
