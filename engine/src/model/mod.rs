//! Names, versions, the tree, errors, and the decisions that need nothing else: diff, merge, repair.
//!
//! Nothing here knows of files, clocks or Automerge.

mod access;
mod conflict;
mod error;
mod glob;
pub(crate) mod merge;
mod mode;
mod mount;
mod names;
pub(crate) mod notes;
mod progress;

pub use self::access::Access;
pub(crate) use self::conflict::{
    Additions, Blame, Candidate, Joining, Overlap, State, Undoing, kept_passages, undecided,
    without_ending,
};
pub(crate) use self::error::{At, excerpt, to_json};
pub use self::error::{Error, Result};
pub(crate) use self::glob::{Glob, check_pattern};
pub(crate) use self::mode::Mode;
pub(crate) use self::mount::Mount;
pub(crate) use self::names::DocId;
pub use self::names::{Address, FilePath, Key, StashName};
pub use self::notes::Heading;
pub use self::progress::{Progress, ProgressEvent};
pub use self::remedy::Remedy;
pub use self::remote_error::{RemoteError, RemoteErrorKind, RemoteResult};
pub(crate) use self::repair::Facts;
pub use self::report::{ChangeKind, MassDeletion, Skipped, SyncOptions, SyncReport};
pub(crate) use self::secret::{Secret, Secrets};
pub use self::text::{Edit, MAX_FILE_SIZE, Replacement};
pub(crate) use self::text::{
    MAX_MERGEABLE, Outcome, Splice, Trace, check_size, line_number, lines_around, mergeable, undoes,
};
pub use self::time::parse_time;
pub(crate) use self::tombstone::{Fate, Seen, Tombstone};
pub(crate) use self::tree::{Claim, Entry, FileEvent, Plan, Step, Tree};
pub use self::version::Version;
pub(crate) use self::version::{HEAD_DIGITS, digest};

#[cfg(test)]
pub(crate) mod properties;
mod remedy;
mod remote_error;
pub(crate) mod repair;
mod report;
mod secret;
pub(crate) mod text;
mod time;
mod tombstone;
mod tree;
mod version;
