//! What the syncs of all a home's stashes share: opened remotes, budgets, and turns.

use std::path::PathBuf;
use std::sync::Arc;

use lru::LruCache;
use tokio::sync::Semaphore;

use parking_lot::Mutex;

use super::pace::Pacer;
use crate::encryption::Memory;
use crate::model::{Key, Result};
use crate::provider::{Context, Remote};
use crate::replica::Replica;
use crate::settings::Config;

/// How many stashes sync at once, and how many keep their connections. Each takes open files.
const MAX_SYNCS: usize = 8;
const MAX_REMOTES: usize = 12;

/// How many more remotes may stay open to announce their changes. Any others are only polled.
const MAX_LISTENERS: usize = 64;

pub(crate) struct Network {
    config: Arc<Config>,
    pub(super) pacer: Pacer,
    pub(super) turns: Semaphore,
    pub(super) listeners: Semaphore,
    /// By the folder of their caches, which is one for each stash and key, with the stash's mark.
    remotes: Mutex<LruCache<PathBuf, (PathBuf, Context, Opened)>>,
}

/// A remote as its provider gives it, and what is remembered of it if it is encrypted.
#[derive(Clone)]
pub(super) struct Opened {
    pub(super) remote: Remote,
    pub(super) memory: Arc<Mutex<Memory>>,
}

impl Network {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        let remotes = Mutex::new(LruCache::unbounded());
        let (turns, listeners) = (Semaphore::new(MAX_SYNCS), Semaphore::new(MAX_LISTENERS));
        Self { config, pacer: Pacer::default(), turns, listeners, remotes }
    }

    /// Closes the remotes of stashes that are being deleted, whose caches hold their folders open.
    pub(crate) fn close_deleted(&self) {
        self.remotes.lock().retain(|_, (meta, ..)| meta.exists());
    }

    /// A replica's remote at `key`, opened anew only if its settings have changed. It blocks.
    pub(super) fn open(&self, replica: &Replica, key: &Key) -> Result<Opened> {
        let cache = replica.layout().provider_cache(key);
        let context = self.config.context(key.prefix(), cache.clone(), replica.env())?;
        let mut remotes = self.remotes.lock();
        if let Some((.., remote)) = remotes.get(&cache).filter(|it| it.1.same_as(&context)) {
            return Ok(remote.clone());
        }
        let remote =
            Opened { remote: self.config.registry.open(key, &context)?, memory: Arc::default() };
        remotes.put(cache, (replica.layout().meta(), context, remote.clone()));
        // To drop one that is in use would close nothing, and have its next user open a second.
        let unused = remotes.iter().filter(|(_, (.., opened))| !opened.remote.is_shared());
        let surplus: Vec<PathBuf> =
            unused.skip(MAX_REMOTES).map(|(cache, _)| cache.clone()).collect();
        surplus.iter().for_each(|cache| drop(remotes.pop(cache)));
        Ok(remote)
    }
}
