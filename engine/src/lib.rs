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

// The layers, from the bottom up. `tests/layers.rs` keeps each to those of the groups before its own.
mod model;

mod env;

mod crdt;
mod disk;
pub mod provider;

mod encryption;
mod folder;
mod settings;

mod replica;

mod files;

mod plain;

mod mirror;
mod sync;

mod stash;

mod home;

mod session;

#[doc(hidden)]
pub use crate::disk::replace_file;
pub use crate::encryption::Passphrase;
#[doc(hidden)]
pub use crate::encryption::{Encrypted, Keys};
pub use crate::env::{Clock, Entropy};
pub use crate::files::{
    Change, Conflict, ConflictKind, ConflictSide, Diff, File, FileDiff, Forget, Forgotten, History,
    HistoryQuery, Keep, Match, MoveOptions, Moved, Passage, Question, Revert, Reverted,
    RevertedFile, Search, Written,
};
#[doc(hidden)]
pub use crate::folder::{FileSystem, Node, NodeKind};
pub use crate::home::{ConnectOptions, Home, HomeOptions, JoinOptions};
#[doc(hidden)]
pub use crate::mirror::{Demand, FolderWatch, Tracker, Watched};
pub use crate::mirror::{Link, Watchlist};
pub use crate::model::{
    Access, Address, ChangeKind, Edit, Error, FilePath, Heading, Key, MAX_FILE_SIZE, MassDeletion,
    Progress, ProgressEvent, Remedy, Replacement, Result, Skipped, StashName, SyncOptions,
    SyncReport, Version,
};
#[doc(hidden)]
pub use crate::model::{merge::split_front_matter, parse_time, text::unified};
pub use crate::plain::{Preview, Transfer, TransferOptions};
pub use crate::replica::{DiskUse, Pruned};
#[doc(hidden)]
pub use crate::session::MirrorDelegate;
pub use crate::session::{Caller, Reading, Reply, Session, SessionOptions, SyncState};
pub use crate::settings::{DaemonSettings, Settings, SyncSettings};
pub use crate::stash::{Problem, ProblemKind, Stash, Status, Trouble};
