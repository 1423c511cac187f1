//! Keys, settings and failures of the `s3:` provider, against a scripted server on loopback.

use std::time::Duration;

use stash_engine::provider::RemoteErrorKind::{Auth, Network, NotFound, RateLimited, Rejected};
use stash_engine::provider::{Context, Provider};
use stash_provider_object::S3Provider;
use wiremock::matchers::{any, method, query_param};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::{batch, open};

const TOKEN: &str = "hush-token";

/// For tests that send nothing.
const UNUSED_ENDPOINT: &str = "http://127.0.0.1:1";

fn context(endpoint: &str) -> Context {
    Context::new("unused")
        .with_setting("endpoint", endpoint)
        .with_setting("access_key_id", "hush-id")
        .with_setting("secret_access_key", "hush-secret")
        .with_setting("session_token", TOKEN)
}

fn failure(status: u16, code: &str) -> ResponseTemplate {
    let body =
        format!("<Error><Code>{code}</Code><CanonicalRequest>{TOKEN}</CanonicalRequest></Error>");
    ResponseTemplate::new(status).set_body_string(body)
}

async fn server_that_answers(response: ResponseTemplate) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(response).mount(&server).await;
    server
}

#[tokio::test]
async fn a_failure_is_classified_after_one_request_and_shows_no_credential() {
    let seven_seconds = RateLimited(Some(Duration::from_secs(7)));
    let moved = failure(301, "PermanentRedirect").insert_header("x-amz-bucket-region", "eu-west-1");
    let cases = [
        (failure(404, "NoSuchBucket"), NotFound, "create it"),
        (failure(403, "SignatureDoesNotMatch"), Auth, "stash auth s3"),
        (failure(400, "ExpiredToken"), Auth, "ExpiredToken"),
        (failure(403, "AccessDenied"), Auth, "s3:ListBucket"),
        (failure(403, "RequestTimeTooSkewed"), Rejected, "clock"),
        (failure(503, "SlowDown"), RateLimited(None), "SlowDown"),
        (failure(429, "").insert_header("retry-after", "7"), seven_seconds, "429"),
        (failure(500, "InternalError"), Network, "500 InternalError"),
        (failure(502, "\u{1b}[2J"), Network, "502"),
        (failure(501, "NotImplemented"), Rejected, "conditional writes"),
        (failure(400, "InvalidRequest"), Rejected, "InvalidRequest"),
        (moved.insert_header("location", "/elsewhere"), Rejected, "s3.region to eu-west-1"),
        (ResponseTemplate::new(404), Rejected, "s3.endpoint"),
    ];
    for (response, kind, words) in cases {
        let server = server_that_answers(response).await;
        let store = open(S3Provider, "bucket/notes", &context(&server.uri()));
        let error = store.head(None).await.unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), kind, "{message}");
        assert!(message.contains(words) && message.contains("s3:bucket/notes"), "{message}");
        assert!(!message.contains("hush") && !message.contains('\u{1b}'), "{message}");
        assert_eq!(server.received_requests().await.unwrap().len(), 1, "{message}");
    }
}

#[tokio::test]
async fn a_store_that_ignores_conditional_writes_is_refused() {
    let server = MockServer::start().await;
    let listing = "<ListBucketResult><Contents><Key>notes/manifests/stash-0123456789abcdef</Key>\
        <Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>";
    let listed = ResponseTemplate::new(200).set_body_string(listing);
    Mock::given(query_param("list-type", "2")).respond_with(listed).mount(&server).await;
    let written = ResponseTemplate::new(200).insert_header("etag", "\"1\"");
    Mock::given(method("PUT")).respond_with(written).mount(&server).await;
    let deleted = ResponseTemplate::new(200).set_body_string("<DeleteResult/>");
    Mock::given(method("POST")).respond_with(deleted).expect(1).mount(&server).await;

    let store = open(S3Provider, "bucket/notes", &context(&server.uri()));
    let published = store.publish(None, &batch(&*store, "first")).await;
    for error in [store.create().await.unwrap_err(), published.unwrap_err()] {
        assert_eq!(error.kind(), Rejected);
        assert!(error.to_string().contains("ignores conditional writes"), "{error}");
    }
    let requests = server.received_requests().await.unwrap();
    let mut writes = requests.iter().filter(|request| request.method == "PUT");
    assert!(writes.all(|write| write.url.path().contains("/manifests/stash-")));
}

#[tokio::test]
async fn credentials_pass_if_they_are_known_even_where_they_may_not_list_buckets() {
    for (code, verdict) in [("AccessDenied", Ok(None)), ("InvalidAccessKeyId", Err(Auth))] {
        let server = server_that_answers(failure(403, code)).await;
        let identity = S3Provider.identify(&context(&server.uri())).await;
        assert_eq!(identity.map_err(|error| error.kind()), verdict);
    }
}

#[test]
fn missing_credentials_fail_at_open_unless_the_instance_role_is_chosen() {
    let bare = Context::new("unused").with_setting("endpoint", UNUSED_ENDPOINT);
    let chosen = bare.clone().with_setting("instance_role", "true");
    for context in [bare, chosen.clone().with_setting("access_key_id", "half of a pair")] {
        let error = S3Provider.open("bucket", &context).unwrap_err();
        assert_eq!(error.kind(), Auth);
        assert!(error.to_string().contains("stash auth s3"), "{error}");
    }
    assert!(S3Provider.open("bucket", &chosen).is_ok());
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not_shown() {
    let cases = [
        ("endpoint", "hush"),
        ("endpoint", "http://user:hush@127.0.0.1"),
        ("endpoint", "http://127.0.0.1/?hush"),
        ("endpoint", "ftp://127.0.0.1/hush"),
        ("endpoint", "http://hush.invalid"),
        ("region", "hush/../x"),
        ("access_key_id", "hush\nx"),
        ("session_token", "hush\u{e9}"),
    ];
    for (name, value) in cases {
        let context = context(UNUSED_ENDPOINT).with_setting(name, value);
        let message = S3Provider.open("bucket", &context).unwrap_err().to_string();
        assert!(message.contains(&format!("s3.{name}")) && !message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn a_location_is_tidied_or_refused() {
    let context = context(UNUSED_ENDPOINT);
    for answer in ["bucket/a/b", "//bucket/a/b/", "s3://bucket//a/b"] {
        assert_eq!(S3Provider.locate(answer, &context).await.unwrap(), "bucket/a/b");
    }
    let long = format!("bucket/{}", "x".repeat(901));
    for answer in ["", "..", "bucket/../other", "a?b/c", "https://me:hush@host/bucket", &long] {
        let error = S3Provider.locate(answer, &context).await.unwrap_err();
        assert!(error.kind() == Rejected && !error.to_string().contains("hush"), "{error}");
    }
}
