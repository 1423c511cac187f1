//! The index's rows for the remote: what it held when last seen, and what has changed here since.

use std::collections::{BTreeMap, BTreeSet};

use super::Index;
use crate::crdt::Heads;
use crate::disk::Sql;
use crate::model::{DocId, Key, Result};
use crate::provider::Fingerprint;

const KEY: &str = "key";

/// The names of the values that are forgotten with the remote's documents, and with its key.
pub(crate) const REMOTE_STATE: &str = "remote";
pub(crate) const LAST_SYNC: &str = "outcome";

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

/// A state of the remote's object for a document, all of whose changes are in the local copy.
#[derive(Clone, Debug)]
pub(crate) struct RemoteEnd {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) heads: Heads,
    pub(crate) len: u64,
}

/// What is known of the remote, within a transaction.
pub(crate) struct RemoteRecord<'a>(pub(in crate::replica) &'a Index);

impl RemoteRecord<'_> {
    /// Forgets all about the remote if `key` is no longer the one that it was learned from.
    pub(in crate::replica) fn bind(&self, key: Option<&Key>) -> Result<()> {
        if self.0.state::<Option<Key>>(KEY)?.as_ref() != key {
            self.forget()?;
            self.set_paths(&BTreeSet::new())?;
            self.0.run("DELETE FROM state WHERE name = ?", [LAST_SYNC])?;
            self.0.set_state(KEY, &key)?;
        }
        Ok(())
    }

    pub(crate) fn copy(&self, id: &DocId) -> Result<RemoteCopy> {
        let copy = self.0.one("SELECT heads, damaged FROM remote WHERE id = ?", [id], |row| {
            Ok(match (row.get_ref(0)?.as_blob_or_null()?, row.get(1)?) {
                (Some(heads), _) => RemoteCopy::Merged(Heads::from_bytes(heads)),
                (None, true) => RemoteCopy::Damaged,
                (None, false) => RemoteCopy::Unmerged,
            })
        })?;
        Ok(copy.unwrap_or(RemoteCopy::Absent))
    }

    /// Whether the remote's copy was at these heads when it was last merged or sent.
    pub(crate) fn was_at(&self, id: &DocId, heads: &Heads) -> Result<bool> {
        let sql = "SELECT 1 FROM remote WHERE id = ? AND last_heads = ?";
        Ok(self.0.one(sql, (id, heads.to_bytes()), |_| Ok(()))?.is_some())
    }

    /// Notes what is now known of the remote's copy, and its new fingerprint if it has one.
    pub(crate) fn set_copy(
        &self,
        id: &DocId,
        copy: &RemoteCopy,
        print: Option<&str>,
    ) -> Result<()> {
        let heads = match copy {
            RemoteCopy::Absent => return self.0.run("DELETE FROM remote WHERE id = ?", [id]),
            RemoteCopy::Merged(heads) => Some(heads.to_bytes()),
            RemoteCopy::Unmerged | RemoteCopy::Damaged => None,
        };
        let sql = "INSERT OR REPLACE INTO remote VALUES
                   (?1, coalesce(?2, (SELECT fingerprint FROM remote WHERE id = ?1), ''), ?3, ?4,
                    coalesce(?3, (SELECT last_heads FROM remote WHERE id = ?1)))";
        self.0.run(sql, (id, print, heads, *copy == RemoteCopy::Damaged))
    }

    /// Takes the documents of a new revision. Those that changed or were damaged become unmerged.
    pub(crate) fn set_listing(&self, mut listing: BTreeMap<DocId, Fingerprint>) -> Result<()> {
        if !listing.contains_key(&DocId::structure()) {
            self.0.run("DELETE FROM remote_files", [])?;
        }
        let sql = "SELECT id, fingerprint, damaged FROM remote";
        let known: Vec<(DocId, Fingerprint, bool)> = self.0.all(sql, [], |row| row.try_into())?;
        for (id, fingerprint, damaged) in known {
            match listing.get(&id) {
                Some(same) if *same == fingerprint && !damaged => drop(listing.remove(&id)),
                Some(_) => {}
                None => self.set_copy(&id, &RemoteCopy::Absent, None)?,
            }
        }
        listing.iter().try_for_each(|(id, new)| self.set_copy(id, &RemoteCopy::Unmerged, Some(new)))
    }

    /// Takes the documents that a new revision has changed or, with no fingerprint, removed.
    pub(crate) fn update_listing(
        &self,
        changes: BTreeMap<DocId, Option<Fingerprint>>,
    ) -> Result<()> {
        changes.iter().try_for_each(|(id, new)| match new {
            None => self.set_copy(id, &RemoteCopy::Absent, None),
            Some(new) if self.fingerprint(id)?.as_ref() == Some(new) => Ok(()),
            Some(new) => self.set_copy(id, &RemoteCopy::Unmerged, Some(new)),
        })
    }

    /// That of the remote's copy, unless it is absent or damaged.
    pub(crate) fn fingerprint(&self, id: &DocId) -> Result<Option<Fingerprint>> {
        let sql = "SELECT fingerprint FROM remote WHERE id = ? AND NOT damaged";
        self.0.one(sql, [id], |row| row.get(0))
    }

    /// The object may have changed since.
    pub(crate) fn end(&self, id: &DocId) -> Result<Option<RemoteEnd>> {
        self.0.one("SELECT fingerprint, heads, len FROM remote_ends WHERE id = ?", [id], |row| {
            let (heads, len) =
                (Heads::from_bytes(row.get_ref(1)?.as_blob()?), row.get::<_, i64>(2)?);
            Ok(RemoteEnd { fingerprint: row.get(0)?, heads, len: len.cast_unsigned() })
        })
    }

    /// Notes the lengths of the present objects, of those that have been merged.
    pub(crate) fn set_ends(&self, lengths: &[(DocId, u64)]) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO remote_ends
                   SELECT id, fingerprint, heads, ?2 FROM remote WHERE id = ?1 AND heads IS NOT NULL";
        lengths.iter().try_for_each(|(id, len)| self.0.run(sql, (id, len.cast_signed())))
    }

    pub(crate) fn forget_end(&self, id: &DocId) -> Result<()> {
        self.0.run("DELETE FROM remote_ends WHERE id = ?", [id])
    }

    /// Forgets the remote's documents, so that they are read and compared again. Its paths stay:
    /// should its structure prove damaged, they are the only record of what is rendered there.
    pub(crate) fn forget(&self) -> Result<()> {
        self.0.run("DELETE FROM state WHERE name = ?", [REMOTE_STATE])?;
        self.0.run("DELETE FROM remote", [])
    }

    /// The documents that are still to be merged or, if `damaged`, that could not be.
    pub(crate) fn unmerged(&self, damaged: bool) -> Result<Vec<(DocId, Fingerprint)>> {
        let sql = "SELECT id, fingerprint FROM remote WHERE heads IS NULL AND damaged = ?";
        self.0.all(sql, [damaged], |row| row.try_into())
    }

    /// Whether the remote has the document of any file that is, or was, here.
    pub(crate) fn shares_a_file(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM remote JOIN docs USING (id) WHERE id != 'structure'";
        Ok(self.0.one(sql, [], |_| Ok(()))?.is_some())
    }

    /// The paths that the remote's structure gives a document.
    pub(crate) fn paths(&self, id: &DocId) -> Result<Vec<String>> {
        self.0.all("SELECT path FROM remote_files WHERE id = ?", [id], |row| row.get(0))
    }

    pub(crate) fn set_path(&self, id: &DocId, path: Option<&str>) -> Result<()> {
        self.0.run("DELETE FROM remote_files WHERE id = ?", [id])?;
        path.map_or(Ok(()), |path| self.0.run("INSERT INTO remote_files VALUES (?, ?)", (id, path)))
    }

    pub(crate) fn set_paths(&self, paths: &BTreeSet<(DocId, String)>) -> Result<()> {
        let known: BTreeSet<(DocId, String)> =
            self.0.all("SELECT * FROM remote_files", [], |row| row.try_into())?;
        for (id, path) in known.difference(paths) {
            self.0.run("DELETE FROM remote_files WHERE id = ? AND path = ?", (id, path))?;
        }
        for (id, path) in paths.difference(&known) {
            self.0.run("INSERT INTO remote_files VALUES (?, ?)", (id, path))?;
        }
        Ok(())
    }

    /// Every document that may differ between here and the remote.
    pub(crate) fn touched(&self) -> Result<Vec<DocId>> {
        self.0.all("SELECT id FROM touched ORDER BY id", [], |row| row.get(0))
    }

    pub(crate) fn untouch(&self, id: &DocId) -> Result<()> {
        self.0.run("DELETE FROM touched WHERE id = ?", [id])
    }
}
