//! Holds the contents of a push that can be edited meanwhile: in memory while they are few, and
//! otherwise in a nameless file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::SpooledTempFile;

use parking_lot::Mutex;

use crate::model::RemoteError;
use crate::provider::Content;

const IN_MEMORY: usize = 8 << 20;

pub(super) struct Spool(Arc<Mutex<SpooledTempFile>>);

impl Spool {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(Arc::new(Mutex::new(SpooledTempFile::new_in(IN_MEMORY, folder))))
    }

    /// On a full disk it is held in memory, since a push may be what saves the only copy.
    pub(super) fn add(&self, bytes: &[u8]) -> Content {
        let mut end = self.0.lock();
        let start = end.seek(SeekFrom::End(0)).and_then(|at| end.write_all(bytes).map(|()| at));
        let Ok(start) = start else { return bytes.to_vec().into() };
        let (file, size) = (self.0.clone(), bytes.len());
        let read = move || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (file.lock(), vec![0; size]);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes).map(|()| bytes)
        };
        let failure =
            |error| RemoteError::rejected(format!("Cannot read back what is to be sent: {error}"));
        Content::new(size as u64, move || read().map_err(failure))
    }
}
