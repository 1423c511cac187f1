//! A request for permission, from its arrival to its answer.

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome as Outcome,
    RequestPermissionResponse as Response, SelectedPermissionOutcome,
};
use stash_relay::RefusalKind::Invalid;
use stash_relay::Request;

use super::call::Call;
use super::catalog::Spec;
use crate::Answer;
use crate::agent::Verdict;
use crate::agent::present::one_line;

/// The agent's side of a request. Dropping it answers that the request was cancelled.
pub(super) struct Asker {
    pub(super) options: Vec<PermissionOption>,
    pub(super) responder: Option<Responder<Response>>,
}

pub(super) struct Permission {
    pub(super) request: Request,
    asker: Asker,
}

impl Permission {
    pub(super) fn new(id: String, session: String, call: &Call, asker: Asker, spec: &Spec) -> Self {
        let reach = asker.option(Kind::AllowAlways).map(|option| {
            let known = spec.known.and_then(|known| match call.name() {
                "shell" => Some(known.reach[0]),
                "edit" => Some(known.reach[1]),
                _ => None,
            });
            let unknown = "Unless that says otherwise, it may hold for later sessions too.";
            format!(
                "{} calls this “{}”. {}",
                spec.name,
                one_line(&option.name),
                known.unwrap_or(unknown)
            )
        });
        Self { request: Request { id, session, ask: call.to_ask(reach) }, asker }
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        self.asker.responder.as_ref().is_none_or(|it| it.cancellation().is_cancelled())
    }

    pub(super) fn answer(&mut self, verdict: &Verdict) -> Answer<()> {
        let kind = match verdict {
            Verdict::Allow { always: true } => Kind::AllowAlways,
            Verdict::Allow { always: false } => Kind::AllowOnce,
            Verdict::Deny { .. } | Verdict::Answers(_) => Kind::RejectOnce,
        };
        let outcome = match self.asker.option(kind) {
            Some(it) => Outcome::Selected(SelectedPermissionOutcome::new(it.option_id.clone())),
            None if kind == Kind::RejectOnce => Outcome::Cancelled,
            None => return Err(Invalid.because("The agent does not offer that for this request")),
        };
        self.asker.respond(outcome);
        Ok(())
    }
}

impl Asker {
    /// Of several, the one whose words promise least.
    fn option(&self, kind: Kind) -> Option<&PermissionOption> {
        let offered = self.options.iter().filter(|option| option.kind == kind);
        offered.min_by_key(|it| (!it.name.contains("session"), it.name.contains(" all ")))
    }

    fn respond(&mut self, outcome: Outcome) {
        self.responder.take().map(|responder| responder.respond(Response::new(outcome)));
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        self.respond(Outcome::Cancelled);
    }
}
