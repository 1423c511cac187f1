//! What the holder of a handle may see and change.
//!
//! A hidden file fails as an absent one would, and a write to a hidden path fails alike whether or
//! not a file is there.

use std::collections::BTreeSet;

use super::transaction::Transaction;
use crate::model::{DocId, Error, FilePath, Result};

impl Transaction<'_> {
    /// Fails if nothing at all may be changed here.
    pub(crate) fn check_changeable(&self) -> Result<()> {
        match self.is_read_only() {
            true => Err(Error::ReadOnlyReplica(self.replica.name().clone())),
            false => Ok(()),
        }
    }

    pub(crate) fn check_visible(&self, path: &FilePath) -> Result<()> {
        match self.replica.hides(path) || self.is_hidden_directory(path)? {
            true => Err(Error::FileNotFound(path.clone())),
            false => Ok(()),
        }
    }

    pub(crate) fn check_writable(&self, path: &FilePath) -> Result<()> {
        self.check_changeable()?;
        let is_allowed = self.replica.access.may_change(self.replica.name(), path.as_str());
        match is_allowed && !self.is_hidden_directory(path)? {
            true => Ok(()),
            false => Err(Error::NotWritable(path.clone())),
        }
    }

    /// Whether it is a directory that has only hidden files.
    fn is_hidden_directory(&self, path: &FilePath) -> Result<bool> {
        if !self.replica.hides_any() {
            return Ok(false);
        }
        let files = self.paths().names(&format!("{path}/"))?;
        Ok(!files.is_empty() && files.iter().all(|path| self.replica.hides(path)))
    }

    /// The documents that are, or last were, at hidden paths, and those that they replaced.
    pub(crate) fn hidden_documents(&self) -> Result<BTreeSet<DocId>> {
        let mut hidden = BTreeSet::new();
        if !self.replica.hides_any() {
            return Ok(hidden);
        }
        let (files, replacements) = (self.paths().files("")?, self.paths().replacements()?);
        let mut places = self.paths().tombstones()?;
        files.iter().for_each(|(_, entry)| drop(places.remove(&entry.doc)));
        let live = files.iter().map(|(path, entry)| (&entry.doc, path));
        let all = live.chain(places.iter().map(|(id, tombstone)| (id, &tombstone.path)));
        for (id, _) in all.filter(|(_, path)| self.replica.hides(path)) {
            let mut next = Some(id);
            while let Some(id) = next.filter(|id| hidden.insert((*id).clone())) {
                next = replacements.get(id);
            }
        }
        // One that has been brought back is a file of its own.
        for (_, entry) in files.iter().filter(|(path, _)| !self.replica.hides(path)) {
            hidden.remove(&entry.doc);
        }
        Ok(hidden)
    }
}
