//! Starting the agent, and knowing how it is.

use serde_json::json;

use crate::opencode::{Kind, Version};
use crate::phone::until;
use crate::rig::{Rig, for_both_versions};

for_both_versions!(an_agent_that_fails_its_checks_is_down_and_its_requests_wait_for_its_return);

async fn an_agent_that_fails_its_checks_is_down_and_its_requests_wait_for_its_return(mut rig: Rig) {
    rig.hurry().await;
    let (path, id) = rig.busy_session().await;
    let request = rig.agent.lock().ask(&id, Kind::Shell);
    rig.phone.sees_requests(&[&request]).await;

    rig.agent.lock().bad_checks = usize::MAX;
    rig.sees_agent("down").await;
    rig.phone.sees_requests(&[]).await;
    rig.phone.sees(&path, "go | [failed] | ! (stopped)").await;
    let refusal = rig.phone.refusal(&format!("POST {path}/abort"), json!({})).await;
    assert!(refusal.starts_with("503"), "{refusal}");

    rig.agent.lock().bad_checks = 0;
    rig.phone.sees_requests(&[&request]).await;
    rig.phone.post(&format!("{path}/approve/{request}"), json!({})).await;
    rig.phone.sees(&path, "go | [done] | ! (busy)").await;
}

#[tokio::test]
async fn two_failed_checks_degrade_the_agent_and_the_third_downs_it() {
    let rig = Rig::attached(Version::One).await;
    rig.busy_session().await;
    rig.agent.lock().bad_checks = 100;
    for (left, state) in [(99, "degraded"), (98, "degraded"), (97, "down")] {
        until(async || rig.agent.lock().streams.len(), 1).await;
        rig.agent.lock().drop_streams();
        until(async || rig.agent.lock().bad_checks, left).await;
        rig.sees_agent(state).await;
    }
}

#[tokio::test]
async fn settings_that_lead_to_no_agent_are_explained_and_can_be_mended() {
    let mut rig = Rig::attached(Version::Two).await;
    let (fake, missing) = (rig.agent.listen(0, "sesame").await, rig.folder.path().join("missing"));
    for (settings, problem) in [
        (json!({ "opencode": missing }), "install OpenCode, or set remote.opencode"),
        (json!({ "opencode_url": fake, "opencode_password": "x" }), "wants another password"),
        (json!({ "opencode_url": rig.phone.url }), "does not answer as OpenCode"),
        (json!({ "opencode_url": "file:///opencode" }), "Bad remote.opencode_url"),
    ] {
        rig.stop_link().await;
        rig.configure(settings);
        rig.start_link();
        rig.sees_agent("down").await;
        let said = rig.phone.machine().await["health"]["problem"].to_string();
        assert!(said.contains(problem), "{said}");
    }
    rig.attach().await;
    rig.sees_agent("healthy").await;
    assert_eq!(rig.phone.machine().await["health"]["version"], "2.0.0");
}

#[cfg(unix)]
mod own_process {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Stdio};

    use super::*;

    /// Notes how it was started, and leaves it to the test to answer on its port.
    const PROGRAM: &str = r#"#!/bin/sh
echo "$$ $OPENCODE_SERVER_PASSWORD $* | $OPENCODE_CONFIG_CONTENT" >> "$0.starts"
exec sleep 600
"#;

    async fn rig() -> Rig {
        let mut rig = Rig::new(Version::One).await;
        let program = rig.folder.path().join("opencode");
        fs::write(&program, PROGRAM).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
        rig.configure(json!({ "opencode": program }));
        rig.pair().await;
        rig.second = crate::rig::HURRIED;
        rig.start_link();
        rig
    }

    /// Serves for the program when it is started to be asked for its rules, and again when it is
    /// given them. Returns the second one's process id.
    async fn serve(rig: &Rig, earlier_runs: usize) -> String {
        let (_, plain) = serve_once(rig, 2 * earlier_runs).await;
        let (pid, config) = serve_once(rig, 2 * earlier_runs + 1).await;
        let rules = |name: &str| config["agent"][name]["permission"].to_string();
        assert_eq!(plain, json!({}));
        assert_eq!(rules("build"), r#"{"bash *":{"*":"ask","rm *":"deny"},"edit *":{"*":"ask"}}"#);
        assert_eq!(rules("plan"), r#"{"bash *":{"*":"ask"},"edit *":{"*":"deny"}}"#);
        rig.sees_agent("healthy").await;
        pid
    }

    async fn serve_once(rig: &Rig, earlier_starts: usize) -> (String, serde_json::Value) {
        let file = rig.folder.path().join("opencode.starts");
        let starts = || fs::read_to_string(&file).unwrap_or_default();
        until(async || starts().lines().count(), earlier_starts + 1).await;
        let starts = starts();
        let (words, config) = starts.lines().last().unwrap().split_once(" | ").unwrap();
        let words: Vec<_> = words.split(' ').collect();
        let [pid, password, "serve", "--hostname", "127.0.0.1", "--port", port] = words[..] else {
            panic!("{words:?}");
        };
        assert_eq!((password.len(), starts.matches(password).count()), (32, 1));
        rig.sees_agent("starting").await;
        rig.agent.lock().bad_checks = 0;
        rig.agent.listen(port.parse().unwrap(), password).await;
        (pid.to_owned(), config.parse().unwrap())
    }

    fn signal(signal: &str, pid: &str) -> bool {
        let mut kill = Command::new("/bin/sh");
        kill.args(["-c", r#"kill "$0" "$1""#, signal, pid]).stderr(Stdio::null());
        kill.status().unwrap().success()
    }

    #[tokio::test]
    async fn a_killed_agent_has_its_turn_closed_and_is_started_again() {
        let rig = rig().await;
        let pid = serve(&rig, 0).await;
        until(async || rig.status().agent.and_then(|it| it.pid), pid.parse().ok()).await;
        let (path, id) = rig.busy_session().await;
        let request = rig.agent.lock().ask(&id, Kind::Shell);
        rig.phone.sees_requests(&[&request]).await;

        assert!(signal("-KILL", &pid));
        rig.phone.sees_requests(&[]).await;
        rig.phone.sees(&path, "go | [failed] | ! (stopped)").await;
        rig.agent.lock().crash();
        serve(&rig, 1).await;
        rig.phone.post(&format!("{path}/prompt"), json!({ "text": "again" })).await;
        rig.phone.sees(&path, "go | [failed] | ! | again (busy)").await;
    }

    #[tokio::test]
    async fn an_agent_that_is_down_is_ended_before_the_next_starts_and_the_last_with_the_link() {
        let mut rig = rig().await;
        let first = serve(&rig, 0).await;
        rig.agent.lock().bad_checks = usize::MAX;
        let second = serve(&rig, 1).await;
        assert!(!signal("-0", &first) && signal("-0", &second));
        rig.stop_link().await;
        until(async || signal("-0", &second), false).await;
    }
}
