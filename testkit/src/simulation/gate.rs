//! Wraps a provider so that a script can act, or inject a failure, around each call to its store.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stash_engine::provider::{
    About, Batch, Changes, Context, Deltas, Fingerprint, Listing, ListingChanges, Objects,
    Provider, Push, Pushed, Remote, RemoteError, RemoteResult, Rendering, Revision, Store, Tail,
    async_trait,
};
use tokio::sync::{mpsc, oneshot};

/// A store that has stopped at a gate and awaits its orders.
pub(super) struct Stop {
    pub(super) is_publish: bool,
    pub(super) is_after: bool,
    pub(super) resume: oneshot::Sender<RemoteResult<()>>,
}

/// The controls of one client's store.
#[derive(Default)]
pub(super) struct Gate {
    /// While set, calls stop at their gates.
    stops: Mutex<Option<mpsc::UnboundedSender<Stop>>>,
    /// The next read of the head gives this.
    stale_head: Mutex<Option<Revision>>,
    pub(super) garbles: AtomicBool,
    pub(super) in_call: AtomicBool,
    pub(super) publishes: AtomicUsize,
}

impl Gate {
    pub(super) fn close(&self, stale_head: Option<Revision>) -> mpsc::UnboundedReceiver<Stop> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *lock(&self.stops) = Some(sender);
        *lock(&self.stale_head) = stale_head;
        receiver
    }

    pub(super) fn open(&self) {
        *lock(&self.stops) = None;
        *lock(&self.stale_head) = None;
        self.garbles.store(false, Relaxed);
    }

    fn garble(&self, mut objects: Objects) -> Objects {
        if self.garbles.swap(false, Relaxed) {
            objects.values_mut().step_by(2).for_each(|bytes| bytes.reverse());
        }
        objects
    }

    async fn around<T>(
        &self,
        is_publish: bool,
        call: impl Future<Output = RemoteResult<T>>,
    ) -> RemoteResult<T> {
        self.stop(is_publish, false).await?;
        self.in_call.store(true, Relaxed);
        let result = call.await;
        self.in_call.store(false, Relaxed);
        self.stop(is_publish, true).await.and(result)
    }

    async fn stop(&self, is_publish: bool, is_after: bool) -> RemoteResult<()> {
        let Some(stops) = lock(&self.stops).clone() else { return Ok(()) };
        let (resume, resumed) = oneshot::channel();
        let _ = stops.send(Stop { is_publish, is_after, resume });
        resumed.await.unwrap_or_else(|_| Err(RemoteError::network("the script has moved on")))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Gated<T: ?Sized> {
    pub(super) inner: Arc<T>,
    pub(super) gate: Arc<Gate>,
}

impl Provider for Gated<dyn Provider> {
    fn about(&self) -> About {
        self.inner.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        Ok(match self.inner.open(location, context)? {
            Remote::Store(inner) => Remote::store(Gated { inner, gate: self.gate.clone() }),
            other => other,
        })
    }
}

#[async_trait]
impl Store for Gated<dyn Store> {
    async fn exists(&self) -> RemoteResult<bool> {
        self.inner.exists().await
    }

    async fn create(&self) -> RemoteResult<()> {
        self.inner.create().await
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.inner.delete().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        let head = self.gate.around(false, self.inner.head(last)).await?;
        Ok(lock(&self.gate.stale_head).take().or(head))
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.gate.around(false, self.inner.list(at)).await
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        Ok(self.gate.garble(self.gate.around(false, self.inner.read(at, wanted)).await?))
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        self.gate.publishes.fetch_add(1, Relaxed);
        self.gate.around(true, self.inner.push(base, push)).await
    }

    fn can_purge(&self) -> bool {
        self.inner.can_purge()
    }

    async fn purge(&self) -> RemoteResult<()> {
        self.gate.around(true, self.inner.purge()).await
    }

    fn verify(&self, bytes: &[u8], fingerprint: &str) -> bool {
        self.inner.verify(bytes, fingerprint)
    }

    fn changes(&self) -> Option<Changes> {
        self.inner.changes()
    }

    fn deltas(&self) -> Option<&dyn Deltas> {
        self.inner.deltas().map(|_| self as _)
    }

    fn fingerprint(&self, bytes: &[u8]) -> Fingerprint {
        self.inner.fingerprint(bytes)
    }

    fn rendering(&self) -> Option<&dyn Rendering> {
        self.inner.rendering()
    }
}

#[async_trait]
impl Deltas for Gated<dyn Store> {
    async fn list_since(
        &self,
        since: &Revision,
        at: &Revision,
    ) -> RemoteResult<Option<ListingChanges>> {
        let Some(inner) = self.inner.deltas() else { return Ok(None) };
        self.gate.around(false, inner.list_since(since, at)).await
    }

    async fn read_tails(
        &self,
        at: &Revision,
        wanted: &BTreeMap<String, Tail>,
    ) -> RemoteResult<Objects> {
        let Some(inner) = self.inner.deltas() else { return Ok(Objects::new()) };
        Ok(self.gate.garble(self.gate.around(false, inner.read_tails(at, wanted)).await?))
    }
}
