//! Sends one request, with a deadline, and shows the token to the API's own origin alone.

use std::error::Error;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, IF_NONE_MATCH, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::provider::{Context, RemoteError, RemoteResult};
use stash_repository::ObjectId;
use tokio::sync::OnceCell;
use url::Url;

use super::{Refusal, shapes};
use crate::settings::Settings;

const MAX_REDIRECTS: usize = 4;
/// A little more than the largest file that GitHub stores.
const MAX_REPLY_BYTES: usize = 128 << 20;
/// An upload reports no progress, so its deadline allows for a link this slow.
const SLOWEST_UPLOAD_BYTES_PER_SEC: u64 = 32 << 10;

/// A call to the API.
pub(crate) struct Request {
    method: Method,
    /// The route under the REST root, or `None` for GraphQL.
    route: Option<String>,
    accept: &'static str,
    unless: Option<ObjectId>,
    body: Option<Value>,
    needs_token: bool,
}

impl Request {
    pub(crate) fn new(method: Method, route: String) -> Self {
        let accept = "application/vnd.github+json";
        Self { method, route: Some(route), accept, unless: None, body: None, needs_token: true }
    }

    pub(crate) fn get(route: String) -> Self {
        Self::new(Method::GET, route)
    }

    pub(crate) fn graphql(body: Value) -> Self {
        Self { route: None, ..Self::new(Method::POST, String::new()).json(body) }
    }

    pub(crate) fn json(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    pub(crate) fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Lets it go without a token if there is none.
    pub(crate) fn token_optional(self) -> Self {
        Self { needs_token: false, ..self }
    }

    /// Asks for a 304 if the answer is this commit.
    pub(crate) fn unless(self, unless: Option<ObjectId>) -> Self {
        Self { unless, ..self }
    }
}

/// GitHub's answer, of any status.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    /// Whether it came by way of a redirect within the API, as after a rename.
    pub(crate) moved: bool,
}

impl Reply {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> RemoteResult<T> {
        serde_json::from_slice(&self.body).map_err(|_| Self::unintelligible())
    }

    /// Counts as a network failure, since a captive portal or a proxy is the likeliest author.
    pub(crate) fn unintelligible() -> RemoteError {
        RemoteError::network(
            "The reply does not look like GitHub's. Check github.api_url and any proxy",
        )
    }
}

/// A connection to one server under one token.
pub(crate) struct Client {
    settings: Settings,
    context: Context,
    /// Built on first use, because it needs a runtime and reads the system's certificates.
    octocrab: OnceCell<Octocrab>,
}

impl Client {
    pub(crate) fn new(context: &Context) -> RemoteResult<Self> {
        let settings = Settings::read(context)?;
        Ok(Self { settings, context: context.clone(), octocrab: OnceCell::new() })
    }

    pub(crate) fn has_token(&self) -> bool {
        self.settings.token.is_some()
    }

    /// Whose the token is.
    pub(crate) async fn login(&self) -> RemoteResult<String> {
        let reply = self.send(&Request::get("user".into())).await?;
        match reply.status {
            StatusCode::OK => Ok(reply.json::<shapes::User>()?.login),
            StatusCode::NOT_FOUND => Err(Reply::unintelligible()),
            _ => Err(self.refusal(&reply).into_error("your account")),
        }
    }

    /// Reads the reply to a request that failed.
    pub(crate) fn refusal(&self, reply: &Reply) -> Refusal {
        Refusal::read(reply, self.context.now(), self.settings.token.as_deref())
    }

    pub(crate) async fn send(&self, request: &Request) -> RemoteResult<Reply> {
        let mut body = Vec::new();
        let collect = |chunk: &[u8]| {
            body.extend_from_slice(chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(RemoteError::corrupt("GitHub's reply is larger than 128 MiB"));
            }
            Ok(())
        };
        let reply = self.stream(request, collect).await?;
        Ok(Reply { body, ..reply })
    }

    /// Like [`send`](Self::send), but the body goes to `sink` as it arrives.
    pub(crate) async fn stream(
        &self,
        request: &Request,
        mut sink: impl FnMut(&[u8]) -> RemoteResult<()> + Send,
    ) -> RemoteResult<Reply> {
        let octocrab = self.octocrab.get_or_try_init(async || self.connect()).await?;
        let mut url = self.url(request)?;
        let mut moved = false;
        for _ in 0..=MAX_REDIRECTS {
            let builder = self.headers(request, &url)?;
            let built = octocrab.build_request(builder, request.body.as_ref());
            let built = built.map_err(|error| self.unreachable(&error))?;
            let upload = http_body::Body::size_hint(built.body()).lower();
            let allowance = Duration::from_secs(upload / SLOWEST_UPLOAD_BYTES_PER_SEC);
            let response = self.within(allowance, octocrab.execute(built)).await?;
            let (head, mut body) = response.into_parts();
            tracing::debug!(method = %request.method, path = url.path(), status = %head.status);

            if let Some(target) =
                head.headers.get(LOCATION).filter(|_| head.status.is_redirection())
            {
                url = self.redirect(request, &url, target)?;
                moved |= head.status != StatusCode::FOUND;
                continue;
            }
            while let Some(frame) =
                self.within(Duration::ZERO, async { body.frame().await.transpose() }).await?
            {
                frame.data_ref().map_or(Ok(()), |chunk| sink(chunk))?;
            }
            return Ok(Reply { status: head.status, headers: head.headers, body: vec![], moved });
        }
        Err(RemoteError::network("GitHub redirected the request too many times"))
    }

    fn connect(&self) -> RemoteResult<Octocrab> {
        // This fails only if the program has already chosen its cryptography, which serves as well.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut builder =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(proxy) = &self.settings.proxy {
            builder = builder.proxy(proxy.clone());
        }
        if self.settings.api.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| self.unreachable(&error))?;
        Octocrab::builder()
            .add_header(USER_AGENT, concat!("stash/", env!("CARGO_PKG_VERSION")).to_owned())
            .build_with_reqwest(client)
            .map_err(|error| self.unreachable(&error))
    }

    fn url(&self, request: &Request) -> RemoteResult<Url> {
        let root = self.settings.api.as_str().trim_end_matches('/');
        let url = match &request.route {
            Some(route) => format!("{root}/{route}"),
            // Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
            None => format!("{}/graphql", root.strip_suffix("/v3").unwrap_or(root)),
        };
        url.parse().map_err(|error| self.unreachable(&error))
    }

    fn headers(&self, request: &Request, url: &Url) -> RemoteResult<http::request::Builder> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(url.as_str())
            .header(ACCEPT, request.accept);
        if let Some(commit) = request.unless {
            builder = builder.header(IF_NONE_MATCH, format!("\"{commit}\""));
        }
        let is_anonymous = !request.needs_token && !self.has_token();
        if url.origin() == self.settings.api.origin() && !is_anonymous {
            builder = builder.header(AUTHORIZATION, self.authorization()?);
        }
        Ok(builder)
    }

    fn authorization(&self) -> RemoteResult<HeaderValue> {
        let token = self.settings.token.as_deref().ok_or_else(|| {
            RemoteError::auth("There is no GitHub token. Run `stash auth github`, or set GH_TOKEN")
        })?;
        let value = HeaderValue::try_from(format!("Bearer {token}")).ok();
        let value = value.filter(|_| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let mut value = value.ok_or_else(|| {
            RemoteError::auth(
                "The GitHub token has a space or another character that no token has. \
                 Run `stash auth github`",
            )
        })?;
        value.set_sensitive(true);
        Ok(value)
    }

    /// Archives are served by another host. Nothing is sent to one, and HTTPS is never left.
    fn redirect(&self, request: &Request, from: &Url, to: &HeaderValue) -> RemoteResult<Url> {
        let target = to.to_str().ok().and_then(|to| from.join(to).ok());
        let allowed = |target: &Url| {
            target.scheme() == from.scheme()
                && (request.method == Method::GET || target.origin() == from.origin())
        };
        target.filter(allowed).ok_or_else(|| {
            RemoteError::rejected(
                "GitHub redirected the request to an address that Stash does not trust with it. \
                 Check github.api_url",
            )
        })
    }

    async fn within<T>(
        &self,
        allowance: Duration,
        step: impl Future<Output = octocrab::Result<T>>,
    ) -> RemoteResult<T> {
        let deadline = self.settings.timeout + allowance;
        match tokio::time::timeout(deadline, step).await {
            Ok(result) => result.map_err(|error| self.unreachable(&error)),
            Err(_) => Err(RemoteError::network(format!(
                "{} did not answer within {deadline:?}. On a slow link, raise github.timeout_secs",
                self.server()
            ))),
        }
    }

    /// Gives only the root cause, since the outer errors quote the URL, and an archive's is signed.
    fn unreachable(&self, error: &(dyn Error + 'static)) -> RemoteError {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last();
        let cause = cause.unwrap_or(error).to_string();
        let cause = cause.lines().next().unwrap_or_default();
        RemoteError::network(format!("Cannot reach {}: {cause}", self.server()))
    }

    fn server(&self) -> String {
        let route = if self.settings.proxy.is_some() { " through the proxy" } else { "" };
        format!("GitHub at {}{route}", self.settings.api.authority())
    }
}
