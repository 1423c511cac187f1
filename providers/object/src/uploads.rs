//! Uploads objects, and remembers those that no manifest names yet.
//!
//! Without that memory a large publish would start again after every lost race, and would never
//! get past a peer that makes small ones.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use stash_engine::provider::RemoteResult;

use crate::bucket::{Bucket, CONCURRENCY};
use crate::manifest::Epoch;
use crate::pointer::{Digest, Pointer};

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

    pub(crate) async fn send(
        &self,
        bucket: &Bucket,
        objects: Vec<(Pointer, &[u8])>,
    ) -> RemoteResult<()> {
        let mut uploads = Vec::new();
        for (pointer, bytes) in objects {
            uploads.push(async move {
                bucket.put(&pointer.key(), bytes.to_vec()).await?;
                self.done().push(pointer);
                Ok(())
            });
        }
        stream::iter(uploads).buffer_unordered(CONCURRENCY).try_collect().await
    }

    pub(crate) fn clear(&self) {
        self.done().clear();
    }

    fn done(&self) -> MutexGuard<'_, Vec<Pointer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
