//! Listing and reading when GitHub's answers are capped, altered or cut short.

use std::time::Duration;

use stash_engine::provider::RemoteErrorKind::RateLimited;
use stash_testkit::github::{Edit, Fault};

use crate::rig::{Client, Rig, many_files};

/// A repository with this many files, published by the store `a`.
async fn filled(count: usize) -> (Rig, Client, String) {
    let files = many_files(count);
    Rig::with_files(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)))).await
}

#[tokio::test]
async fn more_changes_than_a_comparison_lists_all_arrive() {
    let (rig, store, _) = filled(1).await;
    let edits = many_files(350).into_iter().map(|(path, _)| Edit::write(path, "x"));
    rig.repository().commit("Ada", edits);
    assert_eq!(store.outside().await.changes.len(), 350);
}

#[tokio::test]
async fn a_truncated_tree_is_completed_without_fetching_what_is_known() {
    let (rig, store, first) = filled(500).await;
    rig.github.truncate_trees_at(750);
    let reader = rig.store("b");
    assert_eq!(reader.list(&first).await.unwrap(), store.list(&first).await.unwrap());
    // The root twice, then the three directories that the cut reached.
    assert_eq!(rig.take_count("git/trees"), 5);

    rig.github.truncate_trees_at(50);
    rig.repository().commit("Ada", [Edit::executable("d004/run", "x")]);
    assert_eq!(store.outside().await.changes.len(), 1);
    assert_eq!(rig.take_count("git/trees"), 4);
}

#[tokio::test]
async fn the_token_does_not_follow_an_archive_to_its_host() {
    let (rig, _, head) = filled(20).await;
    assert_eq!(rig.store("b").read_all(&head).await.len(), 20);
    let log = rig.github.take_log();
    let (archives, api): (Vec<_>, Vec<_>) =
        log.iter().partition(|e| e.path.starts_with("/archives"));
    assert!(archives.len() == 1 && !archives[0].authorized);
    assert!(api.iter().all(|exchange| exchange.authorized && !exchange.path.contains("blobs")));
}

#[tokio::test]
async fn members_that_gitattributes_alters_are_fetched_singly() {
    let (rig, store, first) = filled(20).await;
    let expected = store.read_all(&first).await;
    let head =
        rig.repository().commit("Ada", [Edit::write(".gitattributes", "*7.md.automerge eol=crlf")]);
    rig.github.take_log();
    assert_eq!(rig.store("b").read_all(&head).await, expected);
    assert_eq!(rig.take_count("blobs"), 2);
}

#[tokio::test]
async fn a_read_cut_short_keeps_what_it_has_and_then_reports_the_limit() {
    let (rig, store, head) = filled(3).await;
    let wanted = store.list(&head).await.unwrap();
    let pause = Duration::from_secs(90);
    rig.github.inject_after(2, Fault::SecondaryLimit(pause));
    assert_eq!(store.read(&head, &wanted).await.unwrap().len(), 2);
    assert_eq!(store.read(&head, &wanted).await.unwrap_err().kind(), RateLimited(Some(pause)));
    assert_eq!(rig.github.requests(), 3);
}

#[tokio::test]
async fn a_damaged_blob_is_withheld_until_it_is_put_again() {
    for count in [2, 60] {
        let (rig, store, head) = filled(count).await;
        rig.repository().damage(".stash/docs/d000-f00001.md.automerge");
        assert_eq!(store.read_all(&head).await.len(), count - 1);
        let head = store.publish(Some(&head), &store.batch(&many_files(count * 2))).await.unwrap();
        assert_eq!(store.read_all(&head).await.len(), count * 2);
    }
}
