//! Edits by text, by offset and at the end, and moves.

use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn edits_apply_in_order_and_all_or_not_at_all() {
    let machine = Machine::local();
    machine.put("a", "red fish\nblue fish\n");
    let mut client = machine.client().await;
    let edit = |old, new| json!({ "old_text": old, "new_text": new });
    let call = |edits| json!({ "path": "notes:a", "edits": edits });

    let error =
        client.error("stash_edit", call(json!([edit("red", "x"), edit("fish", "y")]))).await;
    assert!(error.contains("Edit 2 of 2") && error.contains("2 times in a, at lines 1, 2"));
    let error = client.error("stash_edit", call(json!([edit("blue  fish", "x")]))).await;
    assert!(error.ends_with("The nearest text is at line 2:\nblue fish"), "{error}");
    assert_eq!(machine.text("a"), "red fish\nblue fish\n");

    let all = json!({ "old_text": "fish", "new_text": "cat", "replace_all": true });
    client.ok("stash_edit", call(json!([all, edit("red cat", "dog")]))).await;
    assert_eq!(machine.text("a"), "dog\nblue cat\n");
}

#[tokio::test]
async fn append_creates_a_file_and_patches_count_code_points() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    client.append("notes:RE: why?.md", "a😀").await;
    client.append("notes:RE: why?.md", "b").await;
    let patch = json!({ "start": 2, "end": 3, "text": "c" });
    client.ok("stash_write", json!({ "path": "notes:RE: why?.md", "patch": patch })).await;
    assert_eq!(machine.text("RE: why?.md"), "a😀c");
}

#[tokio::test]
async fn a_move_takes_directories_and_replaces_only_when_told() {
    let machine = Machine::local();
    for path in ["old/a", "old/b", "c"] {
        machine.put(path, path);
    }
    let mut client = machine.client().await;
    for (arguments, moved) in [
        (json!({ "from": "notes:old", "to": "notes:new" }), 2),
        (json!({ "from": "notes:c", "to": "notes:c" }), 0),
        (json!({ "from": "notes:c", "to": "notes:new/a", "overwrite": true }), 1),
    ] {
        assert_eq!(client.ok("stash_move", arguments).await["moved"], moved);
    }
    let files = client.ok("stash_glob", json!({ "stash": "notes", "pattern": "**" })).await;
    assert_eq!(files["files"], json!(["new/a", "new/b"]));
    assert_eq!(machine.text("new/a"), "c");
}

#[tokio::test]
async fn a_line_with_several_matches_is_named_once() {
    let machine = Machine::local();
    machine.put("a", format!("{}\nb b\na\n", "a ".repeat(20)));
    let mut client = machine.client().await;
    for (old, places) in [("a", "21 times in a, at lines 1, 3."), ("b", "2 times in a, at line 2.")]
    {
        let edit = json!({ "path": "notes:a", "edits": [{ "old_text": old, "new_text": "" }] });
        let error = client.error("stash_edit", edit).await;
        assert!(error.contains(places), "{error}");
    }
}

#[tokio::test]
async fn a_move_onto_a_directory_says_how_to_move_into_it() {
    let machine = Machine::local();
    for path in ["inbox/x/a", "inbox/y", "topic/b"] {
        machine.put(path, path);
    }
    let mut client = machine.client().await;
    let onto = |from, to| json!({ "from": format!("notes:{from}"), "to": format!("notes:{to}") });
    for (from, to, remedy) in [
        ("inbox/x/", "topic/", "move it to notes:topic/x. To merge the two, set overwrite"),
        ("inbox/y", "topic", "move it to notes:topic/y"),
        ("inbox/y", "topic/b", "set overwrite to replace it"),
    ] {
        let error = client.error("stash_move", onto(from, to)).await;
        assert!(error.ends_with(remedy), "{error}");
    }
    assert_eq!(client.ok("stash_move", onto("inbox/x", "topic/")).await["path"], "notes:topic/x");
}
