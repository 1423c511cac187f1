//! Each write to the home fails in turn, those of both databases included: alone, and with all
//! that follow it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use stash_testkit::copy_folder;
use tempfile::TempDir;

use crate::home::{Home, STASH};

/// A home with a linked folder and a remote, both of which have news, and a way back to that state.
struct Scene {
    home: Home,
    around: TempDir,
    saved: TempDir,
}

impl Scene {
    fn new() -> Self {
        let [around, saved] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let key = format!("dir:{}", around.path().join("remote").display());
        let scene = Self { home: Home::new(&["create", "notes", "--remote", &key]), around, saved };
        let home = &scene.home;
        home.run(&["write", "notes:n.md"], "tag-first\n");
        home.run(&["link", "notes", scene.around.path().join("folder").to_str().unwrap()], "");
        home.run(&["sync"], "");
        let other = Home::new(&["join", &key, "--name", "notes"]);
        other.run(&["write", "notes:n.md", "--append"], "tag-remote\n");
        other.run(&["sync"], "");
        scene.append_in_folder("tag-saved\n");

        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/crashes/no_space.c");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-o"]);
        assert!(compile.arg(scene.saved.path().join("no_space.so")).status().unwrap().success());
        for (live, copy) in scene.places() {
            copy_folder(&live, &copy).unwrap();
        }
        scene
    }

    fn places(&self) -> [(PathBuf, PathBuf); 2] {
        [(self.home.path(), "home"), (self.around.path(), "around")]
            .map(|(live, name)| (live.to_owned(), self.saved.path().join(name)))
    }

    fn file(&self) -> PathBuf {
        self.around.path().join("folder/n.md")
    }

    fn append_in_folder(&self, line: &str) {
        fs::File::options()
            .append(true)
            .open(self.file())
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
    }

    /// Runs a command from the saved state for each write that it makes, and then `check`.
    fn fail_each_write(&self, arguments: &[&str], input: &str, check: impl Fn(&Output)) {
        let mark = self.saved.path().join("refused");
        for is_lasting in [false, true] {
            for first in 0.. {
                for (live, copy) in self.places() {
                    fs::remove_dir_all(&live).unwrap();
                    copy_folder(&copy, &live).unwrap();
                }
                let settings = [
                    format!("LD_PRELOAD={}", self.saved.path().join("no_space.so").display()),
                    format!("REFUSAL_MARK={}", mark.display()),
                    format!("FIRST_REFUSED={first}"),
                    format!("LAST_REFUSED={}", if is_lasting { i32::MAX } else { first }),
                ];
                let line: Vec<&str> = settings.iter().map(String::as_str).chain([STASH]).collect();
                let output =
                    self.home.attempt("/usr/bin/env", &[&line, arguments].concat(), input, None);
                if fs::remove_file(&mark).is_err() {
                    assert!(
                        first > 5 && output.status.success(),
                        "after {first} writes: {output:?}"
                    );
                    break;
                }
                let names_space = String::from_utf8_lossy(&output.stderr).contains("No space left");
                assert!(output.status.success() || names_space, "write {first}: {output:?}");
                check(&output);
            }
        }
    }

    /// The lines of the file after a sync with room, which the folder and the stash must agree on.
    fn settled(&self) -> Vec<String> {
        self.home.run(&["sync"], "");
        let mut tags = self.home.tags();
        assert_eq!(tags, fs::read_to_string(self.file()).unwrap().lines().collect::<Vec<_>>());
        tags.sort();
        tags
    }
}

#[test]
#[ignore = "runs some thousand processes"]
fn a_sync_doubles_nothing_and_loses_nothing() {
    let scene = Scene::new();
    scene.fail_each_write(&["sync"], "", |_| {
        scene.append_in_folder("tag-later\n");
        assert_eq!(scene.settled(), ["tag-first", "tag-later", "tag-remote", "tag-saved"]);
    });
}

#[test]
fn a_write_happens_if_and_only_if_it_is_acknowledged() {
    let scene = Scene::new();
    scene.fail_each_write(&["write", "notes:n.md", "--append"], "tag-written\n", |output| {
        let written = scene.home.tags().iter().filter(|tag| *tag == "tag-written").count();
        assert_eq!(written, usize::from(output.status.success()));
    });
}

#[test]
fn no_read_is_stopped() {
    let scene = Scene::new();
    for arguments in [&["cat", "notes:n.md"][..], &["grep", "notes", "first"]] {
        scene.fail_each_write(arguments, "", |output| {
            assert!(String::from_utf8_lossy(&output.stdout).ends_with("tag-first\n"), "{output:?}");
        });
    }
}
