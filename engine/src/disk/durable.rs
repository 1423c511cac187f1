//! Writes that are on disk when they return, and a cheap way to tell that a file has changed.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::model::{At, Result};

/// What the names of Stash's temporary files start with.
pub(crate) const TEMPORARY: &str = ".stash-tmp-";

/// A file's identity, length and time of change. While it is the same, so is the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) identity: u64,
    pub(crate) len: u64,
    /// Nanoseconds since the Unix epoch.
    pub(crate) modified: u64,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let nanos = |time: io::Result<std::time::SystemTime>| {
            let elapsed = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            elapsed.map_or(0, |elapsed| elapsed.as_nanos() as u64)
        };
        #[cfg(unix)]
        let identity = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let identity = nanos(metadata.created());
        Self { identity, len: metadata.len(), modified: nanos(metadata.modified()) }
    }

    /// `None` if there is no such file.
    pub(crate) fn at(path: &Path) -> Result<Option<Self>> {
        Ok(fs::metadata(path).if_at(path)?.as_ref().map(Self::of))
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        [self.identity, self.len, self.modified].iter().flat_map(|n| n.to_le_bytes()).collect()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let [identity, len, modified] =
            <[[u8; 8]; 3]>::try_from(bytes.as_chunks().0).ok()?.map(u64::from_le_bytes);
        Some(Self { identity, len, modified })
    }
}

/// Bytes on disk under a temporary name, which is removed unless they are put in place.
#[derive(Debug)]
pub(crate) struct Staged {
    path: TempPath,
    stamp: Stamp,
}

impl Staged {
    /// Writes to a new private file in `scratch`. A failure is reported against `target`.
    pub(crate) fn write(target: &Path, bytes: &[u8], scratch: &Path) -> Result<Self> {
        let mut file =
            tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(scratch).at(target)?;
        file.as_file_mut().write_all(bytes).at(target)?;
        file.as_file().sync_all().at(target)?;
        let stamp = Stamp::of(&file.as_file().metadata().at(target)?);
        Ok(Self { path: file.into_temp_path(), stamp })
    }

    /// Renames it over `target`. That is durable once the directory has been synced.
    pub(crate) fn place(self, target: &Path) -> Result<Stamp> {
        // On Windows `persist` cannot replace a file that is open, and `rename` can.
        let staged = self.path.keep().map_err(|failed| failed.error).at(target)?;
        fs::rename(&staged, target).inspect_err(|_| drop(fs::remove_file(&staged))).at(target)?;
        Ok(self.stamp)
    }
}

/// Replaces a file's content, all or nothing.
pub(crate) fn replace(path: &Path, bytes: &[u8], scratch: &Path) -> Result<Stamp> {
    let stamp = Staged::write(path, bytes, scratch)?.place(path)?;
    sync_directory(parent(path))?;
    Ok(stamp)
}

/// Gives a file new content, durably and all or nothing, by way of a temporary file beside it.
///
/// It writes through a symbolic link, since people keep settings in a dotfiles repository. A file
/// that exists keeps its permissions if `keeps_mode`, and any other is its owner's alone.
pub fn replace_file(path: &Path, bytes: &[u8], keeps_mode: bool) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let staged = Staged::write(&path, bytes, parent(&path))?;
    if let Some(old) = path.metadata().ok().filter(|_| keeps_mode) {
        fs::set_permissions(&staged.path, old.permissions()).at(&path)?;
    }
    staged.place(&path).and_then(|_| sync_directory(parent(&path)))
}

/// Adds to a file that is `len` bytes long.
pub(crate) fn append(path: &Path, len: u64, bytes: &[u8]) -> Result<Stamp> {
    let mut file = OpenOptions::new().append(true).open(path).at(path)?;
    if let Err(cause) = file.write_all(bytes).and_then(|()| file.sync_data()) {
        // If this fails too, the next load cuts the torn tail.
        let _ = truncate(path, len);
        return Err(cause).at(path);
    }
    Ok(Stamp::of(&file.metadata().at(path)?))
}

pub(crate) fn truncate(path: &Path, len: u64) -> Result<Stamp> {
    let file = OpenOptions::new().write(true).open(path).at(path)?;
    file.set_len(len).and_then(|()| file.sync_all()).at(path)?;
    Ok(Stamp::of(&file.metadata().at(path)?))
}

/// Makes the names in a directory durable. Windows has no such call, and journals renames itself.
pub(crate) fn sync_directory(path: &Path) -> Result<()> {
    if cfg!(unix) { File::open(path).and_then(|dir| dir.sync_all()).at(path) } else { Ok(()) }
}

/// Creates a directory if need be, durably, and closes it to other users.
pub(crate) fn private_directory(path: &Path) -> Result<()> {
    let missing = path.ancestors().take_while(|it| !it.exists()).count();
    fs::create_dir_all(path).at(path)?;
    for created in path.ancestors().take(missing) {
        // The outermost parent is not Stash's, and may be one that cannot be opened.
        let _ = sync_directory(parent(created));
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        const STICKY: u32 = 0o1000;
        let mode = fs::metadata(path).at(path)?.permissions().mode();
        // A directory that is shared on purpose, or is someone else's, is not ours to close.
        if mode & 0o077 != 0 && mode & STICKY == 0 {
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
        }
    }
    Ok(())
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
