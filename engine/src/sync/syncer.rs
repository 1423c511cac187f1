//! One stash's syncs: an attempt with its outcome recorded, and the explicit sync that retries it.

use std::sync::Arc;

use super::exchange::exchange;
use super::network::Network;
use super::pass::{Mode, Pass, SharedTally};
use super::retry::retrying;
use super::state::LastSync;
use super::worker::Requests;
use crate::crdt::Doc;
use crate::disk::Lock;
use crate::env::Blocking;
use crate::model::{DocId, Error, Key, RemoteError, Result, SyncOptions, SyncReport};
use crate::provider::{LocalReplica, Remote};
use crate::replica::{LAST_SYNC, Replica, Transaction};

/// Syncs one stash with its remote. Clones share a background worker.
#[derive(Clone)]
pub(crate) struct Syncer {
    pub(crate) replica: Replica,
    pub(super) network: Arc<Network>,
    pub(super) requests: Requests,
}

impl Syncer {
    pub(crate) fn new(replica: Replica, network: Arc<Network>) -> Self {
        Self { replica, network, requests: Requests::default() }
    }

    /// Syncs, retrying where that can help.
    pub(crate) async fn sync(&self, mode: Mode, options: &SyncOptions) -> Result<SyncReport> {
        if options.verify {
            let _lock = self.lock().await?;
            self.forget_remote().await?;
        }
        let tally = Arc::default();
        let attempt = || self.attempt(mode, options, Arc::clone(&tally));
        retrying(self.replica.env(), &options.progress, attempt).await
    }

    /// One pass. `tally` counts over all the attempts of one sync.
    pub(super) async fn attempt(
        &self,
        mode: Mode,
        options: &SyncOptions,
        tally: SharedTally,
    ) -> Result<SyncReport> {
        let report =
            self.attempt_then(mode, options, tally, |pass| async move { Ok(pass.report()) });
        Ok(report.await?.unwrap_or_default())
    }

    /// One pass, of which `then` is the end. `None` if the stash has no remote.
    pub(super) async fn attempt_then<T, F: Future<Output = Result<T>>>(
        &self,
        mode: Mode,
        options: &SyncOptions,
        tally: SharedTally,
        then: impl FnOnce(Pass) -> F,
    ) -> Result<Option<T>> {
        let _turn = self.network.turns.acquire().await;
        if self.replica.blocking(Replica::key).await?.is_none() {
            return Ok(None);
        }
        let lock = self.lock().await?;
        let begun = self.replica.blocking(|replica| {
            replica.sweep_once()?;
            replica.query(|tx| Ok(tx.key().cloned().zip(Some(LastSync::read(tx)?))))
        });
        let Some((key, last)) = begun.await? else { return Ok(None) };
        let clock = &self.replica.env().clock;
        if let Some(left) = last.pause(clock.now()) {
            let reason = last.error.unwrap_or_default();
            return Err(RemoteError::rate_limited(Some(left), reason).into());
        }

        let (syncer, options, _lock) = (self.clone(), options.clone(), Arc::new(lock));
        let pass = Pass { syncer, key, mode, options, budget: None, tally, _lock };
        let result = match self.exchange(pass.clone()).await {
            Ok(()) => then(pass.clone()).await,
            Err(error) => Err(error),
        };
        let last = last.followed_by(result.as_ref().err(), clock.now());
        if let Err(error) = pass.record(move |tx| tx.set_value(LAST_SYNC, &last)).await {
            tracing::debug!(%error, "the outcome of a sync was not saved");
        }
        result.map(Some)
    }

    async fn exchange(&self, pass: Pass) -> Result<()> {
        match self.remote(&pass.key).await? {
            Remote::Store(store) => {
                exchange(&Pass { budget: store.budget(), ..pass }, &*store).await
            }
            Remote::Custom(provider) => {
                let replica: Arc<dyn LocalReplica> =
                    Arc::new(Pass { budget: provider.budget(), ..pass });
                provider.sync(&replica).await
            }
        }
    }

    pub(crate) async fn remote(&self, key: &Key) -> Result<Remote> {
        let (network, key) = (self.network.clone(), key.clone());
        self.replica.blocking(move |replica| network.open(replica, &key)).await
    }

    /// Waits until no other pass, in any process, is running on this stash.
    pub(crate) async fn lock(&self) -> Result<Lock> {
        Lock::wait_for(self.replica.layout().sync_lock()).await
    }

    /// Has the next pass read and compare every document again.
    pub(crate) async fn forget_remote(&self) -> Result<()> {
        self.replica.blocking(|replica| replica.record(|tx| tx.remote().forget())).await
    }

    /// Points the stash at `key`, unless the documents and the structure there are another stash's.
    pub(crate) async fn switch(
        &self,
        key: Key,
        theirs: Vec<DocId>,
        structure: Option<Vec<u8>>,
    ) -> Result<()> {
        let switch = move |tx: &mut Transaction<'_>| {
            let structure = structure.and_then(|bytes| Doc::load(&bytes).ok());
            let is_same = tx.inspect_structure(|ours| ours.is_related_to(structure.as_ref()?))?;
            let ours = tx.layout().doc_ids()?;
            let mut theirs = theirs.iter().filter(|id| !id.is_structure()).peekable();
            let has_both = !ours.is_empty() && theirs.peek().is_some();
            if is_same != Some(true) && has_both && !theirs.any(|id| ours.binary_search(id).is_ok())
            {
                return Err(Error::RemoteInUse(key));
            }
            tx.set_key(key)?;
            // Only a cache, so it does no harm if it stays.
            let _ = tx.key().map(|old| std::fs::remove_dir_all(tx.layout().provider_cache(old)));
            Ok(())
        };
        self.replica.blocking(|replica| replica.transact(switch)).await
    }
}
