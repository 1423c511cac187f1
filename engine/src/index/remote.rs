//! The index's rows for the remote: what it held when last seen, and what has changed here since.

use std::collections::{BTreeMap, BTreeSet};

use super::Index;
use crate::Result;
use crate::crdt::Heads;
use crate::names::DocId;
use crate::provider::Fingerprint;

/// What is known of the remote's copy of a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RemoteCopy {
    Absent,
    /// It may hold changes that the local copy lacks.
    Unmerged,
    Damaged,
    /// It is at these heads, and the local copy has them.
    Merged(Heads),
}

impl Index {
    pub(crate) fn remote_copy(&self, id: &DocId) -> Result<RemoteCopy> {
        let copy = self.one("SELECT heads, damaged FROM remote WHERE id = ?", [id], |row| {
            Ok(match (row.get_ref(0)?.as_blob_or_null()?, row.get(1)?) {
                (Some(heads), _) => RemoteCopy::Merged(Heads::from_bytes(heads)),
                (None, true) => RemoteCopy::Damaged,
                (None, false) => RemoteCopy::Unmerged,
            })
        })?;
        Ok(copy.unwrap_or(RemoteCopy::Absent))
    }

    /// Notes what is now known of the remote's copy, and its new fingerprint if it has one.
    pub(crate) fn set_remote_copy(
        &self,
        id: &DocId,
        copy: &RemoteCopy,
        fingerprint: Option<&str>,
    ) -> Result<()> {
        let heads = match copy {
            RemoteCopy::Absent => return self.run("DELETE FROM remote WHERE id = ?", [id]),
            RemoteCopy::Merged(heads) => Some(heads.to_bytes()),
            RemoteCopy::Unmerged | RemoteCopy::Damaged => None,
        };
        let sql = "INSERT OR REPLACE INTO remote VALUES
                   (?1, coalesce(?2, (SELECT fingerprint FROM remote WHERE id = ?1), ''), ?3, ?4)";
        self.run(sql, (id, fingerprint, heads, *copy == RemoteCopy::Damaged))
    }

    /// Takes the documents of a new revision. Those that changed or were damaged become unmerged.
    pub(crate) fn set_remote_listing(
        &self,
        mut listing: BTreeMap<DocId, Fingerprint>,
    ) -> Result<()> {
        if !listing.contains_key(&DocId::structure()) {
            self.run("DELETE FROM remote_files", [])?;
        }
        let sql = "SELECT id, fingerprint, damaged FROM remote";
        let known: Vec<(DocId, Fingerprint, bool)> = self.all(sql, [], |row| row.try_into())?;
        for (id, fingerprint, damaged) in known {
            match listing.get(&id) {
                Some(same) if *same == fingerprint && !damaged => drop(listing.remove(&id)),
                Some(_) => {}
                None => self.set_remote_copy(&id, &RemoteCopy::Absent, None)?,
            }
        }
        listing
            .iter()
            .try_for_each(|(id, new)| self.set_remote_copy(id, &RemoteCopy::Unmerged, Some(new)))
    }

    /// Forgets the remote's documents, so that they are read and compared again. Its paths stay:
    /// should its structure prove damaged, they are the only record of what is rendered there.
    pub(crate) fn forget_remote(&self) -> Result<()> {
        self.run("DELETE FROM remote", [])
    }

    /// The documents that are still to be merged or, if `damaged`, that could not be.
    pub(crate) fn unmerged(&self, damaged: bool) -> Result<Vec<(DocId, Fingerprint)>> {
        let sql = "SELECT id, fingerprint FROM remote WHERE heads IS NULL AND damaged = ?";
        self.all(sql, [damaged], |row| row.try_into())
    }

    /// Whether the remote has the document of any file that is, or was, here.
    pub(crate) fn shares_a_file(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM remote JOIN docs USING (id) WHERE id != 'structure'";
        Ok(self.one(sql, [], |_| Ok(()))?.is_some())
    }

    /// The paths that the remote's structure gives a document.
    pub(crate) fn remote_paths(&self, id: &DocId) -> Result<Vec<String>> {
        self.all("SELECT path FROM remote_files WHERE id = ?", [id], |row| row.get(0))
    }

    pub(crate) fn set_remote_path(&self, id: &DocId, path: Option<&str>) -> Result<()> {
        self.run("DELETE FROM remote_files WHERE id = ?", [id])?;
        path.map_or(Ok(()), |path| self.run("INSERT INTO remote_files VALUES (?, ?)", (id, path)))
    }

    pub(crate) fn set_remote_paths(&self, paths: &BTreeSet<(DocId, String)>) -> Result<()> {
        let known: BTreeSet<(DocId, String)> =
            self.all("SELECT * FROM remote_files", [], |row| row.try_into())?;
        for (id, path) in known.difference(paths) {
            self.run("DELETE FROM remote_files WHERE id = ? AND path = ?", (id, path))?;
        }
        for (id, path) in paths.difference(&known) {
            self.run("INSERT INTO remote_files VALUES (?, ?)", (id, path))?;
        }
        Ok(())
    }

    /// Every document that may differ between here and the remote.
    pub(crate) fn touched(&self) -> Result<Vec<DocId>> {
        self.all("SELECT id FROM touched ORDER BY id", [], |row| row.get(0))
    }

    pub(crate) fn untouch(&self, id: &DocId) -> Result<()> {
        self.run("DELETE FROM touched WHERE id = ?", [id])
    }
}
