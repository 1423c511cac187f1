//! What a replica remembers about its remote between passes, beside the rows for each document.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::retry::MAX_PAUSE;
use super::skipped::SkippedFiles;
use crate::ambient::from_millis;
use crate::provider::{Fingerprint, Revision};
use crate::stash::Locked;
use crate::{Key, Result};

const KEY: &str = "key";
const REMOTE: &str = "remote";
const OUTCOME: &str = "outcome";

/// The revision that the index's rows for the remote describe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RemoteState {
    /// False until the remote has been looked at; until then the other fields mean nothing.
    pub(super) listed: bool,
    pub(super) revision: Option<Revision>,
    pub(super) has_format: bool,
    /// The fingerprint of a format object that was read, and has a number that this version may touch.
    pub(super) format: Option<Fingerprint>,
    pub(super) outside: OutsideState,
    /// Plain files at the remote that could not be taken in, each with the reason.
    pub(crate) skipped: Vec<(String, String)>,
    /// The remote's own list of those files, and the fingerprint of that list.
    #[serde(default)]
    pub(super) skip_list: (SkippedFiles, Option<Fingerprint>),
}

/// How things stand with edits made to the plain files at the known revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum OutsideState {
    #[default]
    Unchecked,
    /// There are none to take in, so a push overwrites nobody's work.
    Clear,
    /// There are some, and this replica may not write. Another will take them in.
    Declined,
}

/// How syncing has gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// When a pass last succeeded, in milliseconds since the Unix epoch.
    pub(crate) synced: Option<i64>,
    pub(crate) error: Option<String>,
    /// The end of the pause that the server asked for.
    pub(super) not_before: Option<i64>,
}

impl Outcome {
    /// What is left of the server's pause. One too long to be true means that the clock was set back.
    pub(crate) fn pause(&self, now: SystemTime) -> Option<Duration> {
        let left = from_millis(self.not_before?).duration_since(now).ok()?;
        (!left.is_zero() && left <= MAX_PAUSE).then_some(left)
    }
}

impl Locked<'_> {
    /// Forgets all about the remote if the stash's key is no longer the one it was learned from.
    pub(crate) fn bind_remote(&self) -> Result<()> {
        if self.index.state::<Option<Key>>(KEY)? == self.meta.key {
            return Ok(());
        }
        self.forget_remote()?;
        self.index.set_remote_paths(&BTreeSet::new())?;
        self.set_outcome(&Outcome::default())?;
        self.index.set_state(KEY, &self.meta.key)
    }

    pub(crate) fn forget_remote(&self) -> Result<()> {
        self.index.forget_remote()?;
        self.set_remote_state(&RemoteState::default())
    }

    pub(crate) fn remote_state(&self) -> Result<RemoteState> {
        self.index.state(REMOTE)
    }

    pub(super) fn set_remote_state(&self, state: &RemoteState) -> Result<()> {
        self.index.set_state(REMOTE, state)
    }

    /// Changes the state if it still describes `revision`, which a rebuilt index does not.
    pub(super) fn update_remote_state(
        &self,
        revision: Option<&Revision>,
        change: impl FnOnce(&mut RemoteState),
    ) -> Result<bool> {
        let mut state = self.remote_state()?;
        if !state.describes(revision) {
            return Ok(false);
        }
        change(&mut state);
        self.set_remote_state(&state).map(|()| true)
    }

    pub(crate) fn last_outcome(&self) -> Result<Outcome> {
        self.index.state(OUTCOME)
    }

    pub(super) fn set_outcome(&self, outcome: &Outcome) -> Result<()> {
        self.index.set_state(OUTCOME, outcome)
    }
}

impl RemoteState {
    pub(super) fn describes(&self, revision: Option<&Revision>) -> bool {
        self.listed && self.revision.as_ref() == revision
    }
}
