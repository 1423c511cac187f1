//! An OpenCode of the link's own, which cannot outlive the process that started it.
//!
//! Beside it runs a shell that does nothing but wait on a pipe from this process. However this one
//! ends, the pipe closes and the shell ends OpenCode. So no process id is ever stored, to be taken
//! later for one that has since gone to another program.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::api::USER;
use super::present::shorten;
use crate::random_text;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// How much of the end of stderr is kept.
const MAX_STDERR: usize = 2 << 10;

/// Dropping it ends OpenCode.
pub(super) struct Process {
    child: Child,
    guard: Child,
    stderr: JoinHandle<String>,
    pub(super) port: u16,
    pub(super) password: String,
}

impl Process {
    /// Starts `opencode serve` on loopback, in the first of the projects that still exists.
    pub(super) fn start(program: &str, projects: &[String]) -> Result<Self, String> {
        let config = asking(std::env::var(CONFIG).ok().as_deref())?;
        let start = || {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            let password = random_text()?;
            let mut command = Command::new(program);
            command.args(["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()]);
            command
                .env("OPENCODE_SERVER_USERNAME", USER)
                .env("OPENCODE_SERVER_PASSWORD", &password);
            command.env(CONFIG, config);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
            if let Some(project) = projects.iter().find(|project| Path::new(project).is_dir()) {
                command.current_dir(project);
            }
            let (mut child, guard) = spawn_guarded(command)?;
            let stderr = tokio::spawn(last_line(child.stderr.take()));
            io::Result::Ok(Self { child, guard, stderr, port, password })
        };
        start().map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!(
                "Cannot find {program}; install OpenCode, or set remote.opencode to its full path"
            ),
            _ => format!("Cannot start {program}: {error}"),
        })
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Waits for it to end by itself, and says how it did.
    pub(super) async fn exit(&mut self) -> String {
        let status = self.child.wait().await;
        // There the guard knows OpenCode by an id that is now free for another program.
        #[cfg(windows)]
        self.guard.start_kill().ok();
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        // What it started may still hold the pipe.
        match timeout(Duration::from_millis(250), &mut self.stderr).await {
            Ok(Ok(line)) if !line.is_empty() => {
                format!("OpenCode ended ({status}): {}", line.replace(&self.password, "…"))
            }
            _ => format!("OpenCode ended ({status})"),
        }
    }

    /// Ends it, and waits until it has gone.
    pub(super) async fn stop(mut self) {
        drop(self.guard.stdin.take());
        if timeout(Duration::from_secs(5), self.child.wait()).await.is_err() {
            self.child.kill().await.ok();
        }
    }
}

/// The guard leads a process group and signals only that, which takes in the real program behind a
/// launcher such as npm's.
#[cfg(unix)]
fn spawn_guarded(mut command: Command) -> io::Result<(Child, Child)> {
    const SCRIPT: &str = "trap '' TERM HUP; read _; kill -TERM 0; command -p sleep 2; kill -KILL 0";
    let guard = quiet(Command::new("/bin/sh").args(["-c", SCRIPT])).process_group(0).spawn()?;
    let group = guard.id().and_then(|id| id.try_into().ok()).ok_or(ErrorKind::Other)?;
    Ok((command.process_group(group).spawn()?, guard))
}

#[cfg(windows)]
fn spawn_guarded(mut command: Command) -> io::Result<(Child, Child)> {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    let mut child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
    let script = format!("set /p _= & taskkill /T /F /PID {}", child.id().ok_or(ErrorKind::Other)?);
    let mut guard = Command::new("cmd");
    quiet(&mut guard).args(["/D", "/C"]).raw_arg(script).creation_flags(CREATE_NO_WINDOW);
    let guard = guard.spawn().inspect_err(|_| drop(child.start_kill()))?;
    Ok((child, guard))
}

fn quiet(guard: &mut Command) -> &mut Command {
    guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null())
}

async fn last_line(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let mut said = Vec::new();
    while stderr.read_buf(&mut said).await.is_ok_and(|count| count > 0) {
        said.drain(..said.len().saturating_sub(MAX_STDERR));
    }
    let said = String::from_utf8_lossy(&said);
    shorten(said.trim().lines().last().unwrap_or_default(), 300)
}

/// The `inherited` settings, with rules to ask before any command or edit. Rules for the whole
/// process are the only ones that reach the subagents of OpenCode 1.
fn asking(inherited: Option<&str>) -> Result<String, String> {
    let inherited = inherited.filter(|text| !text.trim().is_empty()).unwrap_or("{}");
    let mut config: Map<String, Value> =
        serde_json::from_str(inherited).map_err(|_| format!("{CONFIG} is not a JSON object"))?;
    let mut rules = match config.remove("permission") {
        Some(Value::Object(rules)) => rules,
        Some(for_all) => Map::from_iter([("*".to_owned(), for_all)]),
        None => Map::new(),
    };
    for tool in ["bash", "edit"] {
        // The last rule that matches is the one that counts.
        let is_denied = rules.shift_remove(tool).is_some_and(|rule| rule == "deny");
        rules.insert(tool.to_owned(), if is_denied { "deny" } else { "ask" }.into());
    }
    config.insert("permission".to_owned(), rules.into());
    Ok(Value::from(config).to_string())
}

#[cfg(test)]
mod tests {
    use super::asking;

    #[test]
    fn inherited_settings_are_kept_but_cannot_spare_the_asking() {
        let inherited = r#"{"model":"m","permission":{"bash":"allow","edit":"deny","*":"allow"}}"#;
        let merged = r#"{"model":"m","permission":{"*":"allow","bash":"ask","edit":"deny"}}"#;
        assert_eq!(asking(Some(inherited)).unwrap(), merged);
        assert_eq!(asking(Some("[]")).unwrap_err(), "OPENCODE_CONFIG_CONTENT is not a JSON object");
    }
}
