//! Neither many stashes nor a stopped process keeps a call from being answered.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use stash_engine::provider::Registry;
use stash_engine::{Home, HomeOptions, Progress};
use stash_provider_object as _;

use crate::world::{BINARY, World};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(180), "never: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn daemon(world: &World, open_files: usize) -> Running {
    let script = format!("ulimit -n {open_files}; exec \"$0\" start --foreground --port 0");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &script, BINARY]).env_clear().env("HOME", world.path("ada"));
    let mut daemon = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    BufReader::new(daemon.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    daemon
}

#[tokio::test]
async fn a_daemon_mirrors_and_syncs_200_stashes_within_256_open_files() {
    let world = World::new();
    let mut options = HomeOptions::default();
    options.registry = Registry::linked().unwrap();
    let (home, quiet) =
        (Home::open(world.path("ada/.stash"), options).unwrap(), Progress::default());
    let mut stashes = Vec::new();
    for name in (0..200).map(|number| format!("s{number}")) {
        let key = format!("dir:{}", world.path(&format!("remotes/{name}")).display());
        let (name, key) = (name.parse().unwrap(), key.parse().unwrap());
        let stash = home.create_with_remote(&name, &key, &quiet).await.unwrap();
        stash.link(&world.path(name.as_str()), &quiet).await.unwrap();
        stashes.push(stash);
    }
    let _daemon = daemon(&world, 256);
    stashes.iter().for_each(|stash| world.write(&format!("{}/a.md", stash.name()), "saved\n"));
    for stash in &stashes {
        until(stash.name().as_str(), || {
            stash.status().is_ok_and(|it| (it.files, it.pending) == (1, 0))
        });
    }
    assert_eq!(world.machine("ada").json("status s0")["daemon"]["healthy"], true);
    let log = world.read("ada/.stash/.daemon/daemon.log");
    assert!(!log.contains("WARN"), "{log}");
}

#[test]
fn a_server_lets_go_of_a_stash_that_is_being_deleted() {
    let world = World::new();
    let ada = world.pair(&[]).0;
    let server = Running(ada.command("mcp").spawn().unwrap());
    let has_index_open = || {
        let files = fs::read_dir(format!("/proc/{}/fd", server.0.id())).unwrap().flatten();
        files.flat_map(|it| it.path().read_link()).any(|it| it.ends_with("index.sqlite"))
    };
    until("it opens the stash", has_index_open);
    fs::remove_file(world.path("ada/.stash/notes/meta.json")).unwrap();
    until("it closes the stash", || !has_index_open());
}

#[test]
fn a_stopped_process_that_holds_a_lock_is_named() {
    let world = World::new();
    let ada = world.linked_pair(&[("a.md", "one\n")]).0;
    let stopped = Running(ada.command("write notes:never").spawn().unwrap());
    world.shell(&format!("kill -STOP {}", stopped.0.id()));
    let named = format!("Process {} was stopped", stopped.0.id());
    for name in ["lock", "link.lock", "sync.lock"] {
        // It is as if that process had been stopped at a chosen moment.
        let lock = File::open(world.path(&format!("ada/.stash/notes/{name}"))).unwrap();
        lock.lock().unwrap();
        world.write(&format!("ada/.stash/notes/{name}.pid"), stopped.0.id().to_string());
        let said = match name {
            "lock" => String::from_utf8(ada.output(b"", "cat notes:a.md").stderr).unwrap(),
            _ => ada.call("stash_list", json!({ "path": "notes:" }))["sync_error"].to_string(),
        };
        assert!(said.contains(&named), "{name}: {said}");
    }
    ada.quietly("sync");
    assert_ne!(world.read("ada/.stash/notes/lock.pid").trim(), stopped.0.id().to_string());
}
