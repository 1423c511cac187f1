//! OpenCode, in terms that neither of its two incompatible versions shows through.

mod api;
mod events;
mod form;
mod present;
mod process;
mod supervisor;
mod v1;
mod v2;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use stash_engine::Settings;
use stash_relay::{Ask, Message, Request, Status};

pub(crate) use self::events::{Event, Events, PartId};
pub(crate) use self::present::MAX_TEXT;
pub(crate) use self::supervisor::{Presence, Source, Supervisor};
use crate::Answer;

/// How many of a project's sessions are reported, the latest first.
const MAX_SESSIONS: usize = 200;

/// How deeply subagents may nest before their requests are no longer traced to a session.
const MAX_DEPTH: usize = 16;

/// One version's API. A project is named by its folder, and anything missing is `NotFound`.
#[async_trait]
pub(crate) trait Dialect: Send + Sync {
    /// Hints that something has changed, from now on. Nothing that was missed is replayed.
    async fn events(&self) -> Answer<Events>;
    /// The latest sessions that are not a subagent's.
    async fn sessions(&self, project: &str) -> Answer<Vec<Listing>>;
    /// Any session, which may turn out to be in another project.
    async fn session(&self, project: &str, id: &str) -> Answer<Listing>;
    /// The sessions that have a turn under way.
    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>>;
    /// The end of a session, of about `limit` messages.
    async fn transcript(&self, session: &Listing, limit: usize) -> Answer<Transcript>;
    /// What the agent is still waiting on. Each request names the session that made it.
    async fn requests(&self, project: &str) -> Answer<Vec<Request>>;
    /// With `must_ask`, the session has rules of its own to ask before it runs or edits anything.
    async fn create(&self, project: &str, must_ask: bool) -> Answer<Listing>;
    async fn prompt(&self, session: &Listing, text: &str) -> Answer<()>;
    async fn abort(&self, session: &Listing) -> Answer<()>;
    async fn settle(&self, project: &str, request: &Request, verdict: Verdict) -> Answer<()>;
    /// Adds the MCP server, unless one of its name works or was switched off.
    async fn add_stash(&self, project: &str, mcp: &Mcp) -> Answer<()>;
}

/// A session, without its messages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) id: String,
    pub(crate) parent: Option<String>,
    pub(crate) project: String,
    pub(crate) title: String,
    pub(crate) created: u64,
    pub(crate) updated: u64,
    pub(crate) is_archived: bool,
}

/// Messages as the agent has stored them: text that is still streaming is empty, and a tool that
/// was cut off by a crash is still running.
#[derive(Clone, Debug, Default)]
pub(crate) struct Transcript {
    /// The oldest first.
    pub(crate) messages: Vec<Message>,
    /// How the last turn ended and why it failed, if the messages say.
    pub(crate) ending: Option<(Status, Option<String>)>,
    /// Whether there are no earlier messages.
    pub(crate) is_whole: bool,
}

pub(crate) enum Verdict {
    Allow { always: bool },
    Deny { reason: Option<String> },
    Answers(Vec<Vec<String>>),
}

impl Verdict {
    /// The answer to a permission request, whose key is all that the versions differ in.
    fn as_reply(&self, key: &str) -> Value {
        match self {
            Self::Allow { always: true } => json!({ key: "always" }),
            Self::Allow { always: false } => json!({ key: "once" }),
            Self::Deny { reason: Some(reason) } => json!({ key: "reject", "message": reason }),
            Self::Deny { reason: None } | Self::Answers(_) => json!({ key: "reject" }),
        }
    }
}

/// The daemon as an MCP server. It can hold a token, and so has no `Debug`.
#[derive(Clone)]
pub(crate) struct Mcp(Value);

impl Mcp {
    const NAME: &str = "stash";

    pub(crate) fn new(url: String, settings: &Settings) -> Self {
        let author = &settings.author;
        let is_plain = author.len() <= 100 && author.chars().all(|c| matches!(c, ' '..='~'));
        let author = if is_plain { format!("{author} (opencode)") } else { "opencode".to_owned() };
        let mut headers = BTreeMap::from([("X-Stash-Author", author)]);
        if let Some(token) = &settings.daemon.token {
            headers.insert("Authorization", format!("Bearer {}", token.trim()));
        }
        Self(json!({ "type": "remote", "url": url, "oauth": false, "headers": headers }))
    }

    /// Whether to add it, given the status of the server that has its name.
    fn is_wanted(status: &Value) -> bool {
        !matches!(status["status"].as_str(), Some("connected" | "pending" | "disabled"))
    }
}

/// A running OpenCode, confined to the listed projects.
pub(crate) struct Agent {
    pub(crate) api: Box<dyn Dialect>,
    pub(crate) projects: Arc<[String]>,
    /// Whether someone else started it, with whatever permissions they chose.
    pub(crate) is_attached: bool,
}

impl Agent {
    /// The session with this id, if it is in a listed project.
    pub(crate) async fn find(&self, id: &str) -> Answer<Option<Listing>> {
        let mut outcome = Ok(None);
        for project in self.projects.iter().filter(|_| is_id(id)) {
            match api::found(self.api.session(project, id).await) {
                Ok(Some(it)) => return Ok(self.projects.contains(&it.project).then_some(it)),
                Ok(None) => {}
                // One project whose folder has gone does not hide the others.
                Err(refusal) => outcome = Err(refusal),
            }
        }
        outcome
    }

    /// A project's open requests, each with the session that it is shown under: a subagent's goes
    /// to the session that started it.
    pub(crate) async fn requests(&self, project: &str) -> Answer<Vec<(String, Request)>> {
        let mut open = Vec::new();
        for request in self.api.requests(project).await? {
            let mut id = request.session.clone();
            for _ in 0..MAX_DEPTH {
                match self.find(&id).await? {
                    Some(Listing { parent: Some(parent), .. }) => id = parent,
                    root => {
                        open.extend(root.map(|root| (root.id, request)));
                        break;
                    }
                }
            }
        }
        Ok(open)
    }
}

impl Listing {
    /// Whether phones see it.
    pub(crate) fn is_shown(&self) -> bool {
        self.parent.is_none() && !self.is_archived
    }

    pub(crate) fn to_session(&self, status: Status, error: Option<String>) -> stash_relay::Session {
        let Self { id, project, title, created, updated, .. } = self.clone();
        stash_relay::Session { id, project, title, status, error, created, updated }
    }
}

/// Only a session's id may stand where a route has one, and not `status` or `..`.
fn is_id(text: &str) -> bool {
    text.starts_with("ses")
        && text.len() <= 200
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_question(request: &Request) -> bool {
    matches!(request.ask, Ask::Question { .. })
}
