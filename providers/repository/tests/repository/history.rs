//! Stash's commits are told from people's, in any shape of history.

use std::time::{Duration, UNIX_EPOCH};

use stash_repository::Mode::{Executable, File, Symlink};
use stash_repository::{Commit, ObjectId, edited_files, last_published, message};

use crate::tree_of;

fn id(name: &str) -> ObjectId {
    ObjectId::of_blob(name.as_bytes())
}

/// A commit whose author is its name.
fn commit(name: &str, parents: &[&str], message: &str, seconds: u64) -> Commit {
    let parents = parents.iter().map(|parent| id(parent)).collect();
    Commit::new(id(name), parents, message, name.into(), UNIX_EPOCH + Duration::from_secs(seconds))
}

#[test]
fn only_stashes_own_messages_mark_a_commit() {
    let marked = |message: &str| commit("c", &["p"], message, 0).published;
    assert!(marked(&message("Ada edited a.md")));
    assert!(marked(&(message("") + "\n")));
    assert!(marked("sync: update stash"));
    assert!(!marked("Revert \"sync: update stash\"\n\nThis reverts commit 0123abc."));
    assert!(!marked(&format!("Squash\n\n{}\n\nAnd my own edit", message("x"))));
    assert!(!commit("merge", &["p", "q"], &message("x"), 0).published);
}

#[test]
fn a_summary_cannot_add_lines_or_escapes_to_a_message() {
    assert_eq!(message("a\n\nCo-authored-by: x\u{1b}"), "a  Co-authored-by: x\n\nSynced-by: Stash");
    assert_eq!(message(&"é".repeat(999)).lines().next().unwrap().chars().count(), 200);
}

#[test]
fn the_last_published_commit_is_found_behind_a_merge_whatever_the_dates() {
    let stash = message("x");
    let commits = [
        commit("first", &[], &stash, 90),
        commit("taken in", &["first"], "Edit", 80),
        commit("second", &["taken in"], &stash, 10),
        commit("aside", &["taken in"], "Edit", 20),
        commit("merge", &["aside", "second"], "Merge", 30),
        commit("unrelated", &["merge"], &stash, 99),
    ];
    let (published, people) = last_published(id("merge"), &commits);
    assert_eq!(published.unwrap().author, "second");
    assert_eq!(Vec::from_iter(people.iter().map(|commit| &commit.author)), ["merge", "aside"]);
}

#[test]
fn only_changes_to_the_content_of_rendered_files_are_edits() {
    let before =
        tree_of(&[("chmod", File), ("linked", File), ("unlinked", Symlink), ("gone", File)]);
    let after = tree_of(&[
        ("chmod", Executable),
        ("linked", Symlink),
        ("new", File),
        (".stash/format", File),
        (".github/workflows/ci.yml", File),
    ]);
    assert_eq!(Vec::from_iter(edited_files(&before, &after).keys()), ["gone", "new"]);
}
