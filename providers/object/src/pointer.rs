//! References to stored objects, and the keys that they name.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The folder of all objects.
pub(crate) const OBJECTS: &str = "objects";

/// A SHA-256 in lower-case hexadecimal, and so safe in a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest(String);

impl Digest {
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid =
            text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        if valid { Ok(Self(text)) } else { Err("not a SHA-256") }
    }
}

/// Where an object is and what it must hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub(crate) sha256: Digest,
    /// The epoch of its upload. It is part of the key, so that bytes which return to the stash
    /// never land on a key that a collector is about to delete.
    pub(crate) epoch: u64,
    pub(crate) size: u64,
}

impl Pointer {
    pub(crate) fn key(&self) -> String {
        object_key(&self.sha256, self.epoch)
    }
}

fn object_key(sha256: &Digest, epoch: u64) -> String {
    format!("{OBJECTS}/{}.{epoch}", sha256.0)
}

/// The key and the epoch of the object with this name in [`OBJECTS`], if Stash wrote it.
pub(crate) fn parse_object(name: &str) -> Option<(String, u64)> {
    let (sha256, epoch) = name.split_once('.')?;
    let epoch = epoch.parse().ok()?;
    Some((object_key(&sha256.to_owned().try_into().ok()?, epoch), epoch))
}
