//! Classifies what git said when it failed, and makes it fit to show.

use stash_engine::provider::RemoteErrorKind::{
    Auth, Corrupt, LostRace, Network, NotFound, RateLimited, Rejected,
};
use stash_engine::provider::{RemoteError, RemoteErrorKind};

const MAX_LINES: usize = 8;
const MAX_CHARS: usize = 600;

const NO_PROMPTS: &str = "Stash never asks for a password. Make `git ls-remote URL` work without \
                          a prompt or an askpass program, with a credential helper or a key in \
                          ssh-agent, for an account that may push";

/// Each class with its remedy and its signs, in lower case. The first to show a sign is the one.
const CLASSES: [(RemoteErrorKind, &str, &[&str]); 8] = [
    (
        Rejected,
        "Changes stay pending until you may push to the default branch",
        &["protected branch", "branch is protected", "repository rule"],
    ),
    (Rejected, "Use a bare repository", &["branch is currently checked out"]),
    (Auth, "Connect once with ssh to check the host's key", &["host key verification failed"]),
    (
        Auth,
        NO_PROMPTS,
        &[
            "authentication fail",
            "could not read username",
            "could not read password",
            "unable to get password",
            "permission denied",
            "denied to",
            "not allowed to push",
            "not allowed to upload",
            "returned error: 401",
            "returned error: 403",
            "service not enabled",
            "dubious ownership",
            "insufficient permission",
            "unable to create temporary object directory",
            "read only",
            "read-only",
        ],
    ),
    (RateLimited(None), "Stash will try again", &["returned error: 429"]),
    (
        Rejected,
        "Changes stay pending until that is mended",
        &[
            "hook declined",
            "command not found",
            "upload-pack: not found",
            "cannot run",
            "certificate",
            "hash algorithm",
            "no space left",
            "exceeds maximum",
            "returned error: 413",
            "' not allowed",
            "unknown option",
        ],
    ),
    (
        NotFound,
        "Check the address, and that your account can see the repository",
        &[
            "does not appear to be a git repository",
            "' not found",
            "repository not found",
            "cannot find repository",
            "could not be found",
            "does not exist",
            "no such repository",
            "not exported",
        ],
    ),
    (
        Corrupt,
        "If this goes on, run `git fsck` on the server",
        &[
            "bad object",
            "bad tree",
            "corrupt",
            "inflate:",
            "packed object",
            "unresolved delta",
            "did not send all necessary objects",
            "unable to read",
            "cannot lock ref",
            "not a git repository",
        ],
    ),
];

/// Signs that another push holds the branch or has just moved it. The last is Azure DevOps' code.
const RACE: [&str; 6] = [
    ".lock': file exists",
    "but expected",
    "already exists",
    "incorrect old value",
    "fetch first",
    "tf401028",
];

/// The error for a command that talked to `url` and said `said`.
pub(crate) fn classify(url: &str, said: &str) -> RemoteError {
    let (kind, remedy) = class(url, said).unwrap_or((Network, "Check the connection"));
    report(kind, url, said, remedy)
}

/// The error for a push that the server heard out and refused.
pub(crate) fn refusal(url: &str, said: &str) -> RemoteError {
    let (kind, remedy) = match class(url, said) {
        Some(class @ (Auth | Rejected, _)) => class,
        _ if shows(url, said, &RACE) => (LostRace, "Another push holds the branch"),
        _ => (Rejected, "Changes stay pending until the server takes them"),
    };
    report(kind, url, said, remedy)
}

fn report(kind: RemoteErrorKind, url: &str, said: &str, remedy: &str) -> RemoteError {
    RemoteError::new(kind, format!("git failed on {url}: {}. {remedy}", quote(said)))
}

fn class(url: &str, said: &str) -> Option<(RemoteErrorKind, &'static str)> {
    let found = CLASSES.iter().find(|(_, _, signs)| shows(url, said, signs));
    found.map(|&(kind, remedy, _)| (kind, remedy))
}

/// The repository's own name, which git repeats, is no sign of anything.
fn shows(url: &str, said: &str, signs: &[&str]) -> bool {
    let name = url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(url);
    let said = said.replace(url, "").replace(&format!("/{name}"), "").to_lowercase();
    signs.iter().any(|sign| said.contains(sign))
}

/// Git's last words on one line, without its progress and advice, a server's control characters,
/// or a credential that `url.*.insteadOf` put into an address.
pub(crate) fn quote(said: &str) -> String {
    const NOISE: [&str; 6] = [
        "hint:",
        "Enumerating ",
        "Delta compression",
        "Total ",
        "Please make sure",
        "and the repo",
    ];
    let lines = said.split(['\n', '\r']).map(|line| line.trim_start_matches("remote:").trim());
    let is_noise = |line: &str| {
        !line.contains(char::is_alphanumeric)
            || line.contains("% (")
            || NOISE.iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = lines.filter(|line| !is_noise(line)).collect();
    let lines = lines[lines.len().saturating_sub(MAX_LINES)..].iter().map(|line| {
        let words = line.trim_end_matches('.').split_whitespace();
        words.map(without_credential).collect::<Vec<_>>().join(" ")
    });
    let text = lines.collect::<Vec<_>>().join("; ");
    text.chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect()
}

fn without_credential(word: &str) -> String {
    let parts =
        word.split_once("://").and_then(|(start, rest)| Some((start, rest.rsplit_once('@')?)));
    parts.map_or_else(|| word.to_owned(), |(start, (_, end))| format!("{start}://{end}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://host.invalid/ada/corrupt-certificate.git";

    #[test]
    fn what_hosts_say_is_classified() {
        for (said, kind) in [
            ("git@host: Permission denied (publickey).", Auth),
            ("Host key verification failed.", Auth),
            ("remote: You are not allowed to push code to this project.", Auth),
            ("ERROR: Repository not found.", NotFound),
            ("The requested URL returned error: 429", RateLimited(None)),
            ("The requested URL returned error: 502", Network),
            ("SSL certificate problem: self-signed certificate", Rejected),
            ("bash: git-upload-pack: command not found", Rejected),
            (&format!("fatal: unable to access '{URL}/': Could not resolve host"), Network),
        ] {
            assert_eq!(classify(URL, said).kind(), kind, "{said}");
        }
    }

    #[test]
    fn a_refused_push_is_a_race_only_if_another_push_is_why() {
        for (said, kind) in [
            ("GitLab: You are not allowed to push code to protected branches", Rejected),
            ("cannot lock ref 'refs/heads/main': is at 1 but expected 2", LostRace),
            ("cannot lock ref: Unable to create 'main.lock': File exists.", LostRace),
            ("cannot lock ref: Unable to create 'main.lock': Permission denied", Auth),
            ("that tag already exists (pre-receive hook declined)", Rejected),
            ("[remote rejected] (TF401028: The reference has already been updated)", LostRace),
            ("prohibited by Gerrit", Rejected),
        ] {
            assert_eq!(refusal(URL, said).kind(), kind, "{said}");
        }
    }

    #[test]
    fn a_quote_has_no_credential_progress_or_control_character() {
        let said = "Writing objects:  50% (1/2)\rremote: \x1b[2Jno\nhint: pull\n\
                    fatal: could not read Password for 'https://s3cr@t@host.invalid'.\n";
        assert_eq!(quote(said), "[2Jno; fatal: could not read Password for 'https://host.invalid'");
    }
}
