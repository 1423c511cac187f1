//! What holds for every merge of generated documents.

use std::collections::HashSet;

use super::super::lines::Versions;
use super::documents::{Author, Sort, words};
use super::{Merged, checked, merge, outcomes, parses, shown};

const SEEDS: u64 = 150;

const SORTS: [Sort; 9] = [
    Sort::Prose,
    Sort::List,
    Sort::Table,
    Sort::Code,
    Sort::Json,
    Sort::CompactJson,
    Sort::Yaml,
    Sort::Toml,
    Sort::FrontMatter,
];

/// Checks a property of each merge. `checked` sees to it that data still parses.
fn for_each_merge(holds: impl Fn(Sort, [&str; 3], &Merged) -> bool) {
    for (sort, seed) in SORTS.into_iter().flat_map(|sort| (0..SEEDS).map(move |seed| (sort, seed)))
    {
        let mut author = Author::new(seed);
        let ending = author.random.of(&["\n", "\n", "\r\n"]);
        let is_open = author.random.one_in(3);
        let texts = author.versions(sort).map(|text| {
            let text = if is_open { text.trim_end_matches('\n') } else { &text };
            text.replace('\n', ending)
        });
        let texts = texts.each_ref().map(String::as_str);
        assert!(!sort.is_data() || texts.iter().all(|it| parses(sort.path(), it) == Some(true)));
        let merged = checked(sort.path(), texts);
        let [base, first, second] = texts;
        assert!(
            holds(sort, texts, &merged),
            "{sort:?} {seed}\n{base}\n--\n{first}\n--\n{second}\n--\n{}",
            shown(&merged)
        );
    }
}

#[test]
fn an_edit_against_nothing_or_itself_is_that_edit() {
    for_each_merge(|sort, [base, edit, _], _| {
        [[edit, edit], [base, edit], [edit, base]]
            .into_iter()
            .all(|[first, second]| merge(sort.path(), base, first, second) == Merged::clean(edit))
    });
}

#[test]
fn every_word_was_written_by_a_side() {
    for_each_merge(|sort, [_, first, second], merged| {
        let divides = |c: char| c.is_whitespace() || (sort.is_data() && ",:[]{}".contains(c));
        let written: HashSet<_> = first.split(divides).chain(second.split(divides)).collect();
        let is_written = |word: &str| word.is_empty() || written.contains(word);
        outcomes(merged).iter().all(|text| text.split(divides).all(is_written))
    });
}

#[test]
fn no_lines_are_joined_and_no_line_ending_is_new() {
    for_each_merge(|sort, texts, merged| {
        let lines: Vec<HashSet<_>> =
            texts.iter().flat_map(|text| text.lines()).map(|line| words(line).collect()).collect();
        // Two words share a line only if they did, or if each shared one with the same third word.
        let is_one_line = |line: &str| {
            let with = |word| lines.iter().filter(move |line| line.contains(word));
            let mut pairs = words(line).zip(words(line).skip(1));
            pairs.all(|(a, b)| with(a).any(|a| with(b).any(|b| !a.is_disjoint(b))))
        };
        let has_crlf = texts.iter().any(|text| text.contains('\r'));
        let has_lf = texts.iter().any(|text| text.contains('\n'));
        outcomes(merged).iter().all(|text| {
            let crlf = text.matches("\r\n").count();
            let are_endings_old = text.matches('\r').count() == crlf
                && crlf == if has_crlf && has_lf { text.matches('\n').count() } else { 0 };
            let is_one_row = |line: &str| line.is_empty() || line.matches('|').count() == 4;
            are_endings_old
                && match sort {
                    Sort::Table => text.lines().all(is_one_row),
                    _ => sort.is_data() || text.lines().all(is_one_line),
                }
        })
    });
}

#[test]
fn every_edit_is_in_the_text_or_in_a_conflict() {
    for_each_merge(|sort, texts, merged| {
        // As in git, an entry of data that one side moved can outlive the other side's removal of it.
        let is_as_git =
            sort.is_data() && Versions::new(texts).merge_apart().as_ref() == Some(&merged.text);
        let [base, first, second] = texts.map(|text| words(text).collect::<HashSet<_>>());
        [first, second].iter().enumerate().all(|(index, side)| {
            let text = merged.settled(|_| index);
            let kept: HashSet<_> = words(&text).collect();
            side.difference(&base).all(|added| kept.contains(added))
                && (is_as_git || base.difference(side).all(|removed| !kept.contains(removed)))
        })
    });
}

#[test]
fn no_word_is_lost_or_doubled_that_both_sides_kept() {
    for_each_merge(|_, [_, first, second], merged| {
        let kept = words(first).filter(|word| second.contains(word));
        let texts = [0, 1].map(|side| merged.settled(|_| side));
        kept.into_iter().all(|word| texts.iter().all(|text| text.matches(word).count() == 1))
    });
}

#[test]
fn lines_that_nobody_touched_never_change() {
    for_each_merge(|sort, [base, first, second], merged| {
        // In data, a comma or a dash belongs to the line's place rather than to the line.
        let lines = |text: &str| -> HashSet<_> {
            let marks: &[char] = if sort.is_data() { &[',', '-', ' '] } else { &[] };
            text.lines().map(|line| line.replace(marks, "")).collect()
        };
        let [first, second, merged] = [first, second, &merged.text].map(lines);
        let is_untouched = |line: &&String| first.contains(*line) && second.contains(*line);
        let has_word = |line: &&String| words(line).next().is_some();
        lines(base).iter().filter(has_word).filter(is_untouched).all(|line| merged.contains(line))
    });
}
