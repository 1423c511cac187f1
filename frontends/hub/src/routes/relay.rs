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

/// Commit hooks and a push take longer.
const SHIP_PATIENCE: Duration = Duration::from_secs(180);

/// The means for one request to command a machine.
pub(super) struct Relay {
    pub(super) site: Arc<Site>,
    phone: Caller,
    /// The request's `Idempotency-Key`, or else a random one.
    key: String,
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
        Ok(Self { site: site.clone(), phone, key })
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
    pub(super) async fn ask_machine(self, machine: &str, command: Command) -> Answer {
        let mut fields = json!(self.call(machine, command).await?);
        fields.as_object_mut().map(|fields| fields.remove("type"));
        Ok(Json(fields))
    }

    pub(super) async fn call(&self, machine: &str, command: Command) -> Result<Outcome, Problem> {
        let (name, line) =
            self.site.board().line(machine).ok_or_else(|| Problem::missing("machine"))?;
        let problem = |status, what: &str| Problem::new(status, format_args!("{name} {what}"));
        let line = line.ok_or_else(|| problem(StatusCode::SERVICE_UNAVAILABLE, "is offline"))?;
        let patience =
            if matches!(command, Command::Ship { .. }) { SHIP_PATIENCE } else { PATIENCE };
        let fits = expectation(&command);

        let (phone, key) = (self.phone.id.clone(), self.key.clone());
        let (id, frame) = blocking::run(move || frame(&phone, &key, command)).await;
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
fn frame(phone: &str, key: &str, command: Command) -> (String, String) {
    let id = secret::hash(&[phone, key, &json!(command).to_string()]);
    (id.clone(), json!(Down::Command { id, command }).to_string())
}

/// The test of whether an outcome is the kind that the command gives.
fn expectation(command: &Command) -> fn(&Outcome) -> bool {
    match command {
        Command::CreateSession { .. } => |it| matches!(it, Outcome::Session { .. }),
        Command::Diff { .. } => |it| matches!(it, Outcome::Diff { .. }),
        Command::Ship { .. } => |it| matches!(it, Outcome::Shipped { .. }),
        Command::ListStashes => |it| matches!(it, Outcome::Stashes { .. }),
        Command::ListFiles { .. } => |it| matches!(it, Outcome::Entries { .. }),
        Command::ReadFile { .. } => |it| matches!(it, Outcome::File { .. }),
        Command::Search { .. } => |it| matches!(it, Outcome::Matches { .. }),
        Command::WriteFile { .. } => |it| matches!(it, Outcome::Written { .. }),
        Command::ListConflicts { .. } => |it| matches!(it, Outcome::Conflicts { .. }),
        _ => |it| matches!(it, Outcome::Done),
    }
}
