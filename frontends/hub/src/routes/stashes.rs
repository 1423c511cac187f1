//! Browsing, searching and writing a machine's stashes. The hub keeps nothing of them.

use axum::Json;
use axum::extract::{Path, Query};
use serde::Deserialize;
use stash_relay::{Command, Keep};

use super::Answer;
use super::relay::Relay;
use crate::{blocking, markdown};

/// The machine, and the stash on it.
type Stash = Path<(String, String)>;

#[derive(Deserialize)]
pub(super) struct At {
    #[serde(default)]
    path: String,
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
    Query(at): Query<At>,
) -> Answer {
    let name = at.path.to_lowercase();
    let is_markdown = name.ends_with(".md") || name.ends_with(".markdown");
    let mut file = relay.ask_machine(&machine, Command::ReadFile { stash, path: at.path }).await?;
    if let Some(content) = file["content"].as_str().filter(|_| is_markdown).map(str::to_owned) {
        file["html"] = blocking::run(move || markdown::to_html(&content)).await.into();
    }
    Ok(file)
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
