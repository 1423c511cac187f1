//! The contents of a push that are read from the stash itself, when the store wants them.
//!
//! A file that is stored whole is never edited, so its document needs neither the lock nor a copy
//! to stay the same for the length of a push.

use std::fs::File;
use std::io::Read;

use crate::crdt::{Doc, Kind, whole_prefix};
use crate::disk::Stamp;
use crate::model::{At, DocId, RemoteError, RemoteResult, Result};
use crate::provider::Content;
use crate::replica::{Replica, Summary};

/// The document of a file that is stored whole, as the index last saw it.
pub(super) struct WholeFile {
    replica: Replica,
    id: DocId,
    stamp: Stamp,
    size: u64,
}

impl WholeFile {
    /// `None` for any other kind of document.
    pub(super) fn of(replica: &Replica, summary: &Summary) -> Option<Self> {
        let stamp =
            summary.stamp.filter(|_| matches!(summary.kind, Kind::Binary | Kind::WholeText))?;
        Some(Self { replica: replica.clone(), id: summary.id.clone(), stamp, size: summary.size })
    }

    /// The bytes of the document.
    pub(super) fn document(self) -> Content {
        let label = format!("{}:{}", self.id, hex::encode(self.stamp.to_bytes()));
        let checked = |bytes: Vec<u8>| (whole_prefix(&bytes) == bytes.len()).then_some(bytes);
        Content::new(self.stamp.len, move || self.read(checked)).labelled(label)
    }

    /// The bytes of the file.
    pub(super) fn body(self) -> Content {
        let body = |bytes: Vec<u8>| {
            let doc = Doc::load(&bytes).ok()?;
            drop(bytes);
            Some(doc.body()?.into_bytes())
        };
        Content::new(self.size, move || self.read(body))
    }

    /// A document that has gone, changed or decayed is dealt with, and the sync starts again.
    fn read(&self, decode: fn(Vec<u8>) -> Option<Vec<u8>>) -> RemoteResult<Vec<u8>> {
        let failure =
            |error| RemoteError::rejected(format!("Cannot read what is to be sent: {error}"));
        if let Some(bytes) = self.unchanged_bytes().map_err(failure)?.and_then(decode) {
            return Ok(bytes);
        }
        self.replica.record(|tx| tx.reopen(&self.id)).map_err(failure)?;
        Err(RemoteError::lost_race())
    }

    fn unchanged_bytes(&self) -> Result<Option<Vec<u8>>> {
        let path = self.replica.layout().doc(&self.id);
        let Some(mut file) = File::open(&path).if_at(&path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).at(&path)?;
        Ok((Stamp::of(&file.metadata().at(&path)?) == self.stamp).then_some(bytes))
    }
}
