//! Chooses the commas, white space and comments between the entries of a merged collection.

use std::collections::HashMap;

use super::lines::is_blank;
use super::matching::Match;
use super::regions::prefer;
use super::tree::{Collection, Entry, Layout};

pub(super) struct Spacing<'a> {
    /// The space before the first entry.
    pub(super) first: &'a str,
    /// The space before an entry that had no other before it, and now has.
    pub(super) usual: String,
    /// Whether the last entry ends as the others do: with a comma, or like them without one.
    pub(super) ends_every_entry: bool,
    layout: Layout,
    ending: &'static str,
}

impl<'a> Spacing<'a> {
    /// The sides must have one layout.
    pub(super) fn new(
        base: Option<&'a Collection<'a>>,
        sides: [&'a Collection<'a>; 2],
        ending: &'static str,
    ) -> Self {
        let layout = sides[0].layout;
        let base = base.filter(|base| base.layout == layout);
        let versions = [base, Some(sides[0]), Some(sides[1])];
        let first = choose(versions.map(|it| Some(it?.entries.first()?.space.text))).unwrap_or("");
        let has_last_comma =
            choose(versions.map(|it| Some(!it?.entries.last()?.comma.text.is_empty())));

        let entries = || sides.iter().flat_map(|side| &side.entries);
        let later = entries().filter(|entry| !entry.is_first && entry.comment.text.is_empty());
        let is_tight = |entry: &Entry<'_>| {
            !entry.head.text.is_empty() && !entry.value.span.text.starts_with(' ')
        };
        let usual = match (later.map(|entry| entry.space.text).min_by_key(|it| it.len()), layout) {
            (Some(space), _) => space.to_owned(),
            (None, Layout::Lines(column)) => ending.to_owned() + &" ".repeat(column),
            (None, Layout::Commas) if first.contains('\n') => first.to_owned(),
            (None, Layout::Commas) if entries().all(is_tight) => String::new(),
            (None, Layout::Commas) => " ".to_owned(),
        };
        let ends_every_entry = layout != Layout::Commas || has_last_comma == Some(true);
        Self { first, usual, ends_every_entry, layout, ending }
    }

    /// The space before the entry at `index`.
    pub(super) fn before(&self, matches: &[Match<'_>], index: usize) -> String {
        let Some(previous) = index.checked_sub(1) else { return self.first.to_owned() };
        let spaces = versions(&matches[index])
            .map(|entry| entry.filter(|it| !it.is_first).map(|it| it.space.text));
        let space = choose(spaces).unwrap_or(&self.usual);
        // A comment runs to the end of its line, and would swallow an entry that stayed on it.
        let has_remark =
            matches[previous].sides.iter().flatten().any(|it| !is_blank(it.remark.text));
        if has_remark && !space.contains('\n') {
            self.ending.to_owned() + space
        } else {
            space.to_owned()
        }
    }

    /// What follows an entry that is not the last.
    pub(super) fn comma<'b>(&self, it: &Match<'b>) -> &'b str {
        let commas =
            versions(it).map(|entry| entry.map(|it| it.comma.text).filter(|it| !it.is_empty()));
        if self.layout == Layout::Commas { choose(commas).unwrap_or(",") } else { "" }
    }
}

/// How many more times each comment of the base can be written. A comment passes to an entry that
/// is added under it, so two sides can each give it to another.
pub(super) struct Comments<'a>(HashMap<&'a str, usize>);

impl<'a> Comments<'a> {
    pub(super) fn new(base: &[Entry<'a>], sides: [&Collection<'a>; 2]) -> Self {
        let [base, first, second] = [base, &sides[0].entries, &sides[1].entries].map(|entries| {
            let mut counts = HashMap::<_, usize>::new();
            entries.iter().for_each(|entry| *counts.entry(entry.comment.text).or_default() += 1);
            counts
        });
        let allowed = |(text, old): (&'a str, usize)| {
            let [first, second] =
                [&first, &second].map(|side| side.get(text).map_or(old, |new| old.max(*new)));
            (text, first + second - old)
        };
        Self(base.into_iter().map(allowed).collect())
    }

    pub(super) fn admit(&mut self, comment: &str) -> bool {
        self.0
            .get_mut(comment)
            .is_none_or(|left| std::mem::replace(left, left.saturating_sub(1)) > 0)
    }
}

fn versions<'a>(it: &Match<'a>) -> [Option<&'a Entry<'a>>; 3] {
    [it.base, it.sides[0], it.sides[1]]
}

/// Merges a detail of the layout that only some of the versions show.
fn choose<T: Copy + PartialEq>([base, first, second]: [Option<T>; 3]) -> Option<T> {
    first.zip(second).map(|sides| prefer(base, sides.into())).or(first).or(second)
}
