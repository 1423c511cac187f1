//! Finds out what a folder holds, reading only the files that may have changed.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Mirror;
use super::approvals::Approvals;
use super::baselines::{Baseline, Baselines};
use super::link::Link;
use crate::disk::Stamp;
use crate::folder::{
    Consent, Folder, FolderListing, Found, RuleSet, Rules, WalkOptions, is_ignore_file,
};
use crate::model::{FilePath, Mount, Result, Skipped, digest};
use crate::replica::Replica;
use crate::{files, plain};

/// The coarsest timestamps in use are FAT's. A file changed more recently than this when it was
/// read could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(2100);

/// One file, as it was seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileState {
    /// The folder's spelling of its path.
    pub(super) name: String,
    pub(super) digest: String,
    pub(super) len: u64,
    /// While the file has this stamp it has that digest. `None` if it was too recent to trust.
    pub(super) stamp: Option<Stamp>,
}

impl FileState {
    pub(super) fn of(name: &str, content: &[u8]) -> Self {
        let (digest, len) = (digest(content), content.len() as u64);
        Self { name: name.to_owned(), digest, len, stamp: None }
    }
}

#[derive(Debug, Default)]
pub(super) struct Scan {
    pub(super) listing: FolderListing,
    pub(super) files: BTreeMap<FilePath, FileState>,
}

impl Scan {
    /// Of a whole folder.
    pub(super) fn whole(
        Mirror { replica, mount, .. }: &Mirror,
        folder: Folder<'_>,
        bases: &BTreeMap<FilePath, Baseline>,
        consent: Consent,
    ) -> Result<Self> {
        let rules = Rules::new(consent, incoming_rules(replica, mount, bases)?);
        Self::take((replica, mount), folder, bases, rules, WalkOptions::whole())
    }

    /// Of what is in the options' scope, which `bases` must be those of.
    pub(super) fn take(
        (replica, mount): (&Replica, &Mount),
        folder: Folder<'_>,
        bases: &BTreeMap<FilePath, Baseline>,
        rules: Rules,
        options: WalkOptions<'_>,
    ) -> Result<Self> {
        let started = folder.system.now();
        // What the mirror wrote or removed agrees with the base, and anything else is a person's.
        let is_saved_here = |path: &str, bytes: Option<&[u8]>| {
            bases.get(path).map(|base| &base.state.digest) != bytes.map(digest).as_ref()
        };
        let is_counted = options.privacy.is_none();
        let mut listing = folder.list_with(Some(rules), &is_saved_here, options)?;
        if is_counted {
            listing.count_as_open(|path| {
                bases.get(path).is_some_and(|it| it.modes.is_closed_from_elsewhere)
            });
        }
        let mut outer = None;
        let gone = bases.iter().filter(|(path, _)| !listing.files.contains_key(*path));
        let gone: HashSet<&String> = gone.map(|(_, base)| &base.state.digest).collect();
        let (mut states, mut skipped) = (BTreeMap::new(), Vec::new());
        for (path, found) in &listing.files {
            let base = bases.get(path);
            let read = |stashed| Ok((stashed, read_state(folder, path, found, base, started)?));
            let (stashed, (state, content)) = match mount.stashed(path).and_then(read) {
                Ok((stashed, Some(seen))) => (stashed, seen),
                Ok((_, None)) => continue,
                Err(error) => {
                    skipped.push(Skipped::new(&found.name, error));
                    continue;
                }
            };
            // A file is often made empty and filled later. One that has only moved is no news.
            let is_new = base.is_none_or(|base| base.state.len == 0 && state.len > 0)
                && (state.len == 0 || !gone.contains(&state.digest));
            let content = content.filter(|_| is_new);
            if outer.is_none() && content.is_some() && mount.0.is_some() {
                outer = Some(outer_rules(replica, mount)?);
            }
            let held = content.and_then(|it| {
                let is_ruled_out = outer
                    .as_ref()
                    .is_some_and(|it| it.exclusion(stashed.as_str(), false).is_some());
                let ruled_out = is_ruled_out
                    .then(|| listing.hold(path, "an ignore rule of the whole stash matches it"));
                let held = ruled_out.flatten().or_else(|| listing.screen(path, &it));
                held.filter(|_| !files::has_content(replica, &stashed, &it))
            });
            match held {
                Some(held) => skipped.push(held),
                None => drop(states.insert(path.clone(), state)),
            }
        }
        skipped.into_iter().for_each(|skipped| listing.skip(skipped));
        let is_fault = |it: &&mut Skipped| !it.ignored && !it.held && !is_ignore_file(&it.path);
        for skipped in listing.skipped.iter_mut().filter(is_fault) {
            skipped.reason += ". Change that, or list it in .stashignore";
        }
        Ok(Self { listing, files: states })
    }

    /// Whether nothing can be said of a path, which is not the same as there being no file.
    pub(super) fn is_unknown(&self, path: &FilePath) -> bool {
        self.listing.is_skipped(path)
            || (!self.files.contains_key(path) && self.listing.exclusion(path.as_str()).is_some())
    }
}

/// The stash's ignore files that the folder does not have yet.
pub(super) fn incoming_rules(
    replica: &Replica,
    mount: &Mount,
    bases: &BTreeMap<FilePath, Baseline>,
) -> Result<RuleSet> {
    plain::ignore_files(replica, mount, |path, now| {
        bases.get(path).is_none_or(|it| it.version != *now)
    })
}

/// The rules that a link of the whole stash has had here, and the stash's ignore files outside a mount.
fn outer_rules(replica: &Replica, mount: &Mount) -> Result<Rules> {
    let root = Mount::default();
    let outside = plain::ignore_files(replica, &root, |path, _| mount.local(path).is_none())?;
    Ok(Rules::new(Approvals::read(replica.layout(), &root)?.rules, outside))
}

/// A file as it is, with its content if that had to be read.
fn read_state(
    folder: Folder<'_>,
    path: &FilePath,
    found: &Found,
    base: Option<&Baseline>,
    now: std::time::SystemTime,
) -> Result<Option<(FileState, Option<Vec<u8>>)>> {
    let stamp = found.node.stamp();
    if let Some(base) = base.filter(|base| base.state.stamp == Some(stamp)) {
        return Ok(Some((FileState { name: found.name.clone(), ..base.state.clone() }, None)));
    }
    let is_settled = UNIX_EPOCH + Duration::from_nanos(stamp.modified) + TICK < now;
    let Some(content) = folder.read(&found.name, path)? else { return Ok(None) };
    let state = FileState::of(&found.name, &content);
    Ok(Some((FileState { stamp: is_settled.then_some(stamp), ..state }, Some(content))))
}

impl Mirror {
    /// False only if a file of the stash is sure to have no save that is yet to be taken
    /// in. It costs the same in a folder of any size.
    pub(crate) fn may_have_save(&self, link: &Link, path: &FilePath) -> bool {
        let (folder, mount) = (self.folders.open(&link.folder), Mount(link.directory.clone()));
        let Some(path) = &mount.local(path) else { return false };
        let is_same = || -> Result<bool> {
            let Some(base) = Baselines::peek(&self.replica.layout().link_bases(&mount), path)?
            else {
                // A new name that is not ASCII could be on disk in another Unicode form.
                return Ok(path.as_str().is_ascii() && folder.stat(path.as_str())?.is_none());
            };
            let Some(node) = folder.stat(&base.state.name)? else { return Ok(false) };
            let found = Found { name: base.state.name.clone(), node };
            let state = read_state(folder, path, &found, Some(&base), UNIX_EPOCH)?;
            Ok(state.is_some_and(|(state, _)| state.digest == base.state.digest))
        };
        !is_same().unwrap_or(false)
    }
}
