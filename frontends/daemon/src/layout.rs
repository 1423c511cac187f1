//! All that the daemon knows of the engine's files: where to watch, and which events count.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use notify::EventKind;
use notify::RecursiveMode::{NonRecursive, Recursive};
use notify::event::ModifyKind;
use stash_engine::StashName;

use crate::watcher::Place;

/// Where stashes and their links come and go.
pub(crate) fn link_places(home: &Path, names: &[StashName]) -> Vec<Place> {
    // macOS allows few watches, but those inside a recursive one are free.
    let depth = if cfg!(target_os = "macos") { Recursive } else { NonRecursive };
    let stashes = names.iter().map(|name| (home.join(name.as_str()), NonRecursive));
    [(home.to_owned(), depth)].into_iter().chain(stashes).collect()
}

/// Whether an event in [`link_places`] could be the start or end of a stash or a link.
pub(crate) fn may_change_links(home: &Path, path: &Path) -> bool {
    path.parent() == Some(home) || path.ends_with("link.json") || path.ends_with("meta.json")
}

/// Where a stash and its linked folder change.
pub(crate) fn mirror_places(home: &Path, name: &StashName, folder: &Path) -> Vec<Place> {
    let stash = home.join(name.as_str());
    vec![(stash.join("docs"), NonRecursive), (stash, NonRecursive), (folder.to_owned(), Recursive)]
}

/// Whether an event in [`mirror_places`] could change what a round does. `ignored` is what the last
/// round left out, relative to the folder.
pub(crate) fn may_change_a_round(
    folder: &Path,
    ignored: &HashSet<PathBuf>,
    path: &Path,
    kind: EventKind,
) -> bool {
    let Ok(path) = path.strip_prefix(folder) else {
        return path.extension().is_some_and(|extension| extension == "automerge");
    };
    let is_in_ignored = |path: &Path| path.ancestors().skip(1).any(|it| ignored.contains(it));
    if let Some(git) = path.ancestors().filter(|it| it.ends_with(".git")).last() {
        let is_branch_or_rules = path == git.join("HEAD") || path == git.join("info/exclude");
        return is_branch_or_rules && !is_in_ignored(git);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A round that cannot place a file stages it every time, and must not set off the next.
    let is_staged = name.starts_with(".stash-tmp-");
    // What is ignored still counts when it comes or goes, or if it holds the rules themselves.
    let is_ignored_write = ignored.contains(path)
        && matches!(kind, EventKind::Modify(how) if !matches!(how, ModifyKind::Name(_)))
        && !matches!(&*name, ".gitignore" | ".stashignore");
    !(is_staged || is_in_ignored(path) || is_ignored_write)
}

#[cfg(test)]
mod tests {
    use notify::event::RemoveKind;

    use super::*;

    const WRITE: EventKind = EventKind::Modify(ModifyKind::Any);

    fn counts(path: &str, kind: EventKind) -> bool {
        let ignored = ["target", "debug.log", ".stashignore", ".git"].map(PathBuf::from).into();
        let folder = Path::new("/folder");
        may_change_a_round(folder, &ignored, &folder.join(path), kind)
    }

    #[test]
    fn only_events_that_could_change_a_round_count() {
        for path in ["a.md", "targets/a.md", ".github/a.yml", ".stashignore", ".stash", ""] {
            assert!(counts(path, WRITE), "{path}");
        }
        for path in ["target/a/b.o", "debug.log", ".stash-tmp-link-1", "/home/notes/index.sqlite"] {
            assert!(!counts(path, WRITE), "{path}");
        }
        assert!(counts("/home/notes/docs/1.automerge", WRITE));
        assert!(counts("target", EventKind::Remove(RemoveKind::Any)));
        assert!(!counts("target/a", EventKind::Remove(RemoveKind::Any)));
    }

    #[test]
    fn in_git_only_the_branch_and_the_ignore_rules_count() {
        for path in [".git/HEAD", ".git/info/exclude", "sub/.git/HEAD"] {
            assert!(counts(path, WRITE), "{path}");
        }
        for path in [".git", ".git/index", ".git/HEAD.lock", ".git/logs/HEAD", "target/.git/HEAD"] {
            assert!(!counts(path, WRITE), "{path}");
        }
    }
}
