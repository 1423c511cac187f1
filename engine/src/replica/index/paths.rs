//! The index's rows for the structure: files by path, and tombstones.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use rusqlite::Row;

use super::events::{EPOCH, Events};
use super::forgotten::ForgottenRecord;
use super::{Index, failure};
use crate::disk::{Sql, json_at, name_at};
use crate::model::{
    DocId, Entry, Error, FilePath, Mode, Overlap, Result, Step, Tombstone, Tree, to_json,
};

const UNUSABLE: &str = "unusable";

fn file(row: &Row<'_>) -> rusqlite::Result<(FilePath, Entry)> {
    let (doc, created, revived, accepted) = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
    Ok((name_at(row, 0)?, Entry { doc, created, revived, accepted }))
}

fn tombstone(row: &Row<'_>) -> rusqlite::Result<(DocId, Tombstone)> {
    Ok((row.get(0)?, Tombstone { path: name_at(row, 1)?, seen: json_at(row, 2)? }))
}

/// The bounds, the first included, of the paths that start with `prefix`.
fn starting_with(prefix: &str) -> (&str, String) {
    (prefix, format!("{prefix}{}{0}", char::MAX))
}

/// The files and tombstones of a stash, within a transaction.
pub(crate) struct Paths<'a>(pub(in crate::replica) &'a Index);

impl Paths<'_> {
    pub(crate) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.0.one("SELECT * FROM files WHERE path = ?", [path], file)?.map(|(_, entry)| entry))
    }

    /// Where a document is, if a path names it.
    pub(crate) fn find(&self, id: &DocId) -> Result<Option<(FilePath, Entry)>> {
        self.0.one("SELECT * FROM files WHERE id = ?", [id], file)
    }

    /// The files whose paths start with `prefix`, in order.
    pub(crate) fn files(&self, prefix: &str) -> Result<Vec<(FilePath, Entry)>> {
        let sql = "SELECT * FROM files WHERE path >= ? AND path < ? ORDER BY path";
        self.0.all(sql, starting_with(prefix), file)
    }

    /// As [`files`](Self::files), but only the paths, and as text.
    pub(crate) fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT path FROM files WHERE path >= ? AND path < ? ORDER BY path";
        self.0.all(sql, starting_with(prefix), |row| row.get(0))
    }

    pub(crate) fn names_ending(&self, end: &str) -> Result<Vec<String>> {
        self.0.all("SELECT path FROM files WHERE path GLOB '*' || ?", [end], |row| row.get(0))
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
        let mut select = self.0.db.prepare_cached(sql).map_err(failure)?;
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
        let sql = "SELECT path FROM files WHERE path >= ? ORDER BY path LIMIT 1";
        self.0.one(sql, [from], |row| row.get(0))
    }

    pub(crate) fn is_directory(&self, path: &FilePath) -> Result<bool> {
        let prefix = format!("{path}/");
        Ok(self.next_path(&prefix)?.is_some_and(|next| next.starts_with(&prefix)))
    }

    /// Fails if a file at `path` would be where a directory is, or inside a file.
    pub(crate) fn check_place(&self, path: &FilePath) -> Result<()> {
        for directory in path.ancestors() {
            if self.entry(directory)?.is_some() {
                return Err(Error::IsFile(directory.parse()?));
            }
        }
        if self.is_directory(path)? { Err(Error::IsDirectory(path.clone())) } else { Ok(()) }
    }

    pub(crate) fn is_free(&self, path: &FilePath) -> Result<bool> {
        match self.check_place(path) {
            Err(Error::IsFile(_) | Error::IsDirectory(_)) => Ok(false),
            other => other.and_then(|()| Ok(self.entry(path.as_str())?.is_none())),
        }
    }

    pub(crate) fn file_count(&self) -> Result<usize> {
        let count: Option<u32> = self.0.one("SELECT count(*) FROM files", [], |row| row.get(0))?;
        Ok(count.unwrap_or_default() as usize)
    }

    /// The files that may have a conflict, in order.
    pub(crate) fn marked_files(&self) -> Result<Vec<(FilePath, Entry)>> {
        let sql =
            "SELECT * FROM files INDEXED BY files_marked WHERE revived OR instr(path, '.conflict-')
            UNION SELECT files.* FROM overlaps CROSS JOIN files USING (id) ORDER BY path";
        self.0.all(sql, [], file)
    }

    /// A document's open overlaps, in order, each with its line.
    pub(crate) fn overlaps(&self, id: &DocId) -> Result<Vec<(usize, Overlap)>> {
        let sql = "SELECT json FROM overlaps WHERE id = ?";
        Ok(self.0.one(sql, [id], |row| json_at(row, 0))?.unwrap_or_default())
    }

    /// Files whose documents are missing, damaged or stubs.
    pub(crate) fn files_without_content(&self) -> Result<Vec<(FilePath, Entry)>> {
        let sql = "SELECT files.* FROM absent CROSS JOIN files USING (id) ORDER BY path";
        self.0.all(sql, [], file)
    }

    pub(crate) fn mode(&self, id: &DocId) -> Result<Mode> {
        let sql = "SELECT mode FROM modes WHERE id = ?";
        Ok(self.0.one(sql, [id], |row| json_at(row, 0))?.unwrap_or_default())
    }

    pub(in crate::replica) fn modes(&self) -> Result<BTreeMap<DocId, Mode>> {
        self.0.all("SELECT * FROM modes", [], |row| Ok((row.get(0)?, json_at(row, 1)?)))
    }

    pub(crate) fn tombstone(&self, id: &DocId) -> Result<Option<Tombstone>> {
        Ok(self.0.one("SELECT * FROM tombstones WHERE id = ?", [id], tombstone)?.map(|(_, it)| it))
    }

    pub(crate) fn tombstones(&self) -> Result<BTreeMap<DocId, Tombstone>> {
        self.0.all("SELECT * FROM tombstones", [], tombstone)
    }

    /// The documents that are here and were deleted or replaced.
    pub(crate) fn buried(&self) -> Result<Vec<DocId>> {
        let sql =
            "SELECT id FROM tombstones JOIN docs USING (id) WHERE id NOT IN (SELECT id FROM files)";
        self.0.all(sql, [], |row| row.get(0))
    }

    /// The documents that were deleted or replaced at a path, the latest first.
    pub(crate) fn buried_at(&self, path: &FilePath) -> Result<Vec<DocId>> {
        let sql = "SELECT id FROM tombstones t WHERE path = ? AND id NOT IN (SELECT id FROM files)
                     AND id NOT IN (SELECT id FROM forgotten)
                   ORDER BY (SELECT max(seq) FROM events WHERE id = t.id AND kind = 'deleted') DESC,
                            id DESC";
        self.0.all(sql, [path.as_str()], |row| row.get(0))
    }

    /// What a document that is not here must have replaced, going by the tombstones at its path.
    pub(crate) fn replaced_by_absent(&self, id: &DocId) -> Result<Option<DocId>> {
        let sql = "SELECT id FROM (
                       SELECT max(t.id) AS id FROM tombstones own JOIN tombstones t USING (path)
                       WHERE own.id = ?1 AND t.id < ?1 AND t.id NOT IN (SELECT id FROM forgotten)
                   ) AS last
                   WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM files)
                     AND NOT EXISTS (SELECT 1 FROM docs WHERE replaces = last.id)
                     AND NOT EXISTS (SELECT 1 FROM events WHERE id = last.id AND kind = 'deleted')";
        self.0.one(sql, [id], |row| row.get(0))
    }

    /// Each document that replaced another, with that one.
    pub(crate) fn replacements(&self) -> Result<BTreeMap<DocId, DocId>> {
        let sql = "SELECT docs.id, coalesce(heir, replaces) FROM docs
                   LEFT JOIN forgotten ON forgotten.id = replaces WHERE replaces IS NOT NULL";
        self.0.all(sql, [], |row| row.try_into())
    }

    /// Keys of the structure that are left alone because they are not safe to use.
    pub(crate) fn unusable_keys(&self) -> Result<Vec<String>> {
        self.0.state(UNUSABLE)
    }

    /// Follows one step of a change to the structure.
    pub(in crate::replica) fn follow(&self, step: &Step) -> Result<()> {
        match step {
            Step::Put(path, Entry { doc, created, revived, accepted }) => {
                // Removed first, since a replacement would not mark the old document as touched.
                self.follow(&Step::Remove(path.to_string()))?;
                let row = (path.as_str(), doc, created, revived, accepted);
                self.0.run("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)
            }
            Step::Remove(path) => self.0.run("DELETE FROM files WHERE path = ?", [path]),
            Step::RemoveStray(_) | Step::Identify(_) => Ok(()),
            // These are made only in a changeset or a repair, after which the whole tree is taken in.
            Step::Forget(..) | Step::Unbury(..) | Step::ForgetText(_) => Ok(()),
            Step::Bury(id, new) => {
                let mut new = new.clone();
                self.tombstone(id)?.inspect(|old| new.absorb(old));
                let row = (id, new.path.as_str(), to_json(&new.seen)?);
                self.0.run("INSERT OR REPLACE INTO tombstones VALUES (?, ?, ?)", row)?;
                self.0.run("INSERT OR IGNORE INTO touched VALUES (?)", [id])
            }
            Step::SetMode(id, mode) => {
                self.0.run("INSERT OR REPLACE INTO modes VALUES (?, ?)", (id, to_json(mode)?))
            }
            Step::Accept(path) => {
                self.0.run("UPDATE files SET accepted = 1 WHERE path = ?", [path.as_str()])
            }
            Step::Acknowledge(path) => {
                self.0.run("UPDATE files SET revived = 0 WHERE path = ?", [path.as_str()])
            }
        }
    }

    /// Makes the rows say what a repaired structure says, changing only those that differ.
    pub(in crate::replica) fn set_tree(&self, tree: &Tree) -> Result<()> {
        let (mut files, mut moved) = (tree.files(), HashSet::new());
        for (path, entry) in self.files("")? {
            match files.get(&path) {
                Some(same) if *same == entry => drop(files.remove(&path)),
                _ => {
                    self.follow(&Step::Remove(path.to_string()))?;
                    moved.insert(entry.doc);
                }
            }
        }
        let (known, has_cursors) =
            (self.tombstones()?, self.0.state::<Option<u32>>(EPOCH)?.is_some());
        for (path, entry) in files {
            if has_cursors && !moved.contains(&entry.doc) && !known.contains_key(&entry.doc) {
                Events(self.0).bring_forward(&entry.doc)?;
            }
            self.follow(&Step::Put(path, entry))?;
        }

        for (id, _) in known.iter().filter(|(id, old)| tree.tombstones.get(id) != Some(old)) {
            self.0.run("DELETE FROM tombstones WHERE id = ?", [id])?;
        }
        for (id, new) in tree.tombstones.iter().filter(|(id, new)| known.get(id) != Some(new)) {
            self.follow(&Step::Bury(id.clone(), new.clone()))?;
        }
        let known = self.modes()?;
        for (id, new) in tree.modes.iter().filter(|(id, new)| known.get(id) != Some(new)) {
            self.follow(&Step::SetMode(id.clone(), *new))?;
        }
        ForgottenRecord(self.0).set(tree)?;
        self.0.set_state(UNUSABLE, &tree.unusable())
    }
}
