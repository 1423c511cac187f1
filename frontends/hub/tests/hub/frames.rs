//! Peers that send too much, send nonsense, fall silent or stop reading.

use futures_util::SinkExt;
use serde_json::json;
use stash_relay::{INCOMPATIBLE, MAX_FRAME};
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;

use crate::rig::{Scene, leap};
use crate::socket::{Socket, hello, session};

const GOING_AWAY: u16 = 1001;
const MALFORMED: u16 = 1007;
const POLICY: u16 = 1008;
const TOO_LARGE: u16 = 1009;

/// Sends only the head of a text frame that says it is this long.
async fn announce(socket: &mut Socket, length: u64) {
    let head = [&[0x81, 0xff][..], &length.to_be_bytes(), &[0; 4]].concat();
    socket.0.get_mut().write_all(&head).await.unwrap();
}

#[tokio::test]
async fn a_malformed_frame_closes_its_own_connection_and_changes_nothing() {
    let Scene { rig, phone, mut events, mut link, .. } = Scene::new().await;
    let other = rig.machine(&phone).await;
    let update = |update| Message::text(json!({ "type": "update", "update": update }).to_string());
    let named = |id: &str| update(json!({ "type": "session", "session": session(id, "idle") }));
    let late = json!({ "id": "m", "role": "user", "created": u64::MAX, "parts": [] });
    for frame in [
        Message::text("{"),
        Message::text("[".repeat(1000)),
        Message::text(r#"{"type":"shell","command":"ls"}"#),
        Message::binary(r#"{"type":"heartbeat"}"#),
        Message::text(hello().to_string()),
        named(""),
        named("a\0b"),
        named(&"a".repeat(201)),
        update(json!({ "type": "message", "session": "s", "message": late })),
    ] {
        for mut socket in [other.connect().await.0, phone.follow().await] {
            socket.0.send(frame.clone()).await.unwrap();
            assert_eq!(socket.closed().await, MALFORMED, "{frame}");
        }
    }
    link.message("s", 1, "still here").await;
    events.until("message").await;
    assert_eq!(phone.get("/sessions").await["sessions"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_oversized_frame_is_refused_before_it_is_sent() {
    let Scene { rig: _rig, mut events, mut link, .. } = Scene::new().await;
    announce(&mut link, MAX_FRAME as u64 + 1).await;
    announce(&mut events, 1 << 16).await;
    assert_eq!([link.closed().await, events.closed().await], [TOO_LARGE; 2]);
}

#[tokio::test]
async fn a_machine_must_begin_with_a_hello_of_this_protocol() {
    let Scene { rig: _rig, machine, mut link, .. } = Scene::new().await;
    for (first, code) in [
        (json!({ "type": "greeting", "protocol": 99 }), INCOMPATIBLE),
        (json!({ "type": "heartbeat" }), MALFORMED),
    ] {
        let mut socket = machine.socket("/daemon").await.unwrap();
        socket.send(first).await;
        assert_eq!(socket.closed().await, code);
    }
    link.settle().await;
}

#[tokio::test]
async fn a_second_connection_replaces_the_first_and_the_machine_stays_online() {
    let Scene { rig: _rig, phone, machine, link, .. } = Scene::new().await;
    let _second = machine.connect().await;
    assert_eq!(link.closed().await, POLICY);
    assert_eq!(phone.get("/machines").await["machines"][0]["online"], true);
}

#[tokio::test]
async fn heartbeats_go_both_ways_and_silence_ends_a_connection() {
    let Scene { rig: _rig, phone, mut events, mut link, .. } = Scene::new().await;
    let mut deaf = phone.follow().await;
    deaf.settle().await;
    for _ in 0..4 {
        leap(15).await;
        for socket in [&mut link, &mut events] {
            assert_eq!(socket.frame().await, Ok(json!({ "type": "heartbeat" })));
            socket.settle().await;
        }
    }
    assert!([GOING_AWAY, 0].contains(&deaf.closed().await));
    leap(30).await;
    assert_eq!(events.until("machine").await["machine"]["online"], false);
    assert!([GOING_AWAY, 0].contains(&link.closed().await));
}

#[tokio::test]
async fn a_phone_that_stops_reading_is_dropped_and_holds_up_no_other() {
    const SENT: usize = 56;
    let Scene { rig: _rig, phone, mut events, mut link, .. } = Scene::new().await;
    let mut stalled = phone.follow().await;
    // Together they are more than the hub keeps and the sockets' buffers hold.
    let megabyte = "x".repeat(1 << 20);
    for round in 0..SENT {
        let parts = [json!({ "type": "reasoning", "id": round.to_string(), "text": megabyte })];
        let message = json!({ "id": "m", "role": "user", "created": 1, "parts": parts });
        link.update(json!({ "type": "message", "session": "s", "message": message })).await;
        assert_eq!(events.next().await["message"]["parts"][0]["id"], round.to_string());
    }
    let mut received = 0;
    while let Ok(frame) = stalled.frame().await {
        received += usize::from(frame["type"] == "message");
        assert!(received < SENT);
    }
}
