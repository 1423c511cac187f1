//! Reads and replaces another program's settings file, keeping its links, mode and byte order mark.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const BOM: char = '\u{feff}';

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) struct SettingsFile {
    /// Where any links lead.
    target: PathBuf,
    /// Empty if there is no file.
    content: String,
}

impl SettingsFile {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        // By hand, since a link whose target does not exist yet cannot be canonicalised.
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let links = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS);
        let target = links.last().unwrap_or_default();
        let bytes = bytes(&target).map_err(|error| error.to_string())?;
        let content = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?;
        Ok(Self { target, content })
    }

    pub(super) fn text(&self) -> &str {
        self.content.trim_start_matches(BOM)
    }

    /// All or nothing. A new file is private, since it may come to hold a token.
    pub(super) fn replace(&self, text: &str) -> Result<(), String> {
        let replace = || {
            let folder = self.target.parent().ok_or(ErrorKind::IsADirectory)?;
            fs::create_dir_all(folder)?;
            let mut new = tempfile::Builder::new().prefix(".stash-tmp-").tempfile_in(folder)?;
            if let Ok(old) = fs::metadata(&self.target) {
                if old.permissions().readonly() {
                    return Err(io::Error::other("it is read-only"));
                }
                new.as_file().set_permissions(old.permissions())?;
            }
            let mark = &self.content[..self.content.len() - self.text().len()];
            new.write_all([mark, text].concat().as_bytes())?;
            new.as_file().sync_all()?;
            // The client may be running, and what it has saved meanwhile must not be undone.
            if bytes(&self.target)? != self.content.as_bytes() {
                return Err(io::Error::other("another program was changing it"));
            }
            new.persist(&self.target).map(drop).map_err(|failed| failed.error)
        };
        replace().map_err(|error| error.to_string())
    }
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other,
    }
}
