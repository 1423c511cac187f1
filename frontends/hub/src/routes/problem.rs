//! A refusal or a failure, as a status and `{"error": "…"}`.

use std::time::Duration;

use axum::Json;
use axum::body::to_bytes;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use stash_relay::{Refusal, RefusalKind};

use crate::Error;

pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("There is no such {what}"))
    }

    pub(super) fn too_large() -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large")
    }

    pub(super) fn too_many_guesses(wait: Duration) -> Self {
        let seconds = wait.as_secs() + 1;
        let message = format!("Too many wrong codes; try again in {seconds} s");
        Self::new(StatusCode::TOO_MANY_REQUESTS, message)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { kind, message }: Refusal) -> Self {
        let status = match kind {
            RefusalKind::Invalid => StatusCode::BAD_REQUEST,
            RefusalKind::Forbidden => StatusCode::FORBIDDEN,
            RefusalKind::NotFound => StatusCode::NOT_FOUND,
            RefusalKind::Conflict => StatusCode::CONFLICT,
            RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            RefusalKind::Failed => StatusCode::BAD_GATEWAY,
        };
        Self { status, message }
    }
}

/// The cause goes to the log alone, since the caller may be a stranger.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        tracing::warn!(%error, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The hub cannot do that now; its log says why")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(json!({ "error": self.message }))).into_response()
    }
}

/// Gives the framework's own refusals, which are plain text or empty, the same form.
pub(super) async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let text = to_bytes(body, 4096).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        _ if parts.status == StatusCode::PAYLOAD_TOO_LARGE => Problem::too_large().message.into(),
        text if text.is_empty() => parts.status.canonical_reason().unwrap_or_default().into(),
        text => text,
    };
    if matches!(parts.status, StatusCode::UNPROCESSABLE_ENTITY | StatusCode::UNSUPPORTED_MEDIA_TYPE)
    {
        parts.status = StatusCode::BAD_REQUEST;
    }
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts, Json(json!({ "error": message }))).into_response()
}
