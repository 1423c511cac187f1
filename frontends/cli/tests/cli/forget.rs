//! `forget`, and what it leaves on each kind of remote.

use std::fs;
use std::path::{Path, PathBuf};

use crate::world::World;

const SECRET: &str = "sk-hunter2";
const NOWHERE: [PathBuf; 0] = [];

impl World {
    /// The files at any depth under `path` whose bytes hold `text`.
    pub(crate) fn holding(&self, path: impl AsRef<Path>, text: &str) -> Vec<PathBuf> {
        let path = self.path("").join(path);
        if let Ok(entries) = fs::read_dir(&path) {
            return entries.flat_map(|entry| self.holding(entry.unwrap().path(), text)).collect();
        }
        let bytes = fs::read(&path).unwrap_or_default();
        Vec::from_iter(bytes.windows(text.len()).any(|it| it == text.as_bytes()).then_some(path))
    }
}

#[test]
fn a_secret_leaves_homes_a_linked_folder_and_a_folder_remote() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", &format!("key {SECRET}\n\nend\n")), ("b.md", "b\n")]);
    bob.quietly("link notes folder");
    world.write("folder/a.md", format!("key {SECRET}\n\nEND\n"));
    world.write(&format!("shared/notes/objects/{}.0#1", "0".repeat(64)), SECRET);
    ada.pipe(SECRET, "forget notes --text");
    ada.pipe(SECRET, "forget notes --text --dry-run");
    ada.pipe("abc", "forget notes --text --yes");
    ada.pipe("not there", "forget notes --text --dry-run");
    ada.run("forget notes --yes");
    ada.run("forget notes:c.md --yes");
    assert!(world.holding("shared", SECRET).len() > 1 && !world.holding("ada", SECRET).is_empty());

    ada.pipe(&format!("{SECRET}\r\n"), "forget notes --text --yes");
    assert_eq!([world.holding("shared", SECRET), world.holding("ada", SECRET)].concat(), NOWHERE);
    bob.run("sync");
    assert_eq!(
        (world.holding("", SECRET), world.read("folder/a.md")),
        (vec![], "key \n\nEND\n".into())
    );
    ada.pipe(&format!("key {SECRET}\n\nstale\n"), "write notes:a.md");
    ada.pipe("key\n\nend\n", "write notes:a.md");
    ada.run("forget notes:b.md --yes");
    ada.run("restore notes:b.md");
    bob.run("sync");
    bob.run("ls notes");
    assert_transcript!(world);
}

#[test]
fn a_remote_that_was_out_of_reach_is_purged_by_the_next_sync() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", SECRET), ("b.md", "b")]);
    fs::rename(world.path("shared"), world.path("away")).unwrap();
    ada.pipe(SECRET, "forget notes --text --yes");
    fs::rename(world.path("away"), world.path("shared")).unwrap();
    bob.fill(&[("late.md", &format!("late {SECRET}")), ("a.md", &format!("{SECRET} late"))]);
    bob.quietly("sync");
    ada.quietly("sync");
    assert_eq!([world.holding("shared", SECRET), world.holding("ada", SECRET)].concat(), NOWHERE);
    bob.quietly("sync");
    bob.run("grep notes .");
    assert_eq!(world.holding("", SECRET), NOWHERE);
    assert_transcript!(world);
}

#[test]
fn a_repository_keeps_its_old_commits_and_the_command_says_so() {
    let world = World::new();
    let ada = world.machine("ada").with_git();
    ada.quietly("create notes --remote git:./notes.git");
    ada.fill(&[("a.md", &format!("key {SECRET}\n"))]);
    ada.quietly("sync");
    ada.pipe(SECRET, "forget notes --text --yes");
    let show = |revision: &str| {
        let mut git = std::process::Command::new("git");
        git.current_dir(world.path("notes.git")).args(["show", &format!("{revision}:a.md")]);
        String::from_utf8(git.output().unwrap().stdout).unwrap()
    };
    assert_eq!([show("HEAD"), show("HEAD~")], ["key \n".to_owned(), format!("key {SECRET}\n")]);
    assert_transcript!(world);
}

#[cfg(feature = "hub")]
#[test]
fn a_hub_keeps_nothing_of_a_forgotten_text_or_of_an_encrypted_stash() {
    let world = World::new();
    let [hub, ada, bob] = ["hub", "ada", "bob"].map(|user| world.machine(user));
    let _serving = crate::hub::Serving::start(&hub);
    let share = |name| crate::hosting::share(&hub, name);
    ada.quietly(&format!("create notes --remote {}", share("notes")));
    ada.fill(&[("a.md", &format!("key {SECRET}\n"))]);
    ada.quietly("sync");
    bob.quietly(&format!("join {}", share("notes")));
    assert_ne!(world.holding("hub", SECRET), NOWHERE);
    assert!(ada.output(SECRET.as_bytes(), "forget notes --text --yes").status.success());
    bob.quietly("sync");
    assert_eq!(world.holding("", SECRET), NOWHERE);

    ada.fill(&[("a.md", "classified")]);
    let connect = format!("connect notes {} --with-passphrase", share("sealed"));
    assert!(ada.output(b"open sesame", &format!("{connect} --encrypt")).status.success());
    let connect = format!("connect notes {} --with-passphrase", share("sealed"));
    assert!(!bob.output(b"wrong", &connect).status.success());
    assert!(bob.output(b"open sesame", &connect).status.success());
    assert_eq!(bob.quietly("cat notes:a.md"), "classified");
    assert_eq!(world.holding("hub", "classified"), NOWHERE);
}

#[test]
fn a_linked_file_that_keeps_the_text_is_named() {
    let world = World::new();
    let ada = world.alone(&[("a.md", SECRET)]);
    ada.quietly("link notes folder");
    world.write("folder/.stashignore", "a.md\n");
    let said = String::from_utf8(ada.output(SECRET.as_bytes(), "forget notes --text --yes").stderr);
    assert!(said.as_ref().unwrap().contains("a.md: an ignore rule keeps"), "{said:?}");
    assert_eq!(world.read("folder/a.md"), SECRET);
}
