//! Settling a conflict.

use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::Session;

use super::{Tool, glance};
use crate::answer::{Answer, Outcome};
use crate::schema::{address, given};

/// Settle a conflict for everyone, by keeping one of its sides or the file as it is. What is not
/// kept stays in the history. To combine the sides, edit the passage instead.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resolve {
    /// STASH:PATH of the file.
    path: String,
    /// The conflict's id. Omit it to settle all of the file's conflicts alike.
    id: Option<String>,
    /// A side's number, counting from 1 in the conflict's sides, or "current".
    keep: Side,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a side's number, or \"current\"")]
#[schemars(with = "String")]
enum Side {
    Number(u64),
    Word(String),
}

impl Tool for Resolve {
    async fn run(self, session: &Session) -> Outcome {
        let address = address(session, &self.path).await?;
        let keep = match self.keep {
            Side::Number(number) => number.to_string().parse()?,
            Side::Word(word) => word.parse()?,
        };
        let reply = session.resolve(&address, given(self.id), keep).await?;
        let path = address.file()?.clone();
        let file = glance(session, &address.stash, move |stash| stash.read(&path)).await;
        let left = file.map(|file| file.conflicts).unwrap_or_default();
        Ok(Answer::of_change(&reply).with("resolved", reply.value).with_conflicts(&left))
    }
}
