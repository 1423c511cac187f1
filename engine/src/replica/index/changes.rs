//! The paths whose files changed most recently, so that a follower need not compare them all.
//!
//! Triggers keep the log, and so no way of changing a file can bypass it.

use std::collections::{BTreeMap, BTreeSet};

use super::Index;
use crate::crdt::{Heads, Kind};
use crate::disk::{Sql, json_at, name_at};
use crate::model::{Error, FilePath, Mode, Result, Version};

/// Files by their paths, each with the version and the digest of its content if that is here.
pub(crate) type Contents = BTreeMap<FilePath, Option<(Version, String)>>;

/// A place in the log of one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct LogPosition(i64);

/// The log, within a transaction.
pub(crate) struct Changes<'a>(pub(in crate::replica) &'a Index);

impl Changes<'_> {
    pub(crate) fn position(&self) -> Result<LogPosition> {
        let last = self.0.one("SELECT max(seq) FROM changes", [], |row| row.get(0))?;
        last.map(LogPosition).ok_or(Error::IndexDamaged)
    }

    /// The paths that may have changed. `None` if the log does not reach back to that position.
    pub(crate) fn since(
        &self,
        LogPosition(seq): LogPosition,
    ) -> Result<Option<BTreeSet<FilePath>>> {
        let is_known = self.0.one("SELECT 1 FROM changes WHERE seq = ?", [seq], |_| Ok(()))?;
        let sql = "SELECT path FROM changes WHERE seq > ?";
        is_known.map(|()| self.0.all(sql, [seq], |row| name_at(row, 0))).transpose()
    }

    /// The modes of those of the [`contents`](Self::contents) that have been given one.
    pub(crate) fn modes(&self, paths: &[String]) -> Result<BTreeMap<FilePath, Mode>> {
        let sql = "SELECT path, mode FROM files JOIN modes USING (id) WHERE path >= ? AND path < ?";
        let mut modes = BTreeMap::new();
        for range in paths.iter().flat_map(|path| FilePath::ranges_within(path)) {
            modes
                .extend(self.0.all::<_, Vec<_>>(sql, range, |row| {
                    Ok((name_at(row, 0)?, json_at(row, 1)?))
                })?);
        }
        Ok(modes)
    }

    /// The files that are at or under these paths now. The empty path is the root.
    pub(crate) fn contents(&self, paths: &[String]) -> Result<Contents> {
        let sql = "SELECT path, files.id, heads, digest FROM files
                   LEFT JOIN docs ON docs.id = files.id AND kind != ? WHERE path >= ? AND path < ?";
        let mut contents = Contents::new();
        for (first, end) in paths.iter().flat_map(|path| FilePath::ranges_within(path)) {
            contents.extend(self.0.all::<_, Vec<_>>(
                sql,
                (Kind::Nothing as u8, first, end),
                |row| {
                    let heads = row.get_ref(2)?.as_blob_or_null()?.map(Heads::from_bytes);
                    let doc = row.get(1)?;
                    let version = heads.map(|heads| Version { doc, heads: heads.short() });
                    Ok((name_at(row, 0)?, version.zip(row.get(3)?)))
                },
            )?);
        }
        Ok(contents)
    }
}
