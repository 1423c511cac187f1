//! What people may type for a key or a setting.

use stash_engine::provider::{Context, Provider, RemoteErrorKind};
use stash_provider_github::GitHubProvider;

use crate::rig::{Client, REPOSITORY, Rig};

#[tokio::test]
async fn every_way_of_naming_a_repository_gives_one_key_without_a_token() {
    let context = Context::new("unused");
    for typed in [
        "Owner/Repo",
        " owner/repo.git ",
        "https://github.com/Owner/Repo",
        "https://www.github.com/owner/repo.git/",
        "https://me:secret@github.com/owner/repo?tab=readme",
        "github.com/owner/repo",
        "git@github.com:owner/repo.git",
    ] {
        assert_eq!(GitHubProvider.locate(typed, &context).await.unwrap(), "owner/repo", "{typed}");
    }
}

#[tokio::test]
async fn a_bare_name_belongs_to_the_tokens_owner() {
    let rig = Rig::start().await;
    assert_eq!(GitHubProvider.locate("Notes", &rig.context("a")).await.unwrap(), "owner/notes");
    assert_eq!(GitHubProvider.identify(&rig.context("a")).await.unwrap().unwrap(), "owner");
}

#[test]
fn an_address_is_recognised_only_on_the_configured_server() {
    let public = Context::new("unused");
    let enterprise = public.clone().with_setting("api_url", "https://git.example.com/api/v3");
    let recognised =
        |text| [&public, &enterprise].map(|c| GitHubProvider.recognise(text, c).is_some());
    assert_eq!(recognised("https://github.com/o/r"), [true, false]);
    assert_eq!(recognised("https://git.example.com/o/r"), [false, true]);
    assert_eq!(recognised("https://github.com.example.com/o/r"), [false, false]);
    assert_eq!(recognised("https://github.com/o/r/tree/main/docs"), [false, false]);
}

#[tokio::test]
async fn a_name_that_could_change_the_route_is_refused_without_a_request() {
    let rig = Rig::start().await;
    let long = "x".repeat(101);
    for typed in ["", "my notes", "o/..", "../r", "o/r/x", "o/r?x", "o/r#x", "/r", "o/.git", &long]
    {
        let error = GitHubProvider.locate(typed, &rig.context("a")).await.unwrap_err();
        assert_eq!(error.kind(), RemoteErrorKind::Rejected, "{typed}");
    }
    assert_eq!(rig.github.requests(), 0);
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not_shown() {
    for (name, value) in [
        ("api_url", "http://secret.example.com"),
        ("api_url", "https://me:secret@example.com"),
        ("api_url", "secret"),
        ("proxy", "socks5://me:secret@example.com"),
        ("timeout_secs", "secret"),
        ("timeout_secs", "0"),
        ("timeout_secs", "NaN"),
    ] {
        let context = Context::new("unused").with_setting(name, value);
        let error = GitHubProvider.open(REPOSITORY, &context).unwrap_err().to_string();
        assert!(error.contains(&format!("github.{name}")) && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_missing_or_malformed_token_is_refused_without_a_request() {
    let rig = Rig::start().await;
    let without = Context::new(rig.folder("a")).with_setting("api_url", rig.github.url());
    for context in [without.clone(), without.with_setting("token", "secret\nHost: x")] {
        let error = Client::open(REPOSITORY, &context).head(None).await.unwrap_err();
        assert_eq!(error.kind(), RemoteErrorKind::Auth);
        let text = error.to_string();
        assert!(text.contains("stash auth github") && !text.contains("secret"), "{text}");
    }
    assert_eq!(rig.github.requests(), 0);
}
