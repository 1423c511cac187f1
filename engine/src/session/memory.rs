//! What each caller has seen of each file, which is the base of its next write.

use std::sync::PoisonError;

use lru::LruCache;

use super::Session;
use crate::{FilePath, StashName, Version};

/// How many files are remembered, over all callers.
const MEMORY: usize = 100_000;

pub(super) type Memories = LruCache<(String, StashName, FilePath), Memory>;

/// What a caller knows of a file.
#[derive(Clone, Debug)]
pub(super) enum Memory {
    /// All of this version.
    Whole(Version),
    /// An older version, and parts of this newer one. A rewrite could be based on neither.
    Mixed(Version),
}

impl Session {
    pub(super) fn recall(&self, name: &StashName, path: &FilePath) -> Option<Memory> {
        let key = (self.caller.clone()?, name.clone(), path.clone());
        self.memory.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    pub(super) fn remember(&self, name: &StashName, path: &FilePath, memory: Option<Memory>) {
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
    pub(super) fn advance(&self, name: &StashName, path: &FilePath, from: &Version, to: &Version) {
        let memory = self.recall(name, path).map(|memory| match memory {
            Memory::Whole(version) if version == *from => Memory::Whole(to.clone()),
            _ => Memory::Mixed(to.clone()),
        });
        self.remember(name, path, memory);
    }
}
