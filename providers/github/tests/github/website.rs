//! Edits made on the website or with git are taken in exactly once.

use std::time::Duration;

use stash_engine::{Error, HistoryQuery, Remedy};
use stash_testkit::github::{Access, Edit, Fault};

use crate::machine::Machine;
use crate::rig::{REPOSITORY, Rig, many_files};

const A: (&str, &str) = ("a.md", "one\ntwo\n");
const B: (&str, &str) = ("b.md", "b\n");
const EDITED: (&str, &str) = ("a.md", "one\ntwo\nthree\n");

/// Who made each change to a file, newest first.
fn authors(machine: &Machine, path: &str) -> Vec<String> {
    let mut query = HistoryQuery::default();
    query.path = Some(path.parse().unwrap());
    let changes = machine.stash().history(&query).unwrap().changes;
    changes.into_iter().map(|change| change.author).collect()
}

#[tokio::test]
async fn a_change_is_taken_in_once_when_two_replicas_sync_at_once() {
    let changes: [(_, &[_]); 4] = [
        (Edit::write(EDITED.0, EDITED.1), &[EDITED, B]),
        (Edit::write("c.md", "c\n"), &[A, B, ("c.md", "c\n")]),
        (Edit::rename("a.md", "d/a.md"), &[B, ("d/a.md", A.1)]),
        (Edit::delete("a.md"), &[B]),
    ];
    for (edit, files) in changes {
        let rig = Rig::start().await;
        let (a, b) = rig.pair(&[A, B]).await;
        rig.repository().commit("Ada", [edit]);
        let commits = rig.repository().messages().len();
        tokio::try_join!(a.sync(), b.sync()).unwrap();
        rig.assert_settles([&a, &b], files).await;
        assert_eq!(rig.repository().messages().len(), commits + 1);
    }
}

#[tokio::test]
async fn an_edit_is_credited_to_its_author_and_merges_with_a_pending_one() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    a.write("a.md", "ONE\ntwo\n");
    rig.clock.advance(Duration::from_secs(60));
    rig.repository().commit("Ada", [Edit::write(EDITED.0, EDITED.1)]);
    rig.assert_settles([&a, &b], &[("a.md", "ONE\ntwo\nthree\n")]).await;
    assert_eq!(rig.repository().text("a.md").unwrap(), "ONE\ntwo\nthree\n");
    assert_eq!(authors(&b, "a.md").iter().filter(|author| *author == "Ada").count(), 1);
}

#[tokio::test]
async fn an_edit_is_taken_in_once_whichever_request_fails() {
    for fault in [Fault::Unavailable, Fault::ReplyLost, Fault::StaleHead] {
        for passed in 0..8 {
            let rig = Rig::start().await;
            let (a, b) = rig.pair(&[A]).await;
            rig.repository().commit("Ada", [Edit::write(EDITED.0, EDITED.1)]);
            rig.github.inject_after(passed, fault);
            for machine in [&a, &a, &b] {
                machine.sync().await.unwrap();
            }
            rig.github.clear_faults();
            rig.assert_settles([&a, &b], &[EDITED]).await;
        }
    }
}

#[tokio::test]
async fn a_read_only_replica_waits_for_another_to_take_an_edit_in() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    rig.github.set_token("reader", Access::ReadOnly);
    let b = b.with_setting("token", "reader");
    rig.repository().commit("Ada", [Edit::write(EDITED.0, EDITED.1)]);
    b.sync().await.unwrap();
    assert_eq!(b.texts()["a.md"], A.1);
    rig.assert_settles([&a, &b], &[EDITED]).await;
}

#[tokio::test]
async fn a_merge_brings_in_the_persons_edit_and_repeats_none_of_stashes() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A, B]).await;
    let aside =
        rig.repository().commit_aside(&["HEAD"], "Ada", "Edit", [Edit::write("b.md", "b\nc\n")]);
    a.write(EDITED.0, EDITED.1);
    a.sync().await.unwrap();
    rig.repository().pull_and_push(&aside, "Ada");
    rig.assert_settles([&b, &a], &[EDITED, ("b.md", "b\nc\n")]).await;
}

#[tokio::test]
async fn reverting_stashes_commit_undoes_its_edit() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    let before = rig.repository().files();
    a.write(EDITED.0, EDITED.1);
    a.sync().await.unwrap();
    rig.repository()
        .commit("Ada", before.into_iter().map(|(path, bytes)| Edit::write(path, bytes)));
    rig.assert_settles([&b, &a], &[A]).await;
}

#[tokio::test]
async fn edits_folded_into_stashes_commit_by_an_amend_are_taken_in() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A, B, ("c.md", "c\n")]).await;
    a.write(EDITED.0, EDITED.1);
    a.sync().await.unwrap();
    rig.clock.advance(Duration::from_secs(60));
    rig.repository().amend([Edit::write("b.md", "b\nc\n"), Edit::delete("c.md")]);
    rig.assert_settles([&a, &b], &[EDITED, ("b.md", "b\nc\n")]).await;
}

#[tokio::test]
async fn squashing_the_history_adds_no_copies_and_keeps_its_edits() {
    for files in [[A, B], [EDITED, B]] {
        let rig = Rig::start().await;
        let (a, b) = rig.pair(&[A, B]).await;
        let repository = rig.repository();
        let all = repository.files().into_iter().map(|(path, bytes)| Edit::write(path, bytes));
        let all = all.chain(files.map(|(path, text)| Edit::write(path, text)));
        repository.force_push(&repository.commit_aside(&[], "Ada", "Start again", all));
        rig.assert_settles([&a, &b], &files).await;
        assert_eq!(authors(&a, "b.md"), ["a"]);
    }
}

#[tokio::test]
async fn a_force_push_over_a_take_in_does_not_repeat_the_edit() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A, B]).await;
    let theirs = rig.repository().commit("Ada", [Edit::write(EDITED.0, EDITED.1)]);
    a.sync().await.unwrap();
    rig.repository().force_push(&theirs);
    rig.repository().commit("Ada", [Edit::write("b.md", "B\n")]);
    rig.assert_settles([&a, &b], &[EDITED, ("b.md", "B\n")]).await;
}

#[tokio::test]
async fn deleting_the_documents_on_the_website_loses_nothing() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A, B]).await;
    let before = rig.repository().files().into_keys().collect::<Vec<_>>();
    let documents = before.iter().filter(|path| path.starts_with(".stash/"));
    rig.repository().commit("Ada", documents.map(Edit::delete));
    rig.assert_settles([&a, &b], &[A, B]).await;
    assert_eq!(Vec::from_iter(rig.repository().files().into_keys()), before);
}

#[tokio::test]
async fn a_mass_deletion_pauses_the_sync() {
    let rig = Rig::start().await;
    let (a, _) = rig.pair(&[A, B]).await;
    rig.repository().commit("Ada", [Edit::delete("a.md"), Edit::delete("b.md")]);
    assert!(matches!(a.sync().await, Err(Error::MassDeletion { .. })));
    assert_eq!((a.texts().len(), rig.github.writes()), (2, 0));
}

#[tokio::test]
async fn a_repository_of_plain_files_is_refused_unless_it_is_adopted() {
    let rig = Rig::start().await;
    let repository = rig.github.create_repository(REPOSITORY);
    let files = many_files(150);
    repository.commit("Ada", files.iter().map(|(path, text)| Edit::write(path, &**text)));
    let unmanaged =
        [Edit::symlink("link", "run"), Edit::write(".github/workflows/ci.yml", "on: push")];
    repository.commit("Ada", unmanaged.into_iter().chain([Edit::executable("run", "x")]));
    let rendered = repository.rendered();

    let (a, b) = (rig.machine("a"), rig.machine("b"));
    for refused in [a.join(REPOSITORY, false).await, a.create(REPOSITORY).await] {
        assert!(matches!(refused.unwrap_err().remedy(), Some(Remedy::Adopt(_))));
    }
    assert_eq!((a.home().names().unwrap().len(), rig.github.writes()), (0, 0));

    a.join(REPOSITORY, true).await.unwrap();
    b.join(REPOSITORY, false).await.unwrap();
    let files = files.iter().map(|(path, text)| (&**path, &**text)).chain([("run", "x")]);
    rig.assert_settles([&a, &b], &Vec::from_iter(files)).await;
    assert_eq!(repository.rendered(), rendered);
    assert_eq!(["link", "run"].map(|path| repository.mode(path).unwrap()), ["120000", "100755"]);
}
