//! An agent that speaks the Agent Client Protocol on its standard input and output.
//!
//! Such an agent only says what happens. The link keeps each session's state, so that it can be read
//! at any time, and with no process running.

mod call;
mod catalog;
mod connection;
mod incoming;
mod listing;
mod log;
mod opening;
mod permission;
mod sessions;
mod settings;
mod supervisor;
mod turn;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use stash_engine::Home;
use stash_relay::RefusalKind::{Failed, Invalid, NotFound, Unavailable};
use stash_relay::{AgentState, Refusal, Request, Session};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

pub(crate) use self::catalog::Spec;
use self::connection::{Connection, Failure};
use self::sessions::{Conversation, Sessions};
use self::supervisor::{Caller, Supervisor};
use crate::Answer;
use crate::agent::present;
use crate::agent::{Agent, Events, Mcp, Seat, Transcript, Verdict};
use crate::locks::Locks;

/// What an agent is given by the link that runs it.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub(crate) home: &'a Home,
    pub(crate) projects: &'a Arc<[String]>,
    pub(crate) mcp: &'a Mcp,
    /// Where programs are looked for.
    pub(crate) path: &'a OsStr,
    pub(crate) second: Duration,
}

struct Acp {
    this: Weak<Self>,
    spec: Spec,
    seat: Seat,
    projects: Arc<[String]>,
    mcp: Mcp,
    second: Duration,
    sessions: Sessions,
    callers: mpsc::UnboundedSender<Caller>,
    /// By session.
    opening: Locks,
    /// When its sessions were last listed, if it can list them.
    listed: Mutex<Option<Instant>>,
}

/// Offers the agent in its seat, and never returns. Dropping the future ends its process.
pub(crate) async fn run(spec: &Spec, seat: Seat, host: Host<'_>) {
    let (sessions, (sender, callers)) =
        (Sessions::open(host.home, &spec.id).await, mpsc::unbounded_channel());
    let agent = Arc::new_cyclic(|this| Acp {
        this: this.clone(),
        spec: spec.clone(),
        seat: seat.clone(),
        projects: host.projects.clone(),
        mcp: host.mcp.clone(),
        second: host.second,
        sessions,
        callers: sender,
        opening: Locks::default(),
        listed: Mutex::new(None),
    });
    let _offer = seat.offer(agent.clone());
    let keep_saved = async {
        loop {
            sleep(host.second * 2).await;
            agent.sessions.save().await;
        }
    };
    tokio::join!(Supervisor { agent: agent.clone(), callers, path: host.path }.run(), keep_saved);
}

impl Acp {
    fn shared(&self) -> Answer<Arc<Self>> {
        self.this.upgrade().ok_or_else(stopping)
    }

    /// The running process, which is started if there is none.
    async fn connect(&self) -> Answer<Arc<Connection>> {
        let (caller, answer) = oneshot::channel();
        self.callers.send(caller).ok();
        answer.await.map_err(|_| stopping())?.map_err(|problem| Invalid.because(problem))
    }

    fn refusal(&self, failure: Failure) -> Refusal {
        let name = &self.spec.name;
        match failure {
            Failure::SignedOut => {
                self.note_sign_in(false);
                Invalid.because(self.signed_out())
            }
            Failure::Declined(said) => Failed.because(format!("{name} said: {said}")),
            Failure::Gone(how) => Failed.because(format!("{name} {how}")),
        }
    }

    fn signed_out(&self) -> String {
        let remedy = self.spec.known.map_or("sign in to it on the machine", |known| known.sign_in);
        format!("{} is not signed in; {remedy}", self.spec.name)
    }

    fn is_signed_out(&self) -> bool {
        self.seat.presence().health.problem == Some(self.signed_out())
    }

    fn note_sign_in(&self, is_signed_in: bool) {
        match is_signed_in {
            true if self.is_signed_out() => self.seat.report(AgentState::Healthy, None),
            true => {}
            false => self.seat.report(AgentState::Down, Some(self.signed_out())),
        }
    }
}

#[async_trait]
impl Agent for Acp {
    async fn events(&self) -> Answer<Events> {
        Ok(self.sessions.events())
    }

    async fn sessions(&self, project: &str) -> Answer<Vec<Session>> {
        Ok(self.sessions.gather(project, shown))
    }

    async fn session(&self, id: &str) -> Answer<Option<Session>> {
        Ok(self.sessions.look(id, shown).ok().filter(|it| self.projects.contains(&it.project)))
    }

    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>> {
        let busy = |it: &Conversation| it.turn.as_ref().map(|_| it.head.session.id.clone());
        Ok(self.sessions.gather(project, busy).into_iter().flatten().collect())
    }

    async fn transcript(&self, Session { id, .. }: &Session, limit: usize) -> Answer<Transcript> {
        let held = || self.sessions.look(id, |it| it.log.as_ref().map(|log| log.transcript(limit)));
        if let Some(transcript) = held()? {
            return Ok(transcript);
        }
        let stored = self.sessions.stored_log(id, &self.spec.name).await?;
        // A turn may have begun meanwhile.
        Ok(held()?.unwrap_or_else(|| stored.transcript(limit)))
    }

    async fn requests(&self, project: &str) -> Answer<Vec<Request>> {
        let open = |it: &Conversation| {
            Vec::from_iter(
                it.permissions.iter().filter(|it| !it.is_withdrawn()).map(|it| it.request.clone()),
            )
        };
        let mut all = self.sessions.gather(project, open).concat();
        all.sort_by(|one, other| one.session.cmp(&other.session));
        Ok(all)
    }

    async fn create(&self, project: &str) -> Answer<Session> {
        self.sessions.look(&self.start(project).await?, shown)
    }

    async fn prompt(&self, session: &Session, text: &str) -> Answer<()> {
        self.shared()?.begin_turn(&session.id, text).await
    }

    async fn abort(&self, session: &Session) -> Answer<()> {
        self.sessions.change(&session.id, |it| {
            it.interrupt(None);
            it.permissions.clear();
        })
    }

    /// The protocol has no place for a reason, and agents differ in whether they go on after a
    /// denial. So each denial ends the turn, and a reason is the next prompt.
    async fn settle(&self, session: &Session, id: &str, verdict: Verdict) -> Answer<()> {
        self.sessions.change(&session.id, |it| {
            let at = it.permissions.iter().position(|it| it.request.id == id);
            let at = at.ok_or_else(|| NotFound.because("No such request"))?;
            if let Verdict::Deny { reason } = &verdict {
                it.interrupt(reason.clone());
            }
            it.permissions[at].answer(&verdict)?;
            it.permissions
                .retain(|it| !it.is_withdrawn() && matches!(verdict, Verdict::Allow { .. }));
            Ok(())
        })?
    }

    async fn configure(&self, session: &Session, setting: &str, value: &str) -> Answer<()> {
        let connection = self.shared()?.open(session.id.clone()).await?;
        self.set(&session.id, &connection, setting, value).await?;
        self.sessions.save().await;
        Ok(())
    }

    async fn refresh(&self, session: Option<&Session>) -> Answer<()> {
        match session {
            Some(Session { id, .. }) if self.sessions.look(id, |it| it.head.is_behind)? => {
                self.shared()?.open(id.clone()).await?;
            }
            None if self.is_signed_out()
                || self.listed.lock().is_some_and(|at| at.elapsed() > self.second * 30) =>
            {
                self.list(&*self.connect().await?).await;
            }
            _ => {}
        }
        Ok(())
    }
}

fn shown(conversation: &Conversation) -> Session {
    let session = conversation.head.session.clone();
    Session {
        title: present::title(Some(session.title.clone()).filter(|it| !it.is_empty())),
        ..session
    }
}

fn stopping() -> Refusal {
    Unavailable.because("Stash is stopping on the machine")
}
