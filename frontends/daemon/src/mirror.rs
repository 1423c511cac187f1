//! Has each linked folder mirrored soon after it or its stash changes.
//!
//! An event only ever schedules a round, which looks at everything. One that is missed costs time,
//! until the scan at the next sync interval, and never an edit.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use notify::EventKind;
use notify::RecursiveMode::{NonRecursive, Recursive};
use notify::event::ModifyKind;
use stash_engine::{Home, Link, Session, StashName};
use tokio::task::{AbortHandle, JoinSet};

use crate::watch::{Source, Watch, blocking};

/// Follows every link in the home, as they come and go. It never returns; drop the future to stop.
pub(crate) async fn keep_mirrored<S: Source>(session: &Session) {
    let root = session.home().path();
    let mut tasks = JoinSet::new();
    let mut followed: BTreeMap<(StashName, PathBuf), AbortHandle> = BTreeMap::new();
    let mut current: Option<Watch<S>> = None;
    loop {
        let names = session.names().await.unwrap_or_default();
        let directories = names.iter().map(|name| root.join(name.as_str())).chain([root.into()]);
        let places: Vec<_> = directories.map(|directory| (directory, NonRecursive)).collect();
        let Some(watch) = current.as_mut().filter(|watch| watch.places() == places) else {
            let root = root.to_owned();
            let matters = move |path: &Path, _| {
                path.parent() == Some(&root)
                    || path.ends_with("link.json")
                    || path.ends_with("meta.json")
            };
            // The names are read again, since a stash may have come before the watch began.
            current = Some(Watch::start(places, matters).await);
            continue;
        };

        let mut earlier = std::mem::take(&mut followed);
        for name in names {
            let Some(Link { folder, .. }) = linked(session.home(), &name).await else { continue };
            let key = (name.clone(), folder.clone());
            let task = earlier.remove(&key).filter(|task| !task.is_finished());
            let start = || tasks.spawn(follow::<S>(session.clone(), name, folder));
            followed.insert(key, task.unwrap_or_else(start));
        }
        earlier.values().for_each(AbortHandle::abort);
        while tasks.try_join_next().is_some() {}
        watch.changed().await;
    }
}

/// Mirrors one folder now, and after every change. It never returns.
async fn follow<S: Source>(session: Session, name: StashName, folder: PathBuf) {
    let stash = session.home().path().join(name.as_str());
    let places = vec![
        (stash.join("docs"), NonRecursive),
        (stash, NonRecursive),
        (folder.clone(), Recursive),
    ];
    let ignored: Arc<RwLock<HashSet<PathBuf>>> = Arc::default();
    let known = ignored.clone();
    let matters = move |path: &Path, kind| match path.strip_prefix(&folder) {
        Ok(path) => {
            may_be_a_save(path, kind, &known.read().unwrap_or_else(PoisonError::into_inner))
        }
        Err(_) => path.extension().is_some_and(|extension| extension == "automerge"),
    };
    let mut watch = Watch::<S>::start(places, matters).await;
    loop {
        if let Err(error) = session.mirror(&name).await {
            tracing::debug!(stash = %name, %error, "cannot mirror");
        }
        let skipped = linked(session.home(), &name).await.into_iter().flat_map(|link| link.skipped);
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

async fn linked(home: &Home, name: &StashName) -> Option<Link> {
    let (home, name) = (home.clone(), name.clone());
    blocking(move || home.stash(&name).ok()?.linked().ok()?).await
}

/// Whether an event at this path within a folder could change what a round does.
fn may_be_a_save(path: &Path, kind: EventKind, ignored: &HashSet<PathBuf>) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A round that cannot place a file stages it every time, and must not set off the next.
    let is_staged = name.starts_with(".stash-tmp-");
    let is_hidden = path.iter().any(|part| part == ".git")
        || path.ancestors().skip(1).any(|directory| ignored.contains(directory));
    // What is ignored still counts when it comes or goes, or if it holds the rules themselves.
    let is_ignored_write = ignored.contains(path)
        && matches!(kind, EventKind::Modify(how) if !matches!(how, ModifyKind::Name(_)))
        && !matches!(&*name, ".gitignore" | ".stashignore");
    !(is_staged || is_hidden || is_ignored_write)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use notify::event::RemoveKind;
    use notify::{Config, ErrorKind, EventHandler, RecursiveMode, Watcher, WatcherKind};
    use stash_engine::{Edit, HomeOptions, Progress, SessionOptions};

    use super::*;

    #[test]
    fn only_events_that_could_change_a_round_count() {
        let ignored = ["target", "debug.log", ".stashignore"].map(PathBuf::from).into();
        let (write, removal) =
            (EventKind::Modify(ModifyKind::Any), EventKind::Remove(RemoveKind::Any));
        for path in ["a.md", "targets/a.md", ".github/a.yml", ".stashignore", ".stash", ""] {
            assert!(may_be_a_save(Path::new(path), write, &ignored), "{path}");
        }
        for path in
            [".git/index", "sub/.git/HEAD", "target/a/b.o", "debug.log", ".stash-tmp-link-1"]
        {
            assert!(!may_be_a_save(Path::new(path), write, &ignored), "{path}");
        }
        assert!(may_be_a_save(Path::new("target"), removal, &ignored));
        assert!(!may_be_a_save(Path::new("target/a"), removal, &ignored));
    }

    /// A system that has run out of watches.
    struct Exhausted;

    impl Watcher for Exhausted {
        fn new<F: EventHandler>(_: F, _: Config) -> notify::Result<Self> {
            Ok(Self)
        }

        fn watch(&mut self, _: &Path, _: RecursiveMode) -> notify::Result<()> {
            Err(notify::Error::new(ErrorKind::MaxFilesWatch))
        }

        fn unwatch(&mut self, _: &Path) -> notify::Result<()> {
            Ok(())
        }

        fn kind() -> WatcherKind {
            WatcherKind::NullWatcher
        }
    }

    #[tokio::test]
    async fn without_events_a_folder_is_polled() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::open(scratch.path().join("home"), HomeOptions::default()).unwrap();
        let stash = home.create(&"notes".parse().unwrap()).unwrap();
        let session = Session::new(home, SessionOptions::default());
        let person = async {
            let folder = scratch.path().join("folder");
            stash.link(&folder, &Progress::default()).await.unwrap();
            // The first round could do for one write, but not for both.
            for name in ["a.md", "b.md"] {
                stash.write(&name.parse().unwrap(), &Edit::Content(name.into())).unwrap();
                while !folder.join(name).exists() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        };
        tokio::select! {
            () = keep_mirrored::<Exhausted>(&session) => unreachable!(),
            done = tokio::time::timeout(Duration::from_secs(60), person) => done.unwrap(),
        }
    }
}
