//! The frames on `GET /daemon`, which takes a machine's key as a bearer token.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Command, Message, Outcome, Refusal, Request, Session, is_default};

/// Raised when an older peer could no longer understand a newer one.
pub const PROTOCOL: u32 = 1;

/// The largest frame that either side accepts.
pub const MAX_FRAME: usize = 8 << 20;

/// How often each side sends a heartbeat. Twice this long without any frame closes the link.
pub const HEARTBEAT: Duration = Duration::from_secs(15);

/// The WebSocket close code for a credential that was revoked.
pub const REVOKED: u16 = 4401;

/// The WebSocket close code for a peer that speaks another [`PROTOCOL`].
pub const INCOMPATIBLE: u16 = 4426;

/// From a machine to the hub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Up {
    /// The first frame.
    Hello {
        protocol: u32,
        projects: Vec<Project>,
        health: Health,
    },
    Heartbeat,
    Health {
        health: Health,
    },
    Update {
        update: Update,
    },
    /// The answer to the [`Down::Command`] with this id.
    Reply {
        id: String,
        result: Result<Outcome, Refusal>,
    },
}

/// From the hub to a machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Down {
    /// The answer to [`Up::Hello`]. `known` maps each session that the hub holds to the `updated`
    /// of the last idle state that it stored, after all the messages before it; to 0 if it is busy.
    /// The machine then reports the messages and state of every session that differs, the sessions
    /// that are gone, and the open requests.
    Welcome {
        known: BTreeMap<String, u64>,
    },
    Heartbeat,
    /// A machine acts once on an id, and answers a repeat as it answered the first. A refusal other
    /// than `Failed` means that nothing was done, so a repeat is then tried afresh.
    Command {
        id: String,
        command: Command,
    },
}

/// Part of a machine's present state. A session is reported before its messages and requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "few are ever held at once")]
pub enum Update {
    Session {
        session: Session,
    },
    SessionGone {
        session: String,
    },
    /// The agent has gone, and the machine knows of this session only from [`Down::Welcome`]. If
    /// it is busy, the hub stops it with this error and [cuts off](Message::cut_off) its tools.
    Abandoned {
        session: String,
        error: String,
    },
    /// Replaces the message with this id, except that a text or reasoning part is never cut back to
    /// its own beginning: an agent loses what it was streaming when it is killed.
    Message {
        session: String,
        message: Message,
    },
    /// More text for a text or reasoning part that was already reported. `at` is the part's length
    /// in bytes before this text; if the hub holds another length, it ignores the update.
    Text {
        session: String,
        message: String,
        part: String,
        at: usize,
        text: String,
    },
    /// Every request that is open on the machine. Any other is closed.
    Requests {
        open: Vec<Request>,
    },
}

/// A folder that the machine's owner listed for the agent to work in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// Absolute. Commands name the project by exactly this string.
    pub path: String,
    pub name: String,
}

/// How the machine's agents are doing. The first fields are those of the one that is doing best.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub state: AgentState,
    /// The agent's version, once it has answered.
    pub version: Option<String>,
    /// What is wrong, for a person to read.
    pub problem: Option<String>,
    /// Those that are installed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agents: Vec<AgentHealth>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentHealth {
    pub id: String,
    /// For a person to read.
    pub name: String,
    pub state: AgentState,
    pub version: Option<String>,
    pub problem: Option<String>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Healthy,
    #[default]
    Starting,
    Degraded,
    Down,
}
