//! The index's rows that let a document be changed without loading it.
//!
//! A change that was made on a wrong id would spoil the document, so each value ends in a checksum.

use sha2::{Digest, Sha256};

use super::Index;
use super::docs::Summary;
use crate::crdt::{Heads, Keys, Outline, Tip};
use crate::disk::Sql;
use crate::model::{DocId, Error, Result};

impl Index {
    pub(crate) fn has_tip(&self, id: &DocId) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM tips WHERE id = ?", [id], |_| Ok(()))?.is_some())
    }

    pub(crate) fn tip(&self, summary: &Summary) -> Result<Option<Tip>> {
        let stored =
            self.one("SELECT tip FROM tips WHERE id = ?", [&summary.id], |row| row.get(0))?;
        let read = |stored| {
            let bytes = checked(&subject(&summary.heads, &summary.digest), stored)?;
            Tip::from_bytes(&bytes).ok_or(Error::IndexDamaged)
        };
        stored.map(read).transpose()
    }

    /// One of the structure's [`Keys`].
    pub(crate) fn key(&self, key: &str) -> Result<Vec<u8>> {
        let stored = self.one("SELECT ids FROM keys WHERE key = ?", [key], |row| row.get(0))?;
        stored.map_or(Ok(Vec::new()), |stored| checked(key.as_bytes(), stored))
    }

    pub(super) fn set_tip(&self, id: &DocId, outline: &Outline) -> Result<()> {
        let Some(tip) = &outline.tip else {
            return self.run("DELETE FROM tips WHERE id = ?", [id]);
        };
        let tip = with_checksum(&subject(&outline.heads, &outline.digest), tip.to_bytes());
        self.run("INSERT INTO tips VALUES (?1, ?2) ON CONFLICT DO UPDATE SET tip = ?2", (id, tip))?;
        if !id.is_structure() {
            return Ok(());
        }
        let mut stale = match outline.has_all_keys {
            true => self.all("SELECT * FROM keys", [], |row| row.try_into())?,
            false => Keys::new(),
        };
        for (key, ids) in &outline.keys {
            let stored = with_checksum(key.as_bytes(), ids.clone());
            if ids.is_empty() {
                stale.insert(key.clone(), stored);
            } else if stale.remove(key).as_ref() != Some(&stored) {
                self.run("INSERT OR REPLACE INTO keys VALUES (?, ?)", (key, stored))?;
            }
        }
        stale.keys().try_for_each(|key| self.run("DELETE FROM keys WHERE key = ?", [key]))
    }
}

fn subject(heads: &Heads, digest: &str) -> Vec<u8> {
    [&heads.to_bytes(), digest.as_bytes()].concat()
}

/// The checksum covers what the bytes are about, too.
fn with_checksum(subject: &[u8], mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(checksum(subject, &bytes));
    bytes
}

fn checked(subject: &[u8], mut stored: Vec<u8>) -> Result<Vec<u8>> {
    let found = stored.split_off(stored.len().saturating_sub(4));
    if found == checksum(subject, &stored) { Ok(stored) } else { Err(Error::IndexDamaged) }
}

fn checksum(subject: &[u8], bytes: &[u8]) -> Vec<u8> {
    Sha256::new_with_prefix(subject).chain_update(bytes).finalize()[..4].to_vec()
}
