//! Finding passages by what they are about.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use stash_engine::{Question, Session};

use super::Tool;
use super::find::path_pattern;
use crate::answer::{Answer, Outcome};
use crate::page::{PAGE_SIZE, Page};
use crate::schema::{given, stash_name};

/// Find the passages that best answer a question, best first. Matches words in any form, file
/// names, headings and aliases. Use it before reading whole files; for exact text, use stash_grep.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// The stash's name.
    stash: String,
    /// A plain question, or some words.
    query: String,
    /// Search only these files, as in stash_grep.
    glob: Option<String>,
    /// The most passages, up to 50. The default is 10.
    limit: Option<usize>,
}

impl Tool for Search {
    async fn run(self, session: &Session) -> Outcome {
        let (name, mut question) = (stash_name(&self.stash)?, Question::new(self.query));
        question.glob = given(self.glob).map(|glob| path_pattern(&name, &glob));
        question.limit = self.limit.filter(|limit| *limit > 0).unwrap_or(question.limit);
        let reply = session.query(&name, move |stash| stash.search(&question)).await?;
        let results = Page::fill(PAGE_SIZE, reply.value.iter().map(|passage| json!(passage)));
        Ok(Answer::of_query(&reply).with("results", results.items))
    }
}
