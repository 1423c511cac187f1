//! What phones are told as a machine works, and how they catch up.

use serde_json::{Value, json};

use crate::rig::{Scene, text};

#[tokio::test]
async fn streamed_text_is_coalesced_and_complete_before_the_turn_ends() {
    let Scene { rig: _rig, mut events, mut link, .. } = Scene::new().await;
    link.message("s", 1, "").await;
    for at in 0..500 {
        link.text("s", at, "a").await;
        link.text("s", at, "repeated").await;
    }
    link.session("s", "idle").await;

    let mut seq = events.next().await["seq"].as_u64().unwrap();
    let mut parts = Vec::new();
    let ended = loop {
        let mut event = events.next().await;
        seq += 1;
        assert_eq!(event["seq"], seq);
        if event["session"]["status"] == "idle" {
            break event;
        }
        parts.extend(event.get_mut("part").map(serde_json::Value::take));
    };
    assert!(parts.len() < 500);
    assert_eq!(parts.last().unwrap()["html"], format!("<p>{}</p>\n", "a".repeat(500)));

    assert!(text(&ended["session"]["preview"]).starts_with("aaa"));
}

#[tokio::test]
async fn the_end_of_a_burst_arrives_without_anything_after_it() {
    let Scene { rig: _rig, mut events, mut link, .. } = Scene::new().await;
    link.message("s", 1, "").await;
    for (at, more) in [(0, "é"), (2, "b"), (3, "c")] {
        link.text("s", at, more).await;
    }
    while events.until("part").await["part"]["text"] != "ébc" {}
}

#[tokio::test]
async fn a_phone_resumes_with_exactly_the_events_that_it_missed() {
    let Scene { rig, phone, mut events, mut link, .. } = Scene::new().await;
    let cursor = text(&phone.get("/sessions").await["cursor"]);
    link.message("s", 1, "one").await;
    link.requests("s", &["r"]).await;
    let missed = [events.next().await, events.next().await, events.next().await];

    let mut resumed = phone.socket(&format!("/ws?after={cursor}")).await.unwrap();
    assert_eq!(resumed.next().await, json!({ "type": "hello", "cursor": cursor, "resumed": true }));
    assert_eq!([resumed.next().await, resumed.next().await, resumed.next().await], missed);
    link.requests("s", &[]).await;
    assert_eq!(resumed.next().await, events.next().await);

    drop((link, events, resumed));
    let rig = rig.restart().await;
    let mut stale = rig.holder(&phone.token).socket(&format!("/ws?after={cursor}")).await.unwrap();
    assert_eq!(stale.next().await["resumed"], false);
}

#[tokio::test]
async fn requests_open_and_close_once_on_every_phone() {
    let Scene { rig, events, mut link, id, .. } = Scene::new().await;
    let second = rig.phone().await.follow().await;
    link.requests("s", &["a", "a"]).await;
    link.requests("s", &["a", "b"]).await;
    link.requests("s", &["b"]).await;
    link.update(json!({ "type": "session_gone", "session": "s" })).await;
    for mut events in [events, second] {
        for request in ["a", "b"] {
            let opened = events.next().await["request"].take();
            assert_eq!([&opened["id"], &opened["session"]], [request, &id]);
        }
        for request in ["a", "b"] {
            let closed = events.next().await;
            assert_eq!([&closed["type"], &closed["request"]], ["request_closed", request]);
        }
        assert_eq!(events.next().await["type"], "session_gone");
    }
}

#[tokio::test]
async fn streaming_goes_on_while_the_database_takes_no_writes() {
    let Scene { rig, phone, mut events, mut link, id, .. } = Scene::new().await;
    let database = rig.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    link.message("s", 1, "a").await;
    link.text("s", 1, "b").await;
    assert_eq!(events.until("part").await["part"]["text"], "ab");
    rig.until_stored("messages", 0).await;

    database.execute_batch("COMMIT").unwrap();
    rig.until_stored("messages", 1).await;
    let history = phone.get(&format!("/sessions/{id}/messages")).await;
    assert_eq!(history["messages"][0]["parts"][0]["text"], "ab");
}

#[tokio::test]
async fn a_read_has_every_event_up_to_its_cursor_though_saving_fails() {
    let Scene { rig, phone, mut events, mut link, id, .. } = Scene::new().await;
    link.message("s", 1, "saved").await;
    rig.until_stored("messages", 1).await;
    let full =
        "CREATE TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'full'); END";
    rig.database().execute_batch(full).unwrap();

    link.message("s", 1, "replaced").await;
    link.message("s", 2, "unsaved").await;
    while events.next().await["session"]["preview"] != "unsaved" {}
    link.text("s", 8, "!").await;
    let last = events.next().await;
    let history = phone.get(&format!("/sessions/{id}/messages")).await;
    assert!(text(&history["cursor"]).ends_with(&format!(".{}", last["seq"])));
    let texts = history["messages"].as_array().unwrap().iter().map(|it| &it["parts"][0]["text"]);
    assert_eq!(texts.collect::<Vec<_>>(), ["replaced!", "unsaved"]);

    rig.database().execute_batch("DROP TRIGGER refuse").unwrap();
    rig.until_stored("messages", 2).await;
}

#[tokio::test]
async fn an_agent_s_markup_stays_text_and_a_person_s_words_get_no_html() {
    const MARKUP: &str = "**a** <img src=x onerror=y> [b](javascript:z)";
    const SAFE: &str = "<p><strong>a</strong> &lt;img src=x onerror=y&gt; b</p>\n";
    let Scene { rig: _rig, phone, mut events, mut link, id, .. } = Scene::new().await;
    for (role, html) in [("assistant", json!(SAFE)), ("user", Value::Null)] {
        let parts = [json!({ "type": "text", "id": "p", "text": MARKUP, "html": "<script>" })];
        let message = json!({ "id": "m", "role": role, "created": 1, "parts": parts });
        link.update(json!({ "type": "message", "session": "s", "message": message })).await;
        assert_eq!(events.until("message").await["message"]["parts"][0]["html"], html);
        let history = phone.get(&format!("/sessions/{id}/messages")).await;
        assert_eq!(history["messages"][0]["parts"][0]["html"], html);
    }
}
