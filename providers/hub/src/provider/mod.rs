//! Keys and invitations, and reaching a hub with them.

mod tokens;

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stash_engine::StashName;
use stash_engine::provider::{
    About, Context, Provider, Remote, RemoteError, RemoteResult, async_trait,
};
use stash_http::{BadUrl, Server, ask_for_socket, body, root_cause, socket};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use self::tokens::Tokens;
use crate::blocking;
use crate::client::{Dial, LiveStore};
use crate::wire::{MAX_MESSAGE, Wire};

const PATIENCE: Duration = Duration::from_secs(15);

/// The provider of `hub:URL/NAME`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HubProvider;

/// The body of `POST /hosted/NAME`, which makes the request's bearer token this machine's.
#[derive(Serialize, Deserialize)]
#[expect(missing_debug_implementations, reason = "it holds a secret")]
pub struct Redemption {
    /// The part of the invitation after `#`.
    pub code: String,
    /// What the hub's list of devices is to call the machine.
    pub name: String,
}

#[async_trait]
impl Provider for HubProvider {
    fn about(&self) -> About {
        About::new("hub", "Your own hub, which passes each change on at once", "hub:URL/NAME")
            .question("The invitation from `stash hub share`")
            .by_invitation()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::store(LiveStore::new(Hosted::new(location, context)?)))
    }

    /// Takes up an invitation, and leaves its code out of the location.
    async fn locate(&self, answer: &str, context: &Context) -> RemoteResult<String> {
        let (location, code) = answer.split_once('#').unwrap_or((answer, ""));
        let hosted = Hosted::new(location, context)?;
        if !code.trim().is_empty() {
            hosted.redeem(code.trim().to_owned()).await?;
        }
        Ok(hosted.location())
    }
}

/// The name under which a hub keeps a stash. It is in lower case, so that no file system can take
/// two names, with different tokens, for one.
pub fn hosted_name(typed: &str) -> stash_engine::Result<StashName> {
    typed.trim().trim_end_matches('.').to_ascii_lowercase().parse()
}

/// One stash at one hub.
struct Hosted {
    server: Server,
    name: StashName,
    tokens: Tokens,
    client: OnceCell<Client>,
}

impl Hosted {
    fn new(location: &str, context: &Context) -> RemoteResult<Self> {
        let bad = |why: &str| RemoteError::rejected(format!("Invalid key for a hub: {why}"));
        if location.contains('#') {
            return Err(bad("an invitation is taken up by `create`, `join` or `connect`"));
        }
        let parts = location.trim().trim_end_matches('/').rsplit_once('/');
        let parts = parts.filter(|(server, _)| !server.ends_with('/'));
        let (server, name) = parts.ok_or_else(|| bad("it must look like hub:https://HOST/NAME"))?;
        let server = server.parse().map_err(|BadUrl(why)| bad(why))?;
        let name = hosted_name(name).map_err(|_| bad("it must end in the name of a stash"))?;
        Ok(Self {
            server,
            name,
            tokens: Tokens(context.credentials().to_owned()),
            client: OnceCell::new(),
        })
    }

    fn location(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    async fn redeem(&self, code: String) -> RemoteResult<()> {
        let (tokens, location, own) = (self.tokens.clone(), self.location(), code.clone());
        let make = move || Ok((tokens.make(&location, &own)?, whoami::hostname()));
        let (token, name) = blocking(make).await?;
        let body = json!(Redemption { code, name: name.unwrap_or_else(|_| "machine".to_owned()) });
        let request = self.client().await?.post(self.server.route(&["hosted", self.name.as_str()]));
        let request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        self.send(request.bearer_auth(&token), StatusCode::OK).await?;
        let (tokens, location) = (self.tokens.clone(), self.location());
        blocking(move || tokens.save(&location, &token)).await
    }

    async fn client(&self) -> RemoteResult<&Client> {
        let server = self.server.clone();
        let build =
            move || server.client().map_err(|error| RemoteError::rejected(error.to_string()));
        self.client.get_or_try_init(|| blocking(build)).await
    }

    async fn send(&self, request: RequestBuilder, expected: StatusCode) -> RemoteResult<Response> {
        let exchange = async {
            let response = request.send().await.map_err(|it| self.unreachable(&root_cause(&it)))?;
            if response.status() == expected {
                Ok(response)
            } else {
                Err(self.objection(response).await)
            }
        };
        timeout(PATIENCE, exchange)
            .await
            .map_err(|_| self.unreachable("it did not answer in time"))?
    }

    async fn objection(&self, response: Response) -> RemoteError {
        let (status, server) = (response.status(), &self.server);
        let answer = body(response, 4 << 10).await.unwrap_or_default();
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        match (status.as_u16(), answer["error"].as_str()) {
            (401 | 403, Some(reason)) => RemoteError::auth(reason),
            (500.., reason) => self.unreachable(reason.unwrap_or(&format!("HTTP {status}"))),
            (400, Some(reason)) => RemoteError::rejected(format!("The hub declined: {reason}")),
            _ => RemoteError::rejected(format!(
                "{server} did not answer as a hub that hosts stashes does (HTTP {status}); check the address, or upgrade it"
            )),
        }
    }

    fn unreachable(&self, cause: &str) -> RemoteError {
        RemoteError::network(format!("Cannot reach the hub at {}: {cause}", self.server))
    }
}

#[async_trait]
impl Dial for Hosted {
    async fn dial(&self) -> RemoteResult<Wire> {
        let (tokens, location, name) = (self.tokens.clone(), self.location(), &self.name);
        let token = blocking(move || tokens.get(&location)).await?.ok_or_else(|| {
            RemoteError::auth(format!(
                "This machine has not been invited to hub:{}. Run `stash hub share {name}` on the hub's machine, and use the key that it prints",
                self.location()
            ))
        })?;
        let request = self.client().await?.get(self.server.route(&["hosted", name.as_str()]));
        let request = ask_for_socket(request.bearer_auth(token));
        let response = self.send(request, StatusCode::SWITCHING_PROTOCOLS).await?;
        let socket =
            socket(response, MAX_MESSAGE).await.map_err(|it| self.unreachable(&root_cause(&it)))?;
        Ok(Wire::of_messages(socket, Message::Binary, |it| it.is_binary().then(|| it.into_data())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn location(typed: &str) -> Result<String, String> {
        let hosted = Hosted::new(typed, &Context::new("unused"));
        hosted.map(|it| it.location()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_key_has_one_spelling() {
        for typed in ["https://hub.example/notes", " wss://HUB.example:443/Notes/ "] {
            assert_eq!(location(typed).unwrap(), "https://hub.example/notes");
        }
        assert_eq!(location("ws://[::1]:3000/a/b").unwrap(), "http://[::1]:3000/a/b");
    }

    #[test]
    fn a_key_that_would_send_a_token_in_the_clear_or_keep_a_secret_is_refused() {
        for (typed, cause) in [
            ("ws://hub.example/notes", "without TLS"),
            ("http://192.0.2.1/notes", "without TLS"),
            ("https://hub.example", "must look like"),
            ("hub.example/notes", "must look like"),
            ("https://ada:sesame@hub.example/notes", "no user name"),
            ("https://hub.example/notes?sesame", "name of a stash"),
            ("https://hub.example/..", "name of a stash"),
            ("https://hub.example/notes#sesame", "invitation"),
        ] {
            let refusal = location(typed).unwrap_err();
            assert!(refusal.contains(cause) && !refusal.contains("sesame"), "{typed}: {refusal}");
        }
    }
}
