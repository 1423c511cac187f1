//! Syncing in the background, so that the network never makes a caller fail or hang.
//!
//! Each stash has at most one worker in a process. Callers prompt it and wait a short while for a
//! pass that began after they asked; those who ask meanwhile share the next one.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::retry::Retry;
use super::{Mode, SyncOptions};
use crate::provider::{Context, Registry, Remote, RemoteErrorKind};
use crate::stash::Generation;
use crate::{Key, Result, Stash};

/// The longest that a caller waits for a sync.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub(crate) struct Driver {
    state: watch::Sender<State>,
    remote: Mutex<Option<(Key, Context, Remote)>>,
    /// The generation in which this process last checked the whole index against the documents.
    pub(super) swept: Mutex<Option<Generation>>,
}

#[derive(Debug, Default)]
struct State {
    /// How many prompts there have been, and how many of them `last` answers.
    prompts: u64,
    answered: u64,
    last: Prompted,
    has_worker: bool,
    /// Since when the worker has been trying to give an answer.
    busy_since: Option<Instant>,
    is_backing_off: bool,
}

/// What came of prompting a sync.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prompted {
    /// The remote has everything that was here when the prompt came.
    pub(crate) is_synced: bool,
    pub(crate) error: Option<String>,
}

impl Driver {
    /// Drops the remote, and with it any connection that it keeps open.
    pub(crate) fn disconnect(&self) {
        *self.remote.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub(super) fn remote(
        &self,
        key: &Key,
        context: Context,
        registry: &Registry,
    ) -> Result<Remote> {
        let mut slot = self.remote.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some((known, with, remote)) if known == key && with.same_as(&context) => {
                Ok(remote.clone())
            }
            _ => {
                let remote = registry.open(key, &context)?;
                *slot = Some((key.clone(), context, remote.clone()));
                Ok(remote)
            }
        }
    }
}

impl Stash {
    /// Has a sync run soon, and returns the number of this prompt.
    pub(crate) fn prompt_sync(&self) -> u64 {
        let (mut number, mut needs_worker) = (0, false);
        self.shared.driver.state.send_modify(|state| {
            state.prompts += 1;
            number = state.prompts;
            needs_worker = !std::mem::replace(&mut state.has_worker, true);
        });
        if needs_worker {
            tokio::spawn(Worker { stash: self.clone(), is_done: false }.run());
        }
        number
    }

    /// Prompts a sync and waits for it, though not for long, and not at all while the remote is
    /// known to be failing or slow.
    pub(crate) async fn sync_briefly(&self) -> Prompted {
        let number = self.prompt_sync();
        let mut state = self.shared.driver.state.subscribe();
        let is_slow = state.borrow().busy_since.is_some_and(|since| since.elapsed() >= PATIENCE);
        let answer = state.wait_for(|state| state.answered >= number || state.is_backing_off);
        match timeout(if is_slow { Duration::ZERO } else { PATIENCE }, answer).await {
            Ok(Ok(state)) => state.last.clone(),
            _ => Prompted {
                is_synced: false,
                error: Some(
                    "The remote is slow to answer; the sync goes on in the background".to_owned(),
                ),
            },
        }
    }
}

struct Worker {
    stash: Stash,
    is_done: bool,
}

impl Worker {
    async fn run(mut self) {
        let shared = self.stash.shared.clone();
        let (environment, state) = (&shared.environment, &shared.driver.state);
        let mut retry = Retry::default();
        while !self.is_done {
            let mut number = 0;
            state.send_modify(|state| {
                number = state.prompts;
                state.is_backing_off = false;
                state.busy_since.get_or_insert_with(Instant::now);
            });
            match self.stash.pass(Mode::Paced, &SyncOptions::default(), Default::default()).await {
                Ok(report) => {
                    self.answer(
                        number,
                        Prompted { is_synced: report.deferred.is_none(), error: None },
                        false,
                    );
                    if let Some(wait) = report.deferred {
                        // A prompt still gets its pull while the push waits for the budget.
                        let mut prompts = state.subscribe();
                        tokio::select! {
                            biased;
                            _ = prompts.wait_for(|state| state.prompts > number) => {}
                            () = environment.clock.sleep(wait) => {}
                        }
                        retry = Retry::default();
                        continue;
                    }
                }
                Err(error) => {
                    let pause = retry.after(&error, environment.entropy.next());
                    if pause.is_none() || error.remote_kind() != Some(RemoteErrorKind::LostRace) {
                        self.answer(
                            number,
                            Prompted { is_synced: false, error: Some(error.to_string()) },
                            pause.is_some(),
                        );
                    }
                    if let Some(pause) = pause {
                        environment.clock.sleep(pause).await;
                        continue;
                    }
                }
            }
            retry = Retry::default();
            state.send_modify(|state| {
                state.has_worker = state.prompts > number;
                self.is_done = !state.has_worker;
            });
        }
    }

    fn answer(&self, number: u64, answer: Prompted, is_backing_off: bool) {
        self.stash.shared.driver.state.send_modify(|state| {
            // Only changes are logged, or a day offline would fill the log with one line.
            match &answer.error {
                error if *error == state.last.error => {}
                Some(error) => tracing::warn!(stash = %self.stash.name(), error, "sync failed"),
                None => tracing::info!(stash = %self.stash.name(), "sync works again"),
            }
            (state.answered, state.last, state.busy_since) = (number, answer, None);
            state.is_backing_off = is_backing_off;
        });
    }
}

impl Drop for Worker {
    /// Lets the next prompt start another worker if this one panicked or its runtime ended.
    fn drop(&mut self) {
        if !self.is_done {
            self.stash.shared.driver.state.send_modify(|state| {
                (state.has_worker, state.is_backing_off, state.busy_since) = (false, false, None);
            });
        }
    }
}
