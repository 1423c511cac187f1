//! A writer that ends epochs as fast as it can starves no reader and no other writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stash_engine::provider::RemoteErrorKind::LostRace;
use stash_engine::provider::{Content, Listing, Objects, Push, RemoteResult, Store};

use super::{MIB, Replica, World, files, kind, one};
use crate::notices::PATIENCE;

/// Reads as the engine does: what it lacks of the newest revision. `meanwhile` runs after the
/// listing.
async fn pull(reader: &Replica, held: &mut Objects, meanwhile: impl Future) -> RemoteResult<()> {
    let (store, head) = (&reader.store, reader.head().await);
    let mut wanted: Listing = store.list(&head).await?;
    wanted.retain(|name, print| held.get(name).is_none_or(|it| !store.verify(it, print)));
    meanwhile.await;
    while !wanted.is_empty() {
        let some = store.read(&head, &wanted).await?;
        assert!(!some.is_empty(), "{:?} was taken for lost", wanted.keys());
        for (name, bytes) in some {
            assert!(store.verify(&bytes, &wanted.remove(&name).unwrap()));
            held.insert(name, bytes);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_reader_that_is_outrun_after_every_listing_finishes_at_its_second_attempt() {
    let (world, ..) = World::holding(&files(200)).await;
    world.flood(1).await;
    let (reader, mut held) = (world.replica(), Objects::new());
    assert_eq!(kind(pull(&reader, &mut held, world.flood(4)).await), LostRace);
    assert_eq!(held, files(200));
    pull(&reader, &mut held, world.flood(4)).await.unwrap();
    assert!(held.contains_key("churn"));
}

#[tokio::test]
async fn a_listing_that_is_outrun_keeps_every_node_that_it_could_get() {
    let (world, ..) = World::holding(&files(2000)).await;
    let (reader, rival) = (world.replica(), world.clone());
    world.flood(1).await;
    let head = reader.head().await;
    reader.spy.after_get("objects", async move { rival.flood(4).await });
    assert_eq!(kind(reader.store.list(&head).await), LostRace);
    assert!(reader.spy.take().requests > 200);

    assert_eq!(reader.store.list(&reader.head().await).await.unwrap().len(), 2001);
    assert!(reader.spy.take().requests < 25);
}

#[tokio::test]
async fn a_long_upload_is_neither_collected_nor_read_again_while_a_peer_floods() {
    let (world, writer, _) = World::holding(&files(0)).await;
    world.flood(3).await;
    let (mut push, readings) = (Push::default(), Arc::new(AtomicUsize::new(0)));
    for (name, bytes) in files(300) {
        let (size, readings) = (bytes.len() as u64, readings.clone());
        let read = move || Ok((readings.fetch_add(1, Relaxed), bytes.clone()).1);
        push.put.insert(name.clone(), Content::new(size, read).labelled(name));
    }
    let rival = world.clone();
    writer.spy.before_put("manifests/0", async move { rival.flood(6).await });
    assert_eq!(kind(writer.store.push(Some(&writer.head().await), &push).await), LostRace);

    readings.store(0, Relaxed);
    writer.store.push(Some(&writer.head().await), &push).await.unwrap();
    assert_eq!(readings.load(Relaxed), 0);
    assert_eq!(world.notices().await, 0);
    world.flood(3).await;
    assert_eq!(world.contents().await, files(300));
    assert!(world.bytes().await < 7 * MIB);
}

#[tokio::test]
async fn a_short_upload_on_a_slow_link_asks_for_time_at_its_second_attempt() {
    let (world, writer, _) = World::holding(&files(0)).await;
    let slow_attempt = async || {
        let rival = world.clone();
        writer.spy.before_put("objects", async move {
            rival.seconds.fetch_add(5, Relaxed);
            rival.flood(4).await;
        });
        assert_eq!(kind(writer.put(Some(&writer.head().await), &one("a", "slow")).await), LostRace);
        world.flood(4).await;
        world.key_of("slow").await.is_some()
    };
    assert_eq!([slow_attempt().await, slow_attempt().await], [false, true]);
}

#[tokio::test]
async fn the_notice_of_a_killed_uploader_lapses() {
    let (world, writer, base) = World::holding(&files(0)).await;
    let rival = world.clone();
    writer.spy.before_put("manifests/0", async move { rival.churn(1, 0).await });
    assert_eq!(kind(writer.put(Some(&base), &files(300)).await), LostRace);
    assert_eq!(world.notices().await, 1);

    world.churn(1, 10 * 60).await;
    world.flood(4).await;
    assert_eq!((world.notices().await, world.key_of("file 0").await), (0, None));
}

/// A remote, and a replica that has just lost as many races as it takes to ask for a turn.
async fn with_a_waiting_writer() -> (World, Replica) {
    let (world, slow, stale) = World::holding(&files(0)).await;
    world.churn(1, 0).await;
    for _ in 0..PATIENCE {
        assert_eq!(world.notices().await, 0);
        assert_eq!(kind(slow.put(Some(&stale), &one("a", "slow")).await), LostRace);
    }
    (world, slow)
}

#[tokio::test]
async fn a_writer_that_keeps_losing_is_let_go_first() {
    let (world, slow) = with_a_waiting_writer().await;
    let (fast, head) = (world.replica(), slow.head().await);
    assert_eq!(kind(fast.put(Some(&head), &one("b", "fast")).await), LostRace);
    let head = slow.put(Some(&head), &one("a", "slow")).await.unwrap();
    fast.put(Some(&head), &one("b", "fast")).await.unwrap();
    assert_eq!(world.notices().await, 0);
}

#[tokio::test]
async fn a_waiting_writer_that_was_killed_holds_nobody_up_for_long() {
    let (world, _) = with_a_waiting_writer().await;
    let other = world.replica();
    let head = other.head().await;
    for _ in 0..PATIENCE {
        assert_eq!(kind(other.put(Some(&head), &files(1)).await), LostRace);
    }
    other.put(Some(&head), &files(1)).await.unwrap();
    world.churn(1, 16).await;
    assert_eq!(world.notices().await, 0);
}

#[tokio::test]
async fn deleting_a_remote_takes_its_notices_too() {
    let (world, slow) = with_a_waiting_writer().await;
    slow.store.delete().await.unwrap();
    assert_eq!(world.keys("manifests").await, [""; 0]);
}
