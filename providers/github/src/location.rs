//! The name of a repository, from any of the ways people write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use stash_engine::provider::{RemoteError, RemoteResult};
use url::Url;

/// `OWNER/REPO` in lower case, since GitHub ignores case. Both parts are safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Location {
    pub(crate) owner: String,
    pub(crate) name: String,
}

impl Location {
    /// The repository that a web or SSH address names, if it is on the server behind `api`.
    pub(crate) fn from_address(text: &str, api: &Url) -> Option<Self> {
        let url = match text.strip_prefix("git@") {
            Some(rest) => format!("ssh://{}", rest.replacen(':', "/", 1)),
            None if text.contains("://") => text.to_owned(),
            None => format!("https://{text}"),
        };
        let url = Url::parse(&url).ok()?;
        let (host, server) = (url.host_str()?, api.host_str()?);
        if host.trim_start_matches("www.") != server.trim_start_matches("api.") {
            return None;
        }
        // A longer path names a branch or a folder, and a stash is a whole repository.
        url.path().strip_prefix('/')?.parse().ok()
    }
}

impl FromStr for Location {
    type Err = RemoteError;

    fn from_str(text: &str) -> RemoteResult<Self> {
        // The text may be an address with a password in it, so the errors leave it out.
        match text.trim_end_matches('/').split_once('/') {
            Some((owner, name)) if is_name(owner) && !name.contains('/') => {
                Ok(Self { owner: owner.to_ascii_lowercase(), name: repository_name(name)? })
            }
            _ => Err(RemoteError::rejected(
                "A GitHub key has the form github:OWNER/REPO. For a repository on Enterprise \
                 Server, set github.api_url first",
            )),
        }
    }
}

/// Checks the part after the slash, and drops `.git`. GitHub would turn other characters into
/// hyphens and so create a repository that the key does not name.
pub(crate) fn repository_name(text: &str) -> RemoteResult<String> {
    let text = text.to_ascii_lowercase();
    let name = text.strip_suffix(".git").unwrap_or(&text);
    if is_name(name) && !name.ends_with(".git") {
        return Ok(name.to_owned());
    }
    Err(RemoteError::rejected(
        "A GitHub repository's name is 1 to 100 letters, digits, '.', '_' and '-'",
    ))
}

fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    !matches!(text, "" | "." | "..") && text.len() <= 100 && text.chars().all(allowed)
}

impl TryFrom<String> for Location {
    type Error = RemoteError;

    fn try_from(text: String) -> RemoteResult<Self> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}
