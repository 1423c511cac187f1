//! Which document and version a path has, now and in the past.

use super::transaction::Transaction;
use crate::crdt::{Body, Heads};
use crate::model::{DocId, Entry, Error, FilePath, Result, Version};

impl Transaction<'_> {
    pub(crate) fn entry(&self, path: &FilePath) -> Result<Entry> {
        self.check_visible(path)?;
        self.paths().entry(path.as_str())?.ok_or_else(|| Error::FileNotFound(path.clone()))
    }

    /// The path that a document has, or last had, which says how its text merges.
    pub(crate) fn last_path(&self, id: &DocId) -> Result<Option<FilePath>> {
        let buried = self.paths().tombstone(id)?.map(|tombstone| tombstone.path);
        let known = self.paths().find(id)?.map(|(path, _)| path).or(buried);
        known.map_or_else(|| self.events().first_path(id), |path| Ok(Some(path)))
    }

    /// The version of the file at a path, if there is one and its content is here.
    pub(crate) fn version(&mut self, path: &FilePath) -> Result<Option<Version>> {
        let Some(entry) = self.paths().entry(path.as_str())? else { return Ok(None) };
        Ok(self.summary(&entry.doc)?.map(|summary| summary.version()))
    }

    /// The documents that make up a file's history, the latest first: the one at the path and
    /// those it replaced, or else those deleted there.
    pub(crate) fn lineage(&mut self, path: &FilePath) -> Result<Vec<DocId>> {
        let mut docs =
            self.succession(self.paths().entry(path.as_str())?.map(|entry| entry.doc))?;
        for id in self.paths().buried_at(path)? {
            if !docs.contains(&id) {
                self.summary(&id)?;
                docs.push(id);
            }
        }
        Ok(docs)
    }

    /// The document that this one says it replaced.
    pub(crate) fn predecessor(&mut self, id: &DocId) -> Result<Option<DocId>> {
        let named = self.summary(id)?.and_then(|summary| summary.replaces);
        named.map_or(Ok(None), |named| self.forgotten().heir(&named))
    }

    /// As [`succession`](Self::succession), and it goes on past documents that are not here, such
    /// as those that another replica replaced before it synced.
    pub(crate) fn ancestry(&mut self, id: &DocId) -> Result<Vec<DocId>> {
        let mut docs = self.succession(Some(id.clone()))?;
        while let Some(last) = docs.last().cloned()
            && self.summary(&last)?.is_none()
            && let Some(earlier) = self.paths().replaced_by_absent(&last)?
            && !docs.contains(&earlier)
        {
            docs.extend(self.succession(Some(earlier))?);
        }
        Ok(docs)
    }

    /// A document, the one that it replaced, and so on.
    fn succession(&mut self, mut next: Option<DocId>) -> Result<Vec<DocId>> {
        let mut docs = Vec::new();
        while let Some(id) = next.filter(|id| !docs.contains(id)) {
            next = self.predecessor(&id)?;
            docs.push(id);
        }
        Ok(docs)
    }

    /// Whether a document is of the file at `path`, or of one that was there before it moved.
    fn belongs_at(&mut self, id: &DocId, path: &FilePath) -> Result<bool> {
        if self.events().was_at(id, path)? || self.lineage(path)?.contains(id) {
            return Ok(true);
        }
        for earlier in self.succession(Some(id.clone()))? {
            if self.events().was_at(&earlier, path)? {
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
        let is_there = self.paths().entry(path.as_str())?.is_some_and(|it| it.doc == version.doc);
        let is_gone = !is_there
            && (self.forgotten().has(&version.doc)?
                || self.hidden_documents()?.contains(&version.doc));
        if is_gone || self.replica.hides(path) || !self.belongs_at(&version.doc, path)? {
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
