//! Where the events in some directories arrive.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{EventKind, RecursiveMode};
use tokio::sync::Notify;

/// The most changed paths that are kept. A full scan stands in for more.
const MAX_CHANGES: usize = 4096;

/// The closing of a file that was open for writing.
pub(crate) const CLOSED: EventKind = EventKind::Access(AccessKind::Close(AccessMode::Write));

/// A directory, and whether what is further down counts too. Inboxes that share a directory must
/// agree on that.
pub(crate) type Place = (PathBuf, RecursiveMode);

type Filter = dyn Fn(&Path, EventKind) -> bool + Send + Sync;

pub(crate) struct Inbox {
    pub(crate) places: Vec<Place>,
    matters: Box<Filter>,
    /// It keeps a permit, so an event that comes while nobody waits is not lost.
    pub(crate) bell: Notify,
    /// The source may no longer be watching everything that it was asked to.
    pub(crate) is_stale: AtomicBool,
    pub(crate) has_failed: AtomicBool,
    /// It gets no events, or not all.
    pub(crate) is_polled: AtomicBool,
    /// What has changed in its recursive places, whether or not that rang. `None` is anything.
    changes: Mutex<Option<HashSet<PathBuf>>>,
    burst: Mutex<Burst>,
}

/// What the events that have rung say of whether more will follow. The greatest stands.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Burst {
    #[default]
    Open,
    /// A file that was written has been closed, or the change is not in a folder that people edit.
    Finished,
    /// Names have come or gone there, as in a save that takes several steps.
    Intricate,
}

pub(crate) fn is_write(kind: EventKind) -> bool {
    match kind {
        EventKind::Modify(how) => !matches!(how, ModifyKind::Name(_)),
        other => other == CLOSED,
    }
}

impl Inbox {
    /// An inbox that rings for the events that `matters` accepts.
    pub(crate) fn new(
        places: Vec<Place>,
        matters: impl Fn(&Path, EventKind) -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (bell, is_stale, has_failed, is_polled, changes, burst) = Default::default();
        let matters = Box::new(matters);
        Arc::new(Self { places, matters, bell, is_stale, has_failed, is_polled, changes, burst })
    }

    pub(crate) fn receive(&self, path: &Path, kind: EventKind) {
        self.note(path);
        let ends_a_watch =
            matches!(kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)))
                && self.places.iter().any(|(directory, _)| directory == path);
        if ends_a_watch {
            self.raise(&self.is_stale);
        } else if (self.matters)(path, kind) {
            let sign = match (self.is_deep(path) && kind != CLOSED, is_write(kind)) {
                (false, _) => Burst::Finished,
                (true, true) => Burst::Open,
                (true, false) => Burst::Intricate,
            };
            let mut burst = self.burst();
            *burst = sign.max(*burst);
            self.bell.notify_one();
        }
    }

    /// Whether what has rung is whole, so that there is no need to wait for more.
    pub(crate) fn is_burst_finished(&self) -> bool {
        *self.burst() == Burst::Finished
    }

    pub(crate) fn end_burst(&self) {
        *self.burst() = Burst::Open;
    }

    fn burst(&self) -> MutexGuard<'_, Burst> {
        self.burst.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a path is in one of its recursive places.
    fn is_deep(&self, path: &Path) -> bool {
        self.places
            .iter()
            .any(|(top, depth)| *depth == RecursiveMode::Recursive && path.starts_with(top))
    }

    /// Adds a path to the changes, without ringing.
    pub(crate) fn note(&self, path: &Path) {
        if self.is_deep(path) {
            let mut changes = self.changes();
            changes.as_mut().map(|changes| changes.insert(path.to_owned()));
            changes.take_if(|changes| changes.len() > MAX_CHANGES);
        }
    }

    /// Notes that anything may have changed, without ringing.
    pub(crate) fn forget_changes(&self) {
        *self.changes() = None;
    }

    pub(crate) fn take_changes(&self) -> Option<HashSet<PathBuf>> {
        self.changes().replace(HashSet::new())
    }

    /// Sets one of its flags and rings, since events may have been lost. Returns whether the flag
    /// was down.
    pub(crate) fn raise(&self, flag: &AtomicBool) -> bool {
        self.forget_changes();
        let was_down = !flag.swap(true, Ordering::Relaxed);
        self.bell.notify_one();
        was_down
    }

    fn changes(&self) -> MutexGuard<'_, Option<HashSet<PathBuf>>> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
