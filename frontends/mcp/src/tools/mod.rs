//! The table of tools.
//!
//! A tool is the struct of its arguments. The comments on that struct and its fields are sent to
//! the model as the descriptions, so they are written for it.

mod find;
mod history;
mod organise;
mod read;
mod resolve;
mod search;
mod write;

use futures_util::future::BoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::{Session, Stash, StashName};

use crate::answer::Outcome;
use crate::schema::{arguments, schema};

pub(crate) static TOOLS: [Listed; 12] = [
    Listed::new::<find::List>("stash_list", "List files", Effect::Reads),
    Listed::new::<find::Glob>("stash_glob", "Find files", Effect::Reads),
    Listed::new::<search::Search>("stash_search", "Find passages", Effect::Reads),
    Listed::new::<find::Grep>("stash_grep", "Search text", Effect::Reads),
    Listed::new::<read::Read>("stash_read", "Read a file", Effect::Reads),
    Listed::new::<write::Write>("stash_write", "Write a file", Effect::Alters),
    Listed::new::<write::Replace>("stash_edit", "Edit a file", Effect::Alters),
    Listed::new::<organise::Move>("stash_move", "Move files", Effect::Alters),
    Listed::new::<organise::Delete>("stash_delete", "Delete files", Effect::Alters),
    Listed::new::<history::History>("stash_history", "Show history", Effect::Reads),
    Listed::new::<history::Restore>("stash_restore", "Restore a file", Effect::Alters),
    Listed::new::<resolve::Resolve>("stash_resolve", "Settle a conflict", Effect::Alters),
];

trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, session: &Session) -> impl Future<Output = Outcome> + Send;
}

/// Looks at a stash that a call has just used, to say more about its outcome. That outcome stands
/// whatever happens here, so nothing syncs and a failure is only `None`.
async fn glance<T: Send + 'static>(
    session: &Session,
    name: &StashName,
    look: impl FnOnce(&Stash) -> stash_engine::Result<T> + Send + 'static,
) -> Option<T> {
    let (session, name) = (session.clone(), name.clone());
    tokio::task::spawn_blocking(move || look(&session.stash(&name)?)).await.ok()?.ok()
}

/// What a tool may do to a stash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    Alters,
}

/// A row of the table. Its schema is made only when a client asks for it.
pub(crate) struct Listed {
    pub(crate) name: &'static str,
    title: &'static str,
    pub(crate) effect: Effect,
    schema: fn() -> JsonObject,
    pub(crate) call: fn(Session, JsonObject) -> BoxFuture<'static, Outcome>,
}

impl Listed {
    const fn new<T: Tool>(name: &'static str, title: &'static str, effect: Effect) -> Self {
        let call: fn(_, _) -> BoxFuture<'static, _> =
            |session, given| Box::pin(async move { arguments::<T>(given)?.run(&session).await });
        Self { name, title, effect, schema: schema::<T>, call }
    }

    pub(crate) fn describe(&self) -> model::Tool {
        let mut schema = (self.schema)();
        let description = schema.shift_remove("description");
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Alters)
            .open_world(false);
        model::Tool::new(self.name, description.to_owned(), schema)
            .with_title(self.title)
            .with_annotations(annotations)
    }
}
