//! Searching, and paging through long results.

use serde_json::{Value, json};

use crate::client::Client;
use crate::machine::Machine;

/// All the items of a listing that takes several pages, none of them too large.
async fn pages(client: &mut Client, tool: &str, mut arguments: Value, field: &str) -> Vec<Value> {
    let mut items = Vec::new();
    loop {
        let page = client.ok(tool, arguments.clone()).await;
        assert!(page.to_string().len() < 31_000, "{tool}");
        items.extend_from_slice(page[field].as_array().unwrap());
        if page.get("truncated").is_none() {
            assert!(arguments.get("offset").is_some(), "{tool} took one page");
            return items;
        }
        arguments["offset"] = page["next_offset"].clone();
    }
}

#[tokio::test]
async fn pages_give_every_item_once() {
    let machine = Machine::local();
    let names: Vec<_> = (0..125).map(|n| format!("{n:0250}")).collect();
    names.iter().for_each(|name| machine.put(name, "x"));
    let mut client = machine.client().await;

    assert_eq!(pages(&mut client, "stash_list", json!({ "path": "notes:" }), "items").await, names);
    let all = json!({ "stash": "notes", "pattern": "*" });
    assert_eq!(pages(&mut client, "stash_glob", all, "files").await, names);
    let changes = pages(&mut client, "stash_history", json!({ "path": "notes:" }), "changes").await;
    assert!(changes.iter().rev().map(|change| change["path"].as_str().unwrap()).eq(&names));
}

#[tokio::test]
async fn pages_give_every_match_once_however_short() {
    let machine = Machine::local();
    machine.put("a", "\n".repeat(2500));
    let search = json!({ "stash": "notes", "pattern": "^$" });
    let matches = pages(&mut machine.client().await, "stash_grep", search, "matches").await;
    assert!(matches.iter().map(|found| found["line"].as_u64().unwrap()).eq(1..=2500));
}

#[tokio::test]
async fn grep_takes_a_glob_either_case_and_context() {
    let machine = Machine::local();
    machine.put("d/a.md", "one\nTwo\nthree\n");
    machine.put("b.txt", "two\n");
    let mut client = machine.client().await;

    let found = client.ok("stash_grep", json!({ "stash": "notes", "pattern": "t.o" })).await;
    assert_eq!(found, json!({ "matches": [{ "path": "b.txt", "line": 1, "text": "two" }] }));
    let search = json!({
        "stash": "notes", "pattern": "t.o", "glob": "*.md", "ignore_case": true, "context": 1,
    });
    let expected = json!({ "path": "d/a.md", "line": 2, "text": "Two", "before": ["one"], "after": ["three"] });
    assert_eq!(client.ok("stash_grep", search).await["matches"], json!([expected]));
}

#[tokio::test]
async fn long_lines_are_cut_around_the_match_to_fit_a_page() {
    let machine = Machine::local();
    let (side, lines) = ("é".repeat(1000), format!("{}\n", "é".repeat(300)).repeat(100));
    machine.put("a", format!("{lines}{side}needle{side}\n{lines}"));
    let search = json!({ "stash": "notes", "pattern": "needle", "context": 100 });
    let found = machine.client().await.ok("stash_grep", search).await;
    let text = found["matches"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("…é") && text.contains("needle") && text.ends_with("é…"), "{text}");
    assert!(found.to_string().len() < 30_000);
}

#[tokio::test]
async fn a_glob_may_be_written_as_an_address_or_a_directory() {
    let machine = Machine::local();
    machine.put("d/a.md", "x");
    machine.put("b.md", "x");
    let mut client = machine.client().await;
    for glob in ["notes:d/*", "d/", "notes:d/"] {
        let found = client.ok("stash_glob", json!({ "stash": "notes", "pattern": glob })).await;
        assert_eq!(found, json!({ "files": ["d/a.md"] }));
        let search = json!({ "stash": "notes", "pattern": "x", "glob": glob });
        let found = client.ok("stash_grep", search).await;
        assert_eq!(found, json!({ "matches": [{ "path": "d/a.md", "line": 1, "text": "x" }] }));
    }
}

#[tokio::test]
async fn an_empty_result_warns_only_if_the_question_was_at_fault() {
    let machine = Machine::local();
    machine.put("d/a.md", "x\ny\n");
    let mut client = machine.client().await;
    for (tool, mut arguments, expected) in [
        ("stash_glob", json!({ "pattern": "*.md" }), Some("**/*.md finds files")),
        ("stash_glob", json!({ "pattern": "*.txt" }), None),
        ("stash_grep", json!({ "pattern": "x", "glob": "d" }), Some("end it in /**")),
        ("stash_grep", json!({ "pattern": r"x\ny" }), Some("never matches")),
        ("stash_grep", json!({ "pattern": r"x\\ny", "glob": "d/**" }), None),
    ] {
        arguments["stash"] = json!("notes");
        let found = client.ok(tool, arguments).await;
        match (found["warning"].as_str(), expected) {
            (Some(warning), Some(end)) => assert!(warning.ends_with(end), "{warning}"),
            (warning, expected) => assert_eq!(warning, expected),
        }
    }
}
