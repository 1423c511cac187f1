//! OpenCode 1.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stash_relay::{Ask, Choice, Message, Part, Question, Request, Retry, Role, Session, Status};

use super::api::{Api, Call, found};
use super::dialect::{self, Dialect, Listing, Model, Waiting, is_question};
use super::events::{self, text};
use super::rules::{Effect, Profile, Rule, Tools};
use crate::Answer;
use crate::agent::present::{self, MAX_TEXT, shorten};
use crate::agent::{Ending, Event, Events, MAX_SESSIONS, Mcp, PartId, Transcript, Verdict};

pub(super) struct V1(pub(super) Api);

impl V1 {
    fn get(&self, project: &str, route: &[&str]) -> Call {
        self.0.call(Method::GET, route, &[("directory", project)])
    }

    fn post(&self, project: &str, route: &[&str], body: &Value) -> Call {
        self.0.call(Method::POST, route, &[("directory", project)]).with(body)
    }

    /// What is being tried again, which only the session's status says.
    async fn retry(&self, session: &Session) -> Answer<Option<Retry>> {
        let all: Value = self.get(&session.project, &["session", "status"]).json().await?;
        let status = &all[&session.id];
        let reason = present::error(status["message"].as_str());
        Ok(status["next"].as_f64().map(|at| Retry { reason, at: at as u64 }))
    }

    /// The input of the call that a request holds up, or `None` if that call is over. An aborted
    /// call's request stays listed, and would seem alive whenever its session is busy again.
    async fn held_call(&self, project: &str, request: &Pending) -> Answer<Option<Value>> {
        let Some(CallId { message, call }) = &request.tool else { return Ok(Some(Value::Null)) };
        let route = ["session", &request.session, "message", message];
        let message: Option<Stored> = found(self.get(project, &route).json().await)?;
        let Some(message) = message.filter(|it| it.info.time.completed.is_none()) else {
            return Ok(None);
        };
        let part = message.parts.iter().find(|part| part["callID"] == **call);
        let state = part.map_or(&Value::Null, |part| &part["state"]);
        let is_over = matches!(state["status"].as_str(), Some("completed" | "error"));
        Ok((!is_over).then(|| state["input"].clone()))
    }
}

#[async_trait]
impl Dialect for V1 {
    fn tools(&self) -> Tools {
        Tools { acting: ["bash", "edit"], delegating: Some("task") }
    }

    async fn profiles(&self, project: &str) -> Answer<Vec<Profile>> {
        let profile = |it: Defined| Profile {
            is_primary: it.mode != "subagent" && it.hidden != Some(true),
            is_subagent: it.mode != "primary",
            rules: it.permission.into_iter().map(Rule::from).collect(),
            name: it.name,
        };
        let all: Vec<Defined> = self.get(project, &["agent"]).json().await?;
        Ok(all.into_iter().map(profile).collect())
    }

    async fn events(&self) -> Answer<Events> {
        let stream = self.0.call(Method::GET, &["global", "event"], &[]).open().await?;
        Ok(events::read(stream, translate))
    }

    async fn sessions(&self, project: &str) -> Answer<Vec<Listing>> {
        let query =
            [("directory", project), ("roots", "true"), ("limit", &MAX_SESSIONS.to_string())];
        let sessions: Vec<Listed> = self.0.call(Method::GET, &["session"], &query).json().await?;
        Ok(sessions.into_iter().map(Listing::from).collect())
    }

    async fn session(&self, project: &str, id: &str) -> Answer<Listing> {
        Ok(self.get(project, &["session", id]).json::<Listed>().await?.into())
    }

    async fn busy(&self, project: &str) -> Answer<BTreeSet<String>> {
        let all: BTreeMap<String, Value> = self.get(project, &["session", "status"]).json().await?;
        Ok(all.into_iter().filter(|(_, it)| it["type"] != "idle").map(|(id, _)| id).collect())
    }

    async fn transcript(&self, session: &Session, limit: usize) -> Answer<Transcript> {
        let query = [("directory", &*session.project), ("limit", &limit.to_string())];
        let call = self.0.call(Method::GET, &["session", &session.id, "message"], &query);
        let stored: Vec<Stored> = call.json().await?;
        let ending = stored.last().and_then(|last| last.info.ending());
        Ok(Transcript {
            retry: if ending.is_none() { self.retry(session).await? } else { None },
            ending,
            is_whole: stored.len() < limit,
            knows_what_runs: false,
            messages: stored.into_iter().map(Message::from).collect(),
        })
    }

    async fn requests(&self, project: &str) -> Answer<Vec<Waiting>> {
        let mut listed: Vec<Pending> = self.get(project, &["permission"]).json().await?;
        listed.extend(self.get(project, &["question"]).json::<Vec<Pending>>().await?);
        let busy = if listed.is_empty() { BTreeSet::new() } else { self.busy(project).await? };
        let mut open = Vec::new();
        for request in listed.into_iter().filter(|request| busy.contains(&request.session)) {
            if let Some(input) = self.held_call(project, &request).await? {
                open.push(request.with_input(&input));
            }
        }
        Ok(open)
    }

    async fn create(&self, project: &str) -> Answer<Listing> {
        Ok(self.post(project, &["session"], &json!({})).json::<Listed>().await?.into())
    }

    async fn add_rules(&self, Listing { session, .. }: &Listing, rules: &[Rule]) -> Answer<()> {
        let rules = Vec::from_iter(rules.iter().cloned().map(Written::from));
        let scope = [("directory", &*session.project)];
        let call = self.0.call(Method::PATCH, &["session", &session.id], &scope);
        call.with(&json!({ "permission": rules })).done().await
    }

    async fn prompt(&self, listing: &Listing, text: &str) -> Answer<()> {
        // Whatever a prompt does not name goes back to its default.
        let mut body = json!({ "parts": [{ "type": "text", "text": text }] });
        if let Some(profile) = &listing.profile {
            body["agent"] = json!(profile);
        }
        if let Some(Model { id, provider, variant }) = &listing.model {
            body["model"] = json!({ "providerID": provider, "modelID": id });
            if let Some(variant) = variant.as_ref().filter(|it| *it != "default") {
                body["variant"] = json!(variant);
            }
        }
        let Session { project, id, .. } = &listing.session;
        self.post(project, &["session", id, "prompt_async"], &body).done().await
    }

    async fn abort(&self, session: &Session) -> Answer<()> {
        self.post(&session.project, &["session", &session.id, "abort"], &json!({})).done().await
    }

    async fn settle(&self, project: &str, request: &Request, verdict: Verdict) -> Answer<()> {
        let (action, body) = match (&request.ask, verdict) {
            (Ask::Permission { .. }, verdict) => ("reply", dialect::reply(&verdict, "reply")),
            (_, Verdict::Answers(answers)) => ("reply", json!({ "answers": answers })),
            // A rejection cannot carry a reason, but an answer can.
            (Ask::Question { questions }, Verdict::Deny { reason: Some(reason) }) => {
                ("reply", json!({ "answers": vec![[reason]; questions.len()] }))
            }
            _ => ("reject", json!({})),
        };
        let kind = if is_question(request) { "question" } else { "permission" };
        self.post(project, &[kind, &request.id, action], &body).done().await
    }

    async fn add_stash(&self, project: &str, config: &Value) -> Answer<()> {
        let servers: Value = self.get(project, &["mcp"]).json().await?;
        if !dialect::wants_stash(&servers[Mcp::NAME]) {
            return Ok(());
        }
        self.post(project, &["mcp"], &json!({ "name": Mcp::NAME, "config": config })).done().await
    }
}

fn translate(event: &Value) -> Option<Event> {
    let (kind, data) = (event["payload"]["type"].as_str()?, &event["payload"]["properties"]);
    let session = text(&data["sessionID"])?;
    let part = &data["part"];
    Some(match kind {
        "message.part.delta" if data["field"] == "text" => {
            let id = PartId {
                session,
                message: text(&data["messageID"])?,
                part: text(&data["partID"])?,
            };
            Event::Text(id, text(&data["delta"])?)
        }
        "message.part.updated" if part["type"] == "text" || part["type"] == "reasoning" => {
            let id =
                PartId { session, message: text(&part["messageID"])?, part: text(&part["id"])? };
            let is_open = part["text"] == "" && part["time"]["end"].is_null();
            if is_open { Event::Began(id) } else { Event::Ended(id) }
        }
        "session.error" if data["error"]["name"] != ABORTED => {
            Event::Failed { session, error: error_message(&data["error"]) }
        }
        _ if kind.starts_with("permission.") || kind.starts_with("question.") => Event::Asked,
        _ => Event::Changed(session),
    })
}

const ABORTED: &str = "MessageAbortedError";

fn error_message(error: &Value) -> String {
    present::error(error["data"]["message"].as_str().or(error["name"].as_str()))
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    directory: String,
    title: Option<String>,
    time: Times,
    agent: Option<String>,
    model: Option<Model>,
    #[serde(rename = "permission")]
    rules: Option<Vec<Written>>,
}

#[derive(Deserialize)]
struct Defined {
    name: String,
    mode: String,
    hidden: Option<bool>,
    permission: Vec<Written>,
}

#[derive(Deserialize)]
struct Times {
    created: u64,
    updated: Option<u64>,
    completed: Option<u64>,
    archived: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    permission: String,
    pattern: String,
    action: Effect,
}

impl From<Written> for Rule {
    fn from(rule: Written) -> Self {
        Self { tool: rule.permission, pattern: rule.pattern, effect: rule.action }
    }
}

impl From<Rule> for Written {
    fn from(rule: Rule) -> Self {
        Self { permission: rule.tool, pattern: rule.pattern, action: rule.effect }
    }
}

impl From<Listed> for Listing {
    fn from(listed: Listed) -> Self {
        let Listed { id, parent, title, time, agent, model, rules, .. } = listed;
        let session = Session {
            id,
            project: listed.directory,
            title: present::title(title),
            created: time.created,
            updated: time.updated.unwrap_or(time.created),
            ..Session::default()
        };
        let is_archived = time.archived.is_some_and(|time| time > 0.0);
        let rules = rules.into_iter().flatten().map(Rule::from).collect();
        Self { session, parent, is_archived, profile: agent, model, rules }
    }
}

#[derive(Deserialize)]
struct Stored {
    info: Info,
    parts: Vec<Value>,
}

#[derive(Deserialize)]
struct Info {
    id: String,
    role: Role,
    time: Times,
    finish: Option<String>,
    error: Option<Value>,
}

impl Info {
    fn ending(&self) -> Option<Ending> {
        match (&self.error, self.finish.as_deref()) {
            (Some(error), _) if error["name"] == ABORTED => Some((Status::Stopped, None)),
            (Some(error), _) => Some((Status::Failed, Some(error_message(error)))),
            // The model was not told how its calls went: one was denied, or the process ended.
            (None, Some("tool-calls")) => Some((Status::Stopped, None)),
            // A turn that is stopped while it waits to try again has no error.
            (None, None) => self.time.completed.map(|_| (Status::Stopped, None)),
            (None, _) => self.time.completed.map(|_| (Status::Idle, None)),
        }
    }
}

impl From<Stored> for Message {
    fn from(Stored { info, parts }: Stored) -> Self {
        let parts = parts.iter().filter_map(part).collect();
        let is_cut = info.finish.as_deref() == Some("length");
        let note = info.ending().and_then(|(_, error)| error);
        let note = note.or(is_cut.then(|| present::CUT_AT_LIMIT.to_owned()));
        Self { id: info.id, role: info.role, created: info.time.created, parts, note }
    }
}

fn part(part: &Value) -> Option<Part> {
    let (id, state) = (text(&part["id"])?, &part["state"]);
    let text = shorten(part["text"].as_str().unwrap_or_default(), MAX_TEXT);
    match part["type"].as_str()? {
        // Synthetic text is what OpenCode adds for the model, such as a file that was mentioned.
        "text" if part["synthetic"] != true => Some(Part::Text { id, text }),
        "reasoning" => Some(Part::Reasoning { id, text }),
        "tool" => {
            let output = [&state["output"], &state["error"], &state["metadata"]["output"]];
            let mut output = output.into_iter().find_map(events::text).unwrap_or_default();
            if let Some(code) = state["metadata"]["exit"].as_i64().filter(|code| *code != 0) {
                output = format!("Exited with code {code}\n{output}");
            }
            let (name, input) = (part["tool"].as_str()?, &state["input"]);
            let diff = state["metadata"]["diff"].as_str().unwrap_or_default();
            let call = present::Call { name, title: None, input, diff };
            Some(call.to_part(id, dialect::tool_state(state), &output))
        }
        _ => None,
    }
}

/// A permission request, or with `questions` a question.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Pending {
    id: String,
    #[serde(rename = "sessionID")]
    session: String,
    tool: Option<CallId>,
    permission: String,
    patterns: Vec<String>,
    always: Vec<String>,
    metadata: Value,
    questions: Option<Vec<Asked>>,
}

#[derive(Deserialize)]
struct CallId {
    #[serde(rename = "messageID")]
    message: String,
    #[serde(rename = "callID")]
    call: String,
}

#[derive(Deserialize)]
struct Asked {
    question: String,
    options: Vec<Choice>,
    multiple: Option<bool>,
    custom: Option<bool>,
}

impl Pending {
    fn with_input(self, input: &Value) -> Waiting {
        let question = |Asked { question, options, multiple, custom }| Question {
            text: question,
            options,
            multiple: multiple.unwrap_or(false),
            custom: custom.unwrap_or(true),
        };
        if let Some(asked) = self.questions {
            let ask = Ask::Question { questions: asked.into_iter().map(question).collect() };
            return Waiting::question(Request { id: self.id, session: self.session, ask });
        }
        let input = if self.metadata["command"].is_string() { &self.metadata } else { input };
        let diff = self.metadata["diff"].as_str().unwrap_or_default();
        let call = present::Call { name: &self.permission, title: None, input, diff };
        Waiting::permission((self.id, self.session), &call, self.patterns, self.always)
    }
}
