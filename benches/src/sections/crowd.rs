//! Many clients at once over HTTP, each of which appends to shared files, edits its own and reads.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use stash_benches::{note, path, status, tag};

use crate::Run;
use crate::http::Daemon;
use crate::machine::Machine;
use crate::stdio::Client;
use crate::table::{Figure, Table};
use crate::timing::Times;

const CLIENTS: usize = 50;
const LOGS: usize = 10;
const SIZE: usize = 2048;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let length = Duration::from_secs(run.size(60, 1));
    let machine = Machine::with_notes(run, CLIENTS, SIZE)?;
    let (daemon, start) = (Daemon::start(&machine)?, Instant::now());
    let records = std::thread::scope(|scope| {
        let daemon = &daemon;
        let spawn = |client| scope.spawn(move || work(daemon, client, start + length));
        let threads: Vec<_> = (0..CLIENTS).map(spawn).collect();
        let ended =
            threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a client panicked"))?);
        ended.collect::<Result<Vec<_>>>()
    })?;
    let (elapsed, peak) = (start.elapsed(), daemon.process.peak_memory());
    // Killed and not stopped: what was acknowledged must be on disk already.
    drop(daemon);
    machine.forget_index()?;

    let (mut times, mut logs) = (Times::default(), BTreeMap::<String, Vec<String>>::new());
    for (client, (rounds, own)) in records.into_iter().enumerate() {
        times.extend(own);
        let expected = note(client, SIZE).replace(&status(0), &status(rounds));
        let found = machine.run(["cat", &format!("notes:{}", path(client))])?;
        ensure!(found == expected, "an edit of {} is lost", path(client));
        for (log, line) in (0..rounds).map(|round| entry(client, round)) {
            logs.entry(log).or_default().push(line);
        }
    }
    for (log, mut expected) in logs {
        let text = machine.run(["cat", &format!("notes:{log}")])?;
        let mut found: Vec<&str> = text.split_inclusive('\n').collect();
        found.sort_unstable();
        expected.sort_unstable();
        ensure!(found == expected, "a line of {log} is lost or doubled");
    }
    machine.run(["check"])?;

    let title = format!("{CLIENTS} HTTP clients for {length:?}, with no error and nothing lost");
    let mut table =
        Table::new(title, &["Calls", "A second", "Median", "p99", "Slowest", "Peak memory"]);
    let rate = (times.count() as f64 / elapsed.as_secs_f64()).round();
    let [median, p99, slowest] = [50, 99, 100].map(|it| Figure::Time(times.percentile(it)));
    table.row(&[&times.count(), &rate, &median, &p99, &slowest, &peak]);
    Ok(table)
}

/// Returns how many rounds the client made, and the time of each call.
fn work(daemon: &Daemon, client: usize, end: Instant) -> Result<(usize, Times)> {
    let (mut connection, mut times, mut round) = (daemon.connect()?, Times::default(), 0);
    while round == 0 || Instant::now() < end {
        let ((log, line), other) = (entry(client, round), (client + round) % CLIENTS);
        times.take(|| connection.write(&log, "append", &line))?;
        times.take(|| connection.revise(client, round))?;
        let text = times.take(|| connection.read(&path(other)))?;
        ensure!(text.contains(&tag(other)), "a read gave other text");
        round += 1;
    }
    Ok((round, times))
}

/// The log that a client appends to in a round, and the line.
fn entry(client: usize, round: usize) -> (String, String) {
    (format!("log-{}.md", (client + round) % LOGS), format!("{client}.{round}\n"))
}
