//! What the hub remembers while a machine sleeps, and across its own restarts.

use serde_json::json;

use crate::rig::{Scene, text};

#[tokio::test]
async fn history_is_readable_with_the_machine_away_and_after_a_restart() {
    let Scene { rig, phone, mut events, machine, mut link, id } = Scene::new().await;
    link.message("s", 1, "All *done*").await;
    link.session("s", "idle").await;
    link.session("busy", "busy").await;
    link.requests("busy", &["r"]).await;
    link.settle().await;
    drop(link);
    assert_eq!(events.until("machine").await["machine"]["online"], false);
    drop(events);

    let paths = ["/machines", "/sessions", &format!("/sessions/{id}/messages")].map(str::to_owned);
    let read = async |phone: crate::rig::Device| {
        let mut answers = Vec::new();
        for path in &paths {
            answers.push(phone.get(path).await);
            answers.last_mut().unwrap()["cursor"].take();
        }
        answers
    };
    let before = read(phone.clone()).await;
    assert_eq!(before[0]["machines"][0]["projects"][0]["name"], "app");
    assert_eq!(before[1]["requests"][0]["id"], "r");
    assert_eq!(before[2]["messages"][0]["parts"][0]["html"], "<p>All <em>done</em></p>\n");
    assert_eq!(phone.get(&format!("/sessions/{id}")).await["session"]["preview"], "All done");

    let rig = rig.restart().await;
    assert_eq!(read(rig.holder(&phone.token)).await, before);
    let mut events = rig.holder(&phone.token).follow().await;
    let (mut link, known) = rig.holder(&machine.token).connect().await;
    assert_eq!(known, json!({ "s": 7, "busy": 0 }));
    link.requests("busy", &[]).await;
    assert_eq!(events.until("request_closed").await["request"], "r");
}

#[tokio::test]
async fn half_streamed_text_outlives_a_restart_of_both_ends() {
    let Scene { rig, phone, events, machine, mut link, .. } = Scene::new().await;
    link.message("s", 1, "").await;
    link.text("s", 0, "half").await;
    link.settle().await;
    drop(events);
    let (rig, code) = tokio::join!(rig.restart(), link.closed());
    assert_eq!(code, 1012);

    let mut events = rig.holder(&phone.token).follow().await;
    let (mut link, _) = rig.holder(&machine.token).connect().await;
    link.message("s", 1, "").await;
    link.text("s", 4, " and half").await;
    assert_eq!(events.until("part").await["part"]["text"], "half and half");
}

#[tokio::test]
async fn pages_join_up_across_the_database_and_memory() {
    let Scene { rig, phone, events, machine, mut link, id } = Scene::new().await;
    for number in 0..180 {
        link.message("s", number, "old").await;
    }
    link.settle().await;
    drop((link, events));
    let rig = rig.restart().await;
    let (phone, (mut link, _)) =
        (rig.holder(&phone.token), rig.holder(&machine.token).connect().await);
    for number in (170..300).rev() {
        link.message("s", number, &format!("new {number}")).await;
    }
    link.settle().await;

    let (mut ids, mut more) = (Vec::<String>::new(), Vec::new());
    for _ in 0..3 {
        let before = ids.first().map(|id| format!("?before={id}")).unwrap_or_default();
        let page = phone.get(&format!("/sessions/{id}/messages{before}")).await;
        ids.splice(..0, page["messages"].as_array().unwrap().iter().map(|it| text(&it["id"])));
        more.push(page["more"] == true);
    }
    assert_eq!(ids, (0..300).map(|number| format!("m{number}")).collect::<Vec<_>>());
    assert_eq!(more, [true, true, false]);
    assert_eq!(phone.get(&format!("/sessions/{id}")).await["session"]["preview"], "new 299");
    assert_eq!(phone.status(&format!("GET /sessions/{id}/messages?before=none")).await, 404);
}

#[tokio::test]
async fn a_session_that_is_gone_leaves_nothing_stored() {
    let Scene { rig, phone, mut link, id, .. } = Scene::new().await;
    link.message("s", 1, "private").await;
    rig.until_stored("messages", 1).await;
    link.update(json!({ "type": "session_gone", "session": "s" })).await;
    rig.until_stored("messages", 0).await;
    assert_eq!(phone.status(&format!("GET /sessions/{id}/messages")).await, 404);
}
