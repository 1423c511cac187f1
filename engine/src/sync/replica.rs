//! The local side of a sync, as a provider sees it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::{Mode, SyncOptions, SyncReport};
use crate::bulk::{batches, overlapped};
use crate::crdt::{Doc, Heads};
use crate::disk::Lock;
use crate::index::RemoteCopy;
use crate::names::DocId;
use crate::provider::{Budget, Objects};
use crate::stash::Locked;
use crate::{Key, Result, Stash};

/// A stash during one sync. Documents go by their object names, as in a
/// [`Store`](crate::provider::Store), and their bytes are Automerge's.
#[derive(Clone, Debug)]
pub struct Replica(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    stash: Stash,
    key: Key,
    mode: Mode,
    options: SyncOptions,
    budget: OnceLock<Budget>,
    tally: SharedTally,
    /// Blocking work holds a clone of the replica, so this outlives work that a dropped pass began.
    _lock: Lock,
}

pub(super) type SharedTally = Arc<Mutex<Tally>>;

/// The files that a sync has dealt with.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) received: BTreeSet<DocId>,
    pub(super) sent: BTreeSet<DocId>,
    deferred: Option<Duration>,
}

/// A document as it was when it was read for sending, to be given back to [`Replica::sent`].
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub(super) bytes: Vec<u8>,
    pub(super) id: DocId,
    pub(super) heads: Heads,
}

impl Outgoing {
    /// The whole document.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Replica {
    /// The documents with changes that the remote is not known to have. The structure comes last,
    /// and must not reach the remote before the others do.
    pub async fn changed(&self) -> Result<Vec<String>> {
        let differences = self.locked(|locked| locked.differences()).await?;
        Ok(differences.iter().filter(|it| it.send).map(|it| it.id.object_name()).collect())
    }

    /// The documents that were merged once and have since been damaged or lost here. They should
    /// be fetched again, even though the remote's copy has not changed.
    pub async fn missing(&self) -> Result<Vec<String>> {
        let unmerged = self.locked(|locked| locked.index.unmerged(false)).await?;
        Ok(unmerged.iter().map(|(id, _)| id.object_name()).collect())
    }

    /// One document, or `None` if it is not here.
    pub async fn document(&self, name: &str) -> Result<Option<Outgoing>> {
        let Some(id) = DocId::from_object_name(name) else { return Ok(None) };
        self.locked(move |locked| locked.outgoing(&id)).await
    }

    /// Merges the remote's documents into the live ones, durably. Names that are not those of
    /// documents are ignored, and a damaged document does not stop the others.
    pub async fn merge(&self, documents: Objects) -> Result<()> {
        self.check_related(documents.get(&DocId::structure().object_name()).cloned()).await?;
        let named = documents
            .into_iter()
            .filter_map(|(name, bytes)| Some((DocId::from_object_name(&name)?, Some(bytes))));
        self.receive(named.collect(), |_| ()).await?;
        self.locked(|locked| locked.revive_touched()).await
    }

    /// Whether the provider's budget, and the purpose of this sync, allow a push now. If it says
    /// yes, the push is counted.
    pub fn may_publish(&self) -> bool {
        let allowed = !self.must_wait();
        if let Some(budget) = self.0.budget.get().filter(|_| allowed) {
            let environment = &self.stash().shared.environment;
            environment.pacer.spend(self.key().prefix(), *budget, environment.clock.now());
        }
        allowed
    }

    /// Notes that the remote now holds these documents.
    pub async fn sent(&self, documents: Vec<Outgoing>) -> Result<()> {
        self.tally().sent.extend(documents.iter().map(|document| document.id.clone()));
        self.locked(move |locked| {
            documents.iter().try_for_each(|it| locked.note_sent(&it.id, &it.heads, None))
        })
        .await
    }

    pub(super) fn new(
        stash: Stash,
        key: Key,
        mode: Mode,
        options: SyncOptions,
        lock: Lock,
        tally: SharedTally,
    ) -> Self {
        Self(Arc::new(Inner {
            stash,
            key,
            mode,
            options,
            budget: OnceLock::new(),
            tally,
            _lock: lock,
        }))
    }

    /// Whether a push is ruled out for now. If the budget is why, the report says for how long.
    pub(super) fn must_wait(&self) -> bool {
        let environment = &self.stash().shared.environment;
        match (self.mode(), self.0.budget.get()) {
            (Mode::Join { adopt }, _) => !adopt,
            (Mode::Paced, Some(budget)) => {
                let wait =
                    environment.pacer.wait(self.key().prefix(), *budget, environment.clock.now());
                self.tally().deferred = wait;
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
                let (count, mode) = (some.iter().map(Vec::len).sum(), self.mode());
                let changed = self
                    .blocking(move |stash| overlapped(some, |it| stash.receive(it, mode)))
                    .await?;
                self.tally().received.extend(changed.into_iter().flatten());
                done(count);
            }
        }
        Ok(())
    }

    /// Fails if these are the bytes of another stash's structure, unless that is to be merged.
    pub(super) async fn check_related(&self, structure: Option<Vec<u8>>) -> Result<()> {
        let Some(bytes) = structure.filter(|_| self.mode() != Mode::Connect) else { return Ok(()) };
        self.locked(move |locked| Doc::load(&bytes).map_or(Ok(()), |it| locked.check_related(&it)))
            .await
    }

    pub(super) async fn has_structure(&self) -> Result<bool> {
        let copy = self.locked(|locked| locked.index.remote_copy(&DocId::structure())).await?;
        Ok(copy != RemoteCopy::Absent)
    }

    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Stash) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let replica = self.clone();
        crate::blocking(move || work(replica.stash())).await
    }

    pub(super) async fn locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Locked<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|stash| stash.recorded(work)).await
    }

    pub(super) fn set_budget(&self, budget: Option<Budget>) {
        if let Some(budget) = budget {
            self.0.budget.get_or_init(|| budget);
        }
    }

    pub(super) fn stash(&self) -> &Stash {
        &self.0.stash
    }

    pub(super) fn key(&self) -> &Key {
        &self.0.key
    }

    pub(super) fn mode(&self) -> Mode {
        self.0.mode
    }

    pub(super) fn options(&self) -> &SyncOptions {
        &self.0.options
    }

    pub(super) fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn report(&self) -> SyncReport {
        let tally = self.tally();
        let files = |docs: &BTreeSet<DocId>| docs.iter().filter(|id| !id.is_structure()).count();
        SyncReport {
            received: files(&tally.received),
            sent: files(&tally.sent),
            deferred: tally.deferred,
            ..SyncReport::default()
        }
    }
}
