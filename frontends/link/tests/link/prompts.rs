//! Prompts that are sent during a turn, and a Stop that comes late.

use serde_json::{Value, json};

use crate::opencode::End;
use crate::phone::until;
use crate::rig::{Rig, for_both_versions};

for_both_versions!(
    prompts_wait_in_order_where_they_can_be_seen_and_withdrawn,
    a_queue_is_held_by_a_stop_a_failure_or_a_restart,
    a_late_stop_ends_no_later_turn,
);

async fn send(rig: &Rig, path: &str, text: &str) {
    rig.phone.post(&format!("{path}/prompt"), json!({ "text": text, "id": text })).await;
}

async fn sees_queue(rig: &Rig, path: &str, texts: &[&str], is_paused: bool) {
    let queue = async || {
        let session = rig.phone.get(path).await["session"].take();
        let queued =
            session["queued"].as_array().into_iter().flatten().map(|it| it["text"].clone());
        json!([Vec::from_iter(queued), session["paused"] == true])
    };
    until(queue, json!([texts, is_paused])).await;
}

fn finish(rig: &Rig, id: &str, end: End) {
    let mut agent = rig.agent.lock();
    agent.begin(id, "Ok");
    agent.end(id, end);
}

async fn prompts_wait_in_order_where_they_can_be_seen_and_withdrawn(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    for text in ["one", "two", "three"] {
        send(&rig, &path, text).await;
    }
    sees_queue(&rig, &path, &["one", "two", "three"], false).await;
    rig.phone.post(&format!("{path}/withdraw/two"), json!({})).await;

    finish(&rig, &id, End::Done);
    rig.phone.sees(&path, "go | Ok | one (busy)").await;
    sees_queue(&rig, &path, &["three"], false).await;
    let late = rig.phone.refusal(&format!("POST {path}/withdraw/one"), Value::Null).await;
    assert_eq!(late, "409 That prompt has already gone to the agent");
    finish(&rig, &id, End::Done);
    rig.phone.sees(&path, "go | Ok | one | Ok | three (busy)").await;
}

async fn a_queue_is_held_by_a_stop_a_failure_or_a_restart(mut rig: Rig) {
    let (path, id) = rig.busy_session().await;
    send(&rig, &path, "one").await;
    rig.agent.lock().begin(&id, "Half");
    rig.phone.post(&format!("{path}/abort"), json!({})).await;
    rig.phone.sees(&path, "go | Half (stopped)").await;
    sees_queue(&rig, &path, &["one"], true).await;

    send(&rig, &path, "two").await;
    rig.phone.sees(&path, "go | Half | one (busy)").await;
    finish(&rig, &id, End::Failed);
    rig.phone.sees(&path, "go | Half | one | Ok | ! (failed)").await;
    sees_queue(&rig, &path, &["two"], true).await;

    send(&rig, &path, "three").await;
    rig.hurry().await;
    sees_queue(&rig, &path, &["three"], true).await;
    finish(&rig, &id, End::Done);
    rig.phone.post(&format!("{path}/resume"), json!({})).await;
    rig.phone.sees(&path, "go | Half | one | Ok | ! | two | Ok | three (busy)").await;
}

async fn a_late_stop_ends_no_later_turn(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    let stop = async |at: usize| {
        let seen =
            rig.phone.get(&format!("{path}/messages")).await["messages"][at]["created"].take();
        rig.phone.post(&format!("{path}/abort"), json!({ "seen": seen })).await;
    };
    finish(&rig, &id, End::Done);
    send(&rig, &path, "next").await;
    rig.phone.sees(&path, "go | Ok | next (busy)").await;
    stop(1).await;
    rig.agent.lock().begin(&id, "Still here");
    rig.phone.sees(&path, "go | Ok | next | Still here (busy)").await;
    stop(2).await;
    rig.phone.sees(&path, "go | Ok | next | Still here (stopped)").await;
}
