//! What a document says, in the form in which the index keeps it.

use super::doc::{Doc, Heads, Record};
use super::file::Body;
use super::tip::{Keys, Tip};
use crate::model::{Overlap, digest};

/// What sort of content a document has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Text that merges. The index holds a copy.
    Text,
    /// UTF-8 that is stored whole.
    WholeText,
    Binary,
    /// It is the structure, or a stub.
    Nothing,
}

/// A document as it is now, and how it got there from an earlier state.
#[derive(Debug)]
pub(crate) struct Outline {
    /// That state. It has no heads if it is the start.
    pub(crate) since: Heads,
    /// The changes since then.
    pub(crate) records: Vec<Record>,
    pub(crate) heads: Heads,
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    /// The content's SHA-256, in hexadecimal.
    pub(crate) digest: String,
    /// The content, if it is text that merges.
    pub(crate) text: Option<String>,
    pub(crate) overlaps: Vec<Overlap>,
    /// As [`Doc::operations`].
    pub(crate) operations: u64,
    /// `None` if it takes Automerge to make the next change.
    pub(crate) tip: Option<Tip>,
    pub(crate) keys: Keys,
    /// Whether those are all the keys, and not just the ones that have changed.
    pub(crate) has_all_keys: bool,
}

impl Outline {
    /// That of a document with no overlap, tip or key.
    pub(super) fn new(
        since: Heads,
        records: Vec<Record>,
        heads: Heads,
        body: Option<Body>,
    ) -> Self {
        let content = body.as_ref().map_or(&[][..], Body::bytes);
        let (size, digest) = (content.len() as u64, digest(content));
        let (kind, text) = match body {
            Some(Body::Text(text)) => (Kind::Text, Some(text)),
            Some(Body::Whole(bytes)) if str::from_utf8(&bytes).is_ok() => (Kind::WholeText, None),
            Some(Body::Whole(_)) => (Kind::Binary, None),
            None => (Kind::Nothing, None),
        };
        let (overlaps, operations, tip, keys, has_all_keys) = Default::default();
        Self {
            since,
            records,
            heads,
            kind,
            size,
            digest,
            text,
            overlaps,
            operations,
            tip,
            keys,
            has_all_keys,
        }
    }
}

impl Doc {
    /// `since` must be in its history.
    pub(crate) fn outline(&self, since: Heads) -> Outline {
        let records = self.records(&since);
        let mut outline = Outline::new(since, records, self.heads(), self.body());
        outline.operations = self.operations();
        if let Some(text) = &outline.text {
            (outline.overlaps, outline.tip) = (self.overlaps(text), self.tip_of_text(text));
        } else if let Some((tip, keys)) = self.tip_of_structure() {
            (outline.tip, outline.keys, outline.has_all_keys) = (Some(tip), keys, true);
        }
        outline
    }
}
