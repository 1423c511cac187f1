//! Keeping the hub's picture of one agent's sessions true.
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
use stash_relay::{AgentState, Request, Session, Up};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep};

use self::agenda::{Agenda, Task};
use self::drafts::Drafts;
use self::record::{GRACE, Record, Sight, TAIL};
pub(crate) use self::told::OpenRequests;
use self::told::Told;
use crate::Answer;
use crate::agent::{Agent, Event, MAX_MESSAGES, PartId, Presence, Seat};
use crate::backoff::Backoff;
use crate::held::Held;

/// How long a burst of hints is given to become one look.
const GATHER: Duration = Duration::from_millis(25);

/// A connection that the hub has welcomed, and what it then held.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub(crate) known: BTreeMap<String, u64>,
    pub(crate) frames: mpsc::Sender<Up>,
}

/// What the followers of all the agents share.
pub(crate) struct Shared {
    pub(crate) projects: Arc<[String]>,
    pub(crate) held: Arc<Held>,
    pub(crate) requests: OpenRequests,
    /// Asks for a check of the health of an agent whose events have stopped.
    pub(crate) doubt: Notify,
    pub(crate) second: Duration,
}

pub(crate) struct Follower<'a> {
    seat: Seat,
    shared: &'a Shared,
    outlets: mpsc::UnboundedReceiver<Outlet>,
    agenda: Agenda,
    drafts: Drafts,
    /// By session, until its turn is seen to be over.
    failures: HashMap<String, String>,
    told: Told,
}

impl<'a> Follower<'a> {
    /// Also gives where to send it each new connection.
    pub(crate) fn new(seat: Seat, shared: &'a Shared) -> (Self, mpsc::UnboundedSender<Outlet>) {
        let (agenda, drafts, failures, told) = Default::default();
        let (sender, outlets) = mpsc::unbounded_channel();
        (Self { seat, shared, outlets, agenda, drafts, failures, told }, sender)
    }

    /// Never returns.
    pub(crate) async fn run(mut self) {
        let seat = self.seat.clone();
        loop {
            let Presence { agent, health, .. } = seat.presence();
            if let Some(agent) = agent {
                let is_other =
                    |it: &Presence| !it.agent.as_ref().is_some_and(|it| Arc::ptr_eq(it, &agent));
                tokio::select! {
                    () = self.follow(&*agent) => {}
                    () = seat.wait_for(is_other) => {}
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
                () = seat.wait_for(|it| it.agent.is_some() || it.health.state != health.state) => {}
            }
        }
    }

    fn greet(&mut self, Outlet { known, frames }: Outlet) {
        let own = known.into_iter().filter(|(id, _)| self.seat.owns(id));
        let sessions = own.map(|(id, updated)| (id, Record::known(updated))).collect();
        self.told = Told { frames: Some(frames), sessions, ..Told::default() };
        self.agenda.plan(Task::Survey, Duration::ZERO);
    }

    /// Closes whatever was waiting on an agent that has gone.
    async fn abandon(&mut self) {
        let name = self.seat.presence().health.name;
        self.told.requests(BTreeMap::new());
        for (id, record) in &mut self.told.sessions {
            self.told.unsent.extend(record.abandon(id, &name));
        }
        self.flush().await;
    }

    async fn flush(&mut self) {
        self.told.flush(&self.seat.presence().health.id, &self.shared.requests).await;
    }

    async fn follow(&mut self, agent: &dyn Agent) {
        let mut backoff = Backoff::new(self.shared.second / 4);
        loop {
            self.drafts.interrupt();
            let Err(refusal) = self.listen(agent).await;
            tracing::debug!(problem = refusal.message, "lost the agent's events");
            self.shared.doubt.notify_one();
            sleep(backoff.next()).await;
        }
    }

    async fn listen(&mut self, agent: &dyn Agent) -> Answer<Infallible> {
        // Opened first, so that whatever the survey misses is hinted at.
        let mut events = agent.events().await?;
        self.agenda.plan(Task::Survey, Duration::ZERO);
        let mut changes = self.shared.held.changes.subscribe();
        let (mut heard, mut backoff) = (Vec::new(), Backoff::new(self.shared.second));
        loop {
            self.flush().await;
            tokio::select! {
                Some(outlet) = self.outlets.recv() => self.greet(outlet),
                count = events.recv_many(&mut heard, usize::MAX) => {
                    if count == 0 {
                        return Err(Unavailable.because("The agent's events ended"));
                    }
                    // Some requests are settled by being read, and need not wait for the hub.
                    if heard.contains(&Event::Asked) && !self.told.is_connected() {
                        for project in self.shared.projects.iter() {
                            agent.requests(project).await.ok();
                        }
                    }
                    heard.drain(..).for_each(|event| self.hear(event));
                }
                change = changes.recv() => match change {
                    Ok(id) if self.seat.owns(&id) => self.hear(Event::Changed(id)),
                    Ok(_) => {}
                    Err(_) => self.agenda.plan(Task::Survey, Duration::ZERO),
                },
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
                if let Some(at) = self.drafts.extend(&id, &text) {
                    self.extend(id, at, text);
                }
                return;
            }
            Event::Grew(id, at, text) => {
                let session = id.session.clone();
                if self.extend(id, at, text) {
                    return;
                }
                session
            }
            Event::Filled(session) => {
                self.told.sessions.get_mut(&session).into_iter().for_each(Record::forget_messages);
                session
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

    /// Passes on streamed text, and says whether the hub had all that came before it.
    fn extend(&mut self, id: PartId, at: usize, text: String) -> bool {
        let record = self.told.sessions.get_mut(&id.session);
        let update = record.and_then(|record| record.extend(id, at, text));
        update.map(|update| self.told.unsent.push_back(update)).is_some()
    }

    async fn perform(&mut self, agent: &dyn Agent, task: Task) -> Answer<()> {
        match task {
            Task::Survey => self.survey(agent).await,
            Task::Requests => self.check_requests(agent).await,
            Task::Review(id) => self.look(agent, &id).await.map(drop),
            Task::Look(id) => {
                // The last event of a turn can come just before the agent stops counting as busy.
                if self.look(agent, &id).await? {
                    self.agenda.plan(Task::Review(id), self.shared.second / 2);
                }
                Ok(())
            }
        }
    }

    async fn survey(&mut self, agent: &dyn Agent) -> Answer<()> {
        // Even an unbroken stream may drop events.
        self.agenda.plan(Task::Survey, self.shared.second * 30);
        self.agenda.plan(Task::Requests, Duration::ZERO);
        self.agenda.backlog.clear();
        let (mut present, mut outcome) = (BTreeSet::new(), Ok(()));
        for project in self.shared.projects.iter() {
            match tokio::try_join!(agent.sessions(project), agent.busy(project)) {
                Ok((sessions, busy)) => {
                    for session in sessions {
                        let session = self.shared.held.onto(session);
                        self.compare(&session, busy.contains(&session.id));
                        present.insert(session.id);
                    }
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

    fn compare(&mut self, listing: &Session, is_busy: bool) {
        let id = listing.id.clone();
        if is_busy {
            self.agenda.plan(Task::Review(id), Duration::ZERO);
        } else if !self.told.sessions.get(&id).is_some_and(|record| record.is_current(listing)) {
            self.agenda.backlog.push_back(id);
        }
    }

    /// Reports what has changed in a session, and says whether it is busy.
    async fn look(&mut self, agent: &dyn Agent, id: &str) -> Answer<bool> {
        // An abort closes requests without a word.
        if self.told.requests.as_ref().is_some_and(|open| !open.is_empty()) {
            self.agenda.plan(Task::Requests, Duration::ZERO);
        }
        let Some(listing) = agent.session(id).await? else {
            self.failures.remove(id);
            self.told.forget(id);
            return Ok(false);
        };
        // Read before the agent's state, since a prompt leaves the queue once its turn has begun.
        let listing = self.shared.held.onto(listing);
        // Asked on both sides of the reading, so that a turn which ends or begins during it is not
        // taken for one that crashed.
        let was_busy = agent.busy(&listing.project).await?.contains(id);
        let mut transcript = agent.transcript(&listing, TAIL).await?;
        if !self.told.sessions.get(id).unwrap_or(&Record::default()).is_covered_by(&transcript) {
            transcript = agent.transcript(&listing, MAX_MESSAGES).await?;
        }
        // A turn with another lined up behind it is not announced as finished.
        let is_lined_up = !listing.queued.is_empty() && !listing.paused;
        let is_busy = was_busy || is_lined_up || agent.busy(&listing.project).await?.contains(id);

        transcript.messages.iter_mut().for_each(|message| self.drafts.fill(id, message));
        let failure = if is_busy { None } else { self.failures.remove(id) };
        let record = self.told.sessions.entry(id.to_owned()).or_default();
        let agent = self.seat.presence().health.name;
        let mut sight = Sight { agent, listing, transcript, is_busy, failure };
        if record.awaits_ending(&sight, Instant::now()) {
            sight.is_busy = true;
            self.agenda.plan(Task::Review(id.to_owned()), GRACE);
        }
        self.told.unsent.extend(record.catch_up(sight));
        Ok(is_busy)
    }

    async fn check_requests(&mut self, agent: &dyn Agent) -> Answer<()> {
        let (mut open, mut outcome) = (self.told.requests.clone().unwrap_or_default(), Ok(()));
        for project in self.shared.projects.iter() {
            match self.requests_in(agent, project).await {
                Ok(requests) => drop(open.insert(project.clone(), requests)),
                Err(refusal) => outcome = Err(refusal),
            }
        }
        self.told.requests(open);
        outcome
    }

    async fn requests_in(&mut self, agent: &dyn Agent, project: &str) -> Answer<Vec<Request>> {
        let mut open = Vec::new();
        for request in agent.requests(project).await? {
            if !self.told.sessions.contains_key(&request.session) {
                self.look(agent, &request.session).await?;
            }
            if self.told.sessions.contains_key(&request.session) {
                open.push(request);
            }
        }
        Ok(open)
    }
}
