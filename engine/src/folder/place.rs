//! Reading and writing one file of a folder, never through a link and never outside it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::disk::parent;
use crate::error::At;
use crate::text::{MAX_FILE_SIZE, check_size};
use crate::{Error, FilePath, Result};

/// Where a path lies in the folder. Fails if this system cannot hold the name, or a symbolic link
/// is on the way.
pub(crate) fn target(root: &Path, path: &FilePath) -> Result<PathBuf> {
    let refuse = |reason| Err(Error::invalid("path", path.as_str(), reason));
    let mut location = root.to_owned();
    for part in path.as_str().split('/') {
        if cfg!(windows) && !is_legal_on_windows(part) {
            return refuse("Windows does not allow that name; rename it in the stash");
        }
        location.push(part);
        if location.is_symlink() {
            return refuse("a symbolic link is in its place in the folder");
        }
    }
    Ok(location)
}

fn is_legal_on_windows(part: &str) -> bool {
    let stem = part.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_port =
        stem.strip_suffix(|c: char| c.is_ascii_digit()).is_some_and(|s| matches!(s, "COM" | "LPT"));
    let is_device = is_port || matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL");
    !is_device && !part.contains(['<', '>', ':', '"', '|', '?', '*']) && !part.ends_with(['.', ' '])
}

/// The bytes of the file at `location`, or `None` if there is none. It stops at the size limit.
pub(crate) fn read(location: &Path, path: &FilePath) -> Result<Option<Vec<u8>>> {
    let file = match File::open(location) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.at(location)?,
    };
    let size = file.metadata().at(location)?.len();
    check_size(path, size)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes).at(location)?;
    check_size(path, bytes.len() as u64).map(|()| Some(bytes))
}

/// Replaces or creates a file through a temporary one, keeping the mode that it had.
pub(crate) fn write(location: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        fs::create_dir_all(parent(location))?;
        // Opened as any new file is, so that the umask decides its mode.
        let mut builder = tempfile::Builder::new();
        let mut file = builder
            .prefix(".stash-tmp-")
            .make_in(parent(location), |path| File::create_new(path))?;
        if let Ok(old) = fs::metadata(location) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(location).map(drop).map_err(|failed| failed.error)
    };
    write().at(location)
}

#[cfg(test)]
mod tests {
    use super::is_legal_on_windows;

    #[test]
    fn names_that_windows_would_misread_are_illegal() {
        for name in ["RE: why?.md", "C:notes", "nul", "Aux.txt", "com1.md", "dot.", "space "] {
            assert!(!is_legal_on_windows(name), "{name}");
        }
        for name in ["notes.md", "console.log", "com.md", ".profile"] {
            assert!(is_legal_on_windows(name), "{name}");
        }
    }
}
