//! An OpenCode of the link's own.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::api::USER;
use super::rules::Overlay;
use crate::agent::Process;
use crate::random_text;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// It holds a password, and so has no `Debug`.
pub(super) struct Serving {
    pub(super) process: Process,
    pub(super) url: String,
    pub(super) password: String,
}

/// Starts `opencode serve` on loopback, with `overlay` after the user's own rules.
pub(super) fn start(
    program: &Path,
    projects: &[String],
    overlay: &Overlay,
) -> Result<Serving, String> {
    let config = with_overlay(std::env::var(CONFIG).ok().as_deref(), overlay)?;
    let start = || {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let password = random_text()?;
        let mut command = Command::new(program);
        command.args(["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()]);
        command.env("OPENCODE_SERVER_USERNAME", USER).env("OPENCODE_SERVER_PASSWORD", &password);
        command.env(CONFIG, config).stdin(Stdio::null()).stdout(Stdio::null());
        let process = Process::start(command, projects, 0)?;
        io::Result::Ok(Serving { process, url: format!("http://127.0.0.1:{port}"), password })
    };
    start().map_err(|error| format!("Cannot start {}: {error}", program.display()))
}

fn with_overlay(inherited: Option<&str>, overlay: &Overlay) -> Result<String, String> {
    let inherited = inherited.filter(|text| !text.trim().is_empty()).unwrap_or("{}");
    let unfit = || format!("{CONFIG} is not a JSON object of settings");
    let mut config: Map<String, Value> = serde_json::from_str(inherited).map_err(|_| unfit())?;
    for (profile, rules) in overlay {
        let mut section = &mut config;
        for key in ["agent", profile, "permission"] {
            let value = section.entry(key).or_insert(json!({}));
            if key == "permission" && value.is_string() {
                *value = json!({ "*": value });
            }
            section = value.as_object_mut().ok_or_else(unfit)?;
        }
        for rule in rules {
            section.entry(&rule.tool).or_insert(json!({}))[&rule.pattern] = json!(rule.effect);
        }
    }
    Ok(Value::from(config).to_string())
}

#[cfg(test)]
mod tests {
    use super::super::rules::{Effect, Rule};
    use super::*;

    #[test]
    fn inherited_settings_are_kept_and_the_overlay_follows_them() {
        let rule =
            |pattern: &str, effect| Rule { tool: "bash *".into(), pattern: pattern.into(), effect };
        let overlay =
            [("mine".into(), vec![rule("*", Effect::Ask), rule("rm *", Effect::Deny)])].into();
        let inherited = r#"{"model":"m","agent":{"mine":{"permission":"allow"}}}"#;
        let merged = r#"{"model":"m","agent":{"mine":{"permission":{"*":"allow","bash *":{"*":"ask","rm *":"deny"}}}}}"#;
        assert_eq!(with_overlay(Some(inherited), &overlay).unwrap(), merged);
        assert!(with_overlay(Some("[]"), &overlay).unwrap_err().contains("not a JSON object"));
    }
}
