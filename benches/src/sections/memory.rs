//! The daemon's memory, with many files and with one large write.

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use stash_benches::{note, path, tag};

use crate::Run;
use crate::http::Daemon;
use crate::machine::Machine;
use crate::stdio::Client;
use crate::table::{Figure, Table, under};
use crate::timing::{Times, timed};

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (count, large) = run.size((10_000, 1 << 20), (20, 40 << 10));
    let machine = Machine::with_notes(run, count, 4096)?;
    let mut table = Table::new("The daemon's memory", &["Work", "Peak", "Target", "Time"]);

    let daemon = Daemon::start(&machine)?;
    let search = json!({ "stash": "notes", "pattern": tag(count - 1) });
    let (found, time) = timed(|| daemon.connect()?.call("stash_grep", search))?;
    ensure!(found["matches"][0]["path"] == path(count - 1), "grep found {found}");
    let (work, peak) = (format!("Grep of {count} notes of 4 KB"), daemon.process.peak_memory());
    table.row(&[&work, &peak, &under(peak, 100.0), &Figure::Time(time)]);
    daemon.connect()?.write("large.md", "content", &note(1, large))?;
    drop(daemon);

    // A new daemon, so that loading the document counts too.
    let (daemon, rewritten) = (Daemon::start(&machine)?, note(2, large));
    let (mut writer, mut reader, mut reads) =
        (daemon.connect()?, daemon.connect()?, Times::default());
    let ((), time) = std::thread::scope(|scope| {
        let rewrite = scope.spawn(|| timed(|| writer.write("large.md", "content", &rewritten)));
        while !rewrite.is_finished() {
            ensure!(reads.take(|| reader.read(&path(0)))? == note(0, 4096), "a read went wrong");
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        rewrite.join().map_err(|_| anyhow!("the writer panicked"))?
    })?;
    let peak = daemon.process.peak_memory();
    machine.forget_index()?;
    ensure!(reader.read("large.md")? == rewritten, "the rewrite is lost");
    let time = format!(
        "{}; meanwhile {} reads of another file, the slowest {}",
        Figure::Time(time),
        reads.count(),
        Figure::Time(reads.percentile(100))
    );
    table.row(&[
        &format!("Total rewrite of {} KiB", large >> 10),
        &peak,
        &under(peak, 200.0),
        &time,
    ]);
    Ok(table)
}
