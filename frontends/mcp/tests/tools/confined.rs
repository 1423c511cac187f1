//! An agent that may see and change only some files.

use serde_json::{Value, json};
use stash_engine::{Access, Session, SessionOptions};
use stash_mcp::Server;

use crate::client::Client;
use crate::machine::Machine;

async fn confined(machine: &Machine, writable: &[&str], hidden: &[&str]) -> Client {
    let [writable, hidden] =
        [writable, hidden].map(|it| Vec::from_iter(it.iter().map(|it| it.to_string())));
    let mut options = SessionOptions::default();
    options.access = Access::new(&writable, &hidden).unwrap();
    Client::of(Server::new(Session::new(machine.home.clone(), options).with_caller("test"))).await
}

fn rename(machine: &Machine, from: &str, to: &str) {
    machine.notes().rename(&from.parse().unwrap(), &to.parse().unwrap(), false).unwrap();
}

/// What a call gives, less what differs between any two stashes.
async fn answer(client: &mut Client, tool: &str, arguments: &Value) -> String {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| !["cursor", "time", "version"].contains(&name.as_str()));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let result = client.call(tool, arguments.clone()).await;
    let mut object = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
    strip(&mut object);
    object.to_string()
}

#[tokio::test]
async fn no_call_tells_a_stash_with_hidden_files_from_one_without() {
    let ((full, other), (bare, _)) = (Machine::pair().await, Machine::pair().await);
    for machine in [&full, &other] {
        machine.put("id.key", format!("secret of {}", machine.home.settings().author));
        machine.sync().await;
    }
    full.put("private/diary.md", "secret [[open]]");
    full.put("mixed/deep/a.key", "secret");
    full.put("photo", b"\xff secret".to_vec());
    let replaced = full.notes().read(&"photo".parse().unwrap()).unwrap().version.to_string();
    full.put("photo", b"\xff new secret".to_vec());
    rename(&full, "photo", "private/photo");
    full.put("private/gone.md", "secret");
    full.notes().remove(&"private/gone.md".parse().unwrap()).unwrap();
    for machine in [&full, &bare] {
        machine.put("mixed/open.md", "open");
        machine.sync().await;
    }
    assert_eq!(full.notes().conflicts().unwrap().len(), 1);

    let mut calls = vec![
        ("stash_glob", json!({ "stash": "notes", "pattern": "**" })),
        ("stash_glob", json!({ "stash": "notes", "pattern": "diary.md" })),
        ("stash_grep", json!({ "stash": "notes", "pattern": "secret|open" })),
        ("stash_grep", json!({ "stash": "notes", "pattern": "x", "glob": "private/**" })),
        ("stash_search", json!({ "stash": "notes", "query": "secret diary key open" })),
        ("stash_grep", json!({ "stash": "notes", "pattern": "e", "files_only": true })),
        ("stash_read", json!({ "path": "notes:mixed/open.md", "outline": true })),
        ("stash_history", json!({ "path": "notes:", "diff": true })),
        ("stash_read", json!({ "path": "notes:photo", "version": replaced })),
        ("stash_restore", json!({ "path": "notes:photo", "version": replaced })),
    ];
    let hidden = ["id.key", "private", "private/diary.md", "private/gone.md", "id.key/x"];
    for path in ["", "mixed", "mixed/deep", "photo"].iter().chain(&hidden) {
        let path = format!("notes:{path}");
        for tool in ["stash_list", "stash_read", "stash_history", "stash_restore", "stash_delete"] {
            calls.push((tool, json!({ "path": path })));
        }
    }
    for path in hidden.map(|path| format!("notes:{path}")) {
        let edits = json!([{ "old_text": "secret", "new_text": "x" }]);
        for exclusive in [false, true] {
            calls.push((
                "stash_write",
                json!({ "path": path, "append": "x", "exclusive": exclusive }),
            ));
            calls.push((
                "stash_edit",
                json!({ "path": path, "edits": edits, "exclusive": exclusive }),
            ));
        }
        calls.push(("stash_move", json!({ "from": path, "to": "notes:out" })));
        calls.push((
            "stash_move",
            json!({ "from": "notes:mixed/open.md", "to": path, "overwrite": true }),
        ));
        calls.push(("stash_resolve", json!({ "path": path, "keep": "current" })));
        calls.push(("stash_restore", json!({ "path": path, "at": "1h" })));
    }
    calls.push(("stash_move", json!({ "from": "notes:mixed", "to": "notes:moved" })));
    calls.push(("stash_restore", json!({ "path": "notes:", "at": "1h" })));

    let globs = ["private/", "*.key"];
    let (mut one, mut two) =
        (confined(&full, &[], &globs).await, confined(&bare, &[], &globs).await);
    for (tool, arguments) in calls {
        let due = answer(&mut two, tool, &arguments).await;
        assert_eq!(answer(&mut one, tool, &arguments).await, due, "{tool} {arguments}");
    }
    assert_eq!(full.notes().glob("**").unwrap().len(), 5);
    assert_eq!(full.text("mixed/deep/a.key"), "secret");
}

#[tokio::test]
async fn only_writable_files_change_by_any_way() {
    let machine = Machine::local();
    for path in ["drafts/a.md", "drafts/b.md", "final.md", "gone.md"] {
        machine.put(path, "old");
    }
    machine.notes().remove(&"gone.md".parse().unwrap()).unwrap();
    let mut client = confined(&machine, &["drafts/"], &[]).await;
    let base = client.read("notes:drafts/b.md").await["version"].take();
    rename(&machine, "drafts/b.md", "b.md");
    client.write("notes:drafts/new/c.md", "new").await;

    let edits = json!([{ "old_text": "old", "new_text": "new" }]);
    for (tool, arguments) in [
        ("stash_write", json!({ "path": "notes:new.md", "content": "new" })),
        ("stash_write", json!({ "path": "notes:new.md", "content": "new", "exclusive": true })),
        ("stash_write", json!({ "path": "notes:drafts/b.md", "content": "new", "base": base })),
        ("stash_edit", json!({ "path": "notes:final.md", "edits": edits })),
        ("stash_delete", json!({ "path": "notes:final.md" })),
        ("stash_move", json!({ "from": "notes:final.md", "to": "notes:drafts/final.md" })),
        (
            "stash_move",
            json!({ "from": "notes:drafts/a.md", "to": "notes:final.md", "overwrite": true }),
        ),
        ("stash_restore", json!({ "path": "notes:gone.md" })),
        ("stash_restore", json!({ "path": "notes:", "at": "1h" })),
    ] {
        let error = client.error(tool, arguments).await;
        assert!(
            error.contains("not among the paths that this session may change"),
            "{tool}: {error}"
        );
    }
    let all = machine.notes().glob("**").unwrap();
    let all =
        Vec::from_iter(all.iter().map(|path| format!("{path} {}", machine.text(path.as_str()))));
    assert_eq!(all, ["b.md old", "drafts/a.md old", "drafts/new/c.md new", "final.md old"]);

    let undone = client.ok("stash_restore", json!({ "path": "notes:drafts", "at": "1h" })).await;
    assert_eq!((&undone["changed"], &undone["files"][0]["kind"]), (&json!(2), &json!("deleted")));
}

#[tokio::test]
async fn a_move_mends_only_the_links_that_the_agent_may_change() {
    let machine = Machine::local();
    for path in ["drafts/a.md", "drafts/b.md", "final.md", "private.md"] {
        machine.put(path, "[[a]]");
    }
    let mut client = confined(&machine, &["drafts/**"], &["private.md"]).await;
    let arguments =
        json!({ "from": "notes:drafts/a.md", "to": "notes:drafts/c.md", "update_links": true });
    let moved = client.ok("stash_move", arguments).await;
    assert_eq!((&moved["links_updated"], &moved["links_broken"]), (&json!(2), &json!(1)));
    assert_eq!(
        ["drafts/b.md", "final.md", "private.md"].map(|it| machine.text(it)),
        ["[[c]]", "[[a]]", "[[a]]"]
    );
}

#[tokio::test]
async fn the_order_of_passages_tells_nothing_of_hidden_words() {
    let mut answers = Vec::new();
    for hidden in ["otter", "heron"] {
        let machine = Machine::local();
        for (path, text) in
            [("a.md", "otter"), ("b.md", "heron"), ("c.md", "x"), ("private.md", hidden)]
        {
            machine.put(path, text);
        }
        let mut client = confined(&machine, &[], &["private.md"]).await;
        answers.push(
            client.ok("stash_search", json!({ "stash": "notes", "query": "otter heron" })).await,
        );
    }
    assert!(answers[0] == answers[1] && answers[0]["results"][1]["path"] == "b.md", "{answers:?}");
}
