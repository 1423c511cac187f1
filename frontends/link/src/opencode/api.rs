//! HTTP requests to OpenCode, and telling which version answers them.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_relay::Refusal;
use stash_relay::RefusalKind::{Conflict, Failed, Invalid, NotFound, Unavailable};
use tokio::time::timeout;

use super::dialect::Dialect;
use super::v1::V1;
use super::v2::V2;
use crate::agent::present::shorten;
use crate::{Answer, blocking};
use stash_http::{Server, body, root_cause};

pub(super) const USER: &str = "opencode";

/// The first request about a project waits while OpenCode loads it.
const PATIENCE: Duration = Duration::from_secs(45);
const MAX_BODY: usize = 256 << 20;

/// It holds a password, and so has no `Debug`.
#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    server: Server,
    password: Option<String>,
}

pub(super) struct Call(RequestBuilder);

impl Api {
    pub(super) async fn new(server: Server, password: Option<String>) -> Result<Self, String> {
        let api = blocking(move || {
            Ok(Self { client: server.client().map_err(crate::Error::System)?, server, password })
        });
        api.await.map_err(|error| error.to_string())
    }

    pub(super) fn call(&self, method: Method, route: &[&str], query: &[(&str, &str)]) -> Call {
        let mut url = self.server.route(route);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let request = self.client.request(method, url);
        Call(match &self.password {
            Some(password) => request.basic_auth(USER, Some(password)),
            None => request,
        })
    }

    /// The version that answers, and its API. Each version answers the other's route with a web
    /// page and a status of 200, so only the body tells.
    pub(super) async fn identify(&self) -> Answer<(String, Box<dyn Dialect>)> {
        let version = async |route| {
            let Some(body) = found(self.call(Method::GET, route, &[]).bytes().await)? else {
                return Answer::Ok(None);
            };
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let version = body["version"].as_str().filter(|_| body["healthy"] != false);
            Ok(version.map(|version| shorten(version, 40)))
        };
        if let Some(version) = version(&["global", "health"]).await? {
            Ok((version, Box::new(V1(self.clone()))))
        } else if let Some(version) = version(&["api", "info"]).await? {
            Ok((version, Box::new(V2(self.clone()))))
        } else {
            Err(Failed.because(format!("{} does not answer as OpenCode 1 or 2 does", self.server)))
        }
    }
}

impl Call {
    pub(super) fn with(self, body: &Value) -> Self {
        Self(self.0.header(CONTENT_TYPE, "application/json").body(body.to_string()))
    }

    pub(super) async fn json<T: DeserializeOwned>(self) -> Answer<T> {
        let body = self.bytes().await?;
        serde_json::from_slice(&body)
            .map_err(|error| Failed.because(format!("Cannot understand OpenCode: {error}")))
    }

    pub(super) async fn done(self) -> Answer<()> {
        self.bytes().await.map(drop)
    }

    /// A response whose body may go on for ever.
    pub(super) async fn open(self) -> Answer<Response> {
        let response = timeout(PATIENCE, self.0.send()).await.map_err(|_| late())?;
        let response = response.map_err(|error| {
            // A request that was sent may have been acted on.
            let kind = if error.is_connect() { Unavailable } else { Failed };
            kind.because(format!("Cannot reach OpenCode: {}", root_cause(&error)))
        })?;
        if response.status().is_success() { Ok(response) } else { Err(objection(response).await) }
    }

    async fn bytes(self) -> Answer<Vec<u8>> {
        let body =
            timeout(PATIENCE, body(self.open().await?, MAX_BODY)).await.map_err(|_| late())?;
        body.map_err(|reason| Failed.because(format!("Cannot hear OpenCode: {reason}")))
    }
}

/// Makes a missing thing no failure.
pub(super) fn found<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(refusal) if refusal.kind == NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn late() -> Refusal {
    Failed.because("OpenCode did not answer in time")
}

async fn objection(response: Response) -> Refusal {
    let status = response.status();
    let kind = match status {
        StatusCode::UNAUTHORIZED => {
            return Unavailable
                .because("OpenCode wants another password; see remote.opencode_password");
        }
        StatusCode::BAD_REQUEST => Invalid,
        StatusCode::NOT_FOUND => NotFound,
        StatusCode::CONFLICT => Conflict,
        _ => Failed,
    };
    let body = timeout(PATIENCE, body(response, 1 << 20)).await.ok().and_then(Result::ok);
    let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    match body["message"].as_str().or(body["data"]["message"].as_str()) {
        Some(message) => kind.because(format!("OpenCode declined: {}", shorten(message, 500))),
        None => kind.because(format!("OpenCode declined with HTTP {status}")),
    }
}
