//! A server that a credential may be sent to, and the HTTP client for it.
//!
//! This crate exists to serve Stash's `hub:` provider and its link to a hub.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::time::Duration;

use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{Client, RequestBuilder, Response, Upgraded};
use serde::{Deserialize, Serialize};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::{Host, Url};

/// What is wrong with a URL. It quotes none of it, since there may be a password in it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUrl(pub &'static str);

/// A base URL that is HTTPS, or else on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Server(Url);

impl Server {
    /// The URL of a route. Each segment is escaped, so none can name another.
    pub fn route(&self, segments: &[&str]) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// It may read the system's certificates, and so blocks.
    pub fn client(&self) -> io::Result<Client> {
        // This fails only if the program has chosen its cryptography already.
        #[expect(deprecated, reason = "the alternative, aws-lc, is much harder to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut builder = Client::builder()
            .user_agent(concat!("stash/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            // Shorter than any server's, so that no request is sent as the other side hangs up.
            .pool_idle_timeout(Duration::from_secs(2))
            // Only HTTP/1 upgrades to a WebSocket.
            .http1_only()
            .redirect(reqwest::redirect::Policy::none());
        if is_loopback(&self.0) {
            builder = builder.no_proxy();
        }
        if self.0.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| io::Error::other(root_cause(&error)))
    }
}

impl FromStr for Server {
    type Err = BadUrl;

    fn from_str(text: &str) -> Result<Self, BadUrl> {
        const FORM: BadUrl = BadUrl("it must look like https://HOST");
        let mut url = Url::parse(text.trim()).map_err(|_| FORM)?;
        let scheme = match url.scheme() {
            "https" | "wss" => "https",
            "http" | "ws" if is_loopback(&url) => "http",
            "http" | "ws" => {
                return Err(BadUrl("only localhost may be reached without TLS; use https://"));
            }
            _ => return Err(FORM),
        };
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(BadUrl("it must have no user name, password or query"));
        }
        url.set_scheme(scheme).map_err(|()| FORM)?;
        // An address copied from the app ends in the screen that it was showing.
        url.set_fragment(None);
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        Ok(Self(url))
    }
}

impl TryFrom<String> for Server {
    type Error = BadUrl;

    fn try_from(text: String) -> Result<Self, BadUrl> {
        text.parse()
    }
}

impl From<Server> for String {
    fn from(server: Server) -> Self {
        server.to_string()
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

/// Has a request ask for a WebSocket. As an ordinary request, it has the same certificates and
/// proxies as the rest.
pub fn ask_for_socket(request: RequestBuilder) -> RequestBuilder {
    let request = request.header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
    request.header(SEC_WEBSOCKET_VERSION, "13").header(SEC_WEBSOCKET_KEY, generate_key())
}

/// The WebSocket that a response has agreed to, which takes no message over `limit` bytes.
pub async fn socket(
    response: Response,
    limit: usize,
) -> reqwest::Result<WebSocketStream<Upgraded>> {
    let limits =
        WebSocketConfig::default().max_message_size(Some(limit)).max_frame_size(Some(limit));
    // The default is cleared before every read, which for a small message is most of the work.
    let limits = limits.read_buffer_size(8 << 10);
    Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(limits))
        .await)
}

/// A response's body, unless it is over `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        if body.len() + chunk.len() > limit {
            return Err(format!("its answer is over {} KiB", limit >> 10));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost error is the one that says what happened.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_go_without_tls() {
        for (given, kept) in [
            ("wss://hub.example/stash/#/sessions", "https://hub.example/stash"),
            ("ws://LOCALHOST:3000/", "http://localhost:3000"),
            ("http://[::1]:3000", "http://[::1]:3000"),
        ] {
            assert_eq!(given.parse::<Server>().unwrap().to_string(), kept);
        }
        for given in [
            "http://hub.example",
            "ws://192.0.2.1",
            "http://localhost.example",
            "http://localhost@hub.example",
            "https://ada:sesame@hub.example",
            "hub.example",
            "localhost:3000",
        ] {
            assert!(!given.parse::<Server>().unwrap_err().to_string().contains("sesame"));
        }
    }

    #[test]
    fn a_segment_stays_one_segment() {
        let server: Server = "https://hub.example/stash".parse().unwrap();
        assert_eq!(server.route(&["a", "../b?c"]).path(), "/stash/a/..%2Fb%3Fc");
    }
}
