//! Each route that commands a machine, and each way that a command can fail.

use serde_json::{Value, json};
use stash_relay::MAX_FRAME;

use crate::rig::{Device, Scene, answer, leap};
use crate::socket::{Socket, session};

fn done() -> Value {
    json!({ "Ok": { "type": "done" } })
}

#[tokio::test]
async fn each_route_sends_its_command_and_answers_with_the_outcome() {
    let Scene { rig: _rig, phone, machine, mut link, id, .. } = Scene::new().await;
    let side = json!({ "author": "Ada", "text": "<b>", "current": true, "truncated": false });
    let conflict = json!({ "id": "c", "path": "a", "kind": "novel", "cause": "Why", "line": 1, "sides": [side] });
    let cases = json!([
        ["POST /sessions/ID/prompt", { "text": "Go", "id": "p" },
            { "type": "prompt", "session": "s", "text": "Go", "id": "p" }],
        ["POST /sessions/ID/abort", null, { "type": "abort", "session": "s" }],
        ["POST /sessions/ID/approve/r", null,
            { "type": "approve", "session": "s", "request": "r", "always": false }],
        ["POST /sessions/ID/approve/r%2F1", { "always": true },
            { "type": "approve", "session": "s", "request": "r/1", "always": true }],
        ["POST /sessions/ID/deny/r", { "reason": "No" },
            { "type": "deny", "session": "s", "request": "r", "reason": "No" }],
        ["POST /sessions/ID/answer/q", { "answers": [["a"]] },
            { "type": "answer", "session": "s", "request": "q", "answers": [["a"]] }],
        ["GET /sessions/ID/diff", null, { "type": "diff", "session": "s" },
            "diff", { "digest": "d", "branch": "main", "remote": null, "files": [] }],
        ["POST /sessions/ID/ship", { "digest": "d", "message": "Fix" },
            { "type": "ship", "session": "s", "digest": "d", "message": "Fix", "push": false },
            "shipped", { "commit": "c", "pushed": false, "push_error": null }],
        ["GET /stashes/DESK", null, { "type": "list_stashes" }, "stashes", { "stashes": ["n"] }],
        ["GET /stashes/DESK/n/list", null, { "type": "list_files", "stash": "n", "path": "" },
            "entries", { "entries": ["a/"], "truncated": false }],
        ["GET /stashes/DESK/n/file?path=a%20b", null, { "type": "read_file", "stash": "n", "path": "a b" },
            "file", { "content": "<b>", "size": 3, "version": "v" }],
        ["PUT /stashes/DESK/n/file?path=a", { "content": "x", "base": "v" },
            { "type": "write_file", "stash": "n", "path": "a", "content": "x", "base": "v" },
            "written", { "version": "w", "merged": true }],
        ["GET /stashes/DESK/n/search?q=%26", null, { "type": "search", "stash": "n", "query": "&" },
            "matches", { "matches": [], "truncated": false }],
        ["GET /stashes/DESK/n/list", null, { "type": "list_files", "stash": "n", "path": "" },
            "entries", { "entries": ["a/"], "truncated": false, "conflicted": ["a/"] }],
        ["GET /stashes/DESK/n/file?path=a", null, { "type": "read_file", "stash": "n", "path": "a" },
            "file", { "content": "", "size": 0, "version": "v", "conflicts": [conflict] }],
        ["PUT /stashes/DESK/n/file?path=a", { "content": "x", "base": "v" },
            { "type": "write_file", "stash": "n", "path": "a", "content": "x", "base": "v" },
            "written", { "version": "w", "merged": true, "conflict_count": 1, "overruled": true }],
        ["GET /stashes/DESK/n/conflicts", null, { "type": "list_conflicts", "stash": "n" },
            "conflicts", { "conflicts": [conflict], "truncated": false }],
        ["POST /stashes/DESK/n/resolve?path=a", { "id": "c", "keep": 2 },
            { "type": "resolve", "stash": "n", "path": "a", "id": "c", "keep": 2 }],
        ["POST /stashes/DESK/n/resolve?path=a", { "id": "c", "keep": "current" },
            { "type": "resolve", "stash": "n", "path": "a", "id": "c", "keep": "current" }],
    ]);
    for case in cases.as_array().unwrap() {
        let route = case[0].as_str().unwrap().replace("ID", &id).replace("DESK", &machine.id);
        let fields = case.get(4).cloned().unwrap_or(json!({}));
        let mut outcome = fields.clone();
        outcome["type"] = case[3].as_str().unwrap_or("done").into();
        let (answer, frame) =
            tokio::join!(phone.call(&route, case[1].clone()), link.reply(json!({ "Ok": outcome })));
        assert_eq!((&frame["command"], answer), (&case[2], (200, fields)), "{route}");
    }
}

#[tokio::test]
async fn a_new_session_can_be_used_before_it_is_reported() {
    let Scene { rig: _rig, phone, machine, mut link, .. } = Scene::new().await;
    let request = phone.call("POST /sessions", json!({ "machine": machine.id, "project": "/app" }));
    let outcome = json!({ "Ok": { "type": "session", "session": session("new", "idle") } });
    let ((_, created), frame) = tokio::join!(request, link.reply(outcome));
    assert_eq!(frame["command"], json!({ "type": "create_session", "project": "/app" }));
    assert_eq!(created["session"]["machine"], machine.id);
    let route = format!("POST /sessions/{}/abort", created["session"]["id"].as_str().unwrap());
    assert_eq!(
        tokio::join!(phone.status(&route), link.reply(done())).1["command"]["session"],
        "new"
    );
}

#[tokio::test]
async fn a_markdown_file_comes_with_safe_html() {
    let Scene { rig: _rig, phone, machine, mut link, .. } = Scene::new().await;
    let file = json!({ "type": "file", "content": "# a <script>", "size": 7, "version": "v" });
    let path = format!("/stashes/{}/notes/file?path=Plan.MD", machine.id);
    let (file, _) = tokio::join!(phone.get(&path), link.reply(json!({ "Ok": file })));
    assert_eq!(file["html"], "<h1><span data-line=\"1\"></span>a &lt;script&gt;</h1>\n");
}

#[tokio::test]
async fn a_refusal_keeps_its_kind_and_a_wrong_outcome_is_not_passed_on() {
    let Scene { rig: _rig, phone, mut link, id, .. } = Scene::new().await;
    let route = format!("GET /sessions/{id}/diff");
    let kinds = ["invalid", "forbidden", "not_found", "conflict", "unavailable", "novel"];
    for (kind, status) in kinds.into_iter().zip([400, 403, 404, 409, 503, 502]) {
        let refusal = json!({ "Err": { "kind": kind, "message": "Why" } });
        let (answer, _) = tokio::join!(phone.call(&route, Value::Null), link.reply(refusal));
        assert_eq!(answer, (status, json!({ "error": "Why" })));
    }
    assert_eq!(tokio::join!(phone.status(&route), link.reply(done())).0, 502);
}

#[tokio::test]
async fn only_a_retry_repeats_a_command_s_id_even_after_a_restart() {
    let Scene { rig, phone, events, machine, mut link, id } = Scene::new().await;
    let sent = async |phone: &Device, link: &mut Socket, key: &str, text: &str| {
        let request = phone.request(&format!("POST /sessions/{id}/prompt"));
        let request =
            request.header("idempotency-key", key).header("content-type", "application/json");
        let request = answer(request.body(json!({ "text": text }).to_string()));
        tokio::join!(request, link.reply(done())).1["id"].take()
    };
    let first = sent(&phone, &mut link, "key", "Go").await;
    assert_ne!(sent(&phone, &mut link, "other", "Go").await, first);
    assert_ne!(sent(&phone, &mut link, "key", "Stop").await, first);
    assert_ne!(sent(&rig.phone().await, &mut link, "key", "Go").await, first);
    assert_ne!(sent(&phone, &mut link, "", "Go").await, sent(&phone, &mut link, "", "Go").await);

    drop((link, events));
    let rig = rig.restart().await;
    let (mut link, _) = rig.holder(&machine.token).connect().await;
    assert_eq!(sent(&rig.holder(&phone.token), &mut link, "key", "Go").await, first);
}

#[tokio::test]
async fn a_machine_that_is_mute_or_away_is_named() {
    let Scene { rig: _rig, phone, mut link, id, .. } = Scene::new().await;
    let route = format!("POST /sessions/{id}/abort");
    let abort = || phone.call(&route, Value::Null);
    let (mute, ()) = tokio::join!(abort(), async {
        link.until("command").await;
        for _ in 0..4 {
            link.settle().await;
            leap(15).await;
        }
    });
    assert_eq!(mute, (504, json!({ "error": "desk did not answer in time" })));
    let (cut, _) = tokio::join!(abort(), async move { link.until("command").await });
    assert_eq!(cut, (503, json!({ "error": "desk went offline before it answered" })));
    assert_eq!(abort().await, (503, json!({ "error": "desk is offline" })));
}

#[tokio::test]
async fn a_bad_request_never_reaches_the_machine() {
    let Scene { rig: _rig, phone, machine, mut link, id, .. } = Scene::new().await;
    let write = format!("PUT /stashes/{}/n/file?path=a", machine.id);
    let resolve = format!("POST /stashes/{}/n/resolve?path=a", machine.id);
    for (route, body, status) in [
        (resolve.clone(), json!({ "id": "c" }), 400),
        (resolve.clone(), json!({ "keep": 1 }), 400),
        (resolve.clone(), json!({ "id": "c", "keep": 0 }), 400),
        (resolve, json!({ "id": "c", "keep": "mine" }), 400),
        (format!("POST /sessions/{id}/prompt"), json!({ "text": " " }), 400),
        (format!("POST /sessions/{id}/prompt"), json!({}), 400),
        (format!("POST /sessions/{id}/approve/r"), json!({ "always": "yes" }), 400),
        (format!("POST /sessions/{id}/shell"), json!({}), 404),
        (format!("PUT /sessions/{id}/abort"), Value::Null, 405),
        ("POST /sessions/s/abort".to_owned(), Value::Null, 404),
        (format!("GET /stashes/{}", phone.id), Value::Null, 404),
        (format!("GET /stashes/{}/n/search", machine.id), Value::Null, 400),
        (write, json!({ "content": "x".repeat(MAX_FRAME - 20) }), 413),
    ] {
        assert_eq!(phone.call(&route, body).await.0, status, "{route}");
    }
    let abort = format!("POST /sessions/{id}/abort");
    assert_eq!(
        tokio::join!(phone.status(&abort), link.reply(done())).1["command"]["type"],
        "abort"
    );
}
