//! The index's rows for history: one for each thing that happened to a file.

use super::Index;
use crate::crdt::{Intent, Record};
use crate::disk::{Sql, name_at};
use crate::model::{ChangeKind, DocId, FileEvent, FilePath, Result, Version, to_json};

/// The name of the value that tells the cursors of this index from those of another, whose events
/// have other numbers. It is set when the first cursor is given.
pub(crate) const EPOCH: &str = "epoch";

/// One thing that happened to a file.
#[derive(Debug)]
pub(crate) struct Event {
    pub(crate) doc: DocId,
    pub(crate) kind: ChangeKind,
    /// It was a change to the structure, not to the file's content.
    pub(crate) structural: bool,
    pub(crate) author: String,
    /// Seconds since the Unix epoch.
    pub(crate) time: i64,
    pub(crate) version: Option<Version>,
    /// For a change to content, where the file is now or was last; otherwise where it was then.
    pub(crate) path: Option<FilePath>,
    pub(crate) from: Option<FilePath>,
}

/// Which events are wanted.
#[derive(Debug)]
pub(crate) struct EventFilter {
    /// `None` is every document.
    pub(crate) docs: Option<Vec<DocId>>,
    /// Also wanted: the moves away from this path, or from anywhere under it.
    pub(crate) left: Option<FilePath>,
    /// The number of the last event already seen.
    pub(crate) after: i64,
    pub(crate) offset: usize,
    pub(crate) limit: usize,
}

/// The history of a stash, within a transaction.
pub(crate) struct Events<'a>(pub(in crate::replica) &'a Index);

impl Events<'_> {
    pub(super) fn add_events(&self, id: &DocId, record: &Record) -> Result<()> {
        let note = &record.note;
        let modified = note.modified.unwrap_or(record.time);
        let add = |doc, kind: ChangeKind, heads: Option<&str>, paths: [Option<&FilePath>; 2]| {
            let sql = "INSERT INTO events VALUES (NULL, ?1, ?2, ?3, ?4, ?5,
                       max(?5, coalesce((SELECT max(rank) FROM events WHERE id = ?1), 0)), ?6, ?7, ?8, ?9, ?10)";
            let [path, origin] = paths.map(|path| path.map(FilePath::as_str));
            let (structural, kind, time) = (id.is_structure(), kind.as_str(), record.time);
            self.0.run(
                sql,
                (
                    doc,
                    structural,
                    kind,
                    &note.by,
                    time,
                    heads,
                    path,
                    origin,
                    &note.request,
                    modified,
                ),
            )
        };
        if id.is_structure() {
            return note.events.iter().try_for_each(
                |FileEvent { kind, doc, path, from, heads }| {
                    add(doc, *kind, heads.as_deref(), [Some(path), from.as_ref()])
                },
            );
        }
        let kind = match note.intent {
            _ if note.more => return Ok(()),
            Some(Intent::Repair) => return Ok(()),
            Some(Intent::Restore) => ChangeKind::Restored,
            _ if note.replaces.is_some() => ChangeKind::Edited,
            _ if note.path.is_some() || record.is_first => ChangeKind::Created,
            _ => ChangeKind::Edited,
        };
        add(id, kind, Some(&record.heads), [note.path.as_ref(), None])
    }

    pub(super) fn remove_events(&self, id: &DocId) -> Result<()> {
        if id.is_structure() {
            self.0.run("DELETE FROM events WHERE structural", [])
        } else {
            self.0.run("DELETE FROM events WHERE id = ? AND NOT structural", [id])
        }
    }

    /// The newest first.
    pub(crate) fn list(&self, filter: &EventFilter) -> Result<Vec<Event>> {
        // No index serves the search for moves, so it is in the query only when it is wanted.
        let among = match (&filter.docs, &filter.left) {
            (None, _) => "?4 = 'null' AND ?5 IS NULL",
            // With one document, the index gives the order too.
            (Some(docs), None) if docs.len() == 1 => "e.id = ?4 ->> 0 AND ?5 IS NULL",
            (Some(_), None) => "e.id IN (SELECT value FROM json_each(?4)) AND ?5 IS NULL",
            (Some(_), Some(_)) => {
                &format!("(e.id IN (SELECT value FROM json_each(?4)) OR {})", left(5))
            }
        };
        let sql = format!(
            "SELECT kind, author, time, e.id || '.' || heads, origin,
                    iif(structural, e.path, coalesce(f.path, t.path, e.path)), structural, e.id
             FROM events e LEFT JOIN files f USING (id) LEFT JOIN tombstones t USING (id)
             WHERE seq > ?1 AND {among} AND coalesce(f.path, t.path, e.path) IS NOT NULL
               AND (?1 = 0 OR structural OR coalesce(f.path, t.path) IS NOT NULL)
             ORDER BY rank DESC, seq DESC LIMIT ?2 OFFSET ?3"
        );
        let [limit, offset] =
            [filter.limit, filter.offset].map(|n| i64::try_from(n).unwrap_or(i64::MAX));
        let (docs, left) = (to_json(&filter.docs)?, filter.left.as_ref().map(FilePath::as_str));
        self.0.all(&sql, (filter.after, limit, offset, docs, left), |row| {
            Ok(Event {
                kind: name_at(row, 0)?,
                author: row.get(1)?,
                time: row.get(2)?,
                version: row.get::<_, Option<String>>(3)?.and_then(|version| version.parse().ok()),
                from: name_at(row, 4)?,
                path: name_at(row, 5)?,
                structural: row.get(6)?,
                doc: row.get(7)?,
            })
        })
    }

    /// Makes a document's changes the latest that this replica has learned. A sync brings a file's
    /// document before its path, and a cursor that was given in between must not pass over them.
    pub(super) fn bring_forward(&self, id: &DocId) -> Result<()> {
        let own = "id = ?1 AND NOT structural";
        let first = self.0.one(&format!("SELECT min(seq) FROM events WHERE {own}"), [id], |row| {
            row.get::<_, Option<i64>>(0)
        });
        let Some(first) = first?.flatten() else { return Ok(()) };
        let sql = format!("UPDATE events SET seq = seq + ?2 WHERE {own}");
        self.0.run(&sql, (id, self.last_event()? + 1 - first))
    }

    pub(crate) fn last_event(&self) -> Result<i64> {
        let last = self.0.one("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get(0))?;
        Ok(last.unwrap_or_default())
    }

    /// The version that the write with this hash made, if it has been made.
    pub(crate) fn find_request(&self, request: &str) -> Result<Option<Version>> {
        // A document that a crash left without a path or a tombstone was never acknowledged.
        let sql = "SELECT id, heads FROM events WHERE request = ?
                   AND (id IN (SELECT id FROM files) OR id IN (SELECT id FROM tombstones))";
        self.0.one(sql, [request], |row| Ok(Version { doc: row.get(0)?, heads: row.get(1)? }))
    }

    /// When a document's content last changed, in seconds since the Unix epoch.
    pub(crate) fn modified(&self, id: &DocId) -> Result<Option<i64>> {
        let sql = "SELECT modified FROM events WHERE id = ? AND NOT structural ORDER BY rank DESC, seq DESC";
        self.0.one(sql, [id], |row| row.get(0))
    }

    /// Whether a document has ever been at a path.
    pub(crate) fn was_at(&self, id: &DocId, path: &FilePath) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE id = ?1 AND ?2 IN (path, origin) UNION ALL
                   SELECT 1 FROM files WHERE id = ?1 AND path = ?2 UNION ALL
                   SELECT 1 FROM tombstones WHERE id = ?1 AND path = ?2";
        Ok(self.0.one(sql, (id, path.as_str()), |_| Ok(()))?.is_some())
    }

    /// The path that a document was created at, if it says.
    pub(crate) fn first_path(&self, id: &DocId) -> Result<Option<FilePath>> {
        let sql = "SELECT path FROM events WHERE id = ? AND NOT structural AND path IS NOT NULL";
        self.0.one(sql, [id], |row| name_at(row, 0))
    }
}

/// The condition that an event is a move from the path in this parameter, or from under it.
fn left(parameter: u8) -> String {
    format!("instr(origin || '/', ?{parameter} || '/') = 1")
}
