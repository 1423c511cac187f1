//! A folder that loses most of its files is paused until a person decides.

use crate::desk::{Tree, carry, tree};
use crate::world::{Machine, World};

const FILES: &[(&str, &str)] = &[("a.md", "a\n"), ("x/b.md", "b\n")];

fn assert_paused(ada: &Machine<'_>, bob: &Machine<'_>) {
    let output = ada.output(b"", "sync");
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let why = ada.link_state()["paused"].as_str().unwrap().to_owned();
    assert!(why.contains("--accept-deletes") && why.contains("--restore-deletes"), "{why}");
    bob.quietly("sync");
    assert_eq!((ada.stashed(), bob.stashed()), (tree(FILES), tree(FILES)));
}

#[test]
fn an_emptied_folder_pauses_and_can_be_filled_again() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(FILES);
    world.shell("rm -r a/*");
    assert_paused(&ada, &bob);
    ada.run("sync");
    ada.run("status");
    ada.run("sync notes --restore-deletes");
    assert_eq!(world.tree("a"), tree(FILES));
    assert!(ada.link_state()["paused"].is_null());
    assert_transcript!(world);
}

#[test]
fn accepted_deletions_reach_the_remote_and_other_folders() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(FILES);
    world.shell("rm -r a/*");
    assert_paused(&ada, &bob);
    ada.quietly("sync notes --accept-deletes");
    bob.quietly("sync");
    assert_eq!((bob.stashed(), world.tree("b")), (Tree::new(), Tree::new()));
}

#[test]
fn an_unmounted_folder_pauses_is_not_written_to_and_resumes_when_it_is_back() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(FILES);
    world.shell("mv a disk");
    assert_paused(&ada, &bob);
    world.shell("mkdir a");
    assert_paused(&ada, &bob);
    bob.fill(&[("c.md", "c\n")]);
    bob.quietly("sync");
    ada.run("sync");
    world.shell("rmdir a; mv disk a");
    ada.run("sync");
    assert_eq!(world.tree("a"), bob.stashed());
    assert_transcript!(world);
}

#[test]
fn a_branch_without_the_files_pauses_until_it_is_left() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(FILES);
    world.shell("cd a; git init -qb notes; git add a.md x; git commit -qm notes");
    world
        .shell("cd a; git switch -q --orphan other; echo c > c.md; git add c.md; git commit -qm c");
    assert_paused(&ada, &bob);
    world.shell("git -C a switch -q notes");
    carry(&ada, &bob);
    assert_eq!(world.tree("b"), tree(FILES));
    assert_eq!(bob.story("a.md"), ["created"]);
}
