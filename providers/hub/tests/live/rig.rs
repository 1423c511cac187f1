//! A host, and machines that reach it through a relay which the test controls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use stash_engine::provider::{
    About, Context, Provider, Registry, Remote, RemoteError, RemoteResult, Store, async_trait,
};
use stash_engine::{
    Edit, Home, HomeOptions, JoinOptions, Progress, Session, SessionOptions, Stash, SyncOptions,
};
use stash_provider_hub::{Dial, Guest, Host, LiveStore, Wire};
use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::unique_name;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::task::JoinSet;

#[derive(Clone)]
pub(crate) struct Site(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    scratch: TempDir,
    /// `None` while it is down.
    running: Mutex<Option<(Arc<Host>, JoinSet<()>)>>,
    /// Both ways, over all connections.
    bytes: AtomicUsize,
    /// The connections that there are now pass nothing on, and do not close either.
    frozen: Mutex<Arc<AtomicBool>>,
}

struct Rights {
    is_read_only: bool,
}

#[async_trait]
impl Guest for Rights {
    fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    async fn is_welcome(&self) -> bool {
        true
    }
}

impl Site {
    pub(crate) fn new() -> Self {
        let opened = MemoryProvider.open(&unique_name(), &Context::new("unused"));
        let Ok(Remote::Store(store)) = opened else { panic!("memory: is a store") };
        let (running, bytes, frozen) = Default::default();
        let site = Self(Arc::new(Shared {
            store,
            scratch: TempDir::new().unwrap(),
            running,
            bytes,
            frozen,
        }));
        site.start();
        site
    }

    pub(crate) fn start(&self) {
        let host = Host::new(self.0.store.clone(), self.0.scratch.path().to_owned()).unwrap();
        *self.0.running.lock() = Some((host, JoinSet::new()));
    }

    pub(crate) fn stop(&self) {
        *self.0.running.lock() = None;
    }

    pub(crate) fn freeze(&self) {
        std::mem::take(&mut *self.0.frozen.lock()).store(true, SeqCst);
    }

    pub(crate) fn take_bytes(&self) -> usize {
        self.0.bytes.swap(0, SeqCst)
    }

    pub(crate) fn connect(&self, is_read_only: bool) -> Option<DuplexStream> {
        let ((client, near), (far, server)) = (duplex(64 << 10), duplex(64 << 10));
        let mut running = self.0.running.lock();
        let (host, tasks) = running.as_mut()?;
        let (host, site, frozen) = (host.clone(), self.clone(), self.0.frozen.lock().clone());
        tasks.spawn(
            async move { drop(host.serve(Wire::new(server), &Rights { is_read_only }).await) },
        );
        tasks.spawn(async move {
            let ((from_client, to_client), (from_host, to_host)) = (split(near), split(far));
            tokio::select! {
                _ = site.relay(from_client, to_host, &frozen) => {}
                _ = site.relay(from_host, to_client, &frozen) => {}
            }
        });
        Some(client)
    }

    async fn relay(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        frozen: &AtomicBool,
    ) -> Option<()> {
        let mut buffer = vec![0; 8 << 10];
        loop {
            let count = from.read(&mut buffer).await;
            if frozen.load(SeqCst) {
                std::future::pending::<()>().await;
            }
            let count = count.ok().filter(|count| *count > 0)?;
            self.0.bytes.fetch_add(count, SeqCst);
            to.write_all(&buffer[..count]).await.ok()?;
        }
    }
}

#[async_trait]
impl Dial for Site {
    async fn dial(&self) -> RemoteResult<Wire> {
        self.connect(false).map(Wire::new).ok_or_else(|| RemoteError::network("the host is down"))
    }
}

impl Provider for Site {
    fn about(&self) -> About {
        About::new("live", "A host in this process", "live:NAME")
    }

    fn open(&self, _: &str, _: &Context) -> RemoteResult<Remote> {
        Ok(Remote::store(LiveStore::new(self.clone())))
    }
}

pub(crate) struct Machine {
    site: Site,
    folder: TempDir,
    home: Home,
}

impl Machine {
    fn new(site: &Site, folder: TempDir) -> Self {
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(Arc::new(site.clone())).unwrap();
        Self { site: site.clone(), home: Home::open(&folder, options).unwrap(), folder }
    }

    pub(crate) async fn create(site: &Site) -> Self {
        let machine = Self::new(site, TempDir::new().unwrap());
        let (name, key) = ("notes".parse().unwrap(), "live:notes".parse().unwrap());
        machine.home.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
        machine
    }

    pub(crate) async fn join(site: &Site) -> Self {
        let machine = Self::new(site, TempDir::new().unwrap());
        let (name, key) = ("notes".parse().unwrap(), "live:notes".parse().unwrap());
        machine.home.join(&name, &key, &JoinOptions::default()).await.unwrap();
        machine
    }

    /// As a new process finds it.
    pub(crate) fn restarted(self) -> Self {
        Self::new(&self.site, self.folder)
    }

    pub(crate) fn stash(&self) -> Stash {
        self.home.stash(&"notes".parse().unwrap()).unwrap()
    }

    pub(crate) fn session(&self) -> Session {
        Session::new(self.home.clone(), SessionOptions::default())
    }

    pub(crate) fn append(&self, path: &str, text: &str) {
        self.stash().write(&path.parse().unwrap(), &Edit::Append(text.into())).unwrap();
    }

    pub(crate) fn text(&self, path: &str) -> String {
        let file = self.stash().read(&path.parse().unwrap());
        file.map(|it| it.text().unwrap().to_owned()).unwrap_or_default()
    }

    pub(crate) async fn sync(&self) {
        self.stash().sync(&SyncOptions::default()).await.unwrap();
    }

    pub(crate) async fn until(&self, path: &str, text: &str) {
        while self.text(path) != text {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
