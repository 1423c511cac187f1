//! The name of one state of one file.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Error;
use crate::names::DocId;

/// How many hexadecimal digits of each change's hash a version keeps.
pub(crate) const HEAD_DIGITS: usize = 16;

/// Names a file's document and a point in its history, the same on every replica.
///
/// Treat its text as opaque.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub(crate) doc: DocId,
    /// The start of each head's hash, in order, separated by dots.
    pub(crate) heads: String,
}

impl Version {
    /// The version that has the changes of both, if the other is of the same document.
    pub(crate) fn with(&self, other: Option<&Self>) -> Self {
        let both = other.filter(|other| other.doc == self.doc).into_iter().chain([self]);
        let heads: BTreeSet<&str> = both.flat_map(|version| version.heads.split('.')).collect();
        Self { doc: self.doc.clone(), heads: Vec::from_iter(heads).join(".") }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.doc, self.heads)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_head = |head: &str| {
            head.len() == HEAD_DIGITS
                && head.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        };
        let parsed = text.trim().split_once('.').and_then(|(doc, heads)| {
            let doc = DocId::of_file(doc).filter(|_| heads.split('.').all(is_head))?;
            Some(Self { doc, heads: heads.to_owned() })
        });
        parsed.ok_or_else(|| {
            Error::invalid("version", text, "use one that a read, a write or the history gave")
        })
    }
}
