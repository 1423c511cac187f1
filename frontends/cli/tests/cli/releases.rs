//! What each release stored must open whole: its home, its `dir:` remote and its repository.
//!
//! `tests/releases/record` makes the recordings. One that no longer opens calls for a migration,
//! never for a new recording.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;
use stash_testkit::github::{Edit, FakeGitHub};

use crate::world::{Machine, World};

const RELEASES: &[&str] = &["0.1.0"];
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases");

#[test]
fn this_version_is_recorded() {
    assert!(RELEASES.contains(&env!("CARGO_PKG_VERSION")), "run tests/releases/record");
}

#[test]
fn a_home_opens_whole_with_or_without_its_index() {
    for release in RELEASES {
        for keeps_index in [true, false] {
            let world = unpack(release);
            if !keeps_index {
                fs::remove_file(world.path("ada/.stash/notes/index.sqlite")).unwrap();
            }
            assert_as_recorded(&world, &world.machine("ada"), "home");
        }
    }
}

#[test]
fn a_home_goes_on_to_sync_what_was_waiting_in_it_and_its_folder() {
    for release in RELEASES {
        let world = unpack(release);
        let (ada, bob) = (world.machine("ada"), world.machine("bob"));
        ada.fill(&[("hello.md", "1st\r\nGrüße 👩‍💻\r\n")]);
        ada.quietly("sync");
        bob.quietly("join dir:remote --name notes");
        bob.quietly("export notes exported");

        let mut expected = files(&world.path("expected/home/files"));
        expected.insert("hello.md".into(), "1st\r\nGrüße 👩‍💻\r\nSaved\r\n".into());
        assert_eq!(files(&world.path("exported")), expected);
        let mut linked = files(&world.path("folder"));
        linked.remove(".stash").and(linked.remove("STASH-CONFLICTS.md")).unwrap();
        assert_eq!(linked, expected);
        assert_eq!(bob.json("log notes:hello.md")["changes"][0]["author"], "Ada");
    }
}

#[test]
fn an_overlap_that_was_merged_by_characters_can_be_settled() {
    let world = unpack("0.1.0");
    let ada = world.machine("ada");
    let sides = ada.json("conflicts")["conflicts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["path"] == "overlap.md")
        .unwrap()["sides"]
        .clone();
    ada.quietly("resolve notes:overlap.md --keep 2");
    assert_eq!(
        ada.quietly("cat notes:overlap.md"),
        format!("{}\n", sides[1]["text"].as_str().unwrap())
    );
}

#[test]
fn a_dir_remote_is_joined_whole_and_takes_writes() {
    for release in RELEASES {
        let world = unpack(release);
        assert_shared(&world, "dir:remote", |user| world.machine(user));
    }
}

#[test]
fn a_repository_is_joined_whole_and_takes_writes_through_git() {
    for release in RELEASES {
        let (world, path) = (unpack(release), std::env::var("PATH").unwrap());
        assert_shared(&world, "git:repository.git", |user| world.machine(user).with("PATH", &path));
    }
}

#[tokio::test]
async fn a_repository_is_joined_whole_and_takes_writes_on_github() {
    for release in RELEASES {
        let (world, github) = (unpack(release), FakeGitHub::start().await);
        let tree = files(&world.path("tree")).into_iter();
        let edits = tree.map(|(path, bytes)| Edit::write(path, bytes));
        github.create_repository("owner/notes").commit("Stash", edits);
        assert_shared(&world, "github:owner/notes", |user| {
            let machine = world.machine(user).with("STASH_GITHUB__API_URL", github.url());
            machine.with("GH_TOKEN", FakeGitHub::TOKEN)
        });
    }
}

/// Unpacks a recording, and points its absolute paths at where it now is.
fn unpack(release: &str) -> World {
    let world = World::new();
    let archive = File::open(format!("{FOLDER}/{release}.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(archive)).unpack(world.path("")).unwrap();
    let (old, new) = (world.read("root"), world.path("").canonicalize().unwrap());
    for (file, field) in [
        ("ada/.stash/notes/meta.json", "key"),
        ("ada/.stash/notes/link.json", "folder"),
        ("folder/.stash", "stash"),
    ] {
        let mut json: Value = world.read(file).parse().unwrap();
        let (prefix, rest) = json[field].as_str().unwrap().split_once(&old).unwrap();
        let moved: PathBuf = new.components().chain(Path::new(&rest[1..]).components()).collect();
        json[field] = format!("{prefix}{}", moved.display()).into();
        world.write(file, json.to_string());
    }
    world
}

fn assert_shared<'a>(world: &World, key: &str, machine: impl Fn(&'static str) -> Machine<'a>) {
    let (bob, carol) = (machine("bob"), machine("carol"));
    bob.quietly(&format!("join {key} --name notes"));
    assert_as_recorded(world, &bob, "remote");
    bob.fill(&[("a/b/new.md", "Moved\nand edited\n")]);
    bob.quietly("sync");
    carol.quietly(&format!("join {key} --name notes"));
    assert_eq!(carol.quietly("cat notes:a/b/new.md"), "Moved\nand edited\n");
    assert_eq!(carol.quietly("glob notes **"), bob.quietly("glob notes **"));
}

/// Checks the files, the history, the conflicts and an old version against what the release saw.
fn assert_as_recorded(world: &World, machine: &Machine<'_>, side: &str) {
    machine.quietly("export notes exported");
    assert_eq!(
        files(&world.path("exported")),
        files(&world.path(&format!("expected/{side}/files")))
    );
    for (name, command, list) in
        [("log", "log notes:", "changes"), ("conflicts", "conflicts", "conflicts")]
    {
        let then: Value = world.read(&format!("expected/{side}/{name}.json")).parse().unwrap();
        let now = machine.json(command);
        let [then, now] = [&then, &now].map(|json| json[list].as_array().unwrap());
        assert!(!then.is_empty() && then.len() == now.len(), "{then:#?} became {now:#?}");
        for entry in then {
            assert!(now.iter().any(|it| extends(it, entry)), "{entry} is not in {now:#?}");
        }
    }
    let log = machine.json("log notes:hello.md");
    let first = log["changes"].as_array().unwrap().last().unwrap()["version"].as_str().unwrap();
    assert_eq!(machine.quietly(&format!("cat notes:hello.md --version {first}")), "First\r\n");
    if side == "home" {
        // A deleted file's document stays only with the replicas that had it.
        machine.quietly("restore notes:deleted.md");
        assert_eq!(machine.quietly("cat notes:deleted.md"), "Deleted\n");
    }
    machine.quietly("check");
}

/// Whether `now` is `then`, but for added fields and lists that were empty.
fn extends(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| extends(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            (then.is_empty() || now.len() == then.len())
                && now.iter().zip(then).all(|(now, then)| extends(now, then))
        }
        _ => now == then,
    }
}

/// Every file under a folder, by its path with `/`.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
        if path.is_dir() {
            found.extend(files(&path).into_iter().map(|(rest, it)| (format!("{name}/{rest}"), it)));
        } else {
            found.insert(name, fs::read(path).unwrap());
        }
    }
    found
}
