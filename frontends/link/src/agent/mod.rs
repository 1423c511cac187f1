//! What the link needs of a coding agent, whichever it is.

mod mcp;
pub(crate) mod present;
mod process;
mod roster;

use std::collections::BTreeSet;

use async_trait::async_trait;
use stash_relay::{Message, Request, Retry, Session, Status};
use tokio::sync::mpsc::UnboundedReceiver;

pub(crate) use self::mcp::Mcp;
pub(crate) use self::present::MAX_TEXT;
pub(crate) use self::process::Process;
pub(crate) use self::roster::{Presence, Roster, Seat};
use crate::Answer;

/// How many of a project's sessions are reported, the latest first.
pub(crate) const MAX_SESSIONS: usize = 200;
/// How many of a session's last messages are reported when the hub may lack any of them.
pub(crate) const MAX_MESSAGES: usize = 1000;

/// An agent, confined to the listed projects. A project is named by its folder.
///
/// The sessions that it gives say nothing of their turns: that is read from the transcript.
#[async_trait]
pub(crate) trait Agent: Send + Sync {
    /// Hints that something has changed, from now on. Nothing that was missed is replayed.
    async fn events(&self) -> Answer<Events>;

    async fn sessions(&self, project: &str) -> Answer<Vec<Session>>;

    /// `None` unless it is one that phones may see.
    async fn session(&self, id: &str) -> Answer<Option<Session>>;

    /// The sessions that have a turn under way.
    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>>;

    /// The end of a session, of about `limit` messages.
    async fn transcript(&self, session: &Session, limit: usize) -> Answer<Transcript>;

    /// What is waiting for a person. A subagent's request names the session that started it.
    async fn requests(&self, project: &str) -> Answer<Vec<Request>>;

    async fn create(&self, project: &str) -> Answer<Session>;

    /// Begins a turn, in which the agent asks before it runs a command or edits a file.
    async fn prompt(&self, session: &Session, text: &str) -> Answer<()>;

    async fn abort(&self, session: &Session) -> Answer<()>;

    /// A request that is no longer open is `NotFound`.
    async fn settle(&self, session: &Session, request: &str, verdict: Verdict) -> Answer<()>;

    /// Changes a setting to one of its options.
    async fn configure(&self, session: &Session, setting: &str, value: &str) -> Answer<()>;

    /// Takes in what was done at the machine: the list of sessions, or one session's messages.
    async fn refresh(&self, session: Option<&Session>) -> Answer<()>;
}

/// Messages as the agent has stored them: text that is still streaming may be empty, and a tool
/// that was cut off by a crash may still be running.
#[derive(Clone, Debug, Default)]
pub(crate) struct Transcript {
    /// The oldest first.
    pub(crate) messages: Vec<Message>,
    pub(crate) ending: Option<Ending>,
    pub(crate) retry: Option<Retry>,
    /// Whether there are no earlier messages.
    pub(crate) is_whole: bool,
    /// Whether a tool that it has as running truly is.
    pub(crate) knows_what_runs: bool,
}

/// How the last turn ended, and why it failed.
pub(crate) type Ending = (Status, Option<String>);

pub(crate) enum Verdict {
    Allow { always: bool },
    Deny { reason: Option<String> },
    Answers(Vec<Vec<String>>),
}

/// Only streamed text and one kind of failure are taken from events. Everything else is a hint to
/// read the state again, so the code that follows a turn is the code that recovers from a gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The session with this id, or its last messages.
    Changed(String),
    /// The session has gained messages that may be far from its end.
    Filled(String),
    /// A request was opened or settled.
    Asked,
    /// A turn failed, maybe before it had a message to say so in.
    Failed {
        session: String,
        error: String,
    },
    /// A part whose text the agent will store only when it has `Ended`.
    Began(PartId),
    Text(PartId, String),
    Ended(PartId),
    /// More text for a part that the agent stores as it goes, after this many bytes.
    Grew(PartId, usize, String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PartId {
    pub(crate) session: String,
    pub(crate) message: String,
    pub(crate) part: String,
}

/// Closes when the stream ends or falls silent. Dropping it ends the stream.
pub(crate) type Events = UnboundedReceiver<Event>;
