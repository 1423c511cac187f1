//! The HTTP routes, and the checks before them.

use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{ACCEPT, USER_AGENT, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use stash_engine::{Demand, Session, StashName};
use stash_mcp::{MAX_MESSAGE_SIZE, Server};
use tokio_util::sync::CancellationToken;

use crate::account::Connection;
use crate::guard::{Guard, Refusal, allows_origin, bears};

/// The header that names a caller. The daemon credits changes to it, and remembers what it has read.
pub const AUTHOR_HEADER: &str = "X-Stash-Author";

const MAX_AUTHOR: usize = 200;

/// What the routes share.
pub(crate) struct Site {
    pub(crate) session: Session,
    pub(crate) guard: Guard,
    /// What Stash's own processes must bear.
    pub(crate) secret: String,
    pub(crate) stopping: CancellationToken,
}

pub(crate) fn router(site: Site) -> Router {
    let site = Arc::new(site);
    Router::new()
        .route("/mcp", post(mcp).route_layer(middleware::from_fn_with_state(site.clone(), admit)))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/mirror", post(mirror))
        .route("/stop", post(stop))
        .fallback(async || refuse(StatusCode::NOT_FOUND, "Not found; the MCP endpoint is /mcp"))
        .layer(middleware::from_fn_with_state(site.clone(), screen))
        .with_state(site)
}

async fn screen(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    if !site.guard.allows_host(request.headers()) {
        refuse(StatusCode::FORBIDDEN, "The Host header does not name this machine; use localhost")
    } else if !allows_origin(request.headers()) {
        refuse(StatusCode::FORBIDDEN, "Requests from other sites' pages are not allowed")
    } else {
        next.run(request).await
    }
}

async fn admit(
    State(site): State<Arc<Site>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let account = if site.guard.needs_account() { Some(connection.account().await) } else { None };
    let cause = match site.guard.refusal(request.headers(), account) {
        None => return next.run(request).await,
        Some(Refusal::WrongToken) => {
            return unauthorized("Send the daemon.token setting as `Authorization: Bearer TOKEN`");
        }
        Some(Refusal::OtherAccount) => "This daemon belongs to another account".to_owned(),
        Some(Refusal::UnknownAccount(why)) => {
            format!("Cannot tell which account is calling: {why}")
        }
    };
    let remedy = "The daemon's owner can set daemon.token, which admits anyone who sends it";
    refuse(StatusCode::FORBIDDEN, &format!("{cause}. {remedy}"))
}

async fn mcp(State(site): State<Arc<Site>>, mut request: Request) -> Response {
    // The transport counts a body as it arrives; one of a declared length need not be waited for.
    if request.body().size_hint().lower() > MAX_MESSAGE_SIZE as u64 {
        return refuse(StatusCode::PAYLOAD_TOO_LARGE, "The request is larger than 32 MiB");
    }
    let Some(server) = server_for(&site.session, request.headers()) else {
        let reason =
            "X-Stash-Author must be at most 200 bytes of UTF-8, without control characters";
        return refuse(StatusCode::BAD_REQUEST, reason);
    };
    // Every reply is JSON, yet the transport refuses a client that does not name both types.
    let both = HeaderValue::from_static("application/json, text/event-stream");
    request.headers_mut().insert(ACCEPT, both);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_SIZE)
        .disable_allowed_hosts();
    let sessions = Arc::new(NeverSessionManager::default());
    let transport = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    transport.handle(request).await.into_response()
}

/// The tools as the sender of a request has them, or `None` if it gives an unusable name.
fn server_for(session: &Session, headers: &HeaderMap) -> Option<Server> {
    let author = headers.get(AUTHOR_HEADER).map(HeaderValue::as_bytes).unwrap_or_default();
    let author = str::from_utf8(author).ok().map(str::trim);
    let author = author.filter(|it| it.len() <= MAX_AUTHOR && !it.contains(char::is_control))?;
    if !author.is_empty() {
        let session = session.clone().with_caller(author);
        return Some(Server::new(session).with_author(Some(author.to_owned())));
    }
    // Under the older protocols a client gives its name only once, to a server that keeps no state.
    let agent = headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok());
    let product = agent.and_then(|agent| agent.split(['/', ' ']).next());
    Some(
        Server::new(session.clone().with_unnamed_callers()).with_client(product.map(str::to_owned)),
    )
}

async fn mirror(State(site): State<Arc<Site>>, headers: HeaderMap, body: Bytes) -> Response {
    if !bears(&headers, &site.secret) {
        return unauthorized("This route is for `stash mcp`");
    }
    let Ok((stash, demand)) = serde_json::from_slice::<(StashName, Demand)>(&body) else {
        return refuse(StatusCode::BAD_REQUEST, "The request is from another version of Stash");
    };
    match site.session.mirror_for(&stash, None, demand).await {
        Ok(true) => StatusCode::OK.into_response(),
        _ => refuse(StatusCode::CONFLICT, "The folder was not mirrored"),
    }
}

async fn stop(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    if !bears(&headers, &site.secret) {
        return unauthorized("Use `stash stop`");
    }
    site.stopping.cancel();
    Json(json!({ "status": "stopping" })).into_response()
}

fn unauthorized(reason: &str) -> Response {
    ([(WWW_AUTHENTICATE, "Bearer")], refuse(StatusCode::UNAUTHORIZED, reason)).into_response()
}

fn refuse(status: StatusCode, reason: &str) -> Response {
    (status, Json(json!({ "error": reason }))).into_response()
}
