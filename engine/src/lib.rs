//! Local-first folders that agents and people edit together. A write that returns `Ok` is on disk,
//! and no crash, other process or other replica takes it away.
//!
//! A [`Home`] holds [`Stash`]es. Each file in a stash is an Automerge document, so edits made apart
//! merge when the replicas [sync](Stash::sync) through a [`provider`]. A [`Session`] wraps the same
//! operations for agents.
//!
//! ```
//! use stash_engine::{Edit, Home, HomeOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! let home = Home::open(&folder, HomeOptions::default())?;
//! let notes = home.create(&"notes".parse()?)?;
//! let path = "todo.md".parse()?;
//! let first = notes.write(&path, &Edit::Content(b"one\ntwo\n".into()))?.version;
//!
//! // Two writers start from the same version, and neither undoes the other.
//! notes.write_at(&path, &Edit::Content(b"ONE\ntwo\n".into()), &first)?;
//! notes.write_at(&path, &Edit::Content(b"one\nTWO\n".into()), &first)?;
//! assert_eq!(notes.read(&path)?.text(), Some("ONE\nTWO\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The engine never prints, prompts or reads the process's environment. It reports through
//! [`Error`], [`Progress`] and `tracing`, and its `async` functions need a Tokio runtime with
//! timers. The others block, so in a runtime call them through `spawn_blocking` or a [`Session`].
//!
//! Options and results can gain fields. Start options from `default()` or `new`, and set the fields
//! that you want. Items that are hidden from this documentation serve Stash's own crates and macros,
//! and may change in any release.

mod ambient;
mod bulk;
mod crdt;
mod disk;
mod error;
mod folder;
mod home;
mod index;
mod json;
mod mirror;
mod names;
mod progress;
#[cfg(test)]
mod properties;
pub mod provider;
mod repair;
mod session;
mod stash;
mod sync;
mod text;
mod tombstone;
mod tree;
mod version;

pub(crate) use crate::ambient::SystemClock;
pub use crate::ambient::{Clock, Entropy};
#[doc(hidden)]
pub use crate::disk::replace_file;
pub use crate::error::{Error, Result};
#[doc(hidden)]
pub use crate::folder::{FileSystem, Node, NodeKind};
pub use crate::home::{
    ConnectOptions, DaemonSettings, Home, HomeOptions, JoinOptions, Settings, SyncSettings,
};
pub use crate::mirror::Link;
pub use crate::names::{Address, FilePath, Key, StashName};
pub use crate::progress::{Progress, ProgressEvent};
pub use crate::session::{Caller, Reading, Reply, Session, SessionOptions, SyncState};
pub use crate::stash::{
    Change, ChangeKind, Conflict, ConflictKind, ConflictSide, Diff, File, History, HistoryQuery,
    Match, Preview, Problem, ProblemKind, Search, Skipped, Stash, Status, Transfer,
    TransferOptions, Written,
};
pub use crate::sync::{MassDeletion, SyncOptions, SyncReport};
pub use crate::text::{Edit, MAX_FILE_SIZE, Replacement};
pub use crate::version::Version;

/// Runs `work` on a thread that may block. Dropping the future does not stop it.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}
