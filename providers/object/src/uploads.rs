//! Uploads objects, and remembers those that no manifest names yet.
//!
//! Without that memory a large publish would start again after every lost race, and would never
//! get past a peer that makes small ones.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use stash_engine::provider::{Content, RemoteError, RemoteResult};
use tokio::sync::Semaphore;

use crate::blocking;
use crate::bucket::{Bucket, CONCURRENCY};
use crate::manifest::Epoch;
use crate::pointer::{Digest, Pointer};

/// The most bytes that uploads under way hold together. A larger object goes alone.
const MAX_HELD: u64 = 32 << 20;

/// Finished uploads, oldest first.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<Vec<Pointer>>);

impl Uploads {
    /// The uploads that a publish in `epoch` may name without sending them again.
    pub(crate) async fn reusable(
        &self,
        bucket: &Bucket,
        epoch: u64,
    ) -> RemoteResult<HashMap<Digest, Pointer>> {
        self.done().retain(|pointer| pointer.epoch >= Epoch::oldest_usable(epoch));
        let latest = self.done().last().map(Pointer::key);
        // A remote that was emptied or rewound since, and lost any of them, lost the latest.
        if let Some(latest) = latest
            && !bucket.has(&latest).await?
        {
            self.clear();
        }
        Ok(self.done().iter().map(|pointer| (pointer.sha256.clone(), pointer.clone())).collect())
    }

    /// Reads each content only once there is room for it among those under way.
    pub(crate) async fn send(
        &self,
        bucket: &Bucket,
        objects: Vec<(Pointer, Content)>,
    ) -> RemoteResult<()> {
        let room = &Semaphore::new(MAX_HELD as usize);
        let upload = |(pointer, content): (Pointer, Content)| async move {
            let _held = room.acquire_many(pointer.size.min(MAX_HELD) as u32).await;
            let expected = pointer.clone();
            bucket.put(&pointer.key(), blocking(move || read(&content, &expected)).await?).await?;
            self.done().push(pointer);
            Ok(())
        };
        stream::iter(objects).map(upload).buffer_unordered(CONCURRENCY).try_collect().await
    }

    pub(crate) fn clear(&self) {
        self.done().clear();
    }

    fn done(&self) -> MutexGuard<'_, Vec<Pointer>> {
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
