//! One stash's syncs: an attempt with its outcome recorded, and the explicit sync that retries it.

use std::sync::Arc;

use super::exchange::exchange;
use super::network::{Network, Opened};
use super::pass::{Mode, Pass, SharedTally};
use super::retry::retrying;
use super::state::LastSync;
use super::worker::Requests;
use crate::crdt::Doc;
use crate::disk::Lock;
use crate::encryption::{Encrypted, Keys};
use crate::env::Blocking;
use crate::model::{DocId, Error, Key, RemoteError, Result, SyncOptions, SyncReport};
use crate::provider::{Remote, Store};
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

    /// Takes in what the remote has, and sends nothing.
    pub(crate) async fn pull(&self, options: &SyncOptions) -> Result<SyncReport> {
        self.sync(Mode::Join { adopt: false }, options).await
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

        let lock = Arc::new(lock);
        let result = async {
            let pass = self.begin(key, mode, options, tally, lock.clone()).await?;
            exchange(&pass).await.map_err(|error| pass.with_remedy(error))?;
            then(pass).await
        };
        let result = result.await;
        let last = last.followed_by(result.as_ref().err(), clock.now());
        let save = move |replica: &Replica| {
            let _lock = lock;
            replica.record(|tx| tx.set_value(LAST_SYNC, &last))
        };
        if let Err(error) = self.replica.blocking(save).await {
            tracing::debug!(%error, "the outcome of a sync was not saved");
        }
        result.map(Some)
    }

    async fn begin(
        &self,
        key: Key,
        mode: Mode,
        options: &SyncOptions,
        tally: SharedTally,
        _lock: Arc<Lock>,
    ) -> Result<Pass> {
        let options = options.clone();
        self.blocking(move |syncer| {
            let own = |tx: &mut Transaction<'_>| Ok((tx.encryption().cloned(), tx.is_read_only()));
            let (keys, is_read_only) = syncer.replica.query(own)?;
            let Opened { remote, memory } = syncer.network.open(&syncer.replica, &key)?;
            let encrypt = |keys| {
                let store = Encrypted::remembering(as_store(&remote, &key)?, keys, memory);
                Ok::<_, Error>(if options.verify { store.mending() } else { store })
            };
            let encrypted = keys.map(encrypt).transpose()?;
            let (remote, syncer) =
                (encrypted.clone().map_or(remote, Remote::store), syncer.clone());
            Ok(Pass { syncer, key, mode, options, remote, encrypted, is_read_only, tally, _lock })
        })
        .await
    }

    /// The remote as its provider gives it. No object may be put there, since that would not be encrypted.
    pub(crate) async fn remote(&self, key: &Key) -> Result<Remote> {
        let (network, key) = (self.network.clone(), key.clone());
        self.replica.blocking(move |replica| Ok(network.open(replica, &key)?.remote)).await
    }

    /// Syncs, and then publishes the stash's key under another passphrase.
    pub(crate) async fn rewrap(&self, keys: Keys, options: &SyncOptions) -> Result<()> {
        let rewrap = async |pass: Pass| {
            if let Some(store) = &pass.encrypted {
                store.rewrap(&keys).await?;
            }
            pass.keep_keys().await
        };
        let attempt = || self.attempt_then(Mode::Explicit, options, Arc::default(), rewrap);
        retrying(self.replica.env(), &options.progress, attempt).await.map(drop)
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
        (key, keys): (Key, Option<Keys>),
        theirs: Vec<DocId>,
        structure: Option<Vec<u8>>,
    ) -> Result<()> {
        let switch = move |tx: &mut Transaction<'_>| {
            // It may be ciphertext that has lost its header, and mending it would publish the text.
            let Ok(structure) = structure.map(|bytes| Doc::load(&bytes)).transpose() else {
                return Err(Error::Encryption(format!(
                    "{key} cannot be read, so it is damaged or is encrypted and has lost its key"
                )));
            };

            let is_same = tx.inspect_structure(|ours| ours.is_related_to(structure.as_ref()?))?;
            let ours = tx.layout().doc_ids()?;
            let mut theirs = theirs.iter().filter(|id| !id.is_structure()).peekable();
            let has_both = !ours.is_empty() && theirs.peek().is_some();
            if is_same != Some(true) && has_both && !theirs.any(|id| ours.binary_search(id).is_ok())
            {
                return Err(Error::RemoteInUse(key));
            }
            tx.set_remote(key, keys)?;
            // Only a cache, so it does no harm if it stays.
            let _ = tx.key().map(|old| std::fs::remove_dir_all(tx.layout().provider_cache(old)));
            Ok(())
        };
        self.replica.blocking(|replica| replica.transact(switch)).await
    }
}

/// A remote that is to be encrypted.
pub(crate) fn as_store(remote: &Remote, key: &Key) -> Result<Arc<dyn Store>> {
    match remote {
        Remote::Store(store) => Ok(store.clone()),
        Remote::Custom(_) => Err(Error::Encryption(format!(
            "{key} cannot be encrypted, because its provider reads the documents itself"
        ))),
    }
}
