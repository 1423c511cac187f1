//! Classifies GitHub's refusals, whose status alone says little: a 403 may be a rate limit, a 409
//! an empty repository or a secret, and a 200 any of them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::StatusCode;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::Deserialize;
use stash_engine::provider::RemoteError;

use super::Reply;

/// The pause that GitHub asks for when it names none.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
/// Every limit is over an hour at most, so a longer pause comes from a wrong clock.
const LONGEST_PAUSE: Duration = Duration::from_secs(3660);
const MAX_QUOTED_CHARS: usize = 300;

/// A reply that says no.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    /// The `type` of a GraphQL error.
    kind: String,
    /// What GitHub said, on one printable line.
    said: String,
    /// The pause that the headers ask for.
    pause: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    message: String,
    errors: Vec<serde_json::Value>,
}

impl Refusal {
    pub(super) fn read(reply: &Reply, now: SystemTime, token: Option<&str>) -> Self {
        let body: Body = reply.json().unwrap_or_default();
        let kind = body.errors.iter().find_map(|error| error["type"].as_str()).unwrap_or_default();
        let details = body.errors.iter().filter_map(|e| e["message"].as_str().or(e.as_str()));
        let said = details.fold(body.message, |said, detail| format!("{said} {detail}"));
        let said = token.map_or_else(|| said.clone(), |token| said.replace(token, "[token]"));
        let words: Vec<_> = said.split(|c: char| c.is_control() || c.is_whitespace()).collect();
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        Self {
            status: reply.status,
            kind: kind.to_owned(),
            said: words.join(" ").chars().take(MAX_QUOTED_CHARS).collect(),
            pause: pause(reply, now),
        }
    }

    /// Whether the repository, or the thing asked of it, is missing or hidden from the token.
    pub(crate) fn is_not_found(&self) -> bool {
        self.status == StatusCode::NOT_FOUND || self.kind == "NOT_FOUND"
    }

    pub(crate) fn is_empty_repository(&self) -> bool {
        self.status == StatusCode::CONFLICT && self.says("repository is empty")
    }

    /// Whether a branch was not where a write expected it.
    pub(crate) fn is_stale(&self) -> bool {
        let phrases = ["not a fast forward", "reference cannot be updated"];
        self.kind == "STALE_DATA" || phrases.iter().any(|phrase| self.says(phrase))
    }

    pub(crate) fn says(&self, phrase: &str) -> bool {
        self.said.to_ascii_lowercase().contains(phrase)
    }

    /// The error to show for a request about `subject`, which is usually a repository's name.
    pub(crate) fn into_error(self, subject: &str) -> RemoteError {
        let (status, said) = (self.status.as_u16(), &self.said);
        let forbidden = status == 403 || matches!(&*self.kind, "FORBIDDEN" | "INSUFFICIENT_SCOPES");
        let limited = self.pause.is_some() || self.says("rate limit") || self.says("too quickly");
        // GraphQL may report a secondary limit with status 200, as an error of any type.
        let may_be_limit = forbidden || self.status.is_success();

        if status == 429 || self.kind.starts_with("RATE_LIMIT") || may_be_limit && limited {
            let pause = self.pause.unwrap_or(DEFAULT_PAUSE);
            let message = format!(
                "GitHub's rate limit was reached. Syncing resumes after {} s",
                pause.as_secs()
            );
            RemoteError::rate_limited(Some(pause), message)
        } else if self.is_stale() {
            RemoteError::lost_race()
        } else if status == 401 {
            RemoteError::auth(
                "GitHub does not accept the token: it is wrong, expired or revoked. \
                 Run `stash auth github` with a new one",
            )
        } else if self.says("saml enforcement") {
            RemoteError::auth(format!(
                "The organisation of {subject} requires single sign-on. Authorise the token for \
                 it, with Configure SSO in GitHub's list of your tokens. GitHub said: {said}"
            ))
        } else if self.says("secret detected") || self.says("contain secrets") {
            RemoteError::rejected(format!(
                "GitHub blocked the push to {subject} because a file holds a secret. Revoke the \
                 secret and delete the file, or allow it in the repository's security settings. \
                 GitHub said: {said}"
            ))
        } else if self.says("protected") || self.says("rule violation") || self.says("pull request")
        {
            RemoteError::rejected(format!(
                "The default branch of {subject} is protected. Let the token's owner push to it, \
                 in the repository's branch rules. GitHub said: {said}"
            ))
        } else if forbidden {
            RemoteError::auth(format!(
                "The GitHub token may not do this to {subject}. {WRITE_ACCESS}. GitHub said: {said}"
            ))
        } else if self.is_not_found() {
            RemoteError::not_found(format!(
                "GitHub has no repository {subject} that the token can see. Either it was deleted \
                 or the token lacks access to it: check the name, or run `stash auth github`"
            ))
        } else if status >= 500 || matches!(status, 407 | 408) || self.is_graphql_outage() {
            let error = format!("GitHub failed to answer ({}) {said}", self.status);
            RemoteError::network(error.trim_end())
        } else {
            RemoteError::rejected(format!(
                "GitHub refused a request for {subject}: {status} {said}"
            ))
        }
    }

    /// GraphQL reports a timeout as an error of no type.
    fn is_graphql_outage(&self) -> bool {
        self.status.is_success() && matches!(&*self.kind, "" | "INTERNAL" | "SERVICE_UNAVAILABLE")
    }
}

const WRITE_ACCESS: &str = "Pushing needs write access, and a token with the `repo` scope or with \
                            read and write permission for Contents: run `stash auth github`";

/// The error for a token that can read a repository but not write to it.
pub(crate) fn cannot_write(subject: &str) -> RemoteError {
    RemoteError::auth(format!("The GitHub token can only read {subject}. {WRITE_ACCESS}"))
}

fn pause(reply: &Reply, now: SystemTime) -> Option<Duration> {
    let header = |name| reply.headers.get(name)?.to_str().ok();
    let seconds = |name| header(name)?.parse().ok().map(Duration::from_secs);
    let until_reset = || {
        let reset = seconds("x-ratelimit-reset")?;
        // The reset is by GitHub's clock, which ours may not match.
        let date = header("date").and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let now = date.and_then(|date| date.try_into().ok()).unwrap_or(now);
        let now = now.duration_since(UNIX_EPOCH).ok()?;
        (header("x-ratelimit-remaining")? == "0").then(|| reset.saturating_sub(now))
    };
    let pause = seconds("retry-after").or_else(until_reset)?;
    Some(pause.clamp(Duration::from_secs(1), LONGEST_PAUSE))
}
