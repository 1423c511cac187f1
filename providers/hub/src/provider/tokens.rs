//! The token that this machine has for each hosted stash, in the home.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use stash_engine::provider::{RemoteError, RemoteResult};
use tempfile::NamedTempFile;

use crate::sha256;

/// The file with the secret from which tokens are made.
const SEED: &str = "seed";

/// Its methods block.
#[derive(Clone)]
pub(super) struct Tokens(pub(super) PathBuf);

impl Tokens {
    pub(super) fn get(&self, location: &str) -> RemoteResult<Option<String>> {
        match fs::read_to_string(self.0.join(sha256(location))) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(|token| Some(token.trim().to_owned())).map_err(|it| self.failure(&it)),
        }
    }

    pub(super) fn save(&self, location: &str, token: &str) -> RemoteResult<()> {
        stash_engine::replace_file(&self.0.join(sha256(location)), token.as_bytes(), false)
            .map_err(|error| RemoteError::rejected(error.to_string()))
    }

    /// The token to offer with an invitation. It is the same each time on this machine, so a try
    /// whose answer was lost can be repeated, and nobody else can work it out.
    pub(super) fn make(&self, location: &str, code: &str) -> RemoteResult<String> {
        let seed = self.seed().map_err(|error| self.failure(&error))?;
        Ok(sha256([sha256(location), sha256(code), sha256(seed)].concat()))
    }

    fn seed(&self) -> io::Result<Vec<u8>> {
        let (mut folder, mut random) = (fs::DirBuilder::new(), [0; 32]);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.0)?;
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let mut new = NamedTempFile::new_in(&self.0)?;
        new.write_all(&random)?;
        new.as_file().sync_all()?;
        match new.persist_noclobber(self.0.join(SEED)) {
            Err(error) if error.error.kind() != ErrorKind::AlreadyExists => Err(error.error),
            _ => fs::read(self.0.join(SEED)),
        }
    }

    fn failure(&self, error: &io::Error) -> RemoteError {
        RemoteError::rejected(format!("Cannot use {}: {error}", self.0.display()))
    }
}
