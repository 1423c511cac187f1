//! Routes a request that has passed the token and limit checks, and manages repositories.

mod archive;
mod reads;
mod shapes;
mod writes;

use serde_json::{Value, json};
use wiremock::Request;

pub(super) use self::archive::archive;
use self::shapes::Shapes;
pub(super) use self::writes::graphql;
use super::state::State;
use super::{Access, FakeGitHub};

const NOT_ACCESSIBLE: &str = "Resource not accessible by personal access token";
const NO_SINGLE_SIGN_ON: &str = "Resource protected by organization SAML enforcement.";

/// A request from a known token.
pub(super) struct Call<'a> {
    pub(super) request: &'a Request,
    pub(super) body: Value,
    pub(super) access: Access,
    /// The time, since the Unix epoch.
    pub(super) seconds: u64,
    /// Whether it reached a server that has not heard of the last push.
    pub(super) stale: bool,
}

impl Call<'_> {
    fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.request.url.query_pairs();
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    fn header_has(&self, name: &str, text: &str) -> bool {
        let value = self.request.headers.get(name).and_then(|value| value.to_str().ok());
        value.is_some_and(|value| value.contains(text))
    }
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Body,
    pub(super) limited: bool,
}

pub(super) enum Body {
    Json(Value),
    Bytes(Vec<u8>),
}

/// A refusal, as its status and message.
type Refusal = (u16, String);
type Outcome = Result<Reply, Refusal>;

fn refuse<T>(status: u16, message: impl Into<String>) -> Result<T, Refusal> {
    Err((status, message.into()))
}

fn missing() -> Refusal {
    (404, "Not Found".to_owned())
}

impl Reply {
    fn bytes(status: u16, bytes: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: Body::Bytes(bytes.into()), limited: false }
    }

    pub(super) fn json(status: u16, json: Value) -> Self {
        Self { body: Body::Json(json), ..Self::bytes(status, []) }
    }

    pub(super) fn error(status: u16, message: &str) -> Self {
        Self::json(status, shapes::error(status, message))
    }

    pub(super) fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub(super) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

pub(super) fn rest(state: &mut State, call: &Call<'_>, route: &str) -> Reply {
    let parts: Vec<&str> = route.split('/').skip(1).collect();
    let outcome = match (call.request.method.as_str(), &parts[..]) {
        ("GET", ["user"]) => Ok(Reply::json(200, shapes::account(&state.api_url))),
        ("POST", ["user", "repos"]) => create(state, call, FakeGitHub::OWNER),
        ("POST", ["orgs", name, "repos"]) if state.organisations.contains(&name.to_lowercase()) => {
            create(state, call, name)
        }
        (_, ["repos", owner, name, rest @ ..]) => {
            by_name(state, call, &format!("{owner}/{name}"), rest)
        }
        (_, ["repositories", id, rest @ ..]) => {
            let id = id.parse().ok().filter(|id| state.names.values().any(|named| named == id));
            visible(state, call, id).and_then(|id| within(state, call, id, rest))
        }
        _ => Err(missing()),
    };
    outcome.unwrap_or_else(|(status, message)| Reply::error(status, &message))
}

fn create(state: &mut State, call: &Call<'_>, owner: &str) -> Outcome {
    match call.access {
        Access::ReadOnly => return refuse(403, NOT_ACCESSIBLE),
        Access::NoScope => return Err(missing()),
        _ => {}
    }
    let name = call.body["name"].as_str().ok_or((422, "name is missing".to_owned()))?;
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
    let full_name = format!("{owner}/{name}");
    let holder = state.find(&full_name).map(|id| &state.repositories[id].full_name);
    if holder.is_some_and(|holder| holder.eq_ignore_ascii_case(&full_name)) {
        let mut error = shapes::error(422, "Repository creation failed.");
        error["errors"] = json!([{
            "resource": "Repository", "code": "custom", "field": "name",
            "message": "name already exists on this account",
        }]);
        return Ok(Reply::json(422, error));
    }
    let id = state.create(&full_name, call.body["private"] == true);
    state.repositories[id].created = call.seconds;
    Ok(Reply::json(201, Shapes::new(&state.api_url, &state.repositories[id]).repository()))
}

fn visible(state: &State, call: &Call<'_>, id: Option<usize>) -> Result<usize, Refusal> {
    if call.access == Access::NoSingleSignOn {
        return refuse(403, NO_SINGLE_SIGN_ON);
    }
    let hidden = |id: &usize| call.access == Access::NoScope && state.repositories[*id].private;
    id.filter(|id| !hidden(id)).ok_or_else(missing)
}

fn by_name(state: &mut State, call: &Call<'_>, full_name: &str, rest: &[&str]) -> Outcome {
    let id = visible(state, call, state.find(full_name))?;
    if state.repositories[id].full_name.eq_ignore_ascii_case(full_name) {
        return within(state, call, id, rest);
    }
    let path: String = rest.iter().map(|part| format!("/{part}")).collect();
    let query = call.request.url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let url = format!("{}/repositories/{id}{path}{query}", state.api_url);
    let status = if call.request.method == "GET" { 301 } else { 307 };
    let body = json!({ "message": "Moved Permanently", "url": url });
    Ok(Reply::json(status, body).header("location", url))
}

fn within(state: &mut State, call: &Call<'_>, id: usize, route: &[&str]) -> Outcome {
    let method = call.request.method.as_str();
    let delay = if method == "GET" { state.delay / 2 } else { state.delay };
    if delay > 0 && call.seconds < state.repositories[id].created + delay {
        return Err(missing());
    }
    match (method, call.access, route) {
        ("GET", _, []) => {
            return Ok(Reply::json(
                200,
                Shapes::new(&state.api_url, &state.repositories[id]).repository(),
            ));
        }
        ("GET", ..) => {}
        ("DELETE", Access::Full, []) => {
            state.delete(id);
            return Ok(Reply::bytes(204, []));
        }
        ("DELETE", _, []) => return refuse(403, "Must have admin rights to Repository."),
        (_, Access::ReadOnly, _) => return refuse(403, NOT_ACCESSIBLE),
        (_, Access::Reader | Access::NoScope, _) => return Err(missing()),
        _ => {}
    }
    if state.repositories[id].branches.is_empty() && route.first() != Some(&"contents") {
        return refuse(409, "Git Repository is empty.");
    }
    match method {
        "GET" => reads::route(state, call, &state.repositories[id], route),
        _ => writes::route(&state.api_url, call, &mut state.repositories[id], route),
    }
}
