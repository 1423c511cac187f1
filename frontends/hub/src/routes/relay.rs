//! Carrying a phone's command to a machine, once, and bringing back the outcome.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde_json::json;
use stash_relay::{Command, Down, MAX_FRAME, Outcome};

use super::{Answer, Problem, guard};
use crate::board::Caller;
use crate::line::Unanswered;
use crate::site::Site;
use crate::{DeviceKind, blocking, secret};

const PATIENCE: Duration = Duration::from_secs(60);

/// Commit hooks, a push and the start of an agent take longer.
const LONG_PATIENCE: Duration = Duration::from_secs(180);

/// The means for one request to command a machine.
pub(super) struct Relay {
    pub(super) site: Arc<Site>,
    phone: Caller,
    /// The request's `Idempotency-Key`, or else a random one.
    key: String,
    /// Whether only to learn how the command went, and to call it off if it never arrived.
    is_recall: bool,
}

impl FromRequestParts<Arc<Site>> for Relay {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
        let phone =
            parts.extensions.get().cloned().ok_or_else(|| guard::unknown(DeviceKind::Phone))?;
        let given = parts.headers.get("idempotency-key");
        let key = match given.filter(|key| !key.is_empty() && !parts.method.is_safe()) {
            Some(key) => hex::encode(key),
            None => secret::credential()?,
        };
        let is_recall = parts.headers.contains_key("idempotency-recall");
        Ok(Self { site: site.clone(), phone, key, is_recall })
    }
}

impl Relay {
    /// Sends a command that is about a session, given the machine's own id for that.
    pub(super) async fn ask_session(
        self,
        id: &str,
        command: impl FnOnce(String) -> Command,
    ) -> Answer {
        let session =
            self.site.board().session(id).map(|it| (it.machine.clone(), it.state.id.clone()));
        let (machine, own_id) = session.ok_or_else(|| Problem::missing("session"))?;
        self.ask_machine(&machine, command(own_id)).await
    }

    /// Answers with the fields of the outcome.
    pub(super) async fn ask_machine(&self, machine: &str, command: Command) -> Answer {
        let mut fields = json!(self.call(machine, command).await?);
        fields.as_object_mut().map(|fields| fields.remove("type"));
        Ok(Json(fields))
    }

    pub(super) async fn call(&self, machine: &str, command: Command) -> Result<Outcome, Problem> {
        let (name, line) =
            self.site.board().line(machine).ok_or_else(|| Problem::missing("machine"))?;
        let problem = |status, what: &str| Problem::new(status, format_args!("{name} {what}"));
        let line = line.ok_or_else(|| problem(StatusCode::SERVICE_UNAVAILABLE, "is offline"))?;
        let patience = match command {
            Command::Ship { .. } | Command::Push { .. } | Command::CreateSession { .. } => {
                LONG_PATIENCE
            }
            _ => PATIENCE,
        };
        let fits = expectation(&command);

        let (phone, key, is_recall) = (self.phone.id.clone(), self.key.clone(), self.is_recall);
        let (id, frame) = blocking::run(move || frame(&phone, &key, command, is_recall)).await;
        if frame.len() > MAX_FRAME {
            return Err(Problem::too_large());
        }
        let outcome =
            line.call(id, frame, patience).await.map_err(|unanswered| match unanswered {
                Unanswered::Swamped => problem(StatusCode::TOO_MANY_REQUESTS, "has too much to do"),
                Unanswered::Cut => {
                    problem(StatusCode::SERVICE_UNAVAILABLE, "went offline before it answered")
                }
                Unanswered::Late => problem(StatusCode::GATEWAY_TIMEOUT, "did not answer in time"),
            })??;
        Some(outcome)
            .filter(fits)
            .ok_or_else(|| problem(StatusCode::BAD_GATEWAY, "gave the wrong kind of answer"))
    }
}

/// A command's id and its frame. A retry gets the same id, even from a hub that has restarted.
fn frame(phone: &str, key: &str, mut command: Command, is_recall: bool) -> (String, String) {
    // A prompt's name in the queue is no part of what it asks.
    let name = if let Command::Prompt { id, .. } = &mut command { id.take() } else { None };
    let id = secret::hash(&[phone, key, &json!(command).to_string()]);
    if let Command::Prompt { id: unnamed, .. } = &mut command {
        *unnamed = name.or(Some(id.clone()));
    }
    let command = if is_recall { Command::Recall } else { command };
    (id.clone(), json!(Down::Command { id, command }).to_string())
}

/// The test of whether an outcome is the kind that the command gives.
fn expectation(command: &Command) -> fn(&Outcome) -> bool {
    match command {
        Command::CreateSession { .. } => |it| matches!(it, Outcome::Session { .. }),
        Command::Diff { .. } => |it| matches!(it, Outcome::Diff { .. }),
        Command::Ship { .. } | Command::Push { .. } => |it| matches!(it, Outcome::Shipped { .. }),
        Command::ListStashes => |it| matches!(it, Outcome::Stashes { .. }),
        Command::ListFiles { .. } => |it| matches!(it, Outcome::Entries { .. }),
        Command::ReadFile { .. } => |it| matches!(it, Outcome::File { .. }),
        Command::ReadBytes { .. } => |it| matches!(it, Outcome::Bytes { .. }),
        Command::FindTargets { .. } => |it| matches!(it, Outcome::Targets { .. }),
        Command::Search { .. } => |it| matches!(it, Outcome::Matches { .. }),
        Command::WriteFile { .. } => |it| matches!(it, Outcome::Written { .. }),
        Command::ListConflicts { .. } => |it| matches!(it, Outcome::Conflicts { .. }),
        _ => |it| matches!(it, Outcome::Done),
    }
}
