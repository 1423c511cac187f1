//! What a sync costs, in requests and in bytes.

use stash_engine::provider::RemoteErrorKind::LostRace;
use stash_engine::provider::Store;

use super::spy::Traffic;
use super::{HOUR, World, files, kind, one, padded};

#[tokio::test]
async fn an_idle_sync_is_one_small_request_however_long_the_history() {
    let (world, _, _) = World::holding(&files(100)).await;
    world.churn(200, 0).await;
    let last = world.replica().head().await;

    let idle = world.replica();
    assert_eq!(idle.store.head(Some(&last)).await.unwrap(), Some(last));
    let traffic = idle.spy.take();
    assert_eq!(traffic.requests, 1);
    assert!(traffic.bytes < 10_000, "{traffic:?}");
}

/// The traffic of pushing one edit and of pulling it, each in a new process with an old cache.
async fn cost_of_one_edit(count: usize) -> (Traffic, Traffic) {
    let contents = files(count);
    let (world, writer, base) = World::holding(&contents).await;
    let reader = world.replica();
    let before = reader.store.list(&base).await.unwrap();
    let (writer, reader) = (world.replica_in(writer.cache), world.replica_in(reader.cache));

    let edit = one(contents.keys().next().unwrap(), "edited");
    assert_eq!(writer.store.head(Some(&base)).await.unwrap().as_ref(), Some(&base));
    writer.put(Some(&base), &edit).await.unwrap();

    let head = reader.store.head(Some(&base)).await.unwrap().unwrap();
    let mut changed = reader.store.list(&head).await.unwrap();
    changed.retain(|name, fingerprint| before[name] != *fingerprint);
    assert_eq!(reader.store.read(&head, &changed).await.unwrap(), edit);
    (writer.spy.take(), reader.spy.take())
}

#[tokio::test]
async fn one_edit_costs_about_the_same_among_fifty_times_the_files() {
    let (small, large) = (cost_of_one_edit(100).await, cost_of_one_edit(5000).await);
    println!("push and pull: {small:?} among 100 files, {large:?} among 5,000");
    for (small, large) in [(small.0, large.0), (small.1, large.1)] {
        assert!(large.bytes < 2 * small.bytes, "{small:?} grew to {large:?}");
        assert!(large.requests <= small.requests + 2, "{small:?} grew to {large:?}");
    }
}

#[tokio::test]
async fn hourly_edits_in_a_large_stash_do_not_each_pay_for_a_collection() {
    let (world, writer, mut last) = World::holding(&files(3000)).await;
    writer.spy.take();
    for edit in 0..20 {
        world.seconds.fetch_add(HOUR, std::sync::atomic::Ordering::Relaxed);
        last = writer.put(Some(&last), &one("edited", &edit.to_string())).await.unwrap();
        let traffic = writer.spy.take();
        assert!(traffic.bytes < 50_000, "{traffic:?}");
    }
}

#[tokio::test]
async fn collection_adds_little_to_the_requests_of_many_edits() {
    for count in [100, 10_000] {
        let (_world, writer, mut last) = World::holding(&files(count)).await;
        writer.spy.take();
        for edit in 0..100 {
            let edited = one("edited", &padded(&edit.to_string(), 100_000));
            last = writer.put(Some(&last), &edited).await.unwrap();
        }
        let traffic = writer.spy.take();
        println!("100 pushes of 100 KB among {count} files: {traffic:?}");
        assert!(traffic.requests < 1100, "{traffic:?}");
    }
}

#[tokio::test]
async fn a_large_publish_that_lost_a_race_does_not_upload_again() {
    let (world, writer, base) = World::holding(&files(0)).await;
    let rival = world.clone();
    writer.spy.before_put("objects", async move { rival.churn(1, 0).await });
    assert_eq!(kind(writer.put(Some(&base), &files(1000)).await), LostRace);

    let head = writer.head().await;
    writer.spy.take();
    writer.put(Some(&head), &files(1000)).await.unwrap();
    let traffic = writer.spy.take();
    assert!(traffic.requests < 15, "{traffic:?}");
    assert_eq!(world.contents().await, files(1000));
}
