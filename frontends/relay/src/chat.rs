//! Conversations with an agent, in a form that no version of the agent shows through.

use serde::{Deserialize, Serialize};

/// One conversation. A subagent's is not reported, but its requests are, under its root session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub project: String,
    pub title: String,
    pub status: Status,
    /// Why the last turn failed.
    pub error: Option<String>,
    pub created: u64,
    pub updated: u64,
}

/// Whether a turn is under way, or else how the last one ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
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
}

impl Message {
    const CUT_OFF: &str = "Interrupted";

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
    },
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
