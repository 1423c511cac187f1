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

mod error;
mod path;
mod push;
mod registry;
mod rendering;
mod store;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use async_trait::async_trait;
#[doc(hidden)]
pub use inventory;

pub use self::error::{RemoteError, RemoteErrorKind, RemoteResult};
pub use self::path::absolute_path;
pub use self::push::{Content, Push, Pushed};
pub use self::registry::{About, Context, Provider, Registration, Registry, Setting};
pub use self::rendering::{Outside, OutsideChange, Rendering};
pub use self::store::{Batch, Fingerprint, Listing, Object, Objects, Revision, Store};
pub use crate::sync::{Outgoing, Replica};

/// Yields whenever a remote may have changed, upon which a process that keeps the stash synced
/// syncs it. Polling goes on, so an item may be missed. If it ends, the engine asks for another at
/// the next poll.
pub type Changes = Pin<Box<dyn futures_core::Stream<Item = ()> + Send>>;

/// An opened remote, at one of the two levels.
#[derive(Clone)]
#[non_exhaustive]
pub enum Remote {
    /// Storage that the engine syncs with.
    Store(Arc<dyn Store>),
    /// A remote that runs the sync itself.
    Custom(Arc<dyn SyncProvider>),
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

    pub(crate) fn changes(&self) -> Option<Changes> {
        match self {
            Self::Store(store) => store.changes(),
            Self::Custom(provider) => provider.changes(),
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

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Store(_) => "Remote::Store",
            Self::Custom(_) => "Remote::Custom",
        })
    }
}

/// A remote with its own sync protocol.
#[async_trait]
pub trait SyncProvider: Send + Sync {
    /// Exchanges changes once: merges what the remote has into `replica`, then, if
    /// [`Replica::may_publish`], sends what [`Replica::changed`] names.
    ///
    /// The future may be dropped at any await, and that must lose nothing.
    async fn sync(&self, replica: &Replica) -> crate::Result<()>;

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
