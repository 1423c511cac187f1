//! The ways in which an agent can be given the stashes, as an MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stash_engine::Home;

/// It can hold a token, and so has no `Debug`.
#[derive(Clone)]
pub(crate) struct Mcp {
    /// The daemon's endpoint.
    pub(crate) url: Option<String>,
    pub(crate) token: Option<String>,
    /// The `stash` program, which serves on its standard input and output.
    pub(crate) program: Option<PathBuf>,
    pub(crate) home: PathBuf,
    author: String,
}

impl Mcp {
    pub(crate) const NAME: &str = "stash";

    pub(crate) fn new(home: &Home, url: Option<String>, program: Option<PathBuf>) -> Self {
        let settings = home.settings();
        let token = settings.daemon.token.as_ref().map(|token| token.trim().to_owned());
        Self { url, token, program, home: home.path().into(), author: settings.author.clone() }
    }

    /// Whom an agent's changes are credited to, in characters that a header can hold.
    pub(crate) fn author(&self, agent: &str) -> String {
        let author = &self.author;
        let is_plain = author.len() <= 100 && author.chars().all(|c| matches!(c, ' '..='~'));
        if is_plain { format!("{author} ({agent})") } else { agent.to_owned() }
    }

    pub(crate) fn headers(&self, agent: &str) -> BTreeMap<&'static str, String> {
        let bearer = self.token.as_ref().map(|token| ("Authorization", format!("Bearer {token}")));
        [("X-Stash-Author", self.author(agent))].into_iter().chain(bearer).collect()
    }
}
