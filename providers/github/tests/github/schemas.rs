//! The provider's requests and the fake's replies fit GitHub's published schemas.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use stash_testkit::github::{Access, Edit, FakeGitHub, Fault};

use crate::rig::{Client, Rig, many_files};

/// Makes every kind of request that the provider has, and meets the common refusals.
async fn exchanges() -> Vec<Value> {
    let rig = Rig::start().await;
    rig.github.keep_bodies();
    rig.github.add_organisation("team");
    Client::open("team/notes", &rig.context("team")).create().await.unwrap();
    let store = rig.store("a");
    assert!(!store.exists().await.unwrap());
    store.create().await.unwrap();
    store.create().await.unwrap_err();
    let first = store.publish(None, &store.batch(&many_files(8))).await.unwrap();
    store.head(Some(&first)).await.unwrap();

    let repository = rig.repository();
    repository.commit("Ada", [Edit::executable("run", "1"), Edit::delete("d000/f00000.md")]);
    let head =
        repository.commit("Bob", [Edit::rename("d000/f00001.md", "a"), Edit::submodule("s")]);
    store.outside().await;
    rig.github.truncate_trees_at(5);
    rig.store("b").outside().await;
    rig.store("b").read_all(&head).await;

    let mut batch = store.batch(&[("run", "2")]);
    batch.unrender.push("a".into());
    store.publish(Some(&first), &store.batch(&[("late", "x")])).await.unwrap_err();
    repository.set_protected(true);
    store.publish(Some(&head), &batch).await.unwrap_err();
    repository.set_protected(false);
    let head = store.publish(Some(&head), &batch).await.unwrap();
    batch = store.batch(&[("small", "x")]);
    batch.unrender.push("run".into());
    let head = store.publish(Some(&head), &batch).await.unwrap();
    let one = store.list(&head).await.unwrap().into_iter().take(1).collect();
    store.read(&head, &one).await.unwrap();
    repository.force_push(&repository.commit_aside(
        &[],
        "Ada",
        "Start again",
        [Edit::write("a", "")],
    ));
    store.outside().await;
    store.delete().await.unwrap();

    rig.github.inject(Fault::SecondaryLimit(Duration::from_secs(1)));
    store.head(None).await.unwrap_err();
    rig.github.set_token(FakeGitHub::TOKEN, Access::Expired);
    store.head(None).await.unwrap_err();

    // The host that serves archives is no part of the API.
    let log = rig.github.take_log().into_iter().filter(|e| !e.path.starts_with("/archives"));
    let describe = |e: stash_testkit::github::Exchange| {
        json!({
            "method": e.method, "path": e.path, "status": e.status,
            "request": e.request, "reply": e.reply,
        })
    };
    log.map(describe).collect()
}

fn problems(exchanges: &[Value]) -> Vec<String> {
    let mut command = Command::new("node");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schemas/validate.js"));
    let mut node = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    node.stdin.take().unwrap().write_all(&serde_json::to_vec(exchanges).unwrap()).unwrap();
    let output = node.wait_with_output().unwrap();
    assert!(output.status.success(), "run `npm ci` in tests/schemas");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/schemas"]
async fn requests_and_replies_fit_githubs_schemas() {
    let exchanges = exchanges().await;
    let line = |exchange: &Value| format!("{} {}", exchange["method"], exchange["path"]);
    let lines: BTreeSet<_> = exchanges.iter().map(line).collect();
    for (method, routes) in [
        ("GET", "/user commits/HEAD commits?sha &path= compare/ git/trees/ git/blobs/ tarball/"),
        ("GET", "git/ref/ git/commits/"),
        ("POST", "user/repos orgs/ graphql git/refs git/trees git/commits"),
        ("PUT", "contents/"),
        ("PATCH", "git/refs/"),
        ("DELETE", "git/refs/ notes\""),
    ] {
        for route in routes.split(' ') {
            let made = lines.iter().any(|line| line.contains(method) && line.contains(route));
            assert!(made, "the script no longer makes a {method} of {route}");
        }
    }
    assert_eq!(problems(&exchanges), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in tests/schemas"]
async fn the_validator_objects_to_each_kind_of_mistake() {
    let exchanges = exchanges().await;
    let mistakes = [
        ("/user/repos", "/path", json!("/user/repositories")),
        ("/user/repos", "/path", json!("/user/repos?private=1")),
        ("/user/repos", "/status", json!(200)),
        ("/user/repos", "/request", json!({ "name": "notes", "privat": true })),
        ("/user/repos", "/request/private", json!("yes")),
        ("/user/repos", "/reply/owner/login", Value::Null),
        ("/graphql", "/request/variables/input/branch", json!({ "name": "main" })),
        ("/graphql", "/request/query", json!("mutation { commit }")),
        ("/graphql", "/reply/data/createCommitOnBranch/commit", json!({ "sha": "1" })),
    ];
    let spoiled = mistakes.iter().map(|(path, pointer, value)| {
        let mut exchange = exchanges.iter().find(|found| found["path"] == *path).unwrap().clone();
        *exchange.pointer_mut(pointer).unwrap() = value.clone();
        exchange
    });
    for exchange in spoiled {
        assert!(!problems(std::slice::from_ref(&exchange)).is_empty(), "{exchange}");
    }
}
