//! `log`, `diff`, `restore` and `conflicts`.

use jiff::Timestamp;
use jiff::tz::{TimeZone, offset};

use crate::world::{Machine, World};

fn first_version(machine: &Machine<'_>, address: &str) -> String {
    let log = machine.json(&format!("log {address}"));
    log["changes"].as_array().unwrap().last().unwrap()["version"].as_str().unwrap().to_owned()
}

#[test]
fn the_log_says_who_did_what() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "one\n")]);
    ada.with("STASH_AUTHOR", "Grace").fill(&[("a.md", "two\n")]);
    ada.quietly("mv notes:a.md notes:b.md");
    ada.run("log notes:b.md");
    ada.quietly("rm notes:b.md");
    ada.run("log notes: --limit 2 --json");
    ada.run("log notes:nope.md");
    assert_transcript!(world);
}

#[test]
fn the_log_shows_local_time() {
    let world = World::new();
    let tokyo = world.alone(&[("a.md", "one\n")]).with("TZ", "JST-9");
    let log = tokyo.json("log notes:");
    let time: Timestamp = log["changes"][0]["time"].as_str().unwrap().parse().unwrap();
    let local = TimeZone::fixed(offset(9)).to_datetime(time).strftime("%F %T").to_string();
    assert_eq!(tokyo.quietly("log notes:")[..local.len()], local);
}

#[test]
fn diff_compares_versions() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "one\ntwo\n"), ("a.md", "one\n2\n"), ("a.md", "1\n2")]);
    let first = first_version(&ada, "notes:a.md");
    ada.run("diff notes:a.md");
    ada.run(&format!("diff notes:a.md --from {first}"));
    ada.run(&format!("diff notes:a.md --to {first}"));
    ada.run(&format!("diff notes:a.md --from {first} --to {first}"));
    ada.run("diff notes:a.md --from yesterday");
    ada.output(b"\xff", "write notes:a.md");
    ada.run("diff notes:a.md");
    assert_transcript!(world);
}

#[test]
fn restore_brings_back_a_version_or_a_deleted_file() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "good\n"), ("a.md", "ruined\n")]);
    let first = first_version(&ada, "notes:a.md");
    ada.run(&format!("cat notes:a.md --version {first}"));
    ada.run("restore notes:a.md");
    ada.run(&format!("restore notes:a.md --version {first}"));
    ada.run("rm notes:a.md");
    ada.run("restore notes:a.md");
    ada.run("cat notes:a.md");
    ada.run("restore notes:never.md");
    assert_transcript!(world);
}

#[test]
fn a_conflict_is_listed_until_it_is_dismissed() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("the plan.md", "Budget: 100\n"), ("old.md", "old\n")]);
    ada.fill(&[("the plan.md", "Budget: 200\n")]);
    ada.quietly("rm notes:old.md");
    bob.fill(&[("the plan.md", "Budget: 150\n"), ("old.md", "still wanted\n")]);
    ada.quietly("sync");
    bob.run("sync");

    bob.run("conflicts");

    bob.run("conflicts notes --dismiss 'the plan.md'");
    bob.run("conflicts");
    bob.run("conflicts --json");
    bob.run("conflicts --dismiss notes:old.md");
    bob.run("conflicts");
    assert_transcript!(world);
}

#[test]
fn a_conflict_is_settled_for_everyone() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("p.json", "{\"v\": 1}\n")]);
    ada.fill(&[("p.json", "{\"v\": 2}\n")]);
    bob.fill(&[("p.json", "{\"v\": 3}\n")]);
    ada.quietly("sync");
    bob.quietly("sync");
    for wrong in ["", "--keep mine", "--keep 3", "--id 12 --keep 1"] {
        bob.run(&format!("resolve notes:p.json {wrong}"));
    }
    bob.run("resolve notes:p.json --keep 2");
    bob.run("resolve notes:p.json --keep 2");
    bob.quietly("sync");
    ada.run("sync");
    ada.run("cat notes:p.json");
    assert_transcript!(world);
}
