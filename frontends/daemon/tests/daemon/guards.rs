//! Who is let in.

use serde_json::json;
use stash_daemon::{Error, is_healthy, running};
use stash_engine::{Demand, MirrorDelegate};

use crate::rig::{Rig, bind, finish, home, message};

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_on_every_route() {
    let rig = Rig::start(&[]).await;
    for header in [
        ("Host", "evil.example"),
        ("Host", "localhost.evil.example:80"),
        ("Host", "127.0.0.1.evil.example"),
        ("Host", ""),
        ("Origin", "https://evil.example"),
        ("Origin", "http://localhost.evil.example"),
        ("Origin", "http://localhost@evil.example"),
        ("Origin", "null"),
    ] {
        for line in ["POST /mcp", "GET /mcp", "GET /health", "POST /stop", "GET /other"] {
            assert_eq!(rig.request(line, &[header], "").await.0, 403, "{line} {header:?}");
        }
    }
}

#[tokio::test]
async fn every_name_for_loopback_is_let_in() {
    let rig = Rig::start(&[]).await;
    for header in [
        ("Host", "LOCALHOST"),
        ("Host", "127.0.0.1:1"),
        ("Host", "[::1]:1"),
        ("Origin", "http://localhost:6274"),
        ("Origin", "https://[::1]"),
    ] {
        assert_eq!(rig.ping(&[header]).await, 200, "{header:?}");
    }
}

#[tokio::test]
async fn a_token_guards_the_tools_and_not_the_health_check() {
    let rig = Rig::start(&[("STASH_DAEMON__TOKEN", "sesame")]).await;
    assert_eq!(rig.ping(&[]).await, 401);
    for (value, status) in [
        ("Bearer sesame", 200),
        ("bearer sesame", 200),
        ("Bearer sesam", 401),
        ("Bearer sesame2", 401),
        ("Bearer SESAME", 401),
        ("Bearer ", 401),
        ("sesame", 401),
    ] {
        assert_eq!(rig.ping(&[("Authorization", value)]).await, status, "{value}");
    }
    assert_eq!(rig.request("GET /health", &[], "").await, (200, json!({ "status": "ok" })));
}

#[tokio::test]
async fn a_client_cannot_stop_the_daemon_even_with_the_token() {
    let rig = Rig::start(&[("STASH_DAEMON__TOKEN", "sesame")]).await;
    assert_eq!(rig.request("POST /stop", &[], "").await.0, 401);
    assert_eq!(rig.request("POST /stop", &[("Authorization", "Bearer sesame")], "").await.0, 401);
    assert!(is_healthy(&running(&rig.home).unwrap().unwrap()).await);
}

#[tokio::test]
async fn only_a_process_that_can_read_the_home_has_the_daemon_mirror() {
    let rig = Rig::start(&[]).await;
    assert_eq!(rig.request("POST /mirror", &[], r#"["notes","finished"]"#).await.0, 401);
    let (delegate, demand) = (stash_daemon::Delegate(rig.home.clone()), Demand::Finished);
    assert!(delegate.mirror(&"notes".parse().unwrap(), &demand).await);
    assert!(!delegate.mirror(&"other".parse().unwrap(), &demand).await);
}

#[tokio::test]
async fn binding_beyond_loopback_needs_a_token() {
    let (home, _folder) = home(&[("STASH_DAEMON__BIND", "0.0.0.0")]);
    assert!(matches!(bind(&home, 0).await, Err(Error::TokenRequired(_))));
}

#[tokio::test]
async fn a_body_may_take_32_mib_and_no_more() {
    let rig = Rig::start(&[]).await;
    let mut body = message("ping", json!({}));
    body.push_str(&" ".repeat((32 << 20) - body.len()));
    assert_eq!(rig.request("POST /mcp", &[], &body).await.0, 200);
    // The declared length is enough: nothing of the body is sent.
    assert_eq!(finish(rig.begin("POST /mcp", &[], body.len() + 1).await, "").await.0, 413);
}

#[tokio::test]
async fn a_malformed_request_is_refused_and_the_daemon_goes_on() {
    let rig = Rig::start(&[]).await;
    assert!(matches!(rig.request("POST /mcp", &[], "{not json").await.0, 400..500));
    assert_eq!(rig.request("GET /mcp", &[], "").await.0, 405);
    assert_eq!(rig.ping(&[("X-Stash-Author", &"x".repeat(201))]).await, 400);
    assert_eq!(rig.ping(&[]).await, 200);
}
