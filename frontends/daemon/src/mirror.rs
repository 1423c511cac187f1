//! Has each linked folder mirrored soon after it or its stash changes.
//!
//! An event only ever schedules a round, which looks at everything. One that is missed costs time,
//! until the scan at the next sync interval, and never an edit.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use stash_engine::{Home, Link, Session, StashName};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};

use crate::layout;
use crate::watch::{Watch, blocking};
use crate::watcher::Watcher;

/// How many folders are mirrored at once. Each round has databases, locks and files open.
const AT_ONCE: usize = 4;

/// Follows every link in the home, as they come and go. It never returns; drop the future to stop.
pub(crate) async fn keep_mirrored(session: &Session, watcher: Watcher) {
    let (root, turns) = (session.home().path(), Arc::new(Semaphore::new(AT_ONCE)));
    let mut tasks = JoinSet::new();
    let mut followed: BTreeMap<(StashName, PathBuf), AbortHandle> = BTreeMap::new();
    let mut current: Option<Watch> = None;
    loop {
        let names = session.names().await.unwrap_or_default();
        let places = layout::link_places(root, &names);
        let Some(watch) = current.as_mut().filter(|watch| watch.places() == places) else {
            let root = root.to_owned();
            let matters = move |path: &Path, _| layout::may_change_links(&root, path);
            // The names are read again, since a stash may have come before the watch began.
            current = Some(Watch::start(watcher.clone(), places, matters).await);
            continue;
        };

        let mut earlier = std::mem::take(&mut followed);
        for name in names {
            let Some(Link { folder, .. }) = linked(session.home(), &name).await else { continue };
            let key = (name.clone(), folder.clone());
            let task = earlier.remove(&key).filter(|task| !task.is_finished());
            let start = || {
                tasks.spawn(follow(session.clone(), watcher.clone(), turns.clone(), name, folder))
            };
            followed.insert(key, task.unwrap_or_else(start));
        }
        earlier.values().for_each(AbortHandle::abort);
        while tasks.try_join_next().is_some() {}
        watch.changed().await;
    }
}

/// Mirrors one folder now, and after every change. It never returns.
async fn follow(
    session: Session,
    watcher: Watcher,
    turns: Arc<Semaphore>,
    name: StashName,
    folder: PathBuf,
) {
    let places = layout::mirror_places(session.home().path(), &name, &folder);
    let ignored: Arc<RwLock<HashSet<PathBuf>>> = Arc::default();
    let known = ignored.clone();
    let matters = move |path: &Path, kind| {
        let ignored = known.read().unwrap_or_else(PoisonError::into_inner);
        layout::may_change_a_round(&folder, &ignored, path, kind)
    };
    let mut watch = Watch::start(watcher, places, matters).await;
    loop {
        let link = round(&session, &turns, &name).await;
        let skipped = link.into_iter().flat_map(|link| link.skipped);
        let now: HashSet<PathBuf> =
            skipped.filter(|it| it.ignored).map(|it| it.path.into()).collect();
        let before = std::mem::replace(
            &mut *ignored.write().unwrap_or_else(PoisonError::into_inner),
            now.clone(),
        );
        // Otherwise an event during the round may have been dropped by a rule that no longer holds.
        if before.is_subset(&now) {
            watch.changed().await;
        }
    }
}

/// Waits its turn, mirrors the folder, and returns the link as that left it.
async fn round(session: &Session, turns: &Semaphore, name: &StashName) -> Option<Link> {
    let _turn = turns.acquire().await;
    if let Err(error) = session.mirror(name).await {
        tracing::debug!(stash = %name, %error, "cannot mirror");
    }
    linked(session.home(), name).await
}

async fn linked(home: &Home, name: &StashName) -> Option<Link> {
    let (home, name) = (home.clone(), name.clone());
    blocking(move || home.stash(&name).ok()?.linked().ok()?).await
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;

    use notify::{Config, ErrorKind, EventHandler, RecommendedWatcher, RecursiveMode, WatcherKind};
    use stash_engine::{Edit, HomeOptions, Progress, SessionOptions, Stash};
    use tempfile::TempDir;
    use tokio::time::{sleep, timeout};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    /// How many of each kind of [`Source`] have been made.
    static MADE: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

    /// The system's source, counted. One that `IS_FULL` has run out of watches.
    struct Source<const IS_FULL: bool>(RecommendedWatcher);

    impl<const IS_FULL: bool> notify::Watcher for Source<IS_FULL> {
        fn new<F: EventHandler>(handler: F, config: Config) -> notify::Result<Self> {
            MADE[usize::from(IS_FULL)].fetch_add(1, Ordering::Relaxed);
            RecommendedWatcher::new(handler, config).map(Self)
        }

        fn watch(&mut self, path: &Path, depth: RecursiveMode) -> notify::Result<()> {
            if IS_FULL {
                return Err(notify::Error::new(ErrorKind::MaxFilesWatch));
            }
            self.0.watch(path, depth)
        }

        fn unwatch(&mut self, path: &Path) -> notify::Result<()> {
            self.0.unwatch(path)
        }

        fn kind() -> WatcherKind {
            RecommendedWatcher::kind()
        }
    }

    /// A session on a home with this many linked stashes.
    async fn links(count: usize) -> (Session, Vec<(Stash, PathBuf)>, TempDir) {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::open(scratch.path().join("home"), HomeOptions::default()).unwrap();
        let mut links = Vec::new();
        for name in (0..count).map(|number| format!("notes{number}")) {
            let stash = home.create(&name.parse().unwrap()).unwrap();
            let folder = scratch.path().join(name);
            stash.link(&folder, &Progress::default()).await.unwrap();
            links.push((stash, folder));
        }
        (Session::new(home, SessionOptions::default()), links, scratch)
    }

    fn write(stash: &Stash, name: &str) {
        stash.write(&name.parse().unwrap(), &Edit::Content(name.into())).unwrap();
    }

    async fn assert_mirrored(count: usize, watcher: Watcher) {
        let (session, links, _scratch) = links(count).await;
        let person = async {
            // The first round could do for one write, but not for both.
            for name in ["a.md", "b.md"] {
                links.iter().for_each(|(stash, _)| write(stash, name));
                while !links.iter().all(|(_, folder)| folder.join(name).exists()) {
                    sleep(Duration::from_millis(10)).await;
                }
            }
        };
        tokio::select! {
            () = keep_mirrored(&session, watcher) => unreachable!(),
            done = timeout(PATIENCE, person) => done.unwrap(),
        }
    }

    #[tokio::test]
    async fn without_events_a_folder_is_polled() {
        assert_mirrored(1, Watcher::start::<Source<true>>()).await;
    }

    #[tokio::test]
    async fn all_folders_share_one_source_of_events() {
        assert_mirrored(2 * AT_ONCE, Watcher::start::<Source<false>>()).await;
        assert_eq!(MADE[0].load(Ordering::Relaxed), 1);
    }

    #[tokio::test]
    async fn a_round_waits_for_its_turn() {
        let (session, links, _scratch) = links(1).await;
        let ((stash, folder), turns) = (&links[0], Semaphore::new(0));
        write(stash, "a.md");
        tokio::time::pause();
        assert!(timeout(PATIENCE, round(&session, &turns, stash.name())).await.is_err());
        assert!(!folder.join("a.md").exists());
        turns.add_permits(1);
        round(&session, &turns, stash.name()).await.unwrap();
        assert!(folder.join("a.md").exists());
    }
}
