//! Giving a session its prompts one turn at a time, in order, and stopping the turn that was meant.
//!
//! Agents differ in what they make of a prompt during a turn: some hide it, and one ends the turn.
//! So none is sent one. It waits here, where a phone can see it and take it back.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use stash_relay::RefusalKind::{Conflict, Invalid};
use stash_relay::{Queued, Role, Session, Status};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::MAX_ID;
use crate::Answer;
use crate::agent::{Agent, MAX_MESSAGES, MAX_TEXT, Roster, Transcript};
use crate::held::Held;
use crate::locks::Locks;

const MAX_QUEUED: usize = 20;
/// How long an agent is given to show that a turn has begun or ended, and how often it is asked.
const SETTLING: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(25);

pub(super) struct Prompts {
    roster: Roster,
    held: Arc<Held>,
    /// By session.
    locks: Locks,
    /// The sessions whose queues are to be worked through.
    lined_up: mpsc::UnboundedSender<String>,
}

impl Prompts {
    /// Also gives the work of sending on what is queued.
    pub(super) fn new(
        roster: Roster,
        held: Arc<Held>,
        second: Duration,
    ) -> (Arc<Self>, impl Future<Output = ()> + use<>) {
        let (lined_up, mut sessions) = mpsc::unbounded_channel();
        let prompts = Arc::new(Self { roster, held, locks: Locks::default(), lined_up });
        let own = prompts.clone();
        let work = stream::poll_fn(move |context| sessions.poll_recv(context))
            .for_each_concurrent(None, move |id| own.clone().work_through(id, second / 4));
        (prompts, work)
    }

    /// A new prompt also ends a pause, and takes its turn after those that were typed before it.
    pub(super) async fn send(&self, session: &str, id: Option<String>, text: String) -> Answer<()> {
        if text.trim().is_empty() {
            return Err(Invalid.because("The prompt is empty"));
        }
        let _turn = self.locks.lock(session).await;
        let (agent, listing) = self.roster.find(session).await?;
        let before = self.held.get(session);
        if before.queued.is_empty() && !is_busy(&*agent, &listing).await? {
            return begin(&*agent, &listing, &text, async {}).await;
        }
        // A hub that gives no id could not show a queue either.
        let id = id
            .filter(|id| id.len() <= MAX_ID)
            .ok_or_else(|| Conflict.because("A turn is under way; send this when it has ended"))?;
        let bytes: usize = before.queued.iter().map(|it| it.text.len()).sum();
        if before.queued.len() >= MAX_QUEUED || bytes + text.len() > MAX_TEXT {
            return Err(Invalid.because("Too much is queued; send this when the turn has ended"));
        }
        if let Err(refusal) =
            self.held.change(session, |it| it.queued.push(Queued { id, text })).await
        {
            self.held.change(session, |it| drop(it.queued.pop())).await.ok();
            return Err(refusal);
        }
        if before.paused {
            // The prompt is in the queue, whatever becomes of the one before it.
            self.unpause(session).await.ok();
        } else if before.queued.is_empty() {
            self.lined_up.send(session.to_owned()).ok();
        }
        Ok(())
    }

    pub(super) async fn withdraw(&self, session: &str, prompt: &str) -> Answer<()> {
        let _turn = self.locks.lock(session).await;
        if !self.held.get(session).queued.iter().any(|it| it.id == prompt) {
            return Err(Conflict.because("That prompt has already gone to the agent"));
        }
        self.held.change(session, |it| it.queued.retain(|it| it.id != prompt)).await
    }

    pub(super) async fn resume(&self, session: &str) -> Answer<()> {
        let _turn = self.locks.lock(session).await;
        if self.held.get(session).paused { self.unpause(session).await } else { Ok(()) }
    }

    /// Does nothing to a turn whose prompt is later than the last message that the phone had `seen`.
    pub(super) async fn stop(&self, session: &str, seen: Option<u64>) -> Answer<()> {
        let _turn = self.locks.lock(session).await;
        let (agent, listing) = self.roster.find(session).await?;
        if let Some(seen) = seen {
            let Transcript { messages, .. } = agent.transcript(&listing, MAX_MESSAGES).await?;
            if messages
                .iter()
                .any(|it| it.role == Role::User && !it.parts.is_empty() && it.created > seen)
            {
                return Ok(());
            }
        }
        self.pause(session).await;
        agent.abort(&listing).await?;
        // Or a prompt that follows at once would be queued behind the turn, and paused by its end.
        until(|| async { is_busy(&*agent, &listing).await != Ok(true) }).await;
        Ok(())
    }

    async fn work_through(self: Arc<Self>, session: String, interval: Duration) {
        loop {
            sleep(interval).await;
            let _turn = self.locks.lock(&session).await;
            let entry = self.held.get(&session);
            if entry.paused || entry.queued.is_empty() {
                return;
            }
            if let Err(refusal) = self.advance(&session, false).await {
                tracing::warn!(problem = refusal.message, "cannot send on a queued prompt");
                self.pause(&session).await;
            }
        }
    }

    async fn pause(&self, session: &str) {
        // It holds whether or not it is stored, since every queue starts out paused.
        self.held.change(session, |it| it.paused = true).await.ok();
    }

    async fn unpause(&self, session: &str) -> Answer<()> {
        self.advance(session, true).await?;
        self.lined_up.send(session.to_owned()).ok();
        self.held.change(session, |it| it.paused = false).await
    }

    /// Sends the oldest prompt if no turn is under way. Unless a person has asked for that, the
    /// last turn must have ended well.
    async fn advance(&self, session: &str, is_asked_for: bool) -> Answer<()> {
        let (agent, listing) = self.roster.find(session).await?;
        let Some(next) = self.held.get(session).queued.into_iter().next() else { return Ok(()) };
        if is_busy(&*agent, &listing).await? {
            return Ok(());
        }
        if !is_asked_for && ending(&*agent, &listing).await? != Some(Status::Idle) {
            self.pause(session).await;
            return Ok(());
        }
        let take = self.held.change(session, |it| it.queued.retain(|it| it.id != next.id));
        begin(&*agent, &listing, &next.text, async { drop(take.await) }).await
    }
}

/// Returns once the turn shows, so that the next prompt finds the session busy. `accepted` is run
/// as soon as the agent has the prompt.
async fn begin(
    agent: &dyn Agent,
    session: &Session,
    text: &str,
    accepted: impl Future<Output = ()>,
) -> Answer<()> {
    let last = |it: &Transcript| it.messages.last().map(|message| message.id.clone());
    let before = last(&agent.transcript(session, 2).await?);
    agent.prompt(session, text).await?;
    accepted.await;
    let is_over = |it: Transcript| it.ending.is_some() && last(&it) != before;
    until(|| async {
        is_busy(agent, session).await != Ok(false)
            || agent.transcript(session, 2).await.is_ok_and(is_over)
    })
    .await;
    Ok(())
}

/// An agent can stop being busy a moment before it stores how the turn ended.
async fn ending(agent: &dyn Agent, session: &Session) -> Answer<Option<Status>> {
    let read = || async { Answer::Ok(agent.transcript(session, 2).await?.ending.map(|it| it.0)) };
    until(|| async { read().await != Ok(None) }).await;
    read().await
}

async fn is_busy(agent: &dyn Agent, session: &Session) -> Answer<bool> {
    Ok(agent.busy(&session.project).await?.contains(&session.id))
}

async fn until<F: Future<Output = bool>>(test: impl Fn() -> F) {
    let wait = async {
        while !test().await {
            sleep(POLL).await;
        }
    };
    timeout(SETTLING, wait).await.ok();
}
