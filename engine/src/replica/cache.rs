//! The documents that a process keeps loaded, within a bound on their memory.

use std::num::NonZero;

use lru::LruCache;

use super::appender::Appender;
use super::journal::Journal;
use crate::model::DocId;

/// Roughly how many bytes of memory the loaded file documents of one stash may take.
const CAPACITY: u64 = 32 << 20;

/// The most that stay loaded. A short one loads again in about a millisecond.
const MAX_FILES: usize = 128;

/// The most documents that a process remembers its actor in. A forgotten one gets a new actor.
const MAX_APPENDERS: NonZero<usize> = NonZero::<usize>::MIN.saturating_add(4095);

/// A document is taken out while it is in use, so one that an error left half changed is dropped.
#[derive(Debug)]
pub(super) struct Cache {
    structure: Option<Journal>,
    files: LruCache<DocId, (Journal, u64)>,
    weight: u64,
    pub(super) appenders: LruCache<DocId, Appender>,
}

impl Cache {
    pub(super) fn new() -> Self {
        let mut appenders = LruCache::unbounded();
        appenders.resize(MAX_APPENDERS);
        Self { structure: None, files: LruCache::unbounded(), weight: 0, appenders }
    }

    pub(super) fn holds(&self, id: &DocId) -> bool {
        self.files.contains(id)
    }

    pub(super) fn take(&mut self, id: &DocId) -> Option<Journal> {
        if id.is_structure() {
            return self.structure.take();
        }
        let (journal, weight) = self.files.pop(id)?;
        self.weight -= weight;
        Some(journal)
    }

    /// Keeps a document whose content is `size` bytes long.
    pub(super) fn put(&mut self, id: &DocId, journal: Journal, size: u64) {
        if id.is_structure() {
            self.structure = Some(journal);
            return;
        }
        self.take(id);
        let weight = 32 * 1024 + 4 * (size + journal.stamp().len);
        while (self.weight + weight > CAPACITY || self.files.len() >= MAX_FILES)
            && let Some((_, (_, evicted))) = self.files.pop_lru()
        {
            self.weight -= evicted;
        }
        self.weight += weight;
        self.files.put(id.clone(), (journal, weight));
    }
}
