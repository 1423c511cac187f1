//! `start` and `stop`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::world::{Machine, World};

/// Stops the machine's daemon, even if the test fails.
pub(crate) struct Stopping<'a>(pub(crate) Machine<'a>);

impl Drop for Stopping<'_> {
    fn drop(&mut self) {
        self.0.output(b"", "stop");
    }
}

pub(crate) fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn port(machine: &Machine<'_>) -> u16 {
    machine.json("status")["daemon"]["port"].as_u64().unwrap().try_into().unwrap()
}

#[test]
fn start_returns_once_the_daemon_answers_and_stop_ends_it() {
    let world = World::new();
    let ada = &Stopping(world.machine("ada").with("STASH_HOME", "relative")).0;
    ada.run("start --port 0 --create notes");
    let mut stream = TcpStream::connect(("127.0.0.1", port(ada))).unwrap();
    stream
        .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        .unwrap();
    assert!(io::read_to_string(stream).unwrap().ends_with(r#"{"status":"ok"}"#));
    ada.run("status");
    ada.run("status --json");
    ada.run("stop");
    ada.run("stop");
    ada.run("status");
    assert!(world.read("relative/.daemon/daemon.log").contains(" INFO  listening"));
    assert_transcript!(world);
}

#[test]
fn a_home_has_one_daemon() {
    let world = World::new();
    let ada = &Stopping(world.machine("ada").with("STASH_DAEMON__PORT", 0)).0;
    ada.quietly("start --create notes");
    ada.run("start --create notes");
    ada.run("start --foreground");
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    ada.run(&format!("start --port {}", other.local_addr().unwrap().port()));
    assert_transcript!(world);
}

#[test]
fn start_says_why_the_daemon_could_not() {
    let world = World::new();
    let ada = &Stopping(world.machine("ada")).0;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    ada.run(&format!("start --port {port}"));
    ada.run(&format!("start --port {port} --foreground"));
    ada.run("start --port 0 --create .notes");
    ada.run("status");
    assert_transcript!(world);
}

#[test]
fn a_foreground_daemon_pushes_what_is_pending_as_it_stops() {
    let world = World::new();
    let (ada, bob) = world.pair(&[]);
    let ada = &Stopping(ada).0;
    let mut daemon = ada.command("start --foreground --port 0").spawn().unwrap();
    let said = BufReader::new(daemon.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(said, format!("Listening at http://localhost:{}/mcp", port(ada)));
    ada.fill(&[("a.md", "last words\n")]);
    ada.quietly("stop");
    assert!(daemon.wait().unwrap().success());
    bob.quietly("sync");
    assert_eq!(bob.quietly("cat notes:a.md"), "last words\n");
}
