//! Small situations that break comparable tools, run through the engine.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use stash_engine::{Clock, Error};
use stash_testkit::github::{Edit, Fault};

use crate::rig::{REPOSITORY, Rig, many_files};

#[tokio::test]
async fn idle_syncs_are_one_request_each_and_no_commit() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("a.md", "a")]).await;
    let head = rig.repository().head();
    for (requests, machine) in (1..).zip([&a, &a, &b, &b]) {
        machine.sync().await.unwrap();
        assert_eq!((rig.github.requests(), rig.repository().head()), (requests, head.clone()));
    }
}

#[tokio::test]
async fn a_push_waits_out_a_limit_that_comes_midway_and_resumes() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[]).await;
    let files = many_files(550);
    a.import(&files);
    let (start, pause) = (rig.clock.now(), Duration::from_secs(200));
    rig.github.inject_after_writes(6, Fault::SecondaryLimit(pause));
    a.sync().await.unwrap();

    assert!(rig.clock.since(start) >= pause);
    // Twelve calls carry the 1,101 entries, and one was refused.
    assert_eq!(rig.take_count("graphql"), 13);
    let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
    rig.assert_settles([&a, &b], &files).await;
}

#[tokio::test]
async fn a_join_succeeds_and_pushes_nothing_while_the_head_keeps_moving() {
    let rig = Rig::start().await;
    rig.pair(&[("a.md", "a"), ("b.md", "b")]).await;
    let (repository, turn) = (rig.repository(), AtomicUsize::new(0));
    rig.github.before_each_request(move |_| {
        let text = turn.fetch_add(1, Ordering::Relaxed).to_string();
        repository.commit("Ada", [Edit::write("busy.md", text)]);
    });
    let c = rig.machine("c");
    c.join(REPOSITORY, false).await.unwrap();
    assert_eq!(rig.github.writes(), 0);
    assert_eq!(Vec::from_iter(c.texts().into_values()), ["a", "b"]);
}

#[tokio::test]
async fn a_push_whose_reply_is_lost_is_not_doubled() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("a.md", "one\n")]).await;
    let commits = rig.repository().messages().len();
    a.write("a.md", "one\ntwo\n");
    rig.github.inject_after_writes(0, Fault::ReplyLost);
    a.sync().await.unwrap();
    rig.assert_settles([&a, &b], &[("a.md", "one\ntwo\n")]).await;
    assert_eq!(rig.repository().messages().len(), commits + 1);
}

#[tokio::test]
async fn creating_a_stash_survives_a_failure_of_any_request() {
    for fault in [Fault::Unavailable, Fault::ReplyLost] {
        for passed in 0.. {
            let rig = Rig::start().await;
            rig.github.inject_after(passed, fault);
            rig.machine("a").create(REPOSITORY).await.unwrap();
            if rig.github.requests() <= passed {
                break;
            }
            let paths = Vec::from_iter(rig.repository().files().into_keys());
            assert_eq!(paths, [".stash/format", ".stash/structure.automerge"]);
            assert!(rig.repository().is_private());
        }
    }
}

#[tokio::test]
async fn a_stale_or_rewound_head_loses_nothing() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("a.md", "a")]).await;
    a.write("b.md", "b");
    a.sync().await.unwrap();
    rig.github.inject(Fault::StaleHead);
    rig.assert_settles([&a, &b], &[("a.md", "a"), ("b.md", "b")]).await;

    rig.repository().rewind(2);
    rig.assert_settles([&b, &a], &[("a.md", "a"), ("b.md", "b")]).await;
    assert_eq!(rig.repository().rendered().len(), 2);
}

#[tokio::test]
async fn an_empty_repository_works_with_any_default_branch() {
    for branch in ["main", "master"] {
        let rig = Rig::start().await;
        rig.github.create_repository(REPOSITORY).set_default_branch(branch);
        let refused = rig.machine("early").join(REPOSITORY, false).await;
        assert!(matches!(refused, Err(Error::RemoteEmpty(_))), "{refused:?}");

        let (a, b) = rig.pair(&[("a.md", "a")]).await;
        rig.assert_settles([&a, &b], &[("a.md", "a")]).await;
        assert_eq!(rig.repository().branches(), [branch]);
    }
}

#[tokio::test]
async fn a_join_gets_every_file_when_archives_ignore_them_all() {
    let rig = Rig::start().await;
    let mut files = many_files(12);
    files.push((".gitattributes".into(), "* export-ignore\n".into()));
    let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
    let (a, b) = rig.pair(&files).await;
    assert_eq!(b.texts().len(), 13);
    rig.assert_settles([&a, &b], &files).await;
}

#[tokio::test]
async fn a_workflow_syncs_and_is_not_rendered() {
    let rig = Rig::start().await;
    let files = [(".github/workflows/x.yml", "on: push"), ("a.md", "a")];
    let (a, b) = rig.pair(&files).await;
    rig.repository().commit("Ada", [Edit::write("a.md", "A")]);
    rig.assert_settles([&a, &b], &[files[0], ("a.md", "A")]).await;
    assert_eq!(Vec::from_iter(rig.repository().rendered().keys()), ["a.md"]);
}

#[tokio::test]
async fn a_deleted_file_leaves_the_repository_with_its_document() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("docs/a.md", "a")]).await;
    a.stash().remove(&"docs/a.md".parse().unwrap()).unwrap();
    rig.assert_settles([&a, &b], &[]).await;
    let paths = Vec::from_iter(rig.repository().files().into_keys());
    assert_eq!(paths, [".stash/format", ".stash/structure.automerge"]);
}

#[tokio::test]
async fn a_file_and_a_directory_of_one_name_both_reach_the_repository() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[]).await;
    a.write("a", "file");
    b.write("a/b", "nested");
    for machine in [&a, &b, &a] {
        machine.sync().await.unwrap();
    }
    let rendered = rig.repository().rendered().into_iter();
    assert!(rendered.map(|(path, text)| (path, String::from_utf8(text).unwrap())).eq(a.texts()));
    assert_eq!(a.texts().len(), 2);
}

#[tokio::test]
async fn a_damaged_blob_is_mended_by_a_replica_that_has_the_document() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("a.md", "a")]).await;
    a.write("a.md", "A");
    a.sync().await.unwrap();
    let document = rig.repository().files().into_keys().find(|path| path.contains("/docs/"));
    rig.repository().damage(&document.unwrap());

    let mut options = stash_engine::SyncOptions::default();
    options.verify = true;
    a.stash().sync(&options).await.unwrap();
    rig.assert_settles([&b, &a], &[("a.md", "A")]).await;
}

#[tokio::test]
async fn no_stale_file_stays_rendered_after_a_lagging_replica_replaces_a_damaged_structure() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[("back.md", "back")]).await;
    let rename = |from: &str, to: &str| {
        a.stash().rename(&from.parse().unwrap(), &to.parse().unwrap(), false).unwrap();
    };
    a.write("old.md", "moved");
    for path in ["deleted.md", "was-file", "was-directory/x"] {
        a.write(path, "deleted");
    }
    rename("back.md", "away.md");
    a.sync().await.unwrap();
    rename("old.md", "new.md");
    rename("away.md", "back.md");
    for path in ["deleted.md", "was-file", "was-directory"] {
        a.stash().remove_all(&path.parse().unwrap()).unwrap();
    }
    b.write("was-file/x", "b");
    b.write("was-directory", "b");

    rig.repository().damage(".stash/structure.automerge");
    let files =
        [("back.md", "back"), ("new.md", "moved"), ("was-directory", "b"), ("was-file/x", "b")];
    rig.assert_settles([&b, &a], &files).await;
    let rendered = files.map(|(path, text)| (path.to_owned(), text.into()));
    assert_eq!(rig.repository().rendered(), rendered.into());
}

#[tokio::test]
async fn a_persons_oversized_file_outlives_a_file_that_passed_through_its_path() {
    let rig = Rig::start().await;
    let (a, _) = rig.pair(&[("a.md", "a")]).await;
    let large = vec![0; stash_engine::MAX_FILE_SIZE as usize + 1];
    rig.repository().commit("Ada", [Edit::write("data/large", large)]);
    a.sync().await.unwrap();
    a.write("data/large", "small");
    a.stash().rename(&"data/large".parse().unwrap(), &"small".parse().unwrap(), false).unwrap();
    a.sync().await.unwrap();
    assert_eq!(
        Vec::from_iter(rig.repository().rendered().into_keys()),
        ["a.md", "data/large", "small"]
    );
}

#[tokio::test]
async fn a_repository_whose_head_has_no_files_takes_a_stash() {
    let rig = Rig::start().await;
    rig.github.create_repository(REPOSITORY).commit("Ada", []);
    let (a, b) = rig.pair(&[("a.md", "a")]).await;
    rig.assert_settles([&a, &b], &[("a.md", "a")]).await;
}
