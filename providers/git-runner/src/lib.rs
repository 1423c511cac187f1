//! Runs the user's `git` with no way to ask them anything, and stops it when nobody waits for it.
//!
//! This crate exists to serve `stash-provider-git` and `stash-link`, and its API may change in any
//! release.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::time::{sleep, timeout};

/// A shared ssh connection or a credential cache outlives git and keeps its stderr open.
const LAST_WORDS: Duration = Duration::from_millis(250);

const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    // Empty, which also keeps git from `core.askPass` and `SSH_ASKPASS`.
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    // Whatever ssh would ask goes to a program that declines.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// A console that nobody sees, so that none is asked on and none opens for the daemon.
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// What git is to read, in pieces. Each is asked for once git has taken the one before.
pub type Input = BoxStream<'static, Vec<u8>>;

/// What one run may cost.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long git may go without printing anything or taking a piece of its input.
    pub silence: Duration,
    /// How many bytes are kept of the start of stdout.
    pub stdout: usize,
    /// How many bytes are kept of the end of stderr.
    pub stderr: usize,
}

/// What git left when it ended by itself.
#[derive(Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: Vec<u8>,
    /// What it said about its work. The end may be missing if it succeeded.
    pub stderr: String,
}

/// Runs a `git` command to its end. Dropping the future stops git and whatever git has started.
///
/// It fails with `NotFound` if there is no git, and with `TimedOut` after too long a silence.
pub async fn run(command: Command, input: Option<Input>, limits: Limits) -> io::Result<Output> {
    Running::start(command, input.is_some())?.finish(input, limits).await
}

struct Running(Box<dyn ChildWrapper>);

impl Running {
    fn start(mut command: Command, has_input: bool) -> io::Result<Self> {
        command.stdin(if has_input { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).envs(UNATTENDED);
        #[cfg(windows)]
        command.creation_flags(CREATE_NO_WINDOW);
        let mut command = CommandWrap::from(command);
        // A session of its own has no terminal that a credential helper could ask on.
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        command.spawn().map(Self)
    }

    async fn finish(mut self, input: Option<Input>, limits: Limits) -> io::Result<Output> {
        let (Some(mut stdout), Some(mut stderr)) = (self.0.stdout().take(), self.0.stderr().take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let mut feed = feed(input.zip(self.0.stdin().take()));
        let (mut printed, mut said) = (Vec::new(), Vec::new());
        let (mut is_feeding, mut is_printing, mut is_saying) = (true, true, true);
        let status = loop {
            tokio::select! {
                piece = feed.next(), if is_feeding => is_feeding = piece.is_some(),
                count = stdout.read_buf(&mut printed), if is_printing => {
                    is_printing = count? > 0;
                    printed.truncate(limits.stdout);
                }
                count = stderr.read_buf(&mut said), if is_saying => {
                    is_saying = count? > 0;
                    said.drain(..said.len().saturating_sub(limits.stderr));
                }
                status = self.0.inner_mut().wait(), if !is_printing => break status?,
                () = sleep(limits.silence) => return Err(io::ErrorKind::TimedOut.into()),
            }
        };
        if !status.success() {
            timeout(LAST_WORDS, stderr.read_to_end(&mut said)).await.ok();
        }
        Ok(Output { status, stdout: printed, stderr: String::from_utf8_lossy(&said).into_owned() })
    }

    /// On SIGTERM git removes its lock files. One left behind would block later commands.
    #[cfg(unix)]
    fn stop(&mut self, _id: u32) {
        const SIGTERM: i32 = 15;
        self.0.signal(SIGTERM).ok();
    }

    /// The `git` on the `PATH` only launches the real one, so the whole tree must go.
    #[cfg(windows)]
    fn stop(&mut self, id: u32) {
        use std::os::windows::process::CommandExt;

        let mut kill = std::process::Command::new("taskkill");
        kill.args(["/F", "/T", "/PID", &id.to_string()]).creation_flags(CREATE_NO_WINDOW);
        kill.output().ok();
        self.0.start_kill().ok();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A process that has been waited for has no id, and its old one may be another's.
        if let Some(id) = self.0.id() {
            self.stop(id);
        }
    }
}

/// Yields after each piece is written, and closes the pipe at the end. If git stops reading, its
/// status says why.
fn feed(ends: Option<(Input, ChildStdin)>) -> BoxStream<'static, ()> {
    let write_next = |ends: Option<(Input, ChildStdin)>| async move {
        let (mut input, mut stdin) = ends?;
        stdin.write_all(&input.next().await?).await.ok()?;
        Some(((), Some((input, stdin))))
    };
    stream::unfold(ends, write_next).boxed()
}
