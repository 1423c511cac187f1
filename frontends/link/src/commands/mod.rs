//! Carrying out what the hub asks, within the listed projects.

mod conflicts;
mod ledger;
mod stashes;

use std::sync::Arc;

use stash_engine::Home;
use stash_relay::RefusalKind::{Conflict, Forbidden, Invalid, NotFound, Unavailable};
use stash_relay::{Ask, Command, Outcome, Status, Up};
use tokio::sync::{Mutex, Semaphore, mpsc, watch};

use self::ledger::Ledger;
use self::stashes::{Stashes, refusal};
use crate::agent::{Agent, Listing, MAX_TEXT, Mcp, Presence, Verdict};
use crate::{Answer, ship};

/// How many commands may be under way.
const MAX_COMMANDS: usize = 64;
const MAX_ID: usize = 512;

pub(crate) struct Desk {
    projects: Arc<[String]>,
    presence: watch::Receiver<Presence>,
    mcp: Option<Mcp>,
    ledger: Ledger,
    stashes: Stashes,
    room: Arc<Semaphore>,
    shipping: Mutex<()>,
}

impl Desk {
    pub(crate) async fn open(
        home: &Home,
        projects: Arc<[String]>,
        presence: watch::Receiver<Presence>,
        mcp: Option<Mcp>,
    ) -> Arc<Self> {
        let (ledger, stashes) = (Ledger::open(home).await, Stashes::new(home));
        let room = Arc::new(Semaphore::new(MAX_COMMANDS));
        Arc::new(Self { projects, presence, mcp, ledger, stashes, room, shipping: Mutex::new(()) })
    }

    /// Starts on a command, which runs to its end even if the connection does not.
    pub(crate) fn take(self: &Arc<Self>, id: String, command: Command, frames: mpsc::Sender<Up>) {
        let Ok(place) = self.room.clone().try_acquire_owned() else {
            let result = Err(Unavailable.because("The machine has too many commands under way"));
            frames.try_send(Up::Reply { id, result }).ok();
            return;
        };
        let desk = self.clone();
        tokio::spawn(async move {
            let result = match command {
                _ if id.len() > MAX_ID => Err(Invalid.because("The command's id is too long")),
                _ if only_reads(&command) => desk.perform(command).await,
                _ => desk.ledger.once(&id, desk.perform(command)).await,
            };
            frames.send(Up::Reply { id, result }).await.ok();
            drop(place);
        });
    }

    async fn perform(&self, command: Command) -> Answer {
        let stashes = &self.stashes;
        match command {
            Command::CreateSession { project } => self.create(&project).await,
            Command::Prompt { session, text } => self.prompt(&session, &text).await,
            Command::Abort { session } => {
                let (agent, session) = self.session(&session).await?;
                agent.api.abort(&session).await.map(|()| Outcome::Done)
            }
            Command::Approve { session, request, always } => {
                self.settle(&session, &request, Verdict::Allow { always }).await
            }
            Command::Deny { session, request, reason } => {
                let reason = reason.filter(|reason| !reason.trim().is_empty());
                self.settle(&session, &request, Verdict::Deny { reason }).await
            }
            Command::Answer { session, request, answers } => {
                self.settle(&session, &request, Verdict::Answers(answers)).await
            }
            Command::Diff { session } => ship::diff(&self.session(&session).await?.1.project).await,
            Command::Ship { session, digest, message, push } => {
                let project = self.session(&session).await?.1.project;
                let _one_at_a_time = self.shipping.lock().await;
                ship::ship(&project, &digest, &message, push).await
            }
            Command::ListStashes => stashes.names().await.map_err(refusal),
            Command::ListFiles { stash, path } => {
                stashes.list(&stash, &path).await.map_err(refusal)
            }
            Command::ReadFile { stash, path } => stashes.read(&stash, &path).await.map_err(refusal),
            Command::Search { stash, query } => {
                stashes.search(&stash, &query).await.map_err(refusal)
            }
            Command::WriteFile { stash, path, content, base } => {
                stashes.write(&stash, &path, content, base).await.map_err(refusal)
            }
            Command::ListConflicts { stash } => stashes.conflicts(&stash).await.map_err(refusal),
            Command::Resolve { stash, path, id, keep } => {
                stashes.resolve(&stash, &path, id, keep).await
            }
            Command::Unknown => Err(Invalid.because("This machine knows no such command")),
        }
    }

    async fn create(&self, project: &str) -> Answer {
        if !self.projects.iter().any(|listed| listed == project) {
            return Err(Forbidden.because("That folder is not one of this machine's projects"));
        }
        let agent = self.agent()?;
        let listing = agent.api.create(project, agent.is_attached).await?;
        Ok(Outcome::Session { session: listing.to_session(Status::Idle, None) })
    }

    async fn prompt(&self, session: &str, text: &str) -> Answer {
        if text.trim().is_empty() {
            return Err(Invalid.because("The prompt is empty"));
        }
        let (agent, session) = self.session(session).await?;
        // Before each turn, since OpenCode forgets an added server whenever it reloads a project.
        if let Some(mcp) = &self.mcp
            && let Err(refusal) = agent.api.add_stash(&session.project, mcp).await
        {
            tracing::warn!(problem = refusal.message, "cannot give the agent the stashes");
        }
        agent.api.prompt(&session, text).await.map(|()| Outcome::Done)
    }

    async fn settle(&self, session: &str, id: &str, verdict: Verdict) -> Answer {
        let settled = || Conflict.because("That request has already been settled");
        let (agent, session) = self.session(session).await?;
        let mut open = agent.requests(&session.project).await?.into_iter();
        let (_, request) =
            open.find(|(root, it)| *root == session.id && it.id == id).ok_or_else(settled)?;
        check_fit(&request.ask, &verdict).map_err(|reason| Invalid.because(reason))?;
        match agent.api.settle(&session.project, &request, verdict).await {
            Err(refusal) if matches!(refusal.kind, NotFound | Conflict) => Err(settled()),
            other => other.map(|()| Outcome::Done),
        }
    }

    fn agent(&self) -> Answer<Arc<Agent>> {
        let Presence { agent, health, .. } = self.presence.borrow().clone();
        agent.ok_or_else(|| {
            Unavailable.because(health.problem.as_deref().unwrap_or("OpenCode is starting"))
        })
    }

    /// A session outside the projects is refused just as one that does not exist is.
    async fn session(&self, id: &str) -> Answer<(Arc<Agent>, Listing)> {
        let agent = self.agent()?;
        // Nothing has been done yet, so the command may be sent again.
        let found = agent.find(id).await.map_err(|refusal| Unavailable.because(refusal.message))?;
        let listing = found.filter(Listing::is_shown);
        Ok((agent, listing.ok_or_else(|| NotFound.because("This machine has no such session"))?))
    }
}

fn only_reads(command: &Command) -> bool {
    matches!(
        command,
        Command::Diff { .. }
            | Command::ListStashes
            | Command::ListFiles { .. }
            | Command::ReadFile { .. }
            | Command::Search { .. }
            | Command::ListConflicts { .. }
            | Command::Unknown
    )
}

fn check_fit(ask: &Ask, verdict: &Verdict) -> Result<(), &'static str> {
    match (ask, verdict) {
        (Ask::Permission { .. }, Verdict::Answers(_)) => Err("That request is not a question"),
        (Ask::Permission { action, detail, .. }, Verdict::Allow { .. })
            if action == "shell" && detail.len() > MAX_TEXT =>
        {
            Err("That command is too long to show whole, so it can only be denied")
        }
        (Ask::Question { .. }, Verdict::Allow { .. }) => Err("A question needs an answer"),
        (Ask::Question { questions }, Verdict::Answers(answers))
            if questions.len() != answers.len() =>
        {
            Err("There must be one list of answers for each question")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_was_cut_short_cannot_be_allowed() {
        let shell = |detail| Ask::Permission {
            action: "shell".into(),
            detail,
            diff: None,
            always: Vec::new(),
        };
        let (whole, cut) = (shell("a".repeat(MAX_TEXT)), shell("a".repeat(MAX_TEXT) + "…"));
        assert!(check_fit(&whole, &Verdict::Allow { always: false }).is_ok());
        assert!(check_fit(&cut, &Verdict::Allow { always: false }).is_err());
        assert!(check_fit(&cut, &Verdict::Deny { reason: None }).is_ok());
    }
}
