//! Git commands in a project, with the user's settings, and their failures made fit for a phone.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use stash_git_runner::Limits;
use stash_relay::RefusalKind::Failed;
use tokio::process::Command;
use tokio::time::timeout;

use crate::Answer;

/// How long one run may take, and one that waits for the user's hooks or for the network.
const PATIENCE: Duration = Duration::from_secs(50);
const LONG_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// The most bytes that are kept of stdout, and of stderr.
const MAX_OUTPUT: usize = 32 << 20;
const MAX_COMPLAINT: usize = 2 << 10;

/// These would point git at another repository, or change what a path means.
const REMOVED: [&str; 8] = [
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

#[derive(Clone, Copy)]
pub(super) struct Git<'a> {
    pub(super) project: &'a Path,
    /// In place of the repository's own.
    pub(super) index: Option<&'a Path>,
}

/// What git printed if it succeeded, or else its complaint.
type Ending = Result<Vec<u8>, String>;

impl Git<'_> {
    pub(super) async fn bytes(self, args: &[&str]) -> Answer<Vec<u8>> {
        self.run(args).await?.map_err(|complaint| Failed.because(complaint))
    }

    pub(super) async fn line(self, args: &[&str]) -> Answer<String> {
        self.bytes(args).await.map(|printed| line(&printed))
    }

    /// For a question that git answers "none" by failing or by printing nothing.
    pub(super) async fn maybe(self, args: &[&str]) -> Answer<Option<String>> {
        Ok(self.run(args).await?.ok().map(|printed| line(&printed)).filter(|it| !it.is_empty()))
    }

    pub(super) async fn run(self, args: &[&str]) -> Answer<Ending> {
        self.run_with(args, None, PATIENCE).await
    }

    pub(super) async fn run_long(self, args: &[&str]) -> Answer<Ending> {
        self.run_with(args, None, LONG_PATIENCE).await
    }

    /// The lines that git prints, given these to read.
    pub(super) async fn lines(self, args: &[&str], input: String) -> Answer<Vec<String>> {
        let printed = self.run_with(args, Some(input), PATIENCE).await?;
        Ok(line(&printed.map_err(|it| Failed.because(it))?).lines().map(str::to_owned).collect())
    }

    async fn run_with(
        self,
        args: &[&str],
        input: Option<String>,
        patience: Duration,
    ) -> Answer<Ending> {
        let mut command = Command::new("git");
        for name in REMOVED {
            command.env_remove(name);
        }
        command.envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
        // A replacement would show one object in a review, while a push sends another.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        // Some of what it says is recognised by its words.
        command.env("LANGUAGE", "en");
        command.arg("-C").arg(self.project).args(args);
        // The whole run has a deadline, so silence needs none.
        let limits = Limits { silence: Duration::MAX, stdout: MAX_OUTPUT, stderr: MAX_OUTPUT };
        let input = input.map(|text| stream::iter([text.into_bytes()]).boxed());
        match timeout(patience, stash_git_runner::run(command, input, limits)).await {
            Ok(Ok(output)) if output.status.success() => Ok(Ok(output.stdout)),
            // A `pre-push` hook prints to git's own stdout.
            Ok(Ok(output)) => Ok(Err(complaint(
                &format!("{}\n{}", line(&output.stdout), output.stderr),
                output.status,
            ))),
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
                Err(Failed.because("The daemon cannot find git on its PATH"))
            }
            Ok(Err(error)) => Err(Failed.because(format!("Cannot run git: {error}"))),
            Err(_) => Err(Failed.because(format!("git was stopped after {patience:?}"))),
        }
    }
}

fn line(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).trim_end_matches(['\r', '\n']).to_owned()
}

/// The end of what git said, without the advice and colours that are for a terminal.
fn complaint(said: &str, status: std::process::ExitStatus) -> String {
    let said = anstream::adapter::strip_str(said).to_string();
    let lines: Vec<_> = said.lines().filter(|line| !line.starts_with("hint:")).collect();
    let said = without_credentials(lines.join("\n").trim());
    match &said[said.floor_char_boundary(said.len().saturating_sub(MAX_COMPLAINT))..] {
        "" => format!("git failed ({status})"),
        end => end.to_owned(),
    }
}

/// Takes the user name and password out of every URL.
pub(super) fn without_credentials(text: &str) -> String {
    fn host_onwards(rest: &str) -> &str {
        let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
        authority.rfind('@').map_or(rest, |at| &rest[at + 1..])
    }
    let mut pieces = text.split("://");
    let first = pieces.next();
    first.into_iter().chain(pieces.map(host_onwards)).collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_in_a_url_is_not_repeated() {
        let said = "ada@desk: cannot reach 'https://ada:s3@me@git.example/a@b'";
        let shown = "ada@desk: cannot reach 'https://git.example/a@b'";
        assert_eq!(super::without_credentials(said), shown);
    }
}
