//! Exclusive use of a stash's files, among threads and among processes.
//!
//! Whatever a process remembers is checked against the disk once it has the lock, since anyone may
//! have changed it meanwhile.

use std::cell::Cell;
use std::fs::FileTimes;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Replica;
use super::cache::Cache;
use super::index::{Changes, Events, ForgottenRecord, Index, Links, Paths, RemoteRecord, Terms};
use super::meta::Meta;
use crate::crdt::Signer;
use crate::disk::{Layout, Lock, Stamp};
use crate::encryption::Keys;
use crate::env::{Env, millis};
use crate::model::{At, Error, Key, Result};

/// A stash, for as long as its lock is held. A change to a document is durable once the method
/// that makes it returns; the index follows when the transaction ends.
pub(crate) struct Transaction<'a> {
    pub(crate) replica: &'a Replica,
    pub(super) open: Open,
}

/// What a process keeps of a stash between transactions.
pub(super) struct Open {
    pub(super) index: Index,
    pub(super) cache: Cache,
    meta: Meta,
    meta_stamp: Option<Stamp>,
    /// Another stamp on the lock's file tells every process to open the stash afresh.
    pub(super) lock_stamp: Stamp,
    /// Whether documents have been changed that the saved index does not know of.
    is_writing: bool,
    /// Last, so that dropping this closes the index before it lets go of the lock.
    lock: Lock,
}

impl Open {
    fn new(replica: &Replica) -> Result<Self> {
        let layout = replica.layout();
        let (lock, lock_stamp) = loop {
            // Nothing is created in a folder that is not a stash, or is of a newer format.
            Meta::read(layout, replica.name())?;
            let lock = Lock::open(layout.lock())?;
            lock.acquire()?;
            let stamp = Stamp::of(&lock.file.metadata().at(layout.lock())?);
            if Stamp::at(&layout.lock())? == Some(stamp) {
                break (lock, stamp);
            }
        };
        let (meta_stamp, meta) = (Stamp::at(&layout.meta())?, Meta::read(layout, replica.name())?);
        layout.prepare()?;
        let index = Index::open(&layout.index())?;
        Ok(Self {
            index,
            cache: Cache::new(),
            meta,
            meta_stamp,
            lock_stamp,
            is_writing: false,
            lock,
        })
    }

    /// Waits for the lock. `None` if what is kept no longer holds.
    fn resume(self, layout: &Layout) -> Result<Option<Self>> {
        self.lock.acquire()?;
        let holds = Stamp::at(&layout.lock())? == Some(self.lock_stamp)
            && Stamp::at(&layout.meta())? == self.meta_stamp
            && self.index.is_in_place()?;
        Ok(holds.then_some(self))
    }

    /// Says that the index is behind, until it has been saved, in case this process is killed.
    pub(super) fn begin_writing(&mut self) {
        if !std::mem::replace(&mut self.is_writing, true) {
            self.invalidate();
        }
    }

    /// Makes every process open the stash afresh, and so check the whole index. It needs no space
    /// on the disk, whose lack may be why the index is behind.
    fn invalidate(&self) {
        if let Err(error) = self.lock.file.set_modified(self.lock_time() + Duration::from_secs(2)) {
            tracing::warn!(%error, "other processes were not told that the index is behind");
        }
    }

    /// Lets go of the lock once the index has been saved. `None` if nothing can be kept.
    fn release(mut self) -> Option<Self> {
        if std::mem::take(&mut self.is_writing) {
            // Nothing reads the file, so its time of access is free to say when the stash changed.
            let times = FileTimes::new().set_modified(self.lock_time());
            self.lock.file.set_times(times.set_accessed(SystemTime::now())).ok()?;
        }
        self.lock.file.unlock().ok().map(|()| self)
    }

    fn lock_time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.lock_stamp.modified)
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(replica: &'a Replica, earlier: Option<Open>) -> Result<Self> {
        let resumed = earlier.map(|open| open.resume(replica.layout())).transpose()?.flatten();
        let is_new = resumed.is_none();
        let mut tx = Self { replica, open: resumed.map_or_else(|| Open::new(replica), Ok)? };
        let prepared = tx.open.index.begin().and_then(|()| {
            if is_new {
                tx.remote().bind(tx.key())?;
            }
            tx.refresh_structure()?;
            // Whoever left one behind has made every process open the stash afresh.
            if is_new { tx.finish_changeset() } else { Ok(()) }
        });
        match prepared {
            Ok(()) => Ok(tx),
            Err(error) => tx.end(Some(&error)).and(Err(error)),
        }
    }

    /// Saves the index, unless `failure` may have left it half updated, and lets go of the lock.
    /// Returns what can serve the next transaction.
    pub(super) fn end(self, failure: Option<&Error>) -> Result<Option<Open>> {
        let Self { replica, mut open } = self;
        match failure {
            Some(Error::IndexDamaged) => {
                // Closed first, since Windows deletes no open database. The lock goes last.
                drop(open.index);
                Index::discard(&replica.layout().index());
            }
            Some(error) if error.is_storage() || matches!(error, Error::Internal(_)) => {
                open.invalidate();
            }
            _ => match open.index.commit() {
                Ok(()) => return Ok(open.release()),
                Err(error) => {
                    open.invalidate();
                    return Err(error);
                }
            },
        }
        Ok(None)
    }

    pub(crate) fn layout(&self) -> &'a Layout {
        self.replica.layout()
    }

    pub(crate) fn paths(&self) -> Paths<'_> {
        Paths(&self.open.index)
    }

    pub(crate) fn changes(&self) -> Changes<'_> {
        Changes(&self.open.index)
    }

    pub(crate) fn links(&self) -> Links<'_> {
        Links(&self.open.index)
    }

    pub(crate) fn terms(&self) -> Terms<'_> {
        Terms(&self.open.index)
    }

    pub(crate) fn events(&self) -> Events<'_> {
        Events(&self.open.index)
    }

    pub(crate) fn forgotten(&self) -> ForgottenRecord<'_> {
        ForgottenRecord(&self.open.index)
    }

    pub(crate) fn remote(&self) -> RemoteRecord<'_> {
        RemoteRecord(&self.open.index)
    }

    /// A small value that was saved under a name, or its default. It is lost with the index.
    pub(crate) fn value<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        self.open.index.state(name)
    }

    pub(crate) fn set_value(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.open.index.set_state(name, value)
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        self.open.meta.key.as_ref()
    }

    /// What its remote is encrypted with, if it is.
    pub(crate) fn encryption(&self) -> Option<&Keys> {
        self.open.meta.encryption.as_ref()
    }

    /// Whether it only follows its remote.
    pub(crate) fn is_read_only(&self) -> bool {
        self.open.meta.read_only
    }

    /// Gives the stash another remote or other keys, from the next transaction on.
    pub(crate) fn set_remote(&mut self, key: Key, keys: Option<Keys>) -> Result<()> {
        self.open.begin_writing();
        self.open.meta.clone().with_remote(Some(key), keys).write(self.layout())
    }

    pub(crate) fn signer(&self) -> Signer {
        let Env { clock, entropy } = self.replica.env();
        let (author, replica) = (self.replica.author(), self.open.meta.actor_id.clone());
        Signer { author, replica, millis: millis(clock.now()), random: Cell::new(entropy.next()) }
    }
}
