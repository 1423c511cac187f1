//! Which addresses become keys. Nothing here runs git.

use std::path::Path;

use stash_engine::provider::RemoteErrorKind::Rejected;
use stash_engine::provider::{Context, Provider, RemoteResult};
use stash_provider_git::GitProvider;

async fn locate(answer: &str) -> RemoteResult<String> {
    GitProvider.locate(answer, &Context::new("unused")).await
}

/// Requires a refusal both as an answer and as a stored key, and returns its message.
async fn refusal(address: &str) -> String {
    let error = locate(address).await.expect_err(address);
    let stored = GitProvider.open(address, &Context::new("unused")).expect_err(address);
    assert_eq!((error.kind(), error.to_string()), (Rejected, stored.to_string()));
    error.to_string()
}

#[tokio::test]
async fn the_usual_forms_are_kept_as_typed() {
    for address in [
        "https://git.invalid/team/sub/notes.git",
        "http://127.0.0.1:3000/notes",
        "ssh://git@git.invalid:2222/~ada/notes.git",
        "ssh://[::1]/notes",
        "git@git.invalid:team/notes.git",
        "git@[::1]:notes",
        "alias:/srv/notes.git",
        "git://git.invalid/notes",
    ] {
        assert_eq!(locate(address).await.unwrap(), address);
    }
    assert_eq!(locate("//git.invalid/notes").await.unwrap(), "git://git.invalid/notes");
}

#[tokio::test]
async fn a_path_is_made_absolute() {
    let due = std::env::current_dir().unwrap().join("my notes.git");
    let url = url::Url::from_file_path(&due).unwrap();
    for answer in ["my notes.git", "./x/../my notes.git", url.as_str()] {
        assert_eq!(Path::new(&locate(answer).await.unwrap()), due);
    }
    assert!(GitProvider.open("notes.git", &Context::new("unused")).is_err());
}

#[tokio::test]
async fn an_address_cannot_be_an_option_or_a_command() {
    for address in [
        "",
        "-oProxyCommand=x",
        "--upload-pack=x",
        "-oProxyCommand=x:notes",
        "ssh://-oProxyCommand=x/notes",
        "ssh://%2doProxyCommand=x/notes",
        "ssh://-l@git.invalid/notes",
        "git@-host:notes",
        "[-oProxyCommand=x]:notes",
        "ssh://git.invalid:-1/notes",
        "ssh://$(x)/notes",
        "`x`@git.invalid:notes",
        "git.invalid:--help",
        "ext::sh -c x",
        "fd::3",
        "hg::https://git.invalid/notes",
        "helper://git.invalid/notes",
        "https://git.invalid/notes\nhost=other.invalid",
    ] {
        assert!(refusal(address).await.contains("A git key is git:"), "{address}");
    }
}

#[tokio::test]
async fn a_credential_is_refused_without_being_repeated() {
    for address in [
        "https://ada:s3cret@git.invalid/notes",
        "https://s3cret@git.invalid/notes",
        "https://ada:1/s3cret@git.invalid/notes",
        "https://git.invalid/notes?token=s3cret",
        "https:/ada:s3cret@git.invalid/notes",
        "ssh://ada:s3cret@git.invalid/notes",
        "ada:s3cret@git.invalid:notes",
    ] {
        let message = refusal(address).await;
        assert!(message.contains("credential helper") && !message.contains("s3cret"), "{message}");
    }
}
