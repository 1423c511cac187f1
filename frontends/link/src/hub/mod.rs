//! Requests to a hub: the three that pair a machine, and the one that opens its WebSocket.

mod connection;

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Upgraded};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use stash_relay::{MAX_FRAME, PROTOCOL, PairOffer, PairRequest, PairStatus};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;

pub(crate) use self::connection::Connector;
use crate::{Error, blocking};
use stash_http::{Server, ask_for_socket, body, root_cause, socket};

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_BODY: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Hub {
    pub(crate) server: Server,
    client: Client,
}

impl Hub {
    pub(crate) async fn at(server: &Server) -> Result<Self, Error> {
        let server = server.clone();
        blocking(move || Ok(Self { client: server.client().map_err(Error::System)?, server })).await
    }

    pub(crate) async fn offer(&self, name: String) -> Result<PairOffer, Error> {
        let request = self.client.post(self.server.route(&["pair", "start"]));
        let body = json!(PairRequest { protocol: PROTOCOL, name }).to_string();
        match self.ask(request.header(CONTENT_TYPE, "application/json").body(body)).await {
            Err(Error::Revoked) => Err(self.stranger(StatusCode::UNAUTHORIZED)),
            other => other,
        }
    }

    pub(crate) async fn is_paired(&self, key: &str) -> Result<bool, Error> {
        let request = self.client.get(self.server.route(&["pair", "status"])).bearer_auth(key);
        Ok(self.ask::<PairStatus>(request).await?.paired)
    }

    pub(crate) async fn unpair(&self, key: &str) -> Result<(), Error> {
        let request = self.client.delete(self.server.route(&["pair"])).bearer_auth(key);
        self.ask::<IgnoredAny>(request).await.map(drop)
    }

    async fn dial(&self, key: &str) -> Result<WebSocketStream<Upgraded>, Error> {
        let request =
            ask_for_socket(self.client.get(self.server.route(&["daemon"])).bearer_auth(key));
        let upgrade = async {
            let response = request.send().await.map_err(unreachable)?;
            if response.status() != StatusCode::SWITCHING_PROTOCOLS {
                return Err(self.objection(response).await);
            }
            socket(response, MAX_FRAME).await.map_err(unreachable)
        };
        let late = |_| Error::Unreachable("it did not answer in time".to_owned());
        timeout(PATIENCE, upgrade).await.map_err(late)?
    }

    async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let response = request.timeout(PATIENCE).send().await.map_err(unreachable)?;
        let status = response.status();
        if !status.is_success() {
            return Err(self.objection(response).await);
        }
        let body = body(response, MAX_BODY).await.map_err(Error::Unreachable)?;
        serde_json::from_slice(&body).map_err(|_| self.stranger(status))
    }

    async fn objection(&self, response: Response) -> Error {
        let status = response.status();
        let body = body(response, MAX_BODY).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        match body["error"].as_str() {
            Some(_) if status == StatusCode::UNAUTHORIZED => Error::Revoked,
            Some(reason) => Error::Hub(format!("The hub declined: {reason}")),
            None => self.stranger(status),
        }
    }

    fn stranger(&self, status: StatusCode) -> Error {
        Error::Hub(format!("{} did not answer as a Stash hub does (HTTP {status})", self.server))
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(root_cause(&error))
}
