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
fn a_misspelt_key_is_refused_with_the_nearest_name() {
    let world = World::new();
    let ada = world.machine("ada");
    for (config, nearest) in [
        (r#"{"deamon": {"token": "hush"}}"#, "daemon.token"),
        (r#"{"deamn": {"tokn": "hush"}}"#, "daemon.token"),
        (r#"{"daemon": {"tokn": "hush"}}"#, "daemon.token"),
        (r#"{"daemon": {"auth_token": "hush"}}"#, "daemon.token"),
        (r#"{"daemon": {"token": "hush", "Token": "hush"}}"#, "daemon.token"),
        (r#"{"daemon.token": "hush"}"#, r#""daemon": {"token": ...}"#),
        (r#"{"daemonToken": "hush"}"#, r#""daemon": {"token": ...}"#),
        (r#"{"Sync": {"on_call": false}}"#, "sync.on_call"),
        (r#"{"Sync": {}}"#, "sync"),
        (r#"{"sync": {"interval": 5}}"#, "sync.interval_secs"),
        (r#"{"Author": "hush"}"#, "author"),
        (r#"{"github": {"Token": "hush"}}"#, "github.token"),
        (r#"{"gihtub": {"token": "hush"}}"#, "github.token"),
        (r#"{"s3": {"accessKeyId": "hush"}}"#, "s3.access_key_id"),
        (r#"{"hub": {"databse_url": "hush"}}"#, "hub.database_url"),
        (r#"{"hbu": {"public_url": "hush"}}"#, "hub.public_url"),
        (r#"{"remote": {"opencode_pasword": "hush"}}"#, "remote.opencode_password"),
    ] {
        world.write("ada/.stash/config.json", config);
        assert_refused(&ada, "config.json", nearest);
    }
}

#[test]
fn a_misspelt_variable_is_refused_with_the_nearest_name() {
    let world = World::new();
    for (variable, nearest) in [
        ("STASH_DEAMON__TOKEN", "STASH_DAEMON__TOKEN"),
        ("STASH_DAEMON_TOKEN", "STASH_DAEMON__TOKEN"),
        ("STASH_DAEMON__AUTH_TOKEN", "STASH_DAEMON__TOKEN"),
        ("STASH__DAEMON__TOKEN", "STASH_DAEMON__TOKEN"),
        ("stash_daemon__token", "STASH_DAEMON__TOKEN"),
        ("STASH_AUTOR", "STASH_AUTHOR"),
        ("STASH_GITHUB_TOKEN", "STASH_GITHUB__TOKEN"),
        ("STASH_HUB__PUSH_HOST", "STASH_HUB__PUSH_HOSTS"),
        ("STASH_REMOTE__OPEN_CODE", "STASH_REMOTE__OPENCODE"),
    ] {
        assert_refused(&world.machine("ada").with(variable, "hush"), variable, nearest);
    }
}

#[track_caller]
fn assert_refused(machine: &Machine<'_>, place: &str, nearest: &str) {
    let output = machine.output(b"", "list");
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(error.ends_with(&format!("the nearest is {nearest}\n")), "{nearest}: {error}");
    assert!(error.contains(place) && !error.contains("hush"), "{error}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn names_that_are_someone_elses_are_left_alone() {
    let world = World::new();
    let config = serde_json::json!({
        "actorId": "a",
        "auth": { "token": "t" },
        "remotes": ["r"],
        "github": { "token": "t", "username": "ada" },
        "gitlab": { "token": "t", "api_url": "u" },
        "r2": { "access_key_id": "i" },
        "rsync": { "port": 873 },
        "daemon": { "//": "a comment", "port": 4000 },
        "": { "": 1 },
    });
    world.write("ada/.stash/config.json", config.to_string());
    let unrelated =
        ["STASH_SEED", "STASH_SCRIPTS", "STASH_CI_TOOLS", "STASH_GITLAB__TOKEN", "STASH_HUB_PORT"];
    let ada = world.machine("ada").with("STASH_LOG", "warn").with("STASH_DEAMON__TOKEN", " ");
    let ada = unrelated.iter().fold(ada, |ada, name| ada.with(name, 1));
    ada.quietly("create notes");
    assert!(world.path("ada/.stash/notes/meta.json").exists());
}

#[test]
fn the_home_may_be_blank_or_start_with_a_tilde() {
    let world = World::new();
    world.machine("ada").with("STASH_HOME", " ").quietly("create a");
    world.machine("ada").with("STASH_HOME", "~/elsewhere").quietly("create b");
    assert!(world.path("ada/.stash/a/meta.json").exists());
    assert!(world.path("ada/elsewhere/b/meta.json").exists());
}
