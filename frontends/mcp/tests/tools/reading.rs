//! Reading parts, large files and binary files.

use serde_json::{Value, json};

use crate::machine::Machine;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

#[tokio::test]
async fn a_range_gives_those_lines_with_their_own_endings() {
    let machine = Machine::local();
    machine.put("a", "one\r\ntwo\nthree");
    machine.put("empty", "");
    let mut client = machine.client().await;
    for (arguments, content, end, total) in [
        (json!({ "path": "notes:a", "end_line": 1 }), "one\r\n", 1, 3),
        (json!({ "path": "notes:a", "start_line": 2, "end_line": 2 }), "two\n", 2, 3),
        (json!({ "path": "notes:a", "start_line": 2, "end_line": 99 }), "two\nthree", 3, 3),
        (json!({ "path": "notes:empty", "start_line": 1 }), "", 0, 0),
    ] {
        let read = client.ok("stash_read", arguments).await;
        let found = json!([read["content"], read["end_line"], read["total_lines"]]);
        assert_eq!(found, json!([content, end, total]));
    }
}

#[tokio::test]
async fn a_large_file_comes_whole_after_a_warning() {
    let machine = Machine::local();
    let text = "0123456789\n".repeat(4000);
    machine.put("a", text.clone());
    let read = machine.client().await.read("notes:a").await;
    assert_eq!(read["content"], text);
    assert!(read["warning"].as_str().unwrap().contains("44000 bytes in 4000 lines"));
    assert_eq!(read.as_object().unwrap().keys().next_back().unwrap(), "content");
}

#[tokio::test]
async fn an_image_is_shown_and_other_binary_files_are_described() {
    let machine = Machine::local();
    machine.put("small.png", PNG);
    machine.put("huge.png", [PNG, &vec![0; 4_000_000]].concat());
    machine.put("data", b"\xff\x00\x01");
    let mut client = machine.client().await;

    let result = client.call("stash_read", json!({ "path": "notes:small.png" })).await;
    let image = json!({ "type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png" });
    assert_eq!(result["content"][1], image);
    assert_eq!(result.get("structuredContent"), None);
    let described: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
    assert_eq!(described["size"], 8);
    assert_eq!(client.read("notes:huge.png").await["warning"], "The image is too large to show");
    let data = client.read("notes:data").await;
    let found = json!([data["binary"], data["size"], data["type"], data.get("content")]);
    assert_eq!(found, json!([true, 3, "application/octet-stream", null]));
}
