//! Calls as agents make them: with a sync around each, and a memory of what each caller has read.

mod around;
mod background;
mod memory;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use serde::Serialize;

use self::memory::{Memories, Memory};
use crate::crdt::Note;
use crate::stash::Base;
use crate::{
    Address, Edit, Error, File, FilePath, Home, Result, Stash, StashName, Version, Written,
};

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
    caller: Option<String>,
    memory: Arc<Mutex<Memories>>,
}

/// What a session may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionOptions {
    /// The only stashes it can see. `None` is all of them.
    pub stashes: Option<BTreeSet<StashName>>,
    /// Whether every change is refused.
    pub read_only: bool,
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

/// How much of a file a caller is going to see.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reading {
    /// All of the current version, which becomes the base of its next write.
    Whole,
    /// Part of the current version.
    Part,
    /// An earlier version, which is never a base.
    At(Version),
}

impl Session {
    /// A session that credits the author in the settings, and remembers nothing.
    pub fn new(home: Home, options: SessionOptions) -> Self {
        let memory = Arc::new(Mutex::new(LruCache::unbounded()));
        Self { home, options: Arc::new(options), author: None, caller: None, memory }
    }

    /// The same session, crediting changes to `author`.
    #[must_use]
    pub fn with_author(self, author: impl Into<String>) -> Self {
        Self { author: Some(author.into()), ..self }
    }

    /// The same session, remembering under the name `caller` which versions it has read and written.
    #[must_use]
    pub fn with_caller(self, caller: impl Into<String>) -> Self {
        Self { caller: Some(caller.into()), ..self }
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
        Ok(self.call(name, None, |stash, _| look(stash)).await?.0)
    }

    /// Reads a file, and notes what the caller now knows of it.
    pub async fn read(&self, address: &Address, reading: Reading) -> Result<Reply<File>> {
        let (name, path) = (&address.stash, address.file()?);
        let (own_path, how) = (path.clone(), reading.clone());
        let reply = self.call(name, Some(path), move |stash, _| match how {
            Reading::At(version) => stash.read_at(&own_path, &version),
            Reading::Whole | Reading::Part => stash.read(&own_path),
        });
        let reply = reply.await.map(|(reply, _)| reply);
        match (&reply, reading) {
            (Ok(reply), Reading::Whole) => {
                self.remember(name, path, Some(Memory::Whole(reply.value.version.clone())));
            }
            (Ok(reply), Reading::Part) => {
                self.advance(name, path, &reply.value.version, &reply.value.version);
            }
            (Err(Error::FileNotFound(_)), _) => self.remember(name, path, None),
            _ => {}
        }
        reply
    }

    /// Writes a file. Content and patches apply to `base`; else to the version that this caller
    /// last read whole or wrote; else to the file as it was before this call's own sync.
    ///
    /// A rewrite is refused if the file has changed and the caller has since seen only parts of it.
    pub async fn write(
        &self,
        address: &Address,
        edit: Edit,
        base: Option<Version>,
    ) -> Result<Reply<Written>> {
        let (name, path) = (&address.stash, address.file()?);
        let (memory, is_whole) = (self.recall(name, path), edit.needs_base());
        let own_path = path.clone();
        let write = move |stash: &Stash, seen: Base| {
            let exists =
                || stash.query(|locked| Ok(locked.index.entry(own_path.as_str())?.is_some()));
            let is_blind = match (&base, &memory) {
                (None, Some(Memory::Mixed(_))) => is_whole,
                // That version has lines which the caller was never shown, and would erase.
                (Some(base), Some(Memory::Mixed(glimpsed))) => {
                    base == glimpsed && matches!(edit, Edit::Content(_))
                }
                _ => false,
            };
            if is_blind && exists()? {
                let reason = "has changed since it was last read whole".to_owned();
                return Err(Error::Outdated { path: own_path, reason });
            }
            let base = match (base, memory, seen) {
                (Some(version), ..) => Base::Given(version),
                (None, Some(Memory::Whole(version)), _) => Base::Remembered(version),
                (None, _, seen) => seen,
            };
            stash.write_from(&own_path, &edit, &base, Note::default())
        };
        let mut reply = self.change_file(name, path, write).await?;
        let Written { path: now_at, version, base, .. } = &reply.value;
        match base {
            Some(base) if !is_whole => {
                self.advance(name, path, base, version);
                reply.value.merged |= matches!(self.recall(name, path), Some(Memory::Mixed(_)));
            }
            // A repeated append says nothing about what the caller has seen.
            None if !is_whole && reply.value.is_repeat => {}
            _ => {
                self.remember(name, path, (now_at != path).then(|| Memory::Mixed(version.clone())));
                self.remember(name, now_at, Some(Memory::Whole(version.clone())));
            }
        }
        Ok(reply)
    }

    /// Writes a new file, and is refused if the path has one. A file that another writer makes there
    /// at the same moment is not overwritten: one of the two becomes a conflict copy.
    pub async fn create(&self, address: &Address, content: Vec<u8>) -> Result<Reply<Written>> {
        let (name, path) = (&address.stash, address.file()?.clone());
        let create = move |stash: &Stash, _| {
            if stash.query(|locked| locked.index.entry(path.as_str()))?.is_some() {
                return Err(Error::FileExists(path));
            }
            stash.write_from(&path, &Edit::Content(content), &Base::Absent, Note::default())
        };
        let reply = self.change_file(name, address.file()?, create).await?;
        self.remember(name, &reply.value.path, Some(Memory::Whole(reply.value.version.clone())));
        Ok(reply)
    }

    /// As [`Stash::restore`].
    pub async fn restore(
        &self,
        address: &Address,
        version: Option<Version>,
    ) -> Result<Reply<Written>> {
        let (name, path) = (&address.stash, address.file()?.clone());
        let reply = self
            .change_file(name, address.file()?, move |stash, _| {
                stash.restore(&path, version.as_ref())
            })
            .await?;
        self.remember(name, &reply.value.path, Some(Memory::Whole(reply.value.version.clone())));
        Ok(reply)
    }

    /// As [`Stash::remove`].
    pub async fn remove(&self, address: &Address) -> Result<Reply<()>> {
        let (name, path) = (&address.stash, address.file()?);
        let own_path = path.clone();
        let reply = self.change(name, Some(path), move |stash, _| stash.remove(&own_path)).await?.0;
        self.remember(name, path, None);
        Ok(reply)
    }

    /// As [`Stash::rename`], with the paths that [`Address::move_to`] gives.
    pub async fn rename(
        &self,
        from: &Address,
        to: &Address,
        overwrite: bool,
    ) -> Result<Reply<Vec<(FilePath, FilePath)>>> {
        let (name, (from, to)) = (&from.stash, from.move_to(to)?);
        let reply =
            self.change(name, None, move |stash, _| stash.rename(&from, &to, overwrite)).await?.0;
        let memories: Vec<_> =
            reply.value.iter().map(|(from, _)| self.recall(name, from)).collect();
        reply.value.iter().for_each(|(from, _)| self.remember(name, from, None));
        reply
            .value
            .iter()
            .zip(memories)
            .for_each(|((_, to), memory)| self.remember(name, to, memory));
        Ok(reply)
    }

    fn can_see(&self, name: &StashName) -> bool {
        self.options.stashes.as_ref().is_none_or(|names| names.contains(name))
    }
}
