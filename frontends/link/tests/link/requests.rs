//! Permissions and questions.

use serde_json::json;

use crate::opencode::{COMMAND, Kind, PATCH};
use crate::rig::{Rig, for_both_versions, path_of};

for_both_versions!(
    a_card_shows_the_whole_command_the_diff_or_the_arguments,
    a_request_is_settled_once,
    always_holds_for_one_session_and_says_so,
    a_plan_stays_a_plan_and_what_it_denies_is_never_offered,
    a_plain_denial_closes_the_other_requests_and_is_no_failure,
    a_subagent_asks_under_the_session_that_started_it,
    a_request_is_settled_only_through_its_own_session,
    a_question_is_answered_or_dismissed,
    an_aborted_request_stays_closed_in_the_next_turn,
);

async fn a_card_shows_the_whole_command_the_diff_or_the_arguments(rig: Rig) {
    let (_, id) = rig.busy_session().await;
    let ids = [Kind::Shell, Kind::Edit, Kind::Mcp].map(|kind| rig.agent.lock().ask(&id, kind));
    rig.phone.sees_requests(&ids.each_ref().map(String::as_str)).await;
    let cards = rig.phone.requests().await;
    let cards =
        cards.iter().map(|it| json!([it["action"], it["detail"], it["diff"], it["always"]]));
    let wanted = [
        json!(["shell", COMMAND, null, ["make *"]]),
        json!(["edit", "a.txt", PATCH, []]),
        json!(["stash_stash_read", "{\n  \"path\": \"a.txt\"\n}", null, []]),
    ];
    assert_eq!(cards.collect::<Vec<_>>(), wanted);
}

async fn a_request_is_settled_once(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    for (action, body) in [("approve", json!({})), ("deny", json!({ "reason": "not now" }))] {
        let request = rig.agent.lock().ask(&id, Kind::Shell);
        rig.phone.sees_requests(&[&request]).await;
        let line = format!("POST {path}/{action}/{request}");
        rig.phone.succeed(&line, body.clone()).await;
        assert!(rig.phone.refusal(&line, body).await.starts_with("409"));
        rig.phone.sees_requests(&[]).await;
    }
    assert_eq!(rig.agent.lock().verdicts, ["once", "reject: not now"]);
    rig.phone.sees(&path, "go | [done] [failed] (busy)").await;
}

async fn always_holds_for_one_session_and_says_so(rig: Rig) {
    let ((_, other), (path, id)) = (rig.busy_session().await, rig.busy_session().await);
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    let reach = rig.phone.requests().await[0]["reach"].to_string();
    assert!(
        reach.contains("this session and no other may run any command that matches"),
        "{reach}"
    );
    rig.phone.post(&format!("{path}/approve/{request}"), json!({ "always": true })).await;

    rig.agent.lock().ask(&id, Kind::Shell);
    let asked =
        [(&id, Kind::Edit), (&other, Kind::Shell)].map(|(id, kind)| rig.agent.lock().ask(id, kind));
    rig.phone.sees_requests(&[&asked[0], &asked[1]]).await;
    assert_eq!(rig.agent.lock().verdicts, ["once", "once"]);
}

async fn a_plan_stays_a_plan_and_what_it_denies_is_never_offered(rig: Rig) {
    let (path, id) = rig.session().await;
    rig.agent.lock().sessions[0].profile = Some("plan".to_owned());
    rig.phone.post(&format!("{path}/prompt"), json!({ "text": "go" })).await;
    assert_eq!(rig.agent.lock().sessions[0].profile.as_deref(), Some("plan"));
    rig.agent.lock().ask(&id, Kind::Edit);
    rig.phone.sees(&path, "go | [failed] (busy)").await;
    assert_eq!(rig.agent.lock().verdicts, ["reject: The user's settings deny this"]);
    assert_eq!(rig.phone.get(&path).await["session"]["settings"][0]["value"], "plan");
}

async fn a_plain_denial_closes_the_other_requests_and_is_no_failure(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    let [first, second] = [(); 2].map(|()| rig.agent.lock().ask(&id, Kind::Shell));
    rig.phone.sees_requests(&[&first, &second]).await;
    rig.phone.post(&format!("{path}/deny/{first}"), json!({})).await;
    rig.phone.sees_requests(&[]).await;
    rig.phone.sees(&path, "go | [failed] [failed] (stopped)").await;
}

async fn a_subagent_asks_under_the_session_that_started_it(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    let child = rig.agent.lock().create(&rig.project, Some(&id));
    let grandchild = rig.agent.lock().create(&rig.project, Some(&child));
    let request = rig.agent.lock().ask(&grandchild, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    assert_eq!(rig.phone.sessions().await.iter().map(path_of).collect::<Vec<_>>(), [&*path]);
    assert_eq!(rig.phone.get(&path).await["requests"][0]["id"], request);
    rig.phone.post(&format!("{path}/approve/{request}"), json!({})).await;
    assert_eq!(rig.agent.lock().verdicts, ["once"]);
}

async fn a_request_is_settled_only_through_its_own_session(rig: Rig) {
    let ((other, _), (_, id)) = (rig.busy_session().await, rig.busy_session().await);
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;
    rig.phone.refusal(&format!("POST {other}/approve/{request}"), json!({})).await;
    assert!(rig.agent.lock().verdicts.is_empty());
}

async fn a_question_is_answered_or_dismissed(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    let ask = async || {
        let request = rig.agent.lock().ask(&id, Kind::Question);
        rig.phone.sees_requests(&[&request]).await;
        request
    };
    let request = ask().await;
    let options = json!([{ "label": "Red", "description": "Warm" }]);
    let question =
        json!({ "text": "Which?", "options": options, "multiple": true, "custom": true });
    assert_eq!(rig.phone.requests().await[0]["questions"], json!([question]));
    let [approve, answer] = ["approve", "answer"].map(|it| format!("POST {path}/{it}/{request}"));
    assert_eq!(rig.phone.refusal(&approve, json!({})).await, "400 A question needs an answer");
    let too_many = json!({ "answers": [["Red"], ["Red"]] });
    assert!(rig.phone.refusal(&answer, too_many).await.starts_with("400"));
    rig.phone.succeed(&answer, json!({ "answers": [["Red", "teal"]] })).await;

    rig.phone.post(&format!("{path}/deny/{}", ask().await), json!({ "reason": "you pick" })).await;
    rig.phone.post(&format!("{path}/deny/{}", ask().await), json!({})).await;
    rig.phone.sees_requests(&[]).await;
    let verdicts = &rig.agent.lock().verdicts;
    assert_eq!([&verdicts[0], &verdicts[2]], [r#"["Red","teal"]"#, "reject"]);
    assert!(verdicts[1].contains("you pick"));
}

async fn an_aborted_request_stays_closed_in_the_next_turn(rig: Rig) {
    let (path, id) = rig.busy_session().await;
    let aborted = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&aborted]).await;
    rig.phone.post(&format!("{path}/abort"), json!({})).await;
    rig.phone.sees_requests(&[]).await;

    rig.agent.lock().prompt(&id, "again");
    let live = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&live]).await;
    rig.phone.sees(&path, "go | [failed] | again | [running] (busy)").await;
}
