//! Seeing what happened, and undoing it.

use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use stash_engine::{Change, HistoryQuery, Revert, Session, Stash, parse_time};

use super::{Tool, glance};
use crate::answer::{Answer, Failure, Outcome, describe_conflict};
use crate::page::{PAGE_SIZE, Page};
use crate::schema::{address, given, optional, place};

/// In seconds. Clients give up on a call after a minute.
const MAX_WAIT: f64 = 55.0;

/// The most changes on a page with diffs, and the most bytes of each diff.
const MAX_DIFFS: (usize, usize) = (20, 4000);

/// Show who changed what and when, newest first. Keep the cursor (of the first page) and pass it
/// as since to get only later changes. Also lists open conflicts, which stash_resolve settles:
/// "overlap" (edits to the same passage), "copy" (two files wanted one path) and "revived" (deleted
/// and edited at once).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct History {
    /// "notes:" for a whole stash, or the STASH:PATH of a directory or a file, even one that was
    /// deleted or moved away.
    path: String,
    /// The cursor of an earlier result.
    since: Option<String>,
    /// With since: wait up to this many seconds (at most 55) for a change under path, on any machine.
    wait: Option<f64>,
    /// The most changes to return. 0 gives just the cursor and conflicts.
    limit: Option<usize>,
    /// Add a unified diff to each edit.
    diff: Option<bool>,
    /// The next_offset of a truncated result.
    offset: Option<usize>,
}

impl Tool for History {
    async fn run(self, session: &Session) -> Outcome {
        /// No change takes fewer bytes than this, so the limit is never what ends a page.
        const SMALLEST: usize = r#"{"path":"","kind":"","author":"","time":"","version":""}"#.len();

        let (address, offset) = (place(session, &self.path).await?, self.offset.unwrap_or(0));
        let mut query = HistoryQuery::default();
        (query.path, query.since) = (address.path.clone(), given(self.since));
        (query.offset, query.limit) = (offset, Some(PAGE_SIZE / SMALLEST));
        let wait = self.wait.unwrap_or_default();
        if wait < 0.0 {
            return Err(Failure::new("wait is a number of seconds, from 0 to 55"));
        }
        query.may_be_absent = self.wait.is_some();
        let wait =
            Duration::from_secs_f64(if query.since.is_some() { wait.min(MAX_WAIT) } else { 0.0 });
        let look = move |stash: &Stash| Ok((stash.history(&query)?, stash.conflicts()?));
        let reply =
            session.query_until(&address.stash, wait, look, |it| !it.0.changes.is_empty()).await?;
        let (history, conflicts) = &reply.value;

        let open = conflicts.iter().filter(|it| it.path.is_within(address.path.as_ref()));
        let shown = Page::fill(PAGE_SIZE / 3, open.clone().map(describe_conflict));
        let unshown = open.count() - shown.items.len();
        let room = PAGE_SIZE.saturating_sub(shown.size);
        let (mut limit, mut changes) = (
            self.limit.unwrap_or(usize::MAX),
            Vec::from_iter(history.changes.iter().map(describe_change)),
        );
        if self.diff == Some(true) {
            limit = limit.min(MAX_DIFFS.0);
            let shown = Vec::from_iter(history.changes.iter().take(limit).cloned());
            let look =
                move |stash: &Stash| Ok(Vec::from_iter(shown.iter().map(|it| diff(stash, it))));
            let diffs = glance(session, &address.stash, look).await.unwrap_or_default();
            for (change, diff) in changes.iter_mut().zip(diffs) {
                diff.into_iter().for_each(|diff| change["diff"] = diff.into());
            }
        }
        let changes = Page::fill(room, changes).at_most(limit);
        Ok(Answer::of_query(&reply)
            .with("cursor", history.cursor.as_str())
            .with("conflicts", shown.items)
            .with_some("more_conflicts", (unshown > 0).then_some(unshown))
            .with_page("changes", offset, changes))
    }
}

/// What a change did to a text, if this replica can tell.
fn diff(stash: &Stash, change: &Change) -> Option<String> {
    let version = change.version.as_ref().filter(|_| change.is_of_content)?;
    let mut hunks = stash.diff(&change.path, None, Some(version)).ok()?.hunks?;
    if hunks.len() > MAX_DIFFS.1 {
        hunks.replace_range(hunks.floor_char_boundary(MAX_DIFFS.1).., "…");
    }
    Some(hunks)
}

fn describe_change(change: &Change) -> Value {
    let mut described = json!({
        "path": change.path,
        "kind": change.kind,
        "author": change.author,
        "time": Timestamp::try_from(change.time).ok(),
        "version": change.version.as_ref().map(ToString::to_string),
    });
    if let Some(from) = &change.from {
        described["from"] = json!(from);
    }
    described
}

/// Undo: bring back a deleted file, make an earlier version the current text, or take files back to
/// a time. The restore is itself a change in the history, so it can be undone too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Restore {
    /// STASH:PATH of the file. With at, it may be a directory, or "notes:" for a whole stash.
    path: String,
    /// A version from stash_history. Omit it to bring back a deleted file as it last was.
    version: Option<String>,
    /// Take back everyone's edits, moves, deletions and creations since this time: "10m",
    /// "yesterday" or RFC 3339.
    at: Option<String>,
}

impl Tool for Restore {
    async fn run(self, session: &Session) -> Outcome {
        match (optional(self.version)?, given(self.at)) {
            (Some(_), Some(_)) => Err(Failure::new("Provide only one of version and at")),
            (version, None) => {
                let address = address(session, &self.path).await?;
                Ok(Answer::of_write(&address, &session.restore(&address, version).await?))
            }
            (None, Some(at)) => {
                let (address, at) =
                    (place(session, &self.path).await?, parse_time(&at, &ZonedDateTime::now())?);
                let reply = session.revert(&address.stash, Revert::To(address.path, at)).await?;
                let files = &reply.value.files;
                let shown = Page::fill(PAGE_SIZE, files.iter().map(|file| json!(file))).items;
                Ok(Answer::of_change(&reply).with("changed", files.len()).with("files", shown))
            }
        }
    }
}
