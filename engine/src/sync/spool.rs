//! Holds the contents of a push: in memory while they are few, and otherwise in a nameless file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::SpooledTempFile;

use parking_lot::Mutex;

use crate::model::{At, RemoteError, Result};
use crate::provider::Content;

const IN_MEMORY: usize = 8 << 20;

pub(super) struct Spool {
    file: Arc<Mutex<SpooledTempFile>>,
    folder: PathBuf,
}

impl Spool {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { file: Arc::new(Mutex::new(SpooledTempFile::new_in(IN_MEMORY, &folder))), folder }
    }

    pub(super) fn add(&self, bytes: &[u8]) -> Result<Content> {
        let mut end = self.file.lock();
        let start = end.seek(SeekFrom::End(0)).at(&self.folder)?;
        end.write_all(bytes).at(&self.folder)?;
        let (file, size) = (self.file.clone(), bytes.len());
        let read = move || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (file.lock(), vec![0; size]);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes).map(|()| bytes)
        };
        let failure =
            |error| RemoteError::rejected(format!("Cannot read back what is to be sent: {error}"));
        Ok(Content::new(size as u64, move || read().map_err(failure)))
    }
}
