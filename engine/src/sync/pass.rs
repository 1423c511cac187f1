//! One attempt at a sync, with its outcome recorded, and the explicit sync that retries it.

use std::sync::PoisonError;
use std::time::Duration;

use super::exchange::exchange;
use super::retry::{DEFAULT_PAUSE, MAX_PAUSE};
use super::state::Outcome;
use super::{Replica, retrying};
use crate::ambient::millis;
use crate::disk::{Lock, remove_abandoned};
use crate::provider::{Remote, RemoteError, RemoteErrorKind};
use crate::{Key, Progress, Result, Stash};

/// How to sync.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// What to do if many files have been deleted outside Stash.
    pub mass_deletion: MassDeletion,
    /// Reads every document at the remote again, to find and mend ones that have decayed.
    pub verify: bool,
    /// Hears how far it has come.
    pub progress: Progress,
}

impl SyncOptions {
    pub(crate) fn reporting(progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..Self::default() }
    }
}

/// The answers to a deletion, made outside Stash, of more than half of the files and at least ten,
/// or of all of two or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MassDeletion {
    /// Stop with [`Error::MassDeletion`](crate::Error::MassDeletion), until someone decides.
    #[default]
    Pause,
    /// Delete them in the stash.
    Accept,
    /// Put them back.
    Restore,
}

/// What a sync did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyncReport {
    /// How many files were changed, added, moved or deleted here.
    pub received: usize,
    /// How many were changed, added, moved or deleted at the remote.
    pub sent: usize,
    /// How many were taken in from the linked folder.
    pub taken_in: usize,
    /// How many were written or removed in it.
    pub written_out: usize,
    /// A push is waiting this long for the provider's budget.
    pub(crate) deferred: Option<Duration>,
}

/// Why a pass runs, which decides whether it may publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Somebody asked, so it publishes whatever the budget says.
    Explicit,
    /// The same, and the remote may hold another stash, which is then merged with this one.
    Connect,
    /// It publishes when the budget allows.
    Paced,
    /// It only reads, unless it is to adopt a remote of plain files.
    Join { adopt: bool },
}

impl Stash {
    /// Exchanges changes with the linked folder and the remote, whichever it has, retrying where
    /// that can help. A failure of one does not stop the other. Dropping the future at any point
    /// loses nothing.
    pub async fn sync(&self, options: &SyncOptions) -> Result<SyncReport> {
        let before = self.mirror(options).await;
        let remote = self.sync_as(Mode::Explicit, options).await;
        let (before, after) = (before?, self.mirror(options).await?);
        Ok(SyncReport {
            taken_in: before.taken_in + after.taken_in,
            written_out: before.written_out + after.written_out,
            ..remote?
        })
    }

    pub(crate) async fn sync_as(&self, mode: Mode, options: &SyncOptions) -> Result<SyncReport> {
        if options.verify {
            let _lock = self.lock_sync().await?;
            self.blocking(|stash| stash.recorded(|locked| locked.forget_remote())).await?;
        }
        let tally = std::sync::Arc::default();
        let attempt = || self.pass(mode, options, std::sync::Arc::clone(&tally));
        retrying(&self.shared.environment, &options.progress, attempt).await
    }

    /// One attempt. `tally` counts over all the attempts of one sync.
    pub(super) async fn pass(
        &self,
        mode: Mode,
        options: &SyncOptions,
        tally: super::replica::SharedTally,
    ) -> Result<SyncReport> {
        let _turn = self.shared.environment.limits.syncs.acquire().await;
        if self.blocking(Self::key).await?.is_none() {
            return Ok(SyncReport::default());
        }
        let lock = self.lock_sync().await?;
        let Some((key, outcome)) = self.blocking(Self::begin_pass).await? else {
            return Ok(SyncReport::default());
        };
        let clock = &self.shared.environment.clock;
        if let Some(left) = outcome.pause(clock.now()) {
            return Err(
                RemoteError::rate_limited(Some(left), outcome.error.unwrap_or_default()).into()
            );
        }

        let replica = Replica::new(self.clone(), key, mode, options.clone(), lock, tally);
        let result = self.run_remote(&replica).await;
        let now = clock.now();
        let outcome = match &result {
            Ok(()) => Outcome { synced: Some(millis(now)), error: None, not_before: None },
            Err(error) => {
                let pause = match error.remote_kind() {
                    Some(RemoteErrorKind::RateLimited(asked)) => {
                        Some(asked.unwrap_or(DEFAULT_PAUSE).min(MAX_PAUSE))
                    }
                    _ => None,
                };
                Outcome {
                    error: Some(error.to_string()),
                    not_before: pause.map(|it| millis(now + it)),
                    ..outcome
                }
            }
        };
        let saved = replica.locked(move |locked| locked.set_outcome(&outcome)).await;
        result.and(saved).map(|()| replica.report())
    }

    async fn run_remote(&self, replica: &Replica) -> Result<()> {
        match self.remote(replica.key()).await? {
            Remote::Store(store) => exchange(replica, store.as_ref()).await,
            Remote::Custom(provider) => {
                replica.set_budget(provider.budget());
                provider.sync(replica).await
            }
        }
    }

    /// A power cut can leave the index behind the documents, and every process is new after one.
    pub(crate) fn sweep_once(&self) -> Result<()> {
        let swept = || self.shared.driver.swept.lock().unwrap_or_else(PoisonError::into_inner);
        let generation = Some(self.query(|locked| Ok(locked.generation()))?);
        if *swept() != generation {
            self.sweep(false)?;
            *swept() = generation;
            remove_abandoned(&self.shared.layout.scratch());
        }
        Ok(())
    }

    fn begin_pass(&self) -> Result<Option<(Key, Outcome)>> {
        self.sweep_once()?;
        self.query(|locked| Ok(locked.meta.key.clone().zip(Some(locked.last_outcome()?))))
    }

    /// The remote at `key`, opened anew only when the key or its settings have changed.
    pub(crate) async fn remote(&self, key: &Key) -> Result<Remote> {
        let key = key.clone();
        self.blocking(move |stash| {
            let shared = &stash.shared;
            let context =
                shared.environment.context(key.prefix(), shared.layout.provider_cache(&key))?;
            shared.driver.remote(&key, context, &shared.environment.registry)
        })
        .await
    }

    /// Waits until no other pass, in any process, is running on this stash.
    pub(crate) async fn lock_sync(&self) -> Result<Lock> {
        Lock::wait_for(self.shared.layout.sync_lock()).await
    }
}
