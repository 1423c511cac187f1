//! OpenCode as an agent, through its HTTP API.

mod api;
mod dialect;
mod events;
mod form;
mod process;
mod rules;
mod supervisor;
mod v1;
mod v2;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use stash_relay::RefusalKind::{Failed, Invalid, NotFound};
use stash_relay::{Request, Session};

use self::api::found;
use self::dialect::{Dialect, Listing, Waiting};
use self::rules::Profile;
pub(crate) use self::supervisor::{Source, Supervisor};
use crate::Answer;
use crate::agent::{Agent, Events, Mcp, Transcript, Verdict};

pub(crate) const ID: &str = "opencode";
pub(crate) const NAME: &str = "OpenCode";

/// How deeply subagents may nest before their requests are no longer traced to a session.
const MAX_DEPTH: usize = 16;

struct OpenCode {
    api: Box<dyn Dialect>,
    projects: Arc<[String]>,
    mcp: Mcp,
    /// By session and tool, the patterns that a phone has allowed for good. OpenCode's own "always"
    /// would hold for every session, and in version 1 it outranks a denial.
    allowed: Mutex<HashMap<(String, String), Vec<String>>>,
}

impl OpenCode {
    /// The session with this id, if it is in a listed project.
    async fn find(&self, id: &str) -> Answer<Option<Listing>> {
        let mut outcome = Ok(None);
        for project in self.projects.iter().filter(|_| is_id(id)) {
            match found(self.api.session(project, id).await) {
                Ok(Some(it)) => {
                    return Ok(self.projects.contains(&it.session.project).then_some(it));
                }
                Ok(None) => {}
                // One project whose folder has gone does not hide the others.
                Err(refusal) => outcome = Err(refusal),
            }
        }
        outcome
    }

    /// The id of the session that a subagent's was started from, however far back.
    async fn root_of(&self, mut session: Listing) -> Answer<Option<String>> {
        for _ in 0..MAX_DEPTH {
            let Some(parent) = &session.parent else { return Ok(Some(session.session.id)) };
            let Some(parent) = self.find(parent).await? else { break };
            session = parent;
        }
        Ok(None)
    }

    /// Settles the requests that need no person, and gives the others with their roots.
    async fn waiting(&self, project: &str) -> Answer<Vec<(String, Waiting)>> {
        let all = self.api.requests(project).await?;
        let profiles = if all.is_empty() { Vec::new() } else { self.api.profiles(project).await? };
        let mut open = Vec::new();
        for waiting in all {
            let Some(session) = self.find(&waiting.request.session).await? else { continue };
            let profile = Profile::among(&profiles, session.profile.as_deref());
            let Some(root) = self.root_of(session).await? else { continue };
            match self.foregone(&root, profile, &waiting) {
                Some(verdict) => {
                    found(self.api.settle(project, &waiting.request, verdict).await)?.unwrap_or(());
                }
                None => open.push((root, waiting)),
            }
        }
        Ok(open)
    }

    /// A session's rules to ask also reach its subagents, and any profile that it is switched to
    /// at the machine. So OpenCode can come to ask about what the user has denied.
    fn foregone(
        &self,
        root: &str,
        profile: Option<&Profile>,
        waiting: &Waiting,
    ) -> Option<Verdict> {
        let Waiting { tool, subjects, .. } = waiting;
        if subjects.iter().any(|subject| profile.is_some_and(|it| it.denies(tool, subject))) {
            return Some(Verdict::Deny {
                reason: Some("The user's settings deny this".to_owned()),
            });
        }
        let allowed = self.allowed.lock();
        let patterns = allowed.get(&(root.to_owned(), tool.clone()))?;
        let is_allowed = |subject: &String| patterns.iter().any(|it| rules::matches(it, subject));
        (!subjects.is_empty() && subjects.iter().all(is_allowed))
            .then_some(Verdict::Allow { always: false })
    }

    /// Before each turn, since OpenCode forgets an added server whenever it reloads a project.
    async fn add_stash(&self, project: &str) {
        let Some(url) = &self.mcp.url else { return };
        let headers = self.mcp.headers(ID);
        let config = json!({ "type": "remote", "url": url, "oauth": false, "headers": headers });
        if let Err(refusal) = self.api.add_stash(project, &config).await {
            tracing::warn!(problem = refusal.message, "cannot give OpenCode the stashes");
        }
    }
}

#[async_trait]
impl Agent for OpenCode {
    async fn events(&self) -> Answer<Events> {
        self.api.events().await
    }

    async fn sessions(&self, project: &str) -> Answer<Vec<Session>> {
        let shown = self.api.sessions(project).await?.into_iter().filter_map(Listing::shown);
        Ok(shown.filter(|session| session.project == project).collect())
    }

    async fn session(&self, id: &str) -> Answer<Option<Session>> {
        Ok(self.find(id).await?.and_then(Listing::shown))
    }

    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>> {
        self.api.busy(project).await
    }

    async fn transcript(&self, session: &Session, limit: usize) -> Answer<Transcript> {
        self.api.transcript(session, limit).await
    }

    async fn requests(&self, project: &str) -> Answer<Vec<Request>> {
        let open = self.waiting(project).await?.into_iter();
        Ok(open.map(|(session, waiting)| Request { session, ..waiting.request }).collect())
    }

    async fn create(&self, project: &str) -> Answer<Session> {
        let created = self.api.create(project).await?.shown();
        created.ok_or_else(|| Failed.because("OpenCode made a session that cannot be shown"))
    }

    async fn prompt(&self, session: &Session, text: &str) -> Answer<()> {
        let listing = self.api.session(&session.project, &session.id).await?;
        let profiles = self.api.profiles(&session.project).await?;
        let profile = Profile::among(&profiles, listing.profile.as_deref()).ok_or_else(|| {
            Invalid
                .because("OpenCode no longer has this session's agent; choose one at the machine")
        })?;
        let rules = rules::shortfall(&profiles, profile, &listing.rules, self.api.tools());
        if !rules.is_empty() {
            self.api.add_rules(&listing, &rules).await?;
        }
        self.add_stash(&session.project).await;
        self.api.prompt(&listing, text).await
    }

    async fn abort(&self, session: &Session) -> Answer<()> {
        self.api.abort(session).await
    }

    async fn settle(&self, session: &Session, id: &str, verdict: Verdict) -> Answer<()> {
        let mut open = self.waiting(&session.project).await?.into_iter();
        let wanted = open.find(|(root, it)| *root == session.id && it.request.id == id);
        let (root, waiting) = wanted.ok_or_else(|| NotFound.because("No such request"))?;
        if matches!(verdict, Verdict::Allow { always: true }) {
            self.allowed.lock().entry((root, waiting.tool)).or_default().extend(waiting.suggested);
            // The request now needs no person, so another task may be the one that settles it.
            return found(self.api.settle(&session.project, &waiting.request, verdict).await)
                .map(drop);
        }
        self.api.settle(&session.project, &waiting.request, verdict).await
    }

    async fn configure(&self, _: &Session, _: &str, _: &str) -> Answer<()> {
        Err(Invalid.because("OpenCode's settings are changed at the machine"))
    }

    /// Its sessions are always read as they are.
    async fn refresh(&self, _: Option<&Session>) -> Answer<()> {
        Ok(())
    }
}

/// Only a session's id may stand where a route has one, and not `status` or `..`.
fn is_id(text: &str) -> bool {
    text.starts_with("ses")
        && text.len() <= 200
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
