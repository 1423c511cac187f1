//! Calls as agents make them: with a sync around each, and a memory of what each caller has read.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lru::LruCache;
use serde::Serialize;
use tokio::task::JoinSet;

use crate::stash::Base;
use crate::sync::Prompted;
use crate::{
    Address, Edit, Error, File, FilePath, Home, Result, Stash, StashName, SyncOptions, Version,
    Written,
};

/// How many files are remembered, over all callers.
const MEMORY: usize = 100_000;

/// How long [`Session::flush`] tries.
const FLUSH: Duration = Duration::from_secs(20);

/// A way into a home for callers that expect to be up to date and cannot be kept waiting.
///
/// A call syncs before it runs, and one that changes something syncs after it too. Each wait is
/// bounded, and a sync that fails is reported beside the result and never in place of it.
#[derive(Clone, Debug)]
pub struct Session {
    home: Home,
    options: Arc<SessionOptions>,
    author: Option<String>,
    caller: Option<String>,
    memory: Arc<Mutex<Memories>>,
}

type Memories = LruCache<(String, StashName, FilePath), Memory>;

/// What a caller knows of a file.
#[derive(Clone, Debug)]
enum Memory {
    /// All of this version.
    Whole(Version),
    /// An older version, and parts of a newer one. A rewrite could be based on neither.
    Mixed,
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
        Ok(self.call(name, |_| Ok(()), |stash, _| look(stash)).await?.0)
    }

    /// Reads a file, and notes what the caller now knows of it.
    pub async fn read(&self, address: &Address, reading: Reading) -> Result<Reply<File>> {
        let (name, path) = (&address.stash, address.file()?);
        let (own_path, how) = (path.clone(), reading.clone());
        let reply = self.query(name, move |stash| match how {
            Reading::At(version) => stash.read_at(&own_path, &version),
            Reading::Whole | Reading::Part => stash.read(&own_path),
        });
        let reply = reply.await;
        match (&reply, reading) {
            (Ok(reply), Reading::Whole) => {
                self.remember(name, path, Some(Memory::Whole(reply.value.version.clone())))
            }
            (Ok(reply), Reading::Part) => {
                self.advance(name, path, &reply.value.version, &reply.value.version)
            }
            (Err(Error::FileNotFound(_)), _) => self.remember(name, path, None),
            _ => {}
        }
        reply
    }

    /// Writes a file. Content and patches apply to `base`; else to the version that this caller
    /// last read whole or wrote; else to the file as it was before this call's own sync.
    pub async fn write(
        &self,
        address: &Address,
        edit: Edit,
        base: Option<Version>,
    ) -> Result<Reply<Written>> {
        let (name, path) = (&address.stash, address.file()?);
        let (memory, is_whole) = (self.recall(name, path), edit.needs_base());
        let (before_sync, own_path) = (path.clone(), path.clone());
        let look = move |stash: &Stash| stash.query(|locked| locked.version(&before_sync));
        let write = move |stash: &Stash, seen: Option<Option<Version>>| {
            let exists =
                || stash.query(|locked| Ok(locked.index.entry(own_path.as_str())?.is_some()));
            let base = match (base, memory, seen) {
                (Some(version), ..) => Base::Given(version),
                (None, Some(Memory::Whole(version)), _) => Base::Remembered(version),
                (None, Some(Memory::Mixed), _) if is_whole && exists()? => {
                    return Err(Error::Outdated {
                        path: own_path,
                        reason: "has changed since it was last read whole".to_owned(),
                    });
                }
                (None, _, Some(Some(version))) => Base::Recent(version),
                (None, _, Some(None)) => Base::Absent,
                (None, _, None) => Base::Current,
            };
            stash.write_from(&own_path, &edit, &base, None)
        };
        let reply = self.change_file(name, look, write).await?;
        let Written { path: now_at, version, base, .. } = &reply.value;
        match base {
            Some(base) if !is_whole => self.advance(name, path, base, version),
            // A repeated append says nothing about what the caller has seen.
            None if !is_whole && reply.value.is_repeat => {}
            _ => {
                self.remember(name, path, (now_at != path).then_some(Memory::Mixed));
                self.remember(name, now_at, Some(Memory::Whole(version.clone())));
            }
        }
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
            .change_file(name, |_| Ok(()), move |stash, _| stash.restore(&path, version.as_ref()))
            .await?;
        self.remember(name, &reply.value.path, Some(Memory::Whole(reply.value.version.clone())));
        Ok(reply)
    }

    /// As [`Stash::remove`].
    pub async fn remove(&self, address: &Address) -> Result<Reply<()>> {
        let (name, path) = (&address.stash, address.file()?);
        let own_path = path.clone();
        let reply = self.change(name, |_| Ok(()), move |stash, _| stash.remove(&own_path)).await?.0;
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
        let reply = self
            .change(name, |_| Ok(()), move |stash, _| stash.rename(&from, &to, overwrite))
            .await?
            .0;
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

    /// Syncs every stash that it can see, now and then at the interval in the settings. It never
    /// returns; drop the future to stop.
    pub async fn keep_synced(&self) {
        loop {
            for stash in self.stashes(|stash| Ok(stash.key()?.is_some())).await {
                stash.prompt_sync();
            }
            let interval = self.home.blocking(|home| Ok(home.settings().sync.interval_secs)).await;
            self.home.environment().clock.sleep(Duration::from_secs(interval.unwrap_or(1))).await;
        }
    }

    /// Pushes whatever is pending, giving up after 20 seconds, and returns whether it all went.
    /// What did not is safe on disk for the next sync.
    pub async fn flush(&self) -> bool {
        let mut syncs = JoinSet::new();
        for stash in self.stashes(|stash| Ok(stash.query(|locked| locked.pending())? > 0)).await {
            syncs.spawn(async move {
                let result = stash.sync(&SyncOptions::default()).await;
                result.inspect_err(|error| tracing::warn!(stash = %stash.name(), %error, "changes are still pending")).is_ok()
            });
        }
        tokio::time::timeout(FLUSH, syncs.join_all())
            .await
            .is_ok_and(|synced| !synced.contains(&false))
    }

    /// The stashes for which `wanted` holds. One that cannot be opened does not stop the others.
    async fn stashes(&self, wanted: fn(&Stash) -> Result<bool>) -> Vec<Stash> {
        let mut stashes = Vec::new();
        for name in
            self.names().await.inspect_err(|error| tracing::warn!(%error)).unwrap_or_default()
        {
            let look = move |home: &Home| {
                home.stash(&name).and_then(|stash| Ok(wanted(&stash)?.then_some(stash)))
            };
            stashes.extend(
                self.home
                    .blocking(look)
                    .await
                    .inspect_err(|error| tracing::debug!(%error))
                    .ok()
                    .flatten(),
            );
        }
        stashes
    }

    /// Runs `work` after a sync, if one is due; then it also gets what `look` saw before the sync.
    /// The stash is returned if calls on it sync.
    async fn call<S: Send + 'static, T: Send + 'static>(
        &self,
        name: &StashName,
        look: impl FnOnce(&Stash) -> Result<S> + Send + 'static,
        work: impl FnOnce(&Stash, Option<S>) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Option<Stash>)> {
        if !self.can_see(name) {
            return Err(Error::StashNotFound(name.clone()));
        }
        let (name, author) = (name.clone(), self.author.clone());
        // Where no sync is due, the whole call takes one trip to a blocking thread.
        let begun = self.home.blocking(move |home| {
            let stash = home.stash(&name)?;
            let stash = author.map_or_else(|| stash.clone(), |author| stash.with_author(&author));
            let sync = match stash.key()? {
                Some(_) if home.settings().sync.on_call => {
                    return Ok(Err((look(&stash)?, stash, work)));
                }
                Some(_) => SyncState::Pending,
                None => SyncState::Local,
            };
            Ok(Ok(Reply { value: work(&stash, None)?, sync, sync_error: None }))
        });
        match begun.await? {
            Ok(reply) => Ok((reply, None)),
            Err((seen, stash, work)) => {
                let prompted = stash.sync_briefly().await;
                let value = stash.blocking(|stash| work(stash, Some(seen))).await?;
                Ok((Reply::new(value, prompted), Some(stash)))
            }
        }
    }

    /// As [`call`](Self::call), with a sync afterwards too.
    async fn change<S: Send + 'static, T: Send + 'static>(
        &self,
        name: &StashName,
        look: impl FnOnce(&Stash) -> Result<S> + Send + 'static,
        work: impl FnOnce(&Stash, Option<S>) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Option<Stash>)> {
        if self.options.read_only {
            return Err(Error::ReadOnly);
        }
        Ok(match self.call(name, look, work).await? {
            (reply, Some(stash)) => {
                (Reply::new(reply.value, stash.sync_briefly().await), Some(stash))
            }
            local => local,
        })
    }

    /// As [`change`](Self::change), and describes the write as the second sync left it.
    async fn change_file<S: Send + 'static>(
        &self,
        name: &StashName,
        look: impl FnOnce(&Stash) -> Result<S> + Send + 'static,
        work: impl FnOnce(&Stash, Option<S>) -> Result<Written> + Send + 'static,
    ) -> Result<Reply<Written>> {
        let (mut reply, synced) = self.change(name, look, work).await?;
        if let Some(stash) = synced {
            let Written { path, version, .. } = reply.value.clone();
            // The write is on disk, so a failure to look again must not be reported as its own.
            if let Ok(now) = stash
                .blocking(move |stash| stash.locked(|locked| locked.written(&path, version, None)))
                .await
            {
                (reply.value.path, reply.value.merged) = (now.path, now.merged);
            }
        }
        Ok(reply)
    }

    fn can_see(&self, name: &StashName) -> bool {
        self.options.stashes.as_ref().is_none_or(|names| names.contains(name))
    }

    fn recall(&self, name: &StashName, path: &FilePath) -> Option<Memory> {
        let key = (self.caller.clone()?, name.clone(), path.clone());
        self.memory.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    fn remember(&self, name: &StashName, path: &FilePath, memory: Option<Memory>) {
        let Some(caller) = self.caller.clone() else { return };
        let key = (caller, name.clone(), path.clone());
        let mut memories = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        match memory {
            Some(memory) => memories.put(key, memory),
            None => memories.pop(&key),
        };
        if memories.len() > MEMORY {
            memories.pop_lru();
        }
    }

    /// Notes work on the current text, which found the file at `from` and left it at `to`.
    fn advance(&self, name: &StashName, path: &FilePath, from: &Version, to: &Version) {
        let memory = self.recall(name, path).map(|memory| match memory {
            Memory::Whole(version) if version == *from => Memory::Whole(to.clone()),
            _ => Memory::Mixed,
        });
        self.remember(name, path, memory);
    }
}

impl<T> Reply<T> {
    fn new(value: T, prompted: Prompted) -> Self {
        let sync = if prompted.is_synced { SyncState::Synced } else { SyncState::Pending };
        Self { value, sync, sync_error: prompted.error }
    }
}
