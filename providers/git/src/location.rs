//! The address of a repository, in only those forms that git takes for nothing else.
//!
//! An address that is refused may hold a password, so no error here quotes a URL.

use std::path::Path;
use std::str::FromStr;

use stash_engine::provider::{RemoteError, RemoteResult, absolute_path};
use url::Url;

const MAX_BYTES: usize = 4096;

/// An address that holds no credential, and that is neither an option nor a remote helper's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// An absolute path.
    Local(String),
    /// A URL, or `[USER@]HOST:PATH`.
    Hosted(String),
}

impl Location {
    /// Also takes a relative path, and the `//HOST/PATH` that is left when `git://HOST/PATH` is
    /// typed as a whole key.
    pub(crate) fn from_answer(answer: &str) -> RemoteResult<Self> {
        if answer.starts_with("//") {
            format!("git:{answer}").parse()
        } else if is_path(answer) && !answer.is_empty() && !answer.starts_with('-') {
            absolute_path(answer, std::env::home_dir())?.parse()
        } else {
            answer.parse()
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        let (Self::Local(text) | Self::Hosted(text)) = self;
        text
    }
}

impl FromStr for Location {
    type Err = RemoteError;

    fn from_str(text: &str) -> RemoteResult<Self> {
        if text.len() > MAX_BYTES || text.contains(char::is_control) {
            return Err(malformed());
        }
        if is_path(text) {
            // Each process has its own working directory, so a relative key would name many places.
            let is_plain = Path::new(text).is_absolute() && !text.starts_with("//");
            return is_plain.then(|| Self::Local(text.to_owned())).ok_or_else(malformed);
        }
        let (scheme, (authority, path)) = match text.split_once("://") {
            Some(("file", _)) => return file_path(text).ok_or_else(malformed)?.parse(),
            Some((scheme, rest)) => (scheme, rest.split_once('/').unwrap_or((rest, ""))),
            None => ("ssh", split_after_host(text).ok_or_else(malformed)?),
        };
        let (user, address) = authority.rsplit_once('@').unzip();
        // A token can be a user name or a query, and a password with a slash spills into the path.
        let is_login = |user: &str| scheme == "ssh" && !user.contains(':');
        if !user.is_none_or(is_login) || path.contains(['@', '?']) {
            return Err(RemoteError::rejected(
                "A git key is stored and shown, so its URL may hold no password, token or query, \
                 and a user name only for ssh. Leave them out, and give them to a credential \
                 helper (see `git help credentials`) or use an ssh key",
            ));
        }
        let address = address.unwrap_or(authority);
        let (host, port) = split_after_host(address).unwrap_or((address, "0"));
        let is_sound = matches!(scheme, "ssh" | "https" | "http" | "git")
            && user.is_none_or(is_name)
            && (is_name(host) || is_ipv6(host))
            && port.parse::<u16>().is_ok()
            && !path.is_empty()
            && !path.starts_with(['-', ':'])
            && !path.contains('#');
        is_sound.then(|| Self::Hosted(text.to_owned())).ok_or_else(malformed)
    }
}

fn malformed() -> RemoteError {
    RemoteError::rejected(
        "A git key is git:https://HOST/PATH, git:ssh://[USER@]HOST[:PORT]/PATH, \
         git:[USER@]HOST:PATH or git:/PATH. Other transports are not used, and no part may start \
         with '-'",
    )
}

/// Git's own rule: anything else has a colon before its first slash.
fn is_path(text: &str) -> bool {
    Path::new(text).is_absolute() || !text.split('/').next().unwrap_or_default().contains(':')
}

fn file_path(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|_| !text.contains(['?', '#']))?;
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

/// Splits at the first colon that is not within an IPv6 address's brackets.
fn split_after_host(text: &str) -> Option<(&str, &str)> {
    let first = text.find(':')?;
    let colon = if text[..first].contains('[') { text.find("]:")? + 1 } else { first };
    Some((&text[..colon], &text[colon + 1..]))
}

/// A user or a host that neither ssh nor a shell in its `ProxyCommand` reads as more than that.
fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    !text.is_empty() && !text.starts_with('-') && text.chars().all(allowed)
}

fn is_ipv6(text: &str) -> bool {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner.is_some_and(|inner| inner.parse::<std::net::Ipv6Addr>().is_ok())
}
