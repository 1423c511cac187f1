//! The life of a stash, locally and through a `dir:` remote.

use std::fs;

use crate::world::World;

#[test]
fn without_a_terminal_create_makes_a_local_stash() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.run("list");
    ada.run("create my-project");
    ada.run("create research --local");
    ada.run("list");
    ada.run("status my-project");
    ada.run("sync");
    ada.run("create my-project");
    ada.run("create 'my project'");
    ada.run("create other --remote ftp:somewhere");
    ada.run("status other");
    assert!(world.path("ada/.stash/my-project/structure.automerge").is_file());
    assert_transcript!(world);
}

#[test]
fn two_machines_share_a_stash_through_a_folder() {
    let world = World::new();
    let (ada, bob) = (world.machine("ada"), world.machine("bob"));
    ada.run("create notes --remote 'dir:Team notes'");
    ada.fill(&[("a.md", "one\ntwo\n")]);
    ada.run("status --json");
    ada.run("sync notes");
    bob.run("join 'dir:Team notes'");
    bob.run("join 'dir:Team notes'");
    ada.fill(&[("a.md", "ONE\ntwo\n")]);
    bob.pipe("one\nTWO\n", "write Team-notes:a.md");
    ada.run("sync");
    bob.run("sync");
    ada.run("sync");
    ada.run("cat notes:a.md");
    ada.run("sync --verify");
    ada.run("list --json");
    ada.run("status");
    assert_transcript!(world);
}

#[test]
fn a_failed_join_or_create_leaves_nothing() {
    let world = World::new();
    let (_, bob) = world.pair(&[("a.md", "a\n")]);
    bob.run("join dir:nowhere");
    bob.run("join nonsense");
    bob.run("join dir:shared/notes --name .hidden");
    bob.run("create second --remote dir:shared/notes");
    bob.run("ls");
    assert_transcript!(world);
}

#[test]
fn connect_gives_a_remote_and_moves_to_another() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "a\n")]);
    ada.run("connect notes dir:first");
    ada.run("connect notes dir:second");
    world.machine("bob").run("join dir:second --name copy");
    ada.run("connect nope dir:third");
    assert_transcript!(world);
}

#[test]
fn one_stash_failing_does_not_stop_the_others_syncing() {
    let world = World::new();
    let (ada, _) = world.pair(&[]);
    ada.quietly("create gone --remote dir:gone");
    fs::remove_dir_all(world.path("gone")).unwrap();
    ada.fill(&[("a.md", "a\n")]);
    ada.run("sync");
    ada.run("status gone");
    assert_transcript!(world);
}

#[test]
fn delete_warns_of_what_would_be_lost_and_needs_a_yes() {
    let world = World::new();
    let (ada, bob) = world.pair(&[]);
    ada.fill(&[("a.md", "never synced\n")]);
    ada.run("delete notes");
    ada.run("delete notes --yes");
    assert!(world.path("shared/notes").exists());
    bob.run("delete notes --remote --yes");
    ada.run("join dir:shared/notes");
    world.alone(&[("only.md", "here\n")]).run("delete notes --yes");
    ada.run("delete notes --yes");
    assert_transcript!(world);
}

#[test]
fn a_stash_that_cannot_be_opened_hides_no_other() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "a\n")]);
    ada.quietly("create broken");
    world.write("ada/.stash/broken/meta.json", "{ not json");
    world.write("ada/.stash/another-program/data.txt", "not a stash");
    ada.run("list");
    ada.run("list --json");
    ada.run("status");
    ada.run("status broken --json");
    ada.run("check");
    ada.run("conflicts");
    ada.run("sync");
    assert_transcript!(world);
}

#[test]
fn an_empty_meta_file_frees_its_name_and_another_programs_is_left_alone() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "a\n")]);
    world.write("ada/.stash/notes/meta.json", "");
    ada.quietly("delete notes --yes");
    ada.quietly("create notes");

    world.write("ada/.stash/other/meta.json", "[1, 2]");
    assert!(!ada.output(b"", "delete other --yes").status.success());
    assert_eq!(world.read("ada/.stash/other/meta.json"), "[1, 2]");
}

#[test]
fn a_stash_with_a_broken_meta_file_is_deleted_and_one_of_a_newer_format_is_not() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", "a\n")]);
    world.write("ada/.stash/notes/meta.json", "{ not json");
    ada.run("delete notes");
    ada.run("delete notes --remote --yes");
    assert_eq!(world.read("ada/.stash/notes/meta.json"), "{ not json");
    ada.run("delete notes --yes");
    ada.run("join dir:shared/notes");
    world.write("bob/.stash/notes/meta.json", r#"{ "localName": "notes", "format": 99 }"#);
    bob.run("delete notes --yes");
    assert!(world.path("bob/.stash/notes/structure.automerge").exists());
    assert_transcript!(world);
}

#[test]
fn check_names_a_damaged_file_and_a_sync_mends_it() {
    let world = World::new();
    let (ada, _) = world.pair(&[("a.md", "precious\n")]);
    ada.run("check");
    for document in fs::read_dir(world.path("ada/.stash/notes/docs")).unwrap() {
        fs::write(document.unwrap().path(), "").unwrap();
    }
    ada.run("check notes");
    ada.run("check --json");
    ada.run("cat notes:a.md");
    assert_transcript!(world);
    ada.quietly("sync");
    assert!(ada.quietly("check").starts_with("notes: ok\n"));
    assert_eq!(ada.quietly("cat notes:a.md"), "precious\n");
}

#[test]
fn a_newcomers_slips_get_a_remedy() {
    let world = World::new();
    let ada = world.machine("ada");
    world.write("letters/a.md", "a\n");
    ada.run("init notes");
    ada.run("join ./shared");
    ada.run("connect notes ada/notes.git");
    ada.run("link ./letters notes");
    ada.run("delete notes:a.md");
    ada.run("create letters --remote dir:letters");
    ada.run("create brief --remote memory:brief");
    ada.run("ls");
    assert_transcript!(world);
}

#[test]
fn a_repositorys_address_is_taken_as_people_copy_it() {
    let scratch = tempfile::tempdir().unwrap();
    let mut options = stash_engine::HomeOptions::default();
    let (git, github) = (stash_provider_git::GitProvider, stash_provider_github::GitHubProvider);
    options.registry = options
        .registry
        .with(std::sync::Arc::new(git))
        .and_then(|it| it.with(std::sync::Arc::new(github)))
        .unwrap();
    let home = stash_engine::Home::open(&scratch, options).unwrap();
    let key = |typed| home.recognise(typed).unwrap().to_string();
    for typed in
        ["https://git.example/a/b.git", "git@git.example:a/b.git", "ssh://git@git.example:22/b"]
    {
        assert_eq!(key(typed), format!("git:{typed}"));
    }
    for typed in ["https://github.com/a/b", "git@github.com:a/b.git\n"] {
        assert_eq!(key(typed), "github:a/b");
    }
    assert_eq!(key("git:git@github.com:a/b.git"), "git:git@github.com:a/b.git");
}
