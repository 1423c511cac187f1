//! An agent's process, which cannot outlive the one that started it.
//!
//! Beside it runs a shell that does nothing but wait on a pipe from this process. However this one
//! ends, the pipe closes and the shell ends the agent. So no process id is ever stored, to be taken
//! later for one that has since gone to another program.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::present::shorten;

/// How much of the end of stderr is kept.
const MAX_STDERR: usize = 2 << 10;

/// Dropping it ends the agent.
pub(crate) struct Process {
    child: Child,
    guard: Child,
    stderr: JoinHandle<String>,
}

impl Process {
    /// Starts it in the first of the projects that still exists. When it is to end, it has `grace`
    /// seconds to do so by itself.
    pub(crate) fn start(mut command: Command, projects: &[String], grace: u8) -> io::Result<Self> {
        if let Some(project) = projects.iter().find(|project| Path::new(project).is_dir()) {
            command.current_dir(project);
        }
        command.stderr(Stdio::piped());
        let (mut child, guard) = spawn_guarded(command, grace)?;
        let stderr = tokio::spawn(last_line(child.stderr.take()));
        Ok(Self { child, guard, stderr })
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) fn pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin.take().zip(self.child.stdout.take())
    }

    /// Waits for it to end by itself, and says how it did, as in `ended (status): last words`.
    pub(crate) async fn exit(&mut self) -> String {
        let status = self.child.wait().await;
        // There the guard knows the agent by an id that is now free for another program.
        #[cfg(windows)]
        self.guard.start_kill().ok();
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        // What it started may still hold the pipe.
        match timeout(Duration::from_millis(250), &mut self.stderr).await {
            Ok(Ok(line)) if !line.is_empty() => format!("ended ({status}): {line}"),
            _ => format!("ended ({status})"),
        }
    }

    /// Ends it, and waits until it has gone.
    pub(crate) async fn stop(mut self) {
        drop(self.guard.stdin.take());
        if timeout(Duration::from_secs(5), self.child.wait()).await.is_err() {
            self.child.kill().await.ok();
        }
    }
}

/// The guard leads a process group and signals only that, which takes in the real program behind a
/// launcher such as npm's.
#[cfg(unix)]
fn spawn_guarded(mut command: Command, grace: u8) -> io::Result<(Child, Child)> {
    // The first pause is for an agent that ends its own commands once its input has closed.
    const SCRIPT: &str = "trap '' TERM HUP; read _; command -p sleep $0; \
        kill -TERM 0; command -p sleep 2; kill -KILL 0";
    let guard = quiet(Command::new("/bin/sh").args(["-c", SCRIPT, &grace.to_string()]))
        .process_group(0)
        .spawn()?;
    let group = guard.id().and_then(|id| id.try_into().ok()).ok_or(ErrorKind::Other)?;
    Ok((command.process_group(group).spawn()?, guard))
}

#[cfg(windows)]
fn spawn_guarded(mut command: Command, _grace: u8) -> io::Result<(Child, Child)> {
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
