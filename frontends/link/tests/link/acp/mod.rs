//! Agents that speak the Agent Client Protocol, and all the ways in which one can misbehave.

mod process;

use std::time::Duration;

use serde_json::{Value, json};

use self::process::{Process, Program};
use crate::opencode::Version;
use crate::phone::until;
use crate::rig::{Rig, path_of};

fn loads() -> Value {
    json!({ "loadSession": true })
}

/// A session that starts in a mode that does not ask.
fn opened() -> Value {
    let modes = ["auto", "default", "plan"].map(|id| json!({ "id": id, "name": id }));
    let models = ["small", "large"].map(|id| json!({ "modelId": id, "name": id }));
    json!({
        "sessionId": "s",
        "modes": { "currentModeId": "auto", "availableModes": modes },
        "models": { "currentModelId": "small", "availableModels": models },
    })
}

/// A machine with a fake Claude Code, beside an attached OpenCode.
async fn machine(second: Duration, capabilities: Value) -> (Rig, Program, Process) {
    let mut rig = Rig::new(Version::One).await;
    let mut program = Program::install(&rig, "claude-agent-acp");
    rig.attach().await;
    rig.pair().await;
    rig.second = second;
    rig.start_link();
    let process = program.started(capabilities).await;
    rig.sees_agent("healthy").await;
    (rig, program, process)
}

async fn create(rig: &Rig) -> (u16, Value) {
    let body = json!({ "machine": rig.phone.machine().await["id"], "project": rig.project, "agent": "claude" });
    rig.phone.send("POST /sessions", body, None).await
}

async fn prompt(rig: &Rig, path: &str, text: &str) {
    rig.phone.post(&format!("{path}/prompt"), json!({ "text": text })).await;
}

/// A session whose turn has begun with `go` and `Half`, and the request for that turn.
async fn busy(rig: &Rig, process: &mut Process) -> (String, Value) {
    let open = async {
        let new = process.answer("session/new", opened()).await;
        assert_eq!(new["mcpServers"][0]["args"], json!(["mcp", "--author=Ada (claude)"]));
        assert_eq!(process.answer("session/set_mode", json!({})).await["modeId"], "default");
    };
    let path = path_of(&tokio::join!(create(rig), open).0.1["session"]);
    prompt(rig, &path, "go").await;
    let turn = process.expect("session/prompt").await;
    process.say("agent", "Ha").await;
    process.say("agent", "lf").await;
    rig.phone.sees(&path, "go | Half (busy)").await;
    (path, turn)
}

async fn problem(rig: &Rig) -> String {
    rig.phone.machine().await["health"]["agents"][1]["problem"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_turn_shows_its_plan_and_its_edit_and_a_denial_s_reason_is_heard() {
    let (rig, _, mut process) = machine(SECOND * 3, loads()).await;
    let (path, turn) = busy(&rig, &mut process).await;
    let entries = [("Look", "completed"), ("Edit", "pending")]
        .map(|it| json!({ "content": it.0, "status": it.1 }));
    process.update(json!({ "sessionUpdate": "plan", "entries": entries })).await;
    let content = json!([{ "type": "diff", "path": "a.txt", "oldText": "one", "newText": "uno" }]);
    process.update(json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "kind": "edit", "content": content })).await;
    let option = |(id, kind)| json!({ "optionId": id, "name": id, "kind": kind });
    let options =
        [("Yes", "allow_once"), ("Forever", "allow_always"), ("No", "reject_once")].map(option);
    let params = json!({ "sessionId": "s", "toolCall": { "toolCallId": "c" }, "options": options });
    process
        .send(json!({ "id": 7, "method": "session/request_permission", "params": params }))
        .await;

    until(async || rig.phone.requests().await.len(), 1).await;
    let card = rig.phone.requests().await.remove(0);
    assert_eq!([&card["action"], &card["detail"]], ["edit", "a.txt"]);
    assert!(card["diff"].as_str().unwrap().ends_with("\n-one\n+uno\n"), "{card}");
    assert!(card["reach"].to_string().contains("“Forever”. The session's mode changes"), "{card}");
    rig.phone
        .post(&format!("{path}/deny/{}", card["id"].as_str().unwrap()), json!({ "reason": "why" }))
        .await;
    process.expect("session/cancel").await;
    assert_eq!(process.next().await["result"]["outcome"]["optionId"], "No");
    process.expect("session/cancel").await;
    process.reply(&turn, json!({ "stopReason": "cancelled" })).await;
    let turn = process.expect("session/prompt").await;
    process.say("agent", "I s").await;
    process.reply(&turn, json!({ "stopReason": "max_tokens" })).await;
    rig.phone
        .sees(&path, "go | Half - [x] Look\n- [ ] Edit\n [failed] | why | I s | ! (idle)")
        .await;
}

#[tokio::test]
async fn a_crash_fails_only_its_own_turn_and_the_session_is_loaded_asking_again() {
    let (rig, mut program, mut process) = machine(SECOND * 3, loads()).await;
    let (other, _) = rig.busy_session().await;
    let (path, _) = busy(&rig, &mut process).await;
    for (setting, value, method) in
        [("mode", "auto", "session/set_mode"), ("model", "large", "session/set_model")]
    {
        let (route, choice) =
            (format!("{path}/configure"), json!({ "setting": setting, "value": value }));
        tokio::join!(rig.phone.post(&route, choice), process.answer(method, json!({})));
    }
    drop(process);
    rig.phone.sees(&path, "go | Half | ! (failed)").await;
    let said = "Claude Code ended (exit status: 3): out of memory";
    assert_eq!(rig.phone.get(&path).await["session"]["error"], said);
    until(async || problem(&rig).await, said).await;
    rig.phone.sees(&other, "go (busy)").await;

    prompt(&rig, &path, "again").await;
    let mut process = program.started(loads()).await;
    let load = process.expect("session/load").await;
    for (who, text) in
        [("user", "go"), ("agent", "Not as shown"), ("user", "desk"), ("agent", "Missed")]
    {
        process.say(who, text).await;
    }
    process.reply(&load, opened()).await;
    assert_eq!(process.answer("session/set_model", json!({})).await["modelId"], "large");
    assert_eq!(process.answer("session/set_mode", json!({})).await["modeId"], "default");
    process.answer("session/prompt", json!({ "stopReason": "end_turn" })).await;
    rig.phone.sees(&path, "go | Half | ! | desk | Missed | again (idle)").await;
    assert_eq!(problem(&rig).await, "");
}

#[tokio::test]
async fn a_session_whose_mode_cannot_be_set_gets_no_prompt() {
    let (mut rig, mut program, mut process) = machine(SECOND * 3, loads()).await;
    let modeless = process.answer("session/new", json!({ "sessionId": "other" }));
    let ((status, refusal), _) = tokio::join!(create(&rig), modeless);
    assert!(
        status == 400 && refusal.to_string().contains("remote.agents.claude.mode"),
        "{refusal}"
    );

    let (path, turn) = busy(&rig, &mut process).await;
    process.reply(&turn, json!({ "stopReason": "end_turn" })).await;
    rig.phone.sees(&path, "go | Half (idle)").await;
    rig.stop_link().await;
    process.ends().await;
    rig.start_link();
    let mut process = program.started(loads()).await;
    rig.sees_agent("healthy").await;
    prompt(&rig, &path, "again").await;
    process.answer("session/load", opened()).await;
    let set = process.expect("session/set_mode").await;
    process.send(json!({ "id": set["id"], "error": { "code": -32603, "message": "No" } })).await;
    rig.phone.sees(&path, "go | Half | again | ! (failed)").await;
    assert!(
        rig.phone.get(&path).await["session"]["error"].to_string().contains("so it gets no prompt")
    );
}

#[tokio::test]
async fn what_was_shown_outlasts_a_link_that_had_not_saved_it() {
    let (mut rig, _, mut process) = machine(SECOND * 3, loads()).await;
    let (path, _) = busy(&rig, &mut process).await;
    let log = rig.home.path().join(".remote/agents/claude/messages");
    let log = log.read_dir().unwrap().next().unwrap().unwrap().path();
    until(async || std::fs::read_to_string(&log).unwrap().contains("Half"), true).await;
    let saved = std::fs::read(&log).unwrap();
    process.say("agent", " and more").await;
    process.update(json!({ "sessionUpdate": "tool_call", "toolCallId": "c" })).await;
    rig.phone.sees(&path, "go | Half and more [running] (busy)").await;

    rig.stop_link().await;
    process.ends().await;
    std::fs::write(&log, saved).unwrap();
    rig.start_link();
    rig.phone.sees(&path, "go | Half and more [failed] | ! (stopped)").await;
}

#[tokio::test]
async fn an_agent_that_ignores_stop_is_ended() {
    let (rig, _, mut process) = machine(SECOND / 4, loads()).await;
    let (path, _) = busy(&rig, &mut process).await;
    rig.phone.post(&format!("{path}/abort"), json!({})).await;
    rig.phone.sees(&path, "go | Half | ! (failed)").await;
    until(async || problem(&rig).await, "Claude Code stopped answering, and was ended").await;
    process.ends().await;
}

#[tokio::test]
async fn an_agent_that_floods_is_ended_and_holds_up_no_other() {
    let (rig, _, mut process) = machine(SECOND * 3, loads()).await;
    let (path, _) = busy(&rig, &mut process).await;
    let flood = async { while process.print(&b"junk\n".repeat(1000)).await {} };
    tokio::join!(flood, rig.busy_session());
    rig.phone.sees(&path, "go | Half | ! (failed)").await;
    until(async || problem(&rig).await, "Claude Code printed more than can be read, and was ended")
        .await;
}

#[tokio::test]
async fn a_session_from_the_desk_is_listed_and_then_read_by_a_process_that_ends_when_idle() {
    let lists = json!({ "loadSession": true, "sessionCapabilities": { "list": {} } });
    let (rig, mut program, mut process) = machine(SECOND / 10, lists).await;
    let listed = |id, cwd: &str| json!({ "sessionId": id, "cwd": cwd, "title": id, "updatedAt": "2026-01-01T00:00:00Z" });
    process
        .answer(
            "session/list",
            json!({ "sessions": [listed("s", &rig.project), listed("private", "/")] }),
        )
        .await;
    process.ends().await;
    let sessions = rig.phone.sessions().await;
    assert_eq!(
        json!([sessions.len(), sessions[0]["title"], sessions[0]["agent"]]),
        json!([1, "s", "claude"])
    );

    let path = path_of(&sessions[0]);
    let replay = async {
        let mut process = program.started(loads()).await;
        let load = process.expect("session/load").await;
        for turn in 0..10 {
            process.say("user", &format!("{turn}?")).await;
            process.say("agent", &format!("{turn}!")).await;
        }
        process.reply(&load, opened()).await;
        process.answer("session/set_mode", json!({})).await;
        process
    };
    let route = format!("{path}/refresh");
    let (_, _process) = tokio::join!(rig.phone.post(&route, json!({})), replay);
    let turns = Vec::from_iter((0..10).map(|turn| format!("{turn}? | {turn}!")));
    rig.phone.sees(&path, &format!("{} (idle)", turns.join(" | "))).await;
}

#[tokio::test]
async fn the_status_says_how_to_install_an_agent_and_how_to_sign_in() {
    let mut rig = Rig::new(Version::One).await;
    rig.pair().await;
    rig.second = SECOND / 10;
    rig.start_link();
    rig.sees_agent("down").await;
    let line = async |at: usize| {
        let agent = rig.status().agents.into_iter().nth(at);
        agent.map(|it| format!("{}: {}", it.status.state, it.status.problem.unwrap_or_default()))
    };
    let missing =
        "missing: Cannot find gemini; `npm install --global @google/gemini-cli` installs it";
    until(async || line(3).await, Some(missing.to_owned())).await;

    let mut process = Program::install(&rig, "codex-acp").started(loads()).await;
    rig.sees_agent("healthy").await;
    process
        .send(json!({ "method": "auth/status_update", "params": { "state": "unauthenticated" } }))
        .await;
    let signed_out = "down: Codex is not signed in; run `codex login` on the machine";
    until(async || line(2).await, Some(signed_out.to_owned())).await;
}
