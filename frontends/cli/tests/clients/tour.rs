//! Every tool, through each official client on each transport.

use serde_json::{Value, json};

use crate::machine::Machine;
use crate::official::Client;

fn tour(client: Client, connect: fn(&Machine) -> Value, author: &str) {
    let machine = Machine::with_notes();
    let pictures = machine.scratch().join("pictures");
    std::fs::create_dir(&pictures).unwrap();
    std::fs::write(pictures.join("dot.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    machine.run(&["import", "notes", pictures.to_str().unwrap()]);

    let (old, new, large) = ("notes:a.md", "notes:d/é.md", "0123456789".repeat(500_000));
    let edits = json!([{ "old_text": "one", "new_text": "😀" }]);
    let steps = json!([
        ["stash_write", { "path": old, "content": "one\ntwo\n" }, "/sync", "local"],
        ["stash_edit", { "path": old, "edits": edits }, "/merged", false],
        ["stash_move", { "from": old, "to": new }, "/success", true],
        ["stash_list", { "path": "notes:" }, "/items", ["d/", "dot.png"]],
        ["stash_glob", { "stash": "notes", "pattern": "**/*.md" }, "/files", ["d/é.md"]],
        ["stash_grep", { "stash": "notes", "pattern": "tw." }, "/matches/0/line", 2],
        ["stash_delete", { "path": new }, "/success", true],
        ["stash_read", { "path": new }, "/error", "File not found: d/é.md"],
        ["stash_restore", { "path": new }, "/success", true],
        ["stash_history", { "path": new }, "/changes/0/author", author],
        ["stash_read", { "path": new }, "/content", "😀\ntwo\n"],
        ["stash_resolve", { "path": new, "keep": "1" }, "/error", "d/é.md has no conflict"],
        ["stash_write", { "path": "notes:large", "content": large }, "/success", true],
        ["stash_read", { "path": "notes:dot.png" }, "/type", "image/png"],
    ]);
    let steps = steps.as_array().unwrap();
    let calls = steps.iter().map(|step| json!([step[0], step[1]])).collect();
    let answer = client.run(&connect(&machine), calls);

    assert_eq!(answer["tools"].as_array().unwrap().len(), 12);
    for (index, step) in steps.iter().enumerate() {
        let (result, field) = (&answer["results"][index], step[2].as_str().unwrap());
        let text = result["content"][0]["text"].as_str().unwrap();
        let object: Value = serde_json::from_str(text).unwrap();
        assert_eq!(object.pointer(field), Some(&step[3]), "{}: {object}", step[0]);
        assert_eq!(result["isError"], field == "/error");
        let is_structured = field != "/error" && step[3] != "image/png";
        assert_eq!(result.get("structuredContent"), is_structured.then_some(&object));
    }
    assert_eq!(answer["results"][steps.len() - 1]["content"][1]["mimeType"], "image/png");
    assert!(machine.run(&["cat", "notes:large"]) == large);
}

#[test]
#[ignore = "needs Python and its mcp package"]
fn python_uses_every_tool_over_http() {
    tour(Client::PythonAuto, Machine::start, "ada (official)");
    tour(Client::PythonLegacy, Machine::start, "ada (python-httpx2)");
}

#[test]
#[ignore = "needs Python and its mcp package"]
fn python_uses_every_tool_over_stdio() {
    tour(Client::PythonAuto, Machine::launch, "ada (official)");
    tour(Client::PythonLegacy, Machine::launch, "ada (official)");
}

#[test]
#[ignore = "needs Node and npm ci"]
fn typescript_uses_every_tool_over_http() {
    tour(Client::TypeScript, Machine::start, "ada (node)");
}

#[test]
#[ignore = "needs Node and npm ci"]
fn typescript_uses_every_tool_over_stdio() {
    tour(Client::TypeScript, Machine::launch, "ada (official)");
}
