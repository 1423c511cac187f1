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
async fn only_a_caller_with_a_name_has_its_reads_remembered() {
    let rig = Rig::start(&[]).await;
    let (eve, bob) = ([("X-Stash-Author", "eve")], [("X-Stash-Author", "bob")]);
    for (path, writer, expected) in [("notes:a", &eve[..], "ONE\nbob\n"), ("notes:b", &[], "ONE\n")]
    {
        rig.call(writer, "stash_write", json!({ "path": path, "content": "one\n" })).await;
        rig.call(&bob, "stash_write", json!({ "path": path, "content": "one\nbob\n" })).await;
        rig.call(writer, "stash_write", json!({ "path": path, "content": "ONE\n" })).await;
        assert_eq!(rig.call(&[], "stash_read", json!({ "path": path })).await["content"], expected);
    }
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
