//! Bytes that wait on a client: in memory while they are few, and otherwise in a nameless file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use stash_engine::provider::{Content, RemoteError, RemoteResult};
use tempfile::SpooledTempFile;

use crate::blocking;

/// The most bytes that one spool keeps in memory.
pub(super) const IN_MEMORY: usize = 256 << 10;

pub(super) struct Spool {
    file: Arc<Mutex<SpooledTempFile>>,
    len: u64,
}

impl Spool {
    pub(super) fn new(folder: &Path) -> Self {
        Self { file: Arc::new(Mutex::new(SpooledTempFile::new_in(IN_MEMORY, folder))), len: 0 }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) async fn append(&mut self, bytes: Vec<u8>) -> RemoteResult<()> {
        let (file, start, len) = (self.file.clone(), self.len, bytes.len() as u64);
        blocking(move || {
            let mut file = file.lock();
            file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(&bytes)).map_err(failure)
        })
        .await?;
        self.len += len;
        Ok(())
    }

    pub(super) fn content(&self, Range { start, end }: Range<u64>) -> Content {
        let file = self.file.clone();
        Content::new(end - start, move || {
            let (mut file, mut bytes) = (file.lock(), vec![0; (end - start) as usize]);
            file.seek(SeekFrom::Start(start))
                .and_then(|_| file.read_exact(&mut bytes))
                .map_err(failure)?;
            Ok(bytes)
        })
    }
}

fn failure(error: io::Error) -> RemoteError {
    tracing::warn!(%error, "cannot keep a transfer in a temporary file");
    RemoteError::network("The hub cannot use its disk; its log says why")
}
