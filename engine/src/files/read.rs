//! Reading a file, and listing a directory.

use super::conflicts::{Conflict, shown_with};
use crate::model::{FilePath, Result, Version};
use crate::replica::Replica;

/// A file's content at one version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// The bytes, exactly as written.
    pub content: Vec<u8>,
    /// The version that has them.
    pub version: Version,
    /// The open conflicts of the file as it is now. An earlier version has none.
    pub conflicts: Vec<Conflict>,
}

impl File {
    /// The content as text, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.content).ok()
    }
}

pub(crate) fn read(replica: &Replica, path: &FilePath) -> Result<File> {
    replica.query(|tx| {
        let entry = tx.entry(path)?;
        let summary = tx.require(&entry.doc, path)?;
        let (content, version) = (tx.body(&summary, path)?.into_bytes(), summary.version());
        Ok(File { content, version, conflicts: shown_with(tx, path)? })
    })
}

pub(crate) fn read_at(replica: &Replica, path: &FilePath, version: &Version) -> Result<File> {
    replica.query(|tx| {
        let content = tx.past(path, version)?.1.into_bytes();
        Ok(File { content, version: version.clone(), conflicts: Vec::new() })
    })
}

pub(crate) fn exists(replica: &Replica, path: &FilePath) -> Result<bool> {
    replica.query(|tx| Ok(!replica.hides(path) && tx.paths().entry(path.as_str())?.is_some()))
}

pub(crate) fn list(replica: &Replica, directory: Option<&FilePath>) -> Result<Vec<String>> {
    let prefix = directory.map(|path| format!("{path}/")).unwrap_or_default();
    replica.query(|tx| {
        if let Some(path) = directory.filter(|path| !replica.hides(path))
            && tx.paths().entry(path.as_str())?.is_some()
        {
            return Ok(vec![path.name().to_owned()]);
        }
        let mut names = Vec::new();
        let mut from = prefix.clone();
        while let Some(path) = tx.paths().next_path(&from)?
            && let Some(name) =
                path.strip_prefix(&prefix).and_then(|rest| rest.split_inclusive('/').next())
        {
            if replica.hides(&path) {
                from = format!("{path}\u{1}");
                continue;
            }
            // The next search starts past all that a subdirectory holds: '0' follows '/'.
            from = match name.strip_suffix('/') {
                Some(subdirectory) => format!("{prefix}{subdirectory}0"),
                None => format!("{path}\u{1}"),
            };
            names.push(name.to_owned());
        }
        Ok(names)
    })
}

pub(crate) fn has_content(replica: &Replica, path: &FilePath, content: &[u8]) -> bool {
    read(replica, path).is_ok_and(|file| file.content == content)
}
