//! What a process that watches a linked folder keeps between rounds, so that each can look at only
//! what has changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::folder::{Consent, Privacy, RuleSet};
use crate::model::FilePath;
use crate::replica::LogPosition;

/// A watch on one linked folder. It exists for Stash's own daemon, and may change in any release.
///
/// Its methods may block.
pub trait FolderWatch: Send + Sync {
    /// Watches the entries of one directory. A round calls this before it looks at them.
    fn add(&self, directory: &Path) -> Watched;
    /// Stops watching every other directory.
    fn retain(&self, directories: &HashSet<PathBuf>);
    /// What has changed since the last call, or `None` if anything may have. A directory stands for
    /// all that is under it.
    fn take_changes(&self) -> Option<HashSet<PathBuf>>;
}

/// How a directory is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    /// Each change is among the [changes](FolderWatch::take_changes) as soon as it has finished,
    /// and that was so before.
    Already,
    /// That is so from now on.
    FromNow,
    /// A change may be reported late, or never.
    Loosely,
}

/// Which saves a round must take in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    /// Those that the watch has reported.
    Reported,
    /// Those, and any of this file of the stash.
    File(FilePath),
    /// Every one that has finished.
    Finished,
    /// Whatever a look at every file finds.
    FullScan,
}

/// A folder's watch, and what the rounds under it have learned.
#[derive(derive_more::Debug)]
#[debug("Tracker({folder:?})")]
pub struct Tracker {
    pub(super) folder: PathBuf,
    pub(super) watch: Box<dyn FolderWatch>,
    /// A round takes this out, so one that fails is followed by a full scan.
    pub(super) known: Mutex<Option<Known>>,
}

/// What is known of a folder without a look. It holds nothing for a file that is in order.
#[derive(Debug)]
pub(super) struct Known {
    /// The stash's changes up to here have been written out, or are among the link's skipped paths.
    pub(super) position: LogPosition,
    /// Names that have changed on disk, and that no round has dealt with yet.
    pub(super) pending: BTreeSet<String>,
    /// Files that can change through another name, of which the watch would say nothing.
    pub(super) hard_links: Vec<String>,
    pub(super) is_loosely_watched: bool,
    pub(super) consent: Consent,
    pub(super) incoming: RuleSet,
    /// The fingerprint of each git checkout's rules, by its directory.
    pub(super) checkouts: BTreeMap<String, u64>,
    pub(super) privacy: Privacy,
}

impl Tracker {
    pub(crate) fn new(folder: PathBuf, watch: Box<dyn FolderWatch>) -> Self {
        Self { folder, watch, known: Mutex::default() }
    }

    /// Takes what is known, with the watch's latest changes among what is pending.
    pub(super) fn take_known(&self) -> Option<Known> {
        let (known, changes) = (self.known.lock().take(), self.watch.take_changes());
        let mut known = known?;
        for path in changes? {
            let parts = path.strip_prefix(&self.folder).ok()?.iter().map(|it| it.to_string_lossy());
            known.pending.insert(Vec::from_iter(parts).join("/"));
        }
        Some(known)
    }
}
