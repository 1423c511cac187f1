//! What a stash takes on disk, and freeing some of it.

use crate::world::{Machine, World};

fn deleted_bytes(machine: &Machine<'_>) -> u64 {
    machine.json("status")["stashes"][0]["disk"]["deleted"].as_u64().unwrap()
}

#[test]
fn only_what_is_old_and_synced_is_pruned() {
    let world = World::new();
    let (ada, _) = world.pair(&[("gone.md", "one\n"), ("kept.md", "two\n")]);
    assert_eq!(deleted_bytes(&ada), 0);
    ada.quietly("rm notes:gone.md");
    ada.run("prune notes --older-than 0s");
    ada.quietly("sync");
    ada.run("status");
    ada.run("prune notes --older-than 90d");
    ada.run("prune notes --older-than 0s --dry-run");
    assert!(deleted_bytes(&ada) > 0);
    ada.run("prune notes --older-than 0s");
    assert_eq!(deleted_bytes(&ada), 0);
    ada.run("restore notes:gone.md");
    ada.run("cat notes:kept.md");
    ada.run("check");
    assert_transcript!(world);
}

#[test]
fn an_age_is_read_as_people_type_it_or_refused() {
    let world = World::new();
    let ada = world.alone(&[("gone.md", "one\n")]);
    ada.quietly("rm notes:gone.md");
    for age in ["90d", "90D", "'90 days'", "'3 Months'", "'1y 6mo'", "2w", "'90 days ago'", "P90D"]
    {
        let said = ada.quietly(&format!("prune notes --older-than {age}"));
        assert_eq!(said, "Nothing to prune in notes\n", "{age}");
    }
    for age in ["=90", "=6M", "=soon", "=19000y"] {
        ada.run(&format!("prune notes --older-than{age}"));
    }
    ada.run("prune notes");
    assert!(deleted_bytes(&ada) > 0);
    assert_transcript!(world);
}
