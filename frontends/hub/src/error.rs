//! Why a hub cannot start, or its devices cannot be managed.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the hub itself. Its message names the cause, and holds no credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the [`HubOptions`](crate::HubOptions) cannot be used.
    #[error("Invalid {what}: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The option.
        what: &'static str,
        /// What is wrong with it.
        reason: String,
    },

    /// The address cannot be listened on.
    #[error("Cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },

    /// Another hub is serving from the folder.
    #[error("A hub is already running on {}", .0.display())]
    AlreadyRunning(PathBuf),

    /// No hub has used the database, so it is probably not the one that was meant.
    #[error("No hub has run on this database")]
    NeverServed,

    /// No phone or machine has this id.
    #[error("The hub has no device {0}")]
    UnknownDevice(String),

    /// The database was last used by a newer release.
    #[error(
        "The hub's database has schema {found}, and this Stash knows up to {known}; upgrade it"
    )]
    #[non_exhaustive]
    NewerSchema {
        /// The database's version.
        found: u64,
        /// The newest that this release can use.
        known: u64,
    },

    /// The database is out of reach, or refused something.
    #[error("Cannot use the hub's database: {0}")]
    Database(String),

    /// The store of a hosted stash cannot be used.
    #[error("Cannot keep the hosted stash: {0}")]
    Storage(String),

    /// A file cannot be read or written.
    #[error("Cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The system gave no random numbers.
    #[error("Cannot get random numbers from the system")]
    Randomness,
}

impl Error {
    pub(crate) fn invalid(what: &'static str, reason: impl ToString) -> Self {
        Self::Invalid { what, reason: reason.to_string() }
    }

    pub(crate) fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// An error and all that led to it, since clients keep the useful part in a source.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
