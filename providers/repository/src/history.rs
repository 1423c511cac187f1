//! Tells Stash's commits from people's, and reports what people changed.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use stash_engine::provider::{Outside, OutsideChange};

use crate::{Changes, ObjectId, Tree, layout};

/// The last line of every commit that Stash makes. `git revert` quotes only a subject, so a
/// revert is a person's edit like any other.
const TRAILER: &str = "Synced-by: Stash";

/// The message of a commit that adds only [`layout::PLACEHOLDER`]. It lacks Stash's mark, since it
/// may land on top of someone's first push, whose files must still count as theirs.
pub const PLACEHOLDER_MESSAGE: &str = "Make room for a stash";

/// The whole message of the commits made by the TypeScript client.
const TYPESCRIPT_MESSAGE: &str = "sync: update stash";

/// Stash writes and commits in one step, and a host may read its clock for each.
const ONE_STEP: Duration = Duration::from_secs(2);

const MAX_SUBJECT_CHARS: usize = 200;

/// The message of a commit that publishes a batch: a subject, a blank line and a trailer.
pub fn message(summary: &str) -> String {
    let printable = summary.chars().map(|c| if c.is_control() { ' ' } else { c });
    let subject: String = printable.take(MAX_SUBJECT_CHARS).collect();
    let subject = if subject.trim().is_empty() { "Update the stash" } else { subject.trim() };
    format!("{subject}\n\n{TRAILER}")
}

/// What Stash needs to know of a commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    pub id: ObjectId,
    /// The commits it was made on.
    pub parents: Vec<ObjectId>,
    /// Its author's name.
    pub author: String,
    /// When it was written.
    pub time: SystemTime,
    /// When it was committed, which is later after an amend or a rebase.
    pub committed: SystemTime,
    /// Whether its message says that Stash made it.
    pub published: bool,
    /// Whether it is known, by more than its times, to have been amended or rebased.
    pub rewritten: bool,
    is_placeholder: bool,
}

impl Commit {
    /// A commit with this message, committed when it was written.
    pub fn new(
        id: ObjectId,
        parents: Vec<ObjectId>,
        message: &str,
        author: String,
        time: SystemTime,
    ) -> Self {
        let message = message.trim_end();
        let marked = message == TYPESCRIPT_MESSAGE || message.lines().next_back() == Some(TRAILER);
        let (published, is_placeholder) =
            (marked && parents.len() < 2, message == PLACEHOLDER_MESSAGE);
        Self {
            id,
            parents,
            author,
            time,
            committed: time,
            published,
            rewritten: false,
            is_placeholder,
        }
    }

    /// Whether it is just as Stash made it, so that its rendered files show its documents.
    pub fn is_pristine(&self) -> bool {
        let delay = self.committed.duration_since(self.time).unwrap_or_default();
        self.published && !self.rewritten && delay <= ONE_STEP
    }
}

/// The last commit that Stash made up to `head`, if it is among `commits`, and the commits that
/// people made since, newest first.
///
/// First parents would not do: after `git pull`, a merge's first parent is the person's own
/// commit, and Stash's latest work is on the other side.
pub fn last_published(head: ObjectId, commits: &[Commit]) -> (Option<&Commit>, Vec<&Commit>) {
    let by_id: HashMap<_, _> = commits.iter().map(|commit| (commit.id, commit)).collect();
    let ancestry = |mut pending: Vec<ObjectId>| {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            if let Some(&commit) = by_id.get(&id).filter(|_| seen.insert(id)) {
                pending.extend(&commit.parents);
                found.push(commit);
            }
        }
        (found, seen)
    };

    let (published, people): (Vec<_>, Vec<_>) =
        ancestry(vec![head]).0.into_iter().partition(|commit| commit.published);
    let (_, superseded) = ancestry(published.iter().flat_map(|c| c.parents.clone()).collect());
    let current = |commit: &&Commit| !superseded.contains(&commit.id);

    let mut since: Vec<_> = people.into_iter().filter(current).collect();
    since.sort_by_key(|commit| std::cmp::Reverse(commit.time));
    (published.into_iter().filter(current).max_by_key(|commit| commit.time), since)
}

/// What stands in for [`last_published`] when Stash's last commit is far back, or its message was
/// lost to a squash. `log` is the commits that changed [`layout::DIRECTORY`], newest first.
pub fn last_to_write_documents(log: &[Commit]) -> Option<&Commit> {
    let mut log = log.iter().filter(|commit| !commit.is_placeholder);
    log.clone().find(|commit| commit.published).or(log.next())
}

/// The commits to compare a head with, by [`edited_files`], to find all that people did after the
/// commit `since`. `None` stands for an empty tree.
pub fn baselines(since: Option<&Commit>) -> Vec<Option<ObjectId>> {
    match since {
        None => vec![None],
        Some(since) if since.is_pristine() => vec![Some(since.id)],
        // An amend or a squash can fold edits into the very commit that holds the documents. Only
        // the engine can tell which files those are, so it is given them all.
        Some(since) => {
            let commits = since.parents.iter().chain([&since.id]).copied();
            [None].into_iter().chain(commits.map(Some)).collect()
        }
    }
}

/// The rendered files whose content differs between two trees.
///
/// A change of mode is no edit, and a file that became a symlink or a submodule was not deleted.
pub fn edited_files(before: &Tree, after: &Tree) -> Changes {
    let mut changes = before.diff(after);
    changes.retain(|path, now| {
        let was = before.get(path).filter(|entry| entry.mode.is_file()).map(|entry| entry.id);
        let edited = match now {
            Some(now) => now.mode.is_file() && was != Some(now.id),
            None => was.is_some(),
        };
        edited && layout::is_rendered(path)
    });
    changes
}

/// Reports [`edited_files`] to the engine, crediting each to the commit that `blame` gives for it.
pub fn outside<'a>(
    since: Option<ObjectId>,
    edited: Changes,
    blame: impl Fn(&str) -> &'a Commit,
) -> Outside {
    let changes = edited.into_iter().map(|(path, entry)| {
        let commit = blame(&path);
        let fingerprint = entry.map(|entry| entry.id.to_string());
        let mut change = OutsideChange::new(path, fingerprint, &commit.author, commit.time);
        change.size = entry.and_then(|entry| entry.size);
        change
    });
    Outside::new(since.map(String::from), changes.collect())
}
