//! `remote pair`, `status` and `unpair`, and the link in a real daemon.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};
use std::time::Duration;

use serde_json::{Value, json};

use crate::daemon::{Stopping, until};
use crate::hub::Serving;
use crate::world::{Machine, World};

/// A machine with no OpenCode on its PATH, and a hub.
pub(crate) fn desk(world: &World) -> (Stopping<'_>, Serving) {
    let ada = world.machine("ada").with("STASH_DAEMON__PORT", 0).with("STASH_LOG", "info");
    (Stopping(ada), Serving::start(&world.machine("hub")))
}

/// Pairs the machine as a phone confirms, and returns all that was said after the code.
pub(crate) fn pair(machine: &Machine<'_>, hub: &mut Serving) -> String {
    let code = hub.first_code();
    let phone = hub.post("/enrol", "", json!({ "code": code, "name": "phone" }));
    let mut pair = machine.command(&format!("remote pair http://{}", hub.address)).spawn().unwrap();
    let mut stdout = BufReader::new(pair.stdout.take().unwrap());
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    let code = line.trim().strip_prefix("Code: ").unwrap();
    hub.post("/pair/verify", phone["token"].as_str().unwrap(), json!({ "code": code }));
    let said = io::read_to_string(stdout).unwrap();
    let Output { status, stderr, .. } = pair.wait_with_output().unwrap();
    assert!(status.success(), "{said}");
    said + &String::from_utf8(stderr).unwrap()
}

#[test]
fn pairing_leaves_a_working_link_whose_projects_can_change() {
    let world = World::new();
    let (Stopping(ada), hub) = &mut desk(&world);
    ada.run("remote status");
    ada.run("remote status --json");
    let said = pair(ada, hub);
    for line in ["Paired with", "Started the daemon", "Connected", "Cannot find opencode"] {
        assert!(said.contains(line), "{said}");
    }
    ada.run("remote status");

    world.write("app/a.txt", "");
    ada.run(&format!("remote pair ws://{}/ --project app", hub.address));
    ada.run("remote status --json");
    ada.run(&format!("remote pair http://{}/other", hub.address));
    let pairing: Value = world.read("ada/.stash/.remote/pairing.json").parse().unwrap();
    ada.quietly("stop");
    ada.run("remote status");
    ada.run("remote unpair");
    ada.run("remote unpair");

    let log = world.read("ada/.stash/.daemon/daemon.log");
    assert!(log.contains("connected") && !log.contains(pairing["key"].as_str().unwrap()), "{log}");
    assert!(!world.machine("hub").quietly("hub devices").contains("machine"));
    assert_transcript!(world);
}

#[test]
fn a_bad_url_or_folder_is_refused_by_name() {
    let world = World::new();
    let (Stopping(ada), hub) = &desk(&world);
    ada.run(&format!("remote pair {}", hub.address));
    ada.run(&format!("remote pair http://ada:sesame@{}", hub.address));
    ada.run(&format!("remote pair http://{} --project missing", hub.address));
    assert_transcript!(world);
}

#[test]
fn a_machine_is_unpaired_even_if_its_hub_has_gone() {
    let world = World::new();
    let (ada, mut hub) = desk(&world);
    pair(&ada.0, &mut hub);
    drop(hub);
    ada.0.run("remote unpair");
    ada.0.run("remote status");
    assert_transcript!(world);
}

#[test]
fn a_daemon_that_is_killed_takes_its_agent_with_it() {
    // As npm's launcher does, it runs the real program as a child, which here ignores SIGTERM. That
    // holds a pipe open for as long as it lives.
    const LAUNCHER: &str =
        "#!/bin/sh\n(trap '' TERM; command -p sleep 600 > \"$0.pipe\") &\nwait\n";

    let world = World::new();
    let (Stopping(ada), hub) = &mut desk(&world);
    pair(ada, hub);
    let pipe = world.path("ada/opencode.pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    world.write("launcher", LAUNCHER);
    fs::set_permissions(world.path("launcher"), PermissionsExt::from_mode(0o700)).unwrap();
    fs::rename(world.path("launcher"), world.path("ada/opencode")).unwrap();
    let (opened, has_opened) = std::sync::mpsc::channel();
    let agent = std::thread::spawn(move || {
        let pipe = fs::File::open(pipe).unwrap();
        opened.send(()).unwrap();
        io::read_to_string(pipe).unwrap()
    });
    has_opened.recv_timeout(Duration::from_secs(60)).unwrap();

    let daemon = ada.json("status")["daemon"]["pid"].to_string();
    let kill = Command::new("/bin/sh").args(["-c", r#"kill -KILL "$0""#, &daemon]).status();
    assert!(kill.unwrap().success());
    until("the agent has ended", || agent.is_finished());
    assert_eq!(ada.json("remote status")["link"]["state"], "stopped");
}
