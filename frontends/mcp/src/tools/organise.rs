//! Moving and deleting files.

use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::Session;

use super::Tool;
use crate::answer::{Answer, Outcome};

/// Move or rename a file or a whole directory within one stash. History, and edits that others are
/// making, follow the file. Links in other files are not updated.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    /// STASH:PATH of a file or directory.
    from: String,
    /// Its new STASH:PATH. End it in "/" to move a file into that directory.
    to: String,
    /// Replace files that are in the way, and merge into an existing directory.
    overwrite: Option<bool>,
}

impl Tool for Move {
    async fn run(self, session: &Session) -> Outcome {
        let (from, to) = (self.from.parse()?, self.to.parse()?);
        let reply = session.rename(&from, &to, self.overwrite.unwrap_or(false)).await?;
        Ok(Answer::of_change(&reply).with("moved", reply.value.len()))
    }
}

/// Delete one file. stash_restore can bring it back. A directory goes with its last file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    /// STASH:PATH of the file.
    path: String,
}

impl Tool for Delete {
    async fn run(self, session: &Session) -> Outcome {
        Ok(Answer::of_change(&session.remove(&self.path.parse()?).await?))
    }
}
