//! Bad arguments get a failure that a model can act on, and change nothing.

use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn each_bad_argument_is_named() {
    let machine = Machine::local();
    machine.put("a", "one\ntwo\n");
    machine.put("d/b", "");
    let mut client = machine.client().await;
    let path = "notes:a";
    let patch = |start: i64, end: i64| json!({ "start": start, "end": end, "text": "" });
    for (tool, arguments, expected) in [
        ("stash_read", json!({}), "missing field `path`"),
        ("stash_read", json!({ "path": 7 }), "path: invalid type: integer `7`, expected a string"),
        ("stash_read", json!({ "path": "a" }), "write it as STASH:PATH"),
        ("stash_read", json!({ "path": "notes:../a" }), "'..' component"),
        ("stash_read", json!({ "path": path, "version": "new" }), "Invalid version"),
        ("stash_read", json!({ "path": path, "start_line": 0 }), "Lines count from 1"),
        ("stash_read", json!({ "path": path, "start_line": 3 }), "the file has 2 lines"),
        ("stash_read", json!({ "path": path, "start_line": 2, "end_line": 1 }), "is before"),
        ("stash_write", json!({ "path": path, "content": "", "bse": "" }), "unknown field `bse`"),
        ("stash_write", json!({ "path": path, "content": "", "append": "" }), "only one of"),
        ("stash_write", json!({ "path": path, "patch": "x" }), "an object with start, end and"),
        ("stash_write", json!({ "path": path, "patch": patch(-1, 0) }), "a whole number, 0 or"),
        ("stash_write", json!({ "path": path, "patch": patch(0, 9) }), "has 8 code points"),
        ("stash_write", json!({ "path": "notes:d", "content": "" }), "d is a directory; name"),
        ("stash_write", json!({ "path": "notes:a/b", "content": "" }), "not a directory; choose"),
        ("stash_edit", json!({ "path": path, "edits": [{ "old_text": "" }] }), "edits[0]: missing"),
        ("stash_move", json!({ "from": "notes:d/b", "to": path }), "set overwrite to replace it"),
        ("stash_glob", json!({ "stash": "notes", "pattern": "[" }), "Invalid pattern"),
        ("stash_grep", json!({ "stash": "notes", "pattern": "(" }), "unclosed group"),
        ("stash_grep", json!({ "stash": "notes", "pattern": "a", "context": 101 }), "most is 100"),
        ("stash_read", json!({ "path": path, "start_line": "one" }), "start_line: invalid type"),
        ("stash_read", json!({ "path": path, "start_line": 1.5 }), "start_line: invalid type"),
        ("stash_read", json!({ "path": path, "outline": true, "section": "a" }), "only one of"),
        ("stash_delete", json!({ "path": "notes:d" }), "set recursive"),
        ("stash_delete", json!({ "path": "notes:", "recursive": true }), "empty after the colon"),
        ("stash_search", json!({ "stash": "notes", "query": "a ".repeat(3000) }), "4 KiB"),
        ("stash_history", json!({ "path": path, "since": "noon" }), "Invalid cursor"),
        ("stash_restore", json!({ "path": path }), "name a version"),
    ] {
        let error = client.error(tool, arguments.clone()).await;
        assert!(error.contains(expected), "{tool} {arguments}: {error}");
    }
    assert_eq!(machine.text("a"), "one\ntwo\n");
}

#[tokio::test]
async fn an_unknown_tool_is_a_protocol_error_that_lists_the_tools() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    client.send("tools/call", json!({ "name": "stash_nap" })).await;
    let error = &client.reply().await["error"];
    let expected = "Unknown tool \"stash_nap\"; the tools are stash_list, ";
    assert_eq!(error["code"], -32602);
    assert!(error["message"].as_str().unwrap().starts_with(expected), "{error}");
}

#[tokio::test]
async fn a_huge_wrong_argument_is_not_quoted_whole() {
    let machine = Machine::local();
    let arguments = json!({ "path": "notes:a", "edits": "é".repeat(100_000) });
    let error = machine.client().await.error("stash_edit", arguments).await;
    assert!(error.len() < 400 && error.ends_with("expected a sequence"), "{error}");
}

#[tokio::test]
async fn null_and_empty_optional_arguments_count_as_absent() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    let arguments = json!({ "path": "notes:a", "content": "x", "patch": null, "base": "" });
    client.ok("stash_write", arguments).await;
    assert_eq!(machine.text("a"), "x");
    let listed = client.request("tools/call", json!({ "name": "stash_list" })).await;
    assert_eq!(listed["structuredContent"]["items"], json!(["notes"]));
}

#[tokio::test]
async fn arguments_that_are_no_object_break_the_protocol_but_not_the_connection() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    client.send("tools/call", json!({ "name": "stash_list", "arguments": "notes:" })).await;
    assert_eq!(client.reply().await["error"]["code"], -32602);
    assert_eq!(client.ok("stash_list", json!({})).await["items"], json!(["notes"]));
}

#[tokio::test]
async fn the_largest_offsets_and_lines_are_harmless() {
    let machine = Machine::local();
    machine.put("a", "one\n");
    let mut client = machine.client().await;
    let offset = usize::MAX;
    for (tool, arguments, field) in [
        ("stash_list", json!({ "path": "notes:", "offset": offset }), "items"),
        ("stash_grep", json!({ "stash": "notes", "pattern": "o", "offset": offset }), "matches"),
        ("stash_history", json!({ "path": "notes:", "offset": offset }), "changes"),
    ] {
        assert_eq!(client.ok(tool, arguments).await[field], json!([]), "{tool}");
    }
    let read = client.ok("stash_read", json!({ "path": "notes:a", "end_line": offset })).await;
    assert_eq!(read["content"], "one\n");
}

#[tokio::test]
async fn a_loose_argument_with_one_meaning_is_taken() {
    let (machine, path) = (Machine::local(), "notes:a");
    let mut client = machine.client().await;
    client
        .ok(
            "stash_write",
            json!({ "path": path, "content": "a\nb b\n3\n", "append": "", "patch": "" }),
        )
        .await;
    let edit = |old, all| json!({ "old_text": old, "new_text": "true", "replace_all": all });
    for edits in [
        edit("a", "false"),
        json!([edit("b", "True")]).to_string().into(),
        edit("3", "").to_string().into(),
    ] {
        client.ok("stash_edit", json!({ "path": path, "edits": edits })).await;
    }
    assert_eq!(machine.text("a"), "true\ntrue true\ntrue\n");
    let read =
        client.ok("stash_read", json!({ "path": path, "start_line": " 2", "end_line": 2.0 })).await;
    assert_eq!(read["content"], "true true\n");
}

#[tokio::test]
async fn plain_spaces_and_quotes_stand_for_typographic_ones_where_only_one_thing_fits() {
    let (machine, name) = (Machine::local(), "Ada’s/Shot 9.41\u{202f}AM.md");
    machine.put(name, "It’s\u{a0}5\u{a0}km, “far”\r\na\u{a0}b a\u{202f}b\r\n");
    let (mut client, typed) = (machine.client().await, "notes:Ada's/Shot 9.41 AM.md");
    client.edit(typed, "It's 5 km", "It's 6 km").await;
    assert_eq!(machine.text(name), "It’s\u{a0}6\u{a0}km, “far”\r\na\u{a0}b a\u{202f}b\r\n");
    let edits = json!([{ "old_text": "a b", "new_text": "" }]);
    assert!(
        client
            .error("stash_edit", json!({ "path": typed, "edits": edits }))
            .await
            .contains("No match")
    );

    client.write("notes:Ada's/new.md", "new").await;
    assert_eq!(machine.text("Ada’s/new.md"), "new");
    machine.put("Ada’s/Shot\u{a0}9.41 AM.md", "a twin");
    assert!(
        client.error("stash_read", json!({ "path": typed })).await.starts_with("File not found")
    );
    client.ok("stash_move", json!({ "from": "notes:Ada's", "to": "notes:Ada's" })).await;
    assert_eq!(machine.text("Ada's/new.md"), "new");
}
