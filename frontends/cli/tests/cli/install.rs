//! `install`, on the files where clients keep their settings.

#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::world::{BINARY, Machine, World};

const CURSOR: &str = "ada/.cursor/mcp.json";
const CODEX: &str = "ada/.codex/config.toml";

const JSONC: &str = r#"// My servers
{
    "mcpServers": {
        /* Keep me */
        "other": { "command": "other" }, // and me
    },
    "theme": 1.50,
}
"#;

const TOML: &str = r#"# My settings
model = 'o3' # and me

[mcp_servers.other]
command = "other"

[tui]
theme = "dark"
"#;

#[cfg(target_os = "linux")]
#[test]
fn each_client_gets_its_own_form_of_entry() {
    let world = World::new();
    let ada = world.machine("ada");
    let all_but_desktop = "claude-code cursor vscode codex gemini opencode zed";
    let files = [
        ".claude.json",
        ".config/Claude/claude_desktop_config.json",
        ".cursor/mcp.json",
        ".config/Code/User/mcp.json",
        ".codex/config.toml",
        ".gemini/settings.json",
        ".config/opencode/opencode.json",
        ".config/zed/settings.json",
    ];
    let show_all = || files.iter().for_each(|file| world.show(&format!("ada/{file}")));
    ada.run(&format!("install claude-desktop {all_but_desktop}"));
    show_all();
    ada.run("install");
    ada.with("STASH_DAEMON__TOKEN", "secret").run("install --http");
    show_all();
    ada.run("install --remove");
    assert_transcript!(world);
}

#[test]
fn only_clients_that_are_found_are_set_up_unless_named() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.run("install");
    ada.run("install --print");
    world.write("ada/.gemini/history", "");
    world.write("ada/.config/opencode/opencode.jsonc", "// Mine\n");
    world.write("codex/auth.json", "");
    world.write("claude/.claude.json", "{}");
    ada.with("CODEX_HOME", "codex").with("CLAUDE_CONFIG_DIR", "claude").run("install");
    world.show("ada/.config/opencode/opencode.jsonc");
    ada.run("install claude-desktop --http");
    assert_transcript!(world);
}

#[test]
fn gemini_s_home_can_be_moved() {
    let world = World::new();
    world.write("elsewhere/.gemini/settings.json", "{}");
    world.machine("ada").with("GEMINI_CLI_HOME", "elsewhere").quietly("install");
    assert!(world.read("elsewhere/.gemini/settings.json").contains(BINARY));
}

#[test]
fn codex_and_gemini_forward_credentials_by_name_beside_a_person_s_own() {
    let (world, gemini) = (World::new(), "ada/.gemini/settings.json");
    let ada = world.machine("ada").with("GH_TOKEN", "hunter2");
    world.write(CODEX, "[mcp_servers.stash]\nenv_vars = ['MINE', 'GH_TOKEN']\n");
    world.write(gemini, r#"{ "mcpServers": { "stash": { "env": { "GITHUB_TOKEN": "$WORK" } } } }"#);
    ada.quietly("install");
    assert_eq!(ada.quietly("install").matches("already in").count(), 2);

    let (codex, gemini) = (world.read(CODEX), world.read(gemini));
    assert!(!codex.contains("hunter2") && !gemini.contains("hunter2"));
    let codex: toml_edit::DocumentMut = codex.parse().unwrap();
    let listed = codex["mcp_servers"]["stash"]["env_vars"].as_array().unwrap();
    let times = |name| listed.iter().filter(|it| it.as_str() == Some(name)).count();
    let variables = &gemini.parse::<Value>().unwrap()["mcpServers"]["stash"]["env"];
    for name in ["SSH_AUTH_SOCK", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "STASH_GITHUB__TOKEN"] {
        assert_eq!((times(name), &variables[name]), (1, &json!(format!("${{{name}}}"))));
    }
    assert_eq!((times("MINE"), &variables["GITHUB_TOKEN"]), (1, &json!("$WORK")));
}

#[test]
fn print_changes_nothing_and_shows_no_token() {
    let world = World::new();
    world.machine("ada").with("STASH_DAEMON__TOKEN", "secret").run("install codex --http --print");
    assert!(!world.path("ada").exists());
    assert_transcript!(world);
}

#[test]
fn the_url_follows_the_daemon_s_settings() {
    let world = World::new();
    let url = |machine: &Machine<'_>| {
        let printed: Value = machine.quietly("install cursor --http --print").parse().unwrap();
        printed["mcpServers"]["stash"]["url"].clone()
    };
    let ada = world.machine("ada");
    assert_eq!(url(&ada), "http://localhost:32847/mcp");
    let moved = ada.with("STASH_DAEMON__PORT", 4000).with("STASH_DAEMON__BIND", "::1");
    assert_eq!(url(&moved), "http://[::1]:4000/mcp");
    assert_eq!(url(&moved.with("STASH_DAEMON__BIND", "::")), "http://[::1]:4000/mcp");
    let unknown = ada.with("STASH_DAEMON__PORT", 0).output(b"", "install cursor --http");
    assert!(unknown.stderr.starts_with(b"error: daemon.port is 0"), "{unknown:?}");
    assert!(!world.path(CURSOR).exists());
}

#[test]
fn comments_and_other_entries_are_kept() {
    let world = World::new();
    let ada = world.machine("ada");
    world.write(CURSOR, JSONC);
    world.write(CODEX, TOML);
    for flags in ["", "--http"] {
        ada.quietly(&format!("install {flags}"));
        world.show(CURSOR);
        world.show(CODEX);
    }
    assert_transcript!(world);
}

#[test]
fn removing_gives_back_the_bytes_as_they_were_saved() {
    let forms: [fn(&str) -> String; 3] =
        [str::to_owned, |text| format!("\u{feff}{text}"), |text| text.replace('\n', "\r\n")];
    for (path, text) in [(CURSOR, JSONC), (CODEX, TOML)] {
        for form in forms {
            let world = World::new();
            let ada = world.machine("ada");
            world.write(path, form(text));
            ada.quietly("install");
            let installed = world.read(path);
            let plain = installed.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            assert!(installed.contains(BINARY) && installed == form(&plain), "{installed:?}");
            assert!(ada.quietly("install").contains("already in"));
            assert_eq!(world.read(path), installed);
            ada.quietly("install --remove");
            assert_eq!(world.read(path), form(text));
        }
    }
}

#[test]
fn a_file_with_no_servers_yet_takes_the_entry() {
    let repeated = r#"{"mcpServers": {}, "mcpServers": {}}"#;
    for text in ["", "\u{feff}", " \r\n", "{}", r#"{"mcpServers": null}"#, repeated] {
        let world = World::new();
        world.write(CURSOR, text);
        world.machine("ada").quietly("install");
        let saved: Value = world.read(CURSOR).trim_start_matches('\u{feff}').parse().unwrap();
        assert_eq!(saved["mcpServers"]["stash"], json!({ "command": BINARY, "args": ["mcp"] }));
    }
    for text in ["", "# Mine", "mcp_servers = {}", "mcp_servers.other.command = 'other'"] {
        let world = World::new();
        world.write(CODEX, text);
        world.machine("ada").quietly("install");
        let saved: toml_edit::DocumentMut = world.read(CODEX).parse().unwrap();
        assert_eq!(saved["mcp_servers"]["stash"]["command"].as_str(), Some(BINARY), "{text}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_left_alone_and_the_others_go_on() {
    let world = World::new();
    let cases: [(&str, &[u8]); 6] = [
        (CURSOR, b"{\n  \"a\": 1\n  \"b\": 2\n}"),
        (CURSOR, b"[]"),
        (CURSOR, b"{\"mcpServers\": []}"),
        (CURSOR, b"{\n\"caf\xe9\": 1}"),
        (CODEX, b"a = 1\ntoken = \"secret\n"),
        (CODEX, b"mcp_servers = 1\n"),
    ];
    for (path, bytes) in cases {
        world.write(path, bytes);
        let client = if path == CODEX { "codex" } else { "cursor" };
        world.machine("ada").run(&format!("install {client} gemini"));
        assert_eq!(fs::read(world.path(path)).unwrap(), bytes);
    }
    assert_transcript!(world);
}

#[test]
fn another_home_is_passed_on_and_a_person_s_own_flags_are_kept() {
    let world = World::new();
    let ada = world.machine("ada");
    let opencode = "ada/.config/opencode/opencode.json";
    world
        .write(opencode, r#"{ "mcp": { "stash": { "command": ["old", "mcp", "--read-only"] } } }"#);
    world.write(
        CODEX,
        "[mcp_servers.stash]\ncommand = 'old' # Mine\nargs = ['mcp', '--stash', 'a']\ntimeout = 5\n\n\
         [mcp_servers.stash.env]\nSTASH_AUTHOR = 'Robot'\n",
    );
    ada.with("STASH_HOME", "work").run("install");
    world.show(opencode);
    world.show(CODEX);
    ada.run("install codex");
    world.show(CODEX);
    assert_transcript!(world);
}

#[test]
fn links_and_modes_are_kept() {
    let world = World::new();
    let ada = world.machine("ada");
    let mode = |path| fs::metadata(world.path(path)).unwrap().permissions().mode() & 0o777;
    let set_mode =
        |mode| fs::set_permissions(world.path("dotfiles/mcp.json"), Permissions::from_mode(mode));
    world.write("dotfiles/mcp.json", "{}");
    set_mode(0o640).unwrap();
    for (link, target) in [(CURSOR, "mcp.json"), (CODEX, "not-yet.toml")] {
        fs::create_dir_all(world.path(link).parent().unwrap()).unwrap();
        symlink(format!("../../dotfiles/{target}"), world.path(link)).unwrap();
    }
    ada.with("STASH_DAEMON__TOKEN", "secret").run("install --http");
    assert!(world.path(CURSOR).is_symlink() && world.path(CODEX).is_symlink());
    assert!(world.read("dotfiles/mcp.json").contains("Bearer secret"));
    assert_eq!([mode("dotfiles/mcp.json"), mode("dotfiles/not-yet.toml")], [0o640, 0o600]);
    set_mode(0o444).unwrap();
    ada.run("install cursor --remove");
    assert_transcript!(world);
}

#[test]
fn claude_code_s_own_command_is_used_if_it_is_there() {
    let world = World::new();
    let ada = world.machine("ada");
    let stand_in = |script: &str| {
        // A child writes it. Were it open here as another test forks, it could not be run.
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$0" > claude; chmod +x claude"#, script]);
        assert!(shell.current_dir(world.path("ada")).status().unwrap().success());
    };
    world.write("ada/.claude.json", "{}");
    stand_in(r#"echo "$@" > asked"#);
    ada.run("install");
    world.show("asked");
    stand_in("echo Not allowed >&2; exit 1");
    ada.run("install");
    assert_eq!(world.read("ada/.claude.json"), "{}");
    assert_transcript!(world);
}

#[test]
fn limits_are_installed_and_never_dropped_unasked() {
    let world = World::new();
    let ada = world.machine("ada");
    let arguments = |flags: &str| {
        ada.quietly(&format!("install cursor {flags}"));
        world.read(CURSOR).parse::<Value>().unwrap()["mcpServers"]["stash"]["args"].take()
    };
    let first = json!(["mcp", "--writable", "a/**", "--hide", "x"]);
    for flags in ["--writable 'a/**' --hide x", "--writable 'a/**' --hide x", ""] {
        assert_eq!(arguments(flags), first);
    }
    let second = json!(["mcp", "--writable", "b", "--hide=-y", "--hide", "x"]);
    assert_eq!(arguments("--hide=-y --writable b"), second);
    for flags in ["--http", "--http --hide x", "--hide '{'"] {
        assert!(!ada.output(b"", &format!("install cursor {flags}")).status.success());
    }
    assert_eq!(arguments(""), second);
}
