//! Changes that are made on a document's [`Tip`], and so cost the same however long its history.

use super::characters::Characters;
use super::columns::{Header, put_bytes};
use super::doc::{Doc, Heads, Record};
use super::file::{Body, CONTENT};
use super::note::{Note, Signer};
use super::operation::{self, Actor, Id, Operation, Value};
use super::outline::Outline;
use super::pieces::{self, Piece};
use super::tip::Tip;
use crate::model::{Error, Result, Splice, mergeable};

/// Chunks that go at the end of a document's file, or are all of it, and what it then says.
#[derive(Debug)]
pub(crate) struct Extension {
    pub(crate) bytes: Vec<u8>,
    pub(crate) outline: Outline,
}

/// The actor as which one process extends one document.
#[derive(Debug)]
pub(crate) struct Writer {
    actor: Actor,
    seq: u64,
}

impl Writer {
    pub(crate) fn new(signer: &Signer) -> Self {
        Self { actor: signer.draw().to_be_bytes(), seq: 0 }
    }

    /// The actor in hexadecimal, and how many changes it has made. It may go on only in a document
    /// that has all of them.
    pub(crate) fn last_change(&self) -> (String, u64) {
        (hex::encode(self.actor), self.seq)
    }
}

/// An extension in the making: changes of which each follows the one before.
pub(super) struct Chain {
    since: Heads,
    pub(super) heads: Heads,
    last_counter: u64,
    operations: u64,
    pub(super) bytes: Vec<u8>,
    records: Vec<Record>,
}

impl Chain {
    /// With no tip, it starts a document.
    pub(super) fn on(tip: Option<&Tip>) -> Self {
        let start = tip.map(|tip| (tip.heads.clone(), tip.last_counter, tip.operations));
        let (heads, last_counter, operations) = start.unwrap_or_default();
        let (bytes, records) = Default::default();
        Self { since: heads.clone(), heads, last_counter, operations, bytes, records }
    }

    /// The id of the next change's first operation.
    pub(super) fn next_id(&self, actor: Actor) -> Id {
        Id { counter: self.last_counter + 1, actor }
    }

    /// Adds a change of this writer's, with the operations that `make` gives for its first id.
    pub(super) fn change<'a>(
        &mut self,
        (writer, signer): (&mut Writer, &Signer),
        note: Note,
        make: impl FnOnce(Id) -> Result<Vec<Operation<'a>>>,
    ) -> Result<()> {
        let first = self.next_id(writer.actor);
        let operations = make(first)?;
        if operations.is_empty() {
            return Ok(());
        }
        writer.seq += 1;
        let mut footer = Vec::new();
        if writer.seq == 1 && !signer.replica.is_empty() {
            footer.push(1);
            put_bytes(&mut footer, signer.replica.as_bytes());
        }
        let header = Header {
            parents: self.heads.0.clone(),
            actor: writer.actor,
            seq: writer.seq,
            start: first.counter,
            time: signer.seconds(),
            message: &signer.message(note)?,
            footer: &footer,
        };
        self.push(&header, &operations);
        Ok(())
    }

    /// Adds a change whose header has the chain's heads and next counter.
    pub(super) fn push(&mut self, header: &Header<'_>, operations: &[Operation<'_>]) {
        for operation in operations {
            let (count, is_kept) = match operation {
                Operation::Set { value, .. } => (1, !matches!(value, Value::Deleted)),
                Operation::Insert { characters, .. } => (characters.chars().count(), true),
                Operation::Delete { count, .. } => (*count, false),
            };
            self.last_counter += count as u64;
            self.operations += if is_kept { count as u64 } else { 0 };
        }
        self.heads = Heads(vec![operation::encode(header, operations, &mut self.bytes)]);
        self.records.push(Record {
            heads: self.heads.short(),
            actor: hex::encode(header.actor),
            seq: header.seq,
            is_first: header.parents.is_empty(),
            time: header.time,
            note: Note::parse(Some(header.message)),
        });
    }

    /// Ends the changes to a text.
    pub(super) fn finish_text(self, characters: Characters<'_>) -> Extension {
        let object = characters.object;
        let (text, runs) = characters.finish();
        let mut extension = self.finish(object, Some(Body::Text(text)));
        extension.outline.tip = extension.outline.tip.map(|tip| Tip { runs, ..tip });
        extension
    }

    pub(super) fn finish(self, object: Id, body: Option<Body>) -> Extension {
        let Self { since, heads, last_counter, operations, bytes, records } = self;
        let outline = Outline::new(since, records, heads.clone(), body);
        let tip = Some(Tip { heads, last_counter, operations, object, runs: Vec::new() });
        Extension { bytes, outline: Outline { operations, tip, ..outline } }
    }

    /// Writes the pieces, making the text first if this starts the document.
    fn write<'a>(
        mut self,
        mut characters: Characters<'a>,
        pieces: &[Piece<'a>],
        (writer, signer): (&mut Writer, &Signer),
        note: &Note,
    ) -> Result<Extension> {
        for (pieces, more) in pieces::changes(pieces) {
            self.change((writer, signer), Note { more, ..note.clone() }, |mut next| {
                let mut operations = Vec::from_iter(make_text(&mut next));
                let edit = |piece: &_| characters.edit(*piece, &mut next, &mut operations);
                pieces.iter().try_for_each(edit).ok_or(Error::IndexDamaged)?;
                Ok(operations)
            })?;
        }
        Ok(self.finish_text(characters))
    }
}

/// The operation that makes a file's text, if `next` is the document's first.
pub(super) fn make_text<'a>(next: &mut Id) -> Option<Operation<'a>> {
    (next.counter == 1).then(|| {
        *next = next.plus(1);
        Operation::Set { map: None, key: CONTENT.into(), value: Value::Text, replaces: Vec::new() }
    })
}

impl Extension {
    /// The document of a new file.
    pub(crate) fn new_file(content: &[u8], signer: &Signer, note: Note) -> Result<Self> {
        let Some(text) = mergeable(content) else {
            let doc = Doc::new_whole(content, signer, note)?;
            return Ok(Self { bytes: doc.save(), outline: doc.outline(Heads::default()) });
        };
        let (mut writer, chain) = (Writer::new(signer), Chain::on(None));
        let characters = Characters::empty(chain.next_id(writer.actor));
        chain.write(characters, &pieces::insertion(0, text), (&mut writer, signer), &note)
    }
}

impl Tip {
    /// Applies splices to the text, which is `old`.
    pub(crate) fn splice(
        &self,
        old: &str,
        splices: &[Splice],
        by: (&mut Writer, &Signer),
        note: &Note,
    ) -> Result<Extension> {
        let characters = Characters::new(self.object, &self.runs, old);
        let (characters, pieces) =
            (characters.ok_or(Error::IndexDamaged)?, pieces::pieces(old, splices, |_, _| ()));
        Chain::on(Some(self)).write(characters, &pieces, by, note)
    }
}
