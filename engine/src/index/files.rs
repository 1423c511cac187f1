//! The index's rows for the structure: files by path, and tombstones.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rusqlite::Row;

use super::{Index, Json, Kind, failure, path};
use crate::crdt::Heads;
use crate::names::DocId;
use crate::tombstone::Tombstone;
use crate::tree::{Entry, Step, Tree};
use crate::{FilePath, Result, Version, json};

const UNUSABLE: &str = "unusable";

fn file(row: &Row<'_>) -> rusqlite::Result<(FilePath, Entry)> {
    Ok((path(row, 0)?, Entry { doc: row.get(1)?, created: row.get(2)?, revived: row.get(3)? }))
}

fn tombstone(row: &Row<'_>) -> rusqlite::Result<(DocId, Tombstone)> {
    Ok((row.get(0)?, Tombstone { path: path(row, 1)?, seen: row.get::<_, Json<_>>(2)?.0 }))
}

/// The bounds, the first included, of the paths that start with `prefix`.
fn starting_with(prefix: &str) -> (&str, String) {
    (prefix, format!("{prefix}{}{0}", char::MAX))
}

impl Index {
    pub(crate) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.one("SELECT * FROM files WHERE path = ?", [path], file)?.map(|(_, entry)| entry))
    }

    /// Where a document is, if a path names it.
    pub(crate) fn find(&self, id: &DocId) -> Result<Option<(FilePath, Entry)>> {
        self.one("SELECT * FROM files WHERE id = ?", [id], file)
    }

    /// The files whose paths start with `prefix`, in order.
    pub(crate) fn files(&self, prefix: &str) -> Result<Vec<(FilePath, Entry)>> {
        let sql = "SELECT * FROM files WHERE path >= ? AND path < ? ORDER BY path";
        self.all(sql, starting_with(prefix), file)
    }

    /// Every file, with the version and the digest of its content if that is here.
    pub(crate) fn contents(&self) -> Result<BTreeMap<FilePath, Option<(Version, String)>>> {
        let sql = "SELECT path, files.id, heads, digest FROM files
                   LEFT JOIN docs ON docs.id = files.id AND kind != ?";
        self.all(sql, [Kind::Nothing as u8], |row| {
            let heads =
                row.get_ref(2)?.as_blob_or_null()?.map(|heads| Heads::from_bytes(heads).short());
            let doc = row.get(1)?;
            Ok((path(row, 0)?, heads.map(|heads| Version { doc, heads }).zip(row.get(3)?)))
        })
    }

    /// As [`files`](Self::files), but only the paths, and as text.
    pub(crate) fn paths(&self, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT path FROM files WHERE path >= ? AND path < ? ORDER BY path";
        self.all(sql, starting_with(prefix), |row| row.get(0))
    }

    pub(crate) fn paths_ending(&self, end: &str) -> Result<Vec<String>> {
        self.all("SELECT path FROM files WHERE path GLOB '*' || ?", [end], |row| row.get(0))
    }

    /// Lends each path that starts with `prefix` and is after `after`, in order, with its text.
    /// It stops when `look` breaks, and gives the value. The index has no text of a file that is
    /// stored whole.
    pub(crate) fn scan<T>(
        &self,
        prefix: &str,
        after: &str,
        mut look: impl FnMut(&str, Option<&[u8]>) -> Result<ControlFlow<T>>,
    ) -> Result<Option<T>> {
        let sql = "SELECT path, text FROM files LEFT JOIN texts USING (id)
                   WHERE path >= ? AND path < ? ORDER BY path";
        let (first, end) = starting_with(prefix);
        let first = first.to_owned().max(format!("{after}\u{1}"));
        let mut select = self.db.prepare_cached(sql).map_err(failure)?;
        let mut rows = select.query((first, end)).map_err(failure)?;
        while let Some(row) = rows.next().map_err(failure)? {
            let columns = || Ok((row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_bytes_or_null()?));
            let (path, text) = columns().map_err(failure)?;
            if let ControlFlow::Break(value) = look(path, text)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// The first path that is not before `from`.
    pub(crate) fn next_path(&self, from: &str) -> Result<Option<String>> {
        self.one("SELECT path FROM files WHERE path >= ? ORDER BY path LIMIT 1", [from], |row| {
            row.get(0)
        })
    }

    pub(crate) fn is_directory(&self, path: &FilePath) -> Result<bool> {
        let prefix = format!("{path}/");
        Ok(self.next_path(&prefix)?.is_some_and(|next| next.starts_with(&prefix)))
    }

    pub(crate) fn file_count(&self) -> Result<usize> {
        let count: Option<u32> = self.one("SELECT count(*) FROM files", [], |row| row.get(0))?;
        Ok(count.unwrap_or_default() as usize)
    }

    /// Files that were revived, or are named like conflict copies.
    pub(crate) fn marked_files(&self) -> Result<Vec<(FilePath, Entry)>> {
        self.all("SELECT * FROM files WHERE revived OR instr(path, '.conflict-')", [], file)
    }

    /// Files whose documents are missing, damaged or stubs.
    pub(crate) fn files_without_content(&self) -> Result<Vec<(FilePath, Entry)>> {
        let sql = "SELECT files.* FROM files LEFT JOIN docs USING (id) WHERE coalesce(kind = ?, 1)";
        self.all(sql, [Kind::Nothing as u8], file)
    }

    pub(crate) fn tombstone(&self, id: &DocId) -> Result<Option<Tombstone>> {
        Ok(self.one("SELECT * FROM tombstones WHERE id = ?", [id], tombstone)?.map(|(_, it)| it))
    }

    pub(crate) fn tombstones(&self) -> Result<BTreeMap<DocId, Tombstone>> {
        self.all("SELECT * FROM tombstones", [], tombstone)
    }

    /// The documents that were deleted or replaced at a path, the latest first.
    pub(crate) fn buried_at(&self, path: &FilePath) -> Result<Vec<DocId>> {
        let sql = "SELECT id FROM tombstones t WHERE path = ? AND id NOT IN (SELECT id FROM files)
                   ORDER BY (SELECT max(seq) FROM events WHERE id = t.id AND kind = 'deleted') DESC,
                            id DESC";
        self.all(sql, [path.as_str()], |row| row.get(0))
    }

    /// Keys of the structure that are left alone because they are not safe to use.
    pub(crate) fn unusable_keys(&self) -> Result<Vec<String>> {
        self.state(UNUSABLE)
    }

    /// Follows one step of a change to the structure.
    pub(crate) fn follow(&self, step: &Step) -> Result<()> {
        match step {
            Step::Put(path, Entry { doc, created, revived }) => {
                // Removed first, since a replacement would not mark the old document as touched.
                self.follow(&Step::Remove(path.to_string()))?;
                self.run(
                    "INSERT INTO files VALUES (?, ?, ?, ?)",
                    (path.as_str(), doc, created, revived),
                )
            }
            Step::Remove(path) => self.run("DELETE FROM files WHERE path = ?", [path]),
            Step::RemoveStray(_) | Step::Identify(_) => Ok(()),
            Step::Bury(id, new) => {
                let mut new = new.clone();
                self.tombstone(id)?.inspect(|old| new.absorb(old));
                let row = (id, new.path.as_str(), json::encode(&new.seen)?);
                self.run("INSERT OR REPLACE INTO tombstones VALUES (?, ?, ?)", row)?;
                self.run("INSERT OR IGNORE INTO touched VALUES (?)", [id])
            }
            Step::Acknowledge(path) => {
                self.run("UPDATE files SET revived = 0 WHERE path = ?", [path.as_str()])
            }
        }
    }

    /// Makes the rows say what a repaired structure says, changing only those that differ.
    pub(crate) fn set_tree(&self, tree: &Tree) -> Result<()> {
        let mut files = tree.files();
        for (path, entry) in self.files("")? {
            match files.get(&path) {
                Some(same) if *same == entry => drop(files.remove(&path)),
                _ => self.follow(&Step::Remove(path.to_string()))?,
            }
        }
        files.into_iter().try_for_each(|(path, entry)| self.follow(&Step::Put(path, entry)))?;

        let known = self.tombstones()?;
        for (id, _) in known.iter().filter(|(id, old)| tree.tombstones.get(id) != Some(old)) {
            self.run("DELETE FROM tombstones WHERE id = ?", [id])?;
        }
        for (id, new) in tree.tombstones.iter().filter(|(id, new)| known.get(id) != Some(new)) {
            self.follow(&Step::Bury(id.clone(), new.clone()))?;
        }
        self.set_state(UNUSABLE, &tree.unusable())
    }
}
