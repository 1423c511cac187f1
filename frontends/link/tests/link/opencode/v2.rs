//! The routes and events of OpenCode 2.

use axum::response::Response;
use serde_json::{Value, json};

use super::{
    Asked, COMPLAINT, End, Happening, Kind, Message, PATCH, Request, Session, State, reply,
    web_page, with_reason,
};

pub(super) fn answer(state: &mut State, asked: &Asked<'_>) -> Option<Response> {
    let ["api", route @ ..] = asked.route else { return Some(web_page()) };
    let (location, body) = (|| asked.query["location[directory]"].as_str(), &asked.body);
    let data = match (asked.method, route) {
        ("GET", ["info"]) => return Some(state.health(json!({ "version": "2.0.0" }))),
        ("GET", ["event"]) => return Some(state.stream()),
        ("GET", ["session"]) => state.roots(&asked.query["directory"]).map(session).collect(),
        ("POST", ["session"]) => {
            let id = state.create(body["location"]["directory"].as_str()?, None);

            session(state.session(&id)?)
        }
        ("GET", ["agent"]) => super::PROFILES.into_iter().map(profile).collect(),
        ("PATCH", ["session", id]) => {
            json!(state.session_mut(id).rules.clone_from(body["permissions"].as_array()?))
        }
        ("GET", ["session", "active"]) => {
            state.sessions.iter().filter(|it| it.is_busy).map(|it| (&it.id, json!({}))).collect()
        }
        ("GET", ["session", id]) => session(state.session(id)?),
        ("GET", ["session", id, "message"]) => {
            let from = asked.query.get("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            assert!(asked.limit() <= 200 && asked.query.contains_key("order") == (from == 0));
            let items = state.session(id)?.messages.iter().flat_map(items).rev();
            let page: Vec<_> = items.skip(from).take(asked.limit()).collect();
            let next = (from + page.len()).to_string();
            return Some(reply(json!({ "data": page, "cursor": { "next": next } })));
        }
        ("GET", ["session", id, "message", wanted]) => {
            items(state.session(id)?.messages.iter().find(|it| it.id == *wanted)?).remove(0)
        }
        ("POST", ["session", id, "prompt"]) => json!(state.prompt(id, body["text"].as_str()?)),
        ("POST", ["session", id, "interrupt"]) => json!(state.end(id, End::Aborted)),
        ("GET", ["permission", "request"] | ["form"]) => {
            state.requests_in(location(), route == ["form"]).map(request).collect()
        }
        (_, ["session", owner, _, id, ..])
            if !state.requests.iter().any(|it| it.id == *id && it.session == *owner) =>
        {
            return None;
        }
        ("POST", ["session", _, "permission", id, "reply"]) => {
            json!(state.settle(id, asked.verdict("decision"))?)
        }
        ("POST", ["session", _, "form", id, "reply"]) => {
            json!(state.settle(id, body["answer"]["q0"].to_string())?)
        }
        ("DELETE", ["session", _, "form", id]) => {
            let reason = asked.query.get("message").map(String::as_str);
            json!(state.settle(id, with_reason("reject", reason))?)
        }
        ("GET", ["mcp"]) => (state.mcp.iter())
            .map(|_| json!({ "name": "stash", "status": { "status": "connected" } }))
            .collect(),
        ("PUT", ["experimental", "mcp", "stash"]) => json!(state.mcp.push(body["config"].clone())),
        _ => return None,
    };
    Some(reply(json!({ "data": data })))
}

pub(super) fn event(session: &str, happening: &Happening<'_>) -> Value {
    let (kind, message, delta) = match *happening {
        Happening::Changed => ("session.step.ended", "", ""),
        Happening::Asked => ("permission.asked", "", ""),
        Happening::Began(message) => ("session.text.started", message, ""),
        Happening::Text(message, text) => ("session.text.delta", message, text),
        Happening::Ended(message) => ("session.text.ended", message, ""),
    };
    let data = json!({ "sessionID": session, "assistantMessageID": message, "ordinal": 0, "delta": delta });
    json!({ "type": kind, "data": data })
}

fn profile((name, rules): (&str, &[[&str; 3]])) -> Value {
    let rule = |[tool, pattern, effect]: &[&str; 3]| json!({ "action": tool, "resource": pattern, "effect": effect });
    let rules = Vec::from_iter(rules.iter().map(rule));
    json!({ "id": name, "mode": "primary", "hidden": false, "permissions": rules })
}

fn session(it: &Session) -> Value {
    json!({
        "agent": it.profile, "permissions": it.rules,
        "id": it.id, "parentID": it.parent, "location": { "directory": it.directory },
        "time": { "created": 1, "updated": it.updated },
    })
}

/// A message, and the marker after it if it has one.
fn items(it: &Message) -> Vec<Value> {
    let time = json!({ "created": it.created });
    if it.is_user {
        return vec![json!({ "id": it.id, "type": "user", "time": time, "text": it.text })];
    }
    let (outcome, error) = match it.end {
        None => (None, None),
        Some(End::Done) => (Some("succeeded"), None),
        Some(End::Denied) => (None, Some(json!({ "type": "aborted" }))),
        Some(End::Aborted) => (Some("interrupted"), Some(json!({ "type": "aborted" }))),
        Some(End::Failed) => (Some("failed"), Some(json!({ "message": COMPLAINT }))),
    };
    let text = it.stored_text().map(|text| json!({ "type": "text", "text": text }));
    let calls = it.calls.iter().map(|call| {
        let mut state = json!({ "status": call.status, "input": call.input });
        if it.end == Some(End::Denied) {
            state["error"] =
                json!({ "type": "aborted", "message": "The user declined this tool call" });
        }
        json!({ "type": "tool", "id": call.id, "name": "shell", "state": state })
    });
    let content: Vec<_> = text.into_iter().chain(calls).collect();
    let message = json!({ "id": it.id, "type": "assistant", "time": time, "content": content, "error": error });
    let marker = outcome.map(|outcome| {
        json!({ "id": "msg_idle", "type": "idle", "time": time, "outcome": outcome, "error": error })
    });
    [message].into_iter().chain(marker).collect()
}

fn request(it: &Request) -> Value {
    let mut request = match it.kind {
        Kind::Shell => json!({
            "action": "shell", "resources": ["make", "make install"], "save": ["make *", "make *"],
        }),
        Kind::Edit => json!({
            "action": "edit", "resources": ["a.txt"], "metadata": { "files": [{ "patch": PATCH }] },
        }),
        Kind::Mcp => json!({
            "action": "stash_stash_read", "resources": ["*"],
            "metadata": { "input": { "path": "a.txt" } },
        }),
        Kind::Question => json!({ "fields": [{
            "key": "q0", "type": "multiselect", "description": "Which?", "custom": true,
            "options": [{ "value": "Red", "label": "Red", "description": "Warm" }],
        }] }),
    };
    (request["id"], request["sessionID"]) = (json!(it.id), json!(it.session));
    request["source"] = json!({ "type": "tool", "messageID": it.message, "id": it.id });
    request
}
