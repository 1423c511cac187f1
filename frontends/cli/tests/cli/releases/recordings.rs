//! What each release stored must open whole: its home, its linked folder and each kind of remote.
//!
//! `tests/releases/record` makes the recordings. One that no longer opens calls for a migration,
//! never for a new recording.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use serde_json::Value;
use stash_testkit::github::{Edit, FakeGitHub};
use stash_testkit::minio::Minio;

use super::{extends, files};
use crate::world::{Machine, World};

const RELEASES: &[&str] = &["0.1.0", "0.2.0"];
/// Those that have encryption and `hub:`.
const SINCE_SECOND: &[&str] = RELEASES.split_at(1).1;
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
        let world = unpack(release);
        assert_shared(&world, "git:repository.git", |user| world.machine(user).with_git());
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
            world.machine(user).with_github(&github)
        });
    }
}

#[test]
#[ignore = "needs minio and curl"]
fn a_bucket_is_joined_whole_and_takes_writes() {
    for release in RELEASES {
        let (world, minio) = (unpack(release), Minio::start().unwrap());
        extract(&format!("{release}-s3"), &world);
        for key in files(&world.path("bucket")).keys() {
            let mut put = Command::new("curl");
            put.args([
                "--fail",
                "--silent",
                "--noproxy",
                "*",
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
            ]);
            put.args(["--user", &format!("{}:{}", Minio::KEY_ID, minio.secret)]);
            put.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--upload-file"]);
            put.arg(world.path("bucket").join(key)).arg(format!("{}/bucket/{key}", minio.url()));
            assert!(put.status().unwrap().success(), "{key}");
        }
        assert_shared(&world, "s3:bucket/notes", |user| world.machine(user).with_minio(&minio));
    }
}

#[test]
fn an_encrypted_remote_is_joined_whole_with_its_passphrase() {
    for release in SINCE_SECOND {
        let world = unpack(release);
        let bob = world.machine("bob");
        let joined = bob.output(b"recorded", "join dir:sealed --name notes --with-passphrase");
        assert!(joined.status.success(), "{joined:?}");
        assert_as_recorded(&world, &bob, "remote");
    }
}

#[cfg(feature = "hub")]
#[test]
fn a_hub_serves_the_stashes_that_it_hosted() {
    for release in SINCE_SECOND {
        let world = unpack(release);
        let (hub, bob) = (world.machine("hub"), world.machine("bob"));
        let _serving = crate::hub::Serving::start(&hub);
        assert_eq!(hub.json("hub devices")["devices"][0]["stash"], "notes");
        bob.quietly(&format!("join {}", crate::hosting::share(&hub, "notes")));
        assert_as_recorded(&world, &bob, "remote");
    }
}

fn extract(name: &str, world: &World) {
    let archive = File::open(format!("{FOLDER}/{name}.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(archive)).unpack(world.path("")).unwrap();
}

/// Unpacks a recording, and points its absolute paths at where it now is.
fn unpack(release: &str) -> World {
    let world = World::new();
    extract(release, &world);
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
