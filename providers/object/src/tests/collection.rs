//! Old manifests and objects go, and neither slow readers nor slow writers suffer for it.

use stash_engine::provider::RemoteErrorKind::{LostRace, Network};
use stash_engine::provider::{Push, Store};

use super::{HOUR, MIB, WEEK, World, files, kind, one, padded};
use crate::catalog::manifest_key;
use crate::collect;
use crate::manifest::Head;
use crate::nodes::Nodes;

#[tokio::test]
async fn a_remote_stops_growing_under_endless_edits() {
    let (world, _, _) = World::holding(&files(40)).await;
    world.churn(300, HOUR).await;
    assert!(world.keys("manifests").await.len() <= 25);
    assert!(world.keys("objects").await.len() < 150);
    assert_eq!(world.contents().await, files(40));
}

#[tokio::test]
async fn edits_in_quick_succession_leave_little_garbage_whoever_makes_them() {
    for (count, is_fresh) in [(0, false), (0, true), (10_000, false)] {
        let (world, first, mut last) = World::holding(&files(count)).await;
        let (mut writers, before) = ([first, world.replica()], world.bytes().await);
        for edit in 0..70 {
            writers.reverse();
            if is_fresh {
                writers[0] = world.replica();
            }
            let text = padded(&edit.to_string(), 150_000);
            last = writers[0].put(Some(&last), &one("churn", &text)).await.unwrap();
            assert!(world.bytes().await - before < 7 * MIB, "edit {edit} among {count}");
        }
        assert_eq!(world.contents().await, files(count));
    }
}

#[tokio::test]
async fn a_replaced_attachment_keeps_one_old_copy_and_a_deleted_one_goes_with_the_next_push() {
    let (world, writer, mut last) = World::holding(&files(1)).await;
    world.flood(2).await;
    last = writer.store.head(Some(&last)).await.unwrap().unwrap();
    let mut old = "churn".to_owned();
    for version in 0..=8 {
        let (mut push, name) = (Push::default(), format!("photo {version}"));
        if version < 8 {
            push.put.insert(name.clone(), padded(&name, 3 * MIB).into_bytes().into());
        }
        push.remove.push(std::mem::replace(&mut old, name));
        last = writer.store.push(Some(&last), &push).await.unwrap().revision;
        assert!(version < 2 || world.bytes().await < 7 * MIB, "version {version}");
    }
    world.churn(1, 0).await;
    assert!(world.bytes().await < MIB);
    assert_eq!(world.contents().await, files(1));
}

#[tokio::test]
async fn a_collector_that_others_overtake_deletes_nothing_of_theirs() {
    let (world, writer, _) = World::holding(&one("a", "original")).await;
    world.flood(3).await;
    let (rival, head) = (world.clone(), writer.head().await);
    let ended = Head::parse(&head).unwrap().manifest.epoch;
    let slow = world.replica();
    slow.spy.after_get("objects", async move {
        rival.flood(4).await;
        writer.put(Some(&writer.head().await), &one("b", "original")).await.unwrap();
    });
    let bucket = crate::bucket::Bucket::new(slow.spy.clone(), "".into(), "test:remote".into());
    collect::garbage(&bucket, &Nodes::new(slow.cache.path()), &ended).await.unwrap();
    assert_eq!(world.contents().await.into_values().collect::<Vec<_>>(), [b"original"; 2]);
}

#[tokio::test]
async fn a_slow_reader_outlasts_many_small_publishes() {
    let (world, writer, _) = World::holding(&files(0)).await;
    world.churn(3, WEEK).await;
    let old = writer.put(Some(&writer.head().await), &one("a", "old")).await.unwrap();
    let contents = writer.fetch(&old).await.unwrap();
    writer.put(Some(&old), &one("a", "new")).await.unwrap();
    world.churn(1, WEEK).await;
    world.churn(100, 30).await;
    assert_eq!(world.replica().fetch(&old).await.unwrap(), contents);
}

#[tokio::test]
async fn a_reader_of_a_collected_revision_starts_again_and_reports_no_damage() {
    let (world, writer, old) = World::holding(&one("a", "old")).await;
    let listing = writer.store.list(&old).await.unwrap();
    let other = world.replica();
    other.put(Some(&old), &one("a", "new")).await.unwrap();
    world.churn(3, WEEK).await;
    assert_eq!(world.key_of("old").await, None);
    assert_eq!(kind(writer.store.read(&old, &listing).await), LostRace);
    assert_eq!(kind(world.replica().store.list(&old).await), LostRace);
}

#[tokio::test]
async fn a_writer_that_takes_a_freed_number_is_not_told_that_it_published() {
    let (world, writer, base) = World::holding(&one("a", "first")).await;
    let rival = world.clone();
    writer.spy.before_put("manifests/0", async move {
        rival.churn(40, 0).await;
        assert!(!rival.keys("manifests").await.contains(&manifest_key(2)));
    });
    assert_eq!(kind(writer.put(Some(&base), &one("a", "late")).await), Network);
    assert_eq!(world.contents().await, one("a", "first"));
}

#[tokio::test]
async fn a_publish_that_peers_build_on_at_once_is_still_confirmed() {
    let (world, _, base) = World::holding(&files(1)).await;
    world.churn(10, 0).await;
    let catalog = crate::catalog::Catalog::fetch(&world.bucket()).await.unwrap();
    let base = Head::parse(&base).unwrap();
    let published = crate::catalog::Outcome::Published(catalog.manifests[&2].clone());
    assert_eq!(catalog.outcome(&base.marker, Some(&base), 2), published);
}

#[tokio::test]
async fn uploads_from_a_lost_race_are_never_published_after_they_were_collected() {
    for (epochs, is_hasty) in (0..5).flat_map(|epochs| [(epochs, false), (epochs, true)]) {
        let (world, writer, _) = World::holding(&files(0)).await;
        world.churn(2, WEEK).await;
        let base = writer.head().await;
        let rival = world.clone();
        writer.spy.before_put("objects", async move { rival.churn(1, 0).await });
        assert_eq!(kind(writer.put(Some(&base), &files(3)).await), LostRace);

        if is_hasty {
            world.flood(epochs).await;
        } else {
            world.churn(epochs, WEEK).await;
        }
        let head = writer.head().await;
        let ended = Head::parse(&head).unwrap().manifest.epoch;
        writer.put(Some(&head), &files(3)).await.unwrap();
        collect::garbage(&world.bucket(), &Nodes::new(writer.cache.path()), &ended).await.unwrap();
        assert_eq!(world.contents().await, files(3), "after {epochs} epochs");
    }
}

#[tokio::test]
async fn a_slow_collector_spares_bytes_that_have_returned() {
    let (world, writer, first) = World::holding(&one("a", "original")).await;
    writer.put(Some(&first), &one("a", "changed")).await.unwrap();
    world.churn(2, WEEK).await;
    let head = writer.head().await;
    let ended = Head::parse(&head).unwrap().manifest.epoch;
    let garbage = world.key_of("original").await.unwrap();

    writer.put(Some(&head), &one("a", "original")).await.unwrap();
    collect::garbage(&world.bucket(), &Nodes::new(writer.cache.path()), &ended).await.unwrap();
    assert!(!world.keys("objects").await.contains(&garbage));
    assert_eq!(world.contents().await, one("a", "original"));
}

#[tokio::test]
async fn a_clock_that_was_years_ahead_does_not_halt_collection() {
    let (world, writer, first) = World::holding(&one("a", "old")).await;
    writer.put(Some(&first), &one("a", "new")).await.unwrap();
    world.churn(1, 500 * WEEK).await;
    world.seconds.store(0, std::sync::atomic::Ordering::Relaxed);
    world.churn(3, WEEK).await;
    assert_eq!(world.key_of("old").await, None);
}
