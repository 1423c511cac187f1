//! Hearing from the system when a folder gains a manifest.
//!
//! A watcher costs a thread and open files, so all the folders in a process share one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use stash_engine::provider::Changes;
use tokio::sync::watch;

use crate::catalog::parse_manifest;

/// What rings for each watched folder of manifests.
static BELLS: LazyLock<Mutex<HashMap<PathBuf, watch::Sender<()>>>> = LazyLock::new(Mutex::default);

static WATCHER: Mutex<Option<RecommendedWatcher>> = Mutex::new(None);

/// Yields at once, and then for each new manifest in `folder`. It ends if that cannot be watched, or
/// is removed. A share that is changed from another machine may say nothing.
pub(crate) fn manifests(folder: PathBuf) -> Changes {
    let watching = async { tokio::task::spawn_blocking(move || start(&folder)).await.ok()? };
    let rings = |bell| {
        stream::unfold(bell, |mut bell: watch::Receiver<()>| async move {
            bell.changed().await.ok().map(|()| ((), bell))
        })
    };
    Box::pin(stream::once(watching).flat_map(stream::iter).flat_map(rings))
}

fn start(folder: &Path) -> Option<watch::Receiver<()>> {
    let (folder, mut shared) = (folder.canonicalize().ok()?, lock(&WATCHER));
    let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
    let new = || RecommendedWatcher::new(deliver, Config::default().with_event_kinds(kinds)).ok();
    *shared = shared.take().or_else(new);
    let watcher = shared.as_mut()?;
    let unheard: Vec<_> = lock(&BELLS).extract_if(|_, bell| bell.is_closed()).collect();
    unheard.iter().for_each(|(folder, _)| drop(watcher.unwatch(folder)));
    watcher.watch(&folder, RecursiveMode::NonRecursive).ok()?;
    let mut bell = lock(&BELLS).entry(folder).or_default().subscribe();
    bell.mark_changed();
    Some(bell)
}

fn deliver(event: notify::Result<Event>) {
    let mut bells = lock(&BELLS);
    let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
        return bells.values().for_each(|bell| bell.send_replace(()));
    };
    for path in &event.paths {
        let name = path.file_name().and_then(|name| name.to_str());
        if name.and_then(parse_manifest).is_none() {
            bells.remove(path);
        } else if !event.kind.is_remove() {
            path.parent()
                .and_then(|folder| bells.get(folder))
                .inspect(|bell| bell.send_replace(()));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
