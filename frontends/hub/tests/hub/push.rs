//! Notifications, from a machine's report to what a browser decrypts.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::push_service::PushService;
use crate::rig::{Rig, Scene, leap, text};
use crate::socket::session;

/// A scene whose phone has a subscription, to which posts are answered with `status`.
async fn subscribed(status: u16) -> (Scene, PushService) {
    let service = PushService::start().await;
    let rig = Rig::start_with(|options| {
        options.push_hosts = vec![service.host.clone()];
        options.push_contact = Some("mailto:ada@example.com".to_owned());
    });
    let scene = Scene::on(rig.await).await;
    let subscription = service.subscription("first", status);
    assert_eq!(scene.phone.call("POST /push/register", subscription).await.0, 200);
    (scene, service)
}

#[tokio::test]
async fn a_request_is_pushed_encrypted_and_signed_though_a_socket_is_open() {
    let (mut scene, mut service) = subscribed(201).await;
    scene.link.requests("s", &["r"]).await;
    let push = service.next().await;
    let id = scene.id;
    let notice = json!({
        "kind": "request", "title": "Approval needed: Fix it", "body": "shell: cargo test",
        "tag": format!("{id}/r"), "url": format!("/#/sessions/{id}"),
    });
    assert_eq!(push.notice, notice);
    let header = |name| push.headers[name].to_str().unwrap();
    assert_eq!(["content-encoding", "urgency", "ttl"].map(header), ["aes128gcm", "high", "86400"]);

    let (token, key) =
        header("authorization").strip_prefix("vapid t=").unwrap().split_once(", k=").unwrap();
    assert_eq!(scene.phone.get("/push/key").await["key"], key);
    let (signed, signature) = token.rsplit_once('.').unwrap();
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, BASE64.decode(key).unwrap());
    key.verify(signed.as_bytes(), &BASE64.decode(signature).unwrap()).unwrap();
    let claims = BASE64.decode(signed.split_once('.').unwrap().1).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!(claims["aud"], format!("http://{}", service.host));
    assert_eq!(claims["sub"], "mailto:ada@example.com");
    let life = claims["exp"].as_u64().unwrap() - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!((3600..24 * 3600).contains(&life));
}

#[tokio::test]
async fn a_restart_keeps_the_key_and_the_subscription_and_repeats_nothing() {
    let (Scene { rig, phone, events, machine, mut link, .. }, mut service) = subscribed(201).await;
    let key = phone.get("/push/key").await;
    link.requests("s", &["r"]).await;
    service.next().await;
    drop((link, events));

    let rig = rig.restart().await;
    assert_eq!(rig.holder(&phone.token).get("/push/key").await, key);
    let (mut link, _) = rig.holder(&machine.token).connect().await;
    link.requests("s", &["r"]).await;
    link.session("old", "idle").await;
    link.message("s", 1, "All **done**").await;
    link.session("s", "idle").await;
    let notice = service.next().await.notice;
    assert_eq!([&notice["title"], &notice["body"]], ["Finished: Fix it", "All done"]);
    link.session("s", "idle").await;
    link.requests("s", &["next"]).await;
    assert_eq!(service.next().await.notice["kind"], "request");
}

#[tokio::test]
async fn a_visible_app_is_spared() {
    let (Scene { rig: _rig, mut events, mut link, id, .. }, mut service) = subscribed(201).await;
    for (visible, open) in [(true, &["seen"][..]), (false, &["seen", "unseen"])] {
        events.send(json!({ "type": "visible", "visible": visible })).await;
        events.settle().await;
        link.requests("s", open).await;
        link.settle().await;
    }
    assert_eq!(service.next().await.notice["tag"], format!("{id}/unseen"));
}

#[tokio::test]
async fn an_end_that_crosses_with_the_app_closing_is_pushed() {
    let (Scene { rig: _rig, phone, mut events, mut link, .. }, mut service) = subscribed(201).await;
    let cursor = phone.get("/sessions").await["cursor"].clone();
    events.send(json!({ "type": "visible", "visible": true, "cursor": cursor })).await;
    events.settle().await;
    link.session("s", "idle").await;
    link.settle().await;
    events.send(json!({ "type": "visible", "visible": false, "cursor": cursor })).await;
    assert_eq!(service.next().await.notice["kind"], "finished");
}

#[tokio::test]
async fn a_long_turn_reports_progress_and_then_a_lost_machine_is_reported() {
    let (Scene { rig: _rig, phone, mut link, .. }, mut service) = subscribed(201).await;
    link.message("s", 1, "Starting").await;
    for _ in 0..20 {
        link.settle().await;
        leap(15).await;
    }
    link.message("s", 2, "Halfway").await;
    let notice = service.next().await.notice;
    assert_eq!([&notice["kind"], &notice["body"]], ["progress", "Halfway"]);

    let mut events = phone.follow().await;
    drop(link);
    events.until("machine").await;
    leap(30).await;
    assert_eq!(service.next().await.notice["title"], "desk is offline");
}

#[tokio::test]
async fn the_longest_texts_still_fit_one_push() {
    let (mut scene, mut service) = subscribed(201).await;
    let long = "😀".repeat(5000);
    let mut state = session("s", "busy");
    state["title"] = json!(long);
    scene.link.update(json!({ "type": "session", "session": state })).await;
    let request = json!({
        "id": "\"".repeat(200), "session": "s", "type": "permission",
        "action": long, "detail": long, "diff": long, "always": [],
    });
    scene.link.update(json!({ "type": "requests", "open": [request] })).await;
    assert!(text(&service.next().await.notice["body"]).ends_with("😀…"));
}

#[tokio::test]
async fn a_subscription_that_has_ended_is_dropped() {
    for status in [404, 410] {
        let (mut scene, _service) = subscribed(status).await;
        scene.rig.until_stored("subscriptions", 1).await;
        scene.link.requests("s", &["r"]).await;
        scene.rig.until_stored("subscriptions", 0).await;
    }
}

#[tokio::test]
async fn a_passing_failure_is_tried_again_and_a_redirect_is_not_followed() {
    let (Scene { rig, mut link, .. }, mut service) = subscribed(307).await;
    rig.phone().await.call("POST /push/register", service.subscription("second", 503)).await;
    link.requests("s", &["r"]).await;
    let mut posts =
        [service.next().await, service.next().await, service.next().await].map(|it| it.subscriber);
    posts.sort();
    assert_eq!(posts, ["first", "second", "second"]);
    rig.until_stored("subscriptions", 2).await;
}

#[tokio::test]
async fn a_phone_that_has_unsubscribed_or_been_revoked_gets_nothing() {
    let (Scene { rig, phone, mut link, .. }, mut service) = subscribed(201).await;
    let (revoked, kept) = (rig.phone().await, rig.phone().await);
    revoked.call("POST /push/register", service.subscription("revoked", 201)).await;
    kept.call("POST /push/register", service.subscription("kept", 201)).await;
    revoked.status("DELETE /enrol").await;
    phone.status("DELETE /push/register").await;
    for request in ["a", "b"] {
        link.requests("s", &[request]).await;
        assert_eq!(service.next().await.subscriber, "kept");
    }
}

#[tokio::test]
async fn a_subscription_needs_a_listed_service_and_real_keys() {
    let (scene, service) = subscribed(201).await;
    let unlisted = PushService::start().await.subscription("a", 201);
    let with = |key: &str, value: &[u8]| {
        let mut subscription = service.subscription("a", 201);
        subscription["keys"][key] = BASE64.encode(value).into();
        subscription
    };
    for (subscription, why) in [
        (unlisted, "hub.push_hosts"),
        (with("p256dh", &[4; 65]), "P-256"),
        (with("auth", b"a"), "16 bytes"),
    ] {
        let (status, body) = scene.phone.call("POST /push/register", subscription).await;
        assert!(status == 400 && text(&body["error"]).contains(why), "{body}");
    }
}

#[tokio::test]
async fn a_hub_with_no_contact_says_so_and_takes_no_subscription() {
    let service = PushService::start().await;
    for (url, status) in
        [(None, 409), (Some("http://localhost"), 409), (Some("https://a.example"), 200)]
    {
        let rig = Rig::start_with(|options| {
            options.push_hosts = vec![service.host.clone()];
            options.public_url = url.map(str::to_owned);
        });
        let rig = rig.await;
        let phone = rig.phone().await;
        assert_eq!(phone.status("GET /push/key").await, status);
        assert_eq!(
            phone.call("POST /push/register", service.subscription("a", 201)).await.0,
            status
        );
    }
}
