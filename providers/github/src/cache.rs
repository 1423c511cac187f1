//! Notes kept between processes to save requests. Losing them costs requests and nothing else, so
//! a failure to write is only logged.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use stash_engine::provider::{RemoteError, RemoteResult};
use stash_repository::ObjectId;
use tempfile::NamedTempFile;

use crate::api::shapes::Repository;

/// What is known of the repository and of a push under way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// Its name now and its default branch.
    pub(crate) repository: Option<Repository>,
    /// The number in the name of this replica's staging branch, while that may exist.
    pub(crate) staging: Option<u64>,
    /// The commit that the staging branch was last turned into.
    pub(crate) staged_commit: Option<ObjectId>,
    /// When this replica made the repository or a branch, until a commit to it succeeds.
    pub(crate) created: Option<SystemTime>,
    /// How many times the size of a call has been halved since the last push that succeeded.
    pub(crate) halvings: u8,
}

/// The file that holds the [`Notes`]. It is read afresh each time, as processes take turns with it.
pub(crate) struct Notebook(PathBuf);

impl Notebook {
    pub(crate) fn new(folder: &Path) -> Self {
        Self(folder.join("notes.json"))
    }

    pub(crate) fn read(&self) -> Notes {
        let bytes = std::fs::read(&self.0).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Notes)) {
        let before = self.read();
        let mut notes = before.clone();
        change(&mut notes);
        if notes != before {
            let bytes = serde_json::to_vec(&notes).map_err(io::Error::from);
            log_failure(bytes.and_then(|bytes| replace(&self.0, &bytes)));
        }
    }
}

/// Writes a file so that a kill leaves either the old content or the new.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

pub(crate) fn log_failure(result: io::Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "Cannot write to the GitHub cache, so syncs will cost more requests");
    }
}

/// Runs work that grows with the stash off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> RemoteResult<T> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|error| RemoteError::network(format!("The sync was interrupted: {error}")))
}
