//! What it takes to add a change to a document without loading it.

use std::collections::{BTreeMap, HashMap};

use super::characters::{Run, push_run};
use super::chunk;
use super::columns::{self, Reader, Saved, put_bytes, put_number};
use super::doc::{Doc, Heads};
use super::operation::{Actor, Id, SET, string_type};

/// The end of a document's history, and the ids that the next change may refer to.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(super) heads: Heads,
    /// The highest counter of any operation.
    pub(super) last_counter: u64,
    /// As [`Doc::operations`].
    pub(super) operations: u64,
    /// A file's text, or the structure's map of files.
    pub(super) object: Id,
    /// The characters of the text, in order.
    pub(super) runs: Vec<Run>,
}

/// The rest of the structure's tip, which is too large to keep in one piece: the ids of the values
/// at each path, and at each tombstone's key after a `/`. A key that has none is absent or empty.
pub(crate) type Keys = BTreeMap<String, Vec<u8>>;

impl Tip {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut numbers) = (Vec::new(), HashMap::new());
        put_bytes(&mut bytes, &self.heads.to_bytes());
        put_number(&mut bytes, self.last_counter);
        put_number(&mut bytes, self.operations);
        // The object goes as a run of no characters. An actor follows the first use of its number.
        for (first, count) in [(self.object, 0)].iter().chain(&self.runs) {
            let unused = numbers.len() as u64;
            let number = *numbers.entry(first.actor).or_insert(unused);
            put_number(&mut bytes, number);
            if number == unused {
                put_bytes(&mut bytes, &first.actor);
            }
            put_number(&mut bytes, first.counter);
            put_number(&mut bytes, *count as u64);
        }
        bytes
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (mut reader, mut actors, mut runs) = (Reader(bytes), Vec::<Actor>::new(), Vec::new());
        let heads = Heads::from_bytes(reader.bytes()?);
        let (last_counter, operations) = (reader.number()?, reader.number()?);
        while let Some(number) = reader.number() {
            if number == actors.len() as u64 {
                actors.push(reader.actor()?);
            }
            let first = Id { actor: *actors.get(number as usize)?, counter: reader.number()? };
            runs.push((first, reader.number()? as usize));
        }
        let object = runs.drain(..runs.len().min(1)).next()?.0;
        Some(Self { heads, last_counter, operations, object, runs })
    }
}

pub(super) fn write_ids(mut ids: Vec<Id>) -> Vec<u8> {
    let mut bytes = Vec::new();
    ids.sort_unstable();
    for id in ids {
        put_number(&mut bytes, id.counter);
        put_bytes(&mut bytes, &id.actor);
    }
    bytes
}

pub(super) fn read_ids(bytes: &[u8]) -> Vec<Id> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(|| Some(Id { counter: reader.number()?, actor: reader.actor()? })).collect()
}

impl Doc {
    /// The tip of a document whose next change is to `object`, with no characters yet.
    pub(super) fn tip_at(&self, object: Id) -> Option<Tip> {
        let heads = self.heads();
        let changes = heads.0.iter().filter_map(|head| self.inner.get_change_meta_by_hash(head));
        let last_counter = changes.map(|change| change.max_op).max()?;
        Some(Tip { heads, last_counter, operations: self.operations(), object, runs: Vec::new() })
    }

    /// The tip of a file, which holds `text`. It has none while a conflict is open, since an edit
    /// may settle that, nor if another program has made the text more than a row of code points.
    pub(super) fn tip_of_text(&self, text: &str) -> Option<Tip> {
        if self.overlap_ids().any(|id| self.is_open(&id)) {
            return None;
        }
        let mut tip = self.tip_at(Id::of(&self.text_id()?)?)?;
        // Only the saved form says which operation inserted a character, and at little cost.
        let saved = self.inner.save_nocompress();
        let table = Saved::read(chunk::body(&saved)?)?.operations;
        let number = table.actors.iter().position(|actor| *actor == tip.object.actor)?;
        let wanted = (Some(number as u64), Some(tip.object.counter));

        let objects = table.numbers(columns::OBJECT_ACTOR);
        let objects = objects.zip(table.numbers(columns::OBJECT_COUNTER));
        let ids = table.numbers(columns::ID_ACTOR).zip(table.counters(columns::ID_COUNTER));
        let actions = hexane::decoder::<bool>(table.get(columns::INSERT));
        let actions = actions.zip(table.numbers(columns::ACTION));
        let values = table.numbers(columns::TYPE).zip(table.numbers(columns::SUCCESSOR_COUNT));
        let mut characters = text.chars();
        let rows = actions.zip(objects).zip(ids.zip(values)).filter(|row| row.0.1 == wanted);
        for ((action, _), ((actor, counter), (kind, successors))) in rows {
            let id = Id { actor: *table.actors.get(actor? as usize)?, counter: counter? };
            if action != (true, Some(SET)) || id.counter > tip.last_counter {
                return None;
            }
            if successors? == 0 {
                (kind? == string_type(characters.next()?.len_utf8())).then_some(())?;
                push_run(&mut tip.runs, (id, 1));
            }
        }
        characters.next().is_none().then_some(tip)
    }
}
