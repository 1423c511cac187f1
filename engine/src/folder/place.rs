//! Reading and writing one file of a folder, never through a link and never outside it.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checkout::GitUser;
use super::system::{FileSystem, Node, NodeKind};
use crate::disk::TEMPORARY;
use crate::model::{At, Error, FilePath, MAX_FILE_SIZE, Mode, Remedy, Result, check_size};

/// A folder of a person's. A name in it is a path with slashes, spelled as the folder spells it,
/// which can differ from a stash's path in its Unicode form.
#[derive(Clone, Copy)]
pub(crate) struct Folder<'a> {
    pub(crate) system: &'a dyn FileSystem,
    pub(super) git_user: &'a GitUser,
    pub(crate) root: &'a Path,
}

/// The way to any folder on this machine.
pub(crate) struct Folders {
    pub(crate) system: Arc<dyn FileSystem>,
    pub(crate) git_user: GitUser,
    /// Gives the command for a remedy, in what is generated there.
    pub(crate) wording: fn(&Remedy) -> String,
}

impl Folders {
    pub(crate) fn open<'a>(&'a self, root: &'a Path) -> Folder<'a> {
        Folder { system: self.system.as_ref(), git_user: &self.git_user, root }
    }
}

impl Folder<'_> {
    pub(crate) fn location(&self, name: &str) -> PathBuf {
        let parts = name.split('/').filter(|part| !part.is_empty());
        parts.fold(self.root.to_owned(), |path, part| path.join(part))
    }

    /// `None` if nothing has that name.
    pub(crate) fn stat(&self, name: &str) -> Result<Option<Node>> {
        let location = self.location(name);
        self.system.stat(&location).if_at(location)
    }

    /// Fails if this system cannot hold the name, or a symbolic link is on the way to it.
    pub(crate) fn check(&self, name: &str) -> Result<()> {
        let refuse = |reason| Err(Error::invalid("path", name, reason));
        if cfg!(windows) && !name.split('/').all(is_legal_on_windows) {
            return refuse("Windows does not allow that name; rename it in the stash");
        }
        for end in name.match_indices('/').map(|(at, _)| at).chain([name.len()]) {
            if self.stat(&name[..end])?.is_some_and(|node| node.kind == NodeKind::Link) {
                return refuse("a symbolic link is in its place in the folder");
            }
        }
        Ok(())
    }

    /// The bytes of the file that `path` has this name for, or `None` if nothing has the name.
    pub(crate) fn read(&self, name: &str, path: &FilePath) -> Result<Option<Vec<u8>>> {
        let Some(node) = self.stat(name)? else { return Ok(None) };
        if node.kind != NodeKind::File {
            return Err(Error::invalid("path", name, "it is not a regular file in the folder"));
        }
        check_size(path, node.len)?;
        let location = self.location(name);
        let bytes = self.system.read(&location, MAX_FILE_SIZE + 1).if_at(location)?;
        check_size(path, bytes.as_ref().map_or(0, Vec::len) as u64).map(|()| bytes)
    }

    /// Writes a new file with these permissions, or else with the usual ones as `mode` changes them.
    pub(crate) fn create(
        &self,
        location: &Path,
        bytes: &[u8],
        bits: Option<u32>,
        mode: Mode,
    ) -> io::Result<Node> {
        let bits = bits.or(mode.private.then(|| mode.applied_to(0o600)));
        self.system.create(location, bytes, bits)?;
        let node = self.system.stat(location)?;
        let Some(usual) = node.mode.filter(|_| bits.is_none() && mode.executable) else {
            return Ok(node);
        };
        // Some file systems have no modes, and refuse.
        let _ = self.system.set_mode(location, mode.applied_to(usual));
        self.system.stat(location)
    }

    /// Creates a file with `mode`, or replaces one and keeps its own, through the temporary one with
    /// this suffix.
    pub(crate) fn write(
        &self,
        name: &str,
        bytes: &[u8],
        mode: Mode,
        suffix: impl Display,
    ) -> Result<()> {
        for directory in name.match_indices('/').map(|(at, _)| &name[..at]) {
            if self.stat(directory)?.is_none() {
                let location = self.location(directory);
                self.system.create_directory(&location).at(location)?;
            }
        }
        let (location, old) = (self.location(name), self.stat(name)?);
        let temporary = location.with_file_name(format!("{TEMPORARY}{suffix}"));
        let written = self.create(&temporary, bytes, old.and_then(|node| node.mode), mode);
        let placed = written.and_then(|_| match old {
            Some(_) => self.system.exchange(&temporary, &location),
            None => self.system.rename(&temporary, &location),
        });
        // It holds the old content, or the new if that was not placed, or is gone.
        let _ = self.system.remove_file(&temporary);
        placed.at(location)
    }
}

fn is_legal_on_windows(part: &str) -> bool {
    let stem = part.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_port =
        stem.strip_suffix(|c: char| c.is_ascii_digit()).is_some_and(|s| matches!(s, "COM" | "LPT"));
    let is_device = is_port || matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL");
    !is_device && !part.contains(['<', '>', ':', '"', '|', '?', '*']) && !part.ends_with(['.', ' '])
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
