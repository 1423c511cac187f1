//! The daemon mirrors changes as they happen. Its timer is out of reach, so only events can do it.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::desk::tree;
use crate::world::{Machine, World};

/// A running daemon, which is stopped even if the test fails.
struct Daemon<'a>(Machine<'a>);

impl<'a> Daemon<'a> {
    fn start(machine: &Machine<'a>) -> Self {
        let machine = machine.with("STASH_SYNC__INTERVAL_SECS", 3600);
        machine.quietly("start --port 0");
        Self(machine)
    }

    fn pid(&self) -> u64 {
        self.0.json("status")["daemon"]["pid"].as_u64().unwrap()
    }

    /// The directories under `folder` that it watches, of those that are named.
    #[cfg(target_os = "linux")]
    fn watched<'n>(&self, folder: &std::path::Path, names: &[&'n str]) -> Vec<&'n str> {
        use std::os::unix::fs::MetadataExt;
        let files = fs::read_dir(format!("/proc/{}/fdinfo", self.pid())).unwrap().flatten();
        let watches: String = files.flat_map(|it| fs::read_to_string(it.path())).collect();
        let is_watched = |name: &&str| {
            let directory = folder.join(name).metadata();
            directory.is_ok_and(|it| watches.contains(&format!(" ino:{:x} ", it.ino())))
        };
        names.iter().copied().filter(is_watched).collect()
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        self.0.output(b"", "stop");
    }
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

fn holds(machine: &Machine<'_>, path: &str, content: &str) -> bool {
    machine.output(b"", &format!("cat notes:{path}")).stdout == content.as_bytes()
}

/// Passes changes both ways, twice, so that no round that was already due can account for them.
#[track_caller]
fn assert_followed(world: &World, machine: &Machine<'_>, folder: &str, path: &str) {
    let file = format!("{folder}/{path}");
    for turn in 0..2 {
        let (saved, written) = (format!("saved {turn}\n"), format!("written {turn}\n"));
        world.write(&file, &saved);
        eventually(|| holds(machine, path, &saved));
        machine.fill(&[(path, &written)]);
        eventually(|| world.read(&file) == written);
    }
}

#[test]
fn edits_moves_and_deletions_pass_both_ways() {
    let world = World::new();
    let ada = world.linked(&[("a.md", "a\n"), ("keep.md", "keep\n")]);
    world.write("a/a.md", "saved before the start\n");
    let _daemon = Daemon::start(&ada);
    eventually(|| holds(&ada, "a.md", "saved before the start\n"));
    assert_followed(&world, &ada, "a", "new/deep/b.md");

    world.shell("mv a/new a/moved; rm a/a.md");
    let moved = tree(&[("keep.md", "keep\n"), ("moved/deep/b.md", "written 1\n")]);
    eventually(|| ada.stashed() == moved);
    assert_eq!(ada.story("moved/deep/b.md").last().unwrap(), "moved");
    assert_followed(&world, &ada, "a", "moved/deep/b.md");
    ada.quietly("rm notes:moved/deep/b.md");
    eventually(|| !world.path("a/moved").exists());
}

#[test]
fn a_save_is_pushed_without_being_asked() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    let _daemon = Daemon::start(&ada);
    for content in ["one\n", "two\n"] {
        world.write("a/a.md", content);
        eventually(|| {
            bob.quietly("sync");
            world.tree("b") == tree(&[("a.md", content)])
        });
    }
}

#[test]
fn stashes_and_links_are_followed_as_they_come_and_go() {
    let world = World::new();
    let ada = world.machine("ada");
    let _daemon = Daemon::start(&ada);
    ada.quietly("create notes");
    ada.quietly("link notes a");
    assert_followed(&world, &ada, "a", "1.md");
    ada.quietly("unlink notes");
    ada.quietly("link notes b");
    assert_followed(&world, &ada, "b", "2.md");
    assert!(!world.path("a/2.md").exists());
    ada.quietly("delete notes --yes");
    ada.quietly("create notes");
    ada.quietly("link notes b");
    assert_followed(&world, &ada, "b", "3.md");
}

#[test]
fn a_folder_that_vanishes_is_followed_again_when_it_is_back() {
    let world = World::new();
    let ada = world.alone(&[]);
    ada.quietly("link notes disk/a");
    let _daemon = Daemon::start(&ada);
    assert_followed(&world, &ada, "disk/a", "a.md");
    for (away, back) in
        [("mv disk/a away", "mv away disk/a"), ("mv disk away", "cp -R away copy; mv copy disk")]
    {
        world.shell(away);
        eventually(|| ada.link_state()["paused"].is_string());
        world.shell(back);
        eventually(|| ada.link_state()["paused"].is_null());
        assert_followed(&world, &ada, "disk/a", "a.md");
    }
}

#[test]
fn a_directory_is_followed_once_it_is_no_longer_ignored() {
    let world = World::new();
    let ada = world.linked(&[]);
    world.shell("cd a; printf 'x/\\n.stashignore\\n' > .stashignore; mkdir x; echo a > x/a.md");
    let _daemon = Daemon::start(&ada);
    assert_followed(&world, &ada, "a", "b.md");
    assert!(!holds(&ada, "x/a.md", "a\n"));
    world.shell("echo .stashignore > a/.stashignore");
    eventually(|| holds(&ada, "x/a.md", "a\n"));
    assert_followed(&world, &ada, "a", "x/a.md");
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_ignored_takes_no_watch() {
    let world = World::new();
    let ada = world.linked(&[(".stashignore", "x/\n")]);
    world.shell("cd a; mkdir -p d/e x/y/z x/w .git/objects; echo a > x/y/a.md");
    let daemon = Daemon::start(&ada);
    let names = ["d", "d/e", "x", "x/y", "x/y/z", "x/w", "x/d", "x/d/e", "w", ".git/objects"];
    let expect = |some: &[&str]| eventually(|| daemon.watched(&world.path("a"), &names) == some);
    expect(&["d", "d/e"]);
    ada.quietly("allow notes:x/y/a.md");
    expect(&["d", "d/e", "x", "x/y"]);
    assert_followed(&world, &ada, "a", "x/y/a.md");
    world.shell("cd a; mv d x/d; mv x/w w");
    expect(&["x", "x/y", "w"]);
    world.write("a/.stashignore", "w/\n");
    expect(&["x", "x/y", "x/y/z", "x/d", "x/d/e"]);
    ada.fill(&[(".stashignore", "w/\nd/\n")]);
    expect(&["x", "x/y", "x/y/z"]);
}

#[test]
fn a_call_sees_a_finished_save_and_puts_its_write_on_disk_whatever_the_daemon_does() {
    let world = World::new();
    let ada = world.linked(&[]);
    let daemon = Daemon::start(&ada);
    let pid = daemon.pid();
    for (turn, signal) in ["CONT", "STOP", "CONT", "KILL"].into_iter().enumerate() {
        // It is stopped between rounds, since a holder of these would be named and not waited for.
        let locks = ["link.lock", "lock"].map(|name| {
            let lock = fs::File::open(world.path(&format!("ada/.stash/notes/{name}"))).unwrap();
            lock.lock().map(|()| lock).unwrap()
        });
        world.shell(&format!("kill -{signal} {pid}"));
        drop(locks);
        let (path, text) = (format!("{signal}/a.md"), format!("turn {turn}\n"));
        world.write(&format!("a/{path}"), &text);
        let found =
            ada.call("stash_grep", json!({ "stash": "notes", "pattern": "turn", "glob": path }));
        assert_eq!(found["matches"][0]["text"], text.trim_end(), "{signal}");
        ada.call("stash_write", json!({ "path": "notes:b.md", "content": text }));
        assert_eq!(world.read("a/b.md"), text, "{signal}");
    }
}

#[test]
fn a_stream_of_events_does_not_hold_up_a_save() {
    let world = World::new();
    let ada = world.linked(&[("busy.md", "busy\n")]);
    let _daemon = Daemon::start(&ada);
    let (busy, is_done) =
        (fs::File::open(world.path("a/busy.md")).unwrap(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            // The bound ends the scope if the test fails, and outlasts the test's own patience.
            for _ in (0..50_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                busy.set_modified(std::time::SystemTime::now()).unwrap();
                thread::sleep(Duration::from_millis(2));
            }
        });
        assert_followed(&world, &ada, "a", "a.md");
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn each_directory_is_followed_and_so_is_a_change_of_mode() {
    let world = World::new();
    let ada = world.alone(&[]);
    ada.quietly("link notes:d d");
    let _daemon = Daemon::start(&ada);
    ada.quietly("link notes:e e");
    for name in ["first", "second"] {
        world.write(&format!("e/{name}"), name);
        eventually(|| holds(&ada, &format!("e/{name}"), name));
        ada.quietly(&format!("mv notes:e/{name} notes:d/"));
        eventually(|| {
            world.path(&format!("d/{name}")).exists() && !world.path(&format!("e/{name}")).exists()
        });
    }
    world.shell("chmod +x d/first");
    eventually(|| {
        let _ = fs::remove_dir_all(world.path("copy"));
        ada.quietly("export notes copy");
        world.mode("copy/d/first").0
    });
}
