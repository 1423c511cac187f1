//! Has each linked folder mirrored soon after it or its stash changes.
//!
//! An event schedules a round, which looks at the paths that have changed. One that is missed costs
//! time, until the full scan at the next sync interval, and never an edit.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use notify::RecursiveMode;
use stash_engine::{Demand, Home, Session, StashName, Watchlist};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};

use crate::directories::{Directories, WatchedFolder};
use crate::inbox::{Place, is_write};
use crate::watch::{Watch, blocking};
use crate::watcher::Watcher;

/// How many folders are mirrored at once. Each round has databases, locks and files open.
const AT_ONCE: usize = 4;

/// Follows every link in the home, as they come and go. It never returns; drop the future to stop.
pub(crate) async fn keep_mirrored(session: &Session, watcher: Watcher) {
    let directories = Directories::new();
    tokio::join!(directories.keep_delivering(), follow_links(session, watcher, &directories));
}

async fn follow_links(session: &Session, watcher: Watcher, directories: &Directories) {
    let turns = Arc::new(Semaphore::new(AT_ONCE));
    let mut tasks = JoinSet::new();
    let mut followed: BTreeMap<_, AbortHandle> = BTreeMap::new();
    let mut current: Option<Watch> = None;
    loop {
        let names = session.names().await.unwrap_or_default();
        let list = session.home().watchlist(&names);
        let places = places(&list);
        let Some(watch) = current.as_mut().filter(|watch| watch.places() == places) else {
            let matters = move |path: &Path, kind| list.counts(path, is_write(kind));
            // The names are read again, since a stash may have come before the watch began.
            current = Some(Watch::start(watcher.clone(), places, matters).await);
            continue;
        };

        let mut earlier = std::mem::take(&mut followed);
        let mut links = Vec::new();
        for name in names {
            let lists = watchlists(session.home(), &name).await;
            links.extend(lists.into_iter().map(|list| (name.clone(), list)));
        }
        for (name, list) in links {
            let key = list.directories.clone();
            let task = earlier.remove(&key).filter(|task| !task.is_finished());
            let start = || {
                let (session, turns) = (session.clone(), turns.clone());
                tasks.spawn(follow(
                    session,
                    watcher.clone(),
                    directories.clone(),
                    turns,
                    name,
                    list,
                ))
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
    directories: Directories,
    turns: Arc<Semaphore>,
    name: StashName,
    list: Watchlist,
) {
    let folder = list.folder().map(Path::to_owned);
    let (places, list) = (places(&list), Arc::new(RwLock::new(list)));
    let known = list.clone();
    let matters = move |path: &Path, kind| {
        known.read().unwrap_or_else(PoisonError::into_inner).counts(path, is_write(kind))
    };
    let mut watch = Watch::start(watcher, places, matters).await;
    let _tracker = folder.clone().map(|folder| {
        let watched = WatchedFolder::new(directories, folder.clone(), watch.inbox().clone());
        session.track(folder, watched)
    });
    loop {
        let is_same = round(&session, &turns, &name, folder.as_deref()).await.is_none_or(|now| {
            std::mem::replace(
                &mut *list.write().unwrap_or_else(PoisonError::into_inner),
                now.clone(),
            ) == now
        });
        // Otherwise an event during the round may have been kept from ringing by a rule that no longer holds.
        if is_same {
            watch.changed().await;
        }
    }
}

/// Waits its turn, mirrors the folder, and returns what is to be watched after that.
async fn round(
    session: &Session,
    turns: &Semaphore,
    name: &StashName,
    folder: Option<&Path>,
) -> Option<Watchlist> {
    let _turn = turns.acquire().await;
    if let Err(error) = session.mirror_for(name, folder, Demand::Reported).await {
        tracing::debug!(stash = %name, %error, "cannot mirror");
    }
    watchlists(session.home(), name).await.into_iter().find(|list| list.folder() == folder)
}

async fn watchlists(home: &Home, name: &StashName) -> Vec<Watchlist> {
    let (home, name) = (home.clone(), name.clone());
    blocking(move || home.stash(&name).ok()?.watchlists().ok()).await.unwrap_or_default()
}

fn places(list: &Watchlist) -> Vec<Place> {
    let depth =
        |is_deep| if is_deep { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
    list.directories.iter().map(|(path, is_deep)| (path.clone(), depth(*is_deep))).collect()
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;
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
        assert!(
            timeout(PATIENCE, round(&session, &turns, stash.name(), Some(folder))).await.is_err()
        );
        assert!(!folder.join("a.md").exists());
        turns.add_permits(1);
        round(&session, &turns, stash.name(), Some(folder)).await.unwrap();
        assert!(folder.join("a.md").exists());
    }
}
