//! Conversations with an agent, in a form that is the same for every agent.

use serde::{Deserialize, Serialize};

use crate::{Shipment, is_default};

/// One conversation. A subagent's is not reported, but its requests are, under its root session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub project: String,
    pub title: String,
    pub status: Status,
    /// Why the last turn failed.
    pub error: Option<String>,
    pub created: u64,
    pub updated: u64,
    /// The id of one of the machine's [agents](crate::Health::agents).
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Vec<Setting>,
    /// Why the turn is standing still, if the agent will try again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Option<Retry>,
    /// The prompts that wait for the turn to end, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queued: Vec<Queued>,
    /// Whether those wait for a person, because the turn before them did not end well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The latest one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shipment: Option<Shipment>,
}

/// Something that a session is set to, such as its mode or its model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub id: String,
    pub name: String,
    pub value: String,
    /// What it can be changed to.
    pub options: Vec<SettingOption>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingOption {
    pub value: String,
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub reason: String,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    pub id: String,
    pub text: String,
}

/// Whether a turn is under way, or else how the last one ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    #[default]
    Idle,
    /// By a person, or by the end of the agent's process.
    Stopped,
    Failed,
}

/// A session's messages are in the order of `created`, then `id`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub role: Role,
    pub created: u64,
    pub parts: Vec<Part>,
    /// Why the turn went no further.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
}

impl Message {
    const CUT_OFF: &str = "Interrupted";

    /// A note as a message of its own, right after this one. There it outlasts any later report of
    /// this one by a machine that has forgotten the reason.
    pub fn followed_by(&self, note: String) -> Self {
        let (id, role) = (format!("{}-end", self.id), Role::Assistant);
        Self { id, role, created: self.created, parts: Vec::new(), note: Some(note) }
    }

    /// Roughly the bytes that it takes.
    pub fn size(&self) -> usize {
        let text = |part: &Part| match part {
            Part::Text { text, .. } | Part::Reasoning { text, .. } => text.len(),
            Part::Tool { summary, input, output, diff, .. } => {
                summary.len() + input.len() + output.len() + diff.as_ref().map_or(0, String::len)
            }
        };
        256 + self.parts.iter().map(|part| 64 + text(part)).sum::<usize>()
    }

    /// Fails the tools that are running, and says whether there were any.
    pub fn cut_off(&mut self) -> bool {
        let mut any = false;
        for part in &mut self.parts {
            if let Part::Tool { state: state @ ToolState::Running, output, .. } = part {
                (*state, *output, any) = (ToolState::Failed, Self::CUT_OFF.to_owned(), true);
            }
        }
        any
    }

    pub fn was_cut_off(&self) -> bool {
        self.parts.iter().any(|part| match part {
            Part::Tool { state: ToolState::Failed, output, .. } => output == Self::CUT_OFF,
            _ => false,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    /// Markdown.
    Text {
        id: String,
        text: String,
    },
    Reasoning {
        id: String,
        text: String,
    },
    Tool {
        id: String,
        name: String,
        /// One line, such as the command or the file's name.
        summary: String,
        state: ToolState,
        input: String,
        /// The result, or the error. The machine shortens a long one.
        output: String,
        /// What an edit does, as a unified diff.
        #[serde(default, skip_serializing_if = "is_default")]
        diff: Option<String>,
    },
}

impl Part {
    pub fn id(&self) -> &str {
        let (Self::Text { id, .. } | Self::Reasoning { id, .. } | Self::Tool { id, .. }) = self;
        id
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    Running,
    Done,
    Failed,
}

/// Something that the agent is waiting for a person to settle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub session: String,
    #[serde(flatten)]
    pub ask: Ask,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Ask {
    Permission {
        /// `shell`, `edit`, or the name of another tool.
        action: String,
        /// The whole command, the files, or the tool's arguments.
        detail: String,
        /// What an edit would do, as a unified diff.
        diff: Option<String>,
        /// The patterns that "always" would allow.
        always: Vec<String>,
        /// What "always" would allow, where and for how long, in words.
        #[serde(default, skip_serializing_if = "is_default")]
        reach: Option<String>,
    },
    Question {
        questions: Vec<Question>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    /// Whether several options may be chosen.
    pub multiple: bool,
    /// Whether an answer in the person's own words is accepted.
    pub custom: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: String,
}
