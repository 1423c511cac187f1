//! The tree against a plain map, and against nodes that Stash did not write.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use stash_engine::provider::RemoteErrorKind::Corrupt;
use stash_engine::provider::{Batch, Object, Objects, Store};

use super::{World, files, kind};
use crate::manifest::{Head, encode};
use crate::pointer::{Digest, Pointer};
use crate::tree::Node;

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_tree_agrees_with_a_map(batches in vec(btree_map(0..700, any::<Option<u8>>(), 0..400), 1..6)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let mut model = Objects::new();
            let (world, _, mut last) = World::holding(&model).await;
            let clear = (0..700).map(|name| (name, None)).collect();
            for changes in batches.into_iter().chain([clear]) {
                let (writer, mut batch) = (world.replica(), Batch::default());
                for (name, byte) in changes {
                    let name = name.to_string();
                    if let Some(byte) = byte {
                        batch.put.push(Object::new(&*writer.store, &name, vec![byte]));
                        model.insert(name, vec![byte]);
                    } else if model.remove(&name).is_some() {
                        batch.remove.push(name);
                    }
                }
                last = writer.store.publish(Some(&last), &batch).await.unwrap();
                assert_eq!(world.contents().await, model);
                assert_eq!(Head::parse(&last).unwrap().manifest.count, model.len() as u64);
            }
        });
    }
}

#[tokio::test]
async fn a_tree_that_would_unfold_without_end_is_refused() {
    let (world, reader, head) = World::holding(&files(0)).await;
    let mut head = Head::parse(&head).unwrap();
    for _ in 0..40 {
        let children = "0123456789abcdef".chars().map(|digit| (digit, head.manifest.root.clone()));
        let node = encode(&Node::Branch(children.collect())).unwrap();
        head.manifest.root =
            Pointer { sha256: Digest::of(&node), epoch: 0, size: node.len() as u64 };
        world.bucket().put(&head.manifest.root.key(), node.into()).await.unwrap();
    }
    assert_eq!(kind(reader.store.list(&encode(&head).unwrap()).await), Corrupt);
}

#[test]
fn a_pointer_cannot_name_a_key_outside_the_objects() {
    let pointer = |sha256: &str| {
        serde_json::from_value::<Pointer>(
            serde_json::json!({"sha256": sha256, "epoch": 0, "size": 1}),
        )
    };
    assert!(pointer(&"a".repeat(64)).is_ok());
    assert!(pointer(&format!("../{}", "a".repeat(61))).is_err());
}
