//! The routes and events of OpenCode 1.

use axum::response::Response;
use serde_json::{Value, json};

use super::{
    Asked, COMPLAINT, End, Happening, Kind, Message, PATCH, Request, Session, State, reply,
    web_page,
};

pub(super) fn answer(state: &mut State, asked: &Asked<'_>) -> Option<Response> {
    let (directory, body) = (|| asked.query["directory"].as_str(), &asked.body);
    Some(reply(match (asked.method, asked.route) {
        ("GET", ["global", "health"]) => {
            return Some(state.health(json!({ "healthy": true, "version": "1.0.0" })));
        }
        ("GET", ["global", "event"]) => return Some(state.stream()),
        ("GET", ["session"]) => state.roots(directory()).map(session).collect(),
        ("POST", ["session"]) => {
            let id = state.create(directory(), None);

            session(state.session(&id)?)
        }
        ("GET", ["agent"]) => super::PROFILES.into_iter().map(profile).collect(),
        ("PATCH", ["session", id]) => {
            json!(state.session_mut(id).rules.extend(body["permission"].as_array()?.clone()))
        }
        ("GET", ["session", "status"]) => (state.sessions.iter())
            .filter(|it| it.is_busy && it.directory == directory())
            .map(|it| (&it.id, json!({ "type": "busy" })))
            .collect(),
        ("GET", ["session", id]) => session(state.session(id)?),
        ("GET", ["session", id, "message"]) => {
            let messages = &state.session(id)?.messages;
            messages[messages.len().saturating_sub(asked.limit())..].iter().map(message).collect()
        }
        ("GET", ["session", id, "message", wanted]) => {
            message(state.session(id)?.messages.iter().find(|it| it.id == *wanted)?)
        }
        ("POST", ["session", id, "prompt_async"]) => {
            state.session_mut(id).profile = body["agent"].as_str().map(str::to_owned);
            json!(state.prompt(id, body["parts"][0]["text"].as_str()?))
        }
        ("POST", ["session", id, "abort"]) => json!(state.end(id, End::Aborted)),
        ("GET", [list @ ("permission" | "question")]) => {
            state.requests_in(directory(), *list == "question").map(request).collect()
        }
        ("POST", ["permission", id, "reply"]) => json!(state.settle(id, asked.verdict("reply"))?),
        ("POST", ["question", id, "reply"]) => {
            json!(state.settle(id, body["answers"][0].to_string())?)
        }
        ("POST", ["question", id, "reject"]) => json!(state.settle(id, "reject".into())?),
        ("GET", ["mcp"]) => {
            state.mcp.iter().map(|_| ("stash", json!({ "status": "connected" }))).collect()
        }
        ("POST", ["mcp"]) if body["name"] == "stash" => {
            json!(state.mcp.push(body["config"].clone()))
        }
        _ => return Some(web_page()),
    }))
}

pub(super) fn event(session: &str, happening: &Happening<'_>) -> Value {
    let part = |message, time| {
        let part =
            json!({ "id": "prt", "messageID": message, "type": "text", "text": "", "time": time });
        ("message.part.updated", json!({ "part": part }))
    };
    let (kind, mut properties) = match happening {
        Happening::Changed => ("session.updated", json!({})),
        Happening::Asked => ("permission.asked", json!({})),
        Happening::Began(message) => part(message, json!({ "start": 1 })),
        Happening::Ended(message) => part(message, json!({ "start": 1, "end": 2 })),
        Happening::Text(message, text) => (
            "message.part.delta",
            json!({ "messageID": message, "partID": "prt", "field": "text", "delta": text }),
        ),
    };
    properties["sessionID"] = session.into();
    json!({ "payload": { "type": kind, "properties": properties } })
}

fn profile((name, rules): (&str, &[[&str; 3]])) -> Value {
    let rule = |[tool, pattern, effect]: &[&str; 3]| json!({ "permission": tool.replace("shell", "bash"), "pattern": pattern, "action": effect });
    json!({ "name": name, "mode": "primary", "permission": Vec::from_iter(rules.iter().map(rule)) })
}

fn session(it: &Session) -> Value {
    json!({
        "agent": it.profile, "permission": it.rules,
        "id": it.id, "parentID": it.parent, "directory": it.directory,
        "title": "New session - 2000-01-01T00:00:00.000Z",
        "time": { "created": 1, "updated": it.updated },
    })
}

fn message(it: &Message) -> Value {
    let (finish, error) = match it.end {
        None => (None, None),
        Some(End::Done) => (Some("stop"), None),
        Some(End::Denied) => (Some("tool-calls"), None),
        Some(End::Aborted) => (None, Some(json!({ "name": "MessageAbortedError" }))),
        Some(End::Failed) => {
            (None, Some(json!({ "name": "APIError", "data": { "message": COMPLAINT } })))
        }
    };
    let mut parts = vec![json!({ "id": "prt_start", "type": "step-start" })];
    parts.extend(it.stored_text().map(|text| json!({ "id": "prt", "type": "text", "text": text })));
    parts.extend(it.calls.iter().map(|call| {
        let state = json!({ "status": call.status, "input": call.input });
        json!({ "id": call.id, "type": "tool", "callID": call.id, "tool": "bash", "state": state })
    }));
    let info = json!({
        "id": it.id, "role": if it.is_user { "user" } else { "assistant" },
        "time": { "created": it.created, "completed": it.end.map(|_| it.created) },
        "finish": finish, "error": error,
    });
    json!({ "info": info, "parts": parts })
}

fn request(it: &Request) -> Value {
    let mut request = match it.kind {
        Kind::Shell => json!({
            "permission": "bash", "patterns": ["make", "make install"], "always": ["make *"],
            "metadata": { "command": super::COMMAND },
        }),
        Kind::Edit => {
            json!({ "permission": "edit", "patterns": ["a.txt"], "metadata": { "diff": PATCH } })
        }
        Kind::Mcp => json!({ "permission": "stash_stash_read", "patterns": ["*"], "metadata": {} }),
        Kind::Question => json!({ "questions": [{
            "question": "Which?", "multiple": true,
            "options": [{ "label": "Red", "description": "Warm" }],
        }] }),
    };
    (request["id"], request["sessionID"]) = (json!(it.id), json!(it.session));
    request["tool"] = json!({ "messageID": it.message, "callID": it.id });
    request
}
