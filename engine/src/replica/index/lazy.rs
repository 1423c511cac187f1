//! Tables with a row for each file that catch up with the log of changes only when they are needed,
//! so that they add nothing to a write.

use std::collections::BTreeMap;

use super::Index;
use super::changes::{Changes, LogPosition};
use crate::disk::{Sql, name_at};
use crate::model::{FilePath, Result};

/// The name of a table with a `path` and a `digest`, and of the position up to which it is current.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lazy(pub(super) &'static str);

impl Lazy {
    /// The paths whose rows are missing, outdated or left over.
    pub(super) fn stale(self, index: &Index) -> Result<Vec<FilePath>> {
        let (log, position) = (Changes(index), index.state::<Option<LogPosition>>(self.0)?);
        let scopes: Vec<String> = match position.map(|it| log.since(it)).transpose()?.flatten() {
            Some(paths) => paths.iter().map(FilePath::to_string).collect(),
            None => vec![String::new()],
        };
        let sql = format!("SELECT path, digest FROM {} WHERE path >= ? AND path < ?", self.0);
        let mut rows = BTreeMap::<FilePath, String>::new();
        for range in scopes.iter().flat_map(|path| FilePath::ranges_within(path)) {
            rows.extend(
                index.all::<_, Vec<_>>(&sql, range, |row| Ok((name_at(row, 0)?, row.get(1)?)))?,
            );
        }
        let mut stale = Vec::new();
        for (path, content) in log.contents(&scopes)? {
            if rows.remove(&path) != Some(content.map(|(_, digest)| digest).unwrap_or_default()) {
                stale.push(path);
            }
        }
        Ok(stale.into_iter().chain(rows.into_keys()).collect())
    }

    /// Notes that nothing is stale.
    pub(super) fn caught_up(self, index: &Index) -> Result<()> {
        let now = Changes(index).position()?;
        match index.state::<Option<LogPosition>>(self.0)? == Some(now) {
            true => Ok(()),
            false => index.set_state(self.0, &now),
        }
    }

    pub(super) fn clear(self, index: &Index) -> Result<()> {
        index.run(&format!("DELETE FROM {}", self.0), [])?;
        index.run("DELETE FROM state WHERE name = ?", [self.0])
    }
}
