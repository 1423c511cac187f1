//! The `memory:NAME` provider: a remote that lives as long as the process.
//!
//! Every home in the process that uses a name shares one remote, which suits tests. It is also
//! the smallest complete provider: a [`Provider`] that opens a location, a [`Store`] behind it,
//! and one line that registers them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::stream;
use stash_engine::provider::{
    About, Batch, Changes, Context, Listing, Object, Objects, Provider, Remote, RemoteError,
    RemoteResult, Revision, Store, async_trait,
};
use tokio::sync::watch;

stash_engine::register!(MemoryProvider);

/// The provider of `memory:NAME`.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryProvider;

impl Provider for MemoryProvider {
    fn about(&self) -> About {
        About::new("memory", "This process's memory, gone when it exits", "memory:NAME").transient()
    }

    fn open(&self, location: &str, _context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::store(MemoryStore { name: location.to_owned() }))
    }
}

/// What one remote holds. Only its latest revision is kept.
#[derive(Default)]
struct Contents {
    head: Option<Revision>,
    objects: BTreeMap<String, Object>,
    published: watch::Sender<()>,
}

impl Contents {
    fn require(&self, revision: Option<&Revision>) -> RemoteResult<()> {
        if self.head.as_ref() == revision { Ok(()) } else { Err(RemoteError::lost_race()) }
    }
}

fn remotes() -> MutexGuard<'static, BTreeMap<String, Contents>> {
    static REMOTES: Mutex<BTreeMap<String, Contents>> = Mutex::new(BTreeMap::new());
    REMOTES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One count for all remotes, so that one made again never repeats a revision of its predecessor.
fn next_revision() -> Revision {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    COUNT.fetch_add(1, Ordering::Relaxed).to_string()
}

struct MemoryStore {
    name: String,
}

impl MemoryStore {
    /// Runs `action` under the lock, which is what makes a publish atomic.
    fn with<T>(&self, action: impl FnOnce(&mut Contents) -> RemoteResult<T>) -> RemoteResult<T> {
        let missing = || RemoteError::not_found(format!("memory:{} does not exist", self.name));
        action(remotes().get_mut(&self.name).ok_or_else(missing)?)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn exists(&self) -> RemoteResult<bool> {
        Ok(remotes().contains_key(&self.name))
    }

    async fn create(&self) -> RemoteResult<()> {
        remotes().entry(self.name.clone()).or_default();
        Ok(())
    }

    async fn delete(&self) -> RemoteResult<()> {
        remotes().remove(&self.name);
        Ok(())
    }

    async fn head(&self, _last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        self.with(|contents| Ok(contents.head.clone()))
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.with(|contents| {
            contents.require(Some(at))?;
            let objects = contents.objects.values();
            Ok(objects
                .map(|object| (object.name().to_owned(), object.fingerprint().to_owned()))
                .collect())
        })
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.with(|contents| {
            contents.require(Some(at))?;
            let objects = wanted.keys().filter_map(|name| contents.objects.get(name));
            Ok(objects.map(|object| (object.name().to_owned(), object.bytes().to_vec())).collect())
        })
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        self.with(|contents| {
            contents.require(base)?;
            for name in &batch.remove {
                contents.objects.remove(name);
            }
            for object in &batch.put {
                contents.objects.insert(object.name().to_owned(), object.clone());
            }
            contents.published.send_replace(());
            Ok(contents.head.insert(next_revision()).clone())
        })
    }

    /// Only the latest revision is kept.
    fn can_purge(&self) -> bool {
        true
    }

    /// The stream ends when the remote is deleted.
    fn changes(&self) -> Option<Changes> {
        let mut published = self.with(|contents| Ok(contents.published.subscribe())).ok()?;
        // A push may have come between the listener's last sync and now.
        published.mark_changed();
        Some(Box::pin(stream::unfold(published, |mut published| async move {
            published.changed().await.ok().map(|()| ((), published))
        })))
    }
}
