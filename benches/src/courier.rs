//! A provider that carries documents only when told to, so that a replay decides exactly which of
//! one typist's edits the other has seen.

use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stash_engine::provider::{
    About, Context, Objects, Provider, Remote, RemoteResult, Replica, SyncProvider, async_trait,
};

/// A sync merges the bag if it is full, and otherwise fills it with what the replica has changed.
#[derive(Clone, Default)]
pub(crate) struct Courier(Arc<Mutex<Objects>>);

impl Courier {
    pub(crate) fn bag(&self) -> MutexGuard<'_, Objects> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Provider for Courier {
    fn about(&self) -> About {
        About::new("courier", "Documents carried by hand", "courier:NAME")
    }

    fn open(&self, _location: &str, _context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::custom(self.clone()))
    }
}

#[async_trait]
impl SyncProvider for Courier {
    async fn sync(&self, replica: &Replica) -> stash_engine::Result<()> {
        let delivery = take(&mut *self.bag());
        if !delivery.is_empty() {
            return replica.merge(delivery).await;
        }
        for name in replica.changed().await? {
            let document = replica.document(&name).await?;
            self.bag().extend(document.map(|document| (name, document.bytes().to_vec())));
        }
        Ok(())
    }

    async fn exists(&self) -> RemoteResult<bool> {
        Ok(!self.bag().is_empty())
    }

    async fn create(&self) -> RemoteResult<()> {
        Ok(())
    }

    async fn delete(&self) -> RemoteResult<()> {
        Ok(())
    }
}
