//! What a provider implements to give stashes a remote.
//!
//! A [`Provider`] owns a key prefix and opens a [`Remote`] for a location. Nearly every remote
//! is a [`Store`]: dumb storage with one conditional write, over which the engine does all the
//! fetching and merging. A remote with a protocol of its own is a [`SyncProvider`].
//!
//! Providers classify their failures with [`RemoteError`] and put a deadline on each request.
//! They never retry or sleep, because the engine owns that policy.
//!
//! The traits here grow only by methods with a default, so a provider keeps compiling and working.
//! Implement their `async` methods under [`macro@async_trait`].

mod deltas;
mod path;
mod push;
mod registry;
mod rendering;
mod replica;
mod store;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use async_trait::async_trait;
#[doc(hidden)]
pub use inventory;

pub use self::deltas::{Deltas, ListingChanges, Tail};
pub use self::path::absolute_path;
pub use self::push::{Content, Push, Pushed};
pub use self::registry::{About, Context, Provider, Registration, Registry, Setting};
pub use self::rendering::{Outside, OutsideChange, Rendering};
pub use self::replica::{LocalReplica, Outgoing, Replica};
pub use self::store::{Batch, Fingerprint, Listing, Object, Objects, Revision, Store};
use crate::model::Result;
pub use crate::model::{RemoteError, RemoteErrorKind, RemoteResult};

/// Yields whenever a remote may have changed, upon which a process that keeps the stash synced
/// syncs it. Polling goes on, so an item may be missed. If it ends, the engine soon asks for
/// another.
pub type Changes = Pin<Box<dyn futures_core::Stream<Item = ()> + Send>>;

/// An opened remote, at one of the two levels.
#[derive(Clone, derive_more::Debug)]
#[non_exhaustive]
pub enum Remote {
    /// Storage that the engine syncs with.
    Store(#[debug(skip)] Arc<dyn Store>),
    /// A remote that runs the sync itself.
    Custom(#[debug(skip)] Arc<dyn SyncProvider>),
}

impl Remote {
    /// Wraps a [`Store`].
    pub fn store(store: impl Store + 'static) -> Self {
        Self::Store(Arc::new(store))
    }

    /// Wraps a [`SyncProvider`].
    pub fn custom(provider: impl SyncProvider + 'static) -> Self {
        Self::Custom(Arc::new(provider))
    }

    /// Whether it has clones.
    pub(crate) fn is_shared(&self) -> bool {
        match self {
            Self::Store(store) => Arc::strong_count(store) > 1,
            Self::Custom(provider) => Arc::strong_count(provider) > 1,
        }
    }

    pub(crate) fn changes(&self) -> Option<Changes> {
        match self {
            Self::Store(store) => store.changes(),
            Self::Custom(provider) => provider.changes(),
        }
    }

    pub(crate) fn budget(&self) -> Option<Budget> {
        match self {
            Self::Store(store) => store.budget(),
            Self::Custom(provider) => provider.budget(),
        }
    }

    pub(crate) async fn exists(&self) -> RemoteResult<bool> {
        match self {
            Self::Store(store) => store.exists().await,
            Self::Custom(provider) => provider.exists().await,
        }
    }

    pub(crate) async fn create(&self) -> RemoteResult<()> {
        match self {
            Self::Store(store) => store.create().await,
            Self::Custom(provider) => provider.create().await,
        }
    }

    pub(crate) async fn delete(&self) -> RemoteResult<()> {
        match self {
            Self::Store(store) => store.delete().await,
            Self::Custom(provider) => provider.delete().await,
        }
    }
}

/// A remote with its own sync protocol.
#[async_trait]
pub trait SyncProvider: Send + Sync {
    /// Exchanges changes once: merges what the remote has into `replica`, then, if
    /// [`LocalReplica::may_publish`], sends what [`LocalReplica::changed`] names.
    ///
    /// The future may be dropped at any await, and that must lose nothing.
    async fn sync(&self, replica: &Replica) -> Result<()>;

    /// Whether the remote has been created.
    async fn exists(&self) -> RemoteResult<bool>;

    /// Creates the remote, empty and private.
    async fn create(&self) -> RemoteResult<()>;

    /// Deletes the remote and all it holds.
    async fn delete(&self) -> RemoteResult<()>;

    /// How often the remote may be written to, if that is limited.
    fn budget(&self) -> Option<Budget> {
        None
    }

    /// Present if it can tell when the remote changes.
    fn changes(&self) -> Option<Changes> {
        None
    }
}

/// How many pushes a remote tolerates. The engine paces a process within it, over all the
/// stashes of one provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub(crate) burst: u32,
    pub(crate) interval: Duration,
}

impl Budget {
    /// Allows `burst` pushes at once, then one every `interval`.
    pub const fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval }
    }
}
