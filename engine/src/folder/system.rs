//! The calls made on people's folders, behind a trait so that a test can crash between any two of
//! them, fold case or coarsen time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use crate::disk::Stamp;

/// A file system. It exists for Stash's own testkit, and may change in any release.
pub trait FileSystem: Send + Sync {
    /// The names in a directory.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;
    /// What is at a path, without following a link there.
    fn stat(&self, path: &Path) -> io::Result<Node>;
    /// At most `limit` bytes of a file.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;
    /// Writes a file that must not exist, durably. Without a mode it gets the usual one.
    fn create(&self, path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()>;
    /// Renames, unless `to` exists.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Puts `from` in the place of `to`, and `to` in that of `from` if the system can do both at
    /// once. Otherwise what was at `to` is gone.
    fn exchange(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    /// Creates one directory.
    fn create_directory(&self, path: &Path) -> io::Result<()>;
    /// Removes a directory if it is empty.
    fn remove_directory(&self, path: &Path) -> io::Result<()>;
    /// Makes a file's content, or a directory's names, durable.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// The clock that files are stamped by.
    fn now(&self) -> SystemTime;
}

/// What is at a path.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Its sort.
    pub kind: NodeKind,
    /// Stays the same when it is renamed or written in place.
    pub identity: u64,
    /// Its length.
    pub len: u64,
    /// When it last changed, in nanoseconds since the Unix epoch.
    pub changed: u64,
    /// Its permissions, where the system has Unix ones.
    pub mode: Option<u32>,
}

/// The sorts of thing that can be at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A device, a pipe or a socket.
    Other,
}

impl Node {
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { identity: self.identity, len: self.len, modified: self.changed }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SystemFiles;

impl FileSystem for SystemFiles {
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn stat(&self, path: &Path) -> io::Result<Node> {
        let metadata = fs::symlink_metadata(path)?;
        let kind = match metadata.file_type() {
            kind if kind.is_file() => NodeKind::File,
            kind if kind.is_dir() => NodeKind::Directory,
            kind if kind.is_symlink() => NodeKind::Link,
            _ => NodeKind::Other,
        };
        let Stamp { identity, len, modified } = Stamp::of(&metadata);
        let node = Node { kind, identity, len, changed: modified, mode: None };
        #[cfg(unix)]
        let node = {
            use std::os::unix::fs::MetadataExt;
            // A program can set the time of modification back, but not that of the inode's change.
            let changed = metadata
                .ctime()
                .saturating_mul(1_000_000_000)
                .saturating_add(metadata.ctime_nsec());
            Node {
                changed: modified.max(changed.unsigned_abs()),
                mode: Some(metadata.mode() & 0o777),
                ..node
            }
        };
        Ok(node)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
        file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn create(&self, path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        #[cfg(unix)]
        if let Some(mode) = mode {
            // Some file systems have no modes, and refuse.
            let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        }
        #[cfg(not(unix))]
        let _ = mode;
        file.write_all(bytes)?;
        file.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        rename_specially(from, to, false).unwrap_or_else(|| match to.symlink_metadata() {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        })
    }

    fn exchange(&self, from: &Path, to: &Path) -> io::Result<()> {
        rename_specially(from, to, true).unwrap_or_else(|| fs::rename(from, to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        // Windows syncs no directory, and no file that is open only for reading.
        if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

/// An atomic exchange, or a rename that replaces nothing. `None` if the file system has neither.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_specially(from: &Path, to: &Path, exchange: bool) -> Option<io::Result<()>> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(errno) if [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno) => None,
        other => Some(other.map_err(Into::into)),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn rename_specially(_: &Path, _: &Path, _: bool) -> Option<io::Result<()>> {
    None
}
