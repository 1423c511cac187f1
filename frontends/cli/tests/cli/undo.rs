//! `undo`, `restore --at`, and looking at what an author did.

use crate::world::World;

#[test]
fn a_run_is_looked_at_taken_back_and_brought_back() {
    let world = World::new();
    let ada = world.alone(&[]);
    let agent = ada.with("STASH_AUTHOR", "ada (claude-code)");
    ada.fill(&[("a.md", "one\n"), ("b.md", "b\n"), ("c.md", "c\n")]);
    agent.fill(&[("a.md", "one\njunk\n"), ("junk.md", "junk\n")]);
    agent.quietly("rm notes:b.md");
    agent.quietly("mv notes:c.md notes:d/c.md");
    ada.output(b"two\n", "write --append notes:a.md");
    assert_eq!(
        ada.json("log notes: --author Claude-Code --since 1h")["changes"].as_array().unwrap().len(),
        4
    );
    assert_eq!(ada.json("log notes: --author ada -n 9")["changes"].as_array().unwrap().len(), 4);
    ada.run("diff notes:d --since yesterday");
    ada.run("undo notes --author claude --since 1h");
    ada.run("undo notes --author claude-code --since soon");
    ada.run("undo notes --author claude-code --since 1h");
    ada.run("undo notes --author claude-code --since 1h --dry-run");

    let said = ada.output(b"", "undo notes --author claude-code --since '1 hour ago' --yes").stderr;
    ada.run("grep notes .");
    let hint = String::from_utf8(said).unwrap();
    let command = hint.split('`').nth(1).unwrap().trim_start_matches("stash ");
    ada.run(&format!("{command} --yes"));
    ada.run("grep notes .");
    assert_transcript!(world);
}

#[test]
fn a_replica_that_was_joined_read_only_follows_and_refuses_every_change() {
    let world = World::new();
    let (ada, eve) = (world.pair(&[("a.md", "one\n"), ("b.md", "b\n")]).0, world.machine("eve"));
    eve.run("join dir:shared/notes --read-only");
    world.write("more/c.md", "c\n");
    for command in [
        "write notes:a.md",
        "rm notes:a.md",
        "mv notes:a.md notes:c.md",
        "import notes more",
        "restore notes: --at 1h --yes",
        "forget notes:a.md --yes",
        "connect notes dir:elsewhere",
        "delete notes --remote --yes",
    ] {
        eve.pipe("new\n", command);
    }

    eve.quietly("link notes folder");
    world.write("folder/a.md", "edited in the folder\n");
    std::fs::remove_file(world.path("folder/b.md")).unwrap();
    ada.fill(&[("a.md", "two\n")]);
    ada.quietly("sync");
    eve.run("sync");
    eve.run("status");
    assert_eq!(
        [world.read("folder/a.md"), world.read("folder/b.md")],
        ["edited in the folder\n", "b\n"]
    );
    std::fs::remove_file(world.path("folder/a.md")).unwrap();
    eve.run("sync");
    assert_eq!(world.read("folder/a.md"), "two\n");
    ada.run("sync");
    assert_transcript!(world);
}
