//! One stash on this machine: its documents, lock, cache and index, behind a [`Transaction`].
//!
//! One lock covers the documents and the index. It is never held over the network, and long
//! computations are done before taking it. Nothing here knows of remotes, folders or callers.

mod access;
mod appender;
mod cache;
mod changeset;
mod documents;
mod index;
mod journal;
mod meta;
mod open_files;
mod prune;
mod structure;
mod sweep;
mod transaction;
mod versions;

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

pub(crate) use self::changeset::Changeset;
pub(crate) use self::documents::StagedDoc;
pub(crate) use self::index::{
    Contents, EPOCH, Event, EventFilter, LAST_SYNC, LogPosition, REMOTE_STATE, RemoteCopy,
    RemoteEnd, Summary,
};
pub(crate) use self::journal::Journal;
pub(crate) use self::meta::{FORMAT, Meta, format_for};
pub(crate) use self::open_files::OpenFiles;
pub use self::prune::{DiskUse, Pruned};
use self::sweep::Generation;
use self::transaction::Open;
pub(crate) use self::transaction::Transaction;
pub(crate) use crate::crdt::Kind;
use crate::disk::Layout;
use crate::env::Env;
use crate::model::{Access, Error, Key, Result, StashName};
use crate::settings::Config;

/// A handle on a stash's documents, which credits changes to one author. Clones share a cache.
#[derive(Clone)]
pub(crate) struct Replica {
    shared: Arc<Shared>,
    /// `None` is the author in the settings.
    author: Option<Arc<str>>,
    access: Access,
}

struct Shared {
    name: StashName,
    layout: Layout,
    env: Env,
    config: Arc<Config>,
    open_files: Arc<OpenFiles>,
    open: Mutex<Option<Open>>,
    /// The generation in which this process last made sure of the index.
    swept: Mutex<Option<Generation>>,
}

impl Replica {
    pub(crate) fn new(
        name: StashName,
        layout: Layout,
        env: Env,
        config: Arc<Config>,
        open_files: Arc<OpenFiles>,
    ) -> Self {
        let (open, swept) = Default::default();
        let shared = Shared { name, layout, env, config, open_files, open, swept };
        Self { shared: Arc::new(shared), author: None, access: Access::default() }
    }

    pub(crate) fn name(&self) -> &StashName {
        &self.shared.name
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.shared.layout
    }

    pub(crate) fn env(&self) -> &Env {
        &self.shared.env
    }

    pub(crate) fn key(&self) -> Result<Option<Key>> {
        self.query(|tx| Ok(tx.key().cloned()))
    }

    /// Differs once any process has changed the stash. It takes one look at a file, and no lock.
    pub(crate) fn change_mark(&self) -> Option<SystemTime> {
        self.layout().lock().metadata().and_then(|lock| lock.accessed()).ok()
    }

    pub(crate) fn with_author(&self, author: &str) -> Self {
        Self { author: Some(author.into()), ..self.clone() }
    }

    pub(crate) fn with_access(&self, access: Access) -> Self {
        Self { access, ..self.clone() }
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.access.hides_any(self.name())
    }

    pub(crate) fn hides(&self, path: impl AsRef<str>) -> bool {
        self.access.hides(self.name(), path.as_ref())
    }

    /// What the holder of this handle is told of a failure to sync, which could name any file.
    pub(crate) fn disclose(&self, failure: String) -> String {
        match self.hides_any() {
            true => "The sync failed, and the user can see why in the stash's status".to_owned(),
            false => failure,
        }
    }

    pub(crate) fn author(&self) -> String {
        let default = || self.shared.config.settings().author.clone();
        self.author.as_deref().map_or_else(default, str::to_owned)
    }

    /// Runs `work` under the lock, with the index's view of the structure up to date. Its result
    /// stands even if the index cannot be saved, since the documents are the truth.
    pub(crate) fn transact<T>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let (value, saved) = self.hold(work)?;
        if let Err(error) = saved {
            tracing::debug!(%error, stash = %self.name(), "index not updated");
        }
        Ok(value)
    }

    /// As [`transact`](Self::transact), for work whose rows later work relies on.
    pub(crate) fn record<T>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        self.hold(work).and_then(|(value, saved)| saved.map(|()| value))
    }

    /// As [`transact`](Self::transact), for work that can be repeated if the index proves damaged.
    pub(crate) fn query<T>(&self, work: impl Fn(&mut Transaction<'_>) -> Result<T>) -> Result<T> {
        match self.transact(&work) {
            Err(Error::IndexDamaged) => self.transact(&work),
            other => other,
        }
    }

    /// The result of the work, and of saving the index.
    fn hold<T>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<(T, Result<()>)> {
        // The state is out of the mutex during the work, so a panic drops it and frees the lock.
        let mut slot = self.shared.open.lock();
        let mut tx = match Transaction::begin(self, slot.take()) {
            Err(Error::IndexDamaged) => Transaction::begin(self, None)?,
            other => other?,
        };
        let result = work(&mut tx);
        let saved = tx.end(result.as_ref().err()).map(|open| *slot = open);
        drop(slot);
        self.shared.open_files.note_use(&self.shared);
        result.map(|value| (value, saved))
    }

    /// Closes the stash's files. They open again on the next use.
    pub(crate) fn close(&self) {
        *self.shared.open.lock() = None;
    }
}
