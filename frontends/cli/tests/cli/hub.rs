//! `hub serve`, and the commands that manage it from other processes.

use std::io::{self, BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout};
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{Machine, World};

/// A running `stash hub serve`, which is killed when dropped.
pub(crate) struct Serving {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    pub(crate) address: String,
}

impl Serving {
    pub(crate) fn start(machine: &Machine<'_>) -> Self {
        let mut child = machine.with("PORT", 0).command("hub serve").spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        let address = stdout.next().unwrap().unwrap().replace("Listening at http://", "");
        Self { child, stdout, address }
    }

    /// The code in the link that it prints.
    pub(crate) fn first_code(&mut self) -> String {
        let link = self.stdout.nth(1).unwrap().unwrap();
        link.strip_prefix(&format!("http://{}/#/enrol/", self.address)).unwrap().to_owned()
    }

    fn send(&self, route: &str, token: &str, rest: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let head =
            format!("{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n");
        stream.write_all((head + rest).as_bytes()).unwrap();
        stream
    }

    pub(crate) fn post(&self, path: &str, token: &str, body: Value) -> Value {
        let body = body.to_string();
        let rest = format!(
            "Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let response =
            io::read_to_string(self.send(&format!("POST {path}"), token, &rest)).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    }

    fn socket(&self, path: &str, token: &str) -> TcpStream {
        let rest = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
        let mut stream = self.send(&format!("GET {path}"), token, rest);
        read_until(&mut stream, b"HTTP/1.1 101");
        stream
    }

    /// Kills it, and gives the rest of what it wrote.
    fn kill(&mut self) -> String {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        let stdout: String = self.stdout.by_ref().map(Result::unwrap).collect();
        stdout + &io::read_to_string(self.child.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_until(stream: &mut TcpStream, end: &[u8]) {
    let (mut read, mut byte) = (Vec::new(), [0]);
    while !read.ends_with(end) {
        stream.read_exact(&mut byte).unwrap();
        read.extend(byte);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn devices_are_invited_listed_and_revoked_while_the_hub_runs() {
    let world = World::new();
    let ada = world.machine("ada");
    let mut hub = Serving::start(&ada);
    ada.run("hub devices");
    ada.run("hub invite");
    let code = ada.json("hub invite")["code"].take();
    let phone = hub.post("/enrol", "", json!({ "code": code, "name": "Ada's \u{202e}phone" }));
    ada.run("hub devices");
    ada.run("hub devices --json");
    ada.run("hub serve --port 0");
    ada.run("list");

    hub.kill();
    let mut hub = Serving::start(&ada);
    let mut socket = hub.socket("/ws", text(&phone["token"]));
    ada.run(&format!("hub revoke {}", text(&phone["id"])));
    read_until(&mut socket, &[&4401u16.to_be_bytes()[..], b"revoked"].concat());
    ada.run(&format!("hub revoke {}", text(&phone["id"])));
    assert!(!hub.kill().contains("enrol"), "a hub that has a phone offers no link");

    let own = [(r"([0-9A-Z]{4}-){2}[0-9A-Z]{4}", "[CODE]"), (r"\b[0-9a-f]{12}\b", "[DEVICE]")];
    let filters = [crate::world::VARYING, &own].concat();
    insta::with_settings!({ filters => filters, omit_expression => true }, {
        insta::assert_snapshot!(world.transcript());
    });
}

#[test]
fn no_credential_reaches_the_log() {
    let world = World::new();
    let mut hub = Serving::start(&world.machine("ada").with("STASH_LOG", "trace"));
    let code = hub.first_code();
    hub.stdout.next();
    let phone = hub.post("/enrol", "", json!({ "code": code, "name": "phone" }));
    let offer = hub.post("/pair/start", "", json!({ "protocol": 1, "name": "desk" }));
    let (token, key) = (text(&phone["token"]), text(&offer["key"]));
    hub.post("/pair/verify", token, json!({ "code": offer["code"] }));
    hub.post("/pair/verify", key, json!({ "code": token }));
    hub.post("/enrol", "", json!({ "code": code, "name": [key] }));
    for (path, credential) in [("/ws", token), ("/daemon", key)] {
        // A text frame with a mask of zeros, holding a JSON string where an object should be.
        let body = json!(credential).to_string();
        let frame = [&[0x81, 0x80 | body.len() as u8, 0, 0, 0, 0], body.as_bytes()].concat();
        let mut socket = hub.socket(path, credential);
        socket.write_all(&frame).unwrap();
        read_until(&mut socket, b"malformed frame");
    }

    let log = hub.kill();
    assert!(log.contains("a machine was let in") && log.contains("malformed frame"), "{log}");
    for secret in [token, key, &code] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[test]
fn a_hub_that_cannot_start_says_why_and_shows_no_password() {
    let world = World::new();
    let ada = world.machine("ada");
    ada.run("hub invite");
    assert!(!world.path("ada/.stash").exists());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    ada.with("PORT", taken.local_addr().unwrap().port()).run("hub serve");
    ada.with("PORT", "http").run("hub serve");
    ada.run("hub serve --public-url http://hub.example");
    ada.with("STASH_HUB__PUSH_HOSTS", "a.example, https://b.example").run("hub serve");
    ada.with("STASH_HUB__PUSH_CONTACT", "ada").run("hub serve");
    ada.with("STASH_HUB__DATABASE_URL", "mysql://ada:sesame@localhost").run("hub devices");
    assert_transcript!(world);
}
