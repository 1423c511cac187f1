//! The latency that the hub adds to an event, with 100 machines connected and all streaming.
//!
//! The same frames go by turns through a hub to a phone, and over WebSockets straight to their
//! reader. Each is timed from just before it is written until it has been parsed. The hub is on
//! SQLite and has two threads, as under `stash hub serve`. The clients share one more.
//!
//! `cargo bench -p stash-hub` prints the figures. `cargo test --benches` runs a short form, which
//! checks only that all the text arrives.

#![allow(clippy::expect_used, clippy::panic, clippy::print_stdout, clippy::unwrap_used)]
#![allow(dead_code, reason = "the tests' rig has more than this needs")]

#[path = "../tests/hub/rig.rs"]
mod rig;
#[path = "../tests/hub/socket.rs"]
mod socket;

use std::collections::HashMap;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::accept_async_with_config;

use crate::rig::{Rig, text};
use crate::socket::{Socket, config, in_time};

const MACHINES: usize = 100;

/// How often each machine sends. The hub merges text that comes less than 50 ms apart, and that
/// wait is not what is measured.
const PERIOD: Duration = Duration::from_millis(100);

const WORD: &str = "word ";

/// One way from the machines to a reader.
struct Path {
    links: Vec<Socket>,
    /// A machine, how many bytes of its text have arrived, and when.
    arrivals: mpsc::UnboundedReceiver<(usize, usize, Instant)>,
    words_sent: usize,
    latencies: Vec<Duration>,
}

fn main() {
    let is_measuring = std::env::args().any(|argument| argument == "--bench");
    let (turns, words) = if is_measuring { (5, 20) } else { (1, 3) };
    let server = Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let rig = server.block_on(Rig::start());
    let clients = Builder::new_current_thread().enable_all().build().unwrap();
    let mut paths = clients.block_on(async {
        let mut paths = [direct().await, relayed(&rig).await];
        for _ in 0..turns {
            for path in &mut paths {
                path.stream(words).await;
            }
        }
        paths
    });

    if is_measuring {
        println!("{MACHINES} machines, {} events each way, in µs", MACHINES * turns * words);
        println!(
            "{:>10} {:>8} {:>8} {:>8} {:>6}",
            "percentile", "direct", "relayed", "added", "ratio"
        );
        for percent in [50, 90, 99] {
            let [direct, relayed] = paths.each_mut().map(|path| path.percentile(percent));
            let (added, ratio) = (relayed - direct, relayed / direct);
            println!("{percent:>10} {direct:>8.0} {relayed:>8.0} {added:>8.0} {ratio:>6.1}");
        }
    }
}

async fn direct() -> Path {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let ((arrived, arrivals), mut links) = (mpsc::unbounded_channel(), Vec::new());
    for machine in 0..MACHINES {
        let accept = async {
            let (stream, _) = listener.accept().await.unwrap();
            Socket(accept_async_with_config(stream, config()).await.unwrap())
        };
        let (link, mut reader) = tokio::join!(Socket::open(&url, ("user-agent", "bench")), accept);
        links.push(link.unwrap());
        let arrived = arrived.clone();
        tokio::spawn(async move {
            while let Ok(frame) = reader.frame().await {
                let update = &frame["update"];
                let length = update["at"].as_u64().unwrap() as usize + text(&update["text"]).len();
                arrived.send((machine, length, Instant::now())).unwrap();
            }
        });
    }
    Path { links, arrivals, words_sent: 0, latencies: Vec::new() }
}

async fn relayed(rig: &Rig) -> Path {
    let (phone, mut machines) = (rig.phone().await, Vec::new());
    for _ in 0..MACHINES {
        machines.push(rig.machine(&phone).await);
    }
    let (mut events, mut links, mut sessions) = (phone.follow().await, Vec::new(), HashMap::new());
    for (number, machine) in machines.iter().enumerate() {
        let (mut link, _) = machine.connect().await;
        link.session("s", "busy").await;
        link.message("s", 1, "").await;
        sessions.insert(text(&events.until("message").await["session"]), number);
        links.push(link);
    }
    let (arrived, arrivals) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let event = events.until("part").await;
            let (now, so_far) = (Instant::now(), text(&event["part"]["text"]));
            assert_eq!(so_far, WORD.repeat(so_far.len() / WORD.len()));
            assert_eq!(event["part"]["html"], format!("<p>{}</p>\n", so_far.trim_end()));
            arrived.send((sessions[&text(&event["session"])], so_far.len(), now)).unwrap();
        }
    });
    Path { links, arrivals, words_sent: 0, latencies: Vec::new() }
}

impl Path {
    /// Has every machine send this many words, evenly spread, and waits until all have arrived.
    async fn stream(&mut self, words: usize) {
        let (mut due, mut sent) = (Instant::now(), vec![Vec::new(); MACHINES]);
        for word in self.words_sent..self.words_sent + words {
            for (link, sent) in self.links.iter_mut().zip(&mut sent) {
                due += PERIOD / MACHINES as u32;
                sleep_until(due).await;
                sent.push(((word + 1) * WORD.len(), Instant::now()));
                link.text("s", word * WORD.len(), WORD).await;
            }
        }
        self.words_sent += words;
        while sent.iter().any(|awaited| !awaited.is_empty()) {
            let (machine, length, arrived) = in_time(self.arrivals.recv()).await.unwrap();
            let covered = sent[machine].extract_if(.., |(end, _)| *end <= length);
            self.latencies.extend(covered.map(|(_, sent)| arrived - sent));
        }
        assert_eq!(self.latencies.len(), MACHINES * self.words_sent);
    }

    /// In microseconds.
    fn percentile(&mut self, percent: usize) -> f64 {
        self.latencies.sort_unstable();
        self.latencies[self.latencies.len() * percent / 100].as_secs_f64() * 1e6
    }
}
