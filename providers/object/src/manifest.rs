//! What one publish records, and when it starts a new epoch of collection.

use serde::{Deserialize, Serialize};
use stash_engine::provider::{RemoteError, RemoteResult, Revision};

use crate::pointer::Pointer;

/// The version of the layout.
pub(crate) const FORMAT: u64 = 1;

/// The folder of the manifests, the notices, and the marker that says that the remote exists.
pub(crate) const MANIFESTS: &str = "manifests";

/// How many bytes end an epoch at once. A remote holds about three times as many of garbage.
const FULL_EPOCH: u64 = 2 << 20;

/// The age at which an epoch ends without being full, in seconds.
const USUAL_EPOCH: u64 = 60 * 60;

/// The age at which an epoch ends however little was written, in seconds.
const LONGEST_EPOCH: u64 = 7 * 24 * 60 * 60;

/// How many bytes an epoch must have for each name in the stash, since a collection lists them
/// all. That keeps its share of each edit the same in a stash of any size.
const BYTES_PER_NAME: u64 = 200;

/// One state of the remote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u64,
    pub(crate) root: Pointer,
    /// How many names the tree holds.
    pub(crate) count: u64,
    pub(crate) epoch: Epoch,
}

/// A run of manifests between two collections.
///
/// Every rule that keeps collection safe is about epoch numbers. Bytes and the clock only decide
/// when the number goes up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Epoch {
    pub(crate) number: u64,
    /// The root of its first manifest.
    pub(crate) anchor: Pointer,
    /// In seconds since 1970.
    started: u64,
    /// How many bytes its manifests have removed, and those after the first have put.
    written: u64,
}

impl Epoch {
    /// The earliest epoch whose uploads a writer in epoch `current` may still publish, and whose
    /// revisions a reader can still read.
    pub(crate) fn oldest_usable(current: u64) -> u64 {
        current.saturating_sub(1)
    }

    fn is_over(&self, step: &Step) -> bool {
        let is_full = self.written >= FULL_EPOCH && !step.spares_uploads;
        let is_due = is_full || step.now.saturating_sub(self.started) >= USUAL_EPOCH;
        let is_paid_for = self.written >= step.count.saturating_mul(BYTES_PER_NAME);
        // A start far in the future came from a wrong clock, and must not halt collection.
        (is_due && is_paid_for) || step.now.abs_diff(self.started) >= LONGEST_EPOCH
    }
}

/// What one publish does, as far as its manifest tells.
pub(crate) struct Step {
    pub(crate) root: Pointer,
    pub(crate) count: u64,
    /// The bytes of the documents and nodes that it puts.
    pub(crate) put: u64,
    /// The bytes of the documents whose names it removes.
    pub(crate) removed: u64,
    /// In seconds since 1970.
    pub(crate) now: u64,
    /// Whether another writer has asked for time to upload.
    pub(crate) spares_uploads: bool,
}

impl Manifest {
    /// The same tree, two epochs on, so that every object which it does not name can be collected.
    pub(crate) fn leap(&self, now: u64) -> Self {
        let (number, anchor) = (self.epoch.number.saturating_add(2), self.root.clone());
        Self { epoch: Epoch { number, anchor, started: now, written: 0 }, ..self.clone() }
    }

    pub(crate) fn after(base: Option<&Self>, step: Step) -> Self {
        // What is removed goes when the next epoch ends, so it counts towards that one too.
        let start = |number| Epoch {
            number,
            anchor: step.root.clone(),
            started: step.now,
            written: step.removed,
        };
        let epoch = base.map_or_else(
            || start(0),
            |Self { epoch, .. }| {
                let written = epoch.written.saturating_add(step.put).saturating_add(step.removed);
                let epoch = Epoch { written, ..epoch.clone() };
                if epoch.is_over(&step) { start(epoch.number.saturating_add(1)) } else { epoch }
            },
        );
        Self { format: FORMAT, root: step.root, count: step.count, epoch }
    }
}

/// A manifest and its place in a remote.
///
/// A revision is all of this, so no call has to fetch a manifest twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Tells the remote from one that was made again in the same place.
    pub(crate) marker: String,
    pub(crate) number: u64,
    /// Tells the manifest from one that took its number after the remote was rewound.
    pub(crate) tag: String,
    pub(crate) manifest: Manifest,
}

impl Head {
    /// Text that this store did not write names no revision that the remote can be at.
    pub(crate) fn parse(revision: &Revision) -> RemoteResult<Self> {
        serde_json::from_str(revision).map_err(|_| RemoteError::lost_race())
    }
}

pub(crate) fn encode(value: &impl Serialize) -> RemoteResult<String> {
    serde_json::to_string(value).map_err(|error| RemoteError::corrupt(error.to_string()))
}
