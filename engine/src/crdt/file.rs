//! The document of one file: its `content`, as text that merges or as one whole value.

use automerge::transaction::{Transactable, Transaction};
use automerge::{Automerge, AutomergeError, ObjId, ObjType, ROOT, ReadDoc, ScalarValue, Value};

use super::doc::{Doc, Heads};
use super::note::{Intent, Note, Signer};
use super::pieces::{CHANGE_CHARS, Piece, changes, pieces};
use super::{bug, overlaps};
use crate::model::{Error, Result, Splice, text, undecided};

pub(super) const CONTENT: &str = "content";

/// A file's content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Body {
    /// Text that takes splices.
    Text(String),
    /// A value that can only be replaced, with its document.
    Whole(Vec<u8>),
}

impl Body {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Whole(bytes) => bytes,
        }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into_bytes(),
            Self::Whole(bytes) => bytes,
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

impl Doc {
    /// The document of a file that is stored as one value.
    pub(super) fn new_whole(content: &[u8], signer: &Signer, note: Note) -> Result<Self> {
        let mut doc = Self::wrap(Automerge::new());
        doc.change(signer, note, |tx| tx.put(ROOT, CONTENT, content.to_vec())).map(|()| doc)
    }

    /// The content now. `None` for the stub that some programs make for a missing document.
    pub(crate) fn body(&self) -> Option<Body> {
        self.read_body(self.inner.get(ROOT, CONTENT).ok()??, None)
    }

    pub(crate) fn body_at(&self, heads: &Heads) -> Option<Body> {
        if *heads == self.heads() {
            return self.body();
        }
        self.read_body(self.inner.get_at(ROOT, CONTENT, &heads.0).ok()??, Some(heads))
    }

    fn read_body(&self, (value, id): (Value<'_>, ObjId), at: Option<&Heads>) -> Option<Body> {
        match (value, at) {
            (Value::Object(ObjType::Text), None) => self.text(&id).ok().map(Body::Text),
            (Value::Object(ObjType::Text), Some(at)) => {
                self.inner.text_at(id, &at.0).ok().map(Body::Text)
            }
            (Value::Object(_), _) => None,
            (Value::Scalar(scalar), _) => match scalar.into_owned() {
                ScalarValue::Bytes(bytes) => Some(Body::Whole(bytes)),
                ScalarValue::Str(text) => Some(Body::Whole(text.as_bytes().to_vec())),
                _ => None,
            },
        }
    }

    pub(super) fn text_id(&self) -> Option<ObjId> {
        text_id(&self.inner)
    }

    /// Applies splices to the text, which must be `old`, and closes the overlaps that they decide.
    pub(crate) fn splice(
        &mut self,
        old: &[u8],
        splices: &[Splice],
        signer: &Signer,
        note: Note,
    ) -> Result<()> {
        let old =
            str::from_utf8(old).map_err(|_| Error::Internal("spliced a binary".to_owned()))?;
        self.settle(old, splices, Vec::new(), signer, note)
    }

    /// The same, and closes the overlaps with these ids too.
    pub(crate) fn settle(
        &mut self,
        old: &str,
        splices: &[Splice],
        mut closed: Vec<String>,
        signer: &Signer,
        note: Note,
    ) -> Result<()> {
        let mut open = self.overlaps(old);
        open.retain(|overlap| !closed.contains(&overlap.id));
        let new = if open.is_empty() { String::new() } else { text::apply(old, splices) };
        let left = undecided(&open, old, &new);
        closed.extend(
            open.into_iter().map(|it| it.id).filter(|id| left.iter().all(|it| it.id != *id)),
        );
        let repair = || Note::with_intent(Intent::Repair);
        self.splice_text(
            old,
            splices,
            &closed,
            signer,
            if splices.is_empty() { repair() } else { note },
        )?;
        // The edit may have written anew the characters that an open one is anchored to.
        match !left.is_empty() && self.body().is_some_and(|body| body.bytes() == new.as_bytes()) {
            true => self.set_overlaps(&new, &left, signer, repair()),
            false => Ok(()),
        }
    }

    pub(super) fn splice_text(
        &mut self,
        old: &str,
        splices: &[Splice],
        closed: &[String],
        signer: &Signer,
        note: Note,
    ) -> Result<()> {
        let mut is_exact = true;
        let pieces = pieces(old, splices, |start, end| {
            is_exact =
                is_exact && end - start <= CHANGE_CHARS && self.can_cut(start) && self.can_cut(end);
        });
        for (pieces, more) in changes(&pieces) {
            self.change(signer, Note { more, ..note.clone() }, |tx| {
                apply(tx, pieces)?;
                overlaps::close(tx, if more { &[] } else { closed })
            })?;
        }
        self.known_text = is_exact.then(|| (self.heads(), text::apply(old, splices)));
        let is_true = |id| self.text(&id).ok() == self.inner.text(id).ok();
        debug_assert!(self.text_id().is_none_or(is_true));
        Ok(())
    }

    /// Whether a splice at this position is sure to land exactly there. Other programs may store
    /// several code points, such as those of an emoji, as one element, which cannot be cut.
    fn can_cut(&self, at: usize) -> bool {
        let is_single = |text: &str| text.chars().count() == 1;
        match self.text_id().map(|id| self.inner.get(id, at)) {
            Some(Ok(Some((element, _)))) => element.as_str().is_some_and(is_single),
            Some(Ok(None)) => true,
            _ => false,
        }
    }

    pub(super) fn text(&self, id: &ObjId) -> Result<String> {
        match &self.known_text {
            Some((heads, text)) if *heads == self.heads() => Ok(text.clone()),
            _ => self.inner.text(id).map_err(bug),
        }
    }
}

fn text_id(doc: &impl ReadDoc) -> Option<ObjId> {
    match doc.get(ROOT, CONTENT).ok()?? {
        (Value::Object(ObjType::Text), id) => Some(id),
        _ => None,
    }
}

fn apply(tx: &mut Transaction<'_>, pieces: &[Piece<'_>]) -> Result<(), AutomergeError> {
    let text = text_id(tx).ok_or(AutomergeError::NotAnObject)?;
    pieces.iter().try_for_each(|piece| match *piece {
        Piece::Insert(at, inserted) => tx.splice_text(&text, at, 0, inserted),
        Piece::Delete(at, count) => tx.splice_text(&text, at, count.cast_signed(), ""),
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::crdt::Extension;

    #[test]
    fn the_text_after_a_splice_is_what_a_load_finds() {
        let (author, replica) = ("Ada".to_owned(), "replica".to_owned());
        let signer = Signer { author, replica, millis: 0, random: Cell::new(1) };
        let elements = ["a", "e\u{301}", "b", "👩\u{200d}💻"];
        let old = elements.concat();
        let cuts: Vec<usize> = (0..=old.len()).filter(|at| old.is_char_boundary(*at)).collect();
        for (start, end) in cuts.iter().flat_map(|a| cuts.iter().map(|b| (*a.min(b), *a.max(b)))) {
            let empty = Extension::new_file(b"", &signer, Note::default()).unwrap();
            let mut doc = Doc::load(&empty.bytes).unwrap();
            let id = doc.text_id().unwrap();
            doc.change(&signer, Note::default(), |tx| {
                elements.iter().rev().try_for_each(|element| tx.insert(&id, 0, *element))
            })
            .unwrap();
            let splice = Splice { range: start..end, text: "new".to_owned() };
            doc.splice(old.as_bytes(), &[splice], &signer, Note::default()).unwrap();
            assert_eq!(doc.body(), Doc::load(&doc.save()).unwrap().body(), "{start}..{end}");
        }
    }
}
