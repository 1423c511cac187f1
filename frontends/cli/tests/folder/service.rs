//! `service`, against a `systemctl` that only takes notes. It is the one program on the `PATH`.

#![cfg(target_os = "linux")]

use crate::world::World;

const UNIT: &str = "ada/.config/systemd/user/stash.service";

fn fake_systemctl(world: &World, ending: &str) {
    world.write("script", format!("#!/bin/sh\necho \"$*\" >> \"$HOME/calls\"\n{ending}\n"));
    // A copy, since a file that this process wrote may still be open in another test's child.
    world.shell("mkdir -p ada; cp script ada/systemctl; chmod +x ada/systemctl");
}

#[test]
fn install_enables_a_unit_and_remove_takes_it_away() {
    let world = World::new();
    let ada = world.machine("ada");
    fake_systemctl(&world, "");
    ada.run("service install");
    world.show(UNIT);
    ada.run("service remove --print");
    ada.run("service remove");
    ada.run("service remove");
    assert!(!world.path(UNIT).exists());
    world.show("ada/calls");
    assert_transcript!(world);
}

#[test]
fn print_shows_another_home_and_changes_nothing() {
    let world = World::new();
    fake_systemctl(&world, "");
    let ada = world.machine("ada").with("XDG_CONFIG_HOME", world.path("xdg").display());
    ada.with("STASH_HOME", "my \"100%\" home").run("service install --print");
    assert!(!world.path("xdg").exists() && !world.path("ada/calls").exists());
    assert_transcript!(world);
}

#[test]
fn a_daemon_started_by_hand_makes_way_only_if_the_service_can_run() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.quietly("start --port 0");
    ada.run("service install");
    fake_systemctl(&world, "echo 'Failed to connect to bus' >&2; exit 1");
    ada.run("service install");
    ada.run("service remove");
    ada.run("status");
    fake_systemctl(&world, "");
    ada.run("service install");
    ada.run("stop");
    assert_transcript!(world);
}
