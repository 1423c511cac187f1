//! The layout of a chunk's body: some fields, and then the operations as numbered columns.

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
pub(super) struct Columns<'a> {
    pub(super) actors: Vec<[u8; 16]>,
    columns: Vec<(u64, &'a [u8])>,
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
        let columns = columns.iter().filter(|(_, data)| !data.is_empty());
        put_number(&mut body, columns.clone().count() as u64);
        for (name, data) in columns.clone() {
            put_number(&mut body, *name);
            put_number(&mut body, data.len() as u64);
        }
        columns.for_each(|(_, data)| body.extend(data));
        body.extend(self.footer);
        body
    }
}

impl<'a> Columns<'a> {
    /// Reads the body of a document that was saved without compression.
    pub(super) fn of_document(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let (actors, _heads) = (reader.list(Reader::actor)?, reader.list(Reader::hash)?);
        let (changes, operations) = (reader.lengths()?, reader.lengths()?);
        reader.columns(changes)?;
        Some(Self { actors, columns: reader.columns(operations)? })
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

    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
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
