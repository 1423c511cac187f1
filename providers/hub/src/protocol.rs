//! What a client and a host say to each other.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stash_engine::provider::{Fingerprint, Listing, RemoteError, RemoteErrorKind, Revision, Tail};

pub(crate) const PROTOCOL: u32 = 1;

/// The longest that either side says nothing when it is its turn, or is idle.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(15);

/// How long a peer may send or read nothing before it counts as gone.
pub(crate) const SILENCE: Duration = Duration::from_secs(25);

/// The most bytes in an object. That is above any document that Stash writes.
pub(crate) const MAX_OBJECT: u64 = 128 << 20;

/// The most names in one read.
pub(crate) const MAX_READ: usize = 512;

/// From a client. The host answers each but `Upload`, `Put` and `Remove`, in order.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Request {
    Heartbeat,
    Exists,
    Create,
    Delete,
    Purge,
    Head,
    List {
        at: Revision,
        since: Option<Revision>,
    },
    Read {
        at: Revision,
        wanted: Listing,
    },
    ReadTails {
        at: Revision,
        wanted: BTreeMap<String, Tail>,
    },
    /// So many bytes follow. Uploads are numbered from 0, and kept until a publish succeeds.
    Upload {
        size: u64,
    },
    /// For the next publish: an upload, on its own or after the present object with this fingerprint.
    Put {
        name: String,
        upload: usize,
        after: Option<Fingerprint>,
    },
    Remove {
        name: String,
    },
    Publish {
        base: Option<Revision>,
    },
}

/// From a host. An answer is any number of `Entry` and `Object`, and then `Done` or `Failed`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Reply {
    /// The first of a connection.
    Hello {
        protocol: u32,
        read_only: bool,
    },
    /// The current revision, at the start and whenever it changes, and how many are connected.
    Announce {
        revision: Option<Revision>,
        clients: u32,
    },
    /// The answer is still being worked on.
    Heartbeat,
    Entry {
        name: String,
        fingerprint: Option<Fingerprint>,
    },
    /// So many bytes follow.
    Object {
        name: String,
        size: u64,
    },
    /// `yes` says whether the stash exists, or whether a listing since a revision could be made.
    Done {
        yes: bool,
        revision: Option<Revision>,
    },
    Failed {
        kind: Failure,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Failure {
    LostRace,
    Forbidden,
    NotFound,
    Corrupt,
    Rejected,
    /// Nothing is known of what happened.
    #[serde(other)]
    Unavailable,
}

impl From<RemoteError> for Reply {
    fn from(error: RemoteError) -> Self {
        let kind = match error.kind() {
            RemoteErrorKind::LostRace => Failure::LostRace,
            RemoteErrorKind::Auth => Failure::Forbidden,
            RemoteErrorKind::NotFound => Failure::NotFound,
            RemoteErrorKind::Corrupt => Failure::Corrupt,
            RemoteErrorKind::Rejected => Failure::Rejected,
            _ => Failure::Unavailable,
        };
        Self::Failed { kind, message: error.to_string() }
    }
}

impl Failure {
    pub(crate) fn with(self, message: String) -> RemoteError {
        match self {
            Self::LostRace => RemoteError::lost_quick_race(),
            Self::Forbidden => RemoteError::auth(message),
            Self::NotFound => RemoteError::not_found(message),
            Self::Corrupt => RemoteError::corrupt(message),
            Self::Rejected => RemoteError::rejected(message),
            Self::Unavailable => RemoteError::network(message),
        }
    }
}

pub(crate) fn read_only() -> RemoteError {
    RemoteError::auth(
        "This machine was invited to the hosted stash as read-only, so it cannot change it",
    )
}
