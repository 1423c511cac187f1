//! The JSON that phones are given.

use serde_json::{Value, json};
use stash_relay::{Message, Part, Request, Role, Session};

use crate::markdown;
use crate::store::{DeviceRecord, SessionRecord};

/// A change that phones are told of, as a JSON object that lacks only its number. Each replaces
/// what it names, so a phone may apply one that it already has.
pub(crate) struct Event(String);

impl Event {
    pub(crate) fn machine(machine: &Value) -> Self {
        Self::new(&json!({ "type": "machine", "machine": machine }))
    }

    pub(crate) fn machine_gone(id: &str) -> Self {
        Self::new(&json!({ "type": "machine_gone", "machine": id }))
    }

    pub(crate) fn session(record: &SessionRecord) -> Self {
        Self::new(&json!({ "type": "session", "session": session(record) }))
    }

    pub(crate) fn session_gone(id: &str) -> Self {
        Self::new(&json!({ "type": "session_gone", "session": id }))
    }

    pub(crate) fn message(session: &str, it: &Message) -> Self {
        Self::new(&json!({ "type": "message", "session": session, "message": message(it) }))
    }

    pub(crate) fn part(session: &str, message: &str, role: Role, it: &Part) -> Self {
        let part = part(role, it);
        Self::new(&json!({ "type": "part", "session": session, "message": message, "part": part }))
    }

    pub(crate) fn request(request: &Request) -> Self {
        Self::new(&json!({ "type": "request", "request": request }))
    }

    pub(crate) fn request_closed(Request { session, id, .. }: &Request) -> Self {
        Self::new(&json!({ "type": "request_closed", "session": session, "request": id }))
    }

    pub(crate) fn numbered(&self, seq: u64) -> String {
        format!("{{\"seq\":{seq},{}", &self.0[1..])
    }

    fn new(object: &Value) -> Self {
        Self(object.to_string())
    }
}

pub(crate) fn machine(record: &DeviceRecord, online: bool) -> Value {
    json!({
        "id": record.id,
        "name": record.name,
        "online": online,
        "last_seen": record.last_seen,
        "projects": record.report.projects,
        "health": record.report.health,
    })
}

pub(crate) fn session(record: &SessionRecord) -> Value {
    let mut view = json!(Session { id: record.id.clone(), ..record.state.clone() });
    view["machine"] = json!(record.machine);
    view["preview"] = json!(record.preview);
    view
}

pub(crate) fn message(Message { id, role, created, parts, note }: &Message) -> Value {
    let parts: Vec<_> = parts.iter().map(|it| part(*role, it)).collect();
    let mut view = json!({ "id": id, "role": role, "created": created, "parts": parts });
    if let Some(note) = note {
        view["note"] = json!(note);
    }
    view
}

fn part(role: Role, part: &Part) -> Value {
    let mut view = json!(part);
    if let (Role::Assistant, Part::Text { text, .. } | Part::Reasoning { text, .. }) = (role, part)
    {
        view["html"] = markdown::to_html(text).into();
    }
    view
}
