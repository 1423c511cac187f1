//! Tool calls over HTTP: who makes them, and in which protocol.

use std::net::{Ipv6Addr, TcpListener};

use serde_json::{Value, json};

use crate::rig::{Rig, message};

#[tokio::test]
async fn changes_are_credited_to_the_header_or_else_to_the_client() {
    let rig = Rig::start(&[]).await;
    let append = json!({ "path": "notes:a", "append": "x" });
    rig.call(&[], "stash_write", append.clone()).await;
    rig.call(&[("X-Stash-Author", "Zoë")], "stash_write", append.clone()).await;

    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "robot", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let call = json!({ "name": "stash_write", "arguments": append, "_meta": meta });
    let headers = [
        ("MCP-Protocol-Version", "2026-07-28"),
        ("Mcp-Method", "tools/call"),
        ("Mcp-Name", "stash_write"),
    ];
    let (_, reply) = rig.request("POST /mcp", &headers, &message("tools/call", call)).await;
    assert_eq!(reply["result"]["resultType"], "complete", "{reply}");

    let history = rig.call(&[], "stash_history", json!({ "path": "notes:a" })).await;
    let changes = history["changes"].as_array().unwrap();
    let authors: Vec<&Value> = changes.iter().map(|change| &change["author"]).collect();
    assert_eq!(authors, ["ada (robot)", "Zoë", "ada (curl)"]);
}

#[tokio::test]
async fn a_callers_write_is_remembered_with_a_name_or_without() {
    let rig = Rig::start(&[]).await;
    let (eve, bob) = ([("X-Stash-Author", "eve")], [("X-Stash-Author", "bob")]);
    for (path, writer) in [("notes:a", &eve[..]), ("notes:b", &[])] {
        rig.call(writer, "stash_write", json!({ "path": path, "content": "one\n" })).await;
        rig.call(&bob, "stash_write", json!({ "path": path, "content": "one\nbob\n" })).await;
        rig.call(writer, "stash_write", json!({ "path": path, "content": "ONE\n" })).await;
        assert_eq!(
            rig.call(&[], "stash_read", json!({ "path": path })).await["content"],
            "ONE\nbob\n"
        );
    }
}

impl Rig {
    async fn read(&self) -> String {
        let read = self.call(&[], "stash_read", json!({ "path": "notes:a" })).await;
        read["content"].as_str().unwrap().to_owned()
    }

    async fn write(&self, content: &str) {
        let written =
            self.call(&[], "stash_write", json!({ "path": "notes:a", "content": content })).await;
        assert_eq!(written["success"], true, "{written}");
    }
}

#[tokio::test]
async fn callers_without_names_erase_nothing_of_each_others_however_many_they_are() {
    let rig = Rig::start(&[]).await;
    rig.write("start\n").await;
    // Each reads, and writes only once up to five others have had their turn.
    let mut waiting = std::collections::VecDeque::new();
    for caller in 0..30 {
        waiting.push_back(format!("{}line from caller {caller}\n", rig.read().await));
        while waiting.len() > if caller < 29 { caller % 6 } else { 0 } {
            rig.write(&waiting.pop_front().unwrap()).await;
        }
    }
    let text = rig.read().await;
    for caller in 0..30 {
        assert_eq!(text.matches(&format!("line from caller {caller}\n")).count(), 1, "{text}");
    }
}

#[tokio::test]
async fn a_caller_without_a_name_can_take_back_its_own_line() {
    let rig = Rig::start(&[]).await;
    for text in ["one\n", "one\ntwo\n", "ONE\n"] {
        rig.write(text).await;
    }
    assert_eq!(rig.read().await, "ONE\n");
}

#[tokio::test]
async fn each_caller_without_a_name_that_read_a_version_appends_to_it_once() {
    let rig = Rig::start(&[]).await;
    rig.write("").await;
    rig.read().await;
    let base = rig.call(&[], "stash_read", json!({ "path": "notes:a" })).await["version"].take();
    for _ in 0..3 {
        rig.call(
            &[],
            "stash_write",
            json!({ "path": "notes:a", "append": "done\n", "base": base }),
        )
        .await;
    }
    assert_eq!(rig.read().await, "done\ndone\n");
}

#[tokio::test]
async fn stashes_may_come_and_go_under_a_running_daemon() {
    let rig = Rig::start(&[]).await;
    let other = stash_engine::Home::open(rig.home.path(), Default::default()).unwrap();
    let (name, append) = ("new".parse().unwrap(), json!({ "path": "new:a", "append": "x" }));
    for _ in 0..2 {
        other.create(&name).unwrap();
        rig.call(&[], "stash_write", append.clone()).await;
        assert_eq!(rig.call(&[], "stash_read", json!({ "path": "new:a" })).await["content"], "x");
        other.delete(&name).await.unwrap();
    }
    let refused = rig.call(&[], "stash_write", append).await;
    assert_eq!(refused, json!({ "error": "Stash not found: new" }));
    assert_eq!(rig.call(&[], "stash_list", json!({})).await, json!({ "items": ["notes"] }));
}

#[tokio::test]
async fn it_answers_on_ipv6_where_the_machine_has_it() {
    let mut rig = Rig::start(&[]).await;
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok() {
        rig.address.set_ip(Ipv6Addr::LOCALHOST.into());
    }
    assert_eq!(rig.ping(&[]).await, 200);
}
