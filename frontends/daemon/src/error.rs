//! Why a daemon cannot start or be stopped.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

/// A failure to start, find or stop a daemon. Its message names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The home has a daemon.
    #[error(
        "A daemon is already running for this home, at {url} (pid {pid}); `stash stop` ends it"
    )]
    #[non_exhaustive]
    AlreadyRunning {
        /// Its process.
        pid: u32,
        /// Its MCP endpoint.
        url: String,
    },

    /// Something else listens on the port.
    #[error(
        "Port {0} is in use by another program, or by the daemon of another home; choose another \
         with `stash start --port N` or the daemon.port setting"
    )]
    PortTaken(u16),

    /// The settings would open the stashes to the network without a token.
    #[error(
        "daemon.bind is {0}, which other machines can reach, so a token is required; set \
         daemon.token in config.json or STASH_DAEMON__TOKEN"
    )]
    TokenRequired(IpAddr),

    /// The address cannot be listened on.
    #[error("Cannot listen on {address}: {cause}; check daemon.bind and daemon.port")]
    #[non_exhaustive]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },

    /// The daemon was asked to stop, and is still there.
    #[error("The daemon (pid {0}) has not stopped; end that process, which loses no saved write")]
    StillRunning(u32),

    /// One of the daemon's files cannot be read or written.
    #[error("Cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The system refused something else that a daemon needs, such as signals or randomness.
    #[error("Cannot run the daemon: {0}")]
    System(io::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}
