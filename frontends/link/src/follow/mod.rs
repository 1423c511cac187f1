//! Keeping the hub's picture of the agent's sessions true.
//!
//! The agent's events say only where to look. What is reported is always the difference between
//! what was read there and what the hub was told, so a gap of any kind is mended by looking again.

mod agenda;
mod drafts;
mod record;
mod told;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use stash_relay::RefusalKind::Unavailable;
use stash_relay::{AgentState, Request, Up};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep};

use self::agenda::{Agenda, Task};
use self::drafts::Drafts;
use self::record::{GRACE, Record, Sight, TAIL};
use self::told::Told;
use crate::Answer;
use crate::agent::{Agent, Event, Listing, Presence};
use crate::backoff::Backoff;

/// How many of a session's last messages are reported when the hub may lack any of them.
const MAX_MESSAGES: usize = 1000;

/// How long a burst of hints is given to become one look.
const GATHER: Duration = Duration::from_millis(25);

/// A connection that the hub has welcomed, and what it then held.
pub(crate) struct Outlet {
    pub(crate) known: BTreeMap<String, u64>,
    pub(crate) frames: mpsc::Sender<Up>,
}

pub(crate) struct Follower<'a> {
    outlets: mpsc::UnboundedReceiver<Outlet>,
    /// Asks for a check of the agent's health.
    doubt: &'a Notify,
    second: Duration,
    agenda: Agenda,
    drafts: Drafts,
    /// By session, until its turn is seen to be over.
    failures: HashMap<String, String>,
    told: Told,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(
        outlets: mpsc::UnboundedReceiver<Outlet>,
        doubt: &'a Notify,
        second: Duration,
    ) -> Self {
        let (agenda, drafts, failures, told) = Default::default();
        Self { outlets, doubt, second, agenda, drafts, failures, told }
    }

    /// Never returns.
    pub(crate) async fn run(mut self, mut presence: watch::Receiver<Presence>) {
        loop {
            let Presence { agent, health, .. } = presence.borrow_and_update().clone();
            if let Some(agent) = agent {
                let is_other =
                    |it: &Presence| !it.agent.as_ref().is_some_and(|it| Arc::ptr_eq(it, &agent));
                tokio::select! {
                    () = self.follow(&agent) => {}
                    () = async { drop(presence.wait_for(is_other).await) } => {}
                }
                self.abandon().await;
                continue;
            }
            // One that is only starting may be an attached one, whose requests are still open.
            if health.state == AgentState::Down {
                self.abandon().await;
            }
            tokio::select! {
                Some(outlet) = self.outlets.recv() => self.greet(outlet),
                Ok(()) = presence.changed() => {}
                else => return,
            }
        }
    }

    fn greet(&mut self, Outlet { known, frames }: Outlet) {
        let sessions =
            known.into_iter().map(|(id, updated)| (id, Record::known(updated))).collect();
        self.told = Told { frames: Some(frames), sessions, ..Told::default() };
        self.agenda.plan(Task::Survey, Duration::ZERO);
    }

    /// Closes whatever was waiting on an agent that has gone.
    async fn abandon(&mut self) {
        self.told.requests(BTreeMap::new());
        for (id, record) in &mut self.told.sessions {
            self.told.unsent.extend(record.abandon(id));
        }
        self.told.flush().await;
    }

    async fn follow(&mut self, agent: &Agent) {
        let mut backoff = Backoff::new(self.second / 4);
        loop {
            self.drafts.interrupt();
            let Err(refusal) = self.listen(agent).await;
            tracing::debug!(problem = refusal.message, "lost the agent's events");
            self.doubt.notify_one();
            sleep(backoff.next()).await;
        }
    }

    async fn listen(&mut self, agent: &Agent) -> Answer<Infallible> {
        // Opened first, so that whatever the survey misses is hinted at.
        let mut events = agent.api.events().await?;
        self.agenda.plan(Task::Survey, Duration::ZERO);
        let (mut heard, mut backoff) = (Vec::new(), Backoff::new(self.second));
        loop {
            self.told.flush().await;
            tokio::select! {
                Some(outlet) = self.outlets.recv() => self.greet(outlet),
                count = events.recv_many(&mut heard, usize::MAX) => {
                    if count == 0 {
                        return Err(Unavailable.because("OpenCode's events ended"));
                    }
                    heard.drain(..).for_each(|event| self.hear(event));
                }
                task = self.agenda.next(), if self.told.is_connected() => {
                    if let Err(refusal) = self.perform(agent, task).await {
                        tracing::warn!(problem = refusal.message, "cannot read the agent's state");
                        self.agenda.plan(Task::Survey, backoff.next());
                    }
                }
            }
        }
    }

    fn hear(&mut self, event: Event) {
        let session = match event {
            Event::Asked => return self.agenda.plan(Task::Requests, GATHER),
            Event::Text(id, text) => {
                let at = self.drafts.extend(&id, &text);
                if let (Some(at), Some(record)) = (at, self.told.sessions.get_mut(&id.session)) {
                    self.told.unsent.extend(record.extend(id, at, text));
                }
                return;
            }
            Event::Began(id) => {
                self.drafts.begin(id.clone());
                id.session
            }
            Event::Ended(id) => {
                self.drafts.end(&id);
                id.session
            }
            Event::Failed { session, error } => {
                self.failures.entry(session.clone()).or_insert(error);
                session
            }
            Event::Changed(session) => session,
        };
        self.agenda.plan(Task::Look(session), GATHER);
    }

    async fn perform(&mut self, agent: &Agent, task: Task) -> Answer<()> {
        match task {
            Task::Survey => self.survey(agent).await,
            Task::Requests => self.check_requests(agent).await,
            Task::Review(id) => self.look(agent, &id).await.map(drop),
            Task::Look(id) => {
                // The last event of a turn can come just before the agent stops counting as busy.
                if self.look(agent, &id).await? {
                    self.agenda.plan(Task::Review(id), self.second / 2);
                }
                Ok(())
            }
        }
    }

    async fn survey(&mut self, agent: &Agent) -> Answer<()> {
        // Even an unbroken stream may drop events.
        self.agenda.plan(Task::Survey, self.second * 30);
        self.agenda.plan(Task::Requests, Duration::ZERO);
        self.agenda.backlog.clear();
        let (mut present, mut outcome) = (BTreeSet::new(), Ok(()));
        for project in agent.projects.iter() {
            match tokio::try_join!(agent.api.sessions(project), agent.api.busy(project)) {
                Ok((mut listings, busy)) => {
                    listings.retain(|it| it.is_shown() && it.project == *project);
                    listings.iter().for_each(|it| self.compare(it, busy.contains(&it.id)));
                    present.extend(listings.into_iter().map(|listing| listing.id));
                }
                Err(refusal) => outcome = Err(refusal),
            }
        }
        // A session is gone only if every project could say so.
        outcome?;
        let gone = self.told.sessions.keys().filter(|id| !present.contains(*id)).cloned();
        gone.collect::<Vec<_>>().iter().for_each(|id| self.told.forget(id));
        Ok(())
    }

    fn compare(&mut self, listing: &Listing, is_busy: bool) {
        let id = listing.id.clone();
        if is_busy {
            self.agenda.plan(Task::Review(id), Duration::ZERO);
        } else if !self.told.sessions.get(&id).is_some_and(|record| record.is_current(listing)) {
            self.agenda.backlog.push_back(id);
        }
    }

    /// Reports what has changed in a session, and says whether it is busy.
    async fn look(&mut self, agent: &Agent, id: &str) -> Answer<bool> {
        // An abort closes requests without a word.
        if self.told.requests.as_ref().is_some_and(|open| !open.is_empty()) {
            self.agenda.plan(Task::Requests, Duration::ZERO);
        }
        let Some(listing) = agent.find(id).await?.filter(Listing::is_shown) else {
            self.failures.remove(id);
            self.told.forget(id);
            return Ok(false);
        };
        // Asked on both sides of the reading, so that a turn which ends or begins during it is not
        // taken for one that crashed.
        let was_busy = agent.api.busy(&listing.project).await?.contains(id);
        let mut transcript = agent.api.transcript(&listing, TAIL).await?;
        if !self.told.sessions.get(id).unwrap_or(&Record::default()).is_covered_by(&transcript) {
            transcript = agent.api.transcript(&listing, MAX_MESSAGES).await?;
        }
        let is_busy = was_busy || agent.api.busy(&listing.project).await?.contains(id);

        transcript.messages.iter_mut().for_each(|message| self.drafts.fill(id, message));
        let failure = if is_busy { None } else { self.failures.remove(id) };
        let record = self.told.sessions.entry(id.to_owned()).or_default();
        let mut sight = Sight { listing, transcript, is_busy, failure };
        if record.awaits_ending(&sight, Instant::now()) {
            sight.is_busy = true;
            self.agenda.plan(Task::Review(id.to_owned()), GRACE);
        }
        self.told.unsent.extend(record.catch_up(sight));
        Ok(is_busy)
    }

    async fn check_requests(&mut self, agent: &Agent) -> Answer<()> {
        let (mut open, mut outcome) = (self.told.requests.clone().unwrap_or_default(), Ok(()));
        for project in agent.projects.iter() {
            match self.requests_in(agent, project).await {
                Ok(requests) => drop(open.insert(project.clone(), requests)),
                Err(refusal) => outcome = Err(refusal),
            }
        }
        self.told.requests(open);
        outcome
    }

    async fn requests_in(&mut self, agent: &Agent, project: &str) -> Answer<Vec<Request>> {
        let mut open = Vec::new();
        for (session, request) in agent.requests(project).await? {
            if !self.told.sessions.contains_key(&session) {
                self.look(agent, &session).await?;
            }
            if self.told.sessions.contains_key(&session) {
                open.push(Request { session, ..request });
            }
        }
        Ok(open)
    }
}
