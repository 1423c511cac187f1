//! Sends the requests of `object_store`, and classifies the ones that fail.
//!
//! Its own errors hide the status and headers, and quote the body, in which S3 repeats the session
//! token of a badly signed request. So only a failure's code gets past here.

use std::error::Error;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::header::{CONNECTION, HeaderMap, HeaderValue, IF_NONE_MATCH, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url};
use stash_engine::provider::{RemoteError, RemoteResult, async_trait};

use super::settings::is_loopback;
use crate::bucket::DEADLINE;

/// How much of a failure's body is searched for its code.
const MAX_BODY: usize = 8 << 10;

#[derive(Clone, Debug)]
pub(super) struct Transport(Client);

impl Transport {
    pub(super) fn new(endpoint: &Url) -> RemoteResult<Self> {
        // This fails only if the program has chosen its cryptography already.
        #[expect(deprecated, reason = "the alternative, aws-lc, is much harder to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut builder = Client::builder()
            .user_agent(concat!("stash/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            // Transfers are faster on several connections than multiplexed on one.
            .http1_only()
            .retry(reqwest::retry::never())
            // A redirect would carry the session token to another host.
            .redirect(reqwest::redirect::Policy::none());
        if is_loopback(endpoint) {
            builder = builder.no_proxy();
        }
        if endpoint.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where it has none.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            RemoteError::rejected(format!("Cannot set up TLS: {}", root_cause(&error)))
        });
        client.map(Self)
    }

    /// Succeeds if the server knows who signed `request`, even if they may not make it.
    pub(super) async fn authenticate(&self, request: HttpRequest) -> RemoteResult<()> {
        let answer = tokio::time::timeout(DEADLINE, self.send(request)).await;
        match answer.map_err(|_| RemoteError::network("The S3 server did not answer in time"))?? {
            Err(failure) if failure.code != "AccessDenied" => Err(failure.classify()),
            _ => Ok(()),
        }
    }

    async fn send(&self, request: HttpRequest) -> RemoteResult<Result<HttpResponse, Failure>> {
        let server = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let response = self.0.call(request).await.map_err(|error| {
            RemoteError::network(format!("Cannot reach {server}: {}", root_cause(&error)))
        })?;
        if response.status().is_success() {
            return Ok(Ok(response));
        }
        let (head, body) = response.into_parts();
        let (mut chunks, mut body) = (body.bytes_stream(), Vec::new());
        while body.len() < MAX_BODY
            && let Ok(Some(chunk)) = chunks.try_next().await
        {
            body.extend_from_slice(&chunk);
        }
        let body = String::from_utf8_lossy(&body);
        let (code, region) = (element(&body, "Code"), element(&body, "Region"));
        Ok(Err(Failure { status: head.status, headers: head.headers, code, region }))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // MinIO hangs up unannounced after it refuses a write, which would fail the next request.
        if request.headers().contains_key(IF_NONE_MATCH) {
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // Only requests to the bucket as a whole, such as listings, have a query.
        let for_one_key = request.uri().query().is_none();
        let error = match self.send(request).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(failure)) if for_one_key && failure.is_an_answer() => {
                let mut response = HttpResponse::new(String::new().into());
                *response.status_mut() = failure.status;
                return Ok(response);
            }
            Ok(Err(failure)) => failure.classify(),
            Err(error) => error,
        };
        Err(HttpError::new(HttpErrorKind::Unknown, error))
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error)
}

/// The text of an XML element if it is one short word, and so safe to show. Otherwise empty.
fn element(xml: &str, name: &str) -> String {
    let text = xml.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split_once('<'));
    text.and_then(|(text, _)| word(text)).unwrap_or_default().to_owned()
}

fn word(text: &str) -> Option<&str> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    Some(text).filter(|_| plain && (1..=64).contains(&text.len()))
}

/// A response that is not a success.
struct Failure {
    status: StatusCode,
    headers: HeaderMap,
    code: String,
    /// The region that the body says the request should have named.
    region: String,
}

impl Failure {
    /// Whether it only says that a key is absent, or that a conditional write found it present.
    fn is_an_answer(&self) -> bool {
        matches!(self.status.as_u16(), 304 | 404 | 409 | 412) && self.code != "NoSuchBucket"
    }

    fn classify(&self) -> RemoteError {
        let header = |name: &str| self.headers.get(name)?.to_str().ok();
        let said = format!("The server answered {} {}", self.status.as_u16(), self.code);
        let said = said.trim_end();
        match (self.status.as_u16(), self.code.as_str()) {
            (_, "NoSuchBucket") => RemoteError::not_found(
                "The bucket does not exist; create it, or check its name and the setting s3.endpoint",
            ),
            (429, _) | (_, "SlowDown" | "SlowDownRead" | "SlowDownWrite") => {
                let delay = header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
                RemoteError::rate_limited(delay.map(Duration::from_secs), said)
            }
            (301 | 307, _) | (_, "AuthorizationHeaderMalformed") => {
                let region = header("x-amz-bucket-region").and_then(word).or(word(&self.region));
                let region = region.unwrap_or("the bucket's region");
                RemoteError::rejected(format!("{said}; set s3.region to {region}"))
            }
            (_, "RequestTimeTooSkewed") => {
                RemoteError::rejected(format!("{said}; correct this machine's clock"))
            }
            (_, "AccessDenied") => RemoteError::auth(format!(
                "{said}; the credentials need s3:ListBucket and s3:GetObject to read, and \
                 s3:PutObject and s3:DeleteObject to write"
            )),
            (401 | 403, _) | (_, "ExpiredToken" | "InvalidToken") => {
                RemoteError::auth(format!("{said}; renew the credentials, or run `stash auth s3`"))
            }
            (404, _) => RemoteError::rejected(format!("{said}; check the setting s3.endpoint")),
            (501, _) => RemoteError::rejected(format!(
                "{said}; Stash needs a store that supports conditional writes (If-None-Match)"
            )),
            (507, _) => RemoteError::rejected(format!("{said}; the store is full")),
            (408 | 500.., _) | (_, "RequestTimeout") => RemoteError::network(said),
            _ => RemoteError::rejected(said),
        }
    }
}
