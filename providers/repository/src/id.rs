//! The names that git gives to blobs, trees and commits.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use stash_engine::provider::{RemoteError, RemoteResult, Revision};

/// The SHA-1 of a git object. As text it is 40 hexadecimal digits, and so safe in a URL.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ObjectId([u8; 20]);

/// Text that is not an [`ObjectId`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a git object id is 40 hexadecimal digits")]
#[non_exhaustive]
pub struct InvalidId;

impl ObjectId {
    /// The id of a file with this content.
    pub fn of_blob(bytes: &[u8]) -> Self {
        Self::of("blob", bytes)
    }

    pub(crate) fn of(kind: &str, bytes: &[u8]) -> Self {
        let header = format!("{kind} {}\0", bytes.len());
        Self(Sha1::new().chain_update(header).chain_update(bytes).finalize().into())
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// The commit that a revision names. Any other text came from another kind of remote, and cannot
/// be read here.
pub fn commit_id(revision: &Revision) -> RemoteResult<ObjectId> {
    revision.parse().map_err(|_| RemoteError::lost_race())
}

impl FromStr for ObjectId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let mut bytes = [0; 20];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| InvalidId)?;
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for ObjectId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        hex::encode(id.0)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from(*self))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
