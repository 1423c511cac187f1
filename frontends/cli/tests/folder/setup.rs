//! `setup`, in a script and at a terminal, and what `status` says to do next.

use stash_testkit::github::FakeGitHub;

use crate::desk::tree;
use crate::terminal::Terminal;
use crate::world::{BINARY, World};

#[test]
fn one_command_on_each_machine_shares_a_folder_and_a_second_run_mends() {
    let world = World::new();
    let [ada, bob] = ["ada", "bob"].map(|user| world.machine(user));
    world.write("ada/My Notes/a.md", "a");
    world.write("ada/My Notes/id_rsa", "key");
    world.write("ada/.cursor/mcp.json", "{}");
    world.write("bob/Notes/b.md", "b");
    let setup = "setup 'ada/My Notes' --remote dir:shared/team --no-service --yes";
    ada.run("setup 'ada/My Notes'");
    ada.run(setup);
    bob.run("setup bob/Notes --remote dir:shared/team --no-service --yes");
    assert_eq!(world.tree("bob/Notes"), tree(&[("a.md", "a"), ("b.md", "b")]));

    world.write(
        "ada/.cursor/mcp.json",
        world.read("ada/.cursor/mcp.json").replace(BINARY, "/gone/stash"),
    );
    ada.run("status");
    ada.run("setup 'ada/My Notes' --no-service --yes");
    ada.run(setup);
    assert!(
        world.read("ada/.cursor/mcp.json").contains(BINARY)
            && world.read("ada/My Notes/b.md") == "b"
    );
    assert_transcript!(world);
}

#[test]
fn a_folder_is_never_mixed_into_another_stash_or_sent_elsewhere_by_chance() {
    let world = World::new();
    let (ada, _) = world.pair(&[("shared.md", "for all")]);
    world.write("notes/diary.md", "mine");
    for rest in [
        "",
        "--name diary",
        "--remote dir:shared/diary",
        "--remote dir:shared/notes",
        "--name notes",
    ] {
        ada.run(&format!("setup notes --no-service --yes {rest}"));
    }
    let eve = world.machine("eve");
    eve.run("setup eves --remote dir:shared/notes --encrypt --no-service --yes");
    assert!(!world.path("eves").exists());
    ada.run("setup notes --encrypt --no-service --yes");
    assert_eq!(ada.stashed(), tree(&[("shared.md", "for all")]));
    assert_transcript!(world);
}

#[test]
fn an_encrypted_stash_is_made_and_joined_with_its_passphrase() {
    let world = World::new();
    world.write("a/a.md", "a");
    let rest = "--remote dir:shared/notes --no-service --yes";
    world
        .machine("ada")
        .pipe("a long enough passphrase\n", &format!("setup a {rest} --encrypt --with-passphrase"));
    world.machine("bob").run(&format!("setup b {rest}"));
    world
        .machine("bob")
        .pipe("a long enough passphrase\n", &format!("setup b {rest} --with-passphrase"));
    assert_eq!(world.read("b/a.md"), "a");
    assert_transcript!(world);
}

#[test]
fn with_no_service_manager_the_daemon_is_started_anyway() {
    let world = World::new();
    let ada = world.machine("ada").with("STASH_DAEMON__PORT", 0);
    let output = ada.output(b"", "setup a --yes");
    let daemon = ada.json("status")["daemon"].clone();
    ada.quietly("stop");
    assert!(output.status.success() && daemon["healthy"] == true, "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("may not start at login"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_is_asked_only_what_is_missing_and_can_use_ghs_token() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let [ada, bob] =
        ["ada", "bob"].map(|it| world.machine(it).with("STASH_GITHUB__API_URL", github.url()));
    world.write("ada/gh", format!("#!/bin/sh\necho {}\n", FakeGitHub::TOKEN));
    world.shell("chmod +x ada/gh; mkdir -p ada/.cursor ada/Notes; echo a > ada/Notes/a.md; echo k > ada/Notes/id_rsa");
    let mut first = Terminal::run(&ada, "setup");
    first
        .answer("Folder to sync", "~/Notes")
        .answer("Sync provider?", "github")
        .answer("github:OWNER/REPO", "notes");
    first.answer("Use the token that `gh`", "").answer("Encrypt it?", "");
    assert!(
        !first
            .shows("Stays on this machine: id_rsa")
            .answer("Take in 1 file and send", "n")
            .succeeds()
    );
    assert!(github.repository("owner/notes").unwrap().rendered().is_empty());

    let mut second = Terminal::run(&ada, "setup ada/Notes --remote github:notes");
    second
        .answer("Take in 1 file", "")
        .answer("Which AI clients", "")
        .answer("at every login?", "n");
    assert!(second.shows("stash setup ~/Notes --remote github:owner/notes").succeeds());
    assert_eq!(
        Vec::from_iter(github.repository("owner/notes").unwrap().rendered().into_keys()),
        ["a.md"]
    );
    assert!(world.read("ada/.cursor/mcp.json").contains(BINARY));

    let mut create = Terminal::run(&bob, "create more --remote github:more");
    assert!(
        create
            .answer("Personal access token", FakeGitHub::TOKEN)
            .shows("github:owner/more")
            .succeeds()
    );
}
