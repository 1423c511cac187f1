//! Storage that counts what passes through it, and lets a test act between two requests.

use std::fmt;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use stash_engine::provider::async_trait;

/// About the size of one entry in S3's XML listing.
const LISTED_BYTES: u64 = 350;

/// How many entries S3 lists in one request.
const PAGE: usize = 1000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub(super) requests: u64,
    pub(super) bytes: u64,
}

pub(super) struct Spy {
    storage: Arc<InMemory>,
    traffic: Arc<Mutex<Traffic>>,
    before_put: Interruption,
    after_get: Interruption,
}

/// An event, and what the key of the request that sets it off starts with.
#[derive(Default)]
struct Interruption(Mutex<Option<(&'static str, BoxFuture<'static, ()>)>>);

impl Interruption {
    async fn run_if_due(&self, key: &Path) {
        let due = self.0.lock().unwrap().take_if(|(at, _)| key.as_ref().starts_with(*at));
        if let Some((_, event)) = due {
            event.await;
        }
    }
}

impl Spy {
    pub(super) fn new(storage: Arc<InMemory>) -> Self {
        let (traffic, before_put, after_get) = Default::default();
        Self { storage, traffic, before_put, after_get }
    }

    /// The traffic since the last call.
    pub(super) fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }

    /// Runs `event` just before the next write to a key that starts with `prefix`.
    pub(super) fn before_put(
        &self,
        prefix: &'static str,
        event: impl Future<Output = ()> + Send + 'static,
    ) {
        *self.before_put.0.lock().unwrap() = Some((prefix, event.boxed()));
    }

    /// Runs `event` just after the next read of such a key.
    pub(super) fn after_get(
        &self,
        prefix: &'static str,
        event: impl Future<Output = ()> + Send + 'static,
    ) {
        *self.after_get.0.lock().unwrap() = Some((prefix, event.boxed()));
    }

    fn count(&self, bytes: u64) {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.requests += 1;
        traffic.bytes += bytes;
    }
}

impl fmt::Display for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spy")
    }
}

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for Spy {
    async fn put_opts(&self, key: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.before_put.run_if_due(key).await;
        self.count(bytes.content_length() as u64);
        self.storage.put_opts(key, bytes, how).await
    }

    async fn get_opts(&self, key: &Path, how: GetOptions) -> Result<GetResult> {
        let found = self.storage.get_opts(key, how).await;
        self.count(found.as_ref().map_or(0, |found| found.meta.size));
        self.after_get.run_if_due(key).await;
        found
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.count(0);
        self.storage.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.count(0);
        let traffic = self.traffic.clone();
        let count = move |(index, meta)| {
            let mut traffic = traffic.lock().unwrap();
            traffic.requests += u64::from(index % PAGE == PAGE - 1);
            traffic.bytes += LISTED_BYTES;
            meta
        };
        self.storage.list(prefix).enumerate().map(count).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("a request that would go uncounted")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("a request that would go uncounted")
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("a request that would go uncounted")
    }
}
