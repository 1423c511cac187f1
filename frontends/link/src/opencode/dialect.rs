//! OpenCode's API, in terms that neither of its two incompatible versions shows through.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use stash_relay::{Ask, Request, Session, Setting, ToolState};

use super::rules::{Profile, Rule, Tools};
use crate::Answer;
use crate::agent::present::Call;
use crate::agent::{Events, Transcript, Verdict};

/// One version's API. Anything missing is `NotFound`.
#[async_trait]
pub(super) trait Dialect: Send + Sync {
    fn tools(&self) -> Tools;

    async fn events(&self) -> Answer<Events>;

    async fn profiles(&self, project: &str) -> Answer<Vec<Profile>>;

    /// The latest sessions that are not a subagent's.
    async fn sessions(&self, project: &str) -> Answer<Vec<Listing>>;

    /// Any session, which may turn out to be in another project.
    async fn session(&self, project: &str, id: &str) -> Answer<Listing>;

    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>>;

    async fn transcript(&self, session: &Session, limit: usize) -> Answer<Transcript>;

    /// What is still waiting. Each request names the session that made it.
    async fn requests(&self, project: &str) -> Answer<Vec<Waiting>>;

    async fn create(&self, project: &str) -> Answer<Listing>;

    async fn add_rules(&self, session: &Listing, rules: &[Rule]) -> Answer<()>;

    /// The turn keeps the session's profile and model.
    async fn prompt(&self, session: &Listing, text: &str) -> Answer<()>;

    async fn abort(&self, session: &Session) -> Answer<()>;

    async fn settle(&self, project: &str, request: &Request, verdict: Verdict) -> Answer<()>;

    /// Adds the MCP server, unless one of its name works or was switched off.
    async fn add_stash(&self, project: &str, config: &Value) -> Answer<()>;
}

/// A session, without its messages.
#[derive(Clone, Debug)]
pub(super) struct Listing {
    pub(super) session: Session,
    pub(super) parent: Option<String>,
    pub(super) is_archived: bool,
    pub(super) profile: Option<String>,
    pub(super) model: Option<Model>,
    /// Its own, which follow those of its profile.
    pub(super) rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Model {
    pub(super) id: String,
    #[serde(rename = "providerID")]
    pub(super) provider: String,
    pub(super) variant: Option<String>,
}

/// A request, and what the rules would make of it.
pub(super) struct Waiting {
    pub(super) request: Request,
    pub(super) tool: String,
    /// What a permission is wanted for. A question has none.
    pub(super) subjects: Vec<String>,
    /// The patterns that OpenCode suggests allowing from now on.
    pub(super) suggested: Vec<String>,
}

impl Listing {
    /// The session as phones see it, if they do.
    pub(super) fn shown(self) -> Option<Session> {
        let fixed = |id: &str, name: &str, value| Setting {
            id: id.to_owned(),
            name: name.to_owned(),
            value,
            options: Vec::new(),
        };
        let mode = self.profile.map(|name| fixed("mode", "Mode", name));
        let model = self.model.map(|model| fixed("model", "Model", model.id));
        let settings = mode.into_iter().chain(model).collect();
        let session = Session { agent: super::ID.to_owned(), settings, ..self.session };
        (self.parent.is_none() && !self.is_archived).then_some(session)
    }
}

impl Waiting {
    pub(super) fn question(request: Request) -> Self {
        Self { request, tool: String::new(), subjects: Vec::new(), suggested: Vec::new() }
    }

    pub(super) fn permission(
        (id, session): (String, String),
        call: &Call<'_>,
        subjects: Vec<String>,
        mut suggested: Vec<String>,
    ) -> Self {
        suggested.sort();
        suggested.dedup();
        let is_any = suggested.iter().any(|pattern| pattern == "*");
        let what = match (call.name, is_any) {
            ("bash" | "shell", true) => "run any command".to_owned(),
            ("bash" | "shell", false) => "run any command that matches".to_owned(),
            ("edit", true) => "edit any file".to_owned(),
            (tool, true) => format!("use {tool} for anything"),
            (tool, false) => format!("use {tool} for anything that matches"),
        };
        let reach = (!suggested.is_empty()).then(|| {
            format!(
                "Until OpenCode is next started, this session and no other may {what}, \
                unless your settings deny it."
            )
        });
        let always = if is_any { Vec::new() } else { suggested.clone() };
        let request = Request { id, session, ask: call.to_ask(&subjects, always, reach) };
        Self { request, tool: call.name.to_owned(), subjects, suggested }
    }
}

/// The answer to a permission request, whose key is all that the versions differ in.
pub(super) fn reply(verdict: &Verdict, key: &str) -> Value {
    match verdict {
        Verdict::Allow { .. } => json!({ key: "once" }),
        Verdict::Deny { reason: Some(reason) } => json!({ key: "reject", "message": reason }),
        Verdict::Deny { reason: None } | Verdict::Answers(_) => json!({ key: "reject" }),
    }
}

/// A command that was aborted or exited with an error is `completed` all the same.
pub(super) fn tool_state(state: &Value) -> ToolState {
    match state["status"].as_str() {
        Some("completed") if state["metadata"].get("exit").is_none_or(|it| *it == 0) => {
            ToolState::Done
        }
        Some("completed" | "error") => ToolState::Failed,
        _ => ToolState::Running,
    }
}

/// Whether to add the MCP server, given the status of the one that has its name.
pub(super) fn wants_stash(status: &Value) -> bool {
    !matches!(status["status"].as_str(), Some("connected" | "pending" | "disabled"))
}

pub(super) fn is_question(request: &Request) -> bool {
    matches!(request.ask, Ask::Question { .. })
}
