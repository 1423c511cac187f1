//! Finds each entry of a collection in its three versions, and puts them in one order.

use std::collections::{HashMap, HashSet};

use super::tree::{Entry, Shape, digest};
use super::{diff, pairing};

/// One entry, in each version that has it.
#[derive(Clone, Copy, Default)]
pub(super) struct Match<'a> {
    pub(super) base: Option<&'a Entry<'a>>,
    pub(super) sides: [Option<&'a Entry<'a>>; 2],
}

impl<'a> Match<'a> {
    /// The entry as the first side has it, or else as the second has.
    pub(super) fn entry(&self) -> Option<&'a Entry<'a>> {
        self.sides[0].or(self.sides[1])
    }

    /// Whether one side removed the entry and the other changed it.
    pub(super) fn is_contested(&self) -> bool {
        let (Some(base), [Some(kept), None] | [None, Some(kept)]) = (self.base, self.sides) else {
            return false;
        };
        let is_new =
            |old: &str, new: &str| !new.trim().is_empty() && !is_same_but_for_space(old, new);
        base.value.digest != kept.value.digest
            || is_new(base.value.span.text, kept.value.span.text)
            || is_new(base.comment.text, kept.comment.text)
            || is_new(base.remark.text, kept.remark.text)
    }
}

pub(super) fn is_same_but_for_space(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.bytes().filter(|byte| !byte.is_ascii_whitespace()));
    a.eq(b)
}

/// What an entry is known by in every version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// Its index in the base.
    Old(usize),
    Key(&'a str),
    /// A digest of a new item's `id`, or of its value.
    New(u64),
}

/// The entries of the merged collection, in order, with those that are contested.
pub(super) fn matches<'a>(
    shape: Shape,
    base: &'a [Entry<'a>],
    sides: [&'a [Entry<'a>]; 2],
) -> Vec<Match<'a>> {
    let is_number = |entry: &Entry<'_>| entry.value.span.text.trim().parse::<f64>().is_ok();
    // Numbers such as coordinates mean what their place says.
    let is_tuple = sides.iter().all(|side| side.len() == base.len() && side.iter().all(is_number));
    let identities = sides.map(|side| match shape {
        Shape::Map => by_key(base, side),
        _ if is_tuple => (0..base.len()).map(Identity::Old).collect(),
        _ => by_content(base, side),
    });
    let mut found = HashMap::<Identity<'_>, Match<'_>>::new();
    for side in 0..2 {
        for (identity, entry) in identities[side].iter().zip(sides[side]) {
            let it = found.entry(*identity).or_default();
            it.sides[side] = Some(entry);
            if let Identity::Old(index) = identity {
                it.base = base.get(*index);
            }
        }
    }
    let is_kept = |it: &Match<'_>| {
        it.base.is_none() || it.sides.iter().all(Option::is_some) || it.is_contested()
    };
    let order = order(base.len(), &identities).into_iter();
    let mut matches: Vec<_> =
        order.filter_map(|identity| found.remove(&identity)).filter(is_kept).collect();

    let is_sorted =
        |side: &&[Entry<'_>]| side.len() > 2 && side.is_sorted_by_key(|entry| &entry.key);
    if shape == Shape::Map && sides.iter().all(is_sorted) {
        matches.sort_by_key(|it| it.entry().map(|entry| &entry.key));
    }
    matches.sort_by_key(|it| it.entry().is_some_and(|entry| entry.is_section));
    matches
}

fn by_key<'a>(base: &[Entry<'_>], side: &'a [Entry<'_>]) -> Vec<Identity<'a>> {
    let old: HashMap<_, _> = base.iter().map(|entry| &entry.key).zip(0..).collect();
    let identity =
        |key: &'a String| old.get(key).map_or(Identity::Key(key), |at| Identity::Old(*at));
    side.iter().map(|entry| identity(&entry.key)).collect()
}

fn id(item: &Entry<'_>) -> Option<u64> {
    let entries = &item.value.collection.as_ref()?.entries;
    entries.iter().find(|entry| entry.key == "id").map(|entry| digest(("id", entry.value.digest)))
}

/// What tells each item from the others: its `id` if no other has that, or else its value.
fn marks(items: &[Entry<'_>]) -> Vec<(u64, bool)> {
    let ids: Vec<_> = items.iter().map(id).collect();
    let places = unique(ids.iter().flatten().copied().zip(0..));
    let mark =
        |(id, item): (&Option<u64>, &Entry<'_>)| match id.filter(|id| places.contains_key(id)) {
            Some(id) => (id, true),
            None => (item.value.digest, false),
        };
    ids.iter().zip(items).map(mark).collect()
}

/// The place of each mark that occurs once.
fn unique(marks: impl Iterator<Item = (u64, usize)>) -> HashMap<u64, usize> {
    let mut places = HashMap::new();
    for (mark, at) in marks {
        places.entry(mark).and_modify(|place| *place = None).or_insert(Some(at));
    }
    places.into_iter().filter_map(|(mark, at)| Some((mark, at?))).collect()
}

/// Matches the items that stayed, then those that moved, then those that were edited.
fn by_content<'a>(base: &[Entry<'_>], side: &[Entry<'_>]) -> Vec<Identity<'a>> {
    let (old, new) = (marks(base), marks(side));
    let hunks = diff::hunks(&old, &new);
    let mut origins = vec![None; side.len()];
    for (from, to) in diff::kept(&hunks, base.len()) {
        origins[to] = Some(from);
    }
    let mut gone = unique(hunks.iter().flat_map(|hunk| hunk.old.clone()).map(|at| (old[at].0, at)));
    for to in hunks.iter().flat_map(|hunk| hunk.new.clone()) {
        origins[to] = gone.remove(&new[to].0);
    }
    let taken: HashSet<_> = origins.iter().flatten().copied().collect();
    for hunk in &hunks {
        let was: Vec<_> =
            hunk.old.clone().filter(|at| !taken.contains(at) && !old[*at].1).collect();
        let now: Vec<_> =
            hunk.new.clone().filter(|at| origins[*at].is_none() && !new[*at].1).collect();
        let text =
            |item: &Entry<'_>| [item.comment.text, item.value.span.text, item.remark.text].concat();
        let texts: [Vec<_>; 2] = [(base, &was), (side, &now)]
            .map(|(items, places)| places.iter().map(|at| text(&items[*at])).collect());
        let [before, after]: [Vec<_>; 2] =
            texts.each_ref().map(|all| all.iter().map(String::as_str).collect());
        let all = diff::Hunk { old: 0..was.len(), new: 0..now.len() };
        for piece in pairing::pieces(&all, &before, &after) {
            let (mut was, mut now) = (was[piece.old].to_vec(), now[piece.new].to_vec());
            if was.len() != now.len() {
                // A plain value that came or went beside a collection is no version of it.
                was.retain(|at| base[*at].value.size > 0);
                now.retain(|at| side[*at].value.size > 0);
            }
            if was.len() == now.len() {
                was.into_iter().zip(now).for_each(|(from, to)| origins[to] = Some(from));
            }
        }
    }

    // An item that both sides add counts once if it means the same anywhere in the list. An option
    // or a line of text does so only as part of the same run of items in the same place.
    let once = unique(new.iter().map(|(mark, _)| *mark).zip(0..));
    let stands_alone = |at: usize| {
        let text = side[at].value.span.text.trim().trim_matches(['"', '\'']);
        let is_part = side[at].value.size == 0 && (text.starts_with('-') || text.ends_with("\\n"));
        once.contains_key(&new[at].0) && !is_part
    };
    let mut identities = Vec::with_capacity(side.len());
    for run in origins.chunk_by(|a, b| a.is_none() && b.is_none()) {
        let places = identities.len()..identities.len() + run.len();
        let context = digest((identities.last(), &new[places.clone()]));
        identities.extend(places.clone().map(|at| match origins[at] {
            Some(origin) => Identity::Old(origin),
            None if stands_alone(at) => Identity::New(new[at].0),
            None => Identity::New(digest((context, at - places.start))),
        }));
    }
    identities
}

/// Every identity, where it was in the base or where a side put it. Of an identity that is listed
/// twice, the first place counts.
fn order<'a>(count: usize, sides: &[Vec<Identity<'a>>; 2]) -> Vec<Identity<'a>> {
    let base: Vec<_> = (0..count).map(Identity::Old).collect();
    let mut placed = HashSet::<Identity<'_>>::new();
    // What each side puts before each entry of the base, and at the end.
    let mut added = vec![[&[][..]; 2]; count + 1];
    let mut by_first = HashSet::new();
    for (side, identities) in sides.iter().enumerate() {
        for hunk in diff::hunks(&base, identities) {
            let run = &identities[hunk.new];
            added[hunk.old.start][side] = run;
            placed.extend(run);
            if side == 0 {
                by_first.extend(run.iter().map(|identity| (*identity, hunk.old.start)));
            }
        }
    }
    let first_places: HashMap<_, _> = by_first.into_iter().collect();
    let mut order = Vec::new();
    for (at, [first, second]) in added.into_iter().enumerate() {
        let mut first = first.iter();
        let mut waiting = Vec::new();
        let mut written = HashSet::new();
        for identity in second {
            match first_places.get(identity) {
                None => waiting.push(*identity),
                // Both sides put this here, and what either put before it stays before it.
                Some(place) if *place == at && !written.contains(identity) => {
                    let before = first.by_ref().take_while(|it| *it != identity);
                    order.extend(before.inspect(|it| _ = written.insert(**it)));
                    order.append(&mut waiting);
                    order.push(*identity);
                }
                Some(_) => {}
            }
        }
        order.extend(first.chain(&waiting));
        order.extend(base.get(at).filter(|identity| !placed.contains(identity)));
    }
    order
}
