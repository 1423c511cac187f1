//! Uploads objects, and remembers those that no manifest names yet.
//!
//! Without that memory a large publish would start again after every lost race, and would never
//! get past a peer that makes small ones.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use stash_engine::provider::{Content, Push, RemoteError, RemoteResult};
use tokio::sync::Semaphore;

use crate::blocking;
use crate::bucket::{Bucket, CONCURRENCY};
use crate::manifest::Epoch;
use crate::pointer::{Digest, Pointer};

/// The most bytes that uploads under way hold together. A larger object goes alone.
const MAX_HELD: u64 = 32 << 20;

/// A push of this many bytes or names takes a while on any link.
const LONG: (u64, usize) = (8 << 20, 256);

/// How many seconds of uploading show that a smaller one does on this link.
const SLOW: u64 = 2;

/// An object that a push puts.
pub(crate) struct Document {
    pub(crate) name: String,
    pub(crate) sha256: Digest,
    pub(crate) content: Content,
}

#[derive(Default)]
pub(crate) struct Uploads(Mutex<State>);

/// What the attempts since the last publish have done.
#[derive(Default)]
struct State {
    /// Finished uploads, oldest first.
    done: Vec<Pointer>,
    /// The hashes of contents, by their labels.
    hashes: HashMap<String, Digest>,
    was_slow: bool,
}

impl Uploads {
    /// Hashes what `push` puts, reading one content at a time and none that was hashed before.
    pub(crate) async fn hash(&self, push: &Push) -> RemoteResult<Vec<Document>> {
        let (put, known) = (push.put.clone(), self.state().hashes.clone());
        let document = move |(name, content): (String, Content)| {
            let sha256 = match content.label().and_then(|label| known.get(label)) {
                Some(sha256) => sha256.clone(),
                None => Digest::of(content.read()?),
            };
            Ok(Document { name, sha256, content })
        };
        let documents: Vec<_> = blocking(|| put.into_iter().map(document).collect()).await?;
        let labelled = |it: &Document| Some((it.content.label()?.to_owned(), it.sha256.clone()));
        self.state().hashes = documents.iter().filter_map(labelled).collect();
        Ok(documents)
    }

    /// Whether a busy peer could end two epochs while `push` is being sent.
    pub(crate) fn will_be_long(&self, push: &Push) -> bool {
        let bytes = push.put.values().map(Content::size).fold(0, u64::saturating_add);
        bytes >= LONG.0 || push.put.len() >= LONG.1 || self.state().was_slow
    }

    pub(crate) fn note_duration(&self, seconds: u64) {
        self.state().was_slow |= seconds >= SLOW;
    }

    /// The uploads that a publish in `epoch` may name without sending them again.
    pub(crate) async fn reusable(
        &self,
        bucket: &Bucket,
        epoch: u64,
    ) -> RemoteResult<HashMap<Digest, Pointer>> {
        self.state().done.retain(|pointer| pointer.epoch >= Epoch::oldest_usable(epoch));
        let latest = self.state().done.last().map(Pointer::key);
        // A remote that was emptied or rewound since, and lost any of them, lost the latest.
        if let Some(latest) = latest
            && !bucket.has(&latest).await?
        {
            self.state().done.clear();
        }
        Ok(self
            .state()
            .done
            .iter()
            .map(|pointer| (pointer.sha256.clone(), pointer.clone()))
            .collect())
    }

    /// Reads each content only once there is room for it among those under way. `after_each`
    /// runs when an upload has finished.
    pub(crate) async fn send<F: Future<Output = RemoteResult<()>>>(
        &self,
        bucket: &Bucket,
        objects: Vec<(Pointer, Content)>,
        after_each: impl Fn() -> F,
    ) -> RemoteResult<()> {
        let room = &Semaphore::new(MAX_HELD as usize);
        let upload = |(pointer, content): (Pointer, Content)| async move {
            let _held = room.acquire_many(pointer.size.min(MAX_HELD) as u32).await;
            let expected = pointer.clone();
            bucket.put(&pointer.key(), blocking(move || read(&content, &expected)).await?).await?;
            self.state().done.push(pointer);
            Ok(())
        };
        let finished = stream::iter(objects).map(upload).buffer_unordered(CONCURRENCY);
        finished.try_for_each(|()| after_each()).await
    }

    pub(crate) fn clear(&self) {
        *self.state() = State::default();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The bytes for `pointer`. Any others would be stored where no reader accepts them.
fn read(content: &Content, pointer: &Pointer) -> RemoteResult<Vec<u8>> {
    let bytes = content.read()?;
    if bytes.len() as u64 == pointer.size && Digest::of(&bytes) == pointer.sha256 {
        return Ok(bytes);
    }
    Err(RemoteError::rejected(
        "A content of the push changed between two readings, or has another size than it states",
    ))
}
