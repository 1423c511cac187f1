//! Why a machine cannot be paired, or its link cannot run.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to pair, unpair or link. Its message names the cause, and holds no credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A server's URL cannot be used. It is not quoted, since it may hold a password.
    #[error("Invalid URL: {0}")]
    Url(&'static str),

    /// A folder cannot be a project.
    #[error("Cannot use {} as a project: {reason}", path.display())]
    #[non_exhaustive]
    Project {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },

    /// The hub cannot be reached.
    #[error("Cannot reach the hub: {0}")]
    Unreachable(String),

    /// The hub declined, or what answered is no hub.
    #[error("{0}")]
    Hub(String),

    /// The hub does not know this machine's key.
    #[error("The hub no longer accepts this machine; run `stash remote pair` again")]
    Revoked,

    /// No phone confirmed the code in time.
    #[error("The code lapsed before a phone confirmed it")]
    Lapsed,

    /// The wait for a phone was cut short.
    #[error("Pairing was cancelled")]
    Interrupted,
    /// One of the link's files was written by a later version.
    #[error("{} has format {found}, which is newer than this version of Stash; upgrade it", path.display())]
    #[non_exhaustive]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its format number.
        found: u64,
    },

    /// One of the link's files cannot be read or written.
    #[error("Cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The home or its settings cannot be used.
    #[error(transparent)]
    Home(#[from] stash_engine::Error),

    /// The system refused something else that a link needs, such as randomness or certificates.
    #[error("Cannot run the link: {0}")]
    System(io::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}

impl From<stash_http::BadUrl> for Error {
    fn from(stash_http::BadUrl(reason): stash_http::BadUrl) -> Self {
        Self::Url(reason)
    }
}
