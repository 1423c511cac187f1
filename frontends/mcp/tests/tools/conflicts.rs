//! A conflict shows where an agent already looks, and the agent can settle it.

use serde_json::{Value, json};

use crate::client::Client;
use crate::machine::Machine;

const FILE: &str = "notes:p.json";

/// A client whose value has just lost to a person's, and the result of that write.
async fn overruled() -> (Machine, Client, Value) {
    let machine = Machine::local();
    machine.put("p.json", r#"{"v": 1}"#);
    let mut client = machine.client().await;
    assert_eq!(client.ok("stash_read", json!({ "path": FILE })).await.get("conflicts"), None);
    machine.put("p.json", r#"{"v": 2}"#);
    let written = client.write(FILE, r#"{"v": 3}"#).await;
    (machine, client, written)
}

#[tokio::test]
async fn a_writer_whose_value_is_not_in_the_file_is_told_and_so_is_a_reader() {
    let (_machine, mut client, written) = overruled().await;
    assert!(written["warning"].as_str().unwrap().contains("not in the file"), "{written}");
    let sides = &written["conflicts"][0]["sides"];
    assert_eq!(sides[0], json!({ "author": "ada", "text": "2", "current": true }));
    assert_eq!((&sides[1]["text"], &sides[1]["current"]), (&json!("3"), &json!(false)));
    let read = client.ok("stash_read", json!({ "path": FILE })).await;
    assert_eq!(read["conflicts"], written["conflicts"]);
}

#[tokio::test]
async fn a_side_is_kept_by_its_number_in_either_form() {
    for (keep, value) in [(json!(2), 3), (json!("2"), 3), (json!("current"), 2)] {
        let (machine, mut client, written) = overruled().await;
        let id = &written["conflicts"][0]["id"];
        let error = client.error("stash_resolve", json!({ "path": FILE, "keep": "mine" })).await;
        assert!(error.contains("a side's number"), "{error}");
        let result =
            client.ok("stash_resolve", json!({ "path": FILE, "id": id, "keep": keep })).await;
        assert_eq!((&result["resolved"], result.get("conflicts")), (&json!(1), None));
        assert_eq!(machine.text("p.json"), format!(r#"{{"v": {value}}}"#));
    }
}

#[tokio::test(start_paused = true)]
async fn a_conflict_that_the_calls_own_sync_brings_is_not_settled_unseen() {
    let (ada, bob) = Machine::pair().await;
    let (mut ours, mut theirs) = (ada.client().await, bob.client().await);
    ours.write(FILE, r#"{"v": 1}"#).await;
    theirs.read(FILE).await;
    theirs.write(FILE, r#"{"v": 2}"#).await;
    ada.put("p.json", r#"{"v": 3}"#);
    let keep = json!({ "path": FILE, "keep": 1 });
    let error = ours.error("stash_resolve", keep.clone()).await;
    assert!(error.contains("has changed since"), "{error}");
    assert!(ours.ok("stash_read", json!({ "path": FILE })).await["conflicts"].is_array());
    assert_eq!(ours.ok("stash_resolve", keep).await["resolved"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_side_that_was_edited_since_it_was_shown_is_not_dropped() {
    let (ada, bob) = Machine::pair().await;
    let (mut ours, mut theirs) = (ada.client().await, bob.client().await);
    ada.put("p.json", "1");
    theirs.write(FILE, "2").await;
    let shown = ours.ok("stash_read", json!({ "path": FILE })).await;
    let conflict = &shown["conflicts"][0];
    theirs.ok("stash_write", json!({ "path": FILE, "append": "0" })).await;
    let keep = json!({ "path": FILE, "id": conflict["id"], "keep": 2 });
    let error = ours.error("stash_resolve", keep.clone()).await;
    assert!(error.contains("has changed since"), "{error}");
    ours.read(FILE).await;
    assert_eq!(ours.ok("stash_resolve", keep).await["resolved"], 1);
}
