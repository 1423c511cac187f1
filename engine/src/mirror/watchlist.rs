//! What to watch in order to know when a round of mirroring is due.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::link::Link;
use crate::disk::{Layout, TEMPORARY};
use crate::folder::is_ignore_file;

/// Directories to watch, and which events in them count. Missing one costs time, and never an edit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watchlist {
    /// Each directory, and whether what is further down counts too.
    pub directories: Vec<(PathBuf, bool)>,
    /// The linked folder and what is ignored in it. `None` in the list for a whole home.
    link: Option<(PathBuf, HashSet<PathBuf>)>,
}

impl Watchlist {
    /// For the start or end of a stash or a link.
    pub(crate) fn of_home(home: &Path, stashes: impl Iterator<Item = Layout>) -> Self {
        // macOS allows few watches, but those inside a recursive one are free.
        let home = (home.to_owned(), cfg!(target_os = "macos"));
        let directories = [home].into_iter().chain(stashes.map(|it| (it.root, false))).collect();
        Self { directories, link: None }
    }

    /// For a change to a stash or to its folder.
    pub(crate) fn of_link(layout: &Layout, Link { folder, skipped, .. }: Link) -> Self {
        let ignored =
            skipped.into_iter().filter(|it| it.ignored).map(|it| it.path.into()).collect();
        let directories =
            vec![(layout.docs(), false), (layout.root.clone(), false), (folder.clone(), true)];
        Self { directories, link: Some((folder, ignored)) }
    }

    /// The linked folder, unless the list is for a whole home.
    pub fn folder(&self) -> Option<&Path> {
        self.link.as_ref().map(|(folder, _)| folder.as_path())
    }

    /// Whether an event counts. `is_write` says that nothing came, went or moved.
    pub fn counts(&self, path: &Path, is_write: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((folder, ignored)) = &self.link else {
            let home = self.directories.first().map(|(home, _)| home.as_path());
            return path.parent() == home
                || Layout::is_of_link("link", &name)
                || path.ends_with("meta.json");
        };
        let Ok(path) = path.strip_prefix(folder) else {
            return path.extension().is_some_and(|extension| extension == "automerge")
                || Layout::is_of_link("consent", &name);
        };
        let is_in_ignored = |path: &Path| path.ancestors().skip(1).any(|it| ignored.contains(it));
        if let Some(git) = path.ancestors().filter(|it| it.ends_with(".git")).last() {
            return [git.join("HEAD"), git.join("info/exclude")].iter().any(|it| it == path)
                && !is_in_ignored(git);
        }

        // What is ignored still counts when it comes or goes, or if it holds the rules themselves.
        let is_ignored_write = is_write && ignored.contains(path) && !is_ignore_file(&name);
        // A round that cannot place a file stages it every time, and must not set off the next.
        !(name.starts_with(TEMPORARY) || is_in_ignored(path) || is_ignored_write)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_events_that_could_change_a_round_count() {
        let ignored = ["target", "debug.log", ".stashignore", ".git"].map(PathBuf::from).into();
        let list = Watchlist { directories: Vec::new(), link: Some(("/folder".into(), ignored)) };
        let counts = |path, is_write| list.counts(&Path::new("/folder").join(path), is_write);
        let git = [".git/HEAD", ".git/info/exclude", "sub/.git/HEAD"];
        let others = [
            "a.md",
            "targets/a",
            ".stashignore",
            ".stash",
            "",
            "/s/docs/1.automerge",
            "/s/consent.json",
        ];
        for path in git.iter().chain(&others) {
            assert!(counts(*path, true), "{path}");
        }
        let git = [".git", ".git/index", ".git/HEAD.lock", ".git/logs/HEAD", "target/.git/HEAD"];
        let others = ["target/a/b.o", "debug.log", ".stash-tmp-link-1", "/s/index.sqlite"];
        for path in git.iter().chain(&others) {
            assert!(!counts(*path, true), "{path}");
        }
        assert!(counts("target", false) && !counts("target/a", false));
    }
}
