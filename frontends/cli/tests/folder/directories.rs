//! Links to directories of a stash.

use std::fs;

use serde_json::json;

use crate::desk::{carry, tree};
use crate::world::World;

#[test]
fn a_directory_has_its_own_folder_on_each_machine() {
    let world = World::new();
    let (ada, bob) =
        world.pair(&[("top.md", "top"), ("memory-old/x.md", "x"), ("memory/.stash", "no marker")]);
    world.write("a/MEMORY.md", "one\n\ntwo\n");
    world.write("skills/s.md", "skill");
    ada.quietly("link notes:memory a");
    ada.quietly("link notes:agent/skills/ skills");
    bob.quietly("link notes:memory b");
    assert_eq!(world.tree("b"), tree(&[("MEMORY.md", "one\n\ntwo\n")]));

    world.shell("printf 'ONE\\n\\ntwo\\n' > a/MEMORY.md; printf 'one\\n\\nTWO\\n' > b/MEMORY.md; echo n > b/n.md");
    carry(&bob, &ada);
    world.shell("mkdir a/d; mv a/MEMORY.md a/d/m.md; rm a/n.md; echo more >> skills/s.md");
    assert_eq!(
        ada.call("stash_read", json!({ "path": "notes:agent/skills/s.md" }))["content"],
        "skillmore\n"
    );
    ada.call("stash_move", json!({ "from": "notes:top.md", "to": "notes:agent/skills/top.md" }));
    ada.call("stash_move", json!({ "from": "notes:agent/skills/s.md", "to": "notes:memory/s.md" }));
    carry(&ada, &bob);
    let due = tree(&[("d/m.md", "ONE\n\nTWO\n"), ("s.md", "skillmore\n")]);
    assert_eq!(
        [world.tree("a"), world.tree("b"), world.tree("skills")],
        [due.clone(), due, tree(&[("top.md", "top")])]
    );
    assert_eq!(bob.story("memory/d/m.md").last().unwrap(), "moved");
    assert!(
        bob.stashed().contains_key("memory-old/x.md")
            && bob.stashed().contains_key("memory/.stash")
    );
}

#[test]
fn links_do_not_overlap_and_each_is_ended_by_its_address() {
    let world = World::new();
    let ada = world.alone(&[("file", "x"), ("d/e/a.md", "a")]);
    world.write("one/id_rsa", "key");
    for command in [
        "link notes:d/e one",
        "link notes:d two",
        "link notes:d/e/f two",
        "link notes two",
        "link notes:x one/in",
        "link notes:file two",
        "link notes:d/other two --dry-run",
        "link notes:d/other two",
        "status",
        "list",
        "allow notes:d",
        "unlink notes",
        "unlink notes:d/e/",
        "list",
        "delete notes --yes",
    ] {
        ada.run(command);
    }
    assert!(!world.path("one/.stash").exists() && !world.path("two/.stash").exists());
    assert_transcript!(world);
}

#[test]
fn rules_and_conflicts_are_those_of_the_directory() {
    let world = World::new();
    let (ada, bob) =
        world.pair(&[("d/.stashignore", "/*.log\n"), ("d/a.md", "x\n"), ("e/b.md", "b\n")]);
    world.write("d/private.log", "private");
    ada.quietly("link notes:d d");
    ada.quietly("link notes:e e");
    bob.fill(&[("d/.stashignore", ""), ("d/a.md", "bob\n")]);
    world.write("d/a.md", "ada\n");
    carry(&bob, &ada);
    assert!(!ada.stashed().contains_key("d/private.log"));
    assert!(
        world.read("d/STASH-CONFLICTS.md").contains("notes:d/a.md")
            && !world.path("e/STASH-CONFLICTS.md").exists()
    );
    assert_eq!(ada.quietly("allow notes:d/private.log"), "Allowed notes:d/private.log\n");
    assert!(ada.stashed().contains_key("d/private.log"));
}

#[test]
fn a_paused_folder_stops_no_other_and_a_decision_is_for_one() {
    let world = World::new();
    let ada = world.alone(&[("d/a", "a"), ("e/b", "b"), ("f/c", "c")]);
    ["d", "e", "f"].iter().for_each(|it| drop(ada.quietly(&format!("link notes:{it} {it}"))));
    world.shell("mv d d-away; mv e e-away; echo new > f/new");
    assert!(!ada.output(b"", "sync notes --accept-deletes").status.success());
    assert_eq!(ada.stashed().len(), 4);
    fs::rename(world.path("e-away"), world.path("e")).unwrap();
    ada.quietly("sync notes --accept-deletes");
    assert_eq!(Vec::from_iter(ada.stashed().into_keys()), ["e/b", "f/c", "f/new"]);
}

#[test]
fn the_rules_of_the_whole_stash_hold_in_a_directory_of_it() {
    let world = World::new();
    let ada = world.linked(&[(".stashignore", "private/\n"), ("work/a.md", "a")]);
    world.write("a/work/private/x.md", "x");
    ada.quietly("unlink notes");
    ada.fill(&[(".stashignore", "*.log\n")]);
    world.write("a/work/x.log", "x");
    ada.quietly("link notes:work a/work");
    assert_eq!(Vec::from_iter(ada.stashed().into_keys()), [".stashignore", "work/a.md"]);
    ada.quietly("allow notes:work/x.log");
    assert!(ada.stashed().contains_key("work/x.log"));
}

#[test]
fn to_link_a_folder_that_is_away_again_deletes_nothing() {
    let world = World::new();
    let ada = world.alone(&[("d/a.md", "a")]);
    ada.quietly("link notes:d d");
    fs::remove_dir_all(world.path("d")).unwrap();
    for command in ["link notes:d d", "setup d --no-service --yes"] {
        assert!(String::from_utf8_lossy(&ada.output(b"", command).stderr).contains("Paused"));
    }
    assert_eq!(ada.stashed(), tree(&[("d/a.md", "a")]));
}
