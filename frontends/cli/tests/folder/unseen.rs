//! A line leaves a file only when someone who saw it removes it.

use std::fs::{self, File};
use std::io::Write;

use serde_json::json;

use crate::desk::{carry, tree};
use crate::world::{Machine, World};

fn arrive(ada: &Machine<'_>, line: &str) {
    ada.call("stash_write", json!({ "path": "notes:a.md", "append": line }));
}

/// Saves the file, and returns what the folder and the stash then both have.
fn save(world: &World, ada: &Machine<'_>, text: &str) -> String {
    world.write("a/a.md", text);
    ada.quietly("sync");
    assert_eq!(world.tree("a"), ada.stashed());
    world.read("a/a.md")
}

#[test]
fn a_stale_buffer_keeps_the_lines_that_arrived_and_deleting_them_again_sticks() {
    for again in ["ONE\ntwo\n", "ONE\nTWO\n"] {
        let world = World::new();
        let ada = world.linked(&[("a.md", "one\ntwo\n")]);
        arrive(&ada, "three\n");
        arrive(&ada, "four\n");
        assert_eq!(save(&world, &ada, "ONE\ntwo\n"), "ONE\ntwo\nthree\nfour\n");
        let sides = json!([
        { "author": "agent", "text": "three\nfour", "current": true },
        { "author": "ada", "text": "", "current": false },
        ]);
        assert_eq!(ada.json("conflicts")["conflicts"][0]["sides"], sides);
        assert_eq!(save(&world, &ada, again), again);
        assert_eq!(ada.json("conflicts")["conflicts"], json!([]));
    }
}

#[test]
fn the_save_after_a_stale_one_is_made_on_their_merge_as_it_was_on_disk() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\ntwo\n")]);
    arrive(&ada, "red fox\n");
    assert_eq!(save(&world, &ada, "ONE\ntwo\nblue whale\n"), "ONE\ntwo\nred fox\nblue whale\n");
    ada.output(b"ONE\ntwo\nblue whale\n", "write --force notes:a.md");
    let edited = "ONE\ntwo\nred fox runs\nblue whale\n";
    assert_eq!(save(&world, &ada, edited), edited);
    assert_eq!(ada.json("conflicts")["conflicts"][0]["sides"][1]["text"], "red fox runs");
}

#[test]
fn a_save_is_made_on_the_latest_version_that_it_has_a_trace_of() {
    for (saved, expected) in [
        ("ONE\nred fox\n", "ONE\nred fox\nblue whale\n"),
        ("ONE\nblue whale\n", "ONE\nblue whale\n"),
        ("ONE\nred fox\nblue shark\n", "ONE\nred fox\nblue shark\n"),
        ("one\nred fox\n", "one\nred fox\n"),
        ("one\n", "one\n"),
    ] {
        let world = World::new();
        let ada = world.linked(&[("a.md", "one\n")]);
        arrive(&ada, "red fox\n");
        arrive(&ada, "blue whale\n");
        assert_eq!(save(&world, &ada, saved), expected);
    }
}

#[test]
fn a_line_that_was_in_the_last_save_can_be_deleted_with_any_other_edit() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\n")]);
    arrive(&ada, "two\n");
    save(&world, &ada, "One\ntwo\n");
    assert_eq!(save(&world, &ada, "ONE\n"), "ONE\n");
}

#[test]
fn a_program_that_holds_a_file_open_loses_nothing_to_a_change_or_a_move() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("log.md", "first line\n")]);
    let mut log = File::options().append(true).open(world.path("a/log.md")).unwrap();
    for text in ["a longer first line\n", "short\n"] {
        bob.output(text.as_bytes(), "write --force notes:log.md");
        carry(&bob, &ada);
        log.write_all(b"x\n").unwrap();
        carry(&ada, &bob);
        assert_eq!(world.tree("b"), tree(&[("log.md", &format!("{text}x\n"))]));
    }
    bob.quietly("mv notes:log.md notes:old/log.md");
    carry(&bob, &ada);
    log.write_all(b"y\n").unwrap();
    carry(&ada, &bob);
    let expected = tree(&[("old/log.md", "short\nx\ny\n")]);
    assert_eq!((world.tree("a"), world.tree("b")), (expected.clone(), expected));
}

#[test]
fn a_hard_link_stays_one() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\n")]);
    fs::hard_link(world.path("a/a.md"), world.path("other")).unwrap();
    arrive(&ada, "two\n");
    world.shell("echo three >> other");
    ada.quietly("sync");
    assert_eq!(ada.stashed(), tree(&[("a.md", "one\ntwo\nthree\n")]));
}

#[test]
fn a_cloud_drives_placeholder_is_neither_a_deletion_nor_a_file() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\n")]);
    world.shell("rm a/a.md; echo plist > a/.a.md.icloud");
    arrive(&ada, "two\n");
    ada.quietly("sync");
    assert_eq!(ada.stashed(), tree(&[("a.md", "one\ntwo\n")]));
    assert_eq!(ada.link_state()["skipped"][0]["path"], "a.md");
    world.shell("rm a/.a.md.icloud");
    assert_eq!(save(&world, &ada, "one\n"), "one\ntwo\n");
}

#[test]
fn write_applies_to_what_cat_printed() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", "one\n")]);
    let append = |line: &str| {
        carry(&ada, &bob);
        bob.output(line.as_bytes(), "write --append notes:a.md");
        carry(&bob, &ada);
    };
    ada.run("cat notes:a.md");
    append("two\n");
    ada.pipe("ONE\n", "write notes:a.md");
    ada.pipe("Uno\n", "write notes:a.md");
    ada.run("cat notes:a.md");
    append("three\n");
    ada.pipe("four\n", "write --append notes:a.md");
    ada.pipe("refused\n", "write notes:a.md");
    ada.pipe("one\n", "write --force notes:a.md");
    let version = ada.json("log notes:a.md")["changes"][0]["version"].take();
    append("five\n");
    ada.run("cat notes:a.md");
    ada.pipe("1\n", &format!("write --base {} notes:a.md", version.as_str().unwrap()));
    ada.run("cat notes:a.md");
    assert_transcript!(world);
}

#[test]
fn a_writer_that_never_read_the_file_is_judged_by_its_text() {
    for command in ["write notes:a.md", "import notes copy"] {
        for (text, expected) in [("ONE\ntwo\n", "ONE\ntwo\nthree\n"), ("other\n", "other\n")] {
            let world = World::new();
            let (ada, bob) = world.pair(&[("a.md", "one\ntwo\n")]);
            arrive(&ada, "three\n");
            carry(&ada, &bob);
            world.write("copy/a.md", text);
            assert!(bob.output(text.as_bytes(), command).status.success());
            assert_eq!(bob.quietly("cat notes:a.md"), expected, "{command}");
        }
    }
}

#[test]
fn two_agents_of_one_name_who_append_the_same_line_get_two_and_a_repeat_gets_none() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "")]);
    let base = ada.json("log notes:a.md")["changes"][0]["version"].take();
    let append = json!({ "path": "notes:a.md", "append": "done\n", "base": base });
    for _ in 0..2 {
        ada.call("stash_write", append.clone());
    }
    assert_eq!(ada.quietly("cat notes:a.md"), "done\n");
    let home = stash_engine::Home::open(world.path("ada/.stash"), Default::default()).unwrap();
    let _first_agent = home.claim_number().unwrap();
    ada.call("stash_write", append);
    assert_eq!(ada.quietly("cat notes:a.md"), "done\ndone\n");
}
