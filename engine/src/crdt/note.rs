//! What Stash records on each change: who made it, when and why.

use std::cell::Cell;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{DocId, FileEvent, FilePath, Result, to_json};

/// The message of a change, stored as JSON. Changes made by other programs have none.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Note {
    /// The person or agent.
    pub(crate) by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) intent: Option<Intent>,
    /// On the write that creates a document, the path it was created at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) path: Option<FilePath>,
    /// On the write that creates a document, the one it takes over from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<DocId>,
    /// The hash of the write and its explicit base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
    /// For a file that was taken in, when it was saved, in seconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) modified: Option<i64>,
    /// The write goes on in the next change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) more: bool,
    /// On a change to the structure, what it did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) events: Vec<FileEvent>,
}

/// Why a change was made, where that affects merging or history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Intent {
    /// It adds text, and an equal addition by someone else is another one.
    Insert,
    /// It brings back an earlier version.
    Restore,
    /// It tidies up after a merge. That is nobody's edit, so it revives no file.
    Repair,
}

impl Note {
    pub(crate) fn with_intent(intent: Intent) -> Self {
        Self { intent: Some(intent), ..Self::default() }
    }

    /// Each field and event stands alone, so that a later version can add values to one.
    pub(super) fn parse(message: Option<&str>) -> Self {
        fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
            T::deserialize(value).unwrap_or_default()
        }
        let json: Value =
            message.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        Self {
            by: read(&json["by"]),
            intent: read(&json["intent"]),
            path: read(&json["path"]),
            replaces: read(&json["replaces"]),
            request: read(&json["request"]),
            modified: read(&json["modified"]),
            more: read(&json["more"]),
            events: json["events"].as_array().into_iter().flatten().filter_map(read).collect(),
        }
    }
}

/// The identity and the randomness for the changes of one operation.
#[derive(Debug)]
pub(crate) struct Signer {
    pub(crate) author: String,
    /// The replica's `actorId`.
    pub(crate) replica: String,
    /// Milliseconds since the Unix epoch.
    pub(crate) millis: i64,
    pub(crate) random: Cell<u128>,
}

impl Signer {
    /// Bits that no other call here or elsewhere returns.
    pub(super) fn draw(&self) -> u128 {
        // An odd step visits every value once, and this one changes the high bits each time.
        const STEP: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        self.random.replace(self.random.get().wrapping_add(STEP))
    }

    /// One that signs a single change, with another name and time.
    pub(crate) fn on_behalf(&self, author: &str, millis: i64) -> Self {
        let (author, replica) = (author.to_owned(), self.replica.clone());
        Self { author, replica, millis, random: Cell::new(self.draw()) }
    }

    /// The message of a change that it makes.
    pub(super) fn message(&self, note: Note) -> Result<String> {
        to_json(&Note { by: self.author.clone(), ..note })
    }

    /// The time of that change.
    pub(super) fn seconds(&self) -> i64 {
        self.millis / 1000
    }

    pub(crate) fn new_id(&self) -> DocId {
        self.id_after(None)
    }

    /// An id that sorts after that of the document it replaces, even if the clock is slow. Should
    /// an edit made apart bring that one back, it then keeps its path.
    pub(crate) fn id_after(&self, replaced: Option<&DocId>) -> DocId {
        let millis = replaced.map_or(self.millis, |old| self.millis.max(old.created() + 1));
        DocId::new(millis, self.draw())
    }
}

#[cfg(test)]
mod tests {
    use super::Note;

    #[test]
    fn a_value_from_a_later_version_costs_only_its_own_field() {
        let event =
            |kind| format!(r#"{{"kind": "{kind}", "doc": "0123456789ABCDEF", "path": "a"}}"#);
        let json = format!(
            r#"{{"by": "Ada", "intent": "new", "new": 1, "events": [{}, {}]}}"#,
            event("new"),
            event("moved")
        );
        let note = Note::parse(Some(&json));
        assert_eq!((note.by.as_str(), note.intent, note.events.len()), ("Ada", None, 1));
    }
}
