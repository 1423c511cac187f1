//! Automerge documents. No other module sees that library's types.

mod branch;
mod characters;
mod chunk;
mod columns;
mod doc;
mod extension;
mod file;
mod fold;
mod follow;
mod merge;
mod note;
mod operation;
mod outline;
mod overlaps;
mod past;
mod pieces;
mod replay;
mod scrub;
mod structure;
#[cfg(test)]
mod tests;
mod tip;

use automerge::{ObjId, ObjType, ReadDoc, Value};

pub(crate) use self::chunk::{chunks, first_chunk_len, split_at_heads, whole_prefix, whole_writes};
pub(crate) use self::doc::{Doc, Heads, Record};
pub(crate) use self::extension::{Extension, Writer};
pub(crate) use self::file::Body;
pub(crate) use self::follow::Earlier;
pub(crate) use self::merge::First;
pub(crate) use self::note::{Intent, Note, Signer};
pub(crate) use self::outline::{Kind, Outline};
pub(crate) use self::tip::{Keys, Tip};
use crate::model::Error;

/// For a failure of an operation whose input this module has already checked.
fn bug(error: automerge::AutomergeError) -> Error {
    Error::Internal(format!("Automerge refused an operation: {error}"))
}

/// A value as a string. Automerge 3 for JavaScript stores each string as Text, unless told not to.
fn string(doc: &impl ReadDoc, (value, id): (Value<'_>, ObjId)) -> Option<String> {
    match value {
        Value::Object(ObjType::Text) => doc.text(id).ok(),
        _ => value.as_str().map(str::to_owned),
    }
}
