//! End to end: two machines share a folder through GitHub, and agents edit it through the daemons.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use stash_testkit::github::{Access, FakeGitHub};

use crate::machine::Machine;
use crate::official::Client;

const KEY: &str = "github:owner/shared";
const PLAN: &str = "shared:plan.md";
const ROUNDS: usize = 5;

fn machine(author: &str, github: &FakeGitHub) -> Machine {
    Machine::new(author)
        .with("STASH_GITHUB__API_URL", &github.url())
        .with("STASH_GITHUB__TOKEN", FakeGitHub::TOKEN)
        // Only calls and polls sync.
        .with("STASH_SYNC__INTERVAL_SECS", "86400")
}

fn sample(folder: &Path) -> PathBuf {
    for n in 0..12 {
        let directory = folder.join(format!("part {}", n % 3));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("é{n}.md")), format!("# {n}\r\n\ntext")).unwrap();
    }
    fs::write(folder.join("binary"), b"\xff\x00").unwrap();
    folder.to_owned()
}

/// Every file in a machine's stash.
fn files(machine: &Machine) -> BTreeMap<String, Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    machine.run(&["export", "shared", folder.path().to_str().unwrap()]);
    let paths = machine.run(&["glob", "shared", "**"]);
    paths
        .lines()
        .map(|path| (path.to_owned(), fs::read(folder.path().join(path)).unwrap()))
        .collect()
}

fn edit(old: &str, new: &str) -> Value {
    json!(["stash_edit", { "path": PLAN, "edits": [{ "old_text": old, "new_text": new }] }])
}

fn read(client: Client, daemon: &Value) -> Value {
    client.call(daemon, json!([["stash_read", { "path": PLAN }]])).remove(0)
}

/// Reads on both sides until both show `expected`. Pushes past the write budget take a while.
fn converge(client: Client, daemons: &[Value; 2], expected: &str) {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let seen = daemons.each_ref().map(|daemon| read(client, daemon));
        if seen.iter().all(|file| file["content"] == expected) {
            return;
        }
        assert!(Instant::now() < deadline, "expected {expected:?}, and found {seen:?}");
    }
}

fn share(client: Client) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let github = runtime.block_on(FakeGitHub::start());
    let (ada, bob) = (machine("ada", &github), machine("bob", &github));
    let folder = std::env::var_os("STASH_TEST_FOLDER").map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| sample(&ada.scratch().join("sample")));

    ada.run(&["create", "shared", "--remote", KEY]);
    ada.run(&["import", "shared", folder.to_str().unwrap()]);
    ada.run(&["sync", "shared"]);
    bob.run(&["join", KEY, "--name", "shared"]);
    let mut expected = files(&bob);
    assert!(expected.len() > 12);
    for (path, content) in &expected {
        assert!(fs::read(folder.join(path)).unwrap() == *content, "{path}");
    }

    let daemons = [ada.start(), bob.start()];
    let plan = "one\ntwo\n# Ada\n(a)\n# Bob\n(b)\n";
    client.call(&daemons[0], json!([["stash_write", { "path": PLAN, "content": plan }]]));
    converge(client, &daemons, plan);

    // Apart: neither can push, and each rewrites the whole file.
    github.set_token(FakeGitHub::TOKEN, Access::ReadOnly);
    for (daemon, word) in daemons.iter().zip(["one", "two"]) {
        let content = plan.replace(word, &word.to_uppercase());
        let write = json!([["stash_write", { "path": PLAN, "content": content }]]);
        let written = client.call(daemon, write).remove(0);
        assert!(written["sync"] == "pending" && written["sync_error"].is_string(), "{written}");
    }
    github.set_token(FakeGitHub::TOKEN, Access::Full);
    let plan = plan.replace("one\ntwo", "ONE\nTWO");
    converge(client, &daemons, &plan);

    // Together: each adds lines to a section of its own, while the other does.
    let line = |mark: &str, round: usize| format!("{} {round}\n", &mark[1..2]);
    thread::scope(|scope| {
        for (daemon, mark) in daemons.iter().zip(["(a)", "(b)"]) {
            let edits = (0..ROUNDS).map(move |round| edit(mark, &(line(mark, round) + mark)));
            scope.spawn(move || client.call(daemon, edits.collect()));
        }
    });
    let plan = ["(a)", "(b)"].iter().fold(plan, |plan, mark| {
        plan.replace(mark, &((0..ROUNDS).map(|round| line(mark, round)).collect::<String>() + mark))
    });
    converge(client, &daemons, &plan);

    expected.insert("plan.md".to_owned(), plan.into_bytes());
    assert!(files(&ada) == expected && files(&bob) == expected);
    let repository = github.repository("owner/shared").unwrap();
    expected.retain(|path, _| !path.starts_with(".github/workflows/"));
    assert!(repository.is_private() && repository.rendered() == expected);

    let head = repository.head();
    github.take_log();
    daemons.iter().for_each(|daemon| drop(read(client, daemon)));
    // Active daemons also poll, so their requests have no fixed number. Each must be the same one.
    let asked = BTreeSet::from_iter(github.take_log().into_iter().map(|it| (it.method, it.path)));
    assert_eq!(asked.len(), 1, "idle syncs by the daemons: {asked:?}");
    ada.run(&["stop"]);
    bob.run(&["stop"]);
    for machine in [&ada, &bob] {
        github.take_log();
        machine.run(&["sync", "shared"]);
        assert_eq!(github.take_log().len(), 1, "an idle sync by a command");
    }
    assert_eq!(repository.head(), head);
}

#[test]
#[ignore = "needs Python and its mcp package"]
fn two_machines_end_with_every_edit_in_the_newer_protocol() {
    share(Client::PythonAuto);
}

#[test]
#[ignore = "needs Python and its mcp package"]
fn two_machines_end_with_every_edit_in_the_older_protocol() {
    share(Client::PythonLegacy);
}
