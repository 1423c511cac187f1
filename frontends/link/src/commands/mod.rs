//! Carrying out what the hub asks, within the listed projects.

mod conflicts;
mod ledger;
mod prompts;
mod shipments;
mod stashes;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use stash_engine::Home;
use stash_relay::RefusalKind::{Conflict, Failed, Forbidden, Invalid, NotFound, Unavailable};
use stash_relay::{Ask, Command, Outcome, Up};
use tokio::sync::{Semaphore, mpsc};

use self::ledger::Ledger;
use self::prompts::Prompts;
use self::shipments::Shipments;
use self::stashes::{Stashes, refusal};
use crate::Answer;
use crate::agent::{MAX_TEXT, Roster, Verdict};
use crate::held::Held;
use crate::ship::Order;

/// How many commands may be under way.
const MAX_COMMANDS: usize = 64;
const MAX_ID: usize = 512;

/// What outlasts a restart of the link, as the commands that are under way do.
pub(crate) struct Records {
    pub(crate) held: Arc<Held>,
    ledger: Ledger,
    shipments: Shipments,
}

pub(crate) struct Desk {
    projects: Arc<[String]>,
    roster: Roster,
    records: Arc<Records>,
    prompts: Arc<Prompts>,
    stashes: Stashes,
    room: Arc<Semaphore>,
}

impl Records {
    pub(crate) async fn open(home: &Home) -> Arc<Self> {
        let (held, ledger) = (Arc::new(Held::open(home).await), Ledger::open(home).await);
        Arc::new(Self { shipments: Shipments::new(held.clone()), held, ledger })
    }
}

impl Desk {
    /// Also gives the work of sending on queued prompts, which never ends.
    pub(crate) fn new(
        home: &Home,
        projects: Arc<[String]>,
        roster: Roster,
        records: Arc<Records>,
        second: Duration,
    ) -> (Arc<Self>, impl Future<Output = ()> + use<>) {
        records.held.pause_all();
        let (prompts, queues) = Prompts::new(roster.clone(), records.held.clone(), second);
        let (stashes, room) = (Stashes::new(home), Arc::new(Semaphore::new(MAX_COMMANDS)));
        (Arc::new(Self { projects, roster, records, prompts, stashes, room }), queues)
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
                _ => desk.records.ledger.once(&id, desk.perform(command)).await,
            };
            frames.send(Up::Reply { id, result }).await.ok();
            drop(place);
        });
    }

    async fn perform(&self, command: Command) -> Answer {
        let (Self { roster, prompts, stashes, .. }, shipments) = (self, &self.records.shipments);
        let done = |()| Outcome::Done;
        match command {
            Command::CreateSession { project, agent } => self.create(&project, agent).await,
            Command::Prompt { session, text, id } => {
                prompts.send(&session, id, text).await.map(done)
            }
            Command::Withdraw { session, prompt } => {
                prompts.withdraw(&session, &prompt).await.map(done)
            }
            Command::Resume { session } => prompts.resume(&session).await.map(done),
            Command::Abort { session, seen } => prompts.stop(&session, seen).await.map(done),
            Command::Configure { session, setting, value } => {
                let (agent, session) = roster.find(&session).await?;
                agent.configure(&session, &setting, &value).await.map(done)
            }
            Command::Refresh { session } => self.refresh(session).await.map(done),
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
            Command::Diff { session } => shipments.review(&roster.find(&session).await?.1).await,
            Command::Ship { session, digest, message, push, reviewed } => {
                let order = Order { digest, message: Some(message), push, reviewed };
                shipments.ship(&roster.find(&session).await?.1, order).await
            }
            Command::Push { session, digest, reviewed } => {
                let order = Order { digest, message: None, push: true, reviewed };
                shipments.ship(&roster.find(&session).await?.1, order).await
            }
            Command::Dismiss { session } => shipments.dismiss(&session).await.map(done),
            Command::ListStashes => stashes.names().await.map_err(refusal),
            Command::ListFiles { stash, path } => {
                stashes.list(&stash, &path).await.map_err(refusal)
            }
            Command::ReadFile { stash, path, version, unless } => {
                stashes.read(&stash, &path, version, unless).await.map_err(refusal)
            }
            Command::ReadBytes { stash, path } => stashes.bytes(&stash, &path).await,
            Command::FindTargets { stash, path, links } => {
                stashes.targets(&stash, &path, links).await.map_err(refusal)
            }
            Command::Search { stash, query } => {
                stashes.search(&stash, query).await.map_err(refusal)
            }
            Command::WriteFile { stash, path, content, base } => {
                stashes.write(&stash, &path, content, base).await.map_err(refusal)
            }
            Command::ListConflicts { stash } => stashes.conflicts(&stash).await.map_err(refusal),
            Command::Resolve { stash, path, id, keep } => {
                stashes.resolve(&stash, &path, id, keep).await
            }
            // A failure is remembered, so the command that this stands for is refused if it comes late.
            Command::Recall => Err(Failed.because("That was called off before it arrived")),
            Command::Unknown => Err(Invalid.because("This machine knows no such command")),
        }
    }

    async fn create(&self, project: &str, agent: Option<String>) -> Answer {
        if !self.projects.iter().any(|listed| listed == project) {
            return Err(Forbidden.because("That folder is not one of this machine's projects"));
        }
        let presence = match agent {
            Some(id) => self.roster.all().into_iter().find(|it| it.health.id == id),
            None => self.roster.best(),
        };
        let presence =
            presence.ok_or_else(|| NotFound.because("This machine has no such agent"))?;
        Ok(Outcome::Session { session: presence.reach()?.create(project).await?.into() })
    }

    async fn refresh(&self, session: Option<String>) -> Answer<()> {
        let Some(session) = session else {
            let agents = self.roster.all().into_iter().filter_map(|it| it.agent);
            // How each of them fares is in its health.
            join_all(agents.map(async |agent| agent.refresh(None).await)).await;
            return Ok(());
        };
        let (agent, session) = self.roster.find(&session).await?;
        agent.refresh(Some(&session)).await
    }

    async fn settle(&self, session: &str, id: &str, verdict: Verdict) -> Answer {
        let settled = || Conflict.because("That request has already been settled");
        let (agent, session) = self.roster.find(session).await?;
        let mut open = agent.requests(&session.project).await?.into_iter();
        let request =
            open.find(|it| it.session == session.id && it.id == id).ok_or_else(settled)?;
        check_fit(&request.ask, &verdict).map_err(|reason| Invalid.because(reason))?;
        match agent.settle(&session, id, verdict).await {
            Err(refusal) if matches!(refusal.kind, NotFound | Conflict) => Err(settled()),
            other => other.map(|()| Outcome::Done),
        }
    }
}

fn only_reads(command: &Command) -> bool {
    matches!(
        command,
        Command::Diff { .. }
            | Command::Refresh { .. }
            | Command::ListStashes
            | Command::ListFiles { .. }
            | Command::ReadFile { .. }
            | Command::ReadBytes { .. }
            | Command::FindTargets { .. }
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
            reach: None,
        };
        let (whole, cut) = (shell("a".repeat(MAX_TEXT)), shell("a".repeat(MAX_TEXT) + "…"));
        assert!(check_fit(&whole, &Verdict::Allow { always: false }).is_ok());
        assert!(check_fit(&cut, &Verdict::Allow { always: false }).is_err());
        assert!(check_fit(&cut, &Verdict::Deny { reason: None }).is_ok());
    }
}
