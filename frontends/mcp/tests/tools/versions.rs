//! A write applies to what its caller saw, and never erases what it was not shown.

use serde_json::json;
use stash_mcp::Server;

use crate::client::Client;
use crate::machine::Machine;

const A: &str = "notes:a";

/// A client that has read `one\n`, after which a person added a line.
async fn overtaken() -> (Machine, Client) {
    let machine = Machine::local();
    machine.put("a", "one\n");
    let mut client = machine.client().await;
    client.read(A).await;
    machine.put("a", "one\nperson\n");
    (machine, client)
}

#[tokio::test]
async fn rewrites_keep_a_line_that_the_writer_never_saw() {
    let (machine, mut client) = overtaken().await;
    for text in ["ONE\n", "ONE\n", "Uno\n"] {
        assert_eq!(client.write(A, text).await["merged"], true);
        assert_eq!(machine.text("a"), format!("{text}person\n"));
    }
    client.read(A).await;
    assert_eq!(client.write(A, "Uno\n").await["merged"], false);
    assert_eq!(machine.text("a"), "Uno\n");
}

#[tokio::test]
async fn a_patch_lands_where_the_caller_saw_the_text() {
    let (ada, bob) = Machine::pair().await;
    let mut client = ada.client().await;
    client.write(A, "hello world").await;
    bob.client().await.edit(A, "hello", "Oh, hello").await;
    ada.sync().await;
    let patch = json!({ "start": 6, "end": 11, "text": "there" });
    client.ok("stash_write", json!({ "path": A, "patch": patch })).await;
    assert_eq!(ada.text("a"), "Oh, hello there");
}

#[tokio::test]
async fn with_nothing_remembered_the_base_is_the_text_before_the_calls_sync() {
    let (ada, bob) = Machine::pair().await;
    let mut nameless = Client::of(Server::new(ada.session())).await;
    nameless.write(A, "one\n").await;
    bob.client().await.append(A, "bob\n").await;
    assert_eq!(nameless.write(A, "ONE\n").await["merged"], true);
    assert_eq!(ada.text("a"), "ONE\nbob\n");
    assert_eq!(nameless.write(A, "all new\n").await["merged"], false);
    assert_eq!(ada.text("a"), "all new\n");
}

#[tokio::test]
async fn a_given_base_beats_the_remembered_one_and_acts_once() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    let base = client.write(A, "one\n").await["version"].take();
    client.append(A, "two\n").await;
    let insertion = json!({ "start": 0, "end": 0, "text": "zero\n" });
    let write = json!({ "path": A, "patch": insertion, "base": base });
    let first = client.ok("stash_write", write.clone()).await;
    assert_eq!(first["merged"], true);
    assert_eq!(client.ok("stash_write", write).await, first);
    assert_eq!(machine.text("a"), "zero\none\ntwo\n");
}

#[tokio::test]
async fn a_version_of_another_file_is_refused() {
    let (machine, mut client) = overtaken().await;
    let other = client.write("notes:b", "b").await["version"].take();
    let error =
        client.error("stash_write", json!({ "path": A, "content": "", "base": other })).await;
    assert!(error.starts_with("Unknown version") && error.ends_with("stash_history"), "{error}");
    assert_eq!([machine.text("a"), machine.text("b")], ["one\nperson\n", "b"]);
}

#[tokio::test]
async fn work_on_a_text_that_has_moved_on_blocks_a_rewrite_until_the_next_read() {
    for (tool, arguments) in [
        ("stash_edit", json!({ "path": A, "edits": [{ "old_text": "one", "new_text": "1" }] })),
        ("stash_write", json!({ "path": A, "append": "more\n" })),
        ("stash_read", json!({ "path": A, "start_line": 2 })),
    ] {
        let (machine, mut client) = overtaken().await;
        client.ok(tool, arguments).await;
        let error = client.error("stash_write", json!({ "path": A, "content": "x" })).await;
        assert!(error.ends_with("read it again before writing"), "{tool}: {error}");
        client.read(A).await;
        client.write(A, "x").await;
        assert_eq!(machine.text("a"), "x");
    }
}

#[tokio::test]
async fn a_callers_own_edits_advance_its_base() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    client.write(A, "one\n").await;
    client.append(A, "two\n").await;
    client.edit(A, "one", "1").await;
    client.ok("stash_read", json!({ "path": A, "end_line": 1 })).await;
    assert_eq!(client.write(A, "fresh\n").await["merged"], false);
    assert_eq!(machine.text("a"), "fresh\n");
}

#[tokio::test]
async fn reading_an_old_version_does_not_make_it_the_base() {
    let machine = Machine::local();
    let mut client = machine.client().await;
    let old = client.write(A, "one\n").await["version"].take();
    client.write(A, "one\ntwo\n").await;
    client.ok("stash_read", json!({ "path": A, "version": old })).await;
    client.write(A, "one\n").await;
    assert_eq!(machine.text("a"), "one\n");
}

#[tokio::test]
async fn a_callers_own_delete_clears_its_base() {
    let (machine, mut client) = overtaken().await;
    client.read(A).await;
    client.ok("stash_delete", json!({ "path": A })).await;
    assert_eq!(client.write(A, "new\n").await["merged"], false);
    assert_eq!(machine.text("a"), "new\n");
}

#[tokio::test]
async fn a_write_to_a_path_that_holds_another_file_now_is_refused() {
    let (machine, mut client) = overtaken().await;
    machine.notes().remove(&"a".parse().unwrap()).unwrap();
    machine.put("a", "another");
    let error = client.error("stash_write", json!({ "path": A, "content": "x" })).await;
    assert_eq!(error, "a was replaced by another file; read it again before writing");
    assert_eq!(machine.text("a"), "another");
}

#[tokio::test]
async fn a_write_that_follows_a_moved_file_says_where_it_went() {
    let (machine, mut client) = overtaken().await;
    let base = client.read(A).await["version"].take();
    machine.notes().rename(&"a".parse().unwrap(), &"b".parse().unwrap(), false).unwrap();
    let written =
        client.ok("stash_write", json!({ "path": A, "content": "x", "base": base })).await;
    assert_eq!(written["path"], "notes:b");
    assert!(written["warning"].as_str().unwrap().contains("saved at notes:b, not at notes:a"));
    assert_eq!(machine.text("b"), "x");
}

#[tokio::test]
async fn creating_a_file_that_a_peer_just_created_keeps_both() {
    let (ada, bob) = Machine::pair().await;
    bob.client().await.write(A, "bob's").await;
    let mut client = ada.client().await;
    let written = client.write(A, "ada's").await;
    let copy = written["path"].as_str().unwrap();
    assert!(copy.starts_with("notes:a.conflict-"), "{written}");
    assert_eq!([client.text(A).await, client.text(copy).await], ["bob's", "ada's"]);
}

#[tokio::test]
async fn the_version_of_a_text_seen_only_in_part_is_no_base_for_a_rewrite() {
    for (tool, arguments) in [
        ("stash_edit", json!({ "path": A, "edits": [{ "old_text": "one", "new_text": "1" }] })),
        ("stash_write", json!({ "path": A, "append": "more\n" })),
        ("stash_read", json!({ "path": A, "end_line": 1 })),
    ] {
        let (machine, mut client) = overtaken().await;
        let base = client.ok(tool, arguments).await["version"].take();
        let rewrite = json!({ "path": A, "content": "x", "base": base });
        let error = client.error("stash_write", rewrite.clone()).await;
        assert!(error.ends_with("read it again before writing"), "{tool}: {error}");
        assert!(machine.text("a").contains("person"), "{tool}");
        client.read(A).await;
        client.ok("stash_write", rewrite).await;
        assert_eq!(machine.text("a"), "x");
    }
}

#[tokio::test]
async fn edits_and_appends_say_when_the_file_has_unread_changes() {
    let (_machine, mut client) = overtaken().await;
    assert_eq!(client.edit(A, "one", "1").await["merged"], true);
    assert_eq!(client.append(A, "more\n").await["merged"], true);
    client.read(A).await;
    assert_eq!(client.edit(A, "1", "one").await["merged"], false);
}

#[tokio::test]
async fn a_write_that_collides_shows_the_overlap() {
    let (machine, mut client) = overtaken().await;
    assert_eq!(client.write(A, "limit 100\n").await.get("conflicts"), None);
    client.read(A).await;
    machine.put("a", "limit 150\nperson\n");
    let written = client.write(A, "limit 200\nperson\n").await;
    assert_eq!(written["conflicts"][0]["line"], 1, "{written}");
    let sides = written["conflicts"][0]["sides"].as_array().unwrap();
    assert!(
        sides.contains(&json!({ "author": "ada", "text": "limit 150", "current": true })),
        "{written}"
    );
}

#[tokio::test]
async fn a_file_that_changed_since_it_was_read_is_neither_deleted_nor_moved_over() {
    for (tool, arguments) in [
        ("stash_delete", json!({ "path": A })),
        ("stash_move", json!({ "from": "notes:b", "to": A, "overwrite": true })),
    ] {
        let (machine, mut client) = overtaken().await;
        machine.put("b", "b");
        let error = client.error(tool, arguments.clone()).await;
        assert!(error.contains("read it again"), "{tool}: {error}");
        assert_eq!(machine.text("a"), "one\nperson\n");
        client.read(A).await;
        client.append(A, "own\n").await;
        client.ok(tool, arguments).await;
    }
}
