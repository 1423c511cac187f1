//! The daemon's memory, with many files and with one large write.

use anyhow::{Result, ensure};
use serde_json::json;
use stash_benches::{note, path, tag};

use crate::Run;
use crate::http::Daemon;
use crate::machine::Machine;
use crate::stdio::Client;
use crate::table::{Figure, Table, under, verdict};
use crate::timing::{Times, timed};

const LINE: usize = 60;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (count, large, rounds) = run.size((10_000, 1 << 20, 5), (20, 40 << 10, 1));
    let machine = Machine::with_notes(run, count, 4096)?;
    let mut table = Table::new("The daemon's memory", &["Work", "Peak", "Target", "Time"]);

    let daemon = Daemon::start(&machine)?;
    let search = json!({ "stash": "notes", "pattern": tag(count - 1) });
    let (found, time) = timed(|| daemon.connect()?.call("stash_grep", search))?;
    ensure!(found["matches"][0]["path"] == path(count - 1), "grep found {found}");
    let (work, peak) = (format!("Grep of {count} notes of 4 KB"), daemon.process.peak_memory());
    table.row(&[&work, &peak, &under(peak, 100.0), &Figure::Time(time)]);
    drop(daemon);

    let first = words(1, large / LINE);
    let rewrites = [
        ("in which every word changes", words(2, large / LINE)),
        ("in which every other word does", alternate(&first, &words(2, large / LINE))),
        ("with other lines", note(2, large)),
    ];
    let mut creations = Times::default();
    for (number, (how, text)) in rewrites.iter().enumerate() {
        let (mut times, mut peak) = (Times::default(), Figure::Bytes(None));
        for round in 0..rounds {
            let path = format!("large-{number}-{round}.md");
            // A new daemon each time, so that nothing is at hand from the write before.
            let daemon = Daemon::start(&machine)?;
            let mut client = daemon.connect()?;
            creations.take(|| client.write(&path, "content", &first))?;
            drop((client, daemon));
            let daemon = Daemon::start(&machine)?;
            let mut client = daemon.connect()?;
            times.take(|| client.write(&path, "content", text))?;
            peak = daemon.process.peak_memory();
        }
        let (time, creation) = (times.median(), creations.median());
        let ratio = verdict(
            format!("{:.2}× of 3×", time.div_duration_f64(creation)),
            time.div_duration_f64(creation),
            3.0,
        );
        let time = format!(
            "{}, against {} to create it: {ratio}",
            Figure::Time(time),
            Figure::Time(creation)
        );
        table.row(&[
            &format!("Rewrite of {} KiB {how}", large >> 10),
            &peak,
            &under(peak, 150.0),
            &time,
        ]);
    }

    machine.forget_index()?;
    for (number, (how, text)) in rewrites.iter().enumerate() {
        let daemon = Daemon::start(&machine)?;
        let mut client = daemon.connect()?;
        let (read, time) = timed(|| client.read(&format!("large-{number}-0.md")))?;
        ensure!(read == *text, "the rewrite is lost");
        let work = format!("Loading the history of the one {how}, as a merge or a diff must");
        table.row(&[&work, &daemon.process.peak_memory(), &"", &Figure::Time(time)]);
    }
    Ok(table)
}

/// Lines of twelve random words of four letters.
fn words(seed: u64, lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let character = |at: usize| match at % LINE {
        at if at == LINE - 1 => '\n',
        at if at % 5 == 4 => ' ',
        _ => random.lowercase(),
    };
    (0..lines * LINE).map(character).collect()
}

/// Takes the words of two such texts in turn.
fn alternate(one: &str, other: &str) -> String {
    let pairs = one.chars().zip(other.chars()).enumerate();
    pairs.map(|(at, (one, other))| if at % 10 < 5 { one } else { other }).collect()
}
