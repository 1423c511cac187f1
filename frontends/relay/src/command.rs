//! All that a hub can ask of a machine, and the answers.

use serde::{Deserialize, Serialize};

use crate::{Conflict, Keep, Session};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Gives [`Outcome::Session`].
    CreateSession {
        project: String,
    },
    Prompt {
        session: String,
        text: String,
    },
    Abort {
        session: String,
    },
    Approve {
        session: String,
        request: String,
        always: bool,
    },
    /// Refuses a permission or a question. With a reason, the agent hears it and goes on.
    Deny {
        session: String,
        request: String,
        reason: Option<String>,
    },
    /// One list of labels or own words for each question.
    Answer {
        session: String,
        request: String,
        answers: Vec<Vec<String>>,
    },
    /// Gives [`Outcome::Diff`], of the working tree of the session's project.
    Diff {
        session: String,
    },
    /// Commits the diff that has this digest. Gives [`Outcome::Shipped`].
    Ship {
        session: String,
        digest: String,
        message: String,
        push: bool,
    },
    /// Gives [`Outcome::Stashes`].
    ListStashes,
    /// Gives [`Outcome::Entries`]. The top is the empty path.
    ListFiles {
        stash: String,
        path: String,
    },
    /// Gives [`Outcome::File`].
    ReadFile {
        stash: String,
        path: String,
    },
    /// Gives [`Outcome::Matches`]. `query` is literal text, in any case.
    Search {
        stash: String,
        query: String,
    },
    /// Gives [`Outcome::Written`]. Without a `base`, the file must not exist yet.
    WriteFile {
        stash: String,
        path: String,
        content: String,
        base: Option<String>,
    },
    /// Gives [`Outcome::Conflicts`].
    ListConflicts {
        stash: String,
    },
    /// Settles the file's conflict that has this id.
    Resolve {
        stash: String,
        path: String,
        id: String,
        keep: Keep,
    },
    /// Anything else, which a machine refuses.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Session {
        session: Session,
    },
    Diff {
        /// Names the branch, its commit and the whole working tree.
        digest: String,
        branch: Option<String>,
        /// Where a push would go.
        remote: Option<String>,
        files: Vec<FileDiff>,
    },
    /// The commit stands even if the push failed.
    Shipped {
        commit: String,
        pushed: bool,
        push_error: Option<String>,
    },
    Stashes {
        stashes: Vec<String>,
    },
    /// The names in a directory. A directory's ends in `/`.
    Entries {
        entries: Vec<String>,
        truncated: bool,
        /// The entries that have a conflict, or hold a file that has one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        conflicted: Vec<String>,
    },
    /// `content` is absent if the file is not text, or too large to send.
    File {
        content: Option<String>,
        size: u64,
        version: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        conflicts: Vec<Conflict>,
        #[serde(default, skip_serializing_if = "is_default")]
        conflicts_truncated: bool,
    },
    Matches {
        matches: Vec<Match>,
        truncated: bool,
    },
    Written {
        version: String,
        merged: bool,
        /// How many conflicts the file has. Their text is left out, since a machine stores this answer.
        #[serde(default, skip_serializing_if = "is_default")]
        conflict_count: u64,
        /// Whether some of the write is not in the file, but only in a conflict.
        #[serde(default, skip_serializing_if = "is_default")]
        overruled: bool,
    },
    Conflicts {
        conflicts: Vec<Conflict>,
        truncated: bool,
    },
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub status: FileStatus,
    pub additions: u64,
    pub deletions: u64,
    /// Unified hunks. Absent if the file is not text, or too large to send.
    pub patch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    pub path: String,
    pub line: u64,
    pub text: String,
}

/// Why a command was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// For a person to read.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    Invalid,
    /// The project was not listed.
    Forbidden,
    NotFound,
    /// The request or the conflict was already settled, or the tree has changed since the diff.
    Conflict,
    /// The agent is not running.
    Unavailable,
    #[serde(other)]
    Failed,
}

impl RefusalKind {
    pub fn because(self, message: impl ToString) -> Refusal {
        Refusal { kind: self, message: message.to_string() }
    }
}
