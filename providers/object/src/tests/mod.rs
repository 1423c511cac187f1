//! Tests that count the requests of a store, or interrupt it between two of them.

mod collection;
mod costs;
mod crowding;
mod damage;
mod layout;
mod spy;
mod trees;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::StreamExt;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::path::Path;
use stash_engine::Clock;
use stash_engine::provider::{
    Batch, Context, Object, Objects, RemoteErrorKind, RemoteResult, Revision, Store, async_trait,
};
use tempfile::TempDir;

use self::spy::Spy;
use crate::bucket::Bucket;
use crate::catalog::Catalog;
use crate::store::{ManifestStore, Site};

const MIB: usize = 1 << 20;
const HOUR: u64 = 60 * 60;
const WEEK: u64 = 7 * 24 * HOUR;

/// One remote in memory, and the clock of all its replicas.
#[derive(Clone, Default)]
struct World {
    storage: Arc<InMemory>,
    seconds: Arc<AtomicU64>,
}

#[async_trait]
impl Clock for World {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.seconds.load(Ordering::Relaxed))
    }

    async fn sleep(&self, _duration: Duration) {
        panic!("a store never sleeps");
    }
}

impl Site for World {
    fn hint(&self) -> &'static str {
        "create it"
    }
}

impl World {
    /// A remote that holds `contents`, the replica that published them, and the revision.
    async fn holding(contents: &Objects) -> (Self, Replica, Revision) {
        let world = Self::default();
        let first = world.replica();
        first.store.create().await.unwrap();
        let revision = first.put(None, contents).await.unwrap();
        (world, first, revision)
    }

    fn replica(&self) -> Replica {
        self.replica_in(Arc::new(tempfile::tempdir().unwrap()))
    }

    fn replica_in(&self, cache: Arc<TempDir>) -> Replica {
        let spy = Arc::new(Spy::new(self.storage.clone()));
        let bucket = Bucket::new(spy.clone(), Path::default(), "test:remote".into());
        let context = Context::new(cache.path()).with_clock(Arc::new(self.clone()));
        Replica { store: Arc::new(ManifestStore::new(bucket, self.clone(), &context)), spy, cache }
    }

    /// The keys, for a test to look at or to damage.
    fn bucket(&self) -> Bucket {
        Bucket::new(self.storage.clone(), Path::default(), "test:remote".into())
    }

    async fn keys(&self, folder: &str) -> Vec<String> {
        let listed = self.bucket().list(folder).await.unwrap();
        listed.iter().map(|listed| format!("{folder}/{}", listed.name)).collect()
    }

    /// The key of the object that holds `bytes`, if there is one.
    async fn key_of(&self, bytes: &str) -> Option<String> {
        let sha256 = crate::pointer::Digest::of(bytes);
        self.keys("objects").await.into_iter().find(|key| key.contains(sha256.as_str()))
    }

    /// Publishes `times` edits of a file of its own, each after `seconds` have passed.
    async fn churn(&self, times: usize, seconds: u64) {
        let replica = self.replica();
        for _ in 0..times {
            self.seconds.fetch_add(seconds, Ordering::Relaxed);
            let head = replica.head().await;
            replica.put(Some(&head), &one("churn", &head)).await.unwrap();
        }
    }

    /// The same with no time passing, and with edits so large that each ends an epoch.
    async fn flood(&self, times: usize) {
        let replica = self.replica();
        for _ in 0..times {
            let head = replica.head().await;
            replica.put(Some(&head), &one("churn", &padded(&head, 2 * MIB))).await.unwrap();
        }
    }

    /// The size of all keys together.
    async fn bytes(&self) -> usize {
        self.storage
            .list(None)
            .map(|meta| meta.unwrap().size as usize)
            .collect::<Vec<_>>()
            .await
            .iter()
            .sum()
    }

    async fn notices(&self) -> usize {
        Catalog::fetch(&self.bucket()).await.unwrap().notices.len()
    }

    /// What a new replica finds, apart from the file of [`Self::churn`].
    async fn contents(&self) -> Objects {
        let replica = self.replica();
        let mut contents = replica.fetch(&replica.head().await).await.unwrap();
        contents.remove("churn");
        contents
    }
}

#[derive(Clone)]
struct Replica {
    store: Arc<ManifestStore>,
    spy: Arc<Spy>,
    cache: Arc<TempDir>,
}

impl Replica {
    async fn head(&self) -> Revision {
        self.store.head(None).await.unwrap().unwrap()
    }

    async fn put(&self, base: Option<&Revision>, objects: &Objects) -> RemoteResult<Revision> {
        let mut batch = Batch::default();
        for (name, bytes) in objects {
            batch.put.push(Object::new(&*self.store, name, bytes.clone()));
        }
        self.store.publish(base, &batch).await
    }

    async fn fetch(&self, at: &Revision) -> RemoteResult<Objects> {
        let (mut wanted, mut objects) = (self.store.list(at).await?, Objects::new());
        loop {
            let some = self.store.read(at, &wanted).await?;
            wanted.retain(|name, _| !some.contains_key(name));
            if some.is_empty() {
                return Ok(objects);
            }
            objects.extend(some);
        }
    }
}

fn one(name: &str, text: &str) -> Objects {
    Objects::from([(name.to_owned(), text.into())])
}

fn padded(text: &str, size: usize) -> String {
    text.to_owned() + &" ".repeat(size)
}

fn files(count: usize) -> Objects {
    (0..count).map(|n| (format!("docs/{n:026}.automerge"), format!("file {n}").into())).collect()
}

fn kind<T: std::fmt::Debug>(result: RemoteResult<T>) -> RemoteErrorKind {
    result.unwrap_err().kind()
}
