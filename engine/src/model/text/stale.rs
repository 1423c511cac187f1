//! Tells whether a whole new text was written without a change in view.
//!
//! A text with any trace of a change was written by someone who had seen it. One with none, and
//! with the old text where the change was, comes from a stale copy.

use std::collections::HashSet;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::Splice;
use super::diff::{changed_lines, diff};

/// How much of an added line has to be in a text to be a trace of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trace {
    /// A good part, since people edit the lines that arrive.
    Part,
    /// All of it. That is for when someone is known to hold the old text, whose own new line may
    /// well resemble the one that it has not seen.
    Whole,
}

/// Whether `text` undoes what turned `old` into `new`, and has no trace of it.
pub(crate) fn undoes(old: &str, new: &str, text: &str, trace: Trace) -> bool {
    if has_added_passage(old, new, text) {
        return false;
    }
    let own = diff(old, text);
    let typed: Vec<Vec<Words>> = own.iter().map(|splice| added_lines(old, splice)).collect();
    let elsewhere: HashSet<&Words> = typed.iter().flatten().collect();
    let familiar: HashSet<String> = words(old).collect();
    let mut is_undone = false;
    for change in diff(old, new) {
        let around = neighbourhood(old, &change.range);
        let near = own.partition_point(|it| it.range.end < around.start)
            ..own.partition_point(|it| it.range.start <= around.end);
        let added = added_lines(old, &change);
        let is_traced = |line: &Words| {
            let mut near = own[near.clone()].iter().zip(&typed[near.clone()]);
            (change.text.contains('\n') && elsewhere.contains(line))
                || near.any(|(splice, lines)| {
                    let may_be_cut = trace == Trace::Part
                        && splice.text.contains('\n') >= change.text.contains('\n');
                    let has_part = |it| may_be_cut && has_part_of(it, line, &familiar);
                    lines.iter().any(|it| is_within(line, it) || has_part(it))
                })
        };
        let (own, removed) = (&own[near.clone()], &old[change.range.clone()]);
        let is_gone = added.is_empty() && is_mostly_removed(old, &change.range, own);
        if is_gone || own.contains(&change) || added.iter().any(is_traced) {
            return false;
        }
        // An old word in a phrase that is new around it is as likely the writer's own choice.
        let is_rephrased = !added.is_empty()
            && words(removed).next().is_some()
            && own.iter().any(|it| !is_on_another_line(old, it, &change.range));
        is_undone |= !is_rephrased && removed.trim() != change.text.trim();
    }
    is_undone
}

/// Whether `text` has gained a whole passage where `new` has. A diff of words may take that for an
/// edit of a like line beside it.
fn has_added_passage(old: &str, new: &str, text: &str) -> bool {
    let own = changed_lines(old, text);
    changed_lines(old, new).into_iter().any(|(at, added)| {
        let passage = &new[added];
        let there = own.get(own.partition_point(|(was, _)| was.end < at.start));
        let has_it = |(was, now): &(Range<usize>, Range<usize>)| {
            let now = &text[now.clone()];
            was.start <= at.start
                && now.lines().count() >= old[was.clone()].lines().count() + passage.lines().count()
                && format!("\n{now}").contains(&format!("\n{passage}"))
        };
        at.is_empty() && words(passage).next().is_some() && there.is_some_and(has_it)
    })
}

type Words = Vec<String>;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.unicode_words().map(str::to_lowercase)
}

/// The words that a splice adds, line by line, less those that it only writes again.
fn added_lines(old: &str, splice: &Splice) -> Vec<Words> {
    let removed: HashSet<String> = words(&old[splice.range.clone()]).collect();
    let added = |line| words(line).filter(|word| !removed.contains(word)).collect::<Words>();
    splice.text.lines().map(added).filter(|line| !line.is_empty()).collect()
}

/// A range, widened to the words on either side. A diff may place an edit anywhere between those.
fn neighbourhood(text: &str, range: &Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind(char::is_alphanumeric).unwrap_or(0);
    let end = text[range.end..].find(char::is_alphanumeric).map_or(text.len(), |at| range.end + at);
    start..end
}

/// Whether the splices take away most of the words in a range.
fn is_mostly_removed(old: &str, range: &Range<usize>, splices: &[Splice]) -> bool {
    let removed = splices.iter().map(|splice| {
        let kept: HashSet<String> = words(&splice.text).collect();
        let shared = range.start.max(splice.range.start)..range.end.min(splice.range.end);
        words(old.get(shared).unwrap_or_default()).filter(|word| !kept.contains(word)).count()
    });
    2 * removed.sum::<usize>() > words(&old[range.clone()]).count()
}

fn is_on_another_line(
    text: &str,
    Splice { range, text: new }: &Splice,
    other: &Range<usize>,
) -> bool {
    let between = range.end.min(other.end)..range.start.max(other.start);
    let edited = [new, &text[range.clone()]].map(|it| it.trim_start_matches('\r'));
    let is_above =
        range.end <= other.start && edited.iter().all(|it| it.is_empty() || it.ends_with('\n'));
    let is_below =
        other.end <= range.start && edited.iter().all(|it| it.is_empty() || it.starts_with('\n'));
    is_above || is_below || text.get(between).is_some_and(|between| between.contains('\n'))
}

/// Whether all of a line's words are in another, in order.
fn is_within(line: &Words, other: &Words) -> bool {
    let mut other = other.iter();
    line.iter().all(|word| other.any(|it| it == word))
}

/// Whether `typed` looks like an edit of `line`. Words that the old text has too say nothing.
fn has_part_of(typed: &Words, line: &Words, familiar: &HashSet<String>) -> bool {
    let known: HashSet<&String> = typed.iter().collect();
    let fresh = || line.iter().filter(|word| !familiar.contains(*word));
    let total: usize = fresh().map(String::len).sum();
    let shared: usize = fresh().filter(|word| known.contains(word)).map(String::len).sum();
    let starts_alike = fresh().next().is_some_and(|word| known.contains(word));
    let is_respelt =
        strsim::sorensen_dice(&line.concat(), &typed.concat()) > 0.5 && line.len() == 1;
    is_within(typed, line)
        || is_respelt
        || (shared > 0 && (2 * shared >= total || (starts_alike && 4 * shared >= total)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "one\n- [ ] call Ann at 3\ntwo\n";

    fn is_stale(change: (&str, &str), own: &[(&str, &str)]) -> bool {
        let text = own.iter().fold(OLD.to_owned(), |text, (from, to)| text.replace(from, to));
        undoes(OLD, &OLD.replace(change.0, change.1), &text, Trace::Part)
    }

    #[test]
    fn a_text_that_has_the_old_passage_and_nothing_of_the_new_is_stale() {
        let changes = [
            ("two\n", "two\nthree green apples\n"),
            ("[ ]", "[x]"),
            ("at 3", "at 4"),
            ("Ann", "Ann again"),
            ("- [ ] call Ann at 3\n", ""),
        ];
        let edits =
            [("one", "ONE"), ("two", "2"), ("two\n", "two\nmy own line\n"), ("call", "ring")];
        for change in changes {
            for edit in edits {
                assert!(is_stale(change, &[edit]), "{change:?} {edit:?}");
            }
            assert!(!is_stale(change, &[change, ("one", "ONE")]), "{change:?}");
        }
    }

    #[test]
    fn an_edit_of_the_line_that_arrived_is_a_trace_of_it() {
        let arrival = ("two\n", "two\nthree green apples\n");
        let edits =
            ["THREE green apples", "three green apples!", "three pears", "four green apples"];
        for line in edits.into_iter().chain(["apples"]) {
            let own = [("two\n", &*format!("two\n{line}\n")), ("one", "1")];
            assert!(!is_stale(arrival, &own), "{line}");
        }
        assert!(!is_stale(arrival, &[("one\n", "three green apples\none\n")]));
        assert!(!is_stale(("two\n", "two\nthre\n"), &[("two\n", "two\nthree\n")]));
        assert!(!is_stale(("two\n", "two\n買牛奶和雞蛋\n"), &[("two\n", "two\n買牛奶和麵包\n")]));
    }

    #[test]
    fn a_line_that_arrived_is_a_trace_though_the_like_one_above_it_was_edited() {
        let (old, new) = ("red apples\nend\n", "red apples\n- green apples\nend\n");
        for trace in [Trace::Part, Trace::Whole] {
            assert!(!undoes(old, new, &new.replace("red", "ripe"), trace));
            assert!(undoes(old, new, &old.replace("red", "ripe"), trace));
        }
    }

    #[test]
    fn a_line_edited_to_equal_one_that_arrived_elsewhere_is_no_trace() {
        let old = "# Roof\nstatus: open\nask Ann\n";
        let text = old.replace("open", "done");
        for arrival in ["# Gate\nstatus: done\n", "status: done\n"] {
            assert!(undoes(old, &format!("{old}{arrival}"), &text, Trace::Part), "{arrival}");
        }
    }

    #[test]
    fn a_line_added_or_removed_just_above_a_changed_word_does_not_rephrase_it() {
        assert!(is_stale(("two", "2nd"), &[("two\n", "my own line\ntwo\n")]));
        assert!(is_stale(("two", "2nd"), &[("- [ ] call Ann at 3\n", "")]));
    }

    #[test]
    fn another_value_in_the_same_place_undoes_nothing() {
        assert!(!is_stale(("at 3", "at 4"), &[("at 3", "at 5"), ("one", "1")]));
        assert!(!is_stale(("call", "phone"), &[("Ann", "Bob")]));
    }

    #[test]
    fn a_line_that_only_resembles_the_unseen_one_is_no_trace_where_a_whole_one_is_needed() {
        let [new, text] = [1, 2].map(|number| format!("{OLD}line from caller {number}\n"));
        assert!(undoes(OLD, &new, &text, Trace::Whole));
        assert!(!undoes(OLD, &new, &format!("{new}more\n"), Trace::Whole));
    }
}
