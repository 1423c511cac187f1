//! Sessions and their turns.

use serde_json::json;

use crate::opencode::{COMPLAINT, End, Kind};
use crate::phone::until;
use crate::rig::{MCP_URL, Rig, for_both_versions, path_of};

for_both_versions!(
    a_reply_streams_and_its_turn_ends,
    a_turn_says_how_it_ended,
    the_agent_is_given_the_stashes_once_and_told_to_ask,
    a_long_history_from_the_desk_arrives_whole,
    nothing_outside_the_projects_is_seen_or_started,
    a_session_that_leaves_the_projects_takes_no_more_commands,
);

async fn a_reply_streams_and_its_turn_ends(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "Caf");
    rig.phone.sees(&path, "go | Caf (busy)").await;
    rig.agent.lock().say(&id, "é au ");
    rig.agent.lock().say(&id, "lait");
    rig.phone.sees(&path, "go | Café au lait (busy)").await;
    rig.agent.lock().end(&id, End::Done);
    rig.phone.sees(&path, "go | Café au lait (idle)").await;
    assert_eq!(rig.phone.get(&path).await["session"]["title"], "New session");
}

async fn a_turn_says_how_it_ended(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().begin(&id, "One");
    rig.phone.post(&format!("{path}/abort"), json!({})).await;
    rig.phone.sees(&path, "go | One (stopped)").await;

    rig.agent.lock().prompt(&id, "again");
    rig.agent.lock().begin(&id, "Two");
    rig.agent.lock().end(&id, End::Failed);
    rig.phone.sees(&path, "go | One | again | Two | ! (failed)").await;
    assert_eq!(rig.phone.get(&path).await["session"]["error"], COMPLAINT);

    rig.agent.lock().turn(&id, "more", "Three");
    rig.phone.sees(&path, "go | One | again | Two | ! | more | Three (idle)").await;
    assert_eq!(rig.phone.get(&format!("{path}/messages")).await["messages"][4]["note"], COMPLAINT);
}

async fn the_agent_is_given_the_stashes_once_and_told_to_ask(rig: Rig) {
    rig.busy_session().await;
    let (_, id) = rig.busy_session().await;
    let agent = rig.agent.lock();
    let headers = json!({ "Authorization": "Bearer open", "X-Stash-Author": "Ada (opencode)" });
    let server = json!({ "type": "remote", "url": MCP_URL, "oauth": false, "headers": headers });
    assert_eq!(agent.mcp, [server]);
    let line = |rule: &serde_json::Value| {
        Vec::from_iter(rule.as_object().unwrap().values().map(|it| it.as_str().unwrap())).join(", ")
    };
    let rules =
        agent.session(&id).unwrap().rules.iter().map(|rule| line(rule).replace("bash", "shell"));
    assert_eq!(Vec::from_iter(rules), ["shell *, *, ask", "shell *, rm *, deny", "edit *, *, ask"]);
}

async fn a_long_history_from_the_desk_arrives_whole(mut rig: Rig) {
    rig.stop_link().await;
    let id = rig.agent.lock().create(&rig.project, None);
    (0..120).for_each(|turn| rig.agent.lock().turn(&id, &format!("{turn}?"), &format!("{turn}!")));
    rig.start_link();
    until(async || rig.phone.sessions().await.len(), 1).await;
    let path = path_of(&rig.phone.sessions().await[0]);
    let texts = async || {
        let (mut texts, mut query) = (Vec::new(), String::new());
        loop {
            let page = rig.phone.get(&format!("{path}/messages{query}")).await;
            let messages = page["messages"].as_array().unwrap();
            texts.splice(..0, messages.iter().map(|it| it["parts"][0]["text"].clone()));
            if page["more"] == false {
                return texts;
            }
            query = format!("?before={}", messages[0]["id"].as_str().unwrap());
        }
    };
    let all = (0..120).flat_map(|turn| [format!("{turn}?"), format!("{turn}!")]);
    until(texts, all.collect::<Vec<_>>()).await;
}

async fn nothing_outside_the_projects_is_seen_or_started(rig: Rig) {
    let inner = format!("{}/inner", rig.project);
    let private = rig.agent.lock().create(&inner, None);
    rig.agent.lock().prompt(&private, "secret");
    rig.agent.lock().ask(&private, Kind::Shell);
    let (_, id) = rig.busy_session().await;
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    assert_eq!(rig.phone.sessions().await.len(), 1);

    let body = json!({ "machine": rig.phone.machine().await["id"], "project": inner });
    assert!(rig.phone.refusal("POST /sessions", body).await.starts_with("403"));
    assert_eq!(rig.agent.lock().sessions.len(), 2);
}

async fn a_session_that_leaves_the_projects_takes_no_more_commands(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    rig.agent.lock().sessions[0].directory = "/elsewhere".to_owned();
    let refusal =
        rig.phone.refusal(&format!("POST {path}/prompt"), json!({ "text": "more" })).await;
    assert!(refusal.starts_with("404"), "{refusal}");
    assert_eq!(rig.agent.lock().session(&id).unwrap().messages.len(), 1);
    rig.agent.lock().drop_streams();
    until(async || rig.phone.sessions().await.len(), 0).await;
}
