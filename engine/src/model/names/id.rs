//! The identity of a document, and the name it has on disk and at a remote.

use std::str::FromStr;

use derive_more::{AsRef, Display};

use super::string_type;
use crate::model::error::{Error, Result};

const STRUCTURE: &str = "structure";

/// Names a document: the structure, or a file's content by a ULID that survives renames.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, AsRef, Display)]
pub(crate) struct DocId(#[as_ref(str)] String);

string_type!(DocId);

impl DocId {
    pub(crate) fn new(millis: i64, random: u128) -> Self {
        Self(ulid::Ulid::from_parts(millis.unsigned_abs(), random).to_string())
    }

    /// Another id with the same time, so that it sorts alike, and the same end, which is in the name
    /// of a conflict copy.
    pub(crate) fn sibling(&self, random: u128) -> Self {
        let (mut id, end) = (self.0.clone(), self.0.len() - 8);
        id.replace_range(end - 8..end, &Self::new(0, random).0[18..]);
        Self(id)
    }

    pub(crate) fn structure() -> Self {
        Self(STRUCTURE.to_owned())
    }

    pub(crate) fn is_structure(&self) -> bool {
        self.0 == STRUCTURE
    }

    /// Parses the id of a file's document, which `structure` is not.
    pub(crate) fn of_file(text: &str) -> Option<Self> {
        // Other writers' ids need not be canonical ULIDs, only safe as file names everywhere.
        let safe = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
        ((16..=32).contains(&text.len()) && text.bytes().all(safe)).then(|| Self(text.to_owned()))
    }

    /// When the id was made, in milliseconds since the Unix epoch, or zero if it does not say.
    pub(crate) fn created(&self) -> i64 {
        ulid::Ulid::from_string(&self.0).map_or(0, |ulid| ulid.timestamp_ms().cast_signed())
    }

    /// Its path within a stash's folder, which is also its name in a store.
    pub(crate) fn object_name(&self) -> String {
        let folder = if self.is_structure() { "" } else { "docs/" };
        format!("{folder}{self}.automerge")
    }

    pub(crate) fn from_object_name(name: &str) -> Option<Self> {
        match name.strip_suffix(".automerge")? {
            STRUCTURE => Some(Self::structure()),
            other => Self::of_file(other.strip_prefix("docs/")?),
        }
    }
}

impl FromStr for DocId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id = if text == STRUCTURE { Some(Self::structure()) } else { Self::of_file(text) };
        id.ok_or_else(|| Error::invalid("document id", text, "it is not a ULID"))
    }
}
