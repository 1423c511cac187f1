//! What people push from their clones is taken in exactly once.

use stash_engine::{HistoryQuery, MAX_FILE_SIZE, Remedy};

use crate::rig::{Checkout, Machine, Rig, assert_settles};

const A: (&str, &str) = ("a.md", "one\ntwo\n");
const B: (&str, &str) = ("b.md", "b\n");
const EDITED: (&str, &str) = ("a.md", "one\ntwo\nthree\n");

/// Who has changed a file, by name.
fn authors(machine: &Machine, path: &str) -> Vec<String> {
    let mut query = HistoryQuery::default();
    query.path = Some(path.parse().unwrap());
    let changes = machine.stash().history(&query).unwrap().changes;
    let mut authors: Vec<_> = changes.into_iter().map(|change| change.author).collect();
    authors.sort();
    authors
}

async fn assert_taken_in_once(change: fn(&Checkout), files: &[(&str, &str)]) {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A, B]).await;
    let ada = rig.clone_as("Ada");
    change(&ada);
    ada.commit_and_push();
    let commits = rig.commits();
    tokio::try_join!(a.sync(), b.sync()).unwrap();
    assert_settles([&a, &b], files).await;
    assert_eq!(rig.commits(), commits + 1);
    rig.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn an_edit_an_addition_a_move_and_a_deletion_are_each_taken_in_once() {
    assert_taken_in_once(|ada| ada.write(EDITED.0, EDITED.1), &[EDITED, B]).await;
    assert_taken_in_once(|ada| ada.write("d/c.md", "c\n"), &[A, B, ("d/c.md", "c\n")]).await;
    assert_taken_in_once(|ada| _ = ada.git(&["mv", "a.md", "z.md"]), &[B, ("z.md", A.1)]).await;
    assert_taken_in_once(|ada| _ = ada.git(&["rm", "a.md"]), &[B]).await;
}

#[tokio::test]
async fn each_edit_is_credited_to_its_author_and_merges_with_a_pending_one() {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A, B]).await;
    a.write("a.md", "ONE\ntwo\n");
    for (person, (path, text)) in [("Ada", EDITED), ("Grace", ("b.md", "B\n"))] {
        let checkout = rig.clone_as(person);
        checkout.write(path, text);
        checkout.commit_and_push();
    }
    assert_settles([&a, &b], &[("a.md", "ONE\ntwo\nthree\n"), ("b.md", "B\n")]).await;
    assert_eq!(rig.git(&["show", "HEAD:a.md"]), "ONE\ntwo\nthree");
    assert_eq!([authors(&b, "a.md")[0].clone(), authors(&b, "b.md")[0].clone()], ["Ada", "Grace"]);
}

#[tokio::test]
async fn a_merge_or_a_rebase_brings_in_the_persons_edit_and_repeats_none_of_stashes() {
    for way in ["--no-rebase", "--rebase"] {
        let rig = Rig::new();
        let (a, b) = rig.pair(&rig.key(), &[A, B]).await;
        let ada = rig.clone_as("Ada");
        ada.write("b.md", "b\nc\n");
        ada.commit();
        a.write(EDITED.0, EDITED.1);
        a.sync().await.unwrap();
        ada.git(&["pull", way, "--no-edit"]);
        ada.git(&["push"]);
        assert_settles([&b, &a], &[EDITED, ("b.md", "b\nc\n")]).await;
        assert_eq!(authors(&a, "b.md"), ["Ada", "a"]);
    }
}

#[tokio::test]
async fn edits_folded_into_stashes_commit_by_an_amend_are_taken_in() {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A, B]).await;
    let ada = rig.clone_as("Ada");
    ada.write(EDITED.0, EDITED.1);
    ada.git(&["commit", "--all", "--amend", "--no-edit"]);
    ada.git(&["push", "--force"]);
    assert_settles([&a, &b], &[EDITED, B]).await;
}

#[tokio::test]
async fn a_squashed_history_adds_no_copies_and_keeps_its_edits() {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A, B]).await;
    let ada = rig.clone_as("Ada");
    ada.git(&["checkout", "--orphan", "fresh"]);
    ada.write(EDITED.0, EDITED.1);
    ada.commit();
    ada.git(&["push", "--force", "origin", "HEAD:main"]);
    assert_settles([&a, &b], &[EDITED, B]).await;
    assert_eq!(authors(&a, "b.md"), ["a"]);
}

#[tokio::test]
async fn a_repository_of_plain_files_is_refused_unless_it_is_adopted() {
    let rig = Rig::new();
    rig.init("trunk");
    let ada = rig.clone_as("Ada");
    [A, B].iter().for_each(|(path, text)| ada.write(path, text));
    ada.git(&["add", "--chmod=+x", "a.md"]);
    ada.git(&["config", "core.fileMode", "false"]);
    ada.commit_and_push();

    let (a, b) = (rig.machine("a"), rig.machine("b"));
    for refused in [a.join(&rig.key(), false).await, a.create(&rig.key()).await] {
        assert!(matches!(refused.unwrap_err().remedy(), Some(Remedy::Adopt(_))));
    }
    assert_eq!(rig.commits(), 1);
    a.join(&rig.key(), true).await.unwrap();
    b.join(&rig.key(), false).await.unwrap();
    b.write(EDITED.0, EDITED.1);
    assert_settles([&a, &b], &[EDITED, B]).await;
    assert!(rig.git(&["ls-tree", "trunk", "a.md"]).starts_with("100755"));
}

#[tokio::test]
async fn a_file_that_a_stash_cannot_hold_is_named_and_never_overwritten_or_removed() {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A]).await;
    let ada = rig.clone_as("Ada");
    let oid = "0".repeat(64);
    ada.write(
        "a.md",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 9\n"),
    );
    ada.write("large", vec![0; MAX_FILE_SIZE as usize + 1]);
    ada.commit_and_push();
    let theirs = || rig.git(&["ls-tree", "HEAD", "a.md", "large"]);
    let before = theirs();
    a.sync().await.unwrap();

    let files = [EDITED, ("large", "small")];
    files.iter().for_each(|(path, text)| b.write(path, text));
    assert_settles([&b, &a], &files).await;
    assert_eq!(theirs(), before);
    files.iter().for_each(|(path, _)| b.stash().remove(&path.parse().unwrap()).unwrap());
    assert_settles([&b, &a], &[]).await;
    assert_eq!(theirs(), before);
    let problems = b.stash().status().unwrap().problems;
    assert_eq!(Vec::from_iter(problems.iter().map(|it| &*it.subject)), ["a.md", "large"]);
}
