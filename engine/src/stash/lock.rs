//! Exclusive use of a stash's files, among threads and among processes.
//!
//! One lock covers the documents and the index. It is never held over the network, and long
//! computations are done before taking it. Whatever a process remembers is checked against the
//! disk once it has the lock, since anyone may have changed it meanwhile.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::time::{Duration, UNIX_EPOCH};

use super::cache::Cache;
use super::{Shared, Stash};
use crate::ambient::millis;
use crate::crdt::Signer;
use crate::disk::{Layout, Lock, Meta, Stamp};
use crate::error::At;
use crate::index::Index;
use crate::{Error, Result};

/// What a process keeps of a stash between operations.
#[derive(Debug)]
pub(crate) struct Open {
    pub(crate) index: Index,
    pub(crate) meta: Meta,
    pub(super) cache: Cache,
    meta_stamp: Option<Stamp>,
    /// Last, so that dropping this closes the index before it lets go of the lock.
    lock: LockFile,
}

#[derive(Debug)]
struct LockFile {
    lock: Lock,
    stamp: Stamp,
}

/// A stash, for as long as the lock is held.
pub(crate) struct Locked<'a> {
    pub(crate) stash: &'a Stash,
    open: Open,
}

impl Stash {
    /// Runs `work` under the lock, with the index's view of the structure up to date. Its result
    /// stands even if the index cannot be saved, since the documents are the truth.
    pub(crate) fn locked<T>(&self, work: impl FnOnce(&mut Locked<'_>) -> Result<T>) -> Result<T> {
        let (value, saved) = self.hold(work)?;
        if let Err(error) = saved {
            tracing::debug!(%error, stash = %self.name(), "index not updated");
        }
        Ok(value)
    }

    /// As [`locked`](Self::locked), for work whose rows later work relies on.
    pub(crate) fn recorded<T>(&self, work: impl FnOnce(&mut Locked<'_>) -> Result<T>) -> Result<T> {
        self.hold(work).and_then(|(value, saved)| saved.map(|()| value))
    }

    /// The result of the work, and of saving the index.
    fn hold<T>(&self, work: impl FnOnce(&mut Locked<'_>) -> Result<T>) -> Result<(T, Result<()>)> {
        // The state is out of the mutex during the work, so a panic drops it and frees the lock.
        let mut slot = self.shared.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut locked = match self.enter(slot.take()) {
            Err(Error::IndexDamaged) => self.enter(None)?,
            other => other?,
        };
        let result = work(&mut locked);
        let mut saved = Ok(());
        match &result {
            Err(Error::IndexDamaged) => locked.discard_index(),
            // The index may be half updated. Closing it rolls that back.
            Err(error) if error.is_storage() || matches!(error, Error::Internal(_)) => {
                locked.lock.disturb();
                drop(locked);
            }
            _ => {
                saved = locked.index.commit();
                match saved {
                    Ok(()) => *slot = locked.lock.lock.file.unlock().ok().map(|()| locked.open),
                    Err(_) => {
                        // Its rows are stale, and will be made again.
                        locked.lock.disturb();
                        drop(locked);
                    }
                }
            }
        }
        drop(slot);
        self.shared.environment.limits.note_use(&self.shared);
        result.map(|value| (value, saved))
    }

    /// As [`locked`](Self::locked), for work that can be repeated if the index proves damaged.
    pub(crate) fn query<T>(&self, work: impl Fn(&mut Locked<'_>) -> Result<T>) -> Result<T> {
        match self.locked(&work) {
            Err(Error::IndexDamaged) => self.locked(&work),
            other => other,
        }
    }

    /// Closes the stash's files. They open again on the next use.
    pub(crate) fn close(&self) {
        *self.shared.open.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn enter(&self, earlier: Option<Open>) -> Result<Locked<'_>> {
        let layout = &self.shared.layout;
        let mut still_open = None;
        if let Some(open) = earlier
            && open.lock.acquire(layout)?
            && Stamp::at(&layout.meta())? == open.meta_stamp
            && open.index.is_in_place()?
        {
            still_open = Some(open);
        }
        let is_new = still_open.is_none();
        let mut locked = Locked { stash: self, open: still_open.map_or_else(|| self.open(), Ok)? };
        let prepared = locked.index.begin().and_then(|()| {
            if is_new {
                locked.bind_remote()?;
            }
            locked.refresh_structure()
        });
        match prepared {
            Ok(()) => Ok(locked),
            Err(error) => {
                if matches!(error, Error::IndexDamaged) {
                    locked.discard_index();
                }
                Err(error)
            }
        }
    }

    fn open(&self) -> Result<Open> {
        let layout = &self.shared.layout;
        let lock = loop {
            // Nothing is created in a folder that is not a stash, or is of a newer format.
            Meta::read(layout, self.name())?;
            let lock = Lock::open(layout.lock())?;
            let stamp = Stamp::of(&lock.file.metadata().at(layout.lock())?);
            let lock = LockFile { lock, stamp };
            if lock.acquire(layout)? {
                break lock;
            }
        };
        let meta_stamp = Stamp::at(&layout.meta())?;
        let meta = Meta::read(layout, self.name())?;
        layout.prepare()?;
        let index = Index::open(&layout.index())?;
        Ok(Open { index, meta, cache: Cache::new(), meta_stamp, lock })
    }
}

impl Shared {
    /// Closes the stash's files and connections, unless it is in use. They open again when needed.
    pub(crate) fn release(&self) {
        if let Ok(mut slot) = self.open.try_lock() {
            *slot = None;
            self.driver.disconnect();
        }
    }
}

/// Changes whenever the index may have fallen behind the documents.
pub(crate) type Generation = (Stamp, Option<u64>);

impl Open {
    pub(crate) fn generation(&self) -> Generation {
        (self.lock.stamp, self.index.identity)
    }
}

impl LockFile {
    /// Waits for the lock. False if the file has been replaced or disturbed since it was opened.
    fn acquire(&self, layout: &Layout) -> Result<bool> {
        self.lock.acquire()?;
        Ok(Stamp::at(&layout.lock())? == Some(self.stamp))
    }

    /// Makes every process open the stash afresh, and so check the whole index. It needs no space
    /// on the disk, whose lack may be why the index is behind.
    fn disturb(&self) {
        let later = UNIX_EPOCH + Duration::from_nanos(self.stamp.modified) + Duration::from_secs(2);
        if let Err(error) = self.lock.file.set_modified(later) {
            tracing::warn!(%error, "other processes were not told that the index is behind");
        }
    }
}

impl<'a> Locked<'a> {
    pub(crate) fn layout(&self) -> &'a Layout {
        &self.stash.shared.layout
    }

    pub(crate) fn signer(&self) -> Signer {
        let environment = &self.stash.shared.environment;
        Signer {
            author: self.stash.author(),
            replica: self.meta.actor_id.clone(),
            millis: millis(environment.clock.now()),
            random: Cell::new(environment.entropy.next()),
        }
    }

    fn discard_index(self) {
        let path = self.layout().index();
        // Closed first, since Windows deletes no open database. The lock goes last.
        drop(self.open.index);
        Index::discard(&path);
    }
}

impl Deref for Locked<'_> {
    type Target = Open;

    fn deref(&self) -> &Open {
        &self.open
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Open {
        &mut self.open
    }
}
