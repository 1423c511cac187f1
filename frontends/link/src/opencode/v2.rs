//! OpenCode 2.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stash_relay::RefusalKind::NotFound;
use stash_relay::{Message, Part, Request, Retry, Role, Session, Status};

use super::api::{Api, found};
use super::dialect::{self, Dialect, Listing, Model, Waiting, is_question};
use super::events::{self, text};
use super::form::Form;
use super::rules::{Effect, Profile, Rule, Tools};
use crate::Answer;
use crate::agent::present::{self, MAX_TEXT, shorten};
use crate::agent::{Ending, Event, Events, MAX_SESSIONS, Mcp, PartId, Transcript, Verdict};

const LOCATION: &str = "location[directory]";

/// The most messages that it gives at once.
const PAGE: usize = 200;

pub(super) struct V2(pub(super) Api);

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
    #[serde(default)]
    cursor: Value,
}

impl V2 {
    async fn get<T: DeserializeOwned>(&self, route: &[&str], query: &[(&str, &str)]) -> Answer<T> {
        Ok(self.0.call(Method::GET, route, query).json::<Envelope<T>>().await?.data)
    }

    async fn post(&self, route: &[&str], body: &Value) -> Answer<()> {
        self.0.call(Method::POST, route, &[]).with(body).done().await
    }

    /// The input of the call that a request holds up. Only there is a shell's command whole.
    async fn held_call(&self, request: &Permission) -> Answer<Value> {
        let (input, source) = (&request.metadata["input"], &request.source);
        let Some(message) = source["messageID"].as_str().filter(|_| input.is_null()) else {
            return Ok(input.clone());
        };
        let route = ["api", "session", &request.session, "message", message];
        let message: Option<Item> = found(self.get(&route, &[]).await)?;
        let mut parts = message.into_iter().flat_map(|message| message.content);
        let call = parts.find(|part| part["id"] == source["id"]).unwrap_or_default();
        Ok(call["state"]["input"].clone())
    }
}

#[async_trait]
impl Dialect for V2 {
    fn tools(&self) -> Tools {
        Tools { acting: ["shell", "edit"], delegating: None }
    }

    async fn profiles(&self, project: &str) -> Answer<Vec<Profile>> {
        let profile = |it: Defined| Profile {
            is_primary: it.mode != "subagent" && !it.hidden,
            is_subagent: it.mode != "primary",
            rules: it.permissions.into_iter().map(Rule::from).collect(),
            name: it.id,
        };
        let all: Vec<Defined> = self.get(&["api", "agent"], &[(LOCATION, project)]).await?;
        Ok(all.into_iter().map(profile).collect())
    }

    async fn events(&self) -> Answer<Events> {
        Ok(events::read(self.0.call(Method::GET, &["api", "event"], &[]).open().await?, translate))
    }

    async fn sessions(&self, project: &str) -> Answer<Vec<Listing>> {
        let limit = MAX_SESSIONS.to_string();
        let query = [("directory", project), ("parentID", "null"), ("limit", &limit)];
        let sessions: Vec<Listed> = self.get(&["api", "session"], &query).await?;
        Ok(sessions.into_iter().map(Listing::from).collect())
    }

    async fn session(&self, _project: &str, id: &str) -> Answer<Listing> {
        Ok(self.get::<Listed>(&["api", "session", id], &[]).await?.into())
    }

    async fn busy(&self, _project: &str) -> Answer<BTreeSet<String>> {
        let active: BTreeMap<_, IgnoredAny> = self.get(&["api", "session", "active"], &[]).await?;
        Ok(active.into_keys().collect())
    }

    async fn transcript(&self, session: &Session, limit: usize) -> Answer<Transcript> {
        let (route, size) = (["api", "session", &session.id, "message"], limit.min(PAGE));
        let (mut items, mut from) = (Vec::new(), ("order", "desc".to_owned()));
        let is_whole = loop {
            let query = [("limit", &*size.to_string()), (from.0, &from.1)];
            let page: Envelope<Vec<Item>> = self.0.call(Method::GET, &route, &query).json().await?;
            let next = text(&page.cursor["next"]).filter(|_| page.data.len() >= size);
            items.extend(page.data);
            match next {
                Some(next) if items.len() < limit => from = ("cursor", next),
                next => break next.is_none(),
            }
        };
        let last = items.iter().find(|item| ["user", "assistant", "idle"].contains(&&*item.kind));
        let (ending, retry) = (last.and_then(Item::ending), last.and_then(Item::retry));
        let mut messages: Vec<Message> = Vec::new();
        for item in items.into_iter().rev() {
            let error = item.ending().and_then(|(_, error)| error);
            messages.extend(item.into_message());
            // A marker's error goes to the message before it.
            if let Some(last) = messages.last_mut().filter(|_| error.is_some()) {
                last.note = error;
            }
        }
        Ok(Transcript { messages, ending, retry, is_whole, knows_what_runs: false })
    }

    async fn requests(&self, project: &str) -> Answer<Vec<Waiting>> {
        let scope = [(LOCATION, project)];
        let mut open = Vec::new();
        for request in
            self.get::<Vec<Permission>>(&["api", "permission", "request"], &scope).await?
        {
            let input = self.held_call(&request).await?;
            let Permission { id, session, action, resources, save, metadata, .. } = request;
            let call =
                present::Call { name: &action, title: None, input: &input, diff: &diff(&metadata) };
            open.push(Waiting::permission((id, session), &call, resources, save));
        }
        let forms: Vec<Form> = self.get(&["api", "form"], &scope).await?;
        open.extend(forms.iter().map(Form::to_request).map(Waiting::question));
        Ok(open)
    }

    async fn create(&self, project: &str) -> Answer<Listing> {
        let body = json!({ "location": { "directory": project } });
        let call = self.0.call(Method::POST, &["api", "session"], &[]).with(&body);
        Ok(call.json::<Envelope<Listed>>().await?.data.into())
    }

    async fn add_rules(&self, listing: &Listing, rules: &[Rule]) -> Answer<()> {
        let all = Vec::from_iter(listing.rules.iter().chain(rules).cloned().map(Written::from));
        let call = self.0.call(Method::PATCH, &["api", "session", &listing.session.id], &[]);
        call.with(&json!({ "permissions": all })).done().await
    }

    async fn prompt(&self, Listing { session, .. }: &Listing, text: &str) -> Answer<()> {
        self.post(&["api", "session", &session.id, "prompt"], &json!({ "text": text })).await
    }

    async fn abort(&self, session: &Session) -> Answer<()> {
        self.0.call(Method::POST, &["api", "session", &session.id, "interrupt"], &[]).done().await
    }

    async fn settle(&self, project: &str, request: &Request, verdict: Verdict) -> Answer<()> {
        let kind = if is_question(request) { "form" } else { "permission" };
        let reply = ["api", "session", &request.session, kind, &request.id, "reply"];
        match verdict {
            Verdict::Answers(answers) => {
                let forms: Vec<Form> = self.get(&["api", "form"], &[(LOCATION, project)]).await?;
                let form = forms.into_iter().find(|form| form.id == request.id);
                let form = form.ok_or_else(|| NotFound.because("The question is closed"))?;
                self.post(&reply, &json!({ "answer": form.fill(answers)? })).await
            }
            Verdict::Deny { reason } if is_question(request) => {
                let query = reason.as_deref().map(|reason| ("message", reason));
                self.0.call(Method::DELETE, &reply[..5], query.as_slice()).done().await
            }
            verdict => self.post(&reply, &dialect::reply(&verdict, "decision")).await,
        }
    }

    async fn add_stash(&self, project: &str, config: &Value) -> Answer<()> {
        let scope = [(LOCATION, project)];
        let servers: Vec<Value> = self.get(&["api", "mcp"], &scope).await?;
        if servers.iter().any(|it| it["name"] == Mcp::NAME && !dialect::wants_stash(&it["status"]))
        {
            return Ok(());
        }
        let call = self.0.call(Method::PUT, &["api", "experimental", "mcp", Mcp::NAME], &scope);
        call.with(&json!({ "config": config })).done().await
    }
}

fn translate(event: &Value) -> Option<Event> {
    let (kind, data) = (event["type"].as_str()?, &event["data"]);
    if kind.starts_with("permission.") || kind.starts_with("form.") {
        return Some(Event::Asked);
    }
    let session = text(&data["sessionID"])?;
    let words: Vec<_> = kind.split('.').collect();
    let ["session", kind @ ("text" | "reasoning"), step] = words[..] else {
        // Other deltas, such as those of a tool's input, are not stored until they end.
        return (words.last() != Some(&"delta")).then_some(Event::Changed(session));
    };
    let part = part_id(kind, data["ordinal"].as_u64()?);
    let id = PartId { session, message: text(&data["assistantMessageID"])?, part };
    Some(match step {
        "started" => Event::Began(id),
        "delta" => Event::Text(id, text(&data["delta"])?),
        _ => Event::Ended(id),
    })
}

/// A part is known only by its place among the parts of its kind.
fn part_id(kind: &str, ordinal: u64) -> String {
    format!("{kind}-{ordinal}")
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    location: Location,
    title: Option<String>,
    time: Times,
    agent: Option<String>,
    model: Option<Model>,
    #[serde(rename = "permissions")]
    rules: Option<Vec<Written>>,
}

#[derive(Deserialize)]
struct Defined {
    id: String,
    mode: String,
    hidden: bool,
    permissions: Vec<Written>,
}

#[derive(Deserialize)]
struct Location {
    directory: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    created: u64,
    updated: u64,
    idle: Option<u64>,
    completed: Option<u64>,
    archived: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    action: String,
    resource: String,
    effect: Effect,
}

impl From<Written> for Rule {
    fn from(rule: Written) -> Self {
        Self { tool: rule.action, pattern: rule.resource, effect: rule.effect }
    }
}

impl From<Rule> for Written {
    fn from(rule: Rule) -> Self {
        Self { action: rule.tool, resource: rule.pattern, effect: rule.effect }
    }
}

impl From<Listed> for Listing {
    fn from(listed: Listed) -> Self {
        let Listed { id, parent, title, time, agent, model, rules, .. } = listed;
        let session = Session {
            id,
            project: listed.location.directory,
            title: present::title(title),
            created: time.created,
            updated: time.updated.max(time.idle.unwrap_or(0)),
            ..Session::default()
        };
        let is_archived = time.archived.is_some();
        let rules = rules.into_iter().flatten().map(Rule::from).collect();
        Self { session, parent, is_archived, profile: agent, model, rules }
    }
}

/// A message, or a marker such as the end of a turn.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    time: Times,
    text: Value,
    content: Vec<Value>,
    outcome: Value,
    error: Value,
    finish: Value,
    retry: Value,
}

impl Item {
    fn ending(&self) -> Option<Ending> {
        match self.outcome.as_str() {
            Some("succeeded") => Some((Status::Idle, None)),
            Some("interrupted") => Some((Status::Stopped, None)),
            // Neither a denial without a reason nor the end of the process leaves a marker.
            _ if self.error["type"] == "aborted" => {
                let mut errors = self.content.iter().map(|part| &part["state"]["error"]["message"]);
                let is_refusal = |it: &str| it.starts_with("The user");
                errors
                    .any(|it| it.as_str().is_some_and(is_refusal))
                    .then_some((Status::Stopped, None))
            }
            None if self.error.is_null() => None,
            _ => Some((Status::Failed, Some(present::error(self.error["message"].as_str())))),
        }
    }

    fn retry(&self) -> Option<Retry> {
        let at = self.retry["at"].as_f64().filter(|_| self.time.completed.is_none())? as u64;
        Some(Retry { reason: present::error(self.retry["error"]["message"].as_str()), at })
    }

    fn into_message(self) -> Option<Message> {
        let (role, content) = match &*self.kind {
            "user" => (Role::User, vec![json!({ "type": "text", "text": self.text })]),
            "assistant" => (Role::Assistant, self.content),
            _ => return None,
        };
        let mut counts = BTreeMap::new();
        let parts = content.iter().filter_map(|content| {
            let kind = content["type"].as_str()?;
            let ordinal = counts.entry(kind).and_modify(|count| *count += 1).or_insert(0);
            part(kind, part_id(kind, *ordinal), content)
        });
        let note = (self.finish == "length").then(|| present::CUT_AT_LIMIT.to_owned());
        Some(Message {
            id: self.id,
            role,
            created: self.time.created,
            parts: parts.collect(),
            note,
        })
    }
}

fn part(kind: &str, id: String, content: &Value) -> Option<Part> {
    let text = shorten(content["text"].as_str().unwrap_or_default(), MAX_TEXT);
    match kind {
        "text" => Some(Part::Text { id, text }),
        "reasoning" => Some(Part::Reasoning { id, text }),
        "tool" => {
            let state = &content["state"];
            let said = state["content"].as_array().into_iter().flatten().map(|it| &it["text"]);
            let said = [&state["error"]["message"]].into_iter().chain(said);
            let output = said.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
            let (name, diff) = (content["name"].as_str()?, &diff(&state["metadata"]));
            let call = present::Call { name, title: None, input: &state["input"], diff };
            Some(call.to_part(id, dialect::tool_state(state), &output))
        }
        _ => None,
    }
}

fn diff(metadata: &Value) -> String {
    let files = metadata["files"].as_array().into_iter().flatten();
    files.filter_map(|file| file["patch"].as_str()).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permission {
    id: String,
    #[serde(rename = "sessionID")]
    session: String,
    action: String,
    resources: Vec<String>,
    save: Vec<String>,
    metadata: Value,
    source: Value,
}
