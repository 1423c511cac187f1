//! The name of one state of one file.

use std::collections::BTreeSet;

use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::error::{Error, Result};
use super::names::{DocId, string_type};

/// How many hexadecimal digits of each change's hash a version keeps.
pub(crate) const HEAD_DIGITS: usize = 16;

/// Names a file's document and a point in its history, the same on every replica.
///
/// Treat its text as opaque.
#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{doc}.{heads}")]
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

string_type!(Version);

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

/// A content's SHA-256, in hexadecimal.
pub(crate) fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}
