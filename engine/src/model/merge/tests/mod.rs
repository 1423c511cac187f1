//! Tests of the merge as a whole.

mod data;
mod documents;
mod limits;
mod properties;
mod text;

use super::{Merged, is_prose, parses, spoils_data};

fn merge(path: &str, base: &str, first: &str, second: &str) -> Merged {
    super::merge(path, [base, first, second], &[])
}

/// The merge of two ways to settle a conflict that is all of `base` from its second line on.
fn settled_apart(base: &str, first: &str, second: &str) -> String {
    let open = base.find('\n').unwrap() + 1..base.len();
    shown(&super::merge("a.md", [base, first, second], std::slice::from_ref(&open)))
}

/// The merge, with each conflict shown as `«first¦second»` and `*` before a side that is not in it.
fn shown(merged: &Merged) -> String {
    let mut text = merged.text.clone();
    for conflict in merged.conflicts.iter().rev() {
        let [first, second] = conflict.sides.each_ref().map(|side| {
            let is_left_out = !side.current && !side.text.is_empty();
            format!("{}{}", if is_left_out { "*" } else { "" }, side.text)
        });
        text.replace_range(conflict.range.clone(), &format!("«{first}¦{second}»"));
    }
    text
}

/// Merges, and checks what holds for every merge.
#[track_caller]
fn checked(path: &str, [base, first, second]: [&str; 3]) -> Merged {
    let merged = merge(path, base, first, second);
    let story = || format!("{path}\n{base:?}\n{first:?}\n{second:?}\n{:?}", shown(&merged));
    let mut end = 0;
    for conflict in &merged.conflicts {
        assert!(end <= conflict.range.start, "overlap: {}", story());
        end = conflict.range.end;
        assert!(merged.text.get(conflict.range.clone()).is_some(), "range: {}", story());
        assert_ne!(conflict.sides[0].text, conflict.sides[1].text, "{}", story());
        for (side, text) in conflict.sides.iter().zip([first, second]) {
            assert!(text.get(side.source.clone()).is_some(), "source: {}", story());
        }
    }
    if [first, second].iter().all(|side| parses(path, side) == Some(true)) {
        for text in outcomes(&merged) {
            assert_ne!(parses(path, &text), Some(false), "{text:?}: {}", story());
        }
    }
    merged
}

/// The text as it is, and as it is after each way of settling its first few conflicts.
fn outcomes(merged: &Merged) -> Vec<String> {
    let choices = 0..1_usize << merged.conflicts.len().min(5);
    let settled = choices.map(|choice| merged.settled(|index| choice >> (index % 5) & 1));
    settled.chain([merged.text.clone()]).collect()
}

/// The merge gives `wanted`, and `swapped` if the other side is first.
#[track_caller]
fn gives_each(path: &str, [base, a, b]: [&str; 3], wanted: &str, swapped: &str) {
    assert_eq!(shown(&checked(path, [base, a, b])), wanted);
    assert_eq!(shown(&checked(path, [base, b, a])), swapped);
}

#[track_caller]
fn gives(path: &str, texts: [&str; 3], wanted: &str) {
    gives_each(path, texts, wanted, wanted);
}

/// A seeded source of choices.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}
