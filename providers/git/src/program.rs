//! Runs the user's `git` with their credentials, but with no way to ask them anything, and with
//! none of their settings that would change what is written.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use stash_engine::provider::{RemoteError, RemoteResult};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

/// How long a command that only works on this machine's disk may be silent.
pub(crate) const LOCAL_PATIENCE: Duration = Duration::from_secs(600);

/// A shared ssh connection or a credential cache outlives git and keeps its stderr open.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// How much of the end of stderr is kept.
const MAX_STDERR: usize = 16 << 10;

/// How the names start of the variables that say how to reach a server. Git's other variables say
/// where a repository is or how to write to it, and are set in hooks, for one.
const INHERITED: [&str; 7] = [
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_PROXY_",
    "GIT_HTTP_",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_ALLOW_",
];

const VARIABLES: [(&str, &str); 7] = [
    // Failures are told apart by their English messages.
    ("LC_ALL", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Empty, which also keeps git from `core.askPass` and `SSH_ASKPASS`.
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    // Whatever ssh would ask goes to a program that declines.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_DEFAULT_HASH", "sha1"),
];

/// Git does not pass these on to a repository that it serves from a path, so that one's hooks run.
const SETTINGS: [&str; 13] = [
    "core.hooksPath=/dev/null",
    "core.ignoreCase=false",
    "core.logAllRefUpdates=false",
    "core.precomposeUnicode=false",
    // Nothing is ever checked out, and on Windows git would not commit a name such as `why?.md`.
    "core.protectNTFS=false",
    "credential.interactive=false",
    "protocol.ext.allow=never",
    "push.negotiate=false",
    "push.pushOption=",
    "repack.writeBitmaps=false",
    // A pack appears whole or not at all, and reports progress while it arrives.
    "fastimport.unpackLimit=0",
    "fetch.unpackLimit=1",
    "fetch.writeCommitGraph=false",
];

/// A console that nobody sees, so that none is asked on and none opens for the daemon.
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// What a command left when it ended by itself.
pub(crate) struct Output {
    pub(crate) succeeded: bool,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

/// One run of git.
pub(crate) struct Git(Command);

impl Git {
    /// A command outside any repository.
    pub(crate) fn new() -> Self {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy().to_ascii_uppercase();
            if text.starts_with("GIT_") && !INHERITED.iter().any(|kept| text.starts_with(kept)) {
                command.env_remove(name);
            }
        }
        command.envs(VARIABLES).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(windows)]
        command.creation_flags(CREATE_NO_WINDOW);
        Self(command)
    }

    /// A command in the bare repository at `path`.
    pub(crate) fn within(path: &std::path::Path) -> Self {
        Self::new().args(["--git-dir"]).args([path]).args(["--bare"])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    /// Runs it to its end, or until it has said nothing for `patience`. Dropping the future stops
    /// git and whatever git has started.
    pub(crate) async fn run(self, input: &[u8], patience: Duration) -> RemoteResult<Output> {
        let outcome = async { Running::start(self.0)?.finish(input, patience).await };
        outcome.await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => RemoteError::rejected(
                "A git: remote needs the git program. Install git 2.32 or later, on the PATH",
            ),
            io::ErrorKind::TimedOut => RemoteError::network(format!(
                "git was stopped after {} s of silence. If the server is only slow, raise \
                 git.timeout_secs",
                patience.as_secs()
            )),
            _ => RemoteError::network(format!("Cannot run git: {error}")),
        })
    }
}

struct Running(Box<dyn ChildWrapper>);

impl Running {
    fn start(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        // A session of its own has no terminal that a credential helper could ask on.
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        command.spawn().map(Self)
    }

    async fn finish(mut self, input: &[u8], patience: Duration) -> io::Result<Output> {
        let pipes = (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take());
        let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // If git stops reading, its status says why.
        let mut feed = std::pin::pin!(async move { stdin.write_all(input).await.ok() });
        let (mut printed, mut said) = (Vec::new(), Vec::new());
        let (mut is_feeding, mut is_printing, mut is_saying) = (true, true, true);
        let status = loop {
            tokio::select! {
                _ = &mut feed, if is_feeding => is_feeding = false,
                count = stdout.read_buf(&mut printed), if is_printing => is_printing = count? > 0,
                count = stderr.read_buf(&mut said), if is_saying => {
                    is_saying = count? > 0;
                    said.drain(..said.len().saturating_sub(MAX_STDERR));
                }
                status = self.0.inner_mut().wait(), if !is_printing => break status?,
                () = sleep(patience) => return Err(io::ErrorKind::TimedOut.into()),
            }
        };
        if !status.success() {
            timeout(LAST_WORDS, stderr.read_to_end(&mut said)).await.ok();
        }
        let stderr = String::from_utf8_lossy(&said).into_owned();
        Ok(Output { succeeded: status.success(), stdout: printed, stderr })
    }

    /// On SIGTERM git removes its lock files. One left in a local remote would block pushes.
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
