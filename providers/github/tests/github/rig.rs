//! A fake GitHub on a simulated clock, and stores that talk to it.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stash_engine::Clock;
use stash_engine::provider::{
    Batch, Context, Object, Objects, Outside, Provider, Remote, Revision, Store, async_trait,
};
use stash_provider_github::GitHubProvider;
use stash_testkit::github::{FakeGitHub, Repository};
use tempfile::TempDir;
use tokio::sync::watch;

pub(crate) const REPOSITORY: &str = "owner/notes";

/// A clock that a sleeper moves on at once, unless it is held.
pub(crate) struct Simulated {
    now: watch::Sender<SystemTime>,
    is_held: AtomicBool,
}

impl Simulated {
    pub(crate) fn advance(&self, duration: Duration) {
        self.now.send_modify(|now| *now += duration);
    }

    /// Makes sleepers wait for [`advance`](Self::advance).
    pub(crate) fn hold(&self) {
        self.is_held.store(true, Ordering::Relaxed);
    }

    pub(crate) fn since(&self, earlier: SystemTime) -> Duration {
        self.now().duration_since(earlier).unwrap()
    }
}

#[async_trait]
impl Clock for Simulated {
    fn now(&self) -> SystemTime {
        *self.now.borrow()
    }

    async fn sleep(&self, duration: Duration) {
        let end = self.now() + duration;
        if !self.is_held.load(Ordering::Relaxed) {
            self.advance(duration);
        }
        self.now.subscribe().wait_for(|now| *now >= end).await.unwrap();
    }
}

pub(crate) struct Rig {
    pub(crate) github: FakeGitHub,
    pub(crate) clock: Arc<Simulated>,
    scratch: TempDir,
}

impl Rig {
    pub(crate) async fn start() -> Self {
        Self::on(FakeGitHub::start().await)
    }

    pub(crate) fn on(github: FakeGitHub) -> Self {
        let now = watch::Sender::new(UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        let clock = Arc::new(Simulated { now, is_held: AtomicBool::new(false) });
        Self { github: github.with_clock(clock.clone()), clock, scratch: TempDir::new().unwrap() }
    }

    /// A repository to which the store `a` has published these files, and its head.
    pub(crate) async fn with_files(files: &[(&str, &str)]) -> (Self, Client, Revision) {
        let rig = Self::start().await;
        rig.github.create_repository(REPOSITORY);
        let store = rig.store("a");
        let head = store.publish(None, &store.batch(files)).await.unwrap();
        rig.github.take_log();
        (rig, store, head)
    }

    pub(crate) fn repository(&self) -> Repository {
        self.github.repository(REPOSITORY).unwrap()
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn context(&self, replica: &str) -> Context {
        self.github.context(self.folder(replica))
    }

    /// The store of the named replica, as a new process would open it.
    pub(crate) fn store(&self, replica: &str) -> Client {
        Client::open(REPOSITORY, &self.context(replica))
    }

    /// Empties the log, and counts the requests in it whose path has this text.
    pub(crate) fn take_count(&self, text: &str) -> usize {
        self.github.take_log().iter().filter(|exchange| exchange.path.contains(text)).count()
    }
}

/// A store, with the steps that the engine would take.
pub(crate) struct Client(Arc<dyn Store>);

impl Deref for Client {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Client {
    pub(crate) fn open(location: &str, context: &Context) -> Self {
        match GitHubProvider.open(location, context).unwrap() {
            Remote::Store(store) => Self(store),
            other => panic!("{other:?} is not a store"),
        }
    }

    /// Renders each file, and puts a stand-in for its document.
    pub(crate) fn batch(&self, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Batch {
        let mut batch = Batch::default();
        for (path, text) in files {
            let (path, text) = (path.as_ref(), text.as_ref());
            let name = format!("docs/{}.automerge", path.replace('/', "-"));
            batch.put.push(Object::new(&**self, name, format!("document\n{text}").into()));
            batch.render.insert(path.parse().unwrap(), text.into());
        }
        batch
    }

    /// Every object at `at` that can be read.
    pub(crate) async fn read_all(&self, at: &Revision) -> Objects {
        let (mut wanted, mut found) = (self.list(at).await.unwrap(), Objects::new());
        while !wanted.is_empty() {
            let some = self.read(at, &wanted).await.unwrap();
            if some.is_empty() {
                break;
            }
            wanted.retain(|name, _| !some.contains_key(name));
            found.extend(some);
        }
        found
    }

    /// What people have done up to the head.
    pub(crate) async fn outside(&self) -> Outside {
        let head = self.head(None).await.unwrap().unwrap();
        self.list(&head).await.unwrap();
        self.rendering().unwrap().outside(&head).await.unwrap()
    }
}

/// Small files with different texts, a hundred to a directory.
pub(crate) fn many_files(count: usize) -> Vec<(String, String)> {
    (0..count).map(|n| (format!("d{:03}/f{n:05}.md", n / 100), format!("File {n}\n"))).collect()
}
