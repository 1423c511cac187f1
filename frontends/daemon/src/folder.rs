//! The daemon's own folder in a home.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::PathBuf;

use stash_engine::Home;

/// No stash's name starts with a dot.
const FOLDER: &str = ".daemon";

pub(crate) fn path(home: &Home, name: &str) -> PathBuf {
    home.path().join(FOLDER).join(name)
}

/// Opens one of its files, first creating whatever is missing, closed to other users.
pub(crate) fn create(home: &Home, name: &str, options: &mut OpenOptions) -> io::Result<File> {
    home.prepare().map_err(io::Error::other)?;
    fs::create_dir_all(home.path().join(FOLDER))?;
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.create(true).open(path(home, name))
}
