//! The machine's agents, and how each is doing.

use std::sync::Arc;

use stash_relay::RefusalKind::{NotFound, Unavailable};
use stash_relay::{AgentHealth, AgentState, Health, Session};
use tokio::sync::watch;

use super::Agent;
use crate::Answer;

/// How an agent is doing, and the way to it.
#[derive(Clone, Default)]
pub(crate) struct Presence {
    pub(crate) health: AgentHealth,
    /// Whether it is neither on the machine nor named in the settings.
    pub(crate) is_missing: bool,
    /// `None` while its sessions cannot be read.
    pub(crate) agent: Option<Arc<dyn Agent>>,
    pub(crate) pid: Option<u32>,
}

#[derive(Clone, Default)]
pub(crate) struct Roster(watch::Sender<Vec<Presence>>);

/// One agent's place in the roster.
#[derive(Clone)]
pub(crate) struct Seat {
    roster: Roster,
    index: usize,
}

impl Presence {
    pub(crate) fn reach(self) -> Answer<Arc<dyn Agent>> {
        let starting = format!("{} is starting", self.health.name);
        self.agent.ok_or_else(|| Unavailable.because(self.health.problem.unwrap_or(starting)))
    }
}

impl Roster {
    pub(crate) fn add(&self, id: &str, name: &str) -> Seat {
        let health = AgentHealth { id: id.into(), name: name.into(), ..AgentHealth::default() };
        let index = self.0.borrow().len();
        self.0.send_modify(|all| all.push(Presence { health, ..Presence::default() }));
        Seat { roster: self.clone(), index }
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Vec<Presence>> {
        self.0.subscribe()
    }

    pub(crate) fn all(&self) -> Vec<Presence> {
        self.0.borrow().clone()
    }

    /// The first of the installed agents that are doing best.
    pub(crate) fn best(&self) -> Option<Presence> {
        self.all().into_iter().filter(|it| !it.is_missing).min_by_key(|it| it.health.state)
    }

    /// A session's id begins with its agent's and a colon, but for those of the first agent.
    pub(crate) fn seat_of(&self, session: &str) -> Seat {
        let prefix = session.split_once(':').map(|(prefix, _)| prefix);
        let index = self.0.borrow().iter().position(|it| Some(&*it.health.id) == prefix);
        Seat { roster: self.clone(), index: index.unwrap_or(0) }
    }

    /// A session outside the projects is refused just as one that does not exist is.
    pub(crate) async fn find(&self, id: &str) -> Answer<(Arc<dyn Agent>, Session)> {
        let agent = self.seat_of(id).presence().reach()?;
        // Nothing has been done yet, so the command may be sent again.
        let found = agent.session(id).await.map_err(|it| Unavailable.because(it.message))?;
        Ok((agent, found.ok_or_else(|| NotFound.because("This machine has no such session"))?))
    }

    pub(crate) fn health(&self) -> Health {
        const NONE: &str = "No coding agent is installed; `stash remote status` lists them";
        let agents = self.all().into_iter().filter(|it| !it.is_missing).map(|it| it.health);
        let (state, version, problem) = match self.best() {
            Some(Presence { health, .. }) => (health.state, health.version, health.problem),
            None => (AgentState::Down, None, Some(NONE.to_owned())),
        };
        Health { state, version, problem, agents: agents.collect() }
    }
}

/// Takes an agent out of its seat when dropped. An agent that holds its own seat would otherwise
/// never be freed.
pub(crate) struct Offer(Seat);

impl Drop for Offer {
    fn drop(&mut self) {
        self.0.change(|it| it.agent = None);
    }
}

impl Seat {
    pub(crate) fn offer(&self, agent: Arc<dyn Agent>) -> Offer {
        self.change(|it| it.agent = Some(agent));
        Offer(self.clone())
    }

    pub(crate) fn presence(&self) -> Presence {
        self.roster.0.borrow()[self.index].clone()
    }

    pub(crate) fn owns(&self, session: &str) -> bool {
        self.roster.seat_of(session).index == self.index
    }

    pub(crate) async fn wait_for(&self, test: impl Fn(&Presence) -> bool) {
        drop(self.roster.changes().wait_for(|all| test(&all[self.index])).await);
    }

    /// Tells those who watch only if something they can see has changed.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Presence)) {
        let seen = |it: &Presence| (it.health.clone(), it.is_missing, it.pid, it.agent.is_some());
        self.roster.0.send_if_modified(|all| {
            let (before, presence) = (seen(&all[self.index]), &mut all[self.index]);
            change(presence);
            let AgentHealth { id, problem, .. } = &presence.health;
            if problem.is_some() && *problem != before.0.problem && !presence.is_missing {
                tracing::warn!(agent = id, problem, "an agent is in trouble");
            }
            seen(presence) != before
        });
    }

    pub(crate) fn report(&self, state: AgentState, problem: Option<String>) {
        self.change(|it| (it.health.state, it.health.problem) = (state, problem));
    }
}
