//! The calls made on people's folders, behind a trait so that a test can crash between any two of
//! them, fold case or coarsen time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::SystemTime;

use crate::disk::Stamp;
use crate::env::millis;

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
    /// Puts `bytes` in the place of a file's first `len`, durably and in that very file. What
    /// others append meanwhile follows them.
    fn overwrite(&self, path: &Path, len: u64, bytes: &[u8]) -> io::Result<()>;
    /// Gives a file Unix permissions, where the system has those.
    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()>;
    /// Says when a file's content was last changed.
    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()>;
    /// Renames, unless `to` exists.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Puts `from` in the place of `to`, and `to` in that of `from`. On a file system with
    /// neither an exchange nor hard links, what was at `to` is gone.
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
    /// When its content says that it last changed, which a program can set.
    pub modified: SystemTime,
    /// Its permissions, where the system has Unix ones.
    pub mode: Option<u32>,
    /// Whether it is known to have other names.
    pub has_links: bool,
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
    /// [`modified`](Self::modified), in seconds since the Unix epoch.
    pub(crate) fn saved(&self) -> i64 {
        millis(self.modified) / 1000
    }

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
        let node = Node {
            kind,
            identity,
            len,
            changed: modified,
            modified: metadata.modified()?,
            mode: None,
            has_links: false,
        };
        #[cfg(unix)]
        let node = {
            use std::os::unix::fs::MetadataExt;
            // A program can set the time of modification back, but not that of the inode's change.
            let changed = metadata.ctime().saturating_mul(1_000_000_000);
            let changed =
                modified.max(changed.saturating_add(metadata.ctime_nsec()).unsigned_abs());
            let (mode, has_links) = (Some(metadata.mode() & 0o777), metadata.nlink() > 1);
            Node { changed, mode, has_links, ..node }
        };
        Ok(node)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let metadata = fs::metadata(path)?;
        // Opening a pipe would wait for a writer.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
        File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn create(&self, path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
        let mut options = File::options();
        // From the start, since whoever opened it in between could go on reading.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode.unwrap_or(0o666));
        let mut file = options.write(true).create_new(true).open(path)?;
        // Some file systems have no modes, and refuse.
        let _ = mode.map(|mode| self.set_mode(path, mode));
        file.write_all(bytes)?;
        file.sync_all()
    }

    fn overwrite(&self, path: &Path, len: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let (mut content, mut end) = (bytes.to_vec(), len);
        file.seek(SeekFrom::Start(len))?;
        if let Some(more) = bytes.get(len as usize..).filter(|more| !more.is_empty()) {
            // Room is made by appending, which cannot land on anyone else's bytes.
            let mut appender = File::options().append(true).open(path)?;
            appender.write_all(more)?;
            end = appender.stream_position()?;
            (&file).take(end.saturating_sub(bytes.len() as u64)).read_to_end(&mut content)?;
        }
        let mut filled = 0;
        loop {
            file.seek(SeekFrom::Start(filled))?;
            file.write_all(&content)?;
            filled += content.len() as u64;
            if filled >= end {
                return file.sync_all();
            }
            // The file shrinks, so what follows its old end moves up until there is no more.
            content.clear();
            file.seek(SeekFrom::Start(end))?;
            match file.read_to_end(&mut content)? {
                0 => return file.set_len(filled).and_then(|()| file.sync_all()),
                count => end += count as u64,
            }
        }
    }

    #[cfg(unix)]
    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
    }

    #[cfg(not(unix))]
    fn set_mode(&self, _: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()> {
        File::options().read(true).write(cfg!(windows)).open(path)?.set_modified(time)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        rename_specially(from, to, false).unwrap_or_else(|| match to.symlink_metadata() {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        })
    }

    fn exchange(&self, from: &Path, to: &Path) -> io::Result<()> {
        rename_specially(from, to, true).unwrap_or_else(|| {
            let link = from.with_added_extension("link");
            let is_linked = fs::hard_link(to, &link).is_ok();
            fs::rename(from, to).inspect_err(|_| drop(fs::remove_file(&link)))?;
            if is_linked { fs::rename(link, from) } else { Ok(()) }
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_appended_follows_the_new_content_of_any_length() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        for (new, tail) in
            ["", "N", "NEW", "LONGER"].into_iter().flat_map(|it| [(it, ""), (it, "+tail")])
        {
            fs::write(&path, format!("old{tail}")).unwrap();
            SystemFiles.overwrite(&path, 3, new.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), format!("{new}{tail}"));
        }
    }
}
