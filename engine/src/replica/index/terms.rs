//! The index's rows for search.

use std::collections::BTreeSet;

use super::Index;
use super::lazy::Lazy;
use crate::disk::{Sql, name_at};
use crate::model::{FilePath, Result};

const ROWS: Lazy = Lazy("searched");

/// The terms of a stash's files, within a transaction.
pub(crate) struct Terms<'a>(pub(in crate::replica) &'a Index);

impl Terms<'_> {
    pub(crate) fn stale(&self) -> Result<Vec<FilePath>> {
        ROWS.stale(self.0)
    }

    pub(crate) fn caught_up(&self) -> Result<()> {
        ROWS.caught_up(self.0)
    }

    pub(crate) fn remove(&self, path: &FilePath) -> Result<()> {
        let sql = "SELECT row FROM searched WHERE path = ?";
        let Some(row) = self.0.one(sql, [path.as_str()], |row| row.get::<_, i64>(0))? else {
            return Ok(());
        };
        self.0.run("DELETE FROM terms WHERE rowid = ?", [row])?;
        self.0.run("DELETE FROM searched WHERE row = ?", [row])
    }

    /// Gives a path that has no row the terms of its name, its headings and its text.
    pub(crate) fn add(
        &self,
        path: &FilePath,
        digest: &str,
        [name, headings, body]: [String; 3],
    ) -> Result<()> {
        self.0.run("INSERT INTO searched VALUES (NULL, ?, ?)", (path.as_str(), digest))?;
        let sql = "INSERT INTO terms (rowid, name, headings, body) VALUES (?, ?, ?, ?)";
        self.0.run(sql, (self.0.db.last_insert_rowid(), name, headings, body))
    }

    /// Removes every row. FTS5 would otherwise keep the terms of one that was deleted.
    pub(super) fn clear(&self) -> Result<()> {
        self.0.run("INSERT INTO terms (terms) VALUES ('delete-all')", [])?;
        ROWS.clear(self.0)
    }

    /// How many files have a term.
    pub(crate) fn count(&self, term: &str) -> Result<u32> {
        let sql = "SELECT count(*) FROM terms WHERE terms MATCH ?";
        Ok(self.0.one(sql, [quoted(term)], |row| row.get(0))?.unwrap_or_default())
    }

    /// Up to `most` of the wanted files that have any of the terms, the likeliest first.
    pub(crate) fn find(
        &self,
        terms: &BTreeSet<String>,
        most: usize,
        is_wanted: impl Fn(&FilePath) -> bool,
    ) -> Result<Vec<FilePath>> {
        let any = Vec::from_iter(terms.iter().map(|term| quoted(term))).join(" OR ");
        let sql = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY bm25(terms, 8, 3, 1)";
        let mut paths = Vec::new();
        for row in self.0.all::<i64, Vec<_>>(sql, [any], |row| row.get(0))? {
            let path = self
                .0
                .one("SELECT path FROM searched WHERE row = ?", [row], |row| name_at(row, 0))?;
            paths.extend(path.filter(&is_wanted));
            if paths.len() == most {
                break;
            }
        }
        Ok(paths)
    }
}

/// A term has only letters and digits, and in quotes none is an operator.
fn quoted(term: &str) -> String {
    format!("\"{term}\"")
}
