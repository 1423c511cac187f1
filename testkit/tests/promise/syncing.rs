//! A remote with a protocol of its own, which also lets a test act in the middle of a sync.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stash_engine::provider::{
    About, Context, Objects, Provider, Registry, Remote, RemoteError, RemoteResult, Replica,
    SyncProvider, async_trait,
};
use stash_engine::{Clock, HomeOptions, Progress, SyncOptions};
use stash_testkit::simulation::SimulatedClock;

use crate::peer::{Peer, notes, options, pair};

type Hook = Box<dyn FnOnce() -> RemoteResult<()> + Send>;

#[derive(Clone, Default)]
struct Relay {
    documents: Arc<Mutex<Objects>>,
    /// Runs once, between reading what is to be sent and sending it.
    hook: Arc<Mutex<Option<Hook>>>,
    syncs: Arc<AtomicUsize>,
}

impl Provider for Relay {
    fn about(&self) -> About {
        About::new("relay", "A test's own remote", "relay:x")
    }

    fn open(&self, _: &str, _: &Context) -> RemoteResult<Remote> {
        Ok(Remote::custom(self.clone()))
    }
}

#[async_trait]
impl SyncProvider for Relay {
    async fn sync(&self, replica: &Replica) -> stash_engine::Result<()> {
        self.syncs.fetch_add(1, Relaxed);
        let documents = self.documents.lock().unwrap().clone();
        replica.merge(documents).await?;
        let mut outgoing = Vec::new();
        for name in replica.changed().await? {
            outgoing.extend(replica.document(&name).await?.map(|document| (name, document)));
        }
        self.hook.lock().unwrap().take().map_or(Ok(()), |hook| hook())?;
        if !replica.may_publish() {
            return Ok(());
        }
        self.documents
            .lock()
            .unwrap()
            .extend(outgoing.iter().map(|(name, it)| (name.clone(), it.bytes().to_vec())));
        replica.sent(outgoing.into_iter().map(|(_, document)| document).collect()).await
    }

    async fn exists(&self) -> RemoteResult<bool> {
        Ok(true)
    }

    async fn create(&self) -> RemoteResult<()> {
        Ok(())
    }

    async fn delete(&self) -> RemoteResult<()> {
        Ok(())
    }
}

impl Relay {
    fn options(&self) -> HomeOptions {
        let mut options = options("A");
        options.registry = Registry::default().with(Arc::new(self.clone())).unwrap();
        options
    }

    async fn peer(&self, options: HomeOptions) -> Peer {
        let peer = Peer::open(options, |home| home.create(&notes()).unwrap());
        peer.home
            .connect(&notes(), &"relay:x".parse().unwrap(), &Progress::default())
            .await
            .unwrap();
        peer
    }
}

#[tokio::test]
async fn a_write_that_lands_during_a_sync_is_kept_and_goes_with_the_next() {
    let relay = Relay::default();
    let a = relay.peer(relay.options()).await;
    a.write("f", "one\n");
    let other_process = a.reopened();
    *relay.hook.lock().unwrap() = Some(Box::new(move || {
        other_process.append("f", "two\n");
        Ok(())
    }));
    a.sync().await;
    let b = a.join_with(relay.options()).await;
    assert_eq!((a.read("f"), b.read("f")), ("one\ntwo\n".to_owned(), "one\n".to_owned()));
    assert_eq!(a.stash.status().unwrap().pending, 1);
    a.sync().await;
    b.sync().await;
    assert_eq!((b.read("f").as_str(), a.stash.status().unwrap().pending), ("one\ntwo\n", 0));
}

#[tokio::test]
async fn a_change_is_pending_though_the_remote_has_one_that_is_still_to_be_fetched() {
    let (a, b) = pair(&[("edited", "one\n"), ("moved", "one\n"), ("left", "one\n")]).await;
    for name in ["edited", "moved", "left", "new"] {
        b.append(name, "two\n");
    }
    b.sync().await;
    let (fetching, mut has_begun) = tokio::sync::mpsc::unbounded_channel();
    let mut options = SyncOptions::default();
    options.progress = Progress::new(move |_| _ = fetching.send(()));
    tokio::select! {
        biased;
        _ = has_begun.recv() => {}
        _ = a.stash.sync(&options) => panic!("the sync was not cut short"),
    }
    let pending = || a.stash.status().unwrap().pending;
    assert_eq!((a.read("left").as_str(), pending()), ("one\n", 0));
    a.append("edited", "three\n");
    assert_eq!(pending(), 1);
    a.rename("moved", "there");
    assert_eq!(pending(), 2);
    a.sync().await;
    assert_eq!(pending(), 0);
}

/// A clock on which a pause never ends.
struct Stuck(SimulatedClock);

#[async_trait]
impl Clock for Stuck {
    fn now(&self) -> std::time::SystemTime {
        self.0.now()
    }

    async fn sleep(&self, _: Duration) {
        std::future::pending::<()>().await;
    }
}

#[tokio::test]
async fn a_servers_pause_binds_other_processes() {
    let (relay, minute) = (Relay::default(), Duration::from_secs(60));
    let mut stuck = relay.options();
    stuck.clock = Arc::new(Stuck(SimulatedClock::default()));
    let a = relay.peer(stuck).await;
    *relay.hook.lock().unwrap() =
        Some(Box::new(move || Err(RemoteError::rate_limited(Some(minute), "Slow down"))));
    let (waiting, is_waiting) = tokio::sync::watch::channel(());
    let mut listening = SyncOptions::default();
    listening.progress = Progress::new(move |_| waiting.send_replace(()));
    tokio::select! {
        _ = a.stash.sync(&listening) => unreachable!("the pause never ends"),
        _ = async { is_waiting.clone().changed().await } => {}
    }

    let (options, syncs) = (relay.options(), relay.syncs.load(Relaxed));
    let (clock, start) = (options.clock.clone(), options.clock.now());
    let other = stash_engine::Home::open(a.home.path(), options).unwrap().stash(&notes()).unwrap();
    assert_eq!(other.status().unwrap().paused_until, Some(start + minute));
    other.sync(&SyncOptions::default()).await.unwrap();
    assert!(clock.now() >= start + minute && relay.syncs.load(Relaxed) == syncs + 1);
}
