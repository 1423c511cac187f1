//! Keeps a process with many stashes within the files that it may have open.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::Semaphore;

use crate::stash::Shared;

/// How many stashes keep their files open between operations. Each has four, and its connections.
const MAX_OPEN: usize = 12;

/// How many stashes sync at once.
const MAX_SYNCS: usize = 8;

#[derive(Debug)]
pub(crate) struct Limits {
    /// The one that was used last comes last.
    open: Mutex<VecDeque<Weak<Shared>>>,
    pub(crate) syncs: Semaphore,
}

impl Limits {
    pub(super) fn new() -> Self {
        Self { open: Mutex::default(), syncs: Semaphore::new(MAX_SYNCS) }
    }

    /// Notes that a stash has its files open, and closes those of the one least in use.
    pub(crate) fn note_use(&self, stash: &Arc<Shared>) {
        let (mut open, own) = (self.open(), Arc::downgrade(stash));
        open.retain(|other| !other.ptr_eq(&own));
        open.push_back(own);
        let idle = (open.len() > MAX_OPEN).then(|| open.pop_front()).flatten();
        drop(open);
        idle.and_then(|it| it.upgrade()).inspect(|it| it.release());
    }

    /// Lets go of stashes that another process is deleting. Windows moves no folder that is in use.
    pub(crate) fn release_deleted(&self) {
        let open: Vec<_> = self.open().iter().filter_map(Weak::upgrade).collect();
        open.iter().filter(|it| !it.layout.meta().exists()).for_each(|it| it.release());
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<Weak<Shared>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
