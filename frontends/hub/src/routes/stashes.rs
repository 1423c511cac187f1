//! Browsing, searching and writing a machine's stashes. The hub keeps nothing of them.

use axum::Json;
use axum::extract::{Path, Query};
use serde::Deserialize;
use serde_json::json;
use stash_relay::{Command, Keep, Outcome};

use super::Answer;
use super::relay::Relay;
use crate::blocking;
use crate::note::Note;

/// The machine, and the stash on it.
type Stash = Path<(String, String)>;

#[derive(Deserialize)]
pub(super) struct At {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
pub(super) struct Reading {
    #[serde(default)]
    path: String,
    version: Option<String>,
    unless: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Search {
    q: String,
}

#[derive(Deserialize)]
pub(super) struct Writing {
    content: String,
    base: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Resolution {
    id: String,
    keep: Keep,
}

pub(super) async fn names(relay: Relay, Path(machine): Path<String>) -> Answer {
    relay.ask_machine(&machine, Command::ListStashes).await
}

pub(super) async fn list(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(at): Query<At>,
) -> Answer {
    relay.ask_machine(&machine, Command::ListFiles { stash, path: at.path }).await
}

pub(super) async fn read(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(Reading { path, version, unless }): Query<Reading>,
) -> Answer {
    let read = Command::ReadFile {
        stash: stash.clone(),
        path: path.clone(),
        version,
        unless: unless.clone(),
    };
    let mut file = relay.ask_machine(&machine, read).await?;
    if unless.is_some() && file["stamp"].as_str() == unless.as_deref() {
        return Ok(Json(json!({ "stamp": unless })));
    }
    let path = file["path"].as_str().map_or(path, str::to_owned);
    let is_markdown = [".md", ".markdown"].iter().any(|end| path.to_lowercase().ends_with(end));
    if let Some(content) = file["content"].as_str().filter(|_| is_markdown).map(str::to_owned) {
        let Note { html, links } = blocking::run(move || Note::render(&content)).await;
        file["html"] = html.into();
        // A note can be read without them.
        if !links.is_empty()
            && let Ok(Outcome::Targets { targets }) =
                relay.call(&machine, Command::FindTargets { stash, path, links }).await
        {
            file["targets"] = json!(targets);
        }
    }
    Ok(file)
}

pub(super) async fn bytes(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(At { path }): Query<At>,
) -> Answer {
    relay.ask_machine(&machine, Command::ReadBytes { stash, path }).await
}

pub(super) async fn write(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(At { path }): Query<At>,
    Json(Writing { content, base }): Json<Writing>,
) -> Answer {
    relay.ask_machine(&machine, Command::WriteFile { stash, path, content, base }).await
}

pub(super) async fn search(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(Search { q: query }): Query<Search>,
) -> Answer {
    relay.ask_machine(&machine, Command::Search { stash, query }).await
}

pub(super) async fn conflicts(relay: Relay, Path((machine, stash)): Stash) -> Answer {
    relay.ask_machine(&machine, Command::ListConflicts { stash }).await
}

pub(super) async fn resolve(
    relay: Relay,
    Path((machine, stash)): Stash,
    Query(At { path }): Query<At>,
    Json(Resolution { id, keep }): Json<Resolution>,
) -> Answer {
    relay.ask_machine(&machine, Command::Resolve { stash, path, id, keep }).await
}
