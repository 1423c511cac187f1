//! What the store reports after each thing that people do with git.

use stash_engine::provider::{Outside, RemoteErrorKind};
use stash_testkit::github::Edit;

use crate::rig::{REPOSITORY, Rig};

const FILES: &[(&str, &str)] = &[("a.md", "a\n"), ("b.md", "b\n"), ("c.md", "c\n")];

/// Each change as `AUTHOR wrote PATH` or `AUTHOR removed PATH`.
fn told(outside: &Outside) -> Vec<String> {
    let changes = outside.changes.iter().map(|change| {
        let verb = if change.fingerprint.is_some() { "wrote" } else { "removed" };
        format!("{} {verb} {}", change.author, change.path)
    });
    changes.collect()
}

/// Requires one answer from the replica that published last and from one that has seen nothing.
async fn assert_outside(rig: &Rig, since: Option<&str>, changes: &[&str]) {
    for replica in ["a", "stranger"] {
        let outside = rig.store(replica).outside().await;
        assert_eq!(outside.since.as_deref(), since, "{replica}");
        assert_eq!(told(&outside), changes, "{replica}");
    }
}

#[tokio::test]
async fn each_file_is_credited_to_whoever_changed_it_last() {
    let (rig, _, head) = Rig::with_files(FILES).await;
    rig.repository().commit("Ada", [Edit::write("a.md", "1"), Edit::rename("b.md", "d/b.md")]);
    rig.repository().commit("Bob", [Edit::write("a.md", "2"), Edit::delete("c.md")]);
    let changes = ["Bob wrote a.md", "Ada removed b.md", "Bob removed c.md", "Ada wrote d/b.md"];
    assert_outside(&rig, Some(&head), &changes).await;
}

#[tokio::test]
async fn one_edit_on_the_website_is_found_without_listing_the_tree() {
    let (rig, ..) = Rig::with_files(FILES).await;
    rig.repository().commit("Ada", [Edit::write("a.md", "1")]);
    assert_eq!(told(&rig.store("a").outside().await), ["Ada wrote a.md"]);
    assert_eq!(rig.github.requests(), 2);
}

#[tokio::test]
async fn a_merge_by_git_pull_reports_only_the_persons_work() {
    let (rig, store, first) = Rig::with_files(FILES).await;
    let aside = rig.repository().commit_aside(&[&first], "Ada", "Edit", [Edit::write("a.md", "1")]);
    let second = store.publish(Some(&first), &store.batch(&[("b.md", "2")])).await.unwrap();
    rig.repository().pull_and_push(&aside, "Bob");
    assert_outside(&rig, Some(&second), &["Ada wrote a.md"]).await;
}

#[tokio::test]
async fn a_force_push_is_measured_from_the_stash_commit_that_it_kept() {
    let (rig, store, first) = Rig::with_files(FILES).await;
    store.publish(Some(&first), &store.batch(&[("b.md", "2")])).await.unwrap();
    rig.repository().rewind(1);
    assert_outside(&rig, Some(&first), &[]).await;

    store.publish(Some(&first), &store.batch(&[("b.md", "3")])).await.unwrap();
    rig.repository().rewind(1);
    rig.repository().commit("Ada", [Edit::write("a.md", "1")]);
    assert_outside(&rig, Some(&first), &["Ada wrote a.md"]).await;
}

#[tokio::test]
async fn reverting_a_stash_commit_is_an_edit() {
    let (rig, store, first) = Rig::with_files(FILES).await;
    let second = store.publish(Some(&first), &store.batch(&[("b.md", "2")])).await.unwrap();
    let undo =
        [Edit::write("b.md", "b\n"), Edit::write(".stash/docs/b.md.automerge", "document\nb\n")];
    let message = format!("Revert \"Update the stash\"\n\nThis reverts commit {second}.");
    rig.repository().force_push(&rig.repository().commit_aside(&[&second], "Ada", &message, undo));
    assert_outside(&rig, Some(&second), &["Ada wrote b.md"]).await;
}

#[tokio::test]
async fn a_commit_by_the_typescript_client_is_stashes_own() {
    let (rig, _, first) = Rig::with_files(FILES).await;
    let edits = [Edit::write("a.md", "1"), Edit::write(".stash/docs/a.md.automerge", "1")];
    let commit = rig.repository().commit_aside(&[&first], "Ada", "sync: update stash", edits);
    rig.repository().force_push(&commit);
    assert_outside(&rig, Some(&commit), &[]).await;
}

#[tokio::test]
async fn the_last_stash_commit_is_found_behind_hundreds_of_others() {
    let (rig, _, head) = Rig::with_files(FILES).await;
    for turn in 0..260 {
        rig.repository().commit("Ada", [Edit::write("a.md", format!("{turn}"))]);
    }
    assert_outside(&rig, Some(&head), &["Ada wrote a.md"]).await;
}

#[tokio::test]
async fn links_submodules_modes_and_workflows_are_no_edits_and_survive_a_push() {
    let (rig, store, first) = Rig::with_files(FILES).await;
    let head = rig.repository().commit(
        "Ada",
        [
            Edit::executable("a.md", "a\n"),
            Edit::symlink("b.md", "a.md"),
            Edit::submodule("vendor"),
            Edit::write(".github/workflows/ci.yml", "on: push"),
        ],
    );
    assert_outside(&rig, Some(&first), &[]).await;

    let files =
        [("a.md", "1"), ("b.md", "2"), ("vendor/x", "3"), (".github/workflows/ci.yml", "4")];
    let head = store.publish(Some(&head), &store.batch(&files)).await.unwrap();
    let modes = ["a.md", "b.md", "vendor"].map(|path| rig.repository().mode(path).unwrap());
    assert_eq!(modes, ["100755", "120000", "160000"]);
    let rendered = rig.repository().rendered();
    assert_eq!(rendered["a.md"], b"1");
    assert_eq!(rendered[".github/workflows/ci.yml"], b"on: push");
    assert_eq!(rig.store("stranger").read_all(&head).await.len(), 5);
}

#[tokio::test]
async fn a_first_commit_that_lands_on_a_persons_hides_nothing_of_theirs() {
    let rig = Rig::start().await;
    let repository = rig.github.create_repository(REPOSITORY);
    rig.github.before_each_request(move |request| {
        if request.starts_with("PUT") {
            repository.commit("owner", [Edit::write("README.md", "Mine")]);
        }
    });
    let store = rig.store("a");
    let error = store.publish(None, &store.batch(FILES)).await.unwrap_err();
    assert_eq!(error.kind(), RemoteErrorKind::LostRace);
    assert_outside(&rig, None, &["owner wrote README.md"]).await;
}
