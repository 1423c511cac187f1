//! The results and messages of the six basic tools, which clients rely on to the letter.

use serde_json::json;

use crate::client::Client;
use crate::machine::Machine;

async fn project() -> (Machine, Client) {
    let machine = Machine::local();
    for name in ["research", "my-project"] {
        machine.home.create(&name.parse().unwrap()).unwrap();
    }
    let mut client = machine.client().await;
    for path in ["readme.md", "docs/guide.md", "docs/api/auth.md"] {
        client.write(&format!("my-project:{path}"), "hello world").await;
    }
    (machine, client)
}

#[tokio::test]
async fn list_gives_stashes_or_the_children_of_a_directory() {
    let (_machine, mut client) = project().await;
    for (arguments, items) in [
        (json!({}), json!(["my-project", "notes", "research"])),
        (json!({ "path": "" }), json!(["my-project", "notes", "research"])),
        (json!({ "path": "my-project:" }), json!(["docs/", "readme.md"])),
        (json!({ "path": "my-project" }), json!(["docs/", "readme.md"])),
        (json!({ "path": "my-project:docs/" }), json!(["api/", "guide.md"])),
        (json!({ "path": "research:" }), json!([])),
    ] {
        assert_eq!(client.ok("stash_list", arguments).await, json!({ "items": items }));
    }
}

#[tokio::test]
async fn glob_gives_matching_paths_in_order() {
    let (_machine, mut client) = project().await;
    for (pattern, files) in [
        ("**/*.md", json!(["docs/api/auth.md", "docs/guide.md", "readme.md"])),
        ("docs/*.md", json!(["docs/guide.md"])),
        ("{readme,other}.md", json!(["readme.md"])),
    ] {
        let arguments = json!({ "stash": "my-project", "pattern": pattern });
        assert_eq!(client.ok("stash_glob", arguments).await, json!({ "files": files }));
    }
}

#[tokio::test]
async fn a_file_is_written_patched_moved_and_deleted() {
    let (_machine, mut client) = project().await;
    let patch = json!({ "start": 6, "end": 11, "text": "there" });
    let written =
        client.ok("stash_write", json!({ "path": "my-project:readme.md", "patch": patch })).await;
    let version = written["version"].as_str().unwrap();
    let expected = json!({ "success": true, "sync": "local", "version": version, "merged": false });
    assert_eq!(written, expected);

    let both = json!({ "from": "my-project:readme.md", "to": "my-project:a/b.md" });
    let moved = client.ok("stash_move", both).await;
    assert_eq!(moved, json!({ "success": true, "sync": "local", "moved": 1 }));
    // The same version means the same document, and so the same history.
    let read = client.read("my-project:a/b.md").await;
    assert_eq!(read, json!({ "content": "hello there", "version": version }));

    let deleted = client.ok("stash_delete", json!({ "path": "my-project:a/b.md" })).await;
    assert_eq!(deleted, json!({ "success": true, "sync": "local" }));
    let listed = client.ok("stash_list", json!({ "path": "my-project:" })).await;
    assert_eq!(listed["items"], json!(["docs/"]));
}

#[tokio::test]
async fn every_tool_names_a_missing_stash() {
    let (_machine, mut client) = project().await;
    for (tool, arguments) in [
        ("stash_list", json!({ "path": "nope:" })),
        ("stash_glob", json!({ "stash": "nope", "pattern": "*" })),
        ("stash_grep", json!({ "stash": "nope:", "pattern": "a" })),
        ("stash_read", json!({ "path": "nope:a" })),
        ("stash_write", json!({ "path": "nope:a", "content": "" })),
        ("stash_edit", json!({ "path": "nope:a", "edits": [] })),
        ("stash_delete", json!({ "path": "nope:a" })),
        ("stash_move", json!({ "from": "nope:a", "to": "nope:b" })),
        ("stash_history", json!({ "path": "nope:" })),
        ("stash_restore", json!({ "path": "nope:a" })),
    ] {
        assert_eq!(client.error(tool, arguments).await, "Stash not found: nope", "{tool}");
    }
}

#[tokio::test]
async fn a_missing_file_is_named_by_its_path_in_the_stash() {
    let (_machine, mut client) = project().await;
    let path = "my-project:docs/no.md";
    for (tool, arguments) in [
        ("stash_read", json!({ "path": path })),
        ("stash_write", json!({ "path": path, "patch": { "start": 0, "end": 0, "text": "a" } })),
        ("stash_edit", json!({ "path": path, "edits": [{ "old_text": "a", "new_text": "b" }] })),
        ("stash_delete", json!({ "path": path })),
        ("stash_move", json!({ "from": path, "to": "my-project:b" })),
        ("stash_history", json!({ "path": path })),
        ("stash_restore", json!({ "path": path })),
    ] {
        assert_eq!(client.error(tool, arguments).await, "File not found: docs/no.md", "{tool}");
    }
}

#[tokio::test]
async fn an_empty_write_and_a_move_between_stashes_are_refused() {
    let (_machine, mut client) = project().await;
    let error = client.error("stash_write", json!({ "path": "my-project:readme.md" })).await;
    assert_eq!(error, "Must provide content or patch");
    let across = json!({ "from": "my-project:readme.md", "to": "research:readme.md" });
    assert_eq!(client.error("stash_move", across).await, "Cross-stash moves not supported");
    assert_eq!(client.text("my-project:readme.md").await, "hello world");
}
