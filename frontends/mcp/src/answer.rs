//! What a tool gives back, and the form in which a client gets it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};
use stash_engine::{Address, Conflict, ConflictKind, ConflictSide, Error, Reply, Written};

use crate::page::{PAGE_SIZE, Page};

const OVERRULED: &str = "Some of what you wrote is not in the file, because it collided with \
    another edit. It is the side in conflicts that is not current; stash_resolve can put it in";

pub(crate) type Outcome<T = Answer> = Result<T, Failure>;

/// A result: a JSON object whose fields keep their order. Clients cut long results at the end, so
/// what is bulky goes last.
#[derive(Debug, Default)]
pub(crate) struct Answer {
    fields: JsonObject,
    image: Option<ContentBlock>,
}

impl Answer {
    /// Starts the result of a call that changed nothing.
    pub(crate) fn of_query<T>(reply: &Reply<T>) -> Self {
        Self::default().with_some("sync_error", reply.sync_error.as_deref())
    }

    /// Starts the result of a call that changed something.
    pub(crate) fn of_change<T>(reply: &Reply<T>) -> Self {
        Self::default()
            .with("success", true)
            .with("sync", json!(reply.sync))
            .with_some("sync_error", reply.sync_error.as_deref())
    }

    /// The result of a write that was aimed at `address`.
    pub(crate) fn of_write(address: &Address, reply: &Reply<Written>) -> Self {
        let Written { path, version, merged, conflicts, is_overruled, .. } = &reply.value;
        let landed =
            (address.path.as_ref() != Some(path)).then(|| format!("{}:{path}", address.stash));
        let warning = match &landed {
            Some(landed) => Some(format!(
                "This was saved at {landed}, not at {address}: the file was moved, or someone else \
                 put another file there first. Use the new path, and read both before going on"
            )),
            None => is_overruled.then(|| OVERRULED.to_owned()),
        };
        Self::of_change(reply)
            .with("version", version.to_string())
            .with("merged", *merged)
            .with_some("path", landed)
            .with_some("warning", warning)
            .with_conflicts(conflicts)
    }

    /// Adds a file's conflicts, if it has any.
    pub(crate) fn with_conflicts(self, conflicts: &[Conflict]) -> Self {
        let shown = Page::fill(PAGE_SIZE / 3, conflicts.iter().map(describe_conflict)).items;
        let unshown = conflicts.len() - shown.len();
        self.with_some("conflicts", (!conflicts.is_empty()).then_some(shown))
            .with_some("more_conflicts", (unshown > 0).then_some(unshown))
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn with_some(self, name: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    pub(crate) fn with_image(self, image: ContentBlock) -> Self {
        Self { image: Some(image), ..self }
    }
}

pub(crate) fn describe_conflict(conflict: &Conflict) -> Value {
    /// The most bytes of a side that is a whole file, which can be read at its own path.
    const PREVIEW: usize = 1000;

    let Conflict { id, path, kind, line, sides, .. } = conflict;
    let side = |side: &ConflictSide| {
        let mut described = json!(side);
        if *kind != ConflictKind::Overlap && side.text.len() > PREVIEW {
            described["text"] = json!(side.text[..side.text.floor_char_boundary(PREVIEW)]);
            described["truncated"] = json!(true);
        }
        described
    };
    let mut described = json!({ "id": id, "path": path, "kind": kind });
    if let Some(line) = line {
        described["line"] = json!(line);
    }
    described["sides"] = sides.iter().map(side).collect();
    described
}

/// Why a call failed, in words for a model.
#[derive(Debug)]
pub(crate) struct Failure(String);

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<Error> for Failure {
    /// Adds the remedies that only make sense among these tools. The messages for a missing file
    /// or stash and for a move between stashes get none, because clients compare them.
    fn from(error: Error) -> Self {
        let remedy = match error {
            Error::FileExists(_) => "; choose another path, or set overwrite to replace it",
            Error::IsDirectory(_) => "; name a file in it, which stash_list shows",
            Error::IsFile(_) => "; choose another path, or move that file first",
            Error::UnknownVersion(_) => "; use one from stash_read or stash_history",
            Error::ReadOnly | Error::ReadOnlyReplica(_) | Error::NotWritable(_) => {
                "; ask the user to make this change"
            }
            _ => "",
        };
        Self(format!("{error}{remedy}"))
    }
}

/// Runs a call to its end. Even one that panics is answered, or the client would wait for ever.
pub(crate) async fn respond(call: impl Future<Output = Outcome>) -> CallToolResult {
    let outcome = AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| {
        Err(Failure::new("Internal error: the tool crashed. Check the file before trying again"))
    });
    match outcome {
        Ok(Answer { fields, image: None }) => CallToolResult::structured(fields.into()),
        // Given structured content, some clients show the model nothing else.
        Ok(Answer { fields, image: Some(image) }) => CallToolResult::success(vec![
            ContentBlock::text(Value::from(fields).to_string()),
            image,
        ]),
        Err(Failure(error)) => {
            CallToolResult::error(vec![ContentBlock::text(json!({ "error": error }).to_string())])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_answered_as_a_failure() {
        let result = respond(async { panic!("a bug") }).await;
        assert_eq!(result.is_error, Some(true));
        assert!(result.content[0].as_text().unwrap().text.starts_with(r#"{"error":"Internal"#));
    }
}
