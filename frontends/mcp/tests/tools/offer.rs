//! What a server offers: its list of tools, and the limits it can be given.

use serde_json::json;
use stash_engine::{Session, SessionOptions};
use stash_mcp::Server;

use crate::client::Client;
use crate::machine::Machine;

#[tokio::test]
async fn the_list_of_tools_is_small_and_flat() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    let list = client.request("tools/list", json!({})).await;
    let text = list.to_string();
    assert!(text.len() < 12_000, "{} bytes", text.len());
    for unwelcome in ["$ref", "anyOf", "oneOf", "\"format\"", "\"type\":[", "outputSchema"] {
        assert!(!text.contains(unwelcome), "{unwelcome}");
    }
    insta::assert_snapshot!("tools", format!("{list:#}"));
    assert_eq!(client.greeting["serverInfo"]["name"], "stash");
    assert!(client.greeting["instructions"].as_str().unwrap().contains("stash_edit"));
}

#[tokio::test]
async fn a_read_only_server_hides_and_refuses_the_tools_that_write() {
    let machine = Machine::local();
    machine.put("a", "kept");
    let mut options = SessionOptions::default();
    options.read_only = true;
    let mut client = Client::of(Server::new(Session::new(machine.home.clone(), options))).await;

    let list = client.request("tools/list", json!({})).await;
    let names: Vec<_> = list["tools"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(
        names,
        ["stash_list", "stash_glob", "stash_search", "stash_grep", "stash_read", "stash_history"]
    );
    insta::assert_snapshot!("read_only_tools", format!("{list:#}"));
    let path = "notes:a";
    for (tool, arguments) in [
        ("stash_write", json!({ "path": path, "content": "" })),
        ("stash_edit", json!({ "path": path, "edits": [{ "old_text": "k", "new_text": "" }] })),
        ("stash_move", json!({ "from": path, "to": "notes:b" })),
        ("stash_delete", json!({ "path": path })),
        ("stash_restore", json!({ "path": path })),
    ] {
        assert!(client.error(tool, arguments).await.contains("read-only"), "{tool}");
    }
    assert_eq!(client.text(path).await, "kept");
}

#[tokio::test]
async fn a_confined_server_knows_of_no_other_stash() {
    let machine = Machine::local();
    machine.put("a", "private");
    let work = machine.home.create(&"work".parse().unwrap()).unwrap();
    let mut options = SessionOptions::default();
    options.stashes = Some([work.name().clone()].into());
    let mut client = Client::of(Server::new(Session::new(machine.home.clone(), options))).await;

    assert_eq!(client.ok("stash_list", json!({})).await["items"], json!(["work"]));
    let error = client.error("stash_read", json!({ "path": "notes:a" })).await;
    assert_eq!(error, "Stash not found: notes");
}
