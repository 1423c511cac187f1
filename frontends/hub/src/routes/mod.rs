//! Every route, grouped by the credential that it needs, and what is done to every response.

mod access;
mod app;
mod guard;
mod hosted;
mod problem;
mod push;
mod relay;
mod sessions;
mod ship;
mod stashes;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use stash_relay::{MAX_FRAME, PROTOCOL};

use self::problem::Problem;
use crate::site::Site;
use crate::{DeviceKind, socket};

/// The largest body from a caller who has shown no credential.
const STRANGERS_BODY: usize = 4 << 10;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'";

/// On every response that does not set its own.
const HEADERS: [(&str, &str); 8] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(self), geolocation=(), microphone=()"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

type Answer = Result<Json<Value>, Problem>;

pub(crate) fn router(site: Arc<Site>) -> Router {
    let only = |kind| from_fn_with_state((site.clone(), kind), guard::require);
    let for_phones = Router::new()
        .route("/ws", get(socket::phone::accept))
        .route("/enrol", delete(access::sign_out))
        .route("/pair/verify", post(access::confirm_pairing))
        .route("/machines", get(access::machines))
        .route("/machines/{id}", delete(access::unpair).patch(access::rename))
        .route("/machines/{id}/refresh", post(sessions::refresh_all))
        .route("/push/key", get(push::key))
        .route("/push/register", post(push::register).delete(push::unregister))
        .route("/sessions", get(sessions::list).post(sessions::create))
        .route("/sessions/{id}", get(sessions::show))
        .route("/sessions/{id}/messages", get(sessions::messages))
        .route("/sessions/{id}/prompt", post(sessions::prompt))
        .route("/sessions/{id}/withdraw/{prompt}", post(sessions::withdraw))
        .route("/sessions/{id}/resume", post(sessions::resume))
        .route("/sessions/{id}/abort", post(sessions::abort))
        .route("/sessions/{id}/configure", post(sessions::configure))
        .route("/sessions/{id}/refresh", post(sessions::refresh))
        .route("/sessions/{id}/approve/{request}", post(sessions::approve))
        .route("/sessions/{id}/deny/{request}", post(sessions::deny))
        .route("/sessions/{id}/answer/{request}", post(sessions::answer))
        .route("/sessions/{id}/diff", get(ship::diff))
        .route("/sessions/{id}/ship", post(ship::ship).delete(ship::dismiss))
        .route("/sessions/{id}/push", post(ship::push))
        .route("/stashes/{machine}", get(stashes::names))
        .route("/stashes/{machine}/{stash}/list", get(stashes::list))
        .route("/stashes/{machine}/{stash}/file", get(stashes::read).put(stashes::write))
        .route("/stashes/{machine}/{stash}/bytes", get(stashes::bytes))
        .route("/stashes/{machine}/{stash}/search", get(stashes::search))
        .route("/stashes/{machine}/{stash}/conflicts", get(stashes::conflicts))
        .route("/stashes/{machine}/{stash}/resolve", post(stashes::resolve))
        .route_layer(only(DeviceKind::Phone))
        .layer(DefaultBodyLimit::max(MAX_FRAME));
    let for_machines = Router::new()
        .route("/daemon", get(socket::machine::accept))
        .route_layer(only(DeviceKind::Machine));
    // The last three check a token themselves: it may be one that is still pending, or for one stash.
    let for_anyone = Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok", "protocol": PROTOCOL }))))
        .route("/enrol", post(access::enrol))
        .route("/pair/start", post(access::start_pairing))
        .route("/pair/status", get(access::pairing_status))
        .route("/pair", delete(access::give_up_key))
        .route("/hosted/{stash}", get(hosted::connect).post(hosted::redeem))
        .layer(DefaultBodyLimit::max(STRANGERS_BODY));
    Router::new()
        .merge(for_phones)
        .merge(for_machines)
        .merge(for_anyone)
        .fallback(app::serve)
        .layer(from_fn_with_state(site.clone(), finish))
        .with_state(site)
}

async fn finish(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    // In a task of its own, so that a caller who hangs up cannot stop a handler between changing
    // the database and changing the board.
    let mut response = match tokio::spawn(next.run(request)).await {
        Ok(response) => problem::as_json(response).await,
        Err(_) => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "The hub failed").into_response(),
    };
    let is_secure = site.public_origin.as_ref().is_some_and(|it| it.starts_with("https:"));
    let only_https = is_secure.then_some(("strict-transport-security", "max-age=31536000"));
    for (name, value) in HEADERS.into_iter().chain(only_https) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn done() -> Answer {
    Ok(Json(json!({})))
}
