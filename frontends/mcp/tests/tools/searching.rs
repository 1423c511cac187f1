//! Reading less: passages, outlines, sections, names alone and diffs.

use serde_json::{Value, json};

use crate::client::Client;
use crate::machine::Machine;

const TRIP: &str = "---\naliases: [Big Apple]\n---\n# Trip\n\nIntro.\n\n## Hotel\n\nWe booked the Plaza.\n\n\
    ### Price\n\nSteep.\n\n```\n# code\n```\n## Food\n\nBagels at a café.\n";

async fn found(client: &mut Client, query: &str) -> Vec<String> {
    let answer = client.ok("stash_search", json!({ "stash": "notes", "query": query })).await;
    let place = |it: &Value| format!("{}:{}", it["path"].as_str().unwrap(), it["line"]);
    answer["results"].as_array().unwrap().iter().map(place).collect()
}

#[tokio::test]
async fn a_question_finds_words_in_any_form_and_script() {
    let machine = Machine::local();
    machine.put("new-york.md", TRIP);
    machine.put(
        "windows.md",
        format!(
            "\u{feff}{}",
            TRIP.replace("Plaza", "Ritz").replace("Apple", "Pear").replace('\n', "\r\n")
        ),
    );
    machine.put("cjk.txt", "前言\n明日は東京で会議があります。\n");
    machine.put("receipt.png", b"\xff\x00".to_vec());
    let mut client = machine.client().await;
    for (query, best) in [
        ("What's the \"booking\" at (plaza)? AND NOT * -x:", "new-york.md:10"),
        ("ritz", "windows.md:10"),
        ("CAFES new york", "new-york.md:21"),
        ("apple", "new-york.md:2"),
        ("東京の会議はいつ？", "cjk.txt:2"),
        ("receipts", "receipt.png:1"),
    ] {
        assert_eq!(found(&mut client, query).await[0], best, "{query}");
    }
    for query in ["", "?!", "zebra"] {
        assert_eq!(found(&mut client, query).await, [""; 0]);
    }
    let arguments = json!({ "stash": "notes", "query": "booked", "glob": "win*", "limit": 1 });
    let passage = json!({ "path": "windows.md", "line": 10, "heading": "Hotel", "text": "We booked the Ritz." });
    assert_eq!(client.ok("stash_search", arguments).await["results"], json!([passage]));
}

#[tokio::test]
async fn a_search_is_current_after_every_kind_of_change_and_without_the_index() {
    let (ada, bob) = Machine::pair().await;
    let mut client = ada.client().await;
    client.write("notes:a.md", "otter").await;
    assert_eq!(found(&mut client, "otter").await, ["a.md:1"]);
    client.edit("notes:a.md", "otter", "beaver").await;
    assert_eq!(found(&mut client, "otter").await, [""; 0]);
    client.ok("stash_move", json!({ "from": "notes:a.md", "to": "notes:d/b.md" })).await;
    assert_eq!(found(&mut client, "beaver").await, ["d/b.md:1"]);
    bob.put("c.md", format!("{}\n{}heron", "filler ".repeat(500), "long line ".repeat(200_000)));
    bob.sync().await;
    ada.sync().await;
    assert_eq!(found(&mut client, "heron").await, ["c.md:2"]);
    let deleted = client.ok("stash_delete", json!({ "path": "notes:d", "recursive": true })).await;
    assert_eq!((&deleted["deleted"], found(&mut client, "beaver").await), (&json!(1), vec![]));
    client.ok("stash_restore", json!({ "path": "notes:d/b.md" })).await;
    #[cfg(unix)]
    std::fs::remove_file(ada.home.path().join("notes/index.sqlite")).unwrap();
    assert_eq!(found(&mut client, "beaver").await, ["d/b.md:1"]);
}

#[tokio::test]
async fn a_note_is_read_by_its_outline_and_its_sections() {
    let (machine, path) = (Machine::local(), "notes:d/trip.md");
    machine.put("d/trip.md", TRIP);
    for (name, text) in [
        ("a.md", "[[Trip#Hotel]]"),
        ("b.md", "[x](d/trip.md)"),
        ("c.md", "`[[trip]]` trip\n# A\n# A"),
    ] {
        machine.put(name, text);
    }
    let mut client = machine.client().await;
    let outline = client.ok("stash_read", json!({ "path": path, "outline": true })).await;
    assert_eq!(outline["headings"][2], json!({ "line": 12, "level": 3, "text": "Price" }));
    assert_eq!(outline["headings"].as_array().unwrap().len(), 4);
    assert_eq!(
        (&outline["backlinks"], &outline["content"]),
        (&json!(["a.md", "b.md"]), &Value::Null)
    );

    let section = client.ok("stash_read", json!({ "path": path, "section": "## hotel" })).await;
    assert_eq!((&section["start_line"], &section["end_line"]), (&json!(8), &json!(18)));
    for (path, section, why) in
        [(path, "code", "no such heading"), ("notes:c.md", "A", "lines 2 and 3")]
    {
        assert!(
            client
                .error("stash_read", json!({ "path": path, "section": section }))
                .await
                .contains(why)
        );
    }
}

#[tokio::test]
async fn grep_gives_names_alone_and_history_gives_diffs() {
    let machine = Machine::local();
    machine.put("a", "one\none\n");
    machine.put("a", "one\ntwo\n");
    machine.put("b", "one\none\n");
    let mut client = machine.client().await;
    let files = client
        .ok("stash_grep", json!({ "stash": "notes", "pattern": "o", "files_only": true }))
        .await;
    assert_eq!(files["files"], json!(["a", "b"]));
    client.ok("stash_move", json!({ "from": "notes:a", "to": "notes:c" })).await;
    let history = client.ok("stash_history", json!({ "path": "notes:c", "diff": true })).await;
    let diffs =
        Vec::from_iter(history["changes"].as_array().unwrap().iter().map(|it| it["diff"].as_str()));
    assert!(diffs[0].is_none() && diffs[1].unwrap().ends_with(" one\n-one\n+two\n"), "{diffs:?}");
    assert!(diffs[2].unwrap().ends_with("+one\n+one\n"), "{diffs:?}");
}

#[tokio::test]
async fn a_directory_is_not_deleted_with_a_change_that_the_caller_has_not_seen() {
    let machine = Machine::local();
    ["d/a", "d/b"].into_iter().for_each(|path| machine.put(path, "old"));
    let mut client = machine.client().await;
    client.read("notes:d/b").await;
    machine.put("d/b", "new");
    let refusal =
        client.error("stash_delete", json!({ "path": "notes:d/", "recursive": true })).await;
    assert!(refusal.contains("d/b") && machine.text("d/a") == "old", "{refusal}");
}
