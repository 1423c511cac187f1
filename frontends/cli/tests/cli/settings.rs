//! The home, `config.json`, variables, and the providers that ship.

use crate::world::{Machine, World};

fn author(machine: &Machine<'_>, path: &str) -> serde_json::Value {
    machine.fill(&[(path, "text")]);
    machine.json(&format!("log notes:{path}"))["changes"][0]["author"].clone()
}

#[test]
fn the_binary_has_every_shipped_provider() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.run("providers");
    assert_transcript!(world);
    let github = ada.json("providers")["providers"].as_array().unwrap().clone();
    let github = github.into_iter().find(|provider| provider["prefix"] == "github");
    insta::assert_snapshot!("a_provider_as_json", format!("{:#}", github.unwrap()));
}

#[test]
fn a_variable_beats_the_file_which_beats_the_default() {
    let world = World::new();
    let ada = world.alone(&[]);
    world.write("ada/.stash/config.json", "");
    assert_eq!(author(&ada, "a"), "ada");
    world.write("ada/.stash/config.json", "\u{feff}{\r\n  \"author\": \"Ada L.\"\r\n}\r\n");
    assert_eq!(author(&ada, "b"), "Ada L.");
    assert_eq!(author(&ada.with("STASH_AUTHOR", "1843"), "c"), "1843");
}

#[test]
fn a_bad_setting_is_named() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.with("STASH_DAEMON__PORT", "high").run("list");
    world.write("ada/.stash/config.json", r#"{ "sync": { "interval_secs": 0 } }"#);
    ada.run("list");
    world.write("ada/.stash/config.json", "{\n  \"author\": Ada\n}");
    ada.run("list");
    assert_transcript!(world);
}

#[test]
fn the_home_may_be_blank_or_start_with_a_tilde() {
    let world = World::new();
    world.machine("ada").with("STASH_HOME", " ").quietly("create a");
    world.machine("ada").with("STASH_HOME", "~/elsewhere").quietly("create b");
    assert!(world.path("ada/.stash/a/meta.json").exists());
    assert!(world.path("ada/elsewhere/b/meta.json").exists());
}
