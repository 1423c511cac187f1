//! What a replica remembers about its remote between passes, beside the rows for each document.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::format::Format;
use super::retry::{DEFAULT_PAUSE, MAX_PAUSE};
use super::skipped::SkippedFiles;
use crate::env::{from_millis, millis};
use crate::model::{Error, Remedy, RemoteErrorKind, Result};
use crate::provider::{Fingerprint, Revision};
use crate::replica::{LAST_SYNC, REMOTE_STATE, Transaction};

/// The revision that the index's rows for the remote describe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RemoteState {
    /// False until the remote has been looked at; until then the other fields mean nothing.
    pub(super) listed: bool,
    pub(super) revision: Option<Revision>,
    pub(super) format: Option<Format>,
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
pub(crate) struct LastSync {
    /// When a pass last succeeded, in milliseconds since the Unix epoch.
    pub(crate) synced: Option<i64>,
    pub(crate) error: Option<String>,
    pub(crate) remedy: Option<Remedy>,
    /// The end of the pause that the server asked for.
    pub(super) not_before: Option<i64>,
}

impl LastSync {
    pub(crate) fn read(tx: &Transaction<'_>) -> Result<Self> {
        tx.value(LAST_SYNC)
    }

    /// How things stand after a pass that ended `now`.
    pub(super) fn followed_by(self, failure: Option<&Error>, now: SystemTime) -> Self {
        let Some(error) = failure else {
            return Self { synced: Some(millis(now)), ..Self::default() };
        };
        let not_before = match error.remote_kind() {
            Some(RemoteErrorKind::RateLimited(asked)) => {
                Some(millis(now + asked.unwrap_or(DEFAULT_PAUSE).min(MAX_PAUSE)))
            }
            _ => None,
        };
        Self { error: Some(error.to_string()), remedy: error.remedy(), not_before, ..self }
    }

    /// What is left of the server's pause. One too long to be true means that the clock was set back.
    pub(crate) fn pause(&self, now: SystemTime) -> Option<Duration> {
        let left = from_millis(self.not_before?).duration_since(now).ok()?;
        (!left.is_zero() && left <= MAX_PAUSE).then_some(left)
    }
}

impl RemoteState {
    pub(crate) fn read(tx: &Transaction<'_>) -> Result<Self> {
        tx.value(REMOTE_STATE)
    }

    /// Changes the state if it still describes `revision`, which a rebuilt index does not.
    pub(super) fn update(
        tx: &Transaction<'_>,
        revision: Option<&Revision>,
        change: impl FnOnce(&mut Self),
    ) -> Result<bool> {
        let mut state = Self::read(tx)?;
        if !state.describes(revision) {
            return Ok(false);
        }
        change(&mut state);
        tx.set_value(REMOTE_STATE, &state).map(|()| true)
    }

    pub(super) fn describes(&self, revision: Option<&Revision>) -> bool {
        self.listed && self.revision.as_ref() == revision
    }
}
