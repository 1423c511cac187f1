//! The index's rows for links between notes, by the names that they lead to.

use std::collections::BTreeSet;

use super::Index;
use super::lazy::Lazy;
use crate::disk::{Sql, name_at};
use crate::model::notes::link_name;
use crate::model::{FilePath, Result};

const ROWS: Lazy = Lazy("named");

/// The links of a stash, within a transaction.
pub(crate) struct Links<'a>(pub(in crate::replica) &'a Index);

impl Links<'_> {
    pub(crate) fn stale(&self) -> Result<Vec<FilePath>> {
        ROWS.stale(self.0)
    }

    pub(crate) fn caught_up(&self) -> Result<()> {
        ROWS.caught_up(self.0)
    }

    pub(crate) fn remove(&self, path: &FilePath) -> Result<()> {
        self.0.run("DELETE FROM named WHERE path = ?", [path.as_str()])?;
        self.0.run("DELETE FROM links WHERE path = ?", [path.as_str()])
    }

    /// Gives a path that has no row the names that it links to.
    pub(crate) fn add(
        &self,
        path: &FilePath,
        digest: &str,
        names: &BTreeSet<String>,
    ) -> Result<()> {
        let path = path.as_str();
        self.0.run("INSERT INTO named VALUES (?, ?, ?)", (path, digest, link_name(path)))?;
        names
            .iter()
            .try_for_each(|name| self.0.run("INSERT INTO links VALUES (?, ?)", (path, name)))
    }

    pub(super) fn clear(&self) -> Result<()> {
        self.0.run("DELETE FROM links", [])?;
        ROWS.clear(self.0)
    }

    /// The files that have a name.
    pub(crate) fn named(&self, name: &str) -> Result<Vec<FilePath>> {
        self.0.all("SELECT path FROM named WHERE name = ?", [name], |row| name_at(row, 0))
    }

    /// The notes that link to a name.
    pub(crate) fn naming(&self, name: &str) -> Result<Vec<FilePath>> {
        self.0.all("SELECT path FROM links WHERE name = ?", [name], |row| name_at(row, 0))
    }
}
