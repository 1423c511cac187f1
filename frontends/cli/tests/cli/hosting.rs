//! Syncing through a hub, and following a stash, with real processes.

use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::hub::Serving;
use crate::world::{Machine, World};

pub(crate) fn share(hub: &Machine<'_>, arguments: &str) -> String {
    hub.json(&format!("hub share {arguments}"))["invitation"].as_str().unwrap().to_owned()
}

#[test]
fn machines_share_a_stash_by_invitation() {
    let world = World::new();
    let hub = world
        .machine("hub")
        .with("STASH_HUB__STORE", format!("dir:{}", world.path("kept").display()));
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|user| world.machine(user));
    let serving = Serving::start(&hub);
    let (own, lent) = (share(&hub, "notes"), share(&hub, "notes --read-only"));
    ada.run(&format!("create notes --remote {own}"));
    ada.fill(&[("a.md", "one\n")]);
    ada.run("sync");
    bob.run(&format!("join {lent}"));
    bob.fill(&[("a.md", "two\n")]);
    bob.run("sync");
    eve.run(&format!("join {lent}"));
    eve.run(&format!("join hub:http://{}/notes", serving.address));
    eve.run("join hub:http://hub.example/notes#sesame");
    hub.run("hub share ../notes");
    hub.with("STASH_HUB__STORE", "dir:kept").run("hub share notes");
    let devices = hub.json("hub devices");
    assert_eq!(devices["devices"][1]["read_only"], true);
    hub.quietly(&format!("hub revoke {}", devices["devices"][1]["id"].as_str().unwrap()));
    bob.run("sync");
    bob.run(&format!("connect notes {}", share(&hub, "notes")));
    ada.quietly("sync");
    ada.run("cat notes:a.md");
    assert!(world.path("kept/notes/manifests").is_dir());
    assert!(!world.read("ada/.stash/notes/meta.json").contains('#'));
    insta::with_settings!({ filters => vec![("#[0-9a-f]{32}", "#[CODE]"), (r":\d{4,5}\b", ":[PORT]")], omit_expression => true }, {
        insta::assert_snapshot!(world.transcript());
    });
}

#[test]
fn a_log_is_followed_across_machines_through_a_hub_and_through_a_folder() {
    for is_hosted in [true, false] {
        let world = World::new();
        let [hub, ada, bob] = ["hub", "ada", "bob"].map(|user| world.machine(user));
        let _serving = is_hosted.then(|| Serving::start(&hub));
        let key = || if is_hosted { share(&hub, "notes") } else { "dir:notes".to_owned() };
        ada.quietly(&format!("create notes --remote {}", key()));
        ada.fill(&[("tasks/old.md", "old\n")]);
        ada.quietly("sync");
        bob.quietly(&format!("join {}", key()));
        let bob = bob.with("STASH_SYNC__INTERVAL_SECS", 86400);
        let mut follower = bob.command("log notes:tasks --follow --json").spawn().unwrap();
        let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
        let mut next = || lines.next().unwrap().unwrap().parse::<Value>().unwrap()["path"].take();
        assert_eq!(next(), "tasks/old.md");
        for (machine, path) in [(&ada, "tasks/a.md"), (&bob, "tasks/b.md"), (&ada, "tasks/a.md")] {
            machine.output(b"line\n", "write --append notes:other.md");
            machine.output(b"line\n", &format!("write --append notes:{path}"));
            ada.quietly("sync");
            assert_eq!(next(), path);
        }
        follower.kill().unwrap();
        follower.wait().unwrap();
    }
}
