//! The help of every command, which is the record of the command line's grammar.

use crate::world::World;

/// Each command, as the words after `stash`, with its help. The first is the root, which has none.
pub(crate) fn commands() -> Vec<(String, String)> {
    let world = World::new();
    let ada = world.machine("ada");
    let (mut found, mut waiting) = (Vec::new(), vec![String::new()]);
    while let Some(command) = waiting.pop() {
        let help = ada.quietly(&format!("{command} --help"));
        let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let list = list.map_while(|line| line.strip_prefix("  "));
        // A description that wraps goes on further in.
        let names = list.filter_map(|line| line.split(' ').next());
        let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
        waiting.extend(names.iter().rev().map(|name| format!("{command} {name}").trim().into()));
        found.push((command, help));
    }
    assert!(found.iter().any(|(command, _)| command == "service install"), "{found:?}");
    found
}

#[cfg(all(feature = "hub", feature = "remote"))]
#[test]
fn every_command_keeps_its_help() {
    let pages = commands().into_iter().map(|(command, help)| {
        format!("$ {} --help\n{help}\n", format!("stash {command}").trim_end())
    });
    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!(pages.collect::<String>());
    });
}

#[test]
fn every_command_is_completed_and_documented() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let shapes = manual.split_once("### JSON").unwrap().1;
    let script = World::new().machine("ada").quietly("completions bash");
    for (command, help) in commands().into_iter().skip(1) {
        let word = command.rsplit(' ').next().unwrap();
        assert!(script.contains(&format!(",{word})")), "{command}");
        assert!(
            ["|", ","].iter().any(|it| manual.contains(&format!("{it} `{command}"))),
            "{command}"
        );
        assert_eq!(shapes.contains(&format!("| `{command}` |")), takes_json(&help), "{command}");
    }
}

#[test]
fn every_command_has_a_man_page() {
    let world = World::new();
    world.machine("ada").quietly("man share/man1");
    for (command, help) in commands() {
        let name = format!("stash {command}").trim().replace(' ', "-");
        let page = world.read(&format!("share/man1/{name}.1")).replace(r"\-", "-");
        for flag in help.split_whitespace().filter(|word| word.starts_with("--")) {
            assert!(page.contains(flag), "{name} lacks {flag}");
        }
    }
}

pub(crate) fn takes_json(help: &str) -> bool {
    help.split_whitespace().any(|word| word == "--json")
}
