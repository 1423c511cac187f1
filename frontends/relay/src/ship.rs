//! A project's changes as they are reviewed, and what became of shipping them.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// All that a commit and a push would publish.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// Names the branch, its commit and the whole working tree.
    pub digest: String,
    pub branch: Option<String>,
    /// Where a push would go.
    pub remote: Option<String>,
    /// What a commit would hold.
    pub files: Vec<FileDiff>,
    /// The commits that the remote lacks, newest first. Absent if they cannot be pushed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unpushed: Option<Vec<Commit>>,
    /// Why nothing can be shipped now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub obstacle: Option<String>,
    /// What a commit or a push would leave out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub message: String,
    /// Against its first parent.
    pub files: Vec<FileDiff>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub status: FileStatus,
    pub additions: u64,
    pub deletions: u64,
    /// Unified hunks. Absent if the file is not text, or too large to send.
    pub patch: Option<String>,
    /// Its path before, if it was renamed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// What the hunks do not show, such as "now executable".
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<String>,
    /// In bytes, if there is no patch. Of a deleted file, what it was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

/// One attempt to commit, to push, or both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipment {
    /// That of the review.
    pub digest: String,
    pub started: u64,
    /// What is being done, until it is over.
    pub step: Option<String>,
    /// The commit that was made, or that was to be pushed.
    pub commit: Option<String>,
    /// Whether it made that commit.
    pub committed: bool,
    pub pushed: bool,
    /// What went wrong and what to do next.
    pub error: Option<String>,
}
