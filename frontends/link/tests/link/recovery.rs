//! Losing the hub, the events, the link or the agent in the middle of a turn.

use serde_json::json;

use crate::opencode::{End, Kind};
use crate::phone::until;
use crate::rig::{Rig, for_both_versions};

for_both_versions!(
    a_hub_that_returns_is_told_what_it_missed,
    text_that_missed_a_piece_waits_for_the_whole,
    events_dropped_from_an_open_stream_are_made_up_for,
    a_restarted_link_takes_up_a_turn_and_its_request,
    a_crash_leaves_no_running_tool_and_no_request,
    streamed_text_outlives_both_the_link_and_the_agent,
    a_link_that_returns_without_its_agent_ends_the_turn,
    streamed_text_outlives_the_hub_s_memory_of_it,
    a_prompt_that_is_sent_again_acts_once,
    a_session_deleted_meanwhile_leaves_the_hub,
);

async fn a_hub_that_returns_is_told_what_it_missed(mut rig: Rig) {
    rig.hurry().await;
    let (path, id) = rig.busy_session().await;
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    rig.phone.stop_hub().await;
    until(async || rig.status().problem.is_some(), true).await;

    rig.agent.lock().end(&id, End::Denied);
    (0..6).for_each(|_| rig.agent.lock().turn(&id, "a", "b"));
    rig.agent.lock().prompt(&id, "last");
    rig.agent.lock().begin(&id, "Half");
    rig.phone.start_hub().await;
    let before = format!("go | [failed] | {}last", "a | b | ".repeat(6));
    rig.phone.sees(&path, &format!("{before} | Half (busy)")).await;
    rig.phone.sees_requests(&[]).await;
    rig.agent.lock().say(&id, " and half");
    rig.phone.sees(&path, &format!("{before} | Half and half (busy)")).await;
}

async fn text_that_missed_a_piece_waits_for_the_whole(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "One");
    rig.phone.sees(&path, "go | One (busy)").await;
    let request = {
        let mut agent = rig.agent.lock();
        agent.drop_streams();
        agent.say(&id, " two");
        agent.ask(&id, Kind::Shell)
    };
    rig.phone.sees_requests(&[&request]).await;
    rig.agent.lock().say(&id, " three");
    rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees(&path, "go | One [running] [running] (busy)").await;
    rig.agent.lock().end(&id, End::Denied);
    rig.phone.sees(&path, "go | One two three [failed] [failed] (stopped)").await;
}

async fn events_dropped_from_an_open_stream_are_made_up_for(mut rig: Rig) {
    rig.hurry().await;
    rig.agent.lock().is_mute = true;
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Quietly");
    rig.agent.lock().end(&id, End::Done);
    rig.phone.sees(&path, "go | Quietly (idle)").await;
}

async fn a_restarted_link_takes_up_a_turn_and_its_request(mut rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "One");
    rig.phone.sees(&path, "go | One (busy)").await;
    rig.stop_link().await;
    rig.agent.lock().say(&id, " two");
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.start_link();
    rig.phone.sees_requests(&[&request]).await;
    rig.phone.sees(&path, "go | One [running] (busy)").await;
    rig.phone.post(&format!("{path}/approve/{request}"), json!({})).await;
    rig.agent.lock().end(&id, End::Done);
    rig.phone.sees(&path, "go | One two [done] (idle)").await;
}

async fn a_crash_leaves_no_running_tool_and_no_request(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Half");
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    rig.agent.lock().crash();
    rig.phone.sees_requests(&[]).await;
    rig.phone.sees(&path, "go | Half [failed] | ! (stopped)").await;

    rig.phone.post(&format!("{path}/prompt"), json!({ "text": "again" })).await;
    rig.phone.sees(&path, "go | Half [failed] | ! | again (busy)").await;
    rig.agent.lock().begin(&id, "Whole");
    rig.phone.sees(&path, "go | Half [failed] | ! | again | Whole (busy)").await;
}

async fn streamed_text_outlives_both_the_link_and_the_agent(mut rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Half");
    rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees(&path, "go | Half [running] (busy)").await;
    rig.stop_link().await;
    rig.agent.lock().crash();
    rig.start_link();
    rig.phone.sees(&path, "go | Half [failed] | ! (stopped)").await;
    let error = rig.phone.get(&path).await["session"]["error"].take();
    assert_eq!(error, "OpenCode went away during this turn");
    rig.phone.sees_requests(&[]).await;
}

async fn streamed_text_outlives_the_hub_s_memory_of_it(mut rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Half");
    rig.phone.sees(&path, "go | Half (busy)").await;
    until(async || rig.phone.get(&path).await["session"]["preview"].take(), "Half").await;
    rig.agent.lock().crash();
    rig.phone.sees(&path, "go | Half | ! (stopped)").await;

    rig.stop_link().await;
    rig.phone.stop_hub().await;
    rig.phone.start_hub().await;
    rig.start_link();
    rig.sees_agent("healthy").await;
    rig.phone.post(&format!("{path}/prompt"), json!({ "text": "again" })).await;
    rig.phone.sees(&path, "go | Half | ! | again (busy)").await;
}

async fn a_link_that_returns_without_its_agent_ends_the_turn(mut rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Half");
    rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees(&path, "go | Half [running] (busy)").await;
    rig.stop_link().await;
    rig.configure(json!({ "opencode": rig.folder.path().join("missing") }));
    rig.start_link();
    rig.phone.sees(&path, "go | Half [failed] | ! (stopped)").await;
    let error = rig.phone.get(&path).await["session"]["error"].take();
    assert_eq!(error, "OpenCode went away during this turn");
    rig.phone.sees_requests(&[]).await;

    // Should the agent turn out to have finished, its word replaces the guess.
    rig.agent.lock().end(&id, End::Done);
    rig.attach().await;
    rig.phone.sees(&path, "go | Half [failed] | ! (idle)").await;
}

async fn a_prompt_that_is_sent_again_acts_once(mut rig: Rig) {
    let (path, id) = rig.session().await;
    let line = format!("POST {path}/prompt");
    let send =
        async |rig: &Rig| rig.phone.send(&line, json!({ "text": "go" }), Some("once")).await.0;
    assert_eq!(tokio::join!(send(&rig), send(&rig)), (200, 200));
    rig.phone.sees(&path, "go (busy)").await;

    rig.stop_link().await;
    rig.phone.stop_hub().await;
    rig.phone.start_hub().await;
    rig.start_link();
    rig.sees_agent("healthy").await;
    assert_eq!(send(&rig).await, 200);
    assert_eq!(rig.agent.lock().session(&id).unwrap().messages.len(), 1);
}

async fn a_session_deleted_meanwhile_leaves_the_hub(mut rig: Rig) {
    rig.busy_session().await;
    rig.stop_link().await;
    rig.agent.lock().sessions.clear();
    rig.start_link();
    until(async || rig.phone.sessions().await.len(), 0).await;
}
