//! Names, versions, the tree, errors, and the decisions that need nothing else: diff, merge, repair.
//!
//! Nothing here knows of files, clocks or Automerge.

mod conflict;
mod error;
pub(crate) mod merge;
mod names;
mod progress;

pub(crate) use self::conflict::{
    Additions, Blame, Candidate, Joining, Overlap, State, kept_passages, undecided, without_ending,
};
pub(crate) use self::error::{At, excerpt, to_json};
pub use self::error::{Error, Result};
pub(crate) use self::names::DocId;
pub use self::names::{Address, FilePath, Key, StashName};
pub use self::progress::{Progress, ProgressEvent};
pub use self::remedy::Remedy;
pub use self::remote_error::{RemoteError, RemoteErrorKind, RemoteResult};
pub(crate) use self::repair::Facts;
pub use self::report::{ChangeKind, MassDeletion, Skipped, SyncOptions, SyncReport};
pub use self::text::{Edit, MAX_FILE_SIZE, Replacement};
pub(crate) use self::text::{
    MAX_MERGEABLE, Outcome, Splice, Trace, check_size, line_number, lines_around, mergeable, undoes,
};
pub(crate) use self::tombstone::{Seen, Tombstone};
pub(crate) use self::tree::{Claim, Entry, FileEvent, Plan, Step, Tree};
pub use self::version::Version;
pub(crate) use self::version::{HEAD_DIGITS, digest};

#[cfg(test)]
pub(crate) mod properties;
mod remedy;
mod remote_error;
pub(crate) mod repair;
mod report;
pub(crate) mod text;
mod tombstone;
mod tree;
mod version;
