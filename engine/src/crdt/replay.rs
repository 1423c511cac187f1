//! A text's history, played one change at a time.
//!
//! To ask Automerge for each version would cost the whole history every time. Here every character
//! that the text has ever had gets its place once, and a change only shows or hides some of them.

use std::collections::{BTreeSet, HashMap};

use automerge::legacy::{Key, ObjectId, OpId, OpType};
use automerge::{ObjId, ScalarValue};

use super::doc::{Doc, Record};

/// What one change does, in numbers of characters.
pub(super) struct Turn {
    pub(super) record: Record,
    shown: Vec<usize>,
    hidden: Vec<usize>,
    /// The strings that it puts anywhere but in the text.
    pub(super) values: Vec<String>,
}

/// The text after the changes that have been played. Edits that were made apart are taken in turn.
pub(super) struct Replay {
    /// All characters, in the order in which they were written, and where each ends.
    written: String,
    ends: Vec<usize>,
    /// Each character's place in the text, and the reverse.
    places: Vec<usize>,
    order: Vec<usize>,
    shown: BTreeSet<usize>,
}

impl Replay {
    /// The empty text, and the changes, each after those it depends on.
    pub(super) fn of(doc: &Doc, text: &ObjId) -> (Self, Vec<Turn>) {
        let is_text = |object: &ObjectId| match (object, text) {
            (ObjectId::Id(OpId(counter, actor)), ObjId::Id(own, by, _)) => {
                (counter, actor) == (own, by)
            }
            _ => false,
        };
        let changes = doc.inner.get_changes(&[]);
        let actors: BTreeSet<_> = changes.iter().map(|change| change.actor_id().clone()).collect();
        let actors: HashMap<_, _> = actors.into_iter().zip(0_usize..).collect();
        let id = |OpId(counter, actor): &OpId| (*counter, actors.get(actor).copied());

        // Character 0 stands for the start, and `next` is 0 at the end.
        let (mut written, mut ends, mut next) = (String::new(), vec![0], vec![0]);
        let (mut ids, mut numbers, mut turns) = (vec![(0, None)], HashMap::new(), Vec::new());
        for change in changes {
            let Some(meta) = doc.inner.get_change_meta_by_hash(&change.hash()) else { continue };
            let (shown, hidden, values) = Default::default();
            let mut turn = Turn { record: Record::of(&meta), shown, hidden, values };
            let (first, actor) = id(&OpId(change.start_op().get(), change.actor_id().clone()));
            for (operation, counter) in change.decode().operations.into_iter().zip(first..) {
                let value = match &operation.action {
                    OpType::Put(ScalarValue::Str(value)) => value.as_str(),
                    _ => "",
                };
                if !is_text(&operation.obj) || matches!(operation.key, Key::Map(_)) {
                    turn.values.extend((!value.is_empty()).then(|| value.to_owned()));
                    continue;
                }
                let replaced = operation.pred.iter().filter_map(|it| numbers.get(&id(it)));
                turn.hidden.extend(replaced.copied());
                if operation.insert || !value.is_empty() {
                    let key = operation.key.to_opid().and_then(|it| numbers.get(&id(&it)).copied());
                    let (own, number, mut after) = ((counter, actor), ids.len(), key.unwrap_or(0));
                    // Of the characters that go after one, the greatest id comes first.
                    while next[after] != 0 && ids[next[after]] > own {
                        after = next[after];
                    }
                    let following = std::mem::replace(&mut next[after], number);
                    next.push(following);
                    ids.push(own);
                    numbers.insert(own, number);
                    written.push_str(value);
                    ends.push(written.len());
                    turn.shown.push(number);
                }
            }
            turns.push(turn);
        }
        let order: Vec<usize> =
            std::iter::successors(Some(0), |at| Some(next[*at]).filter(|it| *it != 0)).collect();
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, number)| places[*number] = place);
        (Self { written, ends, places, order, shown: BTreeSet::new() }, turns)
    }

    pub(super) fn play(&mut self, turn: &Turn) {
        self.shown.extend(turn.shown.iter().map(|number| self.places[*number]));
        for number in &turn.hidden {
            self.shown.remove(&self.places[*number]);
        }
    }

    pub(super) fn text(&self) -> String {
        self.spell(self.shown.iter())
    }

    /// The part of the text that a change has reached, with `margin` characters on each side.
    pub(super) fn around(&self, turn: &Turn, margin: usize) -> String {
        let places = turn.shown.iter().chain(&turn.hidden).map(|number| self.places[*number]);
        let (Some(first), Some(last)) = (places.clone().min(), places.max()) else {
            return String::new();
        };
        let start = self.shown.range(..first).rev().take(margin).last().map_or(first, |it| *it);
        let end = self.shown.range(last + 1..).take(margin).last().map_or(last, |it| *it);
        self.spell(self.shown.range(start..=end))
    }

    fn spell<'a>(&self, places: impl Iterator<Item = &'a usize>) -> String {
        let numbers = places.map(|place| self.order[*place]);
        numbers.map(|number| &self.written[self.ends[number - 1]..self.ends[number]]).collect()
    }
}
