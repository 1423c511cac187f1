//! `mcp`, and what its flags do.

use serde_json::{Value, json};

use crate::world::{Machine, World};

/// Makes one call in a fresh server, and returns the JSON in its result.
pub(crate) fn call(machine: &Machine<'_>, flags: &str, tool: &str, arguments: Value) -> Value {
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": tool, "arguments": arguments });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    let input = messages.map(|message| format!("{message}\n")).concat();
    let output = machine.output(input.as_bytes(), &format!("mcp {flags}"));
    assert!(output.status.success(), "{output:?}");
    let replies = String::from_utf8(output.stdout).unwrap();
    let replies: Vec<Value> = replies.lines().map(|line| line.parse().unwrap()).collect();
    replies[1]["result"]["content"][0]["text"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_write_is_credited_to_the_author_given() {
    let world = World::new();
    let ada = world.alone(&[]);
    call(&ada, "--author Robot", "stash_write", json!({ "path": "notes:a.md", "content": "a" }));
    assert_eq!(ada.json("log notes:a.md")["changes"][0]["author"], "Robot");
}

#[test]
fn a_read_only_server_changes_nothing() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "kept")]);
    let result = call(&ada, "--read-only", "stash_delete", json!({ "path": "notes:a.md" }));
    assert!(result["error"].as_str().unwrap().contains("read-only"), "{result}");
    assert_eq!(ada.quietly("cat notes:a.md"), "kept");
}

#[test]
fn a_confined_server_sees_only_its_stashes() {
    let world = World::new();
    let ada = world.alone(&[]);
    ada.quietly("create private");
    ada.quietly("create work");
    let listed = call(&ada, "--stash notes --stash work", "stash_list", json!({}));
    assert_eq!(listed["items"], json!(["notes", "work"]));
    ada.run("mcp --stash typo");
    assert_transcript!(world);
}

#[test]
fn a_server_hides_and_protects_what_it_is_told_to() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "a"), ("private/b.md", "b")]);
    let flags = "--hide notes:private --writable 'drafts/**'";
    assert_eq!(
        call(&ada, flags, "stash_list", json!({ "path": "notes:" }))["items"],
        json!(["a.md"])
    );
    let refused = call(&ada, flags, "stash_delete", json!({ "path": "notes:a.md" }));
    assert!(refused["error"].as_str().unwrap().contains("may change"), "{refused}");
    assert!(!ada.output(b"", "mcp --hide ntoes:private").status.success());
}
