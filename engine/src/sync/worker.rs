//! Syncing in the background, so that the network never makes a caller fail or hang.
//!
//! Each stash has at most one worker in a process. Callers ask it and wait a short while for a
//! pass that began after they asked; those who ask meanwhile share the next one.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::pass::Mode;
use super::retry::Retry;
use super::syncer::Syncer;
use crate::model::{RemoteErrorKind, SyncOptions};

/// The longest that a caller waits for a sync.
const PATIENCE: Duration = Duration::from_secs(3);

/// What callers and the worker tell each other.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests(watch::Sender<State>);

#[derive(Debug, Default)]
struct State {
    /// How many requests there have been, and how many of them `last` answers.
    requests: u64,
    answered: u64,
    last: SyncAnswer,
    has_worker: bool,
    /// Since when the worker has been trying to give an answer.
    busy_since: Option<Instant>,
    is_backing_off: bool,
}

/// What came of requesting a sync.
#[derive(Clone, Debug, Default)]
pub(crate) struct SyncAnswer {
    /// The remote has everything that was here when the request came.
    pub(crate) is_synced: bool,
    pub(crate) error: Option<String>,
}

impl SyncAnswer {
    fn failure(cause: impl ToString) -> Self {
        Self { is_synced: false, error: Some(cause.to_string()) }
    }
}

impl Syncer {
    /// Has a sync run soon, and returns the number of this request.
    pub(crate) fn request_sync(&self) -> u64 {
        let (mut number, mut needs_worker) = (0, false);
        self.requests.0.send_modify(|state| {
            state.requests += 1;
            number = state.requests;
            needs_worker = !std::mem::replace(&mut state.has_worker, true);
        });
        if needs_worker {
            tokio::spawn(Worker { syncer: self.clone(), is_done: false }.run());
        }
        number
    }

    /// Requests a sync and waits for it, though not for long, and not at all while the remote is
    /// known to be failing or slow.
    pub(crate) async fn sync_briefly(&self) -> SyncAnswer {
        let number = self.request_sync();
        let mut state = self.requests.0.subscribe();
        let is_slow = state.borrow().busy_since.is_some_and(|since| since.elapsed() >= PATIENCE);
        let answer = state.wait_for(|state| state.answered >= number || state.is_backing_off);
        match timeout(if is_slow { Duration::ZERO } else { PATIENCE }, answer).await {
            Ok(Ok(state)) => state.last.clone(),
            _ => SyncAnswer::failure(
                "The remote is slow to answer; the sync goes on in the background",
            ),
        }
    }
}

struct Worker {
    syncer: Syncer,
    is_done: bool,
}

impl Worker {
    async fn run(mut self) {
        let (env, state) = (self.syncer.replica.env().clone(), self.syncer.requests.0.clone());
        let mut retry = Retry::default();
        while !self.is_done {
            let mut number = 0;
            state.send_modify(|state| {
                number = state.requests;
                state.is_backing_off = false;
                state.busy_since.get_or_insert_with(Instant::now);
            });
            let options = SyncOptions::default();
            match self.syncer.attempt(Mode::Paced, &options, Default::default()).await {
                Ok(report) => {
                    let is_synced = report.deferred.is_none();
                    self.answer(number, SyncAnswer { is_synced, error: None }, false);
                    if let Some(wait) = report.deferred {
                        // A request still gets its pull while the push waits for the budget.
                        let mut requests = state.subscribe();
                        tokio::select! {
                            biased;
                            _ = requests.wait_for(|state| state.requests > number) => {}
                            () = env.clock.sleep(wait) => {}
                        }
                        retry = Retry::default();
                        continue;
                    }
                }
                Err(error) => {
                    let pause = retry.after(&error, env.entropy.next());
                    if pause.is_none() || error.remote_kind() != Some(RemoteErrorKind::LostRace) {
                        let advice =
                            error.remedy().map_or("", |_| "; the stash's status says what to do");
                        self.answer(
                            number,
                            SyncAnswer::failure(format!("{error}{advice}")),
                            pause.is_some(),
                        );
                    }
                    if let Some(pause) = pause {
                        env.clock.sleep(pause).await;
                        continue;
                    }
                }
            }
            retry = Retry::default();
            state.send_modify(|state| {
                state.has_worker = state.requests > number;
                self.is_done = !state.has_worker;
            });
        }
    }

    fn answer(&self, number: u64, answer: SyncAnswer, is_backing_off: bool) {
        self.syncer.requests.0.send_modify(|state| {
            // Only changes are logged, or a day offline would fill the log with one line.
            let stash = self.syncer.replica.name();
            match &answer.error {
                error if *error == state.last.error => {}
                Some(error) => tracing::warn!(%stash, error, "sync failed"),
                None => tracing::info!(%stash, "sync works again"),
            }
            (state.answered, state.last, state.busy_since) = (number, answer, None);
            state.is_backing_off = is_backing_off;
        });
    }
}

impl Drop for Worker {
    /// Lets the next request start another worker if this one panicked or its runtime ended.
    fn drop(&mut self) {
        if !self.is_done {
            self.syncer.requests.0.send_modify(|state| {
                (state.has_worker, state.is_backing_off, state.busy_since) = (false, false, None);
            });
        }
    }
}
