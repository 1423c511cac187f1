//! Processes killed in the middle of writes, compactions and syncs.

use std::io::{BufRead, BufReader, Write};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stash_engine::Entropy;
use stash_testkit::simulation::SeededEntropy;

use crate::home::{Acknowledged, Home, STASH, noise};

/// Picks the moment of each kill. It homes in on the end of a command, where the writing happens,
/// so that about half of the runs are cut short however fast the machine is.
struct Killer {
    entropy: SeededEntropy,
    typical: Duration,
    kills: usize,
}

impl Killer {
    fn new(seed: u128, home: &Home) -> Self {
        let start = Instant::now();
        home.run(&["ls", "notes:"], "");
        Self { entropy: SeededEntropy::new(seed), typical: 2 * start.elapsed(), kills: 0 }
    }

    fn fraction(&self) -> f64 {
        f64::from(self.entropy.next() as u16) / f64::from(u16::MAX)
    }

    /// Whether the command got to the end.
    fn run(&mut self, home: &Home, arguments: &[&str], input: &str) -> bool {
        let output = home.attempt(
            STASH,
            arguments,
            input,
            Some(self.typical.mul_f64(0.3 + self.fraction())),
        );
        let finished = output.status.success();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            finished || !complaint.contains("error"),
            "{arguments:?} failed by itself: {complaint}"
        );
        self.typical = self.typical.mul_f64(if finished { 0.85 } else { 1.2 });
        self.kills += usize::from(!finished);
        finished
    }
}

#[test]
fn two_processes_append_fifty_lines_each() {
    let home = &Home::new(&["create", "notes"]);
    thread::scope(|scope| {
        for writer in 0..2 {
            let append = move |line| {
                home.run(&["write", "notes:log", "--append"], &format!("tag-{writer}-{line}\n"))
            };
            scope.spawn(move || (0..50).map(append).count());
        }
    });
    assert_eq!((home.run(&["ls", "notes:"], "").as_str(), home.tags().len()), ("log\n", 100));
}

#[test]
fn writers_killed_side_by_side_lose_nothing() {
    let (home, acknowledged) = (&Home::new(&["create", "notes"]), &Acknowledged::default());
    let write = |writer: u128| {
        let mut killer = Killer::new(writer, home);
        for round in 0..40 {
            // In turn: an append to a shared file, long enough to force compactions, and a creation.
            let (tag, file) = (format!("tag-{writer}-{round}"), format!("notes:{writer}/{round}"));
            let target = if round % 2 == 0 { "notes:shared" } else { &file };
            if killer.run(
                home,
                &["write", target, "--append"],
                &format!("{tag} {}\n", noise(round, 2000)),
            ) {
                acknowledged.add(tag);
                if round % 4 == 1 {
                    killer.run(home, &["mv", &file, &format!("{file}-moved")], "");
                }
            }
        }
        killer.kills
    };
    let kills: usize = thread::scope(|scope| {
        [0, 1, 2].map(|n| scope.spawn(move || write(n))).map(|it| it.join().unwrap()).iter().sum()
    });
    assert!(kills >= 10 && acknowledged.count() >= 10, "{kills} kills prove little");
    acknowledged.verify(home);
}

#[test]
fn a_killed_rewrite_is_all_or_nothing() {
    let home = Home::new(&["create", "notes"]);
    let mut text = noise(0, 40_000);
    home.run(&["write", "notes:f"], &text);
    let mut killer = Killer::new(1, &home);
    killer.typical *= 10;
    for round in 1..=12 {
        let new = noise(round, 40_000);
        let finished = killer.run(&home, &["write", "notes:f"], &new);
        let now = home.run(&["cat", "notes:f"], "");
        assert!(now == new || (!finished && now == text), "round {round} left a mixture");
        text = now;
    }
    home.run(&["check"], "");
}

#[test]
fn a_server_killed_in_a_stream_of_appends_keeps_those_it_answered() {
    let (home, acknowledged) = (Home::new(&["create", "notes"]), Acknowledged::default());
    let killer = Killer::new(1, &home);
    for life in 0..8 {
        let mut server = home.spawn(STASH, &["mcp"]);
        let (mut input, output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let client = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": "start", "method": "initialize", "params": client})
        )
        .unwrap();
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
            .unwrap();
        for call in 0..60 {
            let tag = format!("tag-{life}-{call}");
            let write = json!({"name": "stash_write", "arguments": {"path": "notes:log", "append": format!("{tag} {}\n", noise(call, 300))}});
            writeln!(
                input,
                "{}",
                json!({"jsonrpc": "2.0", "id": tag, "method": "tools/call", "params": write})
            )
            .unwrap();
        }
        let last = 2 + (killer.fraction() * 40.0) as usize;
        for (count, line) in output.lines().map_while(Result::ok).enumerate() {
            let reply: Value = serde_json::from_str(&line).unwrap_or_default();
            if reply["result"]["structuredContent"]["success"] == true {
                acknowledged.add(reply["id"].as_str().unwrap().to_owned());
            }
            if count == last {
                server.kill().unwrap();
            }
        }
        server.wait().unwrap();
    }
    assert!(acknowledged.count() >= 16);
    acknowledged.verify(&home);
}

#[test]
fn killed_syncs_lose_and_double_nothing() {
    let (remote, acknowledged) = (tempfile::tempdir().unwrap(), &Acknowledged::default());
    let key = format!("dir:{}", remote.path().display());
    let homes = [
        Home::new(&["create", "notes", "--remote", &key]),
        Home::new(&["join", &key, "--name", "notes"]),
    ];
    let work = |side: usize| {
        let (home, mut killer) = (&homes[side], Killer::new(side as u128, &homes[side]));
        killer.typical *= 3;
        for round in 0..30 {
            let tag = format!("tag-{side}-{round}");
            home.run(&["write", &format!("notes:{}", round % 5), "--append"], &format!("{tag}\n"));
            acknowledged.add(tag);
            killer.run(home, &["sync"], "");
        }
        killer.kills
    };
    let kills: usize = thread::scope(|scope| {
        [0, 1].map(|n| scope.spawn(move || work(n))).map(|it| it.join().unwrap()).iter().sum()
    });
    assert!(kills >= 5, "{kills} kills prove little");
    for home in homes.iter().cycle().take(5) {
        home.run(&["sync"], "");
    }
    homes
        .iter()
        .chain([&Home::new(&["join", &key, "--name", "notes"])])
        .for_each(|home| acknowledged.verify(home));
}
