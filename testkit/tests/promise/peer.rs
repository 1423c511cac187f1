//! A replica in a scratch home, with short words for what tests do to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use stash_engine::provider::{Provider, Registry, Remote, Store};
use stash_engine::{
    Edit, FilePath, Home, HomeOptions, JoinOptions, Key, Progress, Replacement, Stash, StashName,
    SyncOptions, SyncReport, Version, Written,
};
use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::unique_name;
use stash_testkit::simulation::SimulatedClock;
use tempfile::TempDir;

pub(crate) struct Peer {
    pub(crate) home: Home,
    pub(crate) stash: Stash,
    _folder: Arc<TempDir>,
}

pub(crate) fn path(text: &str) -> FilePath {
    text.parse().unwrap()
}

pub(crate) fn notes() -> StashName {
    "notes".parse().unwrap()
}

pub(crate) fn new_key() -> Key {
    format!("memory:{}", unique_name()).parse().unwrap()
}

pub(crate) fn options(author: &str) -> HomeOptions {
    let mut options = HomeOptions::default();
    options.registry = Registry::default().with(Arc::new(MemoryProvider)).unwrap();
    options.variables.insert("STASH_AUTHOR".to_owned(), author.to_owned());
    options.clock = Arc::new(SimulatedClock::default());
    options
}

/// The remote itself, to tamper with.
pub(crate) fn store(key: &Key) -> Arc<dyn Store> {
    match MemoryProvider.open(key.location(), &stash_engine::provider::Context::new("")).unwrap() {
        Remote::Store(store) => store,
        _ => unreachable!(),
    }
}

/// Two replicas, by `A` and `B`, that both hold these files.
pub(crate) async fn pair(files: &[(&str, &str)]) -> (Peer, Peer) {
    let a = Peer::create(options("A")).await;
    files.iter().for_each(|(path, text)| drop(a.write(path, text)));
    a.sync().await;
    let b = a.join("B").await;
    (a, b)
}

/// Syncs in turn until quiet, and returns the files, which must be the same everywhere.
pub(crate) async fn settle(peers: &[&Peer]) -> BTreeMap<String, String> {
    for peer in peers.iter().cycle().take(3 * peers.len()) {
        peer.sync().await;
    }
    let store = store(&peers[0].key());
    let head = store.head(None).await.unwrap();
    for peer in peers {
        assert_eq!(peer.sync().await, SyncReport::default(), "one more sync did something");
        assert_eq!(peer.files(), peers[0].files());
        assert_eq!(peer.stash.conflicts().unwrap(), peers[0].stash.conflicts().unwrap());
    }
    assert_eq!(store.head(None).await.unwrap(), head, "one more sync pushed");
    peers[0].files()
}

pub(crate) fn files(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect()
}

impl Peer {
    pub(crate) fn open(options: HomeOptions, make: impl FnOnce(&Home) -> Stash) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let home = Home::open(folder.path(), options).unwrap();
        Self { stash: make(&home), home, _folder: folder }
    }

    pub(crate) fn local() -> Self {
        Self::open(options("A"), |home| home.create(&notes()).unwrap())
    }

    pub(crate) async fn create(options: HomeOptions) -> Self {
        let peer = Self::open(options, |home| home.create(&notes()).unwrap());
        peer.home.connect(&notes(), &new_key(), &Progress::default()).await.unwrap();
        peer
    }

    pub(crate) async fn join(&self, author: &str) -> Self {
        self.join_with(options(author)).await
    }

    pub(crate) async fn join_with(&self, options: HomeOptions) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let home = Home::open(folder.path(), options).unwrap();
        let stash = home.join(&notes(), &self.key(), &JoinOptions::default()).await.unwrap();
        Self { home, stash, _folder: folder }
    }

    /// The same home, as another process would have it.
    pub(crate) fn reopened(&self) -> Self {
        let home = Home::open(self.home.path(), options("A")).unwrap();
        Self { stash: home.stash(&notes()).unwrap(), home, _folder: self._folder.clone() }
    }

    pub(crate) fn copied(&self) -> Self {
        Self::open(options("A"), |home| {
            stash_testkit::copy_folder(self.home.path(), home.path()).unwrap();
            home.stash(&notes()).unwrap()
        })
    }

    pub(crate) fn key(&self) -> Key {
        self.stash.key().unwrap().unwrap()
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.home.path().join("notes")
    }

    /// The name, in the folder and at the remote, of a file's document.
    pub(crate) fn object(&self, at: &str) -> String {
        format!("docs/{}.automerge", self.version(at).to_string().split('.').next().unwrap())
    }

    pub(crate) fn write(&self, at: &str, text: impl AsRef<[u8]>) -> Written {
        self.stash.write(&path(at), &Edit::Content(text.as_ref().into())).unwrap()
    }

    pub(crate) fn append(&self, at: &str, text: &str) -> Written {
        self.stash.write(&path(at), &Edit::Append(text.into())).unwrap()
    }

    pub(crate) fn edit(&self, at: &str, old: &str, new: &str) -> stash_engine::Result<Written> {
        self.stash.write(&path(at), &Edit::Replace(vec![Replacement::new(old, new)]))
    }

    pub(crate) fn read(&self, at: &str) -> String {
        String::from_utf8_lossy(&self.stash.read(&path(at)).unwrap().content).into_owned()
    }

    pub(crate) fn version(&self, at: &str) -> Version {
        self.stash.read(&path(at)).unwrap().version
    }

    pub(crate) fn remove(&self, at: &str) {
        self.stash.remove(&path(at)).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        self.stash.rename(&path(from), &path(to), false).unwrap();
    }

    pub(crate) async fn sync(&self) -> SyncReport {
        self.stash.sync(&SyncOptions::default()).await.unwrap()
    }

    pub(crate) fn files(&self) -> BTreeMap<String, String> {
        self.stash
            .glob("**")
            .unwrap()
            .iter()
            .map(|path| (path.to_string(), self.read(path.as_str())))
            .collect()
    }
}
