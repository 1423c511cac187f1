//! Scratch homes, whose line to a `memory:` remote can be cut.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use stash_engine::provider::{
    About, Batch, Budget, Context, Listing, Objects, Provider, Registry, Remote, RemoteError,
    RemoteResult, Revision, Store, async_trait,
};
use stash_engine::{
    Clock, Edit, Home, HomeOptions, JoinOptions, Progress, Session, SessionOptions, Stash,
    SyncOptions,
};
use stash_mcp::Server;
use stash_provider_memory::MemoryProvider;
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::client::Client;

/// A home with a stash named `notes`.
pub(crate) struct Machine {
    pub(crate) home: Home,
    pub(crate) line: Arc<Line>,
    _folder: TempDir,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Network {
    #[default]
    Up,
    Down,
    Hung,
    /// Lets one request through, and then hangs.
    Fading,
}

#[derive(Default)]
pub(crate) struct Line {
    network: watch::Sender<Network>,
    pub(crate) budget: std::sync::OnceLock<Budget>,
    syncs: AtomicUsize,
    pub(crate) poll_interval: std::sync::OnceLock<Duration>,
    /// The line goes down during the next push, which reaches the remote or not.
    pub(crate) cut_push: Mutex<Option<bool>>,
}

impl Line {
    pub(crate) fn set(&self, network: Network) {
        self.network.send_replace(network);
    }

    /// How many syncs have begun since the last time this was asked.
    pub(crate) fn take_syncs(&self) -> usize {
        self.syncs.swap(0, Ordering::Relaxed)
    }
}

impl Machine {
    fn new(author: &str) -> Self {
        let (folder, line) = (tempfile::tempdir().unwrap(), Arc::<Line>::default());
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(Arc::new(Flaky(line.clone()))).unwrap();
        options.clock = Arc::new(RuntimeClock(SystemTime::now(), Instant::now()));
        options.variables.insert("STASH_AUTHOR".to_owned(), author.to_owned());
        Self { home: Home::open(&folder, options).unwrap(), line, _folder: folder }
    }

    pub(crate) fn local() -> Self {
        let machine = Self::new("ada");
        machine.home.create(&"notes".parse().unwrap()).unwrap();
        machine
    }

    /// Ada's and Bob's machines, which share their stash.
    pub(crate) async fn pair() -> (Self, Self) {
        static REMOTES: AtomicUsize = AtomicUsize::new(0);
        let key = format!("memory:{}", REMOTES.fetch_add(1, Ordering::Relaxed)).parse().unwrap();
        let (ada, bob, name) = (Self::new("ada"), Self::new("bob"), "notes".parse().unwrap());
        ada.home.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
        bob.home.join(&name, &key, &JoinOptions::default()).await.unwrap();
        (ada, bob)
    }

    pub(crate) fn session(&self) -> Session {
        Session::new(self.home.clone(), SessionOptions::default())
    }

    /// A client whose reads are remembered.
    pub(crate) async fn client(&self) -> Client {
        Client::of(Server::new(self.session().with_caller("test"))).await
    }

    pub(crate) fn notes(&self) -> Stash {
        self.home.stash(&"notes".parse().unwrap()).unwrap()
    }

    pub(crate) fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.notes().write(&path.parse().unwrap(), &Edit::Content(content.into())).unwrap();
    }

    pub(crate) fn text(&self, path: &str) -> String {
        String::from_utf8(self.notes().read(&path.parse().unwrap()).unwrap().content).unwrap()
    }

    pub(crate) async fn sync(&self) {
        self.notes().sync(&SyncOptions::default()).await.unwrap();
    }

    pub(crate) fn stop_syncing_on_calls(&self) {
        let settings = r#"{ "sync": { "on_call": false, "interval_secs": 86400 } }"#;
        std::fs::write(self.home.path().join("config.json"), settings).unwrap();
    }
}

/// The time of day as the runtime has it, which a test may have paused.
struct RuntimeClock(SystemTime, Instant);

#[async_trait]
impl Clock for RuntimeClock {
    fn now(&self) -> SystemTime {
        self.0 + self.1.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

struct Flaky(Arc<Line>);

impl Provider for Flaky {
    fn about(&self) -> About {
        MemoryProvider.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let Remote::Store(store) = MemoryProvider.open(location, context)? else { unreachable!() };
        Ok(Remote::store(FlakyStore { store, line: self.0.clone() }))
    }
}

struct FlakyStore {
    store: Arc<dyn Store>,
    line: Arc<Line>,
}

impl FlakyStore {
    async fn reach(&self) -> RemoteResult<&dyn Store> {
        let mut network = self.line.network.subscribe();
        let network = *network.wait_for(|network| *network != Network::Hung).await.unwrap();
        match network {
            Network::Down => return Err(RemoteError::network("the cable is out")),
            Network::Fading => self.line.set(Network::Hung),
            Network::Up | Network::Hung => {}
        }
        Ok(&*self.store)
    }
}

#[async_trait]
impl Store for FlakyStore {
    async fn exists(&self) -> RemoteResult<bool> {
        self.reach().await?.exists().await
    }

    async fn create(&self) -> RemoteResult<()> {
        self.reach().await?.create().await
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.reach().await?.delete().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        self.line.syncs.fetch_add(1, Ordering::Relaxed);
        self.reach().await?.head(last).await
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.reach().await?.list(at).await
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.reach().await?.read(at, wanted).await
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        let store = self.reach().await?;
        let Some(arrives) = self.line.cut_push.lock().unwrap().take() else {
            return store.publish(base, batch).await;
        };
        if arrives {
            store.publish(base, batch).await?;
        }
        self.line.set(Network::Down);
        Err(RemoteError::network("the answer was lost"))
    }

    fn poll_interval(&self) -> Option<Duration> {
        self.line.poll_interval.get().copied()
    }

    fn budget(&self) -> Option<Budget> {
        self.line.budget.get().copied()
    }
}
