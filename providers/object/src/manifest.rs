//! What one publish records, and when it starts a new epoch of collection.

use serde::{Deserialize, Serialize};
use stash_engine::provider::{RemoteError, RemoteResult, Revision};

use crate::pointer::Pointer;

/// The version of the layout.
pub(crate) const FORMAT: u64 = 1;

/// The least time for which a reader can rely on a revision, in seconds.
const SHORTEST_EPOCH: u64 = 60 * 60;

/// The age at which an epoch ends however little was written, in seconds.
const LONGEST_EPOCH: u64 = 7 * 24 * 60 * 60;

/// About how many bytes a collection moves for each object in the stash.
const COLLECTION_COST: u64 = 512;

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
/// Every rule that keeps collection safe is about epoch numbers. The clock only decides when the
/// number goes up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Epoch {
    pub(crate) number: u64,
    /// The root of its first manifest.
    pub(crate) anchor: Pointer,
    /// In seconds since 1970.
    started: u64,
    /// How many bytes were published after its first manifest.
    written: u64,
}

impl Epoch {
    /// The earliest epoch whose uploads a writer in epoch `current` may still publish, and whose
    /// revisions a reader can still read.
    pub(crate) fn oldest_usable(current: u64) -> u64 {
        current.saturating_sub(1)
    }
}

impl Manifest {
    /// The manifest after `base`, for a publish of `written` bytes at the time `now`.
    pub(crate) fn after(
        base: Option<&Self>,
        root: Pointer,
        count: u64,
        written: u64,
        now: u64,
    ) -> Self {
        let start = |number| Epoch { number, anchor: root.clone(), started: now, written: 0 };
        let epoch = base.map_or_else(
            || start(0),
            |Self { epoch, .. }| {
                let written = epoch.written.saturating_add(written);
                // Waiting until edits have moved as much as a collection will keeps its share of
                // each edit the same in a stash of any size.
                let paid_for = written >= count.saturating_mul(COLLECTION_COST);
                let due = paid_for && now.saturating_sub(epoch.started) >= SHORTEST_EPOCH;
                // A start far in the future came from a wrong clock, and must not halt collection.
                if due || now.abs_diff(epoch.started) >= LONGEST_EPOCH {
                    start(epoch.number.saturating_add(1))
                } else {
                    Epoch { written, ..epoch.clone() }
                }
            },
        );
        Self { format: FORMAT, root, count, epoch }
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
