//! Freeing the space of deleted and replaced files.

use std::sync::Arc;
use std::time::Duration;

use stash_engine::{Clock, Pruned};
use stash_testkit::simulation::SimulatedClock;

use crate::peer::{Peer, files, notes, options, pair, path, settle};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn paths(pruned: &Pruned) -> Vec<&str> {
    pruned.files.iter().map(|(path, _)| path.as_str()).collect()
}

fn photo(seed: u64) -> Vec<u8> {
    (0..50_000u64)
        .flat_map(|n| ((n + seed).wrapping_pow(9) >> 7).to_le_bytes())
        .chain([0xff])
        .collect()
}

#[tokio::test]
async fn only_what_was_deleted_or_replaced_long_enough_ago_is_freed() {
    let (clock, mut options) = (Arc::new(SimulatedClock::default()), options("A"));
    options.clock = clock.clone();
    let a = Peer::open(options, |home| home.create(&notes()).unwrap());
    ["old", "recent", "back"].iter().for_each(|name| drop(a.write(name, name.repeat(50_000))));
    a.write("photo", photo(1));
    a.write("photo", photo(2));
    ["old", "back"].iter().for_each(|name| a.remove(name));
    clock.sleep(DAY * 100).await;
    let replaced = a.version("photo");
    a.write("photo", photo(3));
    a.remove("recent");
    a.stash.restore(&path("back"), None).unwrap();

    let (before, preview) =
        (a.stash.status().unwrap().disk, a.stash.preview_prune(DAY * 90).unwrap());
    assert_eq!(
        (paths(&preview), a.stash.status().unwrap().disk.deleted),
        (vec!["old", "photo"], before.deleted)
    );
    assert_eq!(a.stash.prune(DAY * 90).unwrap(), preview);
    let (freed, after) =
        (preview.files.iter().map(|it| it.1).sum::<u64>(), a.stash.status().unwrap().disk);
    assert!(
        freed > 500_000 && after.deleted == before.deleted - freed,
        "{freed} {before:?} {after:?}"
    );
    assert!(after.total < before.total - 400_000, "{before:?} {after:?}");

    let refusal = a.stash.restore(&path("old"), None).unwrap_err().to_string();
    assert!(refusal.contains("pruned"), "{refusal}");
    assert!(a.stash.read_at(&path("photo"), &replaced).unwrap().content == photo(2));
    a.stash.restore(&path("recent"), None).unwrap();
    assert_eq!(a.stash.list(None).unwrap(), ["back", "photo", "recent"]);
    assert_eq!(a.reopened().stash.check().unwrap(), []);
}

#[tokio::test]
async fn nothing_is_freed_until_the_remote_has_its_deletion() {
    let (a, b) = pair(&[("sent", "1"), ("kept", "2")]).await;
    a.write("never sent", "3");
    ["sent", "never sent"].iter().for_each(|name| a.remove(name));
    let early = a.stash.prune(Duration::ZERO).unwrap();
    assert_eq!((paths(&early), early.unsynced), (vec![], 2));
    a.sync().await;
    assert_eq!(paths(&a.stash.prune(Duration::ZERO).unwrap()), ["never sent", "sent"]);
    assert_eq!(settle(&[&a, &b]).await, files(&[("kept", "2")]));
    assert_eq!((a.stash.status().unwrap().disk.deleted, a.stash.check().unwrap()), (0, vec![]));
}

#[tokio::test]
async fn an_edit_or_a_restore_elsewhere_brings_a_pruned_file_back_whole() {
    let (a, b) = pair(&[("edited", "one\n"), ("restored", "two\n")]).await;
    b.append("edited", "offline\n");
    ["edited", "restored"].iter().for_each(|name| a.remove(name));
    a.sync().await;
    assert_eq!(a.stash.prune(Duration::ZERO).unwrap().files.len(), 2);
    b.sync().await;
    b.stash.restore(&path("restored"), None).unwrap();
    let expected = files(&[("edited", "one\noffline\n"), ("restored", "two\n")]);
    assert_eq!(settle(&[&a, &b]).await, expected);
}
