//! A replica that runs 0.1.0 beside one that runs this release: both keep everything, or the old
//! one refuses the remote and changes nothing.

use std::fs;

use stash_testkit::github::FakeGitHub;
use stash_testkit::minio::Minio;

use super::{files, first_release};
use crate::world::{Machine, World};

const ROUNDS: usize = 4;

#[test]
#[ignore = "needs stash-0.1.0"]
fn they_share_a_folder() {
    assert_shared("dir:remote", |machine| machine);
}

#[test]
#[ignore = "needs stash-0.1.0"]
fn they_share_a_repository() {
    assert_shared("git:remote.git", |machine| machine.with_git());
}

#[tokio::test]
#[ignore = "needs stash-0.1.0"]
async fn they_share_a_repository_on_github() {
    let github = FakeGitHub::start().await;
    assert_shared("github:owner/notes", |machine| machine.with_github(&github));
}

#[test]
#[ignore = "needs stash-0.1.0 and minio"]
fn they_share_a_bucket() {
    let minio = Minio::start().unwrap();
    assert_shared("s3:bucket/notes", |machine| machine.with_minio(&minio));
}

#[test]
#[ignore = "needs stash-0.1.0"]
fn the_old_one_leaves_an_encrypted_remote_and_its_stash_untouched() {
    let world = World::new();
    let new = world.machine("ada");
    new.quietly("create notes --remote dir:remote --encrypt");
    new.fill(&[("a.md", "private\n")]);
    new.quietly("sync");
    let old = world.machine("bob").running(first_release());
    old.quietly("create own");
    for command in ["join dir:remote", "connect own dir:remote"] {
        assert_refused(&world, &old, command);
    }
    assert_refused(&world, &new.running(first_release()), "sync notes");
    assert_eq!(new.quietly("cat notes:a.md"), "private\n");
}

#[test]
#[ignore = "needs stash-0.1.0"]
fn the_old_one_brings_back_nothing_forgotten_and_keeps_its_edits_for_the_upgrade() {
    let world = World::new();
    let (new, upgraded) = (world.machine("ada"), world.machine("bob"));
    let old = upgraded.running(first_release());
    new.quietly("create notes --remote dir:remote");
    new.fill(&[("a.md", "one\nkey hunter2\n")]);
    new.quietly("sync");
    old.quietly("join dir:remote --name notes");
    old.fill(&[("a.md", "ONE\nkey hunter2\n")]);
    assert!(new.output(b"hunter2", "forget notes --text --yes").status.success());

    assert_refused(&world, &old, "sync");
    upgraded.quietly("sync");
    new.quietly("sync");
    let text = new.quietly("cat notes:a.md");
    assert!(text.starts_with("ONE\nkey") && !text.contains("hunter2"), "{text}");
}

fn assert_refused(world: &World, old: &Machine<'_>, command: &str) {
    let before = files(&world.path("remote"));
    let output = old.output(b"", command);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("format 2"), "{command}: {output:?}");
    assert!(files(&world.path("remote")) == before, "{command} changed the remote");
}

/// Each release starts the remote once, and both then change the same files at the same time.
fn assert_shared(key: &str, equip: impl for<'a> Fn(Machine<'a>) -> Machine<'a>) {
    for is_old_first in [true, false] {
        let world = World::new();
        let [old, new, late] = ["old", "new", "late"].map(|user| equip(world.machine(user)));
        let mut pair = [("old", old.running(first_release())), ("new", new)];
        pair.rotate_left(usize::from(!is_old_first));
        let [(_, first), (_, second)] = &pair;
        first.quietly(&format!("create notes --remote {key}"));
        first.fill(&[("log.md", "start\n"), ("price.md", "limit none\n")]);
        first.quietly("sync");
        second.quietly(&format!("join {key} --name notes"));
        for (name, machine) in &pair {
            machine.quietly(&format!("link notes {name}-folder"));
        }

        let mut words = Vec::new();
        for round in 0..ROUNDS {
            words.extend(change_at_once(&world, &pair, round));
            pair.rotate_left(1);
            for side in [0, 1, 0, 1] {
                pair[side].1.quietly("sync");
            }
        }

        late.quietly(&format!("join {key} --name notes"));
        late.quietly("export notes late-folder");
        let all = files(&world.path("late-folder"));
        for (name, machine) in &pair {
            let mut folder = files(&world.path(&format!("{name}-folder")));
            folder.retain(|path, _| ![".stash", "STASH-CONFLICTS.md"].contains(&path.as_str()));
            assert_eq!(folder, all, "{name}");
            machine.quietly("check");
        }
        let text = all.values().map(|it| String::from_utf8_lossy(it)).collect::<String>();
        for word in words {
            assert_eq!(text.matches(&word).count(), 1, "{word} in {text}");
        }
        late.quietly("delete notes --remote --yes");
    }
}

/// Returns the words that were written, each of which must end up in the stash once.
fn change_at_once(world: &World, pair: &[(&str, Machine<'_>); 2], round: usize) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = |name: &str| {
        words.push(format!("<{name}.{round}.{}>", words.len()));
        format!("{}\n", words[words.len() - 1])
    };
    let append = |machine: &Machine<'_>, path: &str, text: &[u8]| {
        assert!(machine.output(text, &format!("write notes:{path} --append")).status.success());
    };
    for (name, machine) in pair {
        append(machine, "log.md", word(name).as_bytes());
        append(machine, &format!("rival-{round}.md"), word(name).as_bytes());
        machine.fill(&[("price.md", &format!("limit {name}{round}\n"))]);
        machine.fill(&[(&format!("{name}-{round}.md"), "kept\n")]);
        let binary = [b"\xff", word(name).as_bytes()].concat();
        fs::write(world.path(&format!("{name}-folder/{name}-{round}.bin")), binary).unwrap();
    }
    if let Some(earlier) = round.checked_sub(1) {
        let [(_, mover), (name, editor)] = pair;
        mover.quietly(&format!("mv notes:old-{earlier}.md notes:moved/{earlier}.md"));
        mover.quietly(&format!("rm notes:new-{earlier}.md"));
        for path in [format!("old-{earlier}.md"), format!("new-{earlier}.md")] {
            append(editor, &path, word(name).as_bytes());
        }
    }
    words
}
