//! What holds for every command: exit codes, colour, closed pipes and hostile text.

use crate::world::World;

#[test]
fn wrong_usage_exits_with_two() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.run("sycn");
    ada.run("cat");
    ada.run("sync --accept-deletes --restore-deletes");
    ada.run("install emacs");
    assert_transcript!(world);
}

#[test]
fn colour_is_for_terminals_or_for_those_who_force_it() {
    let world = World::new();
    let ada = world.alone(&[("a.md", "old\n"), ("a.md", "new\n")]);
    assert!(ada.quietly("diff notes:a.md").ends_with("\n-old\n+new\n"));
    let forced = ada.with("CLICOLOR_FORCE", 1);
    let coloured = forced.quietly("diff notes:a.md");
    assert!(coloured.ends_with("\x1b[31m-old\x1b[0m\n\x1b[32m+new\x1b[0m\n"), "{coloured:?}");
    assert!(!forced.with("NO_COLOR", 1).quietly("diff notes:a.md").contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error_and_stops_no_work() {
    let world = World::new();
    let (ada, _) = world.pair(&[]);
    ada.quietly("create local");
    ada.fill(&[("a.md", "a\n")]);
    for arguments in ["cat notes:a.md", "grep notes a", "completions zsh", "--help", "sync"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = ada.command(arguments).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
    assert_eq!(ada.json("status notes")["stashes"][0]["pending"], 0);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let world = World::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = world.alone(&[("a.md", "a")]).command("cat notes:a.md").stdout(full).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.starts_with(b"error: Cannot write the output"), "{output:?}");
}

#[cfg(unix)]
#[test]
fn escape_sequences_never_reach_the_terminal() {
    let world = World::new();
    let ada = world.alone(&[]).with("STASH_AUTHOR", "eve\x1b]0;title\x07\nroot");
    ada.fill(&[("a\u{202e}.md", "red \x1b[31m\u{9b}2J\rover\n")]);
    world.write("folder/\x1b[2Jname", "");
    ada.run("ls notes");
    ada.run("log notes:");
    ada.run("grep notes red");
    ada.run("grep notes red --json");
    let mut raw = ada.output(b"", "diff notes:a\u{202e}.md").stdout;
    raw.extend(ada.output(b"", "cat 'notes:\x1b[2J'").stderr);
    raw.extend(ada.with("CLICOLOR_FORCE", 1).output(b"", "'\x1b[2J'").stderr);
    let raw = String::from_utf8(raw).unwrap();
    assert!(raw.contains("over") && !raw.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{raw:?}");
    ada.run("import notes folder");
    assert_transcript!(world);
}
