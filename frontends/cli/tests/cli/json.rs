//! The fields, and their types, of all that `--json` prints. Scripts depend on them, so a snapshot
//! here may gain a line and must never lose or change one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use serde_json::Value;
use stash_testkit::github::{FakeGitHub, Fault};

use crate::daemon::{Stopping, until};
use crate::github::signed_in;
use crate::help::{commands, takes_json};
use crate::world::{Machine, World};

/// The types seen at each place in a command's output, such as `.stashes[].key`.
type Shape = BTreeMap<String, BTreeSet<&'static str>>;

/// The shapes of some commands, gathered over several runs of each.
#[derive(Default)]
struct Shapes(BTreeMap<&'static str, Shape>);

/// Each command belongs to one test, according to what it needs to run.
fn group(command: &str) -> &str {
    command.split(' ').next().filter(|word| ["hub", "remote"].contains(word)).unwrap_or("stashes")
}

impl Shapes {
    fn sample(&mut self, machine: &Machine<'_>, command: &'static str, arguments: &str) {
        let output = machine.output(b"", &format!("{command} {arguments} --json"));
        let value = serde_json::from_slice(&output.stdout);
        let value = value.unwrap_or_else(|error| panic!("{command}: {error}: {output:?}"));
        observe(String::new(), &value, self.0.entry(command).or_default());
    }

    /// Fails if a command of the group was not sampled, or a field was never seen with a value.
    fn assert(self, name: &str) {
        let wanted =
            commands().into_iter().filter(|(it, help)| takes_json(help) && group(it) == name);
        let wanted: BTreeSet<_> = wanted.map(|(command, _)| command).collect();
        assert_eq!(
            wanted,
            self.0.keys().map(ToString::to_string).collect(),
            "sample every command"
        );
        let mut text = String::new();
        for (command, shape) in self.0 {
            text += &format!("$ stash {command} --json\n");
            assert_eq!(shape[""], ["object"].into(), "{command}");
            for (place, types) in shape.into_iter().skip(1) {
                assert!(types.iter().any(|it| *it != "null"), "{command}: fill in {place}");
                text += &format!("{place}: {}\n", Vec::from_iter(types).join(" | "));
            }
            text += "\n";
        }
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(name, text) });
    }
}

fn observe(place: String, value: &Value, shape: &mut Shape) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => "time",
        Value::String(_) => "string",
        Value::Array(items) => {
            shape.entry(format!("{place}[]")).or_default();
            items.iter().for_each(|item| observe(format!("{place}[]"), item, shape));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| observe(format!("{place}.{name}"), it, shape));
            "object"
        }
    };
    shape.entry(place).or_default().insert(kind);
}

#[tokio::test]
async fn the_listings_of_stashes_keep_their_shapes() {
    let (world, mut shapes) = (World::new(), Shapes::default());
    let (ada, bob) = world.pair(&[("a.md", "one\nBudget: 100\nthree\n"), ("old.md", "old\n")]);
    shapes.sample(&ada, "providers", "");
    shapes.sample(&ada, "ls", "notes:");
    shapes.sample(&ada, "glob", "notes **");
    bob.fill(&[("plan.md", "# Plan\n")]);
    shapes.sample(&bob, "search", "notes plan budget");
    bob.quietly("rm notes:plan.md");
    bob.quietly("link notes:d directory");
    shapes.sample(&bob, "list", "");
    shapes.sample(&bob, "status", "");
    bob.quietly("unlink notes:d");
    shapes.sample(&ada, "grep", "notes Budget --context 1");

    ada.fill(&[("a.md", "one\nBudget: 200\nthree\n")]);
    ada.quietly("rm notes:old.md");
    bob.fill(&[("a.md", "one\nBudget: 150\nthree\n"), ("old.md", "still wanted\n")]);
    ada.quietly("sync");
    bob.quietly("sync");
    shapes.sample(&bob, "conflicts", "");
    bob.quietly("mv notes:a.md notes:b.md");
    shapes.sample(&bob, "log", "notes:");

    // A folder that has an ignored file and is paused, a damaged stash, and one that cannot open.
    world.write("folder/.env", "");
    bob.quietly("link notes folder");
    for name in ["b.md", "old.md"] {
        fs::remove_file(world.path("folder").join(name)).unwrap();
    }
    shapes.sample(&bob, "status", "");
    assert!(!bob.output(b"", "sync").status.success());
    bob.quietly("create broken");
    world.write("bob/.stash/broken/meta.json", "{ not json");
    for document in fs::read_dir(world.path("ada/.stash/notes/docs")).unwrap() {
        fs::write(document.unwrap().path(), "").unwrap();
    }
    for command in ["check", "list", "status"] {
        shapes.sample(&ada, command, "");
        shapes.sample(&bob, command, "");
    }

    // A server that asks for a pause, and then a daemon.
    let github = FakeGitHub::start().await;
    let eve = &Stopping(signed_in(&world, "eve", &github)).0;
    eve.quietly("create notes --remote github:notes");
    github.inject(Fault::SecondaryLimit(Duration::from_secs(3600)));
    eve.with("STASH_SYNC__INTERVAL_SECS", 1).quietly("start --port 0");
    until("the sync is paused", || eve.json("status")["stashes"][0]["paused_until"].is_string());
    shapes.sample(eve, "status", "");
    shapes.assert("stashes");
}

#[cfg(feature = "hub")]
#[test]
fn the_listings_of_a_hub_keep_their_shapes() {
    let (world, mut shapes) = (World::new(), Shapes::default());
    let ada = world.machine("ada");
    let mut hub = crate::hub::Serving::start(&ada);
    let code = hub.first_code();
    hub.post("/enrol", "", serde_json::json!({ "code": code, "name": "phone" }));
    shapes.sample(&ada, "hub invite", "");
    shapes.sample(&ada, "hub share", "notes");
    let invitation = &ada.json("hub share notes")["invitation"];
    ada.quietly(&format!("create notes --remote {}", invitation.as_str().unwrap()));
    shapes.sample(&ada, "hub devices", "");
    shapes.assert("hub");
}

#[cfg(all(unix, feature = "hub", feature = "remote"))]
#[test]
fn the_status_of_a_link_keeps_its_shape() {
    let (world, mut shapes) = (World::new(), Shapes::default());
    let (desk, mut hub) = crate::remote::desk(&world);
    let ada = &desk.0;
    shapes.sample(ada, "remote status", "");
    crate::remote::pair(ada, &mut hub);
    shapes.sample(ada, "remote status", "");
    drop(hub);
    until("the hub is missed", || ada.json("remote status")["link"]["problem"].is_string());
    shapes.sample(ada, "remote status", "");

    // Only a real agent has a version, so the link's report is edited. The link may replace it.
    until("the report is read", || {
        const REPORT: &str = "ada/.stash/.remote/status.json";
        let mut report: Value = world.read(REPORT).parse().unwrap();
        report["status"]["agent"] = serde_json::json!({ "state": "healthy", "version": "1.0.0", "problem": null, "pid": 1 });
        report["status"]["agents"][1]["version"] = "1.0.0".into();
        report["status"]["agents"][1]["pid"] = 1.into();
        report["status"]["agents"][1]["problem"].take();
        world.write("report", report.to_string());
        fs::rename(world.path("report"), world.path(REPORT)).unwrap();
        shapes.sample(ada, "remote status", "");
        shapes.0["remote status"][".agent.version"].contains("string")
    });
    shapes.assert("remote");
}
