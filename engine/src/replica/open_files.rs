//! Keeps a process with many stashes within the files that it may have open.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Shared;

/// How many stashes keep their four files open between transactions.
const MAX_OPEN: usize = 12;

/// The stashes that have files open. The one that was used last comes last.
#[derive(Debug, Default)]
pub(crate) struct OpenFiles(Mutex<VecDeque<Weak<Shared>>>);

impl OpenFiles {
    /// Notes that a stash has its files open, and closes those of the one least in use.
    pub(super) fn note_use(&self, stash: &Arc<Shared>) {
        let (mut open, own) = (self.0.lock(), Arc::downgrade(stash));
        open.retain(|other| !other.ptr_eq(&own));
        open.push_back(own);
        let idle = (open.len() > MAX_OPEN).then(|| open.pop_front()).flatten();
        drop(open);
        idle.and_then(|it| it.upgrade()).inspect(|it| close_unless_in_use(it));
    }

    /// Lets go of stashes that another process is deleting. Windows moves no folder that is in use.
    pub(crate) fn close_deleted(&self) {
        let open: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        open.iter().filter(|it| !it.layout.meta().exists()).for_each(|it| close_unless_in_use(it));
    }
}

fn close_unless_in_use(stash: &Shared) {
    if let Some(mut open) = stash.open.try_lock() {
        *open = None;
    }
}
