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

/// A checkout of ten files on `main`, whose branch `other` lacks two and changes one.
fn checkout(world: &World) -> (Machine<'_>, Machine<'_>, Tree) {
    let (ada, bob) = world.pair(&[]);
    world.shell(
        "git init -qb main a; cd a; for n in 0 1 2 3 4 5 6 7 8 9; do echo $n > $n; done
         git add .; git commit -qm all; git switch -qc other; git rm -q 0 1; echo two > 2
         git commit -qam fewer; git switch -q main",
    );
    ada.quietly("link notes a");
    carry(&ada, &bob);
    let files = bob.stashed();
    (ada, bob, files)
}

#[test]
fn another_branch_pauses_however_little_differs_until_it_is_left_or_accepted() {
    let world = World::new();
    let (ada, bob, files) = checkout(&world);
    for switch in ["other", "--detach other"] {
        world.shell(&format!("git -C a switch -q {switch}"));
        assert_eq!(ada.output(b"", "sync").status.code(), Some(1));
        assert_eq!(ada.stashed(), files);
        world.shell("git -C a switch -q main");
        ada.quietly("sync");
    }
    world.shell("git -C a switch -q other");
    ada.run("sync");
    ada.run("sync --accept-deletes");
    world.shell("cd a; echo 3 >> 3; git commit -qam more");
    carry(&ada, &bob);
    assert_eq!((bob.stashed().len(), bob.quietly("cat notes:3")), (8, "3\n3\n".to_owned()));
    assert_transcript!(world);
}

#[test]
fn nothing_is_taken_in_while_git_writes_the_files() {
    let world = World::new();
    let (ada, _, files) = checkout(&world);
    world.shell("cd a; touch .git/index.lock; echo two > 2");
    assert_eq!(ada.output(b"", "sync").status.code(), Some(1));
    assert_eq!(ada.stashed(), files);
}

#[test]
fn branches_do_not_reach_a_folder_that_git_ignores() {
    let world = World::new();
    let ada = world.alone(FILES);
    world.shell("git init -q top; echo a/ > top/.gitignore");
    ada.quietly("link notes top/a");
    world.shell("git -C top switch -qc other");
    ada.quietly("sync");
}

#[test]
fn a_decision_needs_a_name_when_two_stashes_are_paused() {
    let world = World::new();
    let ada = world.linked(FILES);
    world.shell("mkdir disk; touch disk/1 disk/2");
    ada.quietly("create more");
    ada.quietly("link more disk");
    world.shell("rm -r a/*; mv disk unmounted");
    ada.run("sync --accept-deletes");
    ada.run("sync --restore-deletes");
    assert_eq!((ada.stashed(), ada.quietly("ls more")), (tree(FILES), "1\n2\n".to_owned()));
    world.shell("mv unmounted disk; rm disk/1");
    ada.run("sync --restore-deletes");
    assert_eq!((world.tree("a"), ada.quietly("ls more")), (tree(FILES), "2\n".to_owned()));
    assert_transcript!(world);
}
