//! What a person can do about a failure. A frontend puts it in its own words and commands.

use serde::{Deserialize, Serialize};

use super::names::{FilePath, Key, StashName};

/// A way out that takes a person's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Make a replica of the stash that is at this remote.
    Join(Key),
    /// Start a stash at this remote.
    Create(Key),
    /// Make a stash of this remote's plain files.
    Adopt(Key),
    /// Accept the deletions that were made outside Stash, or have the files put back.
    DecideDeletions(StashName),
    /// Bring the linked folder back, link it where it is now, or decide about its files.
    FindFolder(StashName),
    /// Switch back to the branch that is mirrored, or decide about the new one's files.
    DecideBranch(StashName),
    /// End the stash's present link.
    Unlink(StashName),
    /// End the link of this directory.
    UnlinkDirectory(StashName, FilePath),
    /// Give the stash another remote, or end its link.
    SeparateRemote(StashName),
    /// Sync elsewhere, or merge the stash with the one that its remote holds now.
    Reconnect(StashName),
    /// Give the stash the passphrase of its remote, which is at this key.
    Unlock(StashName, Key),
    /// Have a replica with a whole copy read the remote again, and mend it.
    Verify(Option<StashName>),
    /// Allow the file at this path.
    Allow(StashName, String),
    /// Settle the conflict that has this id.
    Resolve(StashName, FilePath, String),
}

impl Remedy {
    /// Whether a sync with a [`MassDeletion`](crate::MassDeletion) other than `Pause` settles it.
    pub fn takes_decision(&self) -> bool {
        matches!(self, Self::DecideDeletions(_) | Self::DecideBranch(_) | Self::FindFolder(_))
    }
}
