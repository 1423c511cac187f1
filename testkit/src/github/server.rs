//! The way of a request through the fake: faults, the token, rate limits, the API, and the log.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::api::{self, Body, Call, Reply};
use super::limits::{Exceeded, PRIMARY_PER_HOUR};
use super::state::{Shared, State};
use super::{Access, Exchange, Fault};

pub(super) const ENTERPRISE_REST: &str = "/api/v3";
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// Starts the API's server and the archives'.
pub(super) async fn start(state: &Shared) -> [MockServer; 2] {
    let servers = [serve(state, handle).await, serve(state, download).await];
    let mut state = state.lock();
    [state.api_url, state.archive_url] = servers.each_ref().map(MockServer::uri);
    servers
}

/// `handler` gives no reply for a request that is to hang.
async fn serve(state: &Shared, handler: fn(&mut State, &Request) -> Option<Reply>) -> MockServer {
    let server = MockServer::builder().disable_request_recording().start().await;
    let state = state.clone();
    let respond = move |request: &Request| {
        let hook = state.lock().hook.clone();
        hook.inspect(|hook| hook(&format!("{} {}", request.method, request.url.path())));
        let mut state = state.lock();
        let reply = handler(&mut state, request);
        record(&mut state, request, reply.as_ref());
        reply.map_or_else(|| ResponseTemplate::new(504).set_delay(FOREVER), template)
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

fn is_write(request: &Request) -> bool {
    request.method != "GET"
}

/// Runs `respond`, unless `fault` is one that comes between a client and any server.
fn in_transit(fault: Option<Fault>, respond: impl FnOnce() -> Reply) -> Option<Reply> {
    match fault {
        Some(Fault::Hang) => None,
        Some(Fault::Unavailable) => Some(Reply::error(503, "Service Unavailable")),
        Some(Fault::ReplyLost) => {
            respond();
            Some(Reply::error(502, "Server Error"))
        }
        _ => Some(respond()),
    }
}

/// Takes the fault that is due, and puts it into force if it is a limit.
fn strike(state: &mut State, request: &Request, graphql: bool) -> Option<Fault> {
    let reads_head = header(request, "accept").is_some_and(|accept| accept.ends_with(".sha"));
    let fault = state.due_fault(is_write(request), reads_head);
    let now = state.now();
    match fault {
        Some(Fault::PrimaryLimit(wait)) => state.limits.exhaust(graphql, now, wait),
        Some(Fault::SecondaryLimit(wait)) => state.limits.pause(now + wait),
        _ => {}
    }
    fault
}

fn download(state: &mut State, request: &Request) -> Option<Reply> {
    let fault = strike(state, request, false);
    in_transit(fault, || api::archive(state, request.url.path()))
}

fn handle(state: &mut State, request: &Request) -> Option<Reply> {
    let enterprise = state.api_url.ends_with(ENTERPRISE_REST);
    let (rest_root, graphql_path) =
        if enterprise { (ENTERPRISE_REST, "/api/graphql") } else { ("", "/graphql") };
    let graphql = request.url.path() == graphql_path;
    let fault = strike(state, request, graphql);
    let now = state.now();

    let mut reply = in_transit(fault, || {
        let token =
            header(request, "authorization").and_then(|value| value.strip_prefix("Bearer "));
        let access = match token {
            Some(token) => state.tokens.get(token).copied(),
            None => (!is_write(request) && request.url.path().starts_with("/repos/"))
                .then_some(Access::NoScope),
        };
        let Some(access) = access.filter(|access| *access != Access::Expired) else {
            return Reply::error(401, "Bad credentials");
        };
        if header(request, "user-agent").is_none() {
            return Reply::error(403, "Please make sure your request has a User-Agent header");
        }
        if let Some(exceeded) = state.limits.admit(graphql, is_write(request), now) {
            return over_limit(&exceeded, graphql);
        }
        let Ok(body) = request
            .body_json()
            .or_else(|e| (request.body.is_empty()).then_some(Value::Null).ok_or(e))
        else {
            return Reply::error(400, "Problems parsing JSON");
        };
        let call = Call {
            request,
            body,
            access,
            seconds: now.as_secs(),
            stale: fault == Some(Fault::StaleHead),
        };
        let reply = match request.url.path().strip_prefix(rest_root) {
            _ if graphql => api::graphql(state, &call),
            Some(route) => api::rest(state, &call, route),
            None => Reply::not_found(),
        };
        if reply.status != 304 {
            state.limits.charge(graphql, now);
        }
        reply
    })?;

    let date = Timestamp::from_second(now.as_secs().cast_signed()).unwrap_or_default();
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap_or_default();
    reply.headers.extend([("date", date), ("cache-control", "private, max-age=60".into())]);
    if enterprise {
        reply.headers.retain(|(name, _)| *name != "retry-after");
    } else {
        let quota = *state.limits.quota(graphql, now);
        reply.headers.extend([
            ("x-ratelimit-limit", PRIMARY_PER_HOUR.to_string()),
            ("x-ratelimit-remaining", (PRIMARY_PER_HOUR - quota.used).to_string()),
            ("x-ratelimit-reset", quota.reset.as_secs().to_string()),
        ]);
    }
    Some(reply)
}

fn over_limit(exceeded: &Exceeded, graphql: bool) -> Reply {
    const PRIMARY: &str = "API rate limit exceeded for user ID 1.";
    const SECONDARY: &str = "You have exceeded a secondary rate limit.";
    let reply = match exceeded {
        Exceeded::Primary if graphql => {
            Reply::json(200, json!({ "errors": [{ "type": "RATE_LIMITED", "message": PRIMARY }] }))
        }
        Exceeded::Primary => Reply::error(403, PRIMARY),
        Exceeded::Secondary { retry_after } => {
            let reply = match graphql {
                true => Reply::json(200, json!({ "errors": [{ "message": SECONDARY }] })),
                false => Reply::error(403, SECONDARY),
            };
            reply.header("retry-after", retry_after.as_secs_f64().ceil())
        }
    };
    Reply { limited: true, ..reply }
}

fn record(state: &mut State, request: &Request, reply: Option<&Reply>) {
    let query = request.url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let kept = state.keeps_bodies;
    state.log.push(Exchange {
        method: request.method.to_string(),
        path: format!("{}{query}", request.url.path()),
        status: reply.map_or(0, |reply| reply.status),
        write: is_write(request),
        conditional: header(request, "if-none-match").is_some(),
        authorized: header(request, "authorization").is_some(),
        limited: reply.is_some_and(|reply| reply.limited),
        request: kept.then(|| request.body_json().ok()).flatten(),
        reply: match reply.map(|reply| &reply.body) {
            Some(Body::Json(json)) if kept => Some(json.clone()),
            _ => None,
        },
    });
}

fn template(reply: Reply) -> ResponseTemplate {
    let template = ResponseTemplate::new(reply.status).append_headers(reply.headers);
    match reply.body {
        Body::Json(json) => template.set_body_json(json),
        Body::Bytes(bytes) => template.set_body_bytes(bytes),
    }
}
