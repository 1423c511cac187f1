//! Failures of a remote, classified so that the engine can choose what to do next.

use std::time::Duration;

use super::error::Result;

/// The result of a call to a remote.
pub type RemoteResult<T> = Result<T, RemoteError>;

/// A failed call to a remote.
///
/// The message is shown to users. It names the cause and, where there is one, the remedy, and
/// it never holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    kind: RemoteErrorKind,
    message: String,
    is_quick: bool,
}

/// The classes of failure that the retry policy tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RemoteErrorKind {
    /// No usable answer came. A write may or may not have been applied.
    Network,
    /// The server wants a pause, of the given length if it named one.
    RateLimited(Option<Duration>),
    /// The remote is no longer at the revision that the call relied on.
    LostRace,
    /// The credentials are missing, wrong, or do not allow the call.
    Auth,
    /// The remote does not exist, or the credentials cannot see it.
    NotFound,
    /// The remote refuses the request and would refuse it again.
    Rejected,
    /// What the remote holds makes no sense.
    Corrupt,
}

impl RemoteError {
    /// An error of the given class.
    pub fn new(kind: RemoteErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_quick: false }
    }

    /// See [`RemoteErrorKind::Network`].
    pub fn network(message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::Network, message)
    }

    /// See [`RemoteErrorKind::RateLimited`].
    pub fn rate_limited(delay: Option<Duration>, message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::RateLimited(delay), message)
    }

    /// See [`RemoteErrorKind::LostRace`].
    pub fn lost_race() -> Self {
        Self::new(RemoteErrorKind::LostRace, "The remote changed during the sync")
    }

    /// As [`lost_race`](Self::lost_race), at a remote where another attempt costs next to nothing.
    /// The engine then makes more of them, with shorter pauses.
    pub fn lost_quick_race() -> Self {
        Self { is_quick: true, ..Self::lost_race() }
    }

    pub(crate) fn is_quick(&self) -> bool {
        self.is_quick
    }

    /// See [`RemoteErrorKind::Auth`].
    pub fn auth(message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::Auth, message)
    }

    /// See [`RemoteErrorKind::NotFound`].
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::NotFound, message)
    }

    /// See [`RemoteErrorKind::Rejected`].
    pub fn rejected(message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::Rejected, message)
    }

    /// See [`RemoteErrorKind::Corrupt`].
    pub fn corrupt(message: impl Into<String>) -> Self {
        Self::new(RemoteErrorKind::Corrupt, message)
    }

    /// The class of the failure.
    pub fn kind(&self) -> RemoteErrorKind {
        self.kind
    }
}
