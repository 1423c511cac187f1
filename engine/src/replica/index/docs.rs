//! The index's rows for documents: a summary of each, and its text.

use super::Index;
use super::events::Events;
use crate::crdt::{Body, Doc, Heads};
use crate::disk::{Sql, Stamp, json_at};
use crate::model::{DocId, Overlap, Result, Seen, Version, digest, line_number, to_json};

/// What sort of content a document has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Text that merges. The index holds a copy.
    Text,
    /// UTF-8 that is stored whole.
    WholeText,
    Binary,
    /// It is the structure, or a stub.
    Nothing,
}

/// What is known of a document without loading it.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub(crate) id: DocId,
    pub(crate) stamp: Option<Stamp>,
    pub(crate) heads: Heads,
    pub(crate) seen: Seen,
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
                seen: json_at(row, 3)?,
                kind: kinds[usize::from(row.get::<_, u8>(4)?) % kinds.len()],
                size: row.get::<_, i64>(5)?.cast_unsigned(),
                digest: row.get(6)?,
                replaces: row.get(7)?,
                operations: row.get::<_, i64>(8)?.cast_unsigned(),
            })
        })
    }

    /// Brings a document's rows up to date with its file, which has this stamp.
    pub(crate) fn record(&self, id: &DocId, doc: &Doc, stamp: Stamp) -> Result<Summary> {
        let heads = doc.heads();
        let earlier = match self.summary(id)? {
            Some(same) if same.heads == heads => {
                if same.stamp != Some(stamp) {
                    self.run("UPDATE docs SET stamp = ? WHERE id = ?", (stamp.to_bytes(), id))?;
                }
                return Ok(Summary { stamp: Some(stamp), ..same });
            }
            Some(earlier) if doc.contains(&earlier.heads) => Some(earlier),
            Some(_) => self.forget(id).map(|()| None)?,
            None => None,
        };
        let (since, mut seen, mut replaces) =
            earlier.map(|row| (row.heads, row.seen, row.replaces)).unwrap_or_default();
        for record in doc.records(&since) {
            if !id.is_structure() {
                record.count_in(&mut seen);
            }
            replaces = replaces.or_else(|| record.note.replaces.clone());
            Events(self).add_events(id, &record)?;
        }

        let body = doc.body();
        let kind = match &body {
            Some(Body::Text(text)) => {
                self.set_text(id, text, &doc.overlaps(text))?;
                Kind::Text
            }
            Some(Body::Whole(bytes)) if str::from_utf8(bytes).is_ok() => Kind::WholeText,
            Some(Body::Whole(_)) => Kind::Binary,
            None => Kind::Nothing,
        };
        let content = body.as_ref().map_or(&[][..], Body::bytes);
        let (size, digest, operations) = (content.len() as u64, digest(content), doc.operations());
        let sql = "INSERT OR REPLACE INTO docs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let ([length, count], json) = ([size, operations].map(u64::cast_signed), to_json(&seen)?);
        let (file, at) = (stamp.to_bytes(), heads.to_bytes());
        self.run(sql, (id, file, at, json, kind as u8, length, &digest, &replaces, count))?;
        let (id, stamp) = (id.clone(), Some(stamp));
        Ok(Summary { id, stamp, heads, seen, kind, size, digest, replaces, operations })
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
        self.run("DELETE FROM docs WHERE id = ?", [id])?;
        self.run("DELETE FROM texts WHERE id = ?", [id])?;
        self.run("DELETE FROM overlaps WHERE id = ?", [id])?;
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
                   SELECT id, x'' FROM files WHERE id NOT IN (SELECT id FROM docs)";
        self.all(sql, [], |row| Ok((row.get(0)?, Stamp::from_bytes(row.get_ref(1)?.as_blob()?))))
    }
}
