//! Making and ending links, and the links that are refused.

use std::fs;

use crate::desk::tree;
use crate::world::World;

const FILES: &[(&str, &str)] = &[("a.md", "a\n"), ("x/b.md", "b\n")];

#[test]
fn a_new_folder_is_filled_and_nothing_is_deleted() {
    let world = World::new();
    let ada = world.alone(FILES);
    ada.run("link notes new/a");
    ada.run("link notes new/a");
    ada.run("sync");
    ada.run("list");
    ada.run("list --json");
    assert_eq!((ada.stashed(), world.tree("new/a")), (tree(FILES), tree(FILES)));
    assert_transcript!(world);
}

#[test]
fn a_folder_is_filled_even_if_the_index_has_been_deleted() {
    let world = World::new();
    let ada = world.alone(FILES);
    world.shell("rm ada/.stash/notes/index.sqlite*");
    ada.quietly("link notes a");
    assert_eq!(world.tree("a"), tree(FILES));
}

#[test]
fn linking_a_folder_with_files_keeps_what_either_side_had() {
    let world = World::new();
    let ada = world.alone(FILES);
    world.shell("mkdir -p a/x; echo other > a/a.md; echo b > a/x/b.md; echo c > a/c.md");
    ada.quietly("link notes a");
    assert_eq!(ada.stashed(), world.tree("a"));
    let mut contents: Vec<_> = world.tree("a").into_values().collect();
    contents.sort();
    assert_eq!(contents, ["a\n", "b\n", "c\n", "other\n"].map(str::as_bytes));
}

#[test]
fn unlinking_takes_in_the_last_save_and_leaves_the_files() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "a\n")]);
    world.write("a/a.md", "last\n");
    ada.run("unlink notes");
    ada.run("unlink notes");
    assert!(!world.path("a/.stash").exists());
    assert_eq!(world.tree("a"), tree(&[("a.md", "last\n")]));
    fs::remove_file(world.path("a/a.md")).unwrap();
    ada.run("sync");
    assert_eq!(ada.stashed(), tree(&[("a.md", "last\n")]));
    assert_transcript!(world);
}

#[test]
fn deleting_a_stash_leaves_its_folder() {
    let world = World::new();
    let ada = world.linked(FILES);
    ada.run("delete notes --yes");
    assert!(!world.path("a/.stash").exists());
    assert_eq!(world.tree("a"), tree(FILES));
    assert_transcript!(world);
}

#[test]
fn a_folder_that_overlaps_the_home_or_another_link_is_refused() {
    let world = World::new();
    let (ada, bob) = (world.alone(FILES), world.machine("bob"));
    ada.quietly("link notes work/a");
    ada.quietly("create other");
    bob.quietly("create other");
    world.shell("ln -s work/a alias; touch file");
    for folder in ["ada/.stash", "ada/.stash/notes/docs", "ada", "file", "repo/.git/x", "alias"] {
        ada.run(&format!("link other {folder}"));
    }
    for machine in [&ada, &bob] {
        for folder in ["work/a", "work/a/x/new", "work"] {
            machine.run(&format!("link other {folder}"));
        }
    }
    ada.run("link notes b");
    ada.run("link typo b");
    assert!(["b", "repo", "work/a/x/new", "work/.stash"].iter().all(|it| !world.path(it).exists()));
    assert_eq!(world.tree("work/a"), tree(FILES));
    assert_transcript!(world);
}

#[test]
fn a_folder_is_never_mirrored_into_a_remote_that_it_holds() {
    let world = World::new();
    let (ada, _) = world.pair(FILES);
    for folder in ["shared/notes", "shared", "shared/notes/x"] {
        ada.run(&format!("link notes {folder}"));
    }
    ada.quietly("create other");
    ada.run("link other shared");
    ada.quietly("delete other --yes");
    ada.quietly("link notes a");
    ada.quietly("connect notes dir:a/remote");
    ada.run("sync");
    assert_eq!(ada.stashed(), tree(FILES));
    assert_transcript!(world);
}
