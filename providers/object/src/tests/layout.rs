//! The stored bytes, which `docs/contributors/object-layout.md` specifies for other clients.

use serde_json::Value;

use super::{World, files, one};
use crate::pointer::Digest;

async fn text(world: &World, key: &str) -> String {
    String::from_utf8(world.bucket().get(key, 1 << 20).await.unwrap().unwrap()).unwrap()
}

fn pointer(bytes: &str) -> String {
    format!(r#"{{"sha256":"{}","epoch":0,"size":{}}}"#, Digest::of(bytes).as_str(), bytes.len())
}

#[tokio::test]
async fn a_first_push_writes_exactly_these_keys_and_bytes() {
    let (world, ..) = World::holding(&one("format", "1\n")).await;
    let leaf = format!(r#"{{"leaf":{{"format":{}}}}}"#, pointer("1\n"));
    let root = pointer(&leaf);
    let epoch = format!(r#"{{"number":0,"anchor":{root},"started":0,"written":0}}"#);

    let [manifest, marker] = world.keys("manifests").await.try_into().unwrap();
    assert_eq!(manifest, "manifests/00000000000000000001");
    assert_eq!(
        text(&world, &manifest).await,
        format!(r#"{{"format":1,"root":{root},"count":1,"epoch":{epoch}}}"#)
    );
    assert_eq!(marker.strip_prefix("manifests/stash-").unwrap().len(), 16);
    assert_eq!(world.keys("objects").await.len(), 2);
    for bytes in ["1\n", &leaf] {
        assert_eq!(text(&world, &format!("objects/{}.0", Digest::of(bytes).as_str())).await, bytes);
    }
}

#[tokio::test]
async fn a_branch_leads_to_a_name_by_the_digits_of_its_hash() {
    let (world, ..) = World::holding(&files(33)).await;
    let json = async |key: &str| text(&world, key).await.parse::<Value>().unwrap();
    let key = |pointer: &Value| format!("objects/{}.0", pointer["sha256"].as_str().unwrap());
    let root = json(&key(&json("manifests/00000000000000000001").await["root"])).await;
    for (name, bytes) in files(33) {
        let leaf = json(&key(&root["branch"][&Digest::of(&name).as_str()[..1]])).await;
        assert_eq!(text(&world, &key(&leaf["leaf"][&name])).await.into_bytes(), bytes);
    }
}
