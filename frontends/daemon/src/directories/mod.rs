//! Watches the directories that mirroring enters, and tells it what has changed in them.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "recursive.rs")]
mod system;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use stash_engine::{FolderWatch, Watched};

pub(crate) use self::system::Directories;
use crate::inbox::Inbox;
use crate::watcher::warn_of_polling;

/// One linked folder's share of the [`Directories`]. Dropping it ends its watches.
pub(crate) struct WatchedFolder {
    directories: Directories,
    folder: PathBuf,
    inbox: Arc<Inbox>,
    warning: Once,
}

impl WatchedFolder {
    pub(crate) fn new(directories: Directories, folder: PathBuf, inbox: Arc<Inbox>) -> Self {
        Self { directories, folder, inbox, warning: Once::new() }
    }

    fn end_watches(&self) {
        self.directories.retain(&self.folder, &self.inbox, |_| false);
    }
}

impl FolderWatch for WatchedFolder {
    fn add(&self, directory: &Path) -> Watched {
        if self.inbox.is_polled.load(Ordering::Relaxed) {
            return Watched::Loosely;
        }
        self.directories.add(directory, &self.inbox).unwrap_or_else(|error| {
            self.warning.call_once(|| warn_of_polling(&error));
            // At once, so that a folder too large to watch leaves room for the next.
            self.end_watches();
            self.inbox.is_polled.store(true, Ordering::Relaxed);
            self.inbox.raise(&self.inbox.has_failed);
            Watched::Loosely
        })
    }

    fn retain(&self, directories: &HashSet<PathBuf>) {
        self.directories.retain(&self.folder, &self.inbox, |it| directories.contains(it));
    }

    fn take_changes(&self) -> Option<HashSet<PathBuf>> {
        self.directories.catch_up();
        self.inbox.take_changes()
    }
}

impl Drop for WatchedFolder {
    fn drop(&mut self) {
        self.end_watches();
    }
}
