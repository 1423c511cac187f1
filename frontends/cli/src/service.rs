//! Describes the daemon to the system's service manager, and gives that manager its orders.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::failure::{Failure, Result};
use crate::process::{HOME_VARIABLE, Launch, config_folder, user_folder};

const UNIT: &str = "stash.service";
const LABEL: &str = "stash.daemon";

/// How many seconds the daemon gets to finish its calls and push, before it is killed.
const LEAVING: u32 = 60;

#[derive(Clone, Copy)]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub(crate) fn of_system() -> Result<Self> {
        let unsupported = |system| Failure::new(format_args!("Stash has no service for {system}"));
        match env::consts::OS {
            "linux" => Ok(Self::Systemd),
            "macos" => Ok(Self::Launchd),
            "windows" => Err(unsupported("Windows")
                .hint("put a shortcut to `stash start` in the folder that shell:startup opens")),
            other => Err(unsupported(other).hint("run `stash start` from your login script")),
        }
    }

    /// Where the definition belongs.
    pub(crate) fn file(self) -> Result<PathBuf> {
        Ok(match self {
            Self::Systemd => config_folder()?.join("systemd/user").join(UNIT),
            Self::Launchd => user_folder()?.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    pub(crate) fn definition(self, launch: &Launch) -> String {
        let home = launch.home.clone().map(|home| (HOME_VARIABLE, home));
        // A service gets only the system's own folders, which may lack git or its helpers.
        let path = env::var_os("PATH").and_then(|path| search_path(&path));
        let variables: Vec<_> = home.into_iter().chain(path.map(|path| ("PATH", path))).collect();
        match self {
            Self::Systemd => unit(&launch.program, &variables),
            Self::Launchd => agent(&launch.program, &variables),
        }
    }

    /// Has it start at login.
    pub(crate) fn enable(self) -> Result {
        match self {
            Self::Systemd => {
                systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", UNIT]))
            }
            Self::Launchd => launchctl(&["enable", &format!("{}/{LABEL}", domain()?)]),
        }
    }

    /// Starts it now, from the definition in `file` and not an earlier one.
    pub(crate) fn start(self, file: &Path) -> Result {
        match self {
            Self::Systemd => systemctl(&["restart", UNIT]),
            Self::Launchd => {
                // This fails when there is no earlier one.
                let _ = self.disable();
                launchctl(&["bootstrap", &domain()?, &file.to_string_lossy()])
            }
        }
    }

    /// Stops it, and has the manager forget it.
    pub(crate) fn disable(self) -> Result {
        match self {
            Self::Systemd => systemctl(&["disable", "--now", UNIT]),
            Self::Launchd => launchctl(&["bootout", &format!("{}/{LABEL}", domain()?)]),
        }
    }
}

/// `path` without the folders that depend on the working directory or that a definition cannot hold.
fn search_path(path: &OsStr) -> Option<String> {
    let is_text = |folder: &Path| folder.to_str().is_some_and(|it| !it.contains(char::is_control));
    let folders = env::split_paths(path).filter(|folder| folder.has_root() && is_text(folder));
    env::join_paths(folders).ok()?.into_string().ok().filter(|path| !path.is_empty())
}

fn unit(program: &str, variables: &[(&str, String)]) -> String {
    // systemd takes these in an argument but not in the program's own path.
    let command = match program.contains(|c: char| c.is_control() || "\"'\\$".contains(c)) {
        true => {
            format!(r#"/bin/sh -c 'exec "$$0" "$$@"' {}"#, unit_word(&program.replace('$', "$$")))
        }
        false => unit_word(program),
    };
    let variable = |(name, value): &(&str, String)| {
        format!("Environment={}\n", unit_word(&format!("{name}={value}")))
    };
    let environment: String = variables.iter().map(variable).collect();
    format!(
        "[Unit]
Description=Stash daemon

[Service]
ExecStart={command} start --foreground
{environment}Restart=on-failure
RestartSec=10
TimeoutStopSec={LEAVING}

[Install]
WantedBy=default.target
"
    )
}

fn unit_word(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '%' => "%%".to_owned(),
        c if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn agent(program: &str, variables: &[(&str, String)]) -> String {
    let string = |text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!("<string>{text}</string>")
    };
    let variable = |(name, value): &(&str, String)| format!("<key>{name}</key>{}", string(value));
    let environment: String = variables.iter().map(variable).collect();
    let arguments = [program, "start", "--foreground"].map(string).concat();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{arguments}</array>
  <key>EnvironmentVariables</key><dict>{environment}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>{LEAVING}</integer>
</dict>
</plist>
"#
    )
}

fn systemctl(arguments: &[&str]) -> Result {
    run("systemctl", &[&["--user"], arguments].concat()).map(drop)
}

fn launchctl(arguments: &[&str]) -> Result {
    run("launchctl", arguments).map(drop)
}

/// launchd's name for this user's login session.
fn domain() -> Result<String> {
    Ok(format!("gui/{}", run("id", &["-u"])?))
}

fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    let reason = match Command::new(program).args(arguments).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(text(&output.stdout)),
        Ok(output) if output.stderr.is_empty() => output.status.to_string(),
        Ok(output) => text(&output.stderr),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(format_args!("`{program} {}` failed: {reason}", arguments.join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(home: &str) -> [(&'static str, String); 2] {
        [(HOME_VARIABLE, home.to_owned()), ("PATH", "/opt/bin".to_owned())]
    }

    #[cfg(unix)]
    #[test]
    fn the_path_keeps_only_absolute_folders() {
        assert_eq!(search_path("/opt/bin::.:bin:/a\nb:/bin".as_ref()).unwrap(), "/opt/bin:/bin");
        assert_eq!(search_path(".".as_ref()), None);
    }

    #[test]
    fn a_unit_keeps_paths_as_text() {
        let plain = unit("/my bin/100%/stash", &variables("/a \"b\"\\%h$c\nUser=root"));
        assert!(
            plain.contains("\nExecStart=\"/my bin/100%%/stash\" start --foreground\n"),
            "{plain}"
        );
        assert!(
            plain.contains(r#"Environment="STASH_HOME=/a \"b\"\\%%h$c\x0aUser=root""#),
            "{plain}"
        );
        let odd = unit("/o'neil/$bin/stash", &[]);
        let command = r#"ExecStart=/bin/sh -c 'exec "$$0" "$$@"' "/o'neil/$$bin/stash" start"#;
        assert!(odd.contains(command), "{odd}");
    }

    #[test]
    fn an_agent_keeps_paths_as_text() {
        let agent = agent("/R&D/stash", &variables("/a </string>"));
        assert!(agent.contains("<key>PATH</key><string>/opt/bin</string></dict>"), "{agent}");
        assert!(agent.contains("<array><string>/R&amp;D/stash</string><string>start<"), "{agent}");
        assert!(agent.contains("STASH_HOME</key><string>/a &lt;/string&gt;</string>"), "{agent}");
    }
}
