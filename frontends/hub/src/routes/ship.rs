//! Reviewing a project's changes on its machine, and committing and pushing them.

use axum::Json;
use axum::extract::Path;
use serde::Deserialize;
use stash_relay::Command;

use super::Answer;
use super::relay::Relay;

#[derive(Deserialize)]
pub(super) struct Order {
    digest: String,
    message: String,
    #[serde(default)]
    push: bool,
    #[serde(default)]
    reviewed: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Push {
    digest: String,
    reviewed: Vec<String>,
}

pub(super) async fn diff(relay: Relay, Path(id): Path<String>) -> Answer {
    relay.ask_session(&id, |session| Command::Diff { session }).await
}

pub(super) async fn ship(relay: Relay, Path(id): Path<String>, Json(order): Json<Order>) -> Answer {
    let Order { digest, message, push, reviewed } = order;
    relay
        .ask_session(&id, |session| Command::Ship { session, digest, message, push, reviewed })
        .await
}

pub(super) async fn push(relay: Relay, Path(id): Path<String>, Json(push): Json<Push>) -> Answer {
    let Push { digest, reviewed } = push;
    relay.ask_session(&id, |session| Command::Push { session, digest, reviewed }).await
}

pub(super) async fn dismiss(relay: Relay, Path(id): Path<String>) -> Answer {
    relay.ask_session(&id, |session| Command::Dismiss { session }).await
}
