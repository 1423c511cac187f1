//! Calls as agents make them: with a sync around each, and a memory of what each caller has read.

mod background;
mod call;
mod caller;
mod following;
mod memory;
mod mirroring;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use lru::LruCache;
use serde::Serialize;

use parking_lot::Mutex;

pub use self::caller::{Caller, Reading};
use self::caller::{Identity, Memories};
use self::following::Activity;
pub use self::mirroring::MirrorDelegate;
use self::mirroring::Mirroring;
use crate::env::Blocking;
use crate::files::{File, Keep, MoveOptions, Moved, Revert, Reverted, Snapshot, Written};
use crate::home::Home;
use crate::model::{Access, Address, Edit, FilePath, Result, StashName, Version};
use crate::stash::Stash;

/// A way into a home for callers that expect to be up to date and cannot be kept waiting.
///
/// A call syncs before it runs, and one that changes something syncs after it too. Each wait is
/// bounded, and a sync that fails is reported beside the result and never in place of it. A linked
/// folder is mirrored around each call in the same way.
#[derive(Clone, Debug)]
pub struct Session {
    home: Home,
    options: Arc<SessionOptions>,
    author: Option<String>,
    caller: Option<Identity>,
    memories: Memories,
    mirroring: Mirroring,
    activity: Activity,
    is_ending: Arc<AtomicBool>,
}

/// What a session may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionOptions {
    /// The only stashes it can see. `None` is all of them.
    pub stashes: Option<BTreeSet<StashName>>,
    /// Whether every change is refused.
    pub read_only: bool,
    /// Which files it can see and change.
    pub access: Access,
}

/// The result of a call, and how things stand with the remote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply<T> {
    /// The result.
    pub value: T,
    /// Whether the remote has it.
    pub sync: SyncState,
    /// Why the sync failed, if it did.
    pub sync_error: Option<String>,
}

/// Whether a change has reached the remote. It is on disk here in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SyncState {
    /// It has.
    Synced,
    /// A later sync will take it there.
    Pending,
    /// The stash has no remote.
    Local,
}

impl Session {
    /// A session that credits the author in the settings, and remembers nothing.
    pub fn new(home: Home, options: SessionOptions) -> Self {
        let memories = Arc::new(Mutex::new(LruCache::unbounded()));
        let (options, (mirroring, activity, is_ending)) = (Arc::new(options), Default::default());
        Self { home, options, author: None, caller: None, memories, mirroring, activity, is_ending }
    }

    /// The same session, crediting changes to `author`.
    #[must_use]
    pub fn with_author(self, author: impl Into<String>) -> Self {
        Self { author: Some(author.into()), ..self }
    }

    /// The same session, remembering under the name `caller` which versions it has read and written.
    #[must_use]
    pub fn with_caller(self, caller: impl Into<String>) -> Self {
        Self { caller: Some(Identity::Named(caller.into())), ..self }
    }

    /// The same session, for any number of callers who cannot be told apart. It remembers every
    /// version that one of them was shown, and infers which a rewrite was made from.
    #[must_use]
    pub fn with_unnamed_callers(self) -> Self {
        Self { caller: Some(Identity::Unnamed), ..self }
    }

    /// The home.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// What it may do.
    pub fn options(&self) -> &SessionOptions {
        &self.options
    }

    /// The names of the stashes that it can see, in order.
    pub async fn names(&self) -> Result<Vec<StashName>> {
        let mut names = self.home.blocking(Home::names).await?;
        names.retain(|name| self.can_see(name));
        Ok(names)
    }

    /// Syncs, and then runs `look`, which may block and should change nothing.
    pub async fn query<T: Send + 'static>(
        &self,
        name: &StashName,
        look: impl FnOnce(&Stash) -> Result<T> + Send + 'static,
    ) -> Result<Reply<T>> {
        Ok(self.call(name, None, |caller| look(&caller.stash)).await?.0)
    }

    /// An address with the path that [`Stash::spelling`] gives. Nothing syncs.
    pub async fn spelling(&self, mut address: Address) -> Result<Address> {
        if let Some(path) = address.path.take_if(|path| path.as_str().contains(FilePath::TYPED)) {
            let name = address.stash.clone();
            address.path = Some(self.blocking(move |it| it.stash(&name)?.spelling(&path)).await?);
        }
        Ok(address)
    }

    /// As [`Caller::read`].
    pub async fn read(&self, address: &Address, reading: Reading) -> Result<Reply<File>> {
        let path = address.file()?.clone();
        let read = move |caller: &Caller| caller.read(&path, &reading);
        Ok(self.call(&address.stash, Some(address.file()?), read).await?.0)
    }

    /// As [`Caller::write`]. A caller that has not read the file cannot have seen what this call's
    /// own sync brings.
    pub async fn write(
        &self,
        address: &Address,
        edit: Edit,
        base: Option<Version>,
    ) -> Result<Reply<Written>> {
        self.change_file(address, move |caller, path| caller.write(path, &edit, base)).await
    }

    /// Writes a new file, and is refused if the path has one. A file that another writer makes there
    /// at the same moment is not overwritten: one of the two becomes a conflict copy.
    pub async fn create(&self, address: &Address, content: Vec<u8>) -> Result<Reply<Written>> {
        self.change_file(address, move |caller, path| caller.create(path, content)).await
    }

    /// As [`Stash::restore`].
    pub async fn restore(
        &self,
        address: &Address,
        version: Option<Version>,
    ) -> Result<Reply<Written>> {
        self.change_file(address, move |caller, path| caller.restore(path, version.as_ref())).await
    }

    /// As [`Stash::revert`].
    pub async fn revert(&self, name: &StashName, what: Revert) -> Result<Reply<Reverted>> {
        Ok(self.change(name, None, move |caller| caller.stash.revert(&what)).await?.0)
    }

    /// As [`Stash::remove`], and refused if the file has changed since the caller read it.
    pub async fn remove(&self, address: &Address) -> Result<Reply<()>> {
        let path = address.file()?.clone();
        let remove = move |caller: &Caller| caller.remove(&path);
        Ok(self.change(&address.stash, Some(address.file()?), remove).await?.0)
    }

    /// As [`Stash::remove_all`], and refused if a file has changed since the caller read it.
    pub async fn remove_all(&self, address: &Address) -> Result<Reply<usize>> {
        let path = address.path.as_ref().map_or_else(|| address.file(), Ok)?.clone();
        Ok(self.change(&address.stash, None, move |caller| caller.remove_all(&path)).await?.0)
    }

    /// As [`Stash::relocate`], with the paths that [`Address::move_to`] gives. It replaces no file
    /// that has changed since the caller read it.
    pub async fn relocate(
        &self,
        from: &Address,
        to: &Address,
        how: MoveOptions,
    ) -> Result<Reply<Moved>> {
        let (name, (from, to)) = (&from.stash, from.move_to(to)?);
        Ok(self.change(name, None, move |caller| caller.relocate(&from, &to, how)).await?.0)
    }

    /// As [`Stash::resolve`]. It settles no conflict that this call's own sync brings, unless that
    /// is named, and drops no file that has changed since the caller saw it.
    pub async fn resolve(
        &self,
        address: &Address,
        id: Option<String>,
        keep: Keep,
    ) -> Result<Reply<usize>> {
        let (name, path) = (address.stash.clone(), address.file()?.clone());
        let look = move |session: &Self| {
            session.stash(&name)?.replica.query(|tx| Snapshot::of(tx, &path)).map(|it| (it, path))
        };
        let (before, path) = self.blocking(look).await?;
        let resolve = move |caller: &Caller| caller.resolve(&path, id.as_deref(), keep, &before);
        Ok(self.change(&address.stash, None, resolve).await?.0)
    }

    fn can_see(&self, name: &StashName) -> bool {
        self.options.stashes.as_ref().is_none_or(|names| names.contains(name))
    }
}
