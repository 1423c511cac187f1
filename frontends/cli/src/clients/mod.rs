//! Puts Stash into an AI client's settings, or takes it out, and leaves the rest as it was.

mod catalog;
mod entry;
mod file;
mod json;
mod toml;
mod variables;

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

pub(crate) use self::catalog::{Client, Folders, Server};
use self::file::SettingsFile;
pub(crate) use self::variables::needed_to_sync;
use crate::failure::{Failure, Result};

/// The name of Stash's entry among a client's servers.
const NAME: &str = "stash";

/// What became of Stash's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Added,
    Updated,
    Present,
    Removed,
    Absent,
}

/// What a client's settings say of Stash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Absent,
    Present,
    /// They start this program, which is not there.
    Moved(String),
}

/// A settings file that keeps its comments and layout as it is edited.
trait Document: Display {
    fn get(&self, path: &[&str]) -> Option<Value>;

    /// Sets `key` in the object at `parents`, which are created if need be. `None` removes it.
    /// `false` means that one of them is something other than an object.
    fn set(&mut self, parents: &[&str], key: &str, value: Option<&Value>) -> bool;
}

impl Client {
    /// A whole settings file with Stash alone in it.
    pub(crate) fn example(self, server: &Server) -> Result<String> {
        let mut document = self.parse("").map_err(Failure::new)?;
        document.set(&[self.section()], NAME, Some(&self.entry(server)?));
        Ok(document.to_string())
    }

    /// Settings that cannot be read have no entry.
    pub(crate) fn presence(self, folders: &Folders) -> Presence {
        let document =
            SettingsFile::read(&self.file(folders)).and_then(|file| self.parse(file.text()));
        let Some(entry) = document.ok().and_then(|it| it.get(&[self.section(), NAME])) else {
            return Presence::Absent;
        };
        match entry["command"].as_str().or(entry["command"][0].as_str()) {
            Some(program) if Path::new(program).is_absolute() && !Path::new(program).exists() => {
                Presence::Moved(program.to_owned())
            }
            _ => Presence::Present,
        }
    }

    /// Makes the entry in the file at `path` lead to `server`, or removes it.
    pub(crate) fn configure(self, path: &Path, server: Option<&Server>) -> Result<Outcome> {
        let wanted = server.map(|server| self.entry(server)).transpose()?;
        let untouched = |reason: String| {
            let by_hand = format!("`stash install {self} --print` shows the entry to add by hand");
            Failure::new(format_args!("{} was left as it is: {reason}", path.display()))
                .hint(format_args!("mend the file and run this again; {by_hand}"))
        };
        let file = SettingsFile::read(path).map_err(untouched)?;
        let mut document = self.parse(file.text()).map_err(untouched)?;
        let outcome = entry::edit(document.as_mut(), self.section(), wanted.as_ref());
        let outcome = outcome.map_err(untouched)?;
        let has_token = matches!(server, Some(Server::Http { token: Some(_), .. }));
        let is_done = match (self, outcome, &wanted) {
            (_, Outcome::Present | Outcome::Absent, _) => true,
            // A token must stay off command lines, which other users can see.
            (Self::ClaudeCode, Outcome::Added, Some(entry)) if !has_token => {
                ask_claude("add-json", Some(entry))?
            }
            (Self::ClaudeCode, Outcome::Removed, _) => ask_claude("remove", None)?,
            _ => false,
        };
        if !is_done {
            file.replace(&document.to_string()).map_err(untouched)?;
        }
        Ok(outcome)
    }

    fn parse(self, text: &str) -> Result<Box<dyn Document>, String> {
        Ok(match self {
            Self::Codex => Box::new(toml::Toml::parse(text)?),
            _ => Box::new(json::Json::parse(text)?),
        })
    }
}

/// Claude Code rewrites its settings file as it runs, so its own command is the safer way in.
/// `false` means that the command is not installed.
fn ask_claude(action: &str, entry: Option<&Value>) -> Result<bool> {
    let mut claude = Command::new("claude");
    claude.args(["mcp", action, "--scope", "user", NAME]).args(entry.map(Value::to_string));
    let reason = match claude.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(format_args!("`claude mcp {action}` failed: {reason}")))
}
