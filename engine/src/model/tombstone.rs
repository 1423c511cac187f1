//! The record of a deletion, and of how much of the file the deleter had seen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::names::{DocId, FilePath};

/// The highest sequence number of each actor's edits to a document.
///
/// Heads could not serve: a replica with an older copy would not know them, and could not tell
/// that the deleter had seen all it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seen(BTreeMap<String, u64>);

impl Seen {
    pub(crate) fn include(&mut self, actor: &str, seq: u64) {
        let highest = self.0.entry(actor.to_owned()).or_default();
        *highest = seq.max(*highest);
    }

    pub(crate) fn has(&self, actor: &str, seq: u64) -> bool {
        self.0.get(actor).is_some_and(|seen| *seen >= seq)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(actor, seq)| self.include(actor, *seq));
    }

    /// Whether every edit in `other` is here too.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(actor, seq)| self.has(actor, *seq))
    }
}

impl FromIterator<(String, u64)> for Seen {
    fn from_iter<I: IntoIterator<Item = (String, u64)>>(actors: I) -> Self {
        Self(actors.into_iter().collect())
    }
}

/// Says that a document was deleted. It counts only while no path names the document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    /// Where the file comes back, should an edit turn up that `seen` does not cover.
    pub(crate) path: FilePath,
    pub(crate) seen: Seen,
}

impl Tombstone {
    /// Adds what another deleter had seen.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.seen.absorb(&other.seen);
    }

    /// The one tombstone that concurrent ones amount to, whatever their order.
    pub(crate) fn combine(mut self, other: Self) -> Self {
        self.absorb(&other);
        Self { path: self.path.min(other.path), seen: self.seen }
    }
}

/// What has become of a document that is forgotten.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fate {
    /// The document that has its history, less a secret.
    pub(crate) heir: Option<DocId>,
    /// The edits that have been dealt with. A tombstone could not say, since it outlasts a restore.
    pub(crate) seen: Seen,
}

impl Fate {
    /// The one fate that concurrent ones amount to, whatever their order.
    pub(crate) fn combine(mut self, other: Self) -> Self {
        self.seen.absorb(&other.seen);
        Self { heir: self.heir.max(other.heir), seen: self.seen }
    }
}
