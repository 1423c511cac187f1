//! What a tool gives back, and the form in which a client gets it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};
use stash_engine::{Address, Error, Reply, Written};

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
        let Written { path, version, merged, .. } = &reply.value;
        let answer =
            Self::of_change(reply).with("version", version.to_string()).with("merged", *merged);
        if address.path.as_ref() == Some(path) {
            return answer;
        }
        let landed = format!("{}:{path}", address.stash);
        let warning = format!(
            "This was saved at {landed}, not at {address}: the file was moved, or someone else \
             put another file there first. Use the new path, and read both before going on"
        );
        answer.with("path", landed).with("warning", warning)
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
            Error::ReadOnly => "; ask the user to make this change",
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
