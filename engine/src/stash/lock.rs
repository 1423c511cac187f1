//! Exclusive use of a stash's files, among threads and among processes.
//!
//! One lock covers the documents and the index. It is never held over the network, and long
//! computations are done before taking it. Whatever a process remembers is checked against the
//! disk once it has the lock, since anyone may have changed it meanwhile.

use std::cell::Cell;
use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::{Duration, UNIX_EPOCH};

use super::Stash;
use super::cache::Cache;
use crate::ambient::millis;
use crate::crdt::Signer;
use crate::disk::{Layout, Meta, Stamp};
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
    file: File,
    stamp: Stamp,
}

/// A stash, for as long as the lock is held.
pub(crate) struct Locked<'a> {
    pub(crate) stash: &'a Stash,
    open: Open,
}

impl Stash {
    /// Runs `work` under the lock, with the index's view of the structure up to date.
    pub(crate) fn locked<T>(&self, work: impl FnOnce(&mut Locked<'_>) -> Result<T>) -> Result<T> {
        // The state is out of the mutex during the work, so a panic drops it and frees the lock.
        let mut slot = self.shared.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut locked = match self.enter(slot.take()) {
            Err(Error::IndexDamaged) => self.enter(None)?,
            other => other?,
        };
        let result = work(&mut locked);
        match &result {
            Err(Error::IndexDamaged) => locked.discard_index(),
            // The index may be half updated. Closing it rolls that back.
            Err(Error::Index(_) | Error::Io { .. } | Error::Internal(_)) => locked.lock.disturb(),
            _ => match locked.index.commit() {
                Ok(()) if locked.lock.file.unlock().is_ok() => *slot = Some(locked.open),
                Ok(()) => {}
                // The work is on disk and stands. Its rows are stale, and will be made again.
                Err(error) => {
                    tracing::warn!(%error, stash = %self.name(), "index not updated");
                    locked.lock.disturb();
                }
            },
        }
        result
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
            let file = Layout::open_lock(&layout.lock())?;
            let stamp = Stamp::of(&file.metadata().at(layout.lock())?);
            let lock = LockFile { file, stamp };
            if lock.acquire(layout)? {
                break lock;
            }
        };
        let meta_stamp = Stamp::at(&layout.meta())?;
        let meta = Meta::read(layout, self.name())?;
        layout.prepare()?;
        self.shared.driver.swept.store(false, Ordering::Relaxed);
        Ok(Open {
            index: Index::open(&layout.index())?,
            meta,
            cache: Cache::new(),
            meta_stamp,
            lock,
        })
    }
}

impl LockFile {
    /// Waits for the lock. False if the file has been replaced or disturbed since it was opened.
    fn acquire(&self, layout: &Layout) -> Result<bool> {
        let path = layout.lock();
        self.file.lock().at(&path)?;
        Ok(Stamp::at(&path)? == Some(self.stamp))
    }

    /// Makes every process open the stash afresh, and so check the whole index. It needs no space
    /// on the disk, whose lack may be why the index is behind.
    fn disturb(&self) {
        let later = UNIX_EPOCH + Duration::from_nanos(self.stamp.modified) + Duration::from_secs(2);
        if let Err(error) = self.file.set_modified(later) {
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
