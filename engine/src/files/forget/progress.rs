//! What a replica still has to do about forgetting. Each duty is noted before the step that incurs
//! it, so a crash only has it done again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::disk::json;
use crate::model::{Result, Secrets};
use crate::replica::Transaction;

/// It is not in the index, since a secret that was looked for again would be removed from wherever
/// someone has written it since on purpose.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Forgetting {
    /// How many forgotten documents have been looked for on disk.
    pub(super) documents: u32,
    /// The hashes of the secrets that have been looked for.
    pub(super) searched: BTreeSet<String>,
    /// Those that the remote may not know of, and which may therefore still come from it.
    pub(super) unpublished: BTreeSet<String>,
    /// The index, the caches and `aside/` may have traces.
    pub(super) wipe: bool,
    /// The remote's old revisions may.
    pub(crate) purge: bool,
}

impl Forgetting {
    pub(crate) fn read(tx: &Transaction<'_>) -> Result<Self> {
        Ok(json::read(&tx.layout().forgetting())?.unwrap_or_default())
    }

    pub(crate) fn update(tx: &Transaction<'_>, change: impl FnOnce(&mut Self)) -> Result<()> {
        let old = Self::read(tx)?;
        let mut new = old.clone();
        change(&mut new);
        if new == old { Ok(()) } else { json::write(&tx.layout().forgetting(), &new) }
    }

    /// Notes that this replica is the first to forget something.
    pub(super) fn begin(&mut self, secrets: &Secrets) {
        self.note_searched(secrets);
        self.unpublished.extend(hashes(secrets));
        (self.wipe, self.purge) = (true, true);
    }

    pub(super) fn note_searched(&mut self, secrets: &Secrets) {
        self.searched.extend(hashes(secrets));
    }

    /// Notes that the remote has all that was forgotten here, and has been purged.
    pub(crate) fn note_purged(&mut self) {
        (self.unpublished, self.purge) = Default::default();
    }
}

fn hashes(secrets: &Secrets) -> impl Iterator<Item = String> {
    secrets.0.iter().map(|secret| secret.sha256.clone())
}
