//! Finds out what a folder holds, reading only the files that may have changed.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Link;
use super::bases::{Base, Bases};
use crate::disk::Stamp;
use crate::folder::{Consent, Folder, Found, Rules, Survey, is_ignore_file};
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
    pub(super) fn take(
        stash: &Stash,
        folder: Folder<'_>,
        bases: &BTreeMap<FilePath, Base>,
        consent: Consent,
    ) -> Result<Self> {
        let started = folder.system.now();
        let incoming = stash.ignore_files(|path, version| {
            bases.get(path).is_none_or(|it| it.version != *version)
        })?;
        // What the mirror wrote or removed agrees with the base, and anything else is a person's.
        let is_saved_here = |path: &str, bytes: Option<&[u8]>| {
            bases.get(path).map(|base| &base.sight.digest) != bytes.map(Summary::digest_of).as_ref()
        };
        let mut survey = folder.survey(Some(Rules::new(consent, incoming)), &is_saved_here)?;
        let gone = bases.iter().filter(|(path, _)| !survey.files.contains_key(*path));
        let gone: HashSet<&String> = gone.map(|(_, base)| &base.sight.digest).collect();
        let (mut sights, mut skipped) = (BTreeMap::new(), Vec::new());
        for (path, found) in &survey.files {
            let base = bases.get(path);
            let (sight, content) = match see(folder, path, found, base, started) {
                Ok(Some(seen)) => seen,
                Ok(None) => continue,
                Err(error) => {
                    skipped.push(Skipped::new(&found.name, error));
                    continue;
                }
            };
            // A file is often made empty and filled later. One that has only moved is no news.
            let is_new = base.is_none_or(|base| base.sight.len == 0 && sight.len > 0)
                && (sight.len == 0 || !gone.contains(&sight.digest));
            let is_stashed =
                |content: &[u8]| stash.read(path).is_ok_and(|it| it.content == content);
            let content = content.filter(|_| is_new);
            match content.and_then(|it| survey.screen(path, &it).filter(|_| !is_stashed(&it))) {
                Some(held) => skipped.push(held),
                None => drop(sights.insert(path.clone(), sight)),
            }
        }
        skipped.into_iter().for_each(|skipped| survey.skip(skipped));
        let is_fault = |it: &&mut Skipped| !it.ignored && !it.held && !is_ignore_file(&it.path);
        for skipped in survey.skipped.iter_mut().filter(is_fault) {
            skipped.reason += ". Change that, or list it in .stashignore";
        }
        Ok(Self { survey, sights })
    }

    /// Whether nothing can be said of a path, which is not the same as there being no file.
    pub(super) fn is_unknown(&self, path: &FilePath) -> bool {
        self.survey.is_skipped(path)
            || (!self.sights.contains_key(path) && self.survey.exclusion(path.as_str()).is_some())
    }
}

/// A file as it is, with its content if that had to be read.
fn see(
    folder: Folder<'_>,
    path: &FilePath,
    found: &Found,
    base: Option<&Base>,
    now: std::time::SystemTime,
) -> Result<Option<(Sight, Option<Vec<u8>>)>> {
    let stamp = found.node.stamp();
    if let Some(base) = base.filter(|base| base.sight.stamp == Some(stamp)) {
        return Ok(Some((Sight { name: found.name.clone(), ..base.sight.clone() }, None)));
    }
    let is_settled = UNIX_EPOCH + Duration::from_nanos(stamp.modified) + TICK < now;
    let content = folder.read(&found.name, path)?;
    Ok(content.map(|content| {
        (
            Sight { stamp: is_settled.then_some(stamp), ..Sight::of(&found.name, &content) },
            Some(content),
        )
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
            Ok(sight.is_some_and(|(sight, _)| sight.digest == base.sight.digest))
        };
        !is_same().unwrap_or(false)
    }
}
