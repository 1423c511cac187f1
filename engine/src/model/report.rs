//! Plain data that several layers ask for or report.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::progress::Progress;

/// What a change did to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It was created.
    Created,
    /// Its content changed.
    Edited,
    /// It got another path.
    Moved,
    /// It was deleted.
    Deleted,
    /// Someone brought back the file, or an earlier version of it.
    Restored,
    /// It came back after a deletion, because of an edit that the deleter had not seen.
    Revived,
}

impl ChangeKind {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Edited => "edited",
            Self::Moved => "moved",
            Self::Deleted => "deleted",
            Self::Restored => "restored",
            Self::Revived => "revived",
        }
    }
}

/// A file or directory that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path within the folder, which need not be a valid one for a stash.
    pub path: String,
    /// Why.
    pub reason: String,
    /// Whether an ignore rule asked for it, so that nothing is wrong.
    pub ignored: bool,
    /// Whether it may be private, and waits for [`allow`](crate::Stash::allow).
    #[serde(default)]
    pub held: bool,
}

impl Skipped {
    pub(crate) fn new(path: &str, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string(), ignored: false, held: false }
    }
}

/// How to sync.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// What to do if many files have been deleted outside Stash.
    pub mass_deletion: MassDeletion,
    /// Reads every document at the remote again, to find and mend ones that have decayed.
    pub verify: bool,
    /// Hears how far it has come.
    pub progress: Progress,
}

impl SyncOptions {
    pub(crate) fn reporting(progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..Self::default() }
    }
}

/// The answers to a deletion, made outside Stash, of more than half of the files and at least ten,
/// or of all of two or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MassDeletion {
    /// Stop with [`Error::MassDeletion`](crate::Error::MassDeletion), until someone decides.
    #[default]
    Pause,
    /// Delete them in the stash.
    Accept,
    /// Put them back.
    Restore,
}

/// What a sync did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyncReport {
    /// How many files were changed, added, moved or deleted here.
    pub received: usize,
    /// How many were changed, added, moved or deleted at the remote.
    pub sent: usize,
    /// How many were taken in from the linked folder.
    pub taken_in: usize,
    /// How many were written or removed in it.
    pub written_out: usize,
    /// A push is waiting this long for the provider's budget.
    pub(crate) deferred: Option<Duration>,
}
