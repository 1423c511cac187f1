//! The layout of a chunk's body: some fields, and then the operations as numbered columns.

use std::borrow::Cow;
use std::iter::repeat_with;

use automerge::ChangeHash;

pub(super) const OBJECT_ACTOR: u64 = 1;
pub(super) const OBJECT_COUNTER: u64 = 2;
pub(super) const KEY_ACTOR: u64 = 17;
pub(super) const KEY_COUNTER: u64 = 19;
pub(super) const KEY_STRING: u64 = 21;
pub(super) const ID_ACTOR: u64 = 33;
pub(super) const ID_COUNTER: u64 = 35;
pub(super) const INSERT: u64 = 52;
pub(super) const ACTION: u64 = 66;
pub(super) const TYPE: u64 = 86;
pub(super) const VALUE: u64 = 87;
pub(super) const REPLACED_COUNT: u64 = 112;
pub(super) const REPLACED_ACTOR: u64 = 113;
pub(super) const REPLACED_COUNTER: u64 = 115;
pub(super) const SUCCESSOR_COUNT: u64 = 128;
pub(super) const SUCCESSOR_ACTOR: u64 = 129;
pub(super) const SUCCESSOR_COUNTER: u64 = 131;

/// The columns in which a saved document describes its changes.
pub(super) mod history {
    pub(crate) const ACTOR: u64 = 1;
    pub(crate) const SEQ: u64 = 3;
    pub(crate) const LAST_COUNTER: u64 = 19;
    pub(crate) const TIME: u64 = 35;
    pub(crate) const MESSAGE: u64 = 53;
    pub(crate) const PARENT_COUNT: u64 = 64;
    pub(crate) const PARENT: u64 = 67;
    pub(crate) const FOOTER_TYPE: u64 = 86;
    pub(crate) const FOOTER: u64 = 87;
}

/// All that a change holds besides its operations.
#[derive(Debug)]
pub(super) struct Header<'a> {
    pub(super) parents: Vec<ChangeHash>,
    pub(super) actor: [u8; 16],
    pub(super) seq: u64,
    /// The counter of the first operation.
    pub(super) start: u64,
    pub(super) time: i64,
    pub(super) message: &'a str,
    /// On an actor's first change, its author.
    pub(super) footer: &'a [u8],
}

/// The operations of a change or of a saved document, and the actors that they give by number.
#[derive(Default)]
pub(super) struct Columns<'a> {
    pub(super) actors: Vec<[u8; 16]>,
    pub(super) columns: Vec<(u64, &'a [u8])>,
}

/// The body of a saved document. Its columns may be compressed.
#[derive(Default)]
pub(super) struct Saved<'a> {
    pub(super) heads: Vec<ChangeHash>,
    /// Where each head is among the changes.
    pub(super) head_numbers: Vec<u64>,
    pub(super) changes: Columns<'a>,
    pub(super) operations: Columns<'a>,
}

impl<'a> Header<'a> {
    /// Reads the body of a change.
    pub(super) fn read(body: &'a [u8]) -> Option<(Self, Columns<'a>)> {
        let mut reader = Reader(body);
        let parents = reader.list(Reader::hash)?;
        let (actor, seq, start) = (reader.actor()?, reader.number()?, reader.number()?);
        let time = leb128::read::signed(&mut reader.0).ok()?;
        let message = str::from_utf8(reader.bytes()?).ok()?;
        let actors = [vec![actor], reader.list(Reader::actor)?].concat();
        let lengths = reader.lengths()?;
        let columns = Columns { actors, columns: reader.columns(lengths)? };
        Some((Self { parents, actor, seq, start, time, message, footer: reader.0 }, columns))
    }

    /// The body of a change with these other actors and columns.
    pub(super) fn write(&self, others: &[[u8; 16]], columns: &[(u64, Vec<u8>)]) -> Vec<u8> {
        let mut body = Vec::new();
        put_number(&mut body, self.parents.len() as u64);
        body.extend(self.parents.iter().flat_map(|hash| hash.0));
        put_bytes(&mut body, &self.actor);
        put_number(&mut body, self.seq);
        put_number(&mut body, self.start);
        put_signed(&mut body, self.time);
        put_bytes(&mut body, self.message.as_bytes());
        put_number(&mut body, others.len() as u64);
        others.iter().for_each(|actor| put_bytes(&mut body, actor));
        put_lengths(&mut body, columns);
        columns.iter().for_each(|(_, data)| body.extend(data));
        body.extend(self.footer);
        body
    }
}

impl<'a> Saved<'a> {
    pub(super) fn read(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let (actors, heads) = (reader.list(Reader::actor)?, reader.list(Reader::hash)?);
        let (changes, operations) = (reader.lengths()?, reader.lengths()?);
        let changes = Columns { actors: actors.clone(), columns: reader.columns(changes)? };
        let operations = Columns { actors, columns: reader.columns(operations)? };
        let head_numbers = heads.iter().map(|_| reader.number()).collect::<Option<_>>()?;
        Some(Self { heads, head_numbers, changes, operations })
    }
}

impl<'a> Columns<'a> {
    /// Other columns, with the same actors.
    pub(super) fn with<'b>(&self, columns: &'b [(u64, Cow<'_, [u8]>)]) -> Columns<'b> {
        let columns = columns.iter().map(|(name, data)| (*name, &**data)).collect();
        Columns { actors: self.actors.clone(), columns }
    }

    pub(super) fn strings(&self, name: u64) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        hexane::decoder::<Option<String>>(self.get(name))
    }

    pub(super) fn get(&self, name: u64) -> &'a [u8] {
        self.columns.iter().find(|column| column.0 == name).map_or(&[], |column| column.1)
    }

    /// A column's numbers, and then nulls without end.
    pub(super) fn numbers(&self, name: u64) -> impl Iterator<Item = Option<u64>> + use<'a> {
        hexane::decoder::<Option<u64>>(self.get(name)).chain(repeat_with(|| None))
    }

    /// The same, of a column that holds the difference of each number from the last.
    pub(super) fn counters(&self, name: u64) -> impl Iterator<Item = Option<u64>> + use<'a> {
        hexane::DeltaDecoder::<Option<u64>>::new(self.get(name)).chain(repeat_with(|| None))
    }
}

/// The bytes that are still to be read.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn number(&mut self) -> Option<u64> {
        leb128::read::unsigned(&mut self.0).ok()
    }

    pub(super) fn actor(&mut self) -> Option<[u8; 16]> {
        self.bytes()?.try_into().ok()
    }

    /// Reads a count, and that many items.
    pub(super) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    /// Reads a length, and that many bytes.
    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.take(len)
    }

    pub(super) fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    fn hash(&mut self) -> Option<ChangeHash> {
        self.take(32)?.try_into().ok()
    }

    fn lengths(&mut self) -> Option<Vec<(u64, u64)>> {
        self.list(|reader| reader.number().zip(reader.number()))
    }

    fn columns(&mut self, lengths: Vec<(u64, u64)>) -> Option<Vec<(u64, &'a [u8])>> {
        lengths.into_iter().map(|(name, len)| Some((name, self.take(len)?))).collect()
    }
}

/// Adds the names and the lengths of the columns that are not empty.
pub(super) fn put_lengths(bytes: &mut Vec<u8>, columns: &[(u64, Vec<u8>)]) {
    let columns = columns.iter().filter(|(_, data)| !data.is_empty());
    put_number(bytes, columns.clone().count() as u64);
    for (name, data) in columns {
        put_number(bytes, *name);
        put_number(bytes, data.len() as u64);
    }
}

pub(super) fn put_number(bytes: &mut Vec<u8>, number: u64) {
    // Writing to a vector cannot fail.
    let _ = leb128::write::unsigned(bytes, number);
}

pub(super) fn put_signed(bytes: &mut Vec<u8>, number: i64) {
    let _ = leb128::write::signed(bytes, number);
}

pub(super) fn put_bytes(bytes: &mut Vec<u8>, added: &[u8]) {
    put_number(bytes, added.len() as u64);
    bytes.extend(added);
}
