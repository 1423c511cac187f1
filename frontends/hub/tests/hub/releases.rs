//! Databases as each release wrote them, which every later hub must take up where that one left off.
//!
//! A folder in `tests/releases` is never edited. To add one, run `this_release_can_be_recorded` with
//! `STASH_RECORD_RELEASE=1`. The credentials in it open nothing but copies of its database.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use stash_hub::{Devices, HubOptions};
use tempfile::TempDir;

use crate::push_service::PushService;
use crate::rig::{Device, Rig, Scene, answer, text};
use crate::socket::{Socket, hello};

const DATABASE: &str = "hub.sqlite";

/// What the phone and the machine held, and what the hub told them.
const WITNESS: &str = "witness.json";

const PUBLIC_URL: &str = "https://hub.example";

fn releases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

#[tokio::test]
async fn every_release_s_devices_and_history_carry_on() {
    let folders = releases().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert!(folders.contains(&releases().join("0.1.0")));
    for folder in folders {
        carry_on(&folder).await;
    }
}

#[tokio::test]
async fn this_release_can_be_recorded() {
    let scratch = TempDir::new().unwrap();
    let is_wanted = std::env::var_os("STASH_RECORD_RELEASE").is_some();
    let parent = if is_wanted { releases() } else { scratch.path().to_owned() };
    let folder = parent.join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&folder).expect("a release is recorded once");
    record(&folder).await;
    carry_on(&folder).await;
}

/// Starts a hub on a copy of a release's database, and plays the devices of that time.
async fn carry_on(release: &Path) {
    let witness: Value = fs::read_to_string(release.join(WITNESS)).unwrap().parse().unwrap();
    let (copy, mut service) = (TempDir::new().unwrap(), PushService::start().await);
    let database = copy.path().join(DATABASE);
    fs::write(&database, fs::read(release.join(DATABASE)).unwrap()).unwrap();
    // The port that the push service had then may be anyone's now.
    let repoint = "UPDATE subscriptions SET endpoint = replace(endpoint, ?, ?)";
    let hosts = [text(&witness["push_host"]), service.host.clone()];
    assert_eq!(rusqlite::Connection::open(database).unwrap().execute(repoint, hosts).unwrap(), 1);

    let devices = Devices::open(&HubOptions::new(copy.path())).await.unwrap();
    assert!(devices.invite().await.unwrap().link.starts_with(PUBLIC_URL));
    assert_eq!(roll(&devices).await, witness["devices"]);

    let rig = Rig::start_with(|options| {
        options.folder = copy.path().to_owned();
        serve_publicly(options, &service);
    });
    let rig = rig.await;
    let [phone, machine] = ["token", "key"].map(|name| rig.holder(&text(&witness[name])));
    // Before the machine is heard from, which changes when it was last seen.
    for (path, then) in witness["answers"].as_object().unwrap() {
        let now = phone.get(path).await;
        assert!(covers(&now, then), "{path} gave {then:#}, and now gives {now:#}");
    }

    assert_eq!(machine.get("/pair/status").await["paired"], true);
    let mut link = machine.socket("/daemon").await.unwrap();
    link.send(witness["hello"].clone()).await;
    assert_eq!(link.until("welcome").await["known"], json!({ "s": 0, "old": 7 }));
    // A retry that spans an upgrade acts once only if its id is the same.
    let session = text(&witness["session"]);
    assert_eq!(prompt(&phone, &mut link, &session).await["id"], witness["command"]);
    link.requests("s", &["new"]).await;
    assert_eq!(service.next().await.notice["tag"], format!("{session}/new"));
}

/// Uses a new hub through its routes, and writes what it stored and said into `folder`.
async fn record(folder: &Path) {
    let service = PushService::start().await;
    let rig = Rig::start_with(|options| serve_publicly(options, &service)).await;
    let Scene { rig, phone, mut events, machine, mut link, id } = Scene::on(rig).await;
    let tool = |id, state, output| {
        json!({
            "type": "tool", "id": id, "name": "shell", "summary": "ls", "state": state,
            "input": "{}", "output": output,
        })
    };
    let messages = json!([
        { "id": "ask", "role": "user", "created": 2, "parts": [
            { "type": "text", "id": "p", "text": "Mend the *café* page 🙂" },
        ] },
        { "id": "answer", "role": "assistant", "created": 3, "parts": [
            { "type": "reasoning", "id": "r", "text": "Look first" },
            tool("a", "done", "a\0b"),
            tool("b", "failed", "No such file"),
            { "type": "text", "id": "p", "text": "All **done**" },
        ] },
    ]);
    link.session("old", "idle").await;
    for message in messages.as_array().unwrap() {
        link.update(json!({ "type": "message", "session": "old", "message": message })).await;
    }
    link.session("old", "idle").await;
    link.message("s", 1, "Half").await;
    link.text("s", 4, " way").await;
    let options = [json!({ "label": "A", "description": "The first" })];
    let open = json!([
        { "id": "r", "session": "s", "type": "permission",
          "action": "edit", "detail": "a.txt", "diff": "@@ -1 +1 @@\n-a\n+b\n", "always": ["*"] },
        { "id": "q", "session": "s", "type": "question",
          "questions": [{ "text": "Which?", "options": options, "multiple": false, "custom": true }] },
    ]);
    link.update(json!({ "type": "requests", "open": open })).await;
    let command = prompt(&phone, &mut link, &id).await["id"].take();
    assert_eq!(phone.call("POST /push/register", service.subscription("phone", 201)).await.0, 200);
    drop(link);
    assert_eq!(events.until("machine").await["machine"]["online"], false);
    drop(events);

    let mut paths = ["/machines", "/sessions", "/push/key"].map(str::to_owned).to_vec();
    for session in phone.get("/sessions").await["sessions"].as_array().unwrap() {
        paths.push(format!("/sessions/{}/messages", text(&session["id"])));
    }
    let mut answers = json!({});
    for path in paths {
        let mut answer = phone.get(&path).await;
        answer.as_object_mut().unwrap().shift_remove("cursor");
        answers[path] = answer;
    }
    let witness = json!({
        "token": phone.token, "key": machine.token, "push_host": service.host, "hello": hello(),
        "session": id, "command": command, "devices": roll(&rig.devices).await, "answers": answers,
    });
    fs::write(folder.join(WITNESS), format!("{witness:#}\n")).unwrap();

    // Stopping saves all that is unsaved, and the checkpoint moves it into the one file.
    let rig = rig.restart().await;
    rig.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::write(folder.join(DATABASE), fs::read(rig.options.folder.join(DATABASE)).unwrap()).unwrap();
}

fn serve_publicly(options: &mut HubOptions, service: &PushService) {
    options.public_url = Some(PUBLIC_URL.to_owned());
    options.push_hosts = vec![service.host.clone()];
}

async fn roll(devices: &Devices) -> Value {
    let devices = devices.list().await.unwrap();
    devices.iter().map(|it| json!([it.id, it.kind.to_string(), it.name])).collect()
}

/// Sends the same prompt with the same key each time, and gives the frame that the machine got.
async fn prompt(phone: &Device, link: &mut Socket, session: &str) -> Value {
    let request = phone.request(&format!("POST /sessions/{session}/prompt"));
    let request = request.header("idempotency-key", "k").header("content-type", "application/json");
    let request = answer(request.body(r#"{"text":"Go"}"#));
    let ((status, _), frame) =
        tokio::join!(request, link.reply(json!({ "Ok": { "type": "done" } })));
    assert_eq!(status, 200);
    frame
}

/// Whether they are equal, but for fields that have been added since.
fn covers(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| covers(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
        }
        _ => now == then,
    }
}
