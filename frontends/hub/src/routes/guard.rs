//! Letting a request through only with the credential of the right kind of device.
//!
//! There are no cookies, so another site's page has nothing to send.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use stash_relay::MAX_FRAME;

use super::Problem;
use crate::board::Caller;
use crate::site::Site;
use crate::{DeviceKind, secret};

/// Gives the handler a [`Caller`]. The credential is checked before the body is read, and again
/// afterwards, since a body can be held back until long after a revocation.
pub(super) async fn require(
    State((site, kind)): State<(Arc<Site>, DeviceKind)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let credential = credential(&parts.headers)?;
    site.board().identify(kind, &credential).ok_or_else(|| unknown(kind))?;
    let body = to_bytes(body, MAX_FRAME).await.map_err(|_| Problem::too_large())?;
    parts.extensions.insert(identify(&site, kind, &credential).await?);
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

pub(super) async fn identify(
    site: &Site,
    kind: DeviceKind,
    credential: &str,
) -> Result<Caller, Problem> {
    site.identify(kind, credential).await.ok_or_else(|| unknown(kind))
}

pub(super) fn unknown(kind: DeviceKind) -> Problem {
    let message = format!("The hub does not know this {kind}; it may have been revoked");
    Problem::new(StatusCode::UNAUTHORIZED, message)
}

/// The hash of the request's token. A browser cannot set a header on a WebSocket, and a URL would
/// reach proxies' logs, so there the token may be a subprotocol.
pub(super) fn credential(headers: &HeaderMap) -> Result<String, Problem> {
    let values = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let in_header = values(AUTHORIZATION).filter_map(|value| {
        let (scheme, token) = value.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    });
    let protocols = values(SEC_WEBSOCKET_PROTOCOL).flat_map(|value| value.split(','));
    let token =
        in_header.chain(protocols.filter_map(|it| it.trim().strip_prefix("bearer."))).next();
    let hash = token.map(|token| secret::hash(&[token.trim()]));
    hash.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "A bearer token is required"))
}
