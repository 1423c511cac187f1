//! All that a hub can ask of a machine, and the answers.

use serde::{Deserialize, Serialize};

use crate::{Conflict, Keep, Review, Session, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Gives [`Outcome::Session`]. Without an `agent`, it has the one that is doing best.
    CreateSession {
        project: String,
        #[serde(default, skip_serializing_if = "is_default")]
        agent: Option<String>,
    },
    /// Begins a turn, or joins the session's queue under `id`.
    Prompt {
        session: String,
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        id: Option<String>,
    },
    /// Takes a prompt out of the queue.
    Withdraw {
        session: String,
        prompt: String,
    },
    /// Goes on with a queue that is paused.
    Resume {
        session: String,
    },
    /// Stops the turn, unless its prompt was created after `seen`.
    Abort {
        session: String,
        #[serde(default, skip_serializing_if = "is_default")]
        seen: Option<u64>,
    },
    Configure {
        session: String,
        setting: String,
        value: String,
    },
    /// Looks for sessions that were begun at the machine, or for what was said there in one.
    Refresh {
        session: Option<String>,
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
    /// Commits the review that has this digest. Gives [`Outcome::Shipped`].
    Ship {
        session: String,
        digest: String,
        message: String,
        push: bool,
        /// The earlier commits that were reviewed. A push sends no other.
        #[serde(default, skip_serializing_if = "is_default")]
        reviewed: Vec<String>,
    },
    /// As `Ship`, and makes no commit.
    Push {
        session: String,
        digest: String,
        reviewed: Vec<String>,
    },
    /// Clears a shipment that is over.
    Dismiss {
        session: String,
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
        /// A version that it had. If that file has moved, it is read where it is now.
        #[serde(default, skip_serializing_if = "is_default")]
        version: Option<String>,
        /// The `stamp` of an earlier answer. This one then waits a while for something else to say.
        #[serde(default, skip_serializing_if = "is_default")]
        unless: Option<String>,
    },
    /// Gives [`Outcome::Bytes`].
    ReadBytes {
        stash: String,
        path: String,
    },
    /// Gives [`Outcome::Targets`], for links in the note at `path`.
    FindTargets {
        stash: String,
        path: String,
        links: Vec<NoteLink>,
    },
    /// Gives [`Outcome::Matches`], the best first.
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
    /// Gives the answer to the earlier command with the same id. If there was none, there will be none.
    Recall,
    /// Anything else, which a machine refuses.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Session {
        session: Box<Session>,
    },
    Diff(Review),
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
        /// Where it is, if not at the path that was asked for.
        #[serde(default, skip_serializing_if = "is_default")]
        path: Option<String>,
        /// Differs whenever the rest does.
        #[serde(default, skip_serializing_if = "is_default")]
        stamp: Option<String>,
    },
    Bytes {
        base64: String,
    },
    /// For each link, the file that it leads to.
    Targets {
        targets: Vec<Option<String>>,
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
        /// Where it went, if not to the path that was given.
        #[serde(default, skip_serializing_if = "is_default")]
        path: Option<String>,
    },
    Conflicts {
        conflicts: Vec<Conflict>,
        truncated: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoteLink {
    /// As written, without any `#heading`.
    pub target: String,
    pub is_wiki: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    pub path: String,
    pub line: u64,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub heading: Option<String>,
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
