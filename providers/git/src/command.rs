//! A git command with the user's credentials, but none of their settings that would change what is
//! written.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use stash_engine::provider::{RemoteError, RemoteResult};
use stash_git_runner::{Input, Limits, Output};
use tokio::process::Command;

/// How long a command that only works on this machine's disk may be silent.
pub(crate) const LOCAL_PATIENCE: Duration = Duration::from_secs(600);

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

const VARIABLES: [(&str, &str); 2] = [
    // Failures are told apart by their English messages.
    ("LC_ALL", "C"),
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

/// Left to itself, git maps whole packs into memory and compares large files on every core.
const MEMORY_SETTINGS: [&str; 7] = [
    "core.bigFileThreshold=8m",
    "core.deltaBaseCacheLimit=16m",
    "core.packedGitLimit=16m",
    "core.packedGitWindowSize=4m",
    "pack.deltaCacheSize=16m",
    "pack.threads=1",
    "pack.windowMemory=16m",
];

/// The option that has a repository on this machine served with [`MEMORY_SETTINGS`]. `service` is
/// `upload-pack` or `receive-pack`.
pub(crate) fn serve_locally(service: &str) -> String {
    format!("--{service}=git -c {} {service}", MEMORY_SETTINGS.join(" -c "))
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
        let settings = SETTINGS.iter().chain(&MEMORY_SETTINGS);
        command.envs(VARIABLES).args(settings.flat_map(|setting| ["-c", setting]));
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
    pub(crate) async fn run(
        self,
        input: Option<Input>,
        patience: Duration,
    ) -> RemoteResult<Output> {
        let limits = Limits { silence: patience, stdout: usize::MAX, stderr: MAX_STDERR };
        stash_git_runner::run(self.0, input, limits).await.map_err(|error| match error.kind() {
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
