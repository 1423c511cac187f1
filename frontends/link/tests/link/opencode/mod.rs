//! A fake OpenCode, which a test plays by hand. It has the real ones' awkward habits: it stores no
//! text until a part ends, replays no event, and answers an unknown route with a web page.

mod v1;
mod v2;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Version {
    One,
    Two,
}

#[derive(Clone)]
pub(crate) struct OpenCode(Arc<Mutex<State>>);

pub(crate) struct State {
    version: Version,
    clock: u64,
    pub(crate) sessions: Vec<Session>,
    requests: Vec<Request>,
    pub(crate) streams: Vec<mpsc::UnboundedSender<String>>,
    /// While set, events are lost.
    pub(crate) is_mute: bool,
    /// How many health checks are still to fail.
    pub(crate) bad_checks: usize,
    pub(crate) mcp: Vec<Value>,
    /// Each verdict on a request, as `once`, `reject: REASON` or the answers.
    pub(crate) verdicts: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) id: String,
    parent: Option<String>,
    pub(crate) directory: String,
    updated: u64,
    is_busy: bool,
    /// Its own permission rules.
    pub(crate) rules: Vec<Value>,
    pub(crate) profile: Option<String>,
    pub(crate) messages: Vec<Message>,
}

#[derive(Default)]
pub(crate) struct Message {
    id: String,
    created: u64,
    is_user: bool,
    text: Option<String>,
    calls: Vec<Call>,
    end: Option<End>,
}

struct Call {
    id: String,
    input: Value,
    status: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Done,
    Denied,
    Aborted,
    Failed,
}

#[derive(Clone)]
struct Request {
    /// Also that of its call.
    id: String,
    session: String,
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Shell,
    Edit,
    Mcp,
    Question,
}

pub(crate) const COMMAND: &str = "make && make install";
pub(crate) const PATCH: &str = "@@ -1 +1 @@\n-one\n+uno\n";
pub(crate) const COMPLAINT: &str = "the model is unwell";

enum Happening<'a> {
    Changed,
    Asked,
    Began(&'a str),
    Text(&'a str, &'a str),
    Ended(&'a str),
}

struct Asked<'a> {
    method: &'a str,
    route: &'a [&'a str],
    query: &'a HashMap<String, String>,
    body: Value,
}

impl OpenCode {
    pub(crate) fn new(version: Version) -> Self {
        let (sessions, requests, streams, mcp, verdicts) = Default::default();
        let (clock, is_mute, bad_checks) = (1000, false, 0);
        let state = State {
            version,
            clock,
            sessions,
            requests,
            streams,
            is_mute,
            bad_checks,
            mcp,
            verdicts,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Serves until the test ends, and returns its URL.
    pub(crate) async fn listen(&self, port: u16, password: &str) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let wanted = format!("Basic {}", BASE64_STANDARD.encode(format!("opencode:{password}")));
        let fake = self.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            if headers.get("authorization").is_none_or(|given| *given != wanted) {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            let route: Vec<_> = uri.path().split('/').skip(1).collect();
            let query = &Query::try_from_uri(&uri).unwrap().0;
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let asked = Asked { method: method.as_str(), route: &route, query, body };
            let state = &mut *fake.lock();
            let answer = match state.version {
                Version::One => v1::answer(state, &asked),
                Version::Two => v2::answer(state, &asked),
            };
            answer.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        url
    }
}

/// What a test does as the model, or as a person at the machine.
impl State {
    pub(crate) fn create(&mut self, directory: &str, parent: Option<&str>) -> String {
        let (id, parent) = (self.id("ses"), parent.map(str::to_owned));
        let directory = directory.to_owned();
        self.sessions.push(Session { id: id.clone(), parent, directory, ..Session::default() });
        self.touch(&id);
        id
    }

    pub(crate) fn prompt(&mut self, session: &str, text: &str) {
        self.add(session, Message { is_user: true, text: Some(text.into()), ..Message::default() });
    }

    /// Begins a reply and streams its first words.
    pub(crate) fn begin(&mut self, session: &str, text: &str) {
        let message =
            self.add(session, Message { text: Some(String::new()), ..Message::default() });
        self.emit(session, &Happening::Began(&message));
        self.say(session, text);
    }

    pub(crate) fn say(&mut self, session: &str, text: &str) {
        let reply = self.reply(session);
        reply.text.as_mut().unwrap().push_str(text);
        let message = reply.id.clone();
        self.emit(session, &Happening::Text(&message, text));
    }

    /// Makes a call that has to wait for a person, and returns the request's id.
    pub(crate) fn ask(&mut self, session: &str, kind: Kind) -> String {
        if !self.session(session).unwrap().messages.last().is_some_and(Message::is_open) {
            self.add(session, Message::default());
        }
        let input = match kind {
            Kind::Shell => json!({ "command": COMMAND }),
            _ => json!({ "path": "a.txt" }),
        };
        let id = self.id("req");
        let reply = self.reply(session);
        reply.calls.push(Call { id: id.clone(), input, status: "running" });
        let message = reply.id.clone();
        self.requests.push(Request { id: id.clone(), session: session.into(), message, kind });
        self.touch(session);
        self.emit(session, &Happening::Asked);
        id
    }

    pub(crate) fn end(&mut self, session: &str, end: End) {
        let reply = self.reply(session);
        reply.end = Some(end);
        let running = reply.calls.iter_mut().filter(|call| call.status == "running");
        running.for_each(|call| call.status = "error");
        let message = reply.id.clone();
        self.session_mut(session).is_busy = false;
        // The first version goes on listing the requests of an aborted turn.
        if self.version == Version::Two || end != End::Aborted {
            self.requests.retain(|request| request.message != message);
        }
        self.emit(session, &Happening::Ended(&message));
        self.touch(session);
        self.touch(session);
    }

    pub(crate) fn turn(&mut self, session: &str, prompt: &str, reply: &str) {
        self.prompt(session, prompt);
        self.begin(session, reply);
        self.end(session, End::Done);
    }

    pub(crate) fn drop_streams(&mut self) {
        self.streams.clear();
    }

    /// Leaves things as a kill and a new start do.
    pub(crate) fn crash(&mut self) {
        self.requests.clear();
        self.sessions.iter_mut().for_each(|session| session.is_busy = false);
        self.drop_streams();
    }

    pub(crate) fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }
}

/// Each profile's rules, as a tool, a pattern and an effect. `shell` is what version 1 calls `bash`.
const PROFILES: [(&str, &[[&str; 3]]); 2] = [
    ("build", &[["*", "*", "allow"], ["shell", "rm *", "deny"]]),
    ("plan", &[["*", "*", "allow"], ["edit", "*", "deny"]]),
];

/// What the two versions' routes share.
impl State {
    fn settle(&mut self, id: &str, verdict: String) -> Option<()> {
        let at = self.requests.iter().position(|request| request.id == id)?;
        let Request { session, message, .. } = self.requests.remove(at);
        let messages = &mut self.session_mut(&session).messages;
        let calls = &mut messages.iter_mut().find(|it| it.id == message)?.calls;
        let status = if verdict.starts_with("reject") { "error" } else { "completed" };
        calls.iter_mut().find(|call| call.id == id)?.status = status;
        if verdict == "reject" {
            self.end(&session, End::Denied);
        }
        self.verdicts.push(verdict);
        self.emit(&session, &Happening::Asked);
        self.touch(&session);
        Some(())
    }

    fn requests_in(&self, directory: &str, are_questions: bool) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(move |request| {
            (request.kind == Kind::Question) == are_questions
                && self.session(&request.session).unwrap().directory == directory
        })
    }

    fn roots(&self, directory: &str) -> impl Iterator<Item = &Session> {
        self.sessions
            .iter()
            .rev()
            .filter(move |it| it.directory == directory && it.parent.is_none())
    }

    fn health(&mut self, body: Value) -> Response {
        let Some(left) = self.bad_checks.checked_sub(1) else { return reply(body) };
        self.bad_checks = left;
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }

    fn stream(&mut self) -> Response {
        let (sender, mut lines) = mpsc::unbounded_channel();
        sender.send(": heartbeat\n\n".to_owned()).unwrap();
        self.streams.push(sender);
        let next = move |context: &mut std::task::Context<'_>| {
            lines.poll_recv(context).map(|line| line.map(Ok::<_, Infallible>))
        };
        Body::from_stream(futures_util::stream::poll_fn(next)).into_response()
    }

    fn add(&mut self, session: &str, message: Message) -> String {
        let (id, created) = (self.id("msg"), self.clock);
        let own = self.session_mut(session);
        own.messages.push(Message { id: id.clone(), created, ..message });
        own.is_busy = true;
        self.touch(session);
        id
    }

    fn touch(&mut self, session: &str) {
        self.clock += 2;
        self.session_mut(session).updated = self.clock;
        self.emit(session, &Happening::Changed);
    }

    fn emit(&mut self, session: &str, happening: &Happening<'_>) {
        let event = match self.version {
            Version::One => v1::event(session, happening),
            Version::Two => v2::event(session, happening),
        };
        // In two pieces, as a network may deliver it.
        for piece in ["dat".to_owned(), format!("a: {event}\n\n")] {
            self.streams.retain(|stream| self.is_mute || stream.send(piece.clone()).is_ok());
        }
    }

    fn id(&mut self, prefix: &str) -> String {
        self.clock += 1;
        format!("{prefix}_{}", self.clock)
    }

    fn session_mut(&mut self, id: &str) -> &mut Session {
        self.sessions.iter_mut().find(|session| session.id == id).unwrap()
    }

    fn reply(&mut self, session: &str) -> &mut Message {
        self.session_mut(session).messages.iter_mut().rfind(|it| !it.is_user).unwrap()
    }
}

impl Message {
    fn is_open(&self) -> bool {
        !self.is_user && self.end.is_none()
    }

    fn stored_text(&self) -> Option<&str> {
        self.text.as_deref().map(|text| if self.is_open() { "" } else { text })
    }
}

impl Asked<'_> {
    fn limit(&self) -> usize {
        self.query["limit"].parse().unwrap()
    }

    /// A permission's verdict, given the key that the version has it under.
    fn verdict(&self, key: &str) -> String {
        with_reason(self.body[key].as_str().unwrap(), self.body["message"].as_str())
    }
}

fn with_reason(verdict: &str, reason: Option<&str>) -> String {
    reason.map_or(verdict.to_owned(), |reason| format!("{verdict}: {reason}"))
}

fn reply(body: Value) -> Response {
    Json(body).into_response()
}

fn web_page() -> Response {
    Html("<!doctype html>").into_response()
}
