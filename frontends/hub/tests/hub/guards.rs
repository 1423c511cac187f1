//! Who is let in to each route and socket, and what revoking ends.

use serde_json::json;
use stash_hub::Devices;
use stash_relay::REVOKED;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{Rig, Scene, text};
use crate::socket::Socket;

const FOR_ANYONE: [&str; 4] =
    ["GET /health", "POST /hosted/stash", "POST /enrol", "POST /pair/start"];
const FOR_MACHINES: [&str; 3] = ["GET /daemon", "GET /pair/status", "DELETE /pair"];

/// Every route, read from the router's source so that a new one cannot be missed.
fn routes() -> Vec<String> {
    let mut routes = Vec::new();
    for route in include_str!("../../src/routes/mod.rs").split(".route(").skip(1) {
        let path = route.split('"').nth(1).unwrap().replace(['{', '}'], "");
        let handlers = route.split("Router::").next().unwrap();
        let before = routes.len();
        for method in ["get", "post", "put", "patch", "delete"] {
            if handlers.contains(&format!("{method}(")) {
                routes.push(format!("{} {path}", method.to_uppercase()));
            }
        }
        assert!(routes.len() > before, "{path}");
    }
    routes.retain(|route| !FOR_ANYONE.contains(&route.as_str()));
    assert!(routes.len() >= 27);
    routes
}

#[tokio::test]
async fn every_route_refuses_all_but_its_own_kind_of_credential() {
    let rig = Rig::start().await;
    let (phone, old_phone) = (rig.phone().await, rig.phone().await);
    let (machine, old_machine) = (rig.machine(&phone).await, rig.machine(&phone).await);
    rig.devices.revoke(&old_phone.id).await.unwrap();
    rig.devices.revoke(&old_machine.id).await.unwrap();
    let hash = "SELECT credential_hash FROM devices WHERE kind = 'phone'";
    let hash =
        rig.holder(&rig.database().query_row(hash, [], |it| it.get::<_, String>(0)).unwrap());
    let code = rig.holder(&rig.devices.invite().await.unwrap().code);
    let pending = rig.holder(&text(&rig.start_pairing().await.1["key"]));

    for route in routes() {
        let is_machines = FOR_MACHINES.contains(&route.as_str());
        let mut refused = vec![&rig.stranger, &old_phone, &old_machine, &hash, &code];
        refused.extend(if is_machines { vec![&phone] } else { vec![&machine, &pending] });
        for (index, caller) in refused.into_iter().enumerate() {
            assert_eq!(caller.status(&route).await, 401, "{route}, caller {index}");
        }
        if route == "GET /hosted/stash" {
            assert_eq!(phone.status(&route).await, 401);
        } else if !is_machines && route != "DELETE /enrol" {
            assert_ne!(phone.status(&route).await, 401, "{route}");
        }
    }
    for caller in [&rig.stranger, &old_phone, &old_machine, &pending] {
        assert_eq!(caller.socket("/ws").await.err(), Some(401));
        assert_eq!(caller.socket("/daemon").await.err(), Some(401));
    }
    assert_eq!(machine.socket("/ws").await.err(), Some(401));
    assert_eq!(phone.socket("/daemon").await.err(), Some(401));
}

#[tokio::test]
async fn a_browser_gives_its_token_as_a_subprotocol_and_never_in_the_url() {
    let rig = Rig::start().await;
    let phone = rig.phone().await;
    let machine = rig.machine(&phone).await;
    let open = async |query: &str, token: &str| {
        let protocols = format!("stash, bearer.{token}");
        Socket::open(&format!("{}/ws{query}", phone.url), ("sec-websocket-protocol", &protocols))
            .await
    };
    assert_eq!(open("", &phone.token).await.unwrap().next().await["type"], "hello");
    assert_eq!(open("", &machine.token).await.err(), Some(401));
    assert_eq!(open(&format!("?token={}", phone.token), "").await.err(), Some(401));
}

#[tokio::test]
async fn revoking_through_the_database_closes_that_device_s_sockets_alone() {
    let Scene { rig, phone, mut events, machine, mut link, id } = Scene::new().await;
    let outside = Devices::open(&rig.options).await.unwrap();
    let lost = rig.phone().await;
    let tabs = [lost.follow().await, lost.follow().await];
    outside.revoke(&lost.id).await.unwrap();
    for tab in tabs {
        assert_eq!(tab.closed().await, REVOKED);
    }

    link.requests("s", &["r"]).await;
    events.until("request").await;
    outside.revoke(&machine.id).await.unwrap();
    assert_eq!(link.closed().await, REVOKED);
    assert_eq!(events.next().await["type"], "request_closed");
    assert_eq!(events.next().await["session"], id);
    assert_eq!(events.next().await["machine"], machine.id);
    assert_eq!(phone.get("/sessions").await["sessions"], json!([]));
}

#[tokio::test]
async fn a_request_that_was_held_open_across_a_revocation_commands_nothing() {
    let Scene { rig, phone, events, id, link: _link, .. } = Scene::new().await;
    let body = r#"{"text":"late"}"#;
    let head = format!(
        "POST /sessions/{id}/prompt HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n",
        phone.token,
        body.len()
    );
    let mut stream = TcpStream::connect(phone.url.trim_start_matches("http://")).await.unwrap();
    let mut status = [0; 25];
    stream.write_all(head.as_bytes()).await.unwrap();
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 100 Continue\r\n\r\n");

    rig.devices.revoke(&phone.id).await.unwrap();
    events.closed().await;
    stream.write_all(body.as_bytes()).await.unwrap();
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 401 Unauthorized");
}

#[tokio::test]
async fn a_machine_cannot_touch_the_sessions_or_commands_of_another() {
    let Scene { rig, phone, mut link, id, .. } = Scene::new().await;
    link.message("s", 1, "mine").await;
    link.requests("s", &["r"]).await;
    link.settle().await;
    let read = async || {
        let mut session = phone.get(&format!("/sessions/{id}")).await;
        let mut history = phone.get(&format!("/sessions/{id}/messages")).await;
        [session["session"].take(), session["requests"].take(), history["messages"].take()]
    };
    let before = read().await;

    let (mut other, known) = rig.machine(&phone).await.connect().await;
    assert_eq!(known, json!({}));
    for name in ["s", &id] {
        for is_reported in [false, true] {
            if is_reported {
                other.session(name, "failed").await;
            }
            other.text(name, 4, " and theirs").await;
            other.message(name, 1, "theirs").await;
            other.requests(name, &["forged"]).await;
            other.update(json!({ "type": "session_gone", "session": name })).await;
        }
    }
    other.settle().await;
    assert_eq!(read().await, before);

    let route = format!("POST /sessions/{id}/abort");
    let (status, ()) = tokio::join!(phone.status(&route), async {
        let id = link.until("command").await["id"].take();
        other
            .send(json!({ "type": "reply", "id": id, "result": { "Ok": { "type": "done" } } }))
            .await;
        other.settle().await;
        let refusal = json!({ "Err": { "kind": "conflict", "message": "No" } });
        link.send(json!({ "type": "reply", "id": id, "result": refusal })).await;
    });
    assert_eq!(status, 409);
}

#[tokio::test]
async fn the_database_holds_no_credential_or_code() {
    let Scene { rig, phone, machine, .. } = Scene::new().await;
    let code = rig.devices.invite().await.unwrap().code;
    let stored = ["hub.sqlite", "hub.sqlite-wal"]
        .map(|name| std::fs::read(rig.options.folder.join(name)).unwrap());
    let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
    assert!(stored.contains(&phone.id));
    for secret in [phone.token, machine.token, code.replace('-', ""), code] {
        assert!(!stored.contains(&secret));
    }
}
