//! The index's rows for what has been forgotten: documents, and texts.

use std::collections::BTreeMap;

use super::Index;
use crate::disk::{Sql, json_at};
use crate::model::{DocId, Fate, Result, Secrets, Seen, Tree, to_json};

const SECRETS: &str = "secrets";

/// What a stash has forgotten, within a transaction.
pub(crate) struct ForgottenRecord<'a>(pub(in crate::replica) &'a Index);

impl ForgottenRecord<'_> {
    pub(crate) fn is_empty(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM forgotten UNION ALL SELECT 1 FROM state WHERE name = ? LIMIT 1";
        Ok(self.0.one(sql, [SECRETS], |_| Ok(()))?.is_none())
    }

    pub(crate) fn has(&self, id: &DocId) -> Result<bool> {
        Ok(self.heir(id)?.as_ref() != Some(id))
    }

    /// As [`Tree::heir`].
    pub(crate) fn heir(&self, id: &DocId) -> Result<Option<DocId>> {
        let row = self.0.one("SELECT heir FROM forgotten WHERE id = ?", [id], |row| row.get(0))?;
        Ok(row.unwrap_or_else(|| Some(id.clone())))
    }

    /// As [`Fate::seen`].
    pub(crate) fn seen(&self, id: &DocId) -> Result<Seen> {
        let sql = "SELECT seen FROM forgotten WHERE id = ?";
        Ok(self.0.one(sql, [id], |row| json_at(row, 0))?.unwrap_or_default())
    }

    pub(crate) fn documents(&self) -> Result<BTreeMap<DocId, Fate>> {
        self.0.all("SELECT * FROM forgotten", [], |row| {
            Ok((row.get(0)?, Fate { heir: row.get(1)?, seen: json_at(row, 2)? }))
        })
    }

    pub(crate) fn count(&self) -> Result<u32> {
        Ok(self.0.one("SELECT count(*) FROM forgotten", [], |row| row.get(0))?.unwrap_or_default())
    }

    /// Those that still have a row or a path, or that someone has deleted apart.
    pub(crate) fn remains(&self) -> Result<Vec<DocId>> {
        let sql = "SELECT id FROM forgotten f WHERE EXISTS (SELECT 1 FROM docs WHERE id = f.id)
                   OR EXISTS (SELECT 1 FROM files WHERE id = f.id)
                   OR EXISTS (SELECT 1 FROM tombstones WHERE id = f.id AND seen != '{}')";
        self.0.all(sql, [], |row| row.get(0))
    }

    pub(crate) fn secrets(&self) -> Result<Secrets> {
        self.0.state(SECRETS)
    }

    pub(super) fn set(&self, tree: &Tree) -> Result<()> {
        if !tree.has_forgotten() && self.is_empty()? {
            return Ok(());
        }
        self.0.run("DELETE FROM forgotten", [])?;
        for (id, fate) in &tree.forgotten {
            let row = (id, tree.heir(id), to_json(&fate.seen)?);
            self.0.run("INSERT INTO forgotten VALUES (?, ?, ?)", row)?;
        }

        self.0.set_state(SECRETS, &tree.secrets)
    }

    /// Gives the moves and deletions of forgotten documents to their heirs, or drops them.
    pub(super) fn hand_over_events(&self) -> Result<()> {
        let sql =
            "UPDATE events SET heads = NULL, id = (SELECT heir FROM forgotten WHERE id = events.id)
                   WHERE structural AND id IN (SELECT id FROM forgotten WHERE heir IS NOT NULL)";
        self.0.run(sql, [])?;
        self.0.run("DELETE FROM events WHERE structural AND id IN (SELECT id FROM forgotten)", [])
    }
}
