//! Reading a file, and listing a directory.

use std::collections::BTreeSet;

use super::conflicts::{Conflict, shown_with};
use crate::model::text::as_typed;
use crate::model::{FilePath, Heading, Result, Version, notes};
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

    /// The headings that the content has as Markdown, in order.
    pub fn headings(&self) -> Vec<Heading> {
        self.text().map(notes::headings).unwrap_or_default()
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

pub(crate) fn whereabouts(replica: &Replica, version: &Version) -> Result<Option<FilePath>> {
    let found = replica.query(|tx| tx.paths().find(&version.doc))?;
    Ok(found.map(|(path, _)| path).filter(|path| !replica.hides(path)))
}

pub(crate) fn exists(replica: &Replica, path: &FilePath) -> Result<bool> {
    replica.query(|tx| Ok(!replica.hides(path) && tx.paths().entry(path.as_str())?.is_some()))
}

pub(crate) fn spelling(replica: &Replica, typed: &FilePath) -> Result<FilePath> {
    if !typed.as_str().contains(FilePath::TYPED) {
        return Ok(typed.clone());
    }
    let path = replica.query(|tx| {
        let mut path = String::new();
        for part in typed.as_str().split('/') {
            let (start, plain) = (part.find(FilePath::TYPED), as_typed(part));
            let near = start.map(|at| tx.paths().names(&format!("{path}{}", &part[..at])));
            let near = near.transpose()?.unwrap_or_default();
            let names = near.iter().filter(|it| !replica.hides(it));
            let names = names.filter_map(|it| it[path.len()..].split('/').next());
            let alike = BTreeSet::from_iter(names.filter(|name| as_typed(name) == plain));
            path =
                format!("{path}{}/", alike.first().filter(|_| alike.len() == 1).unwrap_or(&part));
        }
        Ok(path)
    });
    path?.parse()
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
