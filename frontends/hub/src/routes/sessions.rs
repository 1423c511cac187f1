//! Reading sessions from the hub, and directing them on their machines.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use stash_relay::{Command, Message, Outcome};

use super::relay::Relay;
use super::{Answer, Problem};
use crate::board::session_id;
use crate::site::Site;
use crate::store::{END, Place};
use crate::{blocking, view};

const PAGE: usize = 100;

#[derive(Deserialize)]
pub(super) struct NewSession {
    machine: String,
    project: String,
    agent: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Paging {
    before: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Prompt {
    text: String,
    id: Option<String>,
}

#[derive(Default, Deserialize)]
struct Stop {
    seen: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Verdict {
    always: Option<bool>,
    reason: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Answers {
    answers: Vec<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    setting: String,
    value: String,
}

pub(super) async fn list(State(site): State<Arc<Site>>) -> Answer {
    Ok(Json(site.board().overview()))
}

pub(super) async fn show(State(site): State<Arc<Site>>, Path(id): Path<String>) -> Answer {
    let board = site.board();
    let record = board.session(&id).ok_or_else(|| Problem::missing("session"))?;
    let (session, requests) = (view::session(record), board.requests(record));
    Ok(Json(json!({ "cursor": board.feed.cursor(), "session": session, "requests": requests })))
}

pub(super) async fn messages(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    Query(Paging { before }): Query<Paging>,
) -> Result<impl IntoResponse, Problem> {
    // Memory is read before the database. The other way round, a message could move between them
    // unseen.
    let held = site.board().snapshot(&id).ok_or_else(|| Problem::missing("session"))?;
    let end = match before.filter(|before| !before.is_empty()) {
        None => Some(END),
        Some(before) => match held.messages.get(&before) {
            Some(message) => Some(place(message)),
            None if before.contains('\0') => None,
            None => site.records.place(&id, &before).await?,
        },
    };
    let end = end.ok_or_else(|| Problem::missing("message"))?;
    let stored = if held.is_store_stale {
        Vec::new()
    } else {
        site.records.messages(&id, &end, PAGE + 1).await?
    };

    let page = blocking::run(move || {
        let stored = stored.iter().filter(|message| !held.messages.contains_key(&message.id));
        let all = stored.chain(held.messages.values().map(|message| &**message));
        let all: BTreeMap<_, _> = all.map(|it| (place(it), it)).filter(|it| it.0 < end).collect();
        let earlier = all.len().saturating_sub(PAGE);
        let messages: Vec<_> = all.into_values().skip(earlier).map(view::message).collect();
        json!({ "cursor": held.cursor, "messages": messages, "more": earlier > 0 }).to_string()
    });
    Ok(([(CONTENT_TYPE, "application/json")], page.await))
}

pub(super) async fn create(relay: Relay, Json(body): Json<NewSession>) -> Answer {
    let NewSession { machine, project, agent } = body;
    let id = match relay.call(&machine, Command::CreateSession { project, agent }).await? {
        Outcome::Session { session } => Some(session_id(&machine, &session.id)),
        _ => None,
    };
    let session = id.and_then(|id| relay.site.board().session(&id).map(view::session));
    let lost = || Problem::new(StatusCode::CONFLICT, "The session is gone, or is one too many");
    Ok(Json(json!({ "session": session.ok_or_else(lost)? })))
}

pub(super) async fn prompt(
    relay: Relay,
    Path(id): Path<String>,
    Json(body): Json<Prompt>,
) -> Answer {
    if body.text.trim().is_empty() {
        return Err(Problem::invalid("The prompt is empty"));
    }
    relay
        .ask_session(&id, |session| Command::Prompt { session, text: body.text, id: body.id })
        .await
}

pub(super) async fn withdraw(relay: Relay, Path((id, prompt)): Path<(String, String)>) -> Answer {
    relay.ask_session(&id, |session| Command::Withdraw { session, prompt }).await
}

pub(super) async fn resume(relay: Relay, Path(id): Path<String>) -> Answer {
    relay.ask_session(&id, |session| Command::Resume { session }).await
}

pub(super) async fn abort(relay: Relay, Path(id): Path<String>, body: Bytes) -> Answer {
    let Stop { seen } = optional(&body)?;
    relay.ask_session(&id, |session| Command::Abort { session, seen }).await
}

pub(super) async fn configure(
    relay: Relay,
    Path(id): Path<String>,
    Json(Choice { setting, value }): Json<Choice>,
) -> Answer {
    relay.ask_session(&id, |session| Command::Configure { session, setting, value }).await
}

pub(super) async fn refresh(relay: Relay, Path(id): Path<String>) -> Answer {
    relay.ask_session(&id, |session| Command::Refresh { session: Some(session) }).await
}

pub(super) async fn refresh_all(relay: Relay, Path(machine): Path<String>) -> Answer {
    relay.ask_machine(&machine, Command::Refresh { session: None }).await
}

pub(super) async fn approve(
    relay: Relay,
    Path((id, request)): Path<(String, String)>,
    body: Bytes,
) -> Answer {
    let always = optional::<Verdict>(&body)?.always.unwrap_or(false);
    relay.ask_session(&id, |session| Command::Approve { session, request, always }).await
}

pub(super) async fn deny(
    relay: Relay,
    Path((id, request)): Path<(String, String)>,
    body: Bytes,
) -> Answer {
    let reason = optional::<Verdict>(&body)?.reason.filter(|reason| !reason.trim().is_empty());
    relay.ask_session(&id, |session| Command::Deny { session, request, reason }).await
}

pub(super) async fn answer(
    relay: Relay,
    Path((id, request)): Path<(String, String)>,
    Json(Answers { answers }): Json<Answers>,
) -> Answer {
    relay.ask_session(&id, |session| Command::Answer { session, request, answers }).await
}

fn place(message: &Message) -> Place {
    (message.created, message.id.clone())
}

/// A JSON body that may be left out.
fn optional<T: Default + DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    if body.is_empty() {
        Ok(T::default())
    } else {
        serde_json::from_slice(body).map_err(Problem::invalid)
    }
}
