//! Large and interrupted pushes, seen from the store.

use stash_engine::provider::RemoteErrorKind::{LostRace, Network};
use stash_repository::{Entry, Mode, ObjectId, Tree};
use stash_testkit::github::{Edit, Fault};

use crate::rig::{Rig, many_files};

const FILES: &[(&str, &str)] = &[("a.md", "a\n")];

#[tokio::test]
async fn a_large_push_ends_as_one_commit_whichever_request_fails() {
    let files = many_files(110);
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        // A ref, three uploads, a read, a commit, the move and the clean-up.
        for passed in 0..8 {
            let (rig, store, base) = Rig::with_files(FILES).await;
            let commits = rig.repository().messages().len();
            rig.github.inject_after(passed, fault);
            let batch = store.batch(&files);
            let first = store.publish(Some(&base), &batch).await;
            assert_eq!(first.is_ok(), passed == 7, "{fault:?} after {passed}");

            let store = rig.store("a");
            if store.head(Some(&base)).await.unwrap().unwrap() == base {
                store.publish(Some(&base), &batch).await.unwrap();
            }
            assert_eq!(rig.repository().rendered().len(), 111);
            assert_eq!(rig.repository().messages().len(), commits + 1);
            assert_eq!(rig.repository().branches(), ["main"], "{fault:?} after {passed}");
        }
    }
}

#[tokio::test]
async fn a_large_push_that_loses_a_race_uploads_nothing_twice() {
    let rivals = [Edit::write("d000/theirs.md", "x"), Edit::write(".github/workflows/ci.yml", "x")];
    for rival in rivals {
        let (rig, store, base) = Rig::with_files(FILES).await;
        let head = rig.repository().commit("Ada", [rival, Edit::delete("a.md")]);
        let batch = store.batch(&many_files(300));
        assert_eq!(store.publish(Some(&base), &batch).await.unwrap_err().kind(), LostRace);
        assert_eq!(rig.take_count("graphql"), 6);

        rig.store("a").publish(Some(&head), &batch).await.unwrap();
        assert_eq!(rig.take_count("graphql"), 0);
        let rendered = rig.repository().rendered();
        assert!(rendered.len() == 301 && !rendered.contains_key("a.md"));
        assert_eq!(rig.repository().branches(), ["main"]);
    }
}

#[tokio::test]
async fn a_resumed_push_publishes_its_own_batch_and_not_what_was_staged_before() {
    let (rig, store, base) = Rig::with_files(FILES).await;
    rig.github.inject_after_writes(4, Fault::Unavailable);
    store.publish(Some(&base), &store.batch(&many_files(150))).await.unwrap_err();

    let mut files = many_files(200).split_off(100);
    files[0].1 = "Changed".into();
    files.push(("d000".into(), "Now a file".into()));
    store.publish(Some(&base), &store.batch(&files)).await.unwrap();
    files.push(("a.md".into(), "a\n".into()));
    let expected = files.into_iter().map(|(path, text)| (path, text.into())).collect();
    assert_eq!(rig.repository().rendered(), expected);
    assert_eq!(rig.repository().files().len(), 2 * 102);
}

#[tokio::test]
async fn a_push_starts_over_if_someone_deletes_its_staging_branch() {
    let (rig, store, base) = Rig::with_files(FILES).await;
    let batch = store.batch(&many_files(150));
    rig.github.inject_after_writes(2, Fault::Unavailable);
    store.publish(Some(&base), &batch).await.unwrap_err();
    rig.repository().delete_branch(&rig.repository().branches()[1]);
    store.publish(Some(&base), &batch).await.unwrap();
    assert_eq!(rig.repository().rendered().len(), 151);
}

#[tokio::test]
async fn calls_shrink_until_github_finishes_them() {
    let (rig, store, base) = Rig::with_files(FILES).await;
    rig.github.time_out_commits_over(30);
    let batch = store.batch(&many_files(40));
    for _ in 0..2 {
        assert_eq!(rig.store("a").publish(Some(&base), &batch).await.unwrap_err().kind(), Network);
    }
    rig.store("a").publish(Some(&base), &batch).await.unwrap();
    assert_eq!(rig.repository().rendered().len(), 41);
}

#[tokio::test]
async fn a_file_gives_way_to_a_directory_and_back() {
    let (rig, store, mut head) = Rig::with_files(&[("a", "x")]).await;
    for (from, to) in [("a", "a/b"), ("a/b", "a")] {
        let mut batch = store.batch(&[(to, "x")]);
        batch.unrender = vec![from.into(), "never-there".into()];
        head = store.publish(Some(&head), &batch).await.unwrap();
        assert_eq!(Vec::from_iter(rig.repository().rendered().keys()), [to]);
    }
}

#[tokio::test]
async fn a_push_follows_a_change_of_the_default_branch() {
    for count in [1, 60] {
        let (rig, store, base) = Rig::with_files(FILES).await;
        rig.repository().set_default_branch("release/v1");
        rig.repository().delete_branch("main");
        let batch = store.batch(&many_files(count));
        assert_eq!(store.publish(Some(&base), &batch).await.unwrap_err().kind(), LostRace);
        let head = store.publish(Some(&base), &batch).await.unwrap();
        assert_eq!(rig.repository().head(), Some(head));
    }
}

#[tokio::test]
async fn a_small_push_adds_only_its_changes_to_the_cache_even_after_a_torn_write() {
    let (rig, store, head) = Rig::with_files(FILES).await;
    let mut head = store.publish(Some(&head), &store.batch(&many_files(200))).await.unwrap();
    let log = rig.folder("a").join("tree.jsonl");
    for text in ["1", "2"] {
        let torn = [std::fs::read(&log).unwrap(), b"\n{\"from\":\"12".to_vec()].concat();
        std::fs::write(&log, &torn).unwrap();
        rig.github.take_log();
        head = rig.store("a").publish(Some(&head), &store.batch(&[("a.md", text)])).await.unwrap();
        assert_eq!(rig.github.requests(), 1);
        let after = std::fs::read(&log).unwrap();
        assert!(after.starts_with(&torn) && after.len() < torn.len() + 500);
    }
}

#[tokio::test]
async fn the_fake_names_trees_as_git_does() {
    let (rig, ..) = Rig::with_files(&[("a.b", "1"), ("a/b", "2"), ("a0", "3")]).await;
    let entry = |bytes: &[u8]| Entry::new(Mode::File, ObjectId::of_blob(bytes), None);
    let tree: Tree = rig.repository().files().into_iter().map(|(p, b)| (p, entry(&b))).collect();
    assert_eq!(rig.repository().tree_id(), Some(tree.directory_ids()[""].to_string()));
}
