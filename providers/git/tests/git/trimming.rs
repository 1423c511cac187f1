//! The cache drops old history, and nothing that people push is missed or repeated for it.

use stash_engine::Edit;

use crate::rig::{Machine, Rig, assert_settles, files_under};

const MIB: usize = 1 << 20;
const A: (&str, &str) = ("a.md", "one\n");

fn cache_size(rig: &Rig, machine: &str) -> usize {
    let files = files_under(&rig.path(machine).join("notes/cache"));
    files.iter().map(|file| file.metadata().unwrap().len() as usize).sum()
}

/// Has `a` push an attachment of 9 MiB and delete it, which leaves more history than is kept.
async fn age(a: &Machine, b: &Machine) {
    let (path, mut bytes) = ("photo.jpg".parse().unwrap(), vec![0; 9 * MIB]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    a.stash().write(&path, &Edit::Content(bytes)).unwrap();
    a.sync().await.unwrap();
    a.stash().remove(&path).unwrap();
    a.sync().await.unwrap();
    b.sync().await.unwrap();
}

#[tokio::test]
async fn a_trimmed_cache_is_small_and_follows_pushes_merges_and_rewinds() {
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[A]).await;
    let (ada, early) = (rig.clone_as("Ada"), rig.git(&["rev-parse", "HEAD"]));
    ada.write("old.md", "from an old branch\n");
    ada.commit();
    let grace = rig.clone_as("Grace");
    grace.write("a.md", "one\ntwo\n");
    grace.commit_and_push();
    a.sync().await.unwrap();
    age(&a, &b).await;
    assert!(cache_size(&rig, "a") < MIB && cache_size(&rig, "b") < MIB);

    grace.git(&["pull"]);
    grace.write("a.md", "one\ntwo\nthree\n");
    grace.commit_and_push();
    b.write("b.md", "b\n");
    let mut files = vec![("a.md", "one\ntwo\nthree\n"), ("b.md", "b\n")];
    assert_settles([&b, &a], &files).await;

    ada.git(&["pull", "--no-rebase", "--no-edit"]);
    ada.git(&["push"]);
    files.push(("old.md", "from an old branch\n"));
    assert_settles([&a, &b], &files).await;
    assert!(cache_size(&rig, "a") < MIB && cache_size(&rig, "b") < MIB);

    rig.git(&["update-ref", "HEAD", &early]);
    assert_settles([&b, &a], &files).await;
    assert_eq!(rig.git(&["show", "HEAD:old.md"]), "from an old branch");
    rig.git(&["fsck", "--strict"]);
}
