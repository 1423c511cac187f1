//! Remotes that were damaged, rewound, emptied or deleted behind a replica's back.

use stash_engine::provider::RemoteErrorKind::{Corrupt, LostRace, Network, Rejected};
use stash_engine::provider::Store;

use super::{World, files, kind, one};
use crate::catalog::manifest_key;
use crate::manifest::Head;

#[tokio::test]
async fn a_lost_or_garbled_object_is_mended_by_putting_it_again() {
    for garbled in [None, Some("FILE 0"), Some("far longer than it was")] {
        let (world, writer, head) = World::holding(&files(2)).await;
        let key = world.key_of("file 0").await.unwrap();
        match garbled {
            Some(text) => world.bucket().put(&key, text.into()).await.unwrap(),
            None => world.bucket().remove(vec![key]).await.unwrap(),
        }
        let mut found = world.contents().await;
        found.retain(|name, bytes| files(2)[name] == *bytes);
        assert_eq!(found.into_values().collect::<Vec<_>>(), [b"file 1"]);

        writer.put(Some(&head), &files(1)).await.unwrap();
        assert_eq!(world.contents().await, files(2));
    }
}

#[tokio::test]
async fn a_lost_object_is_reported_as_lost_while_the_head_moves() {
    let (world, reader, head) = World::holding(&files(1)).await;
    world.bucket().remove(vec![world.key_of("file 0").await.unwrap()]).await.unwrap();
    world.churn(2, 0).await;
    assert_eq!(reader.fetch(&head).await.unwrap(), files(0));
}

#[tokio::test]
async fn a_damaged_tree_or_manifest_is_never_taken_for_an_empty_one_and_can_be_rebuilt() {
    for manifest in [false, true] {
        let (world, writer, head) = World::holding(&files(2)).await;
        let root = Head::parse(&head).unwrap().manifest.root.key();
        let key = if manifest { manifest_key(1) } else { root };
        world.bucket().put(&key, r#"{"leaf":{}}"#.into()).await.unwrap();

        let joiner = world.replica();
        let joined = async { joiner.fetch(&joiner.store.head(None).await?.unwrap()).await };
        let error = joined.await.unwrap_err();
        assert_eq!(error.kind(), Corrupt);
        assert!(error.to_string().contains(&key), "{error}");

        world.bucket().remove(vec![manifest_key(1)]).await.unwrap();
        assert_eq!(writer.store.head(Some(&head)).await.unwrap(), None);
        writer.put(None, &files(2)).await.unwrap();
        assert_eq!(world.contents().await, files(2));
    }
}

#[tokio::test]
async fn a_garbled_cache_is_ignored() {
    let (world, writer, head) = World::holding(&files(100)).await;
    for file in std::fs::read_dir(writer.cache.path().join("tree")).unwrap() {
        std::fs::write(file.unwrap().path(), r#"{"leaf":{}}"#).unwrap();
    }
    assert_eq!(world.replica_in(writer.cache).fetch(&head).await.unwrap(), files(100));
}

#[tokio::test]
async fn a_newer_layout_is_refused() {
    let (world, replica, _) = World::holding(&files(1)).await;
    world.bucket().put(&manifest_key(2), r#"{"format":2}"#.into()).await.unwrap();
    let error = replica.store.head(None).await.unwrap_err();
    assert_eq!(error.kind(), Rejected);
    assert!(error.to_string().contains("upgrade"), "{error}");
}

#[tokio::test]
async fn a_rewind_is_noticed_even_after_the_remote_has_reached_the_same_number() {
    let (world, writer, first) = World::holding(&one("a", "first")).await;
    let lost = writer.put(Some(&first), &one("a", "lost")).await.unwrap();
    world.bucket().remove(vec![manifest_key(2)]).await.unwrap();
    assert_eq!(writer.store.head(Some(&lost)).await.unwrap().as_ref(), Some(&first));
    assert_eq!(kind(writer.put(Some(&lost), &files(1)).await), LostRace);

    let other = world.replica().put(Some(&first), &one("a", "other")).await.unwrap();
    assert_eq!(writer.store.head(Some(&lost)).await.unwrap(), Some(other));
    assert_eq!(kind(writer.put(Some(&lost), &files(1)).await), LostRace);
}

#[tokio::test]
async fn uploads_that_a_rewind_took_are_sent_again() {
    let (world, writer, base) = World::holding(&files(0)).await;
    let backup = world.keys("objects").await;
    let rival = world.clone();
    writer.spy.before_put("objects", async move { rival.churn(1, 0).await });
    assert_eq!(kind(writer.put(Some(&base), &files(3)).await), LostRace);

    let mut since = world.keys("objects").await;
    since.retain(|key| !backup.contains(key));
    since.push(manifest_key(2));
    world.bucket().remove(since).await.unwrap();
    writer.put(Some(&base), &files(3)).await.unwrap();
    assert_eq!(world.contents().await, files(3));
}

#[tokio::test]
async fn a_manifest_that_lands_in_a_remote_made_again_is_withdrawn() {
    let (world, writer, base) = World::holding(&files(1)).await;
    let owner = world.replica();
    writer.spy.before_put("manifests/0", async move {
        owner.store.delete().await.unwrap();
        owner.store.create().await.unwrap();
    });
    assert_eq!(kind(writer.put(Some(&base), &files(2)).await), LostRace);
    assert_eq!(world.replica().store.head(None).await.unwrap(), None);
}

#[tokio::test]
async fn a_remote_deleted_during_the_test_of_conditional_writes_stays_deleted() {
    let (world, owner, base) = World::holding(&files(1)).await;
    let writer = world.replica();
    writer.spy.before_put("manifests/stash-", async move { owner.store.delete().await.unwrap() });
    assert_eq!(kind(writer.put(Some(&base), &files(2)).await), LostRace);
    assert!(!writer.store.exists().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn storage_that_hangs_is_given_up_on() {
    let (_world, writer, base) = World::holding(&files(1)).await;
    writer.spy.before_put("objects", std::future::pending());
    assert_eq!(kind(writer.put(Some(&base), &files(2)).await), Network);
}
