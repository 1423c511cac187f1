//! The commands and calls that the manual of 0.1.0 shows, run by that release and by this one.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::{extends, first_release};
use crate::mcp::call;
use crate::world::{Machine, World};

/// Each is a command and, after ` < `, its input.
const SCRIPT: &[&str] = &[
    "create laptop --remote dir:demo",
    "write laptop:todo.md < one\ntwo\n",
    "sync",
    "join dir:demo --name desktop",
    "write laptop:todo.md < ONE\ntwo\n",
    "write desktop:todo.md < one\nTWO\n",
    "sync laptop",
    "sync desktop --verify",
    "cat desktop:todo.md",
    "init notes --local",
    "write notes:plan.md < # Plan\n",
    "write notes:plan.md --append < Dig\n",
    "diff notes:plan.md",
    "mv notes:plan.md notes:garden/plan.md --overwrite",
    "ls notes:",
    "glob notes **/*.md",
    "grep notes dig -i -g *.md -C 1",
    "grep notes nothing",
    "rm notes:garden -r",
    "cat notes:garden/plan.md",
    "restore notes:garden/plan.md",
    "export notes copy --overwrite",
    "import laptop copy --include-ignored",
    "connect notes git:backup.git",
    "link notes folder",
    "sync notes",
    "write laptop:todo.md < ONE\nzwei\n",
    "write laptop:twice.md < Ada's\n",
    "write desktop:twice.md < Bob's\n",
    "sync",
    "list --json",
    "status --json",
    "check --json",
    "ls notes:garden --json",
    "glob notes ** --json",
    "grep notes Dig -C 1 --json",
    "log notes:garden/plan.md -n 2 --json",
    "conflicts --json",
    "providers --json",
    "remote status --json",
    "hub devices",
    "unlink notes",
    "install cursor codex",
    "install zed --print",
    "install --remove",
    "service install --print",
    "completions bash",
    "start --port 0 --create more",
    "status more --json",
    "stop",
    "delete notes --remote --yes",
    "ls",
    "cat notes",
];

/// What these print is data, and so must stay as it is.
const EXACT: [&str; 4] = ["cat", "glob", "grep", "ls"];

#[test]
#[ignore = "needs stash-0.1.0"]
fn commands_end_alike_and_print_the_same_data() {
    let worlds = [World::new(), World::new()];
    let machines = both(&worlds);
    for line in SCRIPT {
        let (command, input) = line.split_once(" < ").unwrap_or((line, ""));
        let [then, now] = machines.each_ref().map(|it| it.output(input.as_bytes(), command));
        assert_eq!(now.status.code(), then.status.code(), "{command}: {now:?}");
        let [then, now] = [then, now].map(|it| String::from_utf8(it.stdout).unwrap());
        if command.ends_with("--json") {
            assert_shaped_alike(&now.parse().unwrap(), &then.parse().unwrap(), command);
        } else if EXACT.contains(&command.split(' ').next().unwrap()) {
            assert_eq!(now, then, "{command}");
        }
    }
}

#[test]
#[ignore = "needs stash-0.1.0"]
fn tools_answer_alike() {
    let worlds = [World::new(), World::new()];
    let machines = both(&worlds);
    machines.iter().for_each(|machine| drop(machine.quietly("create notes --remote dir:remote")));
    let (path, moved) = ("notes:a/b.md", "notes:c.md");
    for (tool, arguments) in [
        ("write", json!({ "path": path, "content": "one\ntwo\n" })),
        ("write", json!({ "path": path, "append": "three\n" })),
        ("write", json!({ "path": path, "patch": { "start": 0, "end": 3, "text": "ONE" } })),
        ("write", json!({ "path": path })),
        ("edit", json!({ "path": path, "edits": [{ "old_text": "two", "new_text": "2" }] })),
        ("read", json!({ "path": path })),
        ("read", json!({ "path": path, "start_line": 2, "end_line": 3 })),
        ("list", json!({})),
        ("list", json!({ "path": "notes:" })),
        ("glob", json!({ "stash": "notes", "pattern": "**/*.md" })),
        ("grep", json!({ "stash": "notes", "pattern": "one", "ignore_case": true, "context": 1 })),
        ("move", json!({ "from": path, "to": moved })),
        ("move", json!({ "from": moved, "to": "other:c.md" })),
        ("delete", json!({ "path": moved })),
        ("read", json!({ "path": moved })),
        ("restore", json!({ "path": moved })),
        ("history", json!({ "path": moved })),
    ] {
        let ask = |machine| call(machine, "", &format!("stash_{tool}"), arguments.clone());
        let [mut then, mut now] = machines.each_ref().map(ask);
        assert_shaped_alike(&now, &then, tool);
        [&mut then, &mut now].into_iter().for_each(drop_opaque);
        assert!(extends(&now, &then), "{tool}: {then} became {now}");
    }
}

fn both([then, now]: &[World; 2]) -> [Machine<'_>; 2] {
    [then.machine("ada").running(first_release()), now.machine("ada")].map(|it| it.with_git())
}

/// Every field is still there, with a value of the same type.
fn assert_shaped_alike(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, then) in then {
                let now = now.get(name).unwrap_or_else(|| panic!("{place} has lost {name}"));
                assert_shaped_alike(now, then, &format!("{place} {name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert!(then.is_empty() || !now.is_empty(), "{place} is empty");
            now.iter().zip(then).for_each(|(now, then)| assert_shaped_alike(now, then, place));
        }
        (_, Value::Null) => {}
        _ => assert_eq!(discriminant(now), discriminant(then), "{place}: {then} became {now}"),
    }
}

fn drop_opaque(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_opaque),
        Value::Object(fields) => {
            fields.retain(|name, _| !["version", "cursor", "time"].contains(&name.as_str()));
            fields.values_mut().for_each(drop_opaque);
        }
        _ => {}
    }
}
