//! Automerge's operations, and the bytes of a change that is made of them.
//!
//! Automerge takes a microsecond for each character that it writes, and first loads the whole
//! history. These are the bytes that it would have written, as a test holds them to be: it rebuilds
//! each change when it loads a saved document, and refuses one whose hash then differs.

use std::borrow::Cow;
use std::collections::BTreeSet;

use automerge::{ChangeHash, ObjId};
use hexane::{DeltaEncoder, Encoder};

use super::chunk::{self, CHANGE};
use super::columns::{self, Header};

/// Documents with actors of another length are left to Automerge.
pub(super) type Actor = [u8; 16];

/// Names an operation, and the value or the character that it made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub(super) counter: u64,
    pub(super) actor: Actor,
}

impl Id {
    pub(super) fn of(id: &ObjId) -> Option<Self> {
        let ObjId::Id(counter, actor, _) = id else { return None };
        Some(Self { counter: *counter, actor: actor.to_bytes().try_into().ok()? })
    }

    /// That of the operation which its actor made so many later.
    pub(super) fn plus(self, count: usize) -> Self {
        Self { counter: self.counter + count as u64, ..self }
    }
}

/// One operation, or one for each of several characters.
#[derive(Debug)]
pub(super) enum Operation<'a> {
    /// Replaces the values of a key, in the root if there is no `map`.
    Set { map: Option<Id>, key: Cow<'a, str>, value: Value<'a>, replaces: Vec<Id> },
    /// Adds characters after one, or at the start.
    Insert { text: Id, after: Option<Id>, characters: &'a str },
    /// Deletes characters that were inserted one after another.
    Delete { text: Id, first: Id, count: usize },
}

#[derive(Debug)]
pub(super) enum Value<'a> {
    Deleted,
    Map,
    Text,
    True,
    Integer(i64),
    String(Cow<'a, str>),
}

pub(super) const MAKE_MAP: u64 = 0;
pub(super) const SET: u64 = 1;
pub(super) const DELETE: u64 = 3;
pub(super) const MAKE_TEXT: u64 = 4;

/// How the column of values' types and lengths describes a string.
pub(super) fn string_type(bytes: usize) -> u64 {
    (bytes as u64) << 4 | 6
}

impl Operation<'_> {
    fn actors(&self) -> impl Iterator<Item = Actor> {
        let (ids, more): (_, &[Id]) = match self {
            Self::Set { map, replaces, .. } => ([*map, None], replaces),
            Self::Insert { text, after, .. } => ([Some(*text), *after], &[]),
            Self::Delete { text, first, .. } => ([Some(*text), Some(*first)], &[]),
        };
        ids.into_iter().flatten().chain(more.iter().copied()).map(|id| id.actor)
    }
}

/// Adds a change's chunk to `bytes`, and returns its hash.
pub(super) fn encode(
    header: &Header<'_>,
    operations: &[Operation<'_>],
    bytes: &mut Vec<u8>,
) -> ChangeHash {
    let mut others: BTreeSet<Actor> = operations.iter().flat_map(Operation::actors).collect();
    others.remove(&header.actor);
    let others = Vec::from_iter(others);
    let mut table = Table { others: &others, next: header.start, ..Table::default() };
    operations.iter().for_each(|operation| table.add(operation));
    chunk::write(CHANGE, &header.write(&others, &table.finish()), bytes)
}

/// The operations of a change, by columns.
#[derive(Default)]
struct Table<'a> {
    /// The actors other than the change's own, in order.
    others: &'a [Actor],
    /// The counter of the next operation.
    next: u64,
    object_actor: Encoder<'a, Option<u64>>,
    object_counter: Encoder<'a, Option<u64>>,
    key_actor: Encoder<'a, Option<u64>>,
    key_counter: DeltaEncoder<'a, Option<i64>>,
    key_string: Encoder<'a, Option<String>>,
    inserts: Encoder<'a, bool>,
    actions: Encoder<'a, u64>,
    types: Encoder<'a, u64>,
    values: Vec<u8>,
    replaced_count: Encoder<'a, u64>,
    replaced_actor: Encoder<'a, u64>,
    replaced_counter: DeltaEncoder<'a, i64>,
}

impl<'a> Table<'a> {
    fn add(&mut self, operation: &'a Operation<'_>) {
        match operation {
            Operation::Set { map, key, value, replaces } => {
                let start = self.values.len();
                let (action, kind) = match value {
                    Value::Deleted => (DELETE, 0),
                    Value::Map => (MAKE_MAP, 0),
                    Value::Text => (MAKE_TEXT, 0),
                    Value::True => (SET, 2),
                    Value::Integer(number) => {
                        columns::put_signed(&mut self.values, *number);
                        (SET, ((self.values.len() - start) as u64) << 4 | 4)
                    }
                    Value::String(text) => {
                        self.values.extend(text.as_bytes());
                        (SET, string_type(text.len()))
                    }
                };
                self.add_rows(1, *map, Some(key), action, replaces.len());
                self.key_actor.append(None);
                self.key_counter.append(None);
                self.types.append(kind);
                replaces.iter().for_each(|id| self.replace(*id, 1));
            }
            Operation::Insert { text, after, characters } => {
                let (first, count) = (self.next.cast_signed(), characters.chars().count());
                self.add_rows(count, Some(*text), None, SET, 0);
                // Each character but the first follows the one before it.
                self.key_actor.append(after.map(|id| self.number(id)));
                self.key_actor.append_n(Some(0), count - 1);
                self.key_counter.append(Some(after.map_or(0, |id| id.counter.cast_signed())));
                self.key_counter.extend((first..).take(count - 1).map(Some));
                self.types.extend(characters.chars().map(|it| string_type(it.len_utf8())));
                self.values.extend(characters.as_bytes());
            }
            Operation::Delete { text, first, count } => {
                self.add_rows(*count, Some(*text), None, DELETE, 1);
                self.key_actor.append_n(Some(self.number(*first)), *count);
                self.key_counter.extend((first.counter.cast_signed()..).take(*count).map(Some));
                self.types.append_n(0, *count);
                self.replace(*first, *count);
            }
        }
    }

    /// Fills the columns in which `count` operations are alike.
    fn add_rows(
        &mut self,
        count: usize,
        object: Option<Id>,
        key: Option<&'a str>,
        action: u64,
        replaced: usize,
    ) {
        self.object_actor.append_n(object.map(|id| self.number(id)), count);
        self.object_counter.append_n(object.map(|id| id.counter), count);
        self.key_string.append_n(key, count);
        self.inserts.append_n(key.is_none() && action == SET, count);
        self.actions.append_n(action, count);
        self.replaced_count.append_n(replaced as u64, count);
        self.next += count as u64;
    }

    fn replace(&mut self, first: Id, count: usize) {
        self.replaced_actor.append_n(self.number(first), count);
        self.replaced_counter.extend((first.counter.cast_signed()..).take(count));
    }

    /// The change's own actor is number 0.
    fn number(&self, id: Id) -> u64 {
        self.others.binary_search(&id.actor).map_or(0, |index| index as u64 + 1)
    }

    /// A column of nothing but nulls is left empty.
    fn finish(self) -> [(u64, Vec<u8>); 12] {
        let mut nullable: [Vec<u8>; 5] = Default::default();
        self.object_actor.save_to_unless(&mut nullable[0], None);
        self.object_counter.save_to_unless(&mut nullable[1], None);
        self.key_actor.save_to_unless(&mut nullable[2], None);
        self.key_counter.save_to_unless(&mut nullable[3], None);
        self.key_string.save_to_unless(&mut nullable[4], None);
        let [object_actor, object_counter, key_actor, key_counter, key_string] = nullable;
        [
            (columns::OBJECT_ACTOR, object_actor),
            (columns::OBJECT_COUNTER, object_counter),
            (columns::KEY_ACTOR, key_actor),
            (columns::KEY_COUNTER, key_counter),
            (columns::KEY_STRING, key_string),
            (columns::INSERT, self.inserts.save()),
            (columns::ACTION, self.actions.save()),
            (columns::TYPE, self.types.save()),
            (columns::VALUE, self.values),
            (columns::REPLACED_COUNT, self.replaced_count.save()),
            (columns::REPLACED_ACTOR, self.replaced_actor.save()),
            (columns::REPLACED_COUNTER, self.replaced_counter.save()),
        ]
    }
}
