//! One stash: its handle, and every operation on its files.
//!
//! These operations are local and block the calling thread.

mod base;
mod cache;
mod conflicts;
mod create;
mod documents;
mod forecast;
mod history;
mod lock;
mod organise;
mod read;
mod search;
mod status;
mod structure;
mod sweep;
mod transfer;
mod write;

use std::sync::{Arc, Mutex};

pub(crate) use self::base::Base;
pub use self::conflicts::{Conflict, ConflictKind, ConflictSide};
pub(crate) use self::create::NewFile;
pub(crate) use self::documents::Arrival;
pub use self::history::{Change, ChangeKind, Diff, History, HistoryQuery};
pub(crate) use self::lock::{Generation, Locked};
pub use self::read::File;
pub use self::search::{Match, Search};
pub use self::status::{Problem, ProblemKind, Status};
pub use self::transfer::{Preview, Skipped, Transfer, TransferOptions};
pub use self::write::Written;
use crate::disk::Layout;
use crate::home::Environment;
use crate::sync::Driver;
use crate::{Key, Result, StashName};

/// A handle on one stash in a [`Home`](crate::Home). Clones are cheap and share a cache.
///
/// Any number of threads and processes may use a stash at once. A method that changes it returns
/// `Ok` only once the change is on disk. Methods that are not `async` block, and never touch the
/// network.
#[derive(Clone)]
pub struct Stash {
    pub(crate) shared: Arc<Shared>,
    author: Option<Arc<str>>,
}

pub(crate) struct Shared {
    name: StashName,
    pub(crate) layout: Layout,
    pub(crate) environment: Arc<Environment>,
    pub(crate) driver: Driver,
    open: Mutex<Option<lock::Open>>,
}

impl Stash {
    pub(crate) fn new(name: StashName, layout: Layout, environment: Arc<Environment>) -> Self {
        let shared =
            Shared { name, layout, environment, driver: Driver::default(), open: Mutex::default() };
        Self { shared: Arc::new(shared), author: None }
    }

    /// Its name in the home.
    pub fn name(&self) -> &StashName {
        &self.shared.name
    }

    /// The key of its remote, or `None` if it is local.
    pub fn key(&self) -> Result<Option<Key>> {
        self.query(|locked| Ok(locked.meta.key.clone()))
    }

    /// A handle whose changes are credited to `author` and not to the one in the settings.
    #[must_use]
    pub fn with_author(&self, author: &str) -> Self {
        Self { shared: self.shared.clone(), author: Some(author.into()) }
    }

    /// A handle whose changes are credited to the author in the settings.
    pub(crate) fn without_author(&self) -> Self {
        Self { shared: self.shared.clone(), author: None }
    }

    pub(crate) fn author(&self) -> String {
        let settings = || self.shared.environment.settings().author.clone();
        self.author.as_deref().map_or_else(settings, str::to_owned)
    }

    /// Runs `work` where it may block.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stash = self.clone();
        crate::blocking(move || work(&stash)).await
    }
}

impl std::fmt::Debug for Stash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Stash").field(self.name()).finish()
    }
}
