//! Where each AI client keeps its settings, and what it wants to find there.

use std::path::PathBuf;
use std::{env, fmt};

use clap::ValueEnum;
use serde_json::{Value, json};
use stash_daemon::AUTHOR_HEADER;

use super::variables::is_withheld_by_gemini;
use crate::failure::{Failure, Result};
use crate::process::{HOME_VARIABLE, config_folder, path_variable, reference_to, user_folder};

const CLAUDE_FOLDER: &str = "CLAUDE_CONFIG_DIR";
const DESKTOP_FILE: &str = "claude_desktop_config.json";
const DESKTOP_PACKAGE: &str = r"Claude_pzs8sxrjxfjjc\LocalCache\Roaming\Claude";

/// The key under which Codex lists the variables to pass on.
pub(super) const FORWARDED: &str = "env_vars";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Opencode,
    Zed,
}

/// How a client is to reach Stash. It can hold a token, and so has no `Debug`.
pub(crate) enum Server {
    /// `home` is `None` if it is the default one. `variables` names those that it needs.
    Stdio {
        program: String,
        /// What follows `mcp`.
        arguments: Vec<String>,
        home: Option<String>,
        variables: Vec<String>,
    },
    Http {
        url: String,
        author: String,
        token: Option<String>,
    },
}

/// The folders that settings files are found from.
pub(crate) struct Folders {
    home: PathBuf,
    /// `~/.config`, which some programs use on every system.
    xdg: PathBuf,
    /// The system's own place for settings.
    native: PathBuf,
    /// Where Windows keeps the files of packaged programs.
    packages: Option<PathBuf>,
}

impl Folders {
    pub(crate) fn of_user() -> Result<Self> {
        let (home, xdg) = (user_folder()?, config_folder()?);
        let native = match env::consts::OS {
            "macos" => home.join("Library/Application Support"),
            "windows" => path_variable("APPDATA").unwrap_or_else(|| home.join(r"AppData\Roaming")),
            _ => xdg.clone(),
        };
        let local = || path_variable("LOCALAPPDATA").unwrap_or_else(|| home.join(r"AppData\Local"));
        let packages = cfg!(windows).then(|| local().join("Packages"));
        Ok(Self { home, xdg, native, packages })
    }

    /// The packaged build reads its own copy of the file, and the usual one only if it has none.
    fn claude_desktop(&self) -> PathBuf {
        let usual = self.native.join("Claude");
        let has_file = |folder: &PathBuf| folder.join(DESKTOP_FILE).exists();
        let packaged = self.packages.as_ref().map(|packages| packages.join(DESKTOP_PACKAGE));
        packaged.filter(|it| has_file(it) || it.is_dir() && !has_file(&usual)).unwrap_or(usual)
    }
}

impl Client {
    /// The one whose entry most other clients accept too.
    pub(crate) const GENERIC: Self = Self::Cursor;

    /// The clients that have run on this machine.
    pub(crate) fn found(folders: &Folders) -> impl Iterator<Item = Self> {
        let has_run =
            |client: &Self| client.folder(folders).is_dir() || client.file(folders).exists();
        Self::value_variants().iter().copied().filter(has_run)
    }

    pub(crate) fn file(self, folders: &Folders) -> PathBuf {
        let folder = self.folder(folders);
        match self {
            Self::ClaudeCode => {
                path_variable(CLAUDE_FOLDER).as_ref().unwrap_or(&folders.home).join(".claude.json")
            }
            Self::ClaudeDesktop => folder.join(DESKTOP_FILE),
            Self::Cursor | Self::Vscode => folder.join("mcp.json"),
            Self::Codex => folder.join("config.toml"),
            Self::Gemini | Self::Zed => folder.join("settings.json"),
            Self::Opencode if folder.join("opencode.jsonc").exists() => {
                folder.join("opencode.jsonc")
            }
            Self::Opencode => folder.join("opencode.json"),
        }
    }

    /// The folder that the client makes when it first runs.
    fn folder(self, folders: &Folders) -> PathBuf {
        let Folders { home, xdg, native, .. } = folders;
        match self {
            Self::ClaudeCode => path_variable(CLAUDE_FOLDER).unwrap_or(home.join(".claude")),
            Self::ClaudeDesktop => folders.claude_desktop(),
            Self::Cursor => home.join(".cursor"),
            Self::Vscode => native.join("Code").join("User"),
            Self::Codex => path_variable("CODEX_HOME").unwrap_or(home.join(".codex")),
            Self::Gemini => {
                path_variable("GEMINI_CLI_HOME").as_ref().unwrap_or(home).join(".gemini")
            }
            Self::Opencode => xdg.join("opencode"),
            Self::Zed if cfg!(windows) => native.join("Zed"),
            Self::Zed if cfg!(target_os = "macos") => home.join(".config/zed"),
            Self::Zed => xdg.join("zed"),
        }
    }

    /// The key under which it lists its servers.
    pub(super) fn section(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
            Self::Opencode => "mcp",
            Self::Zed => "context_servers",
        }
    }

    pub(crate) fn speaks_http(self) -> bool {
        self != Self::ClaudeDesktop
    }

    pub(super) fn entry(self, server: &Server) -> Result<Value> {
        match server {
            Server::Stdio { program, arguments, home, variables } => {
                let mut entry = self.stdio_entry(program, home.as_deref(), variables);
                let words = if self == Self::Opencode { "command" } else { "args" };
                if let Value::Array(words) = &mut entry[words] {
                    words.extend(arguments.iter().map(|word| json!(word)));
                }
                Ok(entry)
            }
            Server::Http { url, author, token } if self.speaks_http() => {
                Ok(self.http_entry(url, author, token.as_deref()))
            }
            Server::Http { .. } => Err(Failure::new("Its settings cannot name an HTTP server")
                .hint(format_args!("`stash install {self}` sets it up over stdio"))),
        }
    }

    fn stdio_entry(self, program: &str, home: Option<&str>, variables: &[String]) -> Value {
        let mut entry = match self {
            Self::ClaudeCode | Self::Vscode => {
                json!({ "type": "stdio", "command": program, "args": ["mcp"] })
            }
            Self::Opencode => json!({ "type": "local", "command": [program, "mcp"] }),
            Self::Zed => json!({ "command": program, "args": ["mcp"], "env": {} }),
            Self::Codex => json!({ "command": program, "args": ["mcp"], FORWARDED: variables }),
            Self::Gemini => {
                let withheld = variables.iter().filter(|name| is_withheld_by_gemini(name));
                let references: Value = withheld.map(|name| (name, reference_to(name))).collect();
                json!({ "command": program, "args": ["mcp"], "env": references })
            }
            _ => json!({ "command": program, "args": ["mcp"] }),
        };
        if let Some(home) = home {
            let key = if self == Self::Opencode { "environment" } else { "env" };
            entry[key][HOME_VARIABLE] = home.into();
        }
        entry
    }

    fn http_entry(self, url: &str, author: &str, token: Option<&str>) -> Value {
        let mut entry = match self {
            Self::ClaudeCode | Self::Vscode | Self::Gemini => json!({ "type": "http", "url": url }),
            Self::Opencode => json!({ "type": "remote", "url": url, "oauth": false }),
            _ => json!({ "url": url }),
        };
        let headers = if self == Self::Codex { "http_headers" } else { "headers" };
        // Clients differ in what they do with a header that is not plain ASCII.
        let is_plain = author.len() <= 100 && author.chars().all(|c| matches!(c, ' '..='~'));
        let caller = if is_plain { format!("{author} ({self})") } else { self.to_string() };
        entry[headers][AUTHOR_HEADER] = caller.into();
        if let Some(token) = token {
            entry[headers]["Authorization"] = format!("Bearer {token}").into();
        }
        entry
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn claude_desktop_s_package_is_preferred_unless_only_the_usual_file_exists() {
        let scratch = tempfile::tempdir().unwrap();
        let [home, xdg, native, packages] = ["a", "b", "c", "d"].map(|it| scratch.path().join(it));
        let (usual, packaged) = (native.join("Claude"), packages.join(DESKTOP_PACKAGE));
        let folders = Folders { home, xdg, native, packages: Some(packages) };
        let chosen = || Client::ClaudeDesktop.file(&folders).parent().unwrap().to_owned();
        assert_eq!(chosen(), usual);
        fs::create_dir_all(&packaged).unwrap();
        assert_eq!(chosen(), packaged);
        for folder in [usual, packaged] {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(DESKTOP_FILE), "{}").unwrap();
            assert_eq!(chosen(), folder);
        }
    }
}
