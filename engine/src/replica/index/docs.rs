//! The index's rows for documents: a summary of each, and its text.

use std::collections::HashMap;

use rusqlite::Row;

use super::Index;
use super::events::Events;
use super::forgotten::ForgottenRecord;
use crate::crdt::{Doc, Heads, Kind, Outline, Record};
use crate::disk::{Sql, Stamp};
use crate::model::{DocId, Overlap, Result, Seen, Version, line_number, to_json};

/// What is known of a document without loading it.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub(crate) id: DocId,
    pub(crate) stamp: Option<Stamp>,
    pub(crate) heads: Heads,

    pub(crate) kind: Kind,
    pub(crate) size: u64,
    /// The content's SHA-256, in hexadecimal.
    pub(crate) digest: String,
    pub(crate) replaces: Option<DocId>,
    /// As [`Doc::operations`].
    pub(crate) operations: u64,
}

impl Summary {
    pub(crate) fn version(&self) -> Version {
        Version { doc: self.id.clone(), heads: self.heads.short() }
    }
}

impl Index {
    /// The row as stored, which the caller checks against the file.
    pub(crate) fn summary(&self, id: &DocId) -> Result<Option<Summary>> {
        self.one("SELECT * FROM docs WHERE id = ?", [id], |row| {
            let kinds = [Kind::Text, Kind::WholeText, Kind::Binary, Kind::Nothing];
            Ok(Summary {
                id: row.get(0)?,
                stamp: Stamp::from_bytes(row.get_ref(1)?.as_blob()?),
                heads: Heads::from_bytes(row.get_ref(2)?.as_blob()?),
                kind: kinds[usize::from(row.get::<_, u8>(3)?) % kinds.len()],
                size: count(row, 4)?,
                digest: row.get(5)?,
                replaces: row.get(6)?,
                operations: count(row, 7)?,
            })
        })
    }

    /// Brings a document's rows up to date with its file, which has this stamp.
    pub(crate) fn record(&self, id: &DocId, doc: &Doc, stamp: Stamp) -> Result<Summary> {
        let since = match self.summary(id)? {
            Some(same) if same.heads == doc.heads() => {
                if same.stamp != Some(stamp) {
                    self.run("UPDATE docs SET stamp = ? WHERE id = ?", (stamp.to_bytes(), id))?;
                }
                return Ok(Summary { stamp: Some(stamp), ..same });
            }
            Some(earlier) if doc.contains(&earlier.heads) => earlier.heads,
            Some(_) => self.forget(id).map(|()| Heads::default())?,
            None => Heads::default(),
        };
        let summary = self.advance(id, doc.outline(since), stamp)?;
        if id.is_structure() {
            ForgottenRecord(self).hand_over_events()?;
        }
        Ok(summary)
    }

    /// The same, from an outline that goes on from the rows.
    pub(crate) fn advance(&self, id: &DocId, outline: Outline, stamp: Stamp) -> Result<Summary> {
        let mut replaces = self.summary(id)?.and_then(|row| row.replaces);
        for record in &outline.records {
            replaces = replaces.or_else(|| record.note.replaces.clone());
            Events(self).add_events(id, record)?;
        }
        for records in outline.records.chunk_by(|one, other| one.actor == other.actor) {
            self.count_changes(id, records)?;
        }
        if let Some(text) = &outline.text {
            self.set_text(id, text, &outline.overlaps)?;
        }
        self.set_tip(id, &outline)?;
        let Outline { heads, kind, size, digest, operations, .. } = outline;
        let sql = "INSERT OR REPLACE INTO docs VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let [length, count] = [size, operations].map(u64::cast_signed);
        let (file, at) = (stamp.to_bytes(), heads.to_bytes());
        self.run(sql, (id, file, at, kind as u8, length, &digest, &replaces, count))?;
        let (id, stamp) = (id.clone(), Some(stamp));
        Ok(Summary { id, stamp, heads, kind, size, digest, replaces, operations })
    }

    /// Notes changes that one actor made in this order.
    fn count_changes(&self, id: &DocId, records: &[Record]) -> Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let edited = records.iter().rfind(|it| it.is_edit()).map_or(0, |it| it.seq);
        let sql = "INSERT INTO actors VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET changes = max(changes, ?3), edited = max(edited, ?4)";
        self.run(sql, (id, &last.actor, last.seq.cast_signed(), edited.cast_signed()))
    }

    pub(crate) fn seen(&self, id: &DocId) -> Result<Seen> {
        let sql = "SELECT actor, edited FROM actors WHERE id = ? AND edited";
        self.all(sql, [id], |row| Ok((row.get(0)?, count(row, 1)?)))
    }

    /// How many changes each actor has made to a document.
    pub(crate) fn actors(&self, id: &DocId) -> Result<HashMap<String, u64>> {
        let sql = "SELECT actor, changes FROM actors WHERE id = ?";
        self.all(sql, [id], |row| Ok((row.get(0)?, count(row, 1)?)))
    }

    pub(crate) fn changes_by(&self, id: &DocId, actor: &str) -> Result<u64> {
        let sql = "SELECT changes FROM actors WHERE id = ? AND actor = ?";
        Ok(self.one(sql, (id, actor), |row| count(row, 0))?.unwrap_or_default())
    }

    fn set_text(&self, id: &DocId, text: &str, overlaps: &[Overlap]) -> Result<()> {
        let upsert = "INSERT INTO texts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET text = ?2";
        self.run(upsert, (id, text))?;
        if overlaps.is_empty() {
            self.run("DELETE FROM overlaps WHERE id = ?", [id])
        } else {
            let number = |(byte, line): &mut (usize, usize), overlap: &'_ Overlap| {
                let start = overlap.span().start;
                (*byte, *line) = (start, *line + line_number(&text[*byte..], start - *byte) - 1);
                Some(*line)
            };
            let numbered: Vec<_> = overlaps.iter().scan((0, 1), number).zip(overlaps).collect();
            self.run("INSERT OR REPLACE INTO overlaps VALUES (?, ?)", (id, to_json(&numbered)?))
        }
    }

    /// Drops what was known of a document whose file is gone or has lost changes.
    pub(crate) fn forget(&self, id: &DocId) -> Result<()> {
        for table in ["docs", "actors", "tips", "texts", "overlaps", "remote_ends"] {
            self.run(&format!("DELETE FROM {table} WHERE id = ?"), [id])?;
        }
        Events(self).remove_events(id)?;
        // The remote may hold what was lost, and publishing before merging it again would erase that.
        self.run("UPDATE remote SET heads = NULL WHERE id = ?", [id])
    }

    pub(crate) fn text(&self, id: &DocId) -> Result<Option<String>> {
        self.one("SELECT text FROM texts WHERE id = ?", [id], |row| row.get(0))
    }

    /// Every document that has a row or a path, with the stamp in its row.
    pub(crate) fn stamps(&self) -> Result<Vec<(DocId, Option<Stamp>)>> {
        let sql = "SELECT id, stamp FROM docs WHERE id != 'structure' UNION ALL
                   SELECT id, x'' FROM absent WHERE id IN (SELECT id FROM files) AND id NOT IN (SELECT id FROM docs)";
        self.all(sql, [], stamped)
    }

    /// The same of the first few documents that have a row and an id after this one.
    pub(crate) fn stamps_after(
        &self,
        id: &str,
        most: usize,
    ) -> Result<Vec<(DocId, Option<Stamp>)>> {
        let sql =
            "SELECT id, stamp FROM docs WHERE id > ? AND id != 'structure' ORDER BY id LIMIT ?";
        self.all(sql, (id, most as i64), stamped)
    }
}

fn stamped(row: &Row<'_>) -> rusqlite::Result<(DocId, Option<Stamp>)> {
    Ok((row.get(0)?, Stamp::from_bytes(row.get_ref(1)?.as_blob()?)))
}

fn count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}
