//! A stateful fake of the part of GitHub that Stash uses, served by wiremock on loopback.
//!
//! It holds real git objects, refuses what GitHub refuses, enforces GitHub's rate limits against a
//! clock that a test may simulate, and fails on request. It has one account, [`FakeGitHub::OWNER`].
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! use stash_testkit::github::{Edit, FakeGitHub, Fault};
//!
//! let github = FakeGitHub::start().await;
//! let repository = github.create_repository("owner/notes");
//! repository.commit("Ada", [Edit::write("hello.md", "Hello\n")]);
//! github.inject(Fault::Unavailable);
//! assert_eq!(repository.files()["hello.md"], b"Hello\n");
//! # }
//! ```

mod api;
mod git;
mod limits;
mod repository;
mod server;
mod state;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stash_engine::Clock;
use stash_engine::provider::Context;
use wiremock::MockServer;

pub use self::repository::{Edit, Repository};
use self::state::{Scheduled, Shared};

/// A running fake. Dropping it stops its servers.
pub struct FakeGitHub {
    state: Shared,
    /// The API, and the other host that archives are redirected to.
    _servers: [MockServer; 2],
}

/// What a token is good for. None has the `workflow` scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// The `repo` and `delete_repo` scopes.
    Full,
    /// The `repo` scope alone.
    NoDelete,
    /// A fine-grained token that may only read contents. Writes get 403.
    ReadOnly,
    /// A collaborator without write access. Writes get 404.
    Reader,
    /// No scope, so private repositories get 404.
    NoScope,
    /// Not authorised for an organisation's single sign-on, so its repositories get 403.
    NoSingleSignOn,
    /// Everything gets 401.
    Expired,
}

/// Something that goes wrong once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A 503, and nothing is applied.
    Unavailable,
    /// The request is applied, but its reply is a 502.
    ReplyLost,
    /// The next read of a head gives the commit it was at before it last moved.
    StaleHead,
    /// The hourly quota is used up, and resets after this long.
    PrimaryLimit(Duration),
    /// Every request is refused with `retry-after` for this long: by a 403, or for GraphQL a 200.
    SecondaryLimit(Duration),
    /// No reply ever comes, and nothing is applied.
    Hang,
}

/// A request and its reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The HTTP method.
    pub method: String,
    /// The path and query.
    pub path: String,
    /// The reply's status, or 0 for a hang.
    pub status: u16,
    /// Whether it asked to change something.
    pub write: bool,
    /// Whether it had `If-None-Match`.
    pub conditional: bool,
    /// Whether it had `Authorization`.
    pub authorized: bool,
    /// Whether it was refused for a rate limit.
    pub limited: bool,
    /// The request's JSON, after [`FakeGitHub::keep_bodies`].
    pub request: Option<serde_json::Value>,
    /// The reply's JSON, after [`FakeGitHub::keep_bodies`].
    pub reply: Option<serde_json::Value>,
}

impl FakeGitHub {
    /// The login of the account that every token belongs to.
    pub const OWNER: &str = "owner";
    /// A token with [`Access::Full`].
    pub const TOKEN: &str = "fake-github-token";

    /// Starts a fake with no repositories, on the system's clock.
    pub async fn start() -> Self {
        let state = Shared::default();
        let servers = server::start(&state).await;
        state.lock().tokens.insert(Self::TOKEN.to_owned(), Access::Full);
        Self { state, _servers: servers }
    }

    /// Measures rate limits and dates commits by this clock.
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        self.state.lock().clock = Some(clock);
        self
    }

    /// Enforces no rate limit but an injected one.
    #[must_use]
    pub fn without_limits(self) -> Self {
        self.state.lock().limits.lifted = true;
        self
    }

    /// Serves the API at Enterprise Server's paths alone, with no rate limit headers.
    #[must_use]
    pub fn enterprise(self) -> Self {
        self.state.lock().api_url.push_str(server::ENTERPRISE_REST);
        self
    }

    /// The value for the `api_url` setting.
    pub fn url(&self) -> String {
        self.state.lock().api_url.clone()
    }

    /// The `github` provider's settings for a client of this fake, as names and values.
    pub fn settings(&self) -> [(&'static str, String); 2] {
        [("api_url", self.url()), ("token", Self::TOKEN.to_owned())]
    }

    /// A context with [`settings`](Self::settings) and the fake's clock, for opening a store.
    pub fn context(&self, cache: impl Into<PathBuf>) -> Context {
        let set = |context: Context, (name, value)| context.with_setting(name, value);
        let context = self.settings().into_iter().fold(Context::new(cache), set);
        self.state.lock().clock.clone().into_iter().fold(context, Context::with_clock)
    }

    /// Issues a token, or changes what one is good for.
    pub fn set_token(&self, token: &str, access: Access) {
        self.state.lock().tokens.insert(token.to_owned(), access);
    }

    /// Makes the account a member of an organisation.
    pub fn add_organisation(&self, name: &str) {
        self.state.lock().organisations.insert(name.to_ascii_lowercase());
    }

    /// Creates an empty private repository, named as `OWNER/REPO`.
    pub fn create_repository(&self, full_name: &str) -> Repository {
        let id = self.state.lock().create(full_name, true);
        Repository::new(self.state.clone(), id)
    }

    /// The repository with this present or former name.
    pub fn repository(&self, full_name: &str) -> Option<Repository> {
        let id = self.state.lock().find(full_name)?;
        Some(Repository::new(self.state.clone(), id))
    }

    /// Truncates recursive trees at this many entries, where GitHub's 7 MB holds about 27,000.
    pub fn truncate_trees_at(&self, entries: usize) {
        self.state.lock().max_tree_entries = Some(entries);
    }

    /// Times out on a commit of more files than this, in place of 200.
    pub fn time_out_commits_over(&self, files: usize) {
        self.state.lock().max_commit_files = Some(files);
    }

    /// Answers 404 for this long about a repository or a branch that the API has made. Reads of a
    /// new repository work after half of that time.
    pub fn delay_creations(&self, delay: Duration) {
        self.state.lock().delay = delay.as_secs();
    }

    /// Makes the next request go wrong.
    pub fn inject(&self, fault: Fault) {
        self.inject_after(0, fault);
    }

    /// Lets `requests` pass, and makes the next one go wrong.
    pub fn inject_after(&self, requests: usize, fault: Fault) {
        self.state.lock().faults.push(Scheduled { fault, skip: requests, writes_only: false });
    }

    /// Lets `writes` pass, and makes the next write go wrong.
    pub fn inject_after_writes(&self, writes: usize, fault: Fault) {
        self.state.lock().faults.push(Scheduled { fault, skip: writes, writes_only: true });
    }

    /// Forgets the faults that have not struck.
    pub fn clear_faults(&self) {
        self.state.lock().faults.clear();
    }

    /// Calls `hook` with `METHOD /path` before each request is handled. It may change repositories.
    pub fn before_each_request(&self, hook: impl Fn(&str) + Send + Sync + 'static) {
        self.state.lock().hook = Some(Arc::new(hook));
    }

    /// From now on, logs the JSON of requests and replies.
    pub fn keep_bodies(&self) {
        self.state.lock().keeps_bodies = true;
    }

    /// Empties the log, and returns the requests that were in it.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state.lock().log)
    }

    /// How many requests are in the log.
    pub fn requests(&self) -> usize {
        self.state.lock().log.len()
    }

    /// How many writes are in the log.
    pub fn writes(&self) -> usize {
        self.state.lock().log.iter().filter(|exchange| exchange.write).count()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        // A hook that holds a repository would otherwise keep the state alive for good.
        self.state.lock().hook = None;
    }
}

impl fmt::Debug for FakeGitHub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeGitHub").field("url", &self.url()).finish_non_exhaustive()
    }
}
