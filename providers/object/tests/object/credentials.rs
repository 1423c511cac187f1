//! Which credentials a home sends to S3 when several places have some.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use stash_engine::provider::Registry;
use stash_engine::{Home, HomeOptions};
use stash_provider_object::S3Provider;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

type Pairs<'a> = &'a [(&'a str, &'a str)];

const SHELL: Pairs<'_> = &[
    ("AWS_ACCESS_KEY_ID", "shell-id"),
    ("AWS_SECRET_ACCESS_KEY", "shell-secret"),
    ("AWS_SESSION_TOKEN", "shell-token"),
];

fn owned(pairs: Pairs<'_>) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The key ID and any session token that the server is sent when `entered` is checked, or the error.
async fn sent(saved: Value, variables: Pairs<'_>, entered: Pairs<'_>) -> String {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(ResponseTemplate::new(200)).mount(&server).await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.json"), json!({ "s3": saved }).to_string()).unwrap();
    let mut options = HomeOptions::default();
    options.registry = Registry::default().with(Arc::new(S3Provider)).unwrap();
    options.variables = owned(&[variables, &[("AWS_ENDPOINT_URL", &server.uri())]].concat());
    let home = Home::open(&folder, options).unwrap();
    if let Err(error) = home.authenticate("s3", &owned(entered)).await {
        return error.to_string();
    }
    let headers = server.received_requests().await.unwrap().remove(0).headers;
    let id = headers["authorization"].to_str().unwrap().split(['=', '/']).nth(1);
    let token = headers.get("x-amz-security-token").map(|token| token.to_str().unwrap());
    id.into_iter().chain(token).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn the_shells_credentials_are_used_whole_or_not_at_all() {
    assert_eq!(sent(json!({ "region": "eu-west-1" }), SHELL, &[]).await, "shell-id shell-token");
    let saved = json!({ "access_key_id": "saved-id", "secret_access_key": "s" });
    assert_eq!(sent(saved, SHELL, &[]).await, "saved-id");
    for half in [json!({ "access_key_id": "i" }), json!({ "secret_access_key": "s" })] {
        assert!(sent(half, SHELL, &[]).await.contains("only one of"));
    }
}

#[tokio::test]
async fn new_keys_are_checked_without_the_shells_token() {
    let entered = [("access_key_id", "new-id"), ("secret_access_key", "s")];
    assert_eq!(sent(json!({}), SHELL, &entered).await, "new-id");
    assert_eq!(sent(json!({}), &SHELL[2..], &entered).await, "new-id");
}

#[tokio::test]
async fn a_key_id_in_a_variable_takes_nothing_from_the_file() {
    let saved =
        json!({ "access_key_id": "saved-id", "secret_access_key": "s", "session_token": "saved" });
    let own = [("STASH_S3__ACCESS_KEY_ID", "own-id"), ("STASH_S3__SECRET_ACCESS_KEY", "s")];
    assert_eq!(sent(saved.clone(), &[&own, SHELL].concat(), &[]).await, "own-id");
    assert!(sent(saved, &own[..1], &[]).await.contains("only one of"));
}

#[tokio::test]
async fn the_secrets_of_a_saved_key_id_may_be_kept_in_stashs_variables() {
    let own = [("STASH_S3__SECRET_ACCESS_KEY", "s"), ("STASH_S3__SESSION_TOKEN", "own-token")];
    let saved = json!({ "access_key_id": "saved-id" });
    assert_eq!(sent(saved, &[&own, SHELL].concat(), &[]).await, "saved-id own-token");
}
