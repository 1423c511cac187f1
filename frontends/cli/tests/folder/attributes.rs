//! Modes and times.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::desk::{carry, tree};
use crate::world::World;

/// 2020-01-02 03:04:05 UTC.
const LONG_AGO: i64 = 1_577_934_245;

impl World {
    /// Whether a file's owner may run it, and whether it is closed to everyone else.
    pub(crate) fn mode(&self, path: &str) -> (bool, bool) {
        let bits = self.path(path).metadata().unwrap().mode();
        (bits & 0o100 != 0, bits & 0o077 == 0)
    }
}

#[test]
fn modes_travel_and_no_other_machine_opens_a_file_up() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("old.sh", "old")]);
    world.shell(
        "echo run > a/run.sh; chmod 755 a/run.sh a/old.sh; printf '\\377' > a/key; chmod 600 a/key",
    );
    ada.quietly("allow notes:key");
    carry(&ada, &bob);
    let modes = |at: &str| ["run.sh", "old.sh", "key"].map(|it| world.mode(&format!("{at}/{it}")));
    assert_eq!(modes("b"), [(true, false), (true, false), (false, true)]);

    // A whole file gets a new document each time, and so does each file that held a forgotten text.
    world.shell("printf '\\377\\376' > b/key; echo secret >> b/run.sh; mv b/old.sh b/new.sh");
    bob.output(b"secret", "forget notes --text --yes");
    bob.quietly("mv notes:new.sh notes:old.sh");
    carry(&bob, &ada);
    ada.quietly("export notes copy");
    assert_eq!([modes("a"), modes("copy")], [modes("b"); 2]);
    assert_eq!(modes("b"), [(true, false), (true, false), (false, true)]);

    world.shell("echo more >> b/run.sh; chmod 644 b/run.sh b/key; chmod 700 b/old.sh");
    carry(&bob, &ada);
    carry(&ada, &bob);
    assert_eq!(modes("a"), [(false, false), (true, true), (false, true)]);
    assert_eq!(modes("b"), [(false, false), (true, true), (false, false)]);
    assert_eq!(ada.quietly("sync"), "notes: up to date\n");

    let base = ada.json("log notes:key")["changes"][0]["version"].clone();
    ada.call(
        "stash_write",
        json!({ "path": "notes:key", "content": "text", "base": base, "exclusive": true }),
    );
    ada.quietly("export notes later");
    assert_eq!(world.mode("later/key"), (false, true));
}

#[test]
fn modes_from_elsewhere_let_no_held_file_in() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[("a.md", "a")]);
    world.shell("echo private > b/token; chmod 600 b/token a/a.md; for n in 1 2 3 4 5 6; do echo $n > a/$n; chmod 600 a/$n; done");
    carry(&ada, &bob);
    carry(&bob, &ada);
    assert_eq!((world.mode("b/a.md"), world.mode("b/6")), ((false, true), (false, true)));
    assert!(!bob.stashed().contains_key("token"));
}

#[test]
fn a_strict_umask_or_a_disk_without_modes_changes_no_other_machines_files() {
    let world = World::new();
    let (ada, bob) = world.pair(&[("a.md", "a")]);
    ada.quietly("link notes a");
    let (program, home) = (crate::world::BINARY, world.path("bob"));
    world.shell(&format!(
        "umask 077; HOME='{}' '{program}' link notes b; echo more >> b/a.md",
        home.display()
    ));
    carry(&bob, &ada);
    assert_eq!([world.mode("a/a.md"), world.mode("b/a.md")], [(false, false), (false, true)]);
    world.shell("echo new > b/new.md; chmod -R 777 b");
    carry(&bob, &ada);
    assert_eq!([world.mode("a/a.md"), world.mode("a/new.md")], [(false, false); 2]);
}

#[test]
fn a_file_shows_the_time_of_its_last_change() {
    let world = World::new();
    let (ada, bob) = world.linked_pair(&[]);
    let time =
        |path: &str| world.path(path).metadata().map(|it| (it.mtime(), it.mtime_nsec())).unwrap();
    world.shell("echo one > a/a.md; TZ=UTC touch -t 202001020304.05 a/a.md");
    carry(&ada, &bob);
    bob.quietly("export notes copy");
    assert_eq!([time("b/a.md"), time("copy/a.md")], [(LONG_AGO, 0); 2]);
    world.shell("echo two > a/a.md; TZ=UTC touch -t 202001020304.05 a/a.md");
    carry(&ada, &bob);
    assert!(
        world.read("b/a.md") == "two\n"
            && time("b/a.md") > (LONG_AGO, 0)
            && time("b/a.md").0 == LONG_AGO
    );
}

#[test]
fn what_an_app_keeps_for_one_machine_stays_there() {
    let world = World::new();
    let ada = world.linked(&[]);
    let own = [
        "v/.obsidian/workspace.json",
        ".obsidian/workspace-mobile.json",
        ".trash/x.md",
        "~$Plan.docx",
        ".~lock.a.odt#",
    ];
    own.iter()
        .chain(&[".obsidian/app.json", "workspace.json"])
        .for_each(|it| world.write(&format!("a/{it}"), "{}"));
    ada.quietly("sync");
    assert_eq!(ada.stashed(), tree(&[(".obsidian/app.json", "{}"), ("workspace.json", "{}")]));
}
