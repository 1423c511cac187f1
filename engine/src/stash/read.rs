//! Reading a file, and listing a directory.

use super::{Locked, Stash};
use crate::crdt::{Body, Heads};
use crate::names::DocId;
use crate::tree::Entry;
use crate::{Error, FilePath, Result, Version};

/// A file's content at one version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// The bytes, exactly as written.
    pub content: Vec<u8>,
    /// The version that has them.
    pub version: Version,
}

impl File {
    /// The content as text, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.content).ok()
    }
}

impl Stash {
    /// Reads a file as it is now.
    pub fn read(&self, path: &FilePath) -> Result<File> {
        self.query(|locked| {
            let entry = locked.entry(path)?;
            let summary = locked.require(&entry.doc, path)?;
            Ok(File {
                content: locked.body(&summary, path)?.into_bytes(),
                version: summary.version(),
            })
        })
    }

    /// Reads a version of a file that is, or once was, at `path`.
    pub fn read_at(&self, path: &FilePath, version: &Version) -> Result<File> {
        self.query(|locked| {
            let content = locked.past(path, version)?.1.into_bytes();
            Ok(File { content, version: version.clone() })
        })
    }

    pub(crate) fn exists(&self, path: &FilePath) -> Result<bool> {
        self.query(|locked| Ok(locked.index.entry(path.as_str())?.is_some()))
    }

    /// The names directly in a directory, or in the root, in order. Those of directories end in
    /// `/`. A directory exists only through its files, so an unknown one is simply empty.
    /// As with `ls`, the listing of a file is its own name.
    pub fn list(&self, directory: Option<&FilePath>) -> Result<Vec<String>> {
        let prefix = directory.map(|path| format!("{path}/")).unwrap_or_default();
        self.query(|locked| {
            if let Some(path) = directory
                && locked.index.entry(path.as_str())?.is_some()
            {
                return Ok(vec![path.name().to_owned()]);
            }
            let mut names = Vec::new();
            let mut from = prefix.clone();
            while let Some(path) = locked.index.next_path(&from)?
                && let Some(name) =
                    path.strip_prefix(&prefix).and_then(|rest| rest.split_inclusive('/').next())
            {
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
}

impl Locked<'_> {
    pub(super) fn entry(&self, path: &FilePath) -> Result<Entry> {
        self.index.entry(path.as_str())?.ok_or_else(|| Error::FileNotFound(path.clone()))
    }

    /// The version of the file at a path, if there is one and its content is here.
    pub(crate) fn version(&mut self, path: &FilePath) -> Result<Option<Version>> {
        let Some(entry) = self.index.entry(path.as_str())? else { return Ok(None) };
        Ok(self.summary(&entry.doc)?.map(|summary| summary.version()))
    }

    /// The documents that make up a file's history, the latest first: the one at the path and
    /// those it replaced, or else those deleted there.
    pub(super) fn lineage(&mut self, path: &FilePath) -> Result<Vec<DocId>> {
        let mut docs = self.succession(self.index.entry(path.as_str())?.map(|entry| entry.doc))?;
        for id in self.index.buried_at(path)? {
            if !docs.contains(&id) {
                self.summary(&id)?;
                docs.push(id);
            }
        }
        Ok(docs)
    }

    /// A document, the one that it replaced, and so on.
    fn succession(&mut self, mut next: Option<DocId>) -> Result<Vec<DocId>> {
        let mut docs = Vec::new();
        while let Some(id) = next.filter(|id| !docs.contains(id)) {
            next = self.summary(&id)?.and_then(|summary| summary.replaces);
            docs.push(id);
        }
        Ok(docs)
    }

    /// Whether a document is of the file at `path`, or of one that was there before it moved.
    fn belongs_at(&mut self, id: &DocId, path: &FilePath) -> Result<bool> {
        if self.index.was_at(id, path)? || self.lineage(path)?.contains(id) {
            return Ok(true);
        }
        for earlier in self.succession(Some(id.clone()))? {
            if self.index.was_at(&earlier, path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The heads and the content that a version names. It must belong to the file at `path`, or
    /// a version pasted from another file would quietly redirect a write.
    pub(crate) fn past(&mut self, path: &FilePath, version: &Version) -> Result<(Heads, Body)> {
        let unknown = || Error::UnknownVersion(version.clone());
        let summary = self.summary(&version.doc)?;
        if !self.belongs_at(&version.doc, path)? {
            return Err(unknown());
        }
        let summary = summary.ok_or_else(|| self.absence(&version.doc, path))?;
        if summary.version() == *version {
            return Ok((summary.heads.clone(), self.body(&summary, path)?));
        }
        let found = self.inspect(&version.doc, path, |doc| {
            let heads = doc.resolve(&version.heads)?;
            doc.body_at(&heads).map(|body| (heads, body))
        })?;
        found.ok_or_else(unknown)
    }
}
