//! One attempt at a sync: why it runs, what it may do, and what it has done.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use parking_lot::Mutex;

use super::fetch::by_document;
use super::receive::{check_related, receive, settle};
use super::send::{differences, note_sent, outgoing};
use super::syncer::Syncer;
use crate::crdt::{Doc, Heads};
use crate::disk::Lock;
use crate::encryption::Encrypted;
use crate::env::{Blocking, batches, overlapped};
use crate::files::expect_news;
use crate::model::{DocId, Error, Key, Remedy, RemoteErrorKind, Result, SyncOptions, SyncReport};
use crate::provider::{LocalReplica, Objects, Outgoing, Remote};
use crate::replica::{RemoteCopy, Replica, Transaction};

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

#[derive(Clone, derive_more::Debug)]
#[debug("Pass({})", self.replica().name())]
pub(super) struct Pass {
    pub(super) syncer: Syncer,
    pub(super) key: Key,
    pub(super) mode: Mode,
    pub(super) options: SyncOptions,
    /// The remote, through its encryption if it has any.
    pub(super) remote: Remote,
    pub(super) encrypted: Option<Encrypted>,
    pub(super) is_read_only: bool,
    pub(super) tally: SharedTally,
    /// Blocking work holds a clone of the pass, so this outlives work that a dropped future began.
    pub(super) _lock: Arc<Lock>,
}

pub(super) type SharedTally = Arc<Mutex<Tally>>;

/// The files that a sync has dealt with.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) received: BTreeSet<DocId>,
    pub(super) sent: BTreeSet<DocId>,
    deferred: Option<Duration>,
}

impl Pass {
    /// Whether a push is ruled out for now. If the budget is why, the report says for how long.
    pub(super) fn must_wait(&self) -> bool {
        let (pacer, clock) = (&self.syncer.network.pacer, &self.replica().env().clock);
        match (self.mode, self.remote.budget()) {
            _ if self.is_read_only => true,
            (Mode::Join { adopt }, _) => !adopt,
            (Mode::Paced, Some(budget)) => {
                let wait = pacer.wait(self.key.prefix(), budget, clock.now());
                self.tally.lock().deferred = wait;
                wait.is_some()
            }
            _ => false,
        }
    }

    /// Merges documents, the structure last. One without bytes is lost at the remote. `done` hears
    /// how many more have been merged.
    pub(super) async fn receive(
        &self,
        documents: Vec<(DocId, Option<Vec<u8>>)>,
        mut done: impl FnMut(usize),
    ) -> Result<()> {
        /// How many batches go between two reports, or two chances to cancel.
        const STRIDE: usize = 8;

        let (structure, files) = documents.into_iter().partition(|(id, _)| id.is_structure());
        for documents in [files, structure] {
            let size =
                |(_, bytes): &(_, Option<Vec<u8>>)| bytes.as_ref().map_or(0, Vec::len) as u64;
            let mut batches = batches(documents, size).into_iter().peekable();
            while batches.peek().is_some() {
                let some: Vec<_> = batches.by_ref().take(STRIDE).collect();
                let count = some.iter().map(Vec::len).sum();
                let merge = move |pass: &Self| {
                    overlapped(some, size, |it| {
                        receive(pass.replica(), it, pass.mode, pass.options.mass_deletion)
                    })
                };
                let changed = self.blocking(merge).await?;
                self.tally.lock().received.extend(changed.into_iter().flatten());
                done(count);
            }
        }
        Ok(())
    }

    /// Fails if these are the bytes of another stash's structure, unless that is to be merged.
    pub(super) async fn check_related(&self, structure: Option<Vec<u8>>) -> Result<()> {
        let Some(bytes) = structure.filter(|_| self.mode != Mode::Connect) else { return Ok(()) };
        self.record(move |tx| Doc::load(&bytes).map_or(Ok(()), |it| check_related(tx, &it))).await
    }

    pub(super) async fn has_structure(&self) -> Result<bool> {
        let copy = self.record(|tx| tx.remote().copy(&DocId::structure())).await?;
        Ok(copy != RemoteCopy::Absent)
    }

    pub(super) async fn record<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|pass| pass.replica().record(work)).await
    }

    /// Saves the keys, if the passphrase has been changed.
    pub(super) async fn keep_keys(&self) -> Result<()> {
        let Some(keys) = self.encrypted.as_ref().map(Encrypted::keys) else { return Ok(()) };
        let key = self.key.clone();
        self.record(move |tx| match tx.encryption() == Some(&keys) {
            true => Ok(()),
            false => tx.set_remote(key, Some(keys)),
        })
        .await
    }

    /// Adds what a person can do about a failure that concerns encryption.
    pub(super) fn with_remedy(&self, error: Error) -> Error {
        let (name, is_join) =
            (self.replica().name().clone(), matches!(self.mode, Mode::Join { .. }));
        let is_altered =
            self.encrypted.is_some() && error.remote_kind() == Some(RemoteErrorKind::Corrupt);
        let remedy = match error {
            Error::PassphraseNeeded(_) if !is_join => Remedy::Unlock(name, self.key.clone()),
            _ if is_altered && !self.options.verify => Remedy::Verify((!is_join).then_some(name)),
            _ => return error,
        };
        Error::Blocked(error.to_string(), remedy)
    }

    pub(super) fn replica(&self) -> &Replica {
        &self.syncer.replica
    }

    pub(super) fn report(&self) -> SyncReport {
        let tally = self.tally.lock();
        let files = |docs: &BTreeSet<DocId>| docs.iter().filter(|id| !id.is_structure()).count();
        SyncReport {
            received: files(&tally.received),
            sent: files(&tally.sent),
            deferred: tally.deferred,
            ..SyncReport::default()
        }
    }
}

#[async_trait]
impl LocalReplica for Pass {
    async fn changed(&self) -> Result<Vec<String>> {
        let differences = self.record(differences).await?;
        Ok(differences.iter().filter(|it| it.send).map(|it| it.id.object_name()).collect())
    }

    async fn missing(&self) -> Result<Vec<String>> {
        let unmerged = self.record(|tx| tx.remote().unmerged(false)).await?;
        Ok(unmerged.iter().map(|(id, _)| id.object_name()).collect())
    }

    async fn document(&self, name: &str) -> Result<Option<Outgoing>> {
        let Some(id) = DocId::from_object_name(name) else { return Ok(None) };
        self.record(move |tx| outgoing(tx, &id)).await
    }

    async fn merge(&self, documents: Objects) -> Result<()> {
        self.check_related(documents.get(&DocId::structure().object_name()).cloned()).await?;
        let named = by_document(documents).into_iter().map(|(id, bytes)| (id, Some(bytes)));
        self.record(|tx| expect_news(tx)).await?;
        self.receive(named.collect(), |_| ()).await?;
        self.record(settle).await
    }

    fn may_publish(&self) -> bool {
        let allowed = !self.must_wait();
        if let Some(budget) = self.remote.budget().filter(|_| allowed) {
            let (pacer, clock) = (&self.syncer.network.pacer, &self.replica().env().clock);
            pacer.spend(self.key.prefix(), budget, clock.now());
        }
        allowed
    }

    async fn sent(&self, documents: Vec<Outgoing>) -> Result<()> {
        self.tally.lock().sent.extend(documents.iter().map(|document| document.id.clone()));
        let note = move |tx: &mut Transaction<'_>| {
            let mut documents = documents.iter();
            documents.try_for_each(|it| note_sent(tx, &it.id, &Heads::from_bytes(&it.heads), None))
        };
        self.record(note).await
    }
}
