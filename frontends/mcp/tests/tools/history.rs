//! Seeing who did what, and undoing it.

use serde_json::{Value, json};
use stash_mcp::Server;

use crate::client::Client;
use crate::machine::Machine;

fn column(history: &Value, field: &str) -> Value {
    history["changes"].as_array().unwrap().iter().map(|change| change[field].clone()).collect()
}

#[tokio::test]
async fn changes_are_credited_to_the_person_and_client_or_to_a_given_author() {
    let machine = Machine::local();
    machine.put("a", "1");
    machine.client().await.append("notes:a", "2").await;
    let mut named =
        Client::of(Server::new(machine.session()).with_author(Some("eve".into()))).await;
    named.ok("stash_move", json!({ "from": "notes:a", "to": "notes:b" })).await;

    let history = named.ok("stash_history", json!({ "path": "notes:b" })).await;
    assert_eq!(column(&history, "kind"), json!(["moved", "edited", "created"]));
    assert_eq!(column(&history, "author"), json!(["eve", "ada (robot)", "ada"]));
    assert_eq!(history["changes"][0]["from"], "a");
    history["changes"][0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[tokio::test]
async fn a_cursor_gives_only_what_arrived_since() {
    let (ada, bob) = Machine::pair().await;
    let mut client = ada.client().await;
    bob.put("early", "made before the cursor, synced after it");
    client.write("notes:a", "1").await;
    let first = client.ok("stash_history", json!({ "path": "notes:" })).await;
    bob.sync().await;

    let since = |history: &Value| json!({ "path": "notes:", "since": history["cursor"] });
    let second = client.ok("stash_history", since(&first)).await;
    assert_eq!(column(&second, "path"), json!(["early"]));
    assert_eq!(client.ok("stash_history", since(&second)).await["changes"], json!([]));
}

#[tokio::test]
async fn a_wrecked_and_deleted_file_can_be_read_and_restored() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    client.write("notes:a", "precious").await;
    client.write("notes:a", "oops").await;
    client.ok("stash_delete", json!({ "path": "notes:a" })).await;

    let history = client.ok("stash_history", json!({ "path": "notes:a" })).await;
    let first = json!({ "path": "notes:a", "version": history["changes"][2]["version"] });
    assert_eq!(client.ok("stash_read", first.clone()).await["content"], "precious");
    client.ok("stash_restore", json!({ "path": "notes:a" })).await;
    assert_eq!(machine.text("a"), "oops");
    let restored = client.ok("stash_restore", first).await;
    let expected = json!({ "content": "precious", "version": restored["version"] });
    assert_eq!(client.read("notes:a").await, expected);
}

#[tokio::test]
async fn overlapping_edits_are_listed_on_both_sides_until_the_line_is_mended() {
    let (ada, bob) = Machine::pair().await;
    let (mut adas, mut bobs) = (ada.client().await, bob.client().await);
    adas.write("notes:d/a", "price: 100\n").await;
    adas.write("notes:d/ab", "unrelated").await;
    bob.sync().await;
    bob.put("d/a", "price: 150\n");
    adas.edit("notes:d/a", "100", "200").await;

    for client in [&mut bobs, &mut adas] {
        let history = client.ok("stash_history", json!({ "path": "notes:d" })).await;
        let conflict = &history["conflicts"][0];
        let found = json!([conflict["path"], conflict["kind"], conflict["line"]]);
        assert_eq!(found, json!(["d/a", "overlap", 1]));
        let sides = conflict["sides"].as_array().unwrap();
        assert!(sides.contains(&json!({ "author": "bob", "text": "price: 150", "current": true })));
        assert!(
            sides.contains(
                &json!({ "author": "ada (robot)", "text": "price: 200", "current": true })
            )
        );
        let other = client.ok("stash_history", json!({ "path": "notes:d/ab" })).await;
        assert_eq!(other["conflicts"], json!([]));
    }
    adas.read("notes:d/a").await;
    adas.write("notes:d/a", "price: 175\n").await;
    assert_eq!(bobs.ok("stash_history", json!({ "path": "notes:" })).await["conflicts"], json!([]));
}

#[tokio::test]
async fn the_history_of_a_path_says_where_its_files_went() {
    let machine = Machine::local();
    machine.put("in/a", "1");
    machine.put("inner/b", "2");
    let mut client = machine.client().await;
    client.ok("stash_move", json!({ "from": "notes:in/a", "to": "notes:out/a" })).await;
    client.ok("stash_move", json!({ "from": "notes:inner/b", "to": "notes:out/b" })).await;
    client.append("notes:out/a", "elsewhere").await;
    for path in ["notes:in/a", "notes:in/"] {
        let history = client.ok("stash_history", json!({ "path": path })).await;
        assert_eq!(column(&history, "from"), json!(["in/a"]));
        assert_eq!(column(&history, "path"), json!(["out/a"]));
    }
    let error = client.error("stash_history", json!({ "path": "notes:i" })).await;
    assert_eq!(error, "File not found: i");
}

#[tokio::test]
async fn a_limit_shortens_the_page_and_keeps_the_cursor() {
    let machine = Machine::local();
    machine.put("a", "1");
    machine.put("b", "2");
    let mut client = machine.client().await;
    let all = client.ok("stash_history", json!({ "path": "notes:" })).await;
    for (limit, paths, next) in
        [(0, json!([]), Some(0)), (1, json!(["b"]), Some(1)), (2, json!(["b", "a"]), None)]
    {
        let page = client.ok("stash_history", json!({ "path": "notes:", "limit": limit })).await;
        assert_eq!((column(&page, "path"), page["next_offset"].as_u64()), (paths, next));
        assert_eq!(page["cursor"], all["cursor"]);
    }
}
