//! What leaves a machine is decided on that machine.

use crate::desk::{carry, tree};
use crate::world::{Machine, World};

impl Machine<'_> {
    fn paths(&self) -> Vec<String> {
        self.quietly("glob notes **").lines().map(str::to_owned).collect()
    }

    fn held(&self) -> Vec<String> {
        let skipped = self.link_state()["skipped"].as_array().unwrap().clone();
        let held = skipped.iter().filter(|it| it["held"] == true);
        held.map(|it| it["path"].as_str().unwrap().to_owned()).collect()
    }
}

fn private_key() -> String {
    format!("-----BEGIN {0}-----\nMIIEvQIBADANBg\n-----END {0}-----\n", "PRIVATE KEY")
}

#[test]
fn an_exception_from_elsewhere_waits_until_it_is_allowed_here() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    world.write("b/.env", "secret\n");
    world.write("a/.stashignore", "!.env\n");
    carry(&ada, &bob);
    carry(&bob, &ada);
    assert_eq!(ada.paths(), [".stashignore"]);
    bob.run("status");
    bob.run("allow notes:.env");
    bob.run("allow notes:.env");
    bob.run("allow notes:absent");
    carry(&bob, &ada);
    assert_eq!(world.read("a/.env"), "secret\n");
    assert_transcript!(world);
}

#[test]
fn a_rule_outlives_its_file_and_the_link_until_it_is_lifted_here() {
    let lifts: [fn(&World, &Machine<'_>); 3] = [
        |world, _| world.write("moved/.stashignore", "other\n"),
        |_, bob| drop(bob.quietly("allow notes:.stashignore")),
        |_, bob| drop(bob.quietly("allow notes:private/")),
    ];
    for lift in lifts {
        let world = World::new();
        let (ada, bob) = world.linked_pair(&[(".stashignore", "private/\n"), ("a.md", "a\n")]);
        world.shell("rm a/.stashignore");
        carry(&ada, &bob);
        world.shell("test ! -e b/.stashignore; mkdir b/private; echo x > b/private/new.md");
        bob.quietly("unlink notes");
        world.shell("mv b moved");
        bob.quietly("link notes moved");
        assert_eq!((bob.paths(), bob.held()), (vec!["a.md".into()], vec!["private".into()]));
        lift(&world, &bob);
        bob.quietly("sync");
        assert!(bob.paths().contains(&"private/new.md".to_owned()));
    }
}

#[test]
fn an_agent_cannot_lift_a_rule() {
    let world = World::new();
    let ada = world.linked(&[("d/.gitignore", "*.key\n")]);
    world.shell("echo x > a/d/a.key");
    ada.call(
        "stash_write",
        serde_json::json!({ "path": "notes:d/.stashignore", "content": "!*\n" }),
    );
    ada.quietly("sync");
    assert_eq!(ada.held(), ["d/a.key"]);
}

#[test]
fn a_first_link_and_an_import_obey_the_ignore_files_in_the_stash() {
    for command in ["link notes b", "import notes b"] {
        let world = World::new();
        let (_, bob) = world.pair(&[(".stashignore", "private/\n"), ("d/.gitignore", "./y.md\n")]);
        world.shell("mkdir -p b/private b/d; cd b; touch private/x.md d/y.md z.md");
        bob.quietly(command);
        assert_eq!(bob.paths(), [".stashignore", "d/.gitignore", "z.md"]);
    }
}

#[test]
fn an_ignore_file_works_however_it_was_saved() {
    let utf16 = "\u{feff}a\r\nsecret.txt\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for rules in [utf16, b"a\rsecret.txt\r".to_vec(), b"\xef\xbb\xbf./secret.txt".to_vec()] {
        let world = World::new();
        let ada = world.linked(&[]);
        world.write("a/.stashignore", rules);
        world.write("a/secret.txt", "");
        ada.quietly("sync");
        assert_eq!(ada.paths(), [".stashignore"]);
    }
}

#[test]
fn an_unreadable_ignore_file_stops_new_files_and_no_edit() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "old\n")]);
    world.write("a/.gitignore", b"caf\xe9.md\n");
    world.shell("cd a; mkdir d; touch d/new.md; echo new > a.md");
    ada.quietly("sync");
    assert_eq!(ada.stashed(), tree(&[("a.md", "new\n")]));
    ada.run("status");
    world.shell("rm a/.gitignore");
    ada.quietly("sync");
    assert_eq!(ada.paths(), ["a.md", "d/new.md"]);
    assert_transcript!(world);
}

#[test]
fn what_git_ignores_is_ignored() {
    for setup in [
        "git init -q top/a; echo scratch.md > top/a/.git/info/exclude",
        "git init -q top; echo /a/scratch.md > top/.git/info/exclude",
        "git init -q top; echo 'scr*' > top/.gitignore",
        "git init -q top; printf 'a/\\nscratch.md' > top/.gitignore",
        "git init -q top; printf '*\\nscratch.md' > top/.gitignore",
        "git init -q top; git -C top config core.ignoreCase true; echo SCRATCH.md > top/.gitignore",
        "git init -q top; mkdir -p ada/.config/git; echo scratch.md > ada/.config/git/ignore",
        "git init -q top; git config -f ada/.gitconfig include.path more; echo scratch.md > ada/mine
         ln -s mine 'ada/my rules'; git config -f ada/more core.excludesFile '~/my rules'",
        "git init -q main; git -C main commit -q --allow-empty -m one
         git -C main worktree add -q ../top/a; echo scratch.md > main/.git/info/exclude",
    ] {
        let world = World::new();
        let ada = world.alone(&[]);
        world.shell(&format!("mkdir -p top/a; {setup}; touch top/a/scratch.md top/a/kept.md"));
        ada.quietly("import notes top/a");
        ada.quietly("link notes top/a");
        assert_eq!(ada.paths(), ["kept.md"], "{setup}");
    }
}

/// A folder with a plain file, and one for each sign of a credential.
fn with_credentials(world: &World) {
    world.write("a/a.txt", private_key());
    world.shell(
        "umask 022; cd a; for name in .credentials.json id_ed25519 .netrc mine.md plain.md; do
         echo $name > $name; done; chmod 600 mine.md",
    );
}

#[test]
fn credentials_are_held_until_they_are_allowed() {
    let world = World::new();
    let ada = world.alone(&[("stashed.md", "")]);
    with_credentials(&world);
    let before = (world.tree("a"), ada.stashed());
    ada.run("link notes a --dry-run");
    ada.run("link notes absent --dry-run");
    assert_eq!((world.tree("a"), ada.stashed()), before);
    assert!(ada.link_state().is_null() && !world.path("absent").exists());
    ada.run("link notes a");
    assert_eq!(ada.paths(), ["plain.md", "stashed.md"]);
    ada.run("allow notes:a.txt");
    assert_eq!(ada.paths(), ["a.txt", "plain.md", "stashed.md"]);
    world.shell("mv a/a.txt a/b.txt");
    ada.quietly("sync");
    assert_eq!(ada.story("b.txt"), ["created", "moved"]);
    ada.run("allow notes:");
    assert_eq!(ada.stashed(), world.tree("a"));
    assert_transcript!(world);
}

#[test]
fn an_import_holds_credentials_too() {
    let world = World::new();
    let ada = world.alone(&[]);
    with_credentials(&world);
    ada.run("import notes a --dry-run");
    assert_eq!(ada.paths(), [""; 0]);
    ada.run("import notes a --include-ignored");
    ada.run("allow notes:a.txt");
    assert_eq!(ada.stashed(), tree(&[("a.txt", &private_key()), ("plain.md", "plain.md\n")]));
    assert_transcript!(world);
}

#[test]
fn a_file_that_is_made_empty_and_then_given_a_key_is_held() {
    let world = World::new();
    let ada = world.linked(&[]);
    for content in [String::new(), private_key()] {
        world.write("a/a.txt", content);
        ada.quietly("sync");
    }
    assert_eq!((ada.stashed(), ada.held()), (tree(&[("a.txt", "")]), vec!["a.txt".into()]));
}

#[test]
fn under_a_strict_umask_files_are_not_held_for_their_mode() {
    let world = World::new();
    let ada = world.alone(&[]);
    world.shell("umask 077; mkdir a; touch a/1.md a/2.md");
    ada.quietly("link notes a");
    assert_eq!(ada.paths(), ["1.md", "2.md"]);
}
