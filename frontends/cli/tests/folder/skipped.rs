//! What cannot or should not be mirrored is named, is not deleted, and holds up nothing else.

use std::fs::{self, File};

use crate::desk::{carry, tree};
use crate::world::World;

#[test]
fn a_file_that_becomes_a_dangling_link_is_named_and_kept_in_the_stash() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "kept\n")]);
    world.shell("rm a/a.md; ln -s ../nowhere a/a.md");
    ada.run("sync");
    assert_eq!(ada.stashed(), tree(&[("a.md", "kept\n")]));
    ada.fill(&[("a.md", "changed\n")]);
    ada.quietly("sync");
    assert!(world.path("a/a.md").is_symlink() && !world.path("nowhere").exists());
    ada.run("status");
    ada.run("status --json");
    assert_transcript!(world);
}

#[test]
fn nothing_is_read_or_written_through_a_linked_directory() {
    let world = World::new();
    let ada = world.linked(&[]);
    world.shell("mkdir outside; echo private > outside/p.md; ln -s ../outside a/x");
    ada.fill(&[("x/new.md", "new\n")]);
    ada.quietly("sync");
    assert_eq!(world.tree("outside"), tree(&[("p.md", "private\n")]));
    assert_eq!(ada.stashed(), tree(&[("x/new.md", "new\n")]));
    assert_eq!(ada.link_state()["skipped"][0]["path"], "x");
}

#[test]
fn an_ignored_file_is_not_taken_in_and_a_newly_ignored_one_is_not_deleted() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("old.log", "synced\n")]);
    let rules = "target/\n*.log\n";
    world.write("a/.gitignore", rules);
    world.shell("cd a; mkdir target; touch target/x .env 1.log 2.log 3.log; echo more >> old.log");
    carry(&ada, &bob);
    let expected = tree(&[(".gitignore", rules), ("old.log", "synced\n")]);
    assert_eq!((bob.stashed(), world.tree("b")), (expected.clone(), expected));
    assert_eq!(world.read("a/old.log"), "synced\nmore\n");
    ada.run("status");
    assert_transcript!(world);

    world.write("a/.stashignore", "!old.log\n");
    carry(&ada, &bob);
    assert_eq!(bob.quietly("cat notes:old.log"), "synced\nmore\n");
}

#[test]
fn a_file_past_the_limit_is_named_and_the_one_beside_it_syncs() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    File::create(world.path("a/large.bin")).unwrap().set_len(30 << 20).unwrap();
    world.write("a/small.md", "small\n");
    ada.run("sync");
    ada.run("status");
    bob.quietly("sync");
    assert_eq!(world.tree("b"), tree(&[("small.md", "small\n")]));
    assert_eq!(fs::metadata(world.path("a/large.bin")).unwrap().len(), 30 << 20);
    assert_transcript!(world);
}

#[test]
fn a_pipe_and_names_that_a_stash_cannot_hold_are_named() {
    let world = World::new();
    let ada = world.linked(&[]);
    world.shell("mkfifo a/pipe");
    for name in ["back\\slash", "bell\x07", "fine.md"] {
        world.write(&format!("a/{name}"), "text\n");
    }
    ada.run("sync");
    ada.run("status");
    assert_eq!(ada.stashed(), tree(&[("fine.md", "text\n")]));
    assert_transcript!(world);
}
