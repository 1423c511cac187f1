//! Changing a file's content.

use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::{Address, Edit, Replacement, Session, Version};

use super::Tool;
use crate::answer::{Answer, Failure, Outcome};

use crate::schema::{address, optional};

/// Create, rewrite or add to a file; directories appear as needed. Give exactly one of content,
/// append and patch. To change part of a file, prefer stash_edit. In the result, merged: true means
/// the file also holds changes by others that you have not read, and conflicts lists any passages
/// where edits collided: edit those, or use stash_resolve.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    /// STASH:PATH, such as "notes:docs/plan.md".
    path: String,
    /// The whole new text.
    content: Option<String>,
    /// Text to add at the end. In prose, text that ends with a newline starts on a line of its own.
    /// Creates a missing file.
    append: Option<String>,
    /// Replaces a range of an existing file, counted in Unicode code points from 0.
    patch: Option<Patch>,
    /// The version that your content or patch starts from, as your last whole read or write
    /// gave it. What others changed since then is kept, and a repeated call acts once.
    base: Option<String>,
    /// Write only if no agent on any machine has changed the file since you read it, or, if you
    /// have not read it, only if it does not exist. Otherwise it fails and shows what is there.
    exclusive: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with start, end and text")]
struct Patch {
    start: usize,
    /// Exclusive.
    end: usize,
    text: String,
}

impl Tool for Write {
    async fn run(self, session: &Session) -> Outcome {
        let address = address(session, &self.path).await?;
        let is_alone = self.content.as_ref().is_none_or(String::is_empty) && self.patch.is_none();
        let append = self.append.filter(|text| is_alone || !text.is_empty());
        let edit = match (self.content, append, self.patch) {
            (Some(content), None, None) => Edit::Content(content.into()),
            (None, Some(text), None) => Edit::AppendText(text),
            (None, None, Some(Patch { start, end, text })) => Edit::Patch { start, end, text },
            (None, None, None) => return Err(Failure::new("Must provide content or patch")),
            _ => return Err(Failure::new("Provide only one of content, patch and append")),
        };
        write(session, &address, edit, optional(self.base)?, self.exclusive).await
    }
}

/// Replace passages in a file, found by their exact text. This is the best way to change an
/// existing file. The edits apply in order to its current text; if one fails, none is made. After
/// merged: true, read the file before you rewrite it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Replace {
    /// STASH:PATH, such as "notes:docs/plan.md".
    path: String,
    /// One or more replacements.
    edits: Vec<Passage>,
    /// Edit only if old_text still matches on every machine, as when you claim a task. Of any
    /// number of rivals exactly one succeeds.
    exclusive: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with old_text and new_text")]
struct Passage {
    /// The text to find, whitespace included, with enough around it to match only once.
    old_text: String,
    /// What replaces it. Empty deletes it.
    new_text: String,
    /// Replace every match.
    replace_all: Option<bool>,
}

impl From<Passage> for Replacement {
    fn from(passage: Passage) -> Self {
        let mut replacement = Self::new(passage.old_text, passage.new_text);
        replacement.all = passage.replace_all.unwrap_or(false);
        replacement
    }
}

impl Tool for Replace {
    async fn run(self, session: &Session) -> Outcome {
        let address = address(session, &self.path).await?;
        let edit = Edit::Replace(self.edits.into_iter().map(Into::into).collect());
        write(session, &address, edit, None, self.exclusive).await
    }
}

async fn write(
    session: &Session,
    address: &Address,
    edit: Edit,
    base: Option<Version>,
    exclusive: Option<bool>,
) -> Outcome {
    let reply = match exclusive {
        Some(true) => session.write_exclusively(address, edit, base).await?,
        _ => session.write(address, edit, base).await?,
    };
    Ok(Answer::of_write(address, &reply))
}
