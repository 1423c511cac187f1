//! What people save reaches the stash and other folders exactly, and merges with what agents write.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::desk::{Tree, carry, tree};
use crate::world::World;

#[test]
fn a_save_by_rename_is_an_edit_of_the_same_document() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("a.md", "old\n")]);
    world.shell("cd a; touch 4913; rm 4913; mv a.md a.md~; echo x > a.md; rm a.md~");
    carry(&ada, &bob);
    assert_eq!(bob.story("a.md"), ["created", "edited"]);
    for files in [bob.stashed(), world.tree("a"), world.tree("b")] {
        assert_eq!(files, tree(&[("a.md", "x\n")]));
    }
}

#[test]
fn a_rename_that_changes_only_case_leaves_one_file_with_its_history() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("Notes/A.md", "text\n")]);
    world.shell("cd a; mv Notes x; mv x notes; mv notes/A.md x; mv x notes/a.md");
    carry(&ada, &bob);
    assert_eq!(bob.story("notes/a.md"), ["created", "moved"]);
    for files in [bob.stashed(), world.tree("a"), world.tree("b")] {
        assert_eq!(files, tree(&[("notes/a.md", "text\n")]));
    }
}

#[test]
fn edits_on_disk_and_in_the_stash_between_scans_end_up_in_both() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\ntwo\nthree\n")]);
    world.write("a/a.md", "ONE\ntwo\nthree\n");
    ada.fill(&[("a.md", "one\ntwo\nthree\nfour\n")]);
    ada.quietly("sync");
    let both = tree(&[("a.md", "ONE\ntwo\nthree\nfour\n")]);
    assert_eq!((ada.stashed(), world.tree("a")), (both.clone(), both));
}

#[test]
fn a_deletion_travels_but_does_not_take_an_unseen_edit_with_it() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("x/gone.md", "1\n"), ("edited.md", "2\n"), ("c", "3\n")]);
    world.shell("rm -r a/x a/edited.md; echo more >> b/edited.md");
    carry(&ada, &bob);
    ada.quietly("sync");
    for folder in ["a", "b"] {
        assert_eq!(world.tree(folder), tree(&[("edited.md", "2\nmore\n"), ("c", "3\n")]));
    }
    assert!(!world.path("b/x").exists());
}

#[test]
fn files_arrive_byte_for_byte_and_again_after_each_becomes_another_kind() {
    let names =
        ["latin 1.txt", "Überblick.txt", "日記/😀.png", "-rf", "a: b?", "it's", ".hidden", "%20"];
    let mut contents: [&[u8]; 8] = [
        b"caf\xe9\n",
        b"\xff\xfeh\0i\0\r\0\n\0",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"\xef\xbb\xbfmark\r\nand CRLF\r\n",
        b"old\rMac\rmixed\r\nends\n",
        b"no final newline \t",
        "e\u{301} stays decomposed\0".as_bytes(),
        b"",
    ];
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    for _ in 0..3 {
        let files: Tree =
            names.map(String::from).into_iter().zip(contents.map(Vec::from)).collect();
        files.iter().for_each(|(name, content)| world.write(&format!("a/{name}"), content));
        carry(&ada, &bob);
        assert_eq!((world.tree("a"), world.tree("b")), (files.clone(), files));
        contents.rotate_left(3);
    }
}

#[test]
fn a_decomposed_name_is_the_same_file_and_keeps_its_spelling() {
    let world = World::new();
    let ada = world.linked(&[]);
    world.write("a/re\u{301}sume\u{301}/e\u{301}.md", "one\n");
    ada.quietly("sync");
    ada.fill(&[("résumé/é.md", "two\n")]);
    ada.quietly("sync");
    assert_eq!(ada.stashed(), tree(&[("résumé/é.md", "two\n")]));
    assert_eq!(world.tree("a"), tree(&[("re\u{301}sume\u{301}/e\u{301}.md", "two\n")]));
}

#[test]
fn a_files_own_permissions_survive_edits_and_moves() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    let mode = |path| fs::metadata(world.path(path)).unwrap().permissions().mode() & 0o777;
    world.shell("echo true > a/run; chmod 750 a/run");
    carry(&ada, &bob);
    world.write("b/run", "false\n");
    carry(&bob, &ada);
    assert_eq!((world.read("a/run").as_str(), mode("a/run")), ("false\n", 0o750));
    bob.quietly("mv notes:run notes:bin/run");
    carry(&bob, &ada);
    assert_eq!((mode("a/bin/run"), mode("b/bin/run") & 0o100), (0o750, 0o100));
}

#[test]
fn a_tool_call_sees_a_save_made_just_before_it_and_its_write_is_on_disk_after() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\n")]);
    let read = |path| ada.call("stash_read", json!({ "path": path }))["content"].clone();
    world.write("a/a.md", "two\n");
    assert_eq!(read("notes:a.md"), "two\n");
    world.write("a/new.md", "new\n");
    assert_eq!(read("notes:new.md"), "new\n");
    world.write("a/a.md", "six\n");
    let edits = json!([{ "old_text": "six", "new_text": "ten" }]);
    ada.call("stash_edit", json!({ "path": "notes:a.md", "edits": edits }));
    assert_eq!(world.read("a/a.md"), "ten\n");
    let changes = &ada.json("log notes:a.md")["changes"];
    assert_eq!((&changes[0]["author"], &changes[1]["author"]), (&json!("agent"), &json!("ada")));
}

#[test]
fn a_save_that_only_undoes_is_deliberate_and_history_brings_the_edit_back() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "one\n")]);
    let written = ada.call("stash_write", json!({ "path": "notes:a.md", "append": "two\n" }));
    world.write("a/a.md", "one\n");
    ada.quietly("sync");
    assert_eq!(ada.quietly("cat notes:a.md"), "one\n");
    ada.quietly(&format!("restore notes:a.md --version {}", written["version"].as_str().unwrap()));
    ada.quietly("sync");
    assert_eq!(world.read("a/a.md"), "one\ntwo\n");
}

#[test]
fn a_git_checkout_is_mirrored_and_its_own_files_are_untouched() {
    let world = World::new();
    let (ada, bob) = world.pair(&[]);
    world.shell(
        "git init -q a; cd a; echo one > a.md; git add .; git commit -qm one; git init -q sub",
    );
    let before = (world.tree("a/.git"), world.tree("a/sub/.git"));
    ada.quietly("link notes a");
    carry(&ada, &bob);
    bob.fill(&[("a.md", "two\n"), ("sub/b.md", "b\n")]);
    carry(&bob, &ada);
    assert_eq!(world.read("a/a.md"), "two\n");
    bob.quietly("rm notes:sub/b.md");
    carry(&bob, &ada);
    assert_eq!((world.tree("a/.git"), world.tree("a/sub/.git")), before);
    world.shell("git -C a checkout a.md");
    carry(&ada, &bob);
    assert_eq!(bob.stashed(), tree(&[("a.md", "one\n")]));
}
