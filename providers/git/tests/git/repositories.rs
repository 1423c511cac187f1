//! Branches, pushes, the life of a bare repository, and a cache in any state.

use std::fs;
use std::path::Path;

use stash_engine::provider::RemoteErrorKind::{LostRace, Rejected};

use crate::rig::{Rig, assert_settles, batch, files_under, git};

const A: (&str, &str) = ("a.md", "a\n");

#[tokio::test]
async fn the_default_branch_is_used_whatever_its_name_and_followed_when_it_changes() {
    let rig = Rig::new();
    rig.init("team/trunk");
    let (a, b) = rig.pair(&rig.key(), &[A]).await;
    assert_eq!(rig.git(&["branch", "--format=%(refname:short)"]), "team/trunk");

    rig.git(&["branch", "next"]);
    rig.git(&["symbolic-ref", "HEAD", "refs/heads/next"]);
    b.write("b.md", "b\n");
    assert_settles([&a, &b], &[A, ("b.md", "b\n")]).await;
    assert_eq!(rig.git(&["rev-list", "--count", "team/trunk..next"]), "1");
}

#[tokio::test]
async fn a_push_onto_a_branch_that_was_moved_back_is_a_lost_race() {
    let rig = Rig::new();
    let store = rig.store(&rig.location());
    store.create().await.unwrap();
    let first = store.publish(None, &batch(&*store, "1")).await.unwrap();
    let second = store.publish(Some(&first), &batch(&*store, "2")).await.unwrap();
    rig.git(&["update-ref", "HEAD", &first]);
    let error = store.publish(Some(&second), &batch(&*store, "3")).await.unwrap_err();
    assert_eq!((error.kind(), rig.git(&["rev-parse", "HEAD"])), (LostRace, first));
}

#[tokio::test]
async fn a_repository_with_a_checkout_is_not_pushed_into() {
    let rig = Rig::new();
    git(&rig.path(""), &["init", "work"]);
    let store = rig.store(rig.path("work").to_str().unwrap());
    let error = store.publish(None, &batch(&*store, "1")).await.unwrap_err();
    assert!(error.kind() == Rejected && error.to_string().contains("bare"), "{error}");
}

#[tokio::test]
async fn create_leaves_a_folder_with_files_alone() {
    let rig = Rig::new();
    fs::create_dir(rig.location()).unwrap();
    fs::write(rig.path("notes.git/mine.txt"), "mine").unwrap();
    assert_eq!(rig.store(&rig.location()).create().await.unwrap_err().kind(), Rejected);
    assert_eq!(files_under(&rig.path("notes.git")).len(), 1);
}

#[tokio::test]
async fn delete_keeps_whatever_is_more_than_a_stash() {
    let cases: [fn(&Rig) -> &'static str; 6] = [
        |rig| fs::write(rig.path("notes.git/mine.txt"), "mine").map(|()| "notes.git").unwrap(),
        |rig| (rig.git(&["branch", "mine"]), "notes.git").1,
        |rig| (rig.clone_as("Ada"), "Ada").1,
        |rig| (fs::remove_file(rig.clone_as("Ada").0.join(".git/index")), "Ada/.git").1,
        // Git finds `notes.git` under this name too.
        |rig| fs::create_dir(rig.path("notes")).map(|()| "notes").unwrap(),
        |rig| {
            let ada = rig.clone_as("Ada");
            ada.git(&["checkout", "--orphan", "fresh"]);
            ada.commit();
            ada.git(&["push", "--force", "origin", "HEAD:main"]);
            "notes.git"
        },
    ];
    for (index, prepare) in cases.into_iter().enumerate() {
        let rig = Rig::new();
        let store = rig.store(&rig.location());
        store.create().await.unwrap();
        store.publish(None, &batch(&*store, "1")).await.unwrap();
        let path = rig.path(prepare(&rig));
        let before = files_under(&path);
        let error = rig.store(path.to_str().unwrap()).delete().await.unwrap_err();
        assert_eq!((error.kind(), files_under(&path)), (Rejected, before), "{index}: {error}");
    }
}

/// Replaces each file whose name ends thus. Git makes packs read-only.
fn spoil(folder: &Path, ending: &str, change: fn(&mut Vec<u8>)) {
    let mut paths = files_under(folder);
    paths.retain(|path| path.to_str().unwrap().ends_with(ending));
    assert!(!paths.is_empty(), "{ending}");
    for path in paths {
        let mut bytes = fs::read(&path).unwrap();
        change(&mut bytes);
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
    }
}

#[tokio::test]
async fn a_cache_that_was_left_half_written_mends_itself() {
    let cases: [fn(&Path); 7] = [
        |cache| fs::write(cache.join("repository.git/refs/stash/latest.lock"), "").unwrap(),
        |cache| fs::remove_dir_all(cache.join("repository.git/objects")).unwrap(),
        |cache| spoil(cache, "HEAD", Vec::clear),
        |cache| spoil(cache, "latest", Vec::clear),
        |cache| spoil(cache, ".idx", Vec::clear),
        |cache| spoil(cache, ".pack", |bytes| bytes.truncate(bytes.len() / 2)),
        |cache| spoil(cache, ".pack", |bytes| bytes[20..60].fill(0)),
    ];
    for damage in cases {
        let (rig, elsewhere) = (Rig::new(), Rig::new());
        let (store, peer) = (rig.store(&rig.location()), elsewhere.store(&rig.location()));
        store.create().await.unwrap();
        let first = store.publish(None, &batch(&*store, "1")).await.unwrap();
        damage(&rig.path("cache"));
        let second = store.publish(Some(&first), &batch(&*store, "2")).await.unwrap();
        let third = peer.publish(Some(&second), &batch(&*peer, "3")).await.unwrap();
        damage(&rig.path("cache"));
        let objects = store.read(&third, &store.list(&third).await.unwrap()).await.unwrap();
        assert_eq!(objects["structure.automerge"], b"3");
    }
}

#[tokio::test]
async fn the_cache_does_not_gain_a_pack_for_every_push() {
    let rig = Rig::new();
    let (store, mut last) = (rig.store(&rig.location()), None);
    store.create().await.unwrap();
    for turn in 0..40 {
        last =
            Some(store.publish(last.as_ref(), &batch(&*store, &turn.to_string())).await.unwrap());
    }
    let files = files_under(&rig.path("cache"));
    let packs = files.iter().filter(|path| path.extension().is_some_and(|it| it == "pack")).count();
    assert!((1..16).contains(&packs), "{packs}");
}
