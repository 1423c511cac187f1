//! Linking the provider is all that a custom binary has to do.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs a command in `folder`, with its file `stdin` as input, and gives stdout or else stderr.
fn stash(folder: &Path, home: &str, line: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stash-sqlite"));
    command.env_clear().env("HOME", folder).env("STASH_HOME", folder.join(home));
    // Windows opens no socket without it.
    command.envs(std::env::var_os("SYSTEMROOT").map(|value| ("SYSTEMROOT", value)));
    if let Ok(input) = fs::File::open(folder.join("stdin")) {
        command.stdin(input);
    }
    let output = command.current_dir(folder).args(line.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn the_prefix_appears_beside_the_shipped_ones() {
    let folder = tempfile::tempdir().unwrap();
    let stash = |line| stash(folder.path(), "home", line);
    for listing in [
        stash("providers").unwrap(),
        stash("auth unknown").unwrap_err(),
        stash("create notes --remote unknown:x").unwrap_err(),
    ] {
        assert!(listing.contains("sqlite:PATH") && listing.contains("dir:PATH"), "{listing}");
    }
    stash("auth sqlite --set timeout_secs=soon").unwrap();
    let error = stash("create notes --remote sqlite:notes.db").unwrap_err();
    assert!(error.contains("sqlite.timeout_secs"), "{error}");
}

#[test]
fn a_stash_is_created_written_synced_and_joined() {
    let folder = tempfile::tempdir().unwrap();
    let stash = |home, line: &str| stash(folder.path(), home, line).unwrap();
    let key = stash("ann", "create notes --remote sqlite:notes.db");
    assert!(Path::new(key.trim().strip_prefix("sqlite:").unwrap()).is_absolute(), "{key}");
    fs::write(folder.path().join("stdin"), "hello\n").unwrap();
    stash("ann", "write notes:hello.md");
    stash("ann", "sync");
    stash("bob", "join sqlite:notes.db --name notes");
    assert_eq!(stash("bob", "cat notes:hello.md"), "hello\n");
}

#[test]
fn a_file_that_is_no_remote_is_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("diary.txt"), "mine").unwrap();
    stash(folder.path(), "home", "create notes --remote sqlite:diary.txt").unwrap_err();
    assert_eq!(fs::read_to_string(folder.path().join("diary.txt")).unwrap(), "mine");
}

#[test]
fn the_provider_is_as_short_as_the_guide_says() {
    assert!(include_str!("../../src/lib.rs").lines().count() < 200);
}
