//! The sessions that machines report, and the requests that are open in them.

use std::cmp::Reverse;

use serde_json::{Value, json};
use stash_relay::{Request, Session, Status};

use super::Board;
use super::backlog::Item;
use crate::push::Signal;
use crate::store::SessionRecord;
use crate::view::{self, Event};
use crate::{markdown, secret};

const MAX_SESSIONS_OF_A_MACHINE: usize = 10_000;

/// The hub's id for a machine's session. Since the machine's own id goes into it, nothing that one
/// machine says can name a session of another.
pub(crate) fn session_id(machine: &str, own_id: &str) -> String {
    secret::hash(&[machine, own_id])[..32].to_owned()
}

impl Board {
    pub(super) fn restore(&mut self, record: SessionRecord) {
        let Some(member) = self.devices.get_mut(&record.machine) else { return };
        member.sessions.insert(record.id.clone());
        if record.state.status == Status::Busy {
            self.signal(Signal::Busy(&record.id));
        }
        self.sessions.insert(record.id.clone(), record);
    }

    pub(crate) fn put_session(&mut self, machine: &str, mut state: Session) {
        let id = session_id(machine, &state.id);
        let Some(member) = self.devices.get_mut(machine) else { return };
        if member.sessions.len() >= MAX_SESSIONS_OF_A_MACHINE && !member.sessions.contains(&id) {
            tracing::warn!(machine, "left out a session, having {MAX_SESSIONS_OF_A_MACHINE}");
            return;
        }
        member.sessions.insert(id.clone());

        state.title = markdown::one_line(&state.title);
        let signal = match state.status {
            Status::Busy => Signal::Busy(&id),
            // With no error, it was a person who stopped it.
            Status::Stopped if state.error.is_none() => Signal::Dropped(&id),
            Status::Idle | Status::Stopped | Status::Failed => Signal::Finished(&id),
        };
        let known = if state.status == Status::Busy { 0 } else { state.updated };
        let earlier = self.sessions.remove(&id);
        let is_news = earlier.as_ref().is_none_or(|earlier| earlier.state != state);
        let (preview, preview_at) =
            earlier.map(|it| (it.preview, it.preview_at)).unwrap_or_default();
        let machine = machine.to_owned();
        let record = SessionRecord { id: id.clone(), machine, state, preview, preview_at, known };
        self.sessions.insert(id.clone(), record);
        self.backlog.mark(Item::Session(id.clone()));
        if self.refresh_preview(&id) || is_news {
            self.publish_session(&id);
        }
        self.signal(signal);
    }

    /// Has the machine report all of a session again when it next connects.
    pub(crate) fn doubt_session(&mut self, id: &str) {
        self.sessions.get_mut(id).into_iter().for_each(|it| it.known = it.known.min(1));
    }

    /// Stops a session that is busy.
    pub(crate) fn abandon_session(&mut self, id: &str, error: String) {
        let Some(SessionRecord { machine, state, .. }) = self.sessions.get(id) else { return };
        if state.status != Status::Busy {
            return;
        }
        // Dated just before the agent's last word, so that the machine still reports that.
        let updated = state.updated.saturating_sub(1);
        let stopped =
            Session { status: Status::Stopped, error: Some(error), updated, ..state.clone() };
        self.put_session(&machine.clone(), stopped);
    }

    /// Takes in a session that a command has created, unless a report of it came first.
    pub(crate) fn adopt_session(&mut self, machine: &str, state: Session) {
        if !self.sessions.contains_key(&session_id(machine, &state.id)) {
            self.put_session(machine, state);
        }
    }

    pub(crate) fn remove_session(&mut self, id: &str) {
        let Some(SessionRecord { machine, .. }) = self.sessions.remove(id) else { return };
        if let Some(member) = self.devices.get_mut(&machine) {
            member.sessions.remove(id);
            let others = member.record.report.requests.iter().filter(|it| it.session != id);
            let others = others.cloned().collect();
            self.replace_requests(&machine, others);
        }
        self.recent.remove(id);
        self.backlog.mark(Item::SessionGone(id.to_owned()));
        self.feed.publish(&Event::session_gone(id));
        self.signal(Signal::Dropped(id));
    }

    /// Takes all the requests that are open on a machine, with its own ids for their sessions.
    pub(crate) fn set_requests(&mut self, machine: &str, reported: Vec<Request>) {
        let mut open: Vec<Request> = Vec::new();
        for request in reported {
            let request = Request { session: session_id(machine, &request.session), ..request };
            if self.sessions.contains_key(&request.session) && find(&open, &request).is_none() {
                open.push(request);
            }
        }
        self.replace_requests(machine, open);
    }

    fn replace_requests(&mut self, machine: &str, open: Vec<Request>) {
        let Some(member) = self.devices.get_mut(machine) else { return };
        if member.record.report.requests == open {
            return;
        }
        let earlier = std::mem::replace(&mut member.record.report.requests, open.clone());
        self.backlog.mark(Item::Device(machine.to_owned()));
        for closed in earlier.iter().filter(|request| find(&open, request).is_none()) {
            self.feed.publish(&Event::request_closed(closed));
        }
        for request in &open {
            let before = find(&earlier, request);
            if before != Some(request) {
                self.feed.publish(&Event::request(request));
            }
            if before.is_none() {
                self.signal(Signal::Asked { session: &request.session, request: &request.id });
            }
        }
    }

    /// Every session, newest first, and every open request.
    pub(crate) fn overview(&self) -> Value {
        let mut sessions: Vec<_> = self.sessions.values().collect();
        sessions.sort_unstable_by_key(|it| (Reverse(it.state.updated), &it.id));
        let sessions: Vec<_> = sessions.into_iter().map(view::session).collect();
        let requests: Vec<_> =
            self.devices.values().flat_map(|it| &it.record.report.requests).collect();
        json!({ "cursor": self.feed.cursor(), "sessions": sessions, "requests": requests })
    }

    pub(crate) fn session(&self, id: &str) -> Option<&SessionRecord> {
        self.sessions.get(id)
    }

    pub(crate) fn requests(&self, session: &SessionRecord) -> Vec<&Request> {
        let member = self.devices.get(&session.machine);
        let open = member.into_iter().flat_map(|member| &member.record.report.requests);
        open.filter(|request| request.session == session.id).collect()
    }

    pub(super) fn publish_session(&mut self, id: &str) {
        if let Some(record) = self.sessions.get(id) {
            self.feed.publish(&Event::session(record));
        }
    }
}

fn find<'a>(requests: &'a [Request], like: &Request) -> Option<&'a Request> {
    requests.iter().find(|it| it.id == like.id && it.session == like.session)
}
