//! The agents that the link knows of, and those that the settings add.

use serde::Deserialize;
use serde_json::{Map, Value};
use stash_engine::Home;

use crate::opencode;

const SETTING: &str = "remote.agents";

/// What an agent that is not known here is taken to call the mode in which it asks.
const ASKING_MODES: [&str; 3] = ["ask", "read-only", "default"];

#[derive(PartialEq, Eq)]
pub(super) struct Known {
    id: &'static str,
    name: &'static str,
    command: &'static str,
    asking_mode: &'static str,
    pub(super) package: &'static str,
    pub(super) sign_in: &'static str,
    /// How far its "always" reaches, for a command and for an edit.
    pub(super) reach: [&'static str; 2],
}

const KNOWN: [Known; 3] = [
    Known {
        id: "claude",
        name: "Claude Code",
        command: "claude-agent-acp",
        asking_mode: "default",
        package: "@agentclientprotocol/claude-agent-acp",
        sign_in: "run `claude` on the machine and sign in",
        reach: [
            "It is saved in the project's .claude/settings.local.json, for every later session there.",
            "The session's mode changes, and it asks before no edit.",
        ],
    },
    Known {
        id: "codex",
        name: "Codex",
        command: "codex-acp",
        asking_mode: "read-only",
        package: "@agentclientprotocol/codex-acp",
        sign_in: "run `codex login` on the machine",
        reach: [
            "It is saved in ~/.codex/rules/default.rules, for every later session in every project.",
            "It holds for this session.",
        ],
    },
    Known {
        id: "gemini",
        name: "Gemini CLI",
        command: "gemini --acp",
        asking_mode: "default",
        package: "@google/gemini-cli",
        sign_in: "run `gemini` on the machine and sign in",
        reach: [
            "It covers every use of the same program, whatever its arguments.",
            "The session's mode changes, and it asks before no edit.",
        ],
    },
];

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Spec {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The program and its arguments, or what is wrong with the setting.
    pub(super) command: Result<Vec<String>, String>,
    /// The first of these that it offers is the mode in which it asks. With none, the user has said
    /// that it always does.
    pub(super) asking_modes: Vec<String>,
    pub(super) known: Option<&'static Known>,
    /// Whether the settings name it, so that its absence is a fault.
    pub(super) is_wanted: bool,
}

/// An agent in the settings, in its long form.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    command: Option<String>,
    name: Option<String>,
    mode: Option<String>,
    #[serde(default)]
    always_asks: bool,
}

impl Spec {
    /// It blocks.
    pub(crate) fn all(home: &Home) -> Vec<Self> {
        Self::from_setting(home.setting_as_json(SETTING))
    }

    fn from_setting(setting: Option<Value>) -> Vec<Self> {
        let (mut named, fault) = match setting {
            None => (Map::new(), None),
            Some(Value::Object(named)) => (named, None),
            Some(_) => (
                Map::new(),
                Some(format!("{SETTING} must be an object of names and command lines")),
            ),
        };
        named.retain(|id, _| id.starts_with(char::is_alphanumeric));
        let entry = |id: &str| named.get(id);
        let others =
            named.keys().map(String::as_str).filter(|id| KNOWN.iter().all(|it| it.id != *id));
        let ids = KNOWN.iter().map(|known| known.id).chain(others);
        let wanted = ids.filter(|id| entry(id) != Some(&Value::Bool(false)));
        let fault = fault.map(|fault| Self {
            command: Err(fault),
            is_wanted: true,
            ..Self::new(SETTING, None)
        });
        wanted.map(|id| Self::new(id, entry(id))).chain(fault).collect()
    }

    fn new(id: &str, given: Option<&Value>) -> Self {
        let known = KNOWN.iter().find(|known| known.id == id);
        let is_plain = id.len() <= 40
            && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        let entry = match given {
            _ if !is_plain => {
                Err("must be named with up to 40 letters, digits, - and _".to_owned())
            }
            _ if id == opencode::ID => Err("is set up by remote.opencode".to_owned()),
            None | Some(Value::Bool(true)) => Ok(Entry::default()),
            Some(Value::String(line)) => {
                Ok(Entry { command: Some(line.clone()), ..Entry::default() })
            }
            Some(other) => {
                Entry::deserialize(other).map_err(|error| format!("cannot be read: {error}"))
            }
        };
        let command = entry.as_ref().map_err(String::clone).and_then(|entry| {
            let line = entry.command.as_deref().or(known.map(|known| known.command));
            let words = shlex::split(line.unwrap_or_default()).ok_or("has an open quote")?;
            if words.is_empty() { Err("needs a command".to_owned()) } else { Ok(words) }
        });
        let Entry { name, mode, always_asks, .. } = entry.unwrap_or_default();
        let asking_modes = match mode.or(known.map(|known| known.asking_mode.to_owned())) {
            _ if always_asks => Vec::new(),
            Some(mode) => vec![mode],
            None => ASKING_MODES.map(str::to_owned).into(),
        };
        Self {
            id: id.to_owned(),
            name: name.unwrap_or_else(|| known.map_or(id, |known| known.name).to_owned()),
            command: command.map_err(|fault| format!("{SETTING}.{id} {fault}")),
            asking_modes,
            known,
            is_wanted: given.is_some(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(setting: Value) -> Vec<String> {
        let line = |it: Spec| format!("{} {:?} {:?}", it.name, it.command, it.asking_modes);
        Spec::from_setting(Some(setting)).into_iter().map(line).collect()
    }

    #[test]
    fn the_settings_add_change_and_remove_agents() {
        let setting = json!({
            "//": "a comment",
            "claude": "'/my tools/claude' --acp",
            "codex": false,
            "gemini": false,
            "goose": { "command": "goose acp", "name": "Goose", "mode": "approve" },
        });
        let wanted = [
            r#"Claude Code Ok(["/my tools/claude", "--acp"]) ["default"]"#,
            r#"Goose Ok(["goose", "acp"]) ["approve"]"#,
        ];
        assert_eq!(read(setting), wanted);
    }

    #[test]
    fn a_bad_entry_is_named_and_spoils_no_other() {
        for (setting, fault) in [
            (json!("goose acp"), "must be an object"),
            (json!({ "a/b": "x" }), "remote.agents.a/b must be named"),
            (json!({ "a": "x 'y" }), "remote.agents.a has an open quote"),
            (json!({ "a": { "comand": "x" } }), "unknown field `comand`"),
            (json!({ "a": true }), "needs a command"),
        ] {
            let all = read(setting);
            assert!(
                all[..3].iter().all(|it| it.contains("Ok(")) && all[3].contains(fault),
                "{all:?}"
            );
        }
    }
}
