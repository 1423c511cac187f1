//! Finds out what a folder holds, reading only the files that may have changed.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Link;
use super::bases::{Base, Bases};
use crate::disk::Stamp;
use crate::folder::{Folder, Found, Ignore, Survey};
use crate::index::Summary;
use crate::{FilePath, Result, Skipped, Stash};

/// The coarsest timestamps in use are FAT's. A file changed more recently than this when it was
/// read could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(2100);

/// One file, as it was seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sight {
    /// The folder's spelling of its path.
    pub(super) name: String,
    pub(super) digest: String,
    pub(super) len: u64,
    /// While the file has this stamp it has that digest. `None` if it was too recent to trust.
    pub(super) stamp: Option<Stamp>,
}

impl Sight {
    pub(super) fn of(name: &str, content: &[u8]) -> Self {
        Self {
            name: name.to_owned(),
            digest: Summary::digest_of(content),
            len: content.len() as u64,
            stamp: None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Look {
    pub(super) survey: Survey,
    pub(super) sights: BTreeMap<FilePath, Sight>,
}

impl Look {
    pub(super) fn take(folder: Folder<'_>, bases: &BTreeMap<FilePath, Base>) -> Result<Self> {
        let started = folder.system.now();
        let mut look = Self { survey: folder.survey(Ignore::Rules)?, sights: BTreeMap::new() };
        let mut unreadable = Vec::new();
        for (path, found) in &look.survey.files {
            match see(folder, path, found, bases.get(path), started) {
                Ok(sight) => look.sights.extend(sight.map(|sight| (path.clone(), sight))),
                Err(error) => unreadable.push(Skipped::new(&found.name, error)),
            }
        }
        unreadable.into_iter().for_each(|skipped| look.survey.skip(skipped));
        for skipped in look.survey.skipped.iter_mut().filter(|skipped| !skipped.ignored) {
            skipped.reason += ". Change that, or list it in .stashignore";
        }
        Ok(look)
    }

    /// Whether nothing can be said of a path, which is not the same as there being no file.
    pub(super) fn is_unknown(&self, path: &FilePath) -> bool {
        self.survey.is_skipped(path)
            || (!self.sights.contains_key(path) && self.survey.is_ignored(path))
    }
}

fn see(
    folder: Folder<'_>,
    path: &FilePath,
    found: &Found,
    base: Option<&Base>,
    now: std::time::SystemTime,
) -> Result<Option<Sight>> {
    let stamp = found.node.stamp();
    if let Some(base) = base.filter(|base| base.sight.stamp == Some(stamp)) {
        return Ok(Some(Sight { name: found.name.clone(), ..base.sight.clone() }));
    }
    let is_settled = UNIX_EPOCH + Duration::from_nanos(stamp.modified) + TICK < now;
    let content = folder.read(&found.name, path)?;
    Ok(content.map(|content| Sight {
        stamp: is_settled.then_some(stamp),
        ..Sight::of(&found.name, &content)
    }))
}

impl Stash {
    /// False only if one file of the linked folder is sure to have no save that is yet to be taken
    /// in. It costs the same in a folder of any size.
    pub(crate) fn may_have_save(&self, link: &Link, path: &FilePath) -> bool {
        let folder = self.folder(&link.folder);
        let is_same = || -> Result<bool> {
            let Some(base) = Bases::peek(&self.shared.layout.link_bases(), path)? else {
                // A new name that is not ASCII could be on disk in another Unicode form.
                return Ok(path.as_str().is_ascii() && folder.stat(path.as_str())?.is_none());
            };
            let Some(node) = folder.stat(&base.sight.name)? else { return Ok(false) };
            let found = Found { name: base.sight.name.clone(), node };
            let sight = see(folder, path, &found, Some(&base), UNIX_EPOCH)?;
            Ok(sight.is_some_and(|sight| sight.digest == base.sight.digest))
        };
        !is_same().unwrap_or(false)
    }
}
