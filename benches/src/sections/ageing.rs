//! A stash after a year of use, beside a new one with the same files.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use automerge::Automerge;
use rayon::prelude::*;
use serde_json::json;
use stash_benches::note;

use crate::Run;
use crate::machine::{Machine, bytes_under, output};
use crate::stdio::Client;
use crate::table::{Figure, Table};
use crate::timing::in_turns;

/// The lines of the memory file, and the bytes of the attachment.
const FACTS: usize = 60;
const ATTACHMENT: usize = 1 << 20;

/// A time may be twice that of the new stash, or this much more.
const ALLOWANCE: Duration = Duration::from_millis(50);

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (days, writes, attachments, steps) = run.size((365, 5_000, 30, 10), (4, 12, 2, 1));
    let old = Machine::with_notes(run, 0, 0)?;
    let old_key = old.connect()?;
    let share = |day: usize, total: usize| day * total / days..(day + 1) * total / days;
    for day in 0..days {
        let (mut agent, diary) = (old.server()?, format!("diary/{day}.md"));
        agent.write(&diary, "content", &note(day, 1024))?;
        (0..3).try_for_each(|entry| agent.write(&diary, "append", &fact(3 * day + entry)))?;
        for number in share(day, writes) {
            agent.write("memory.md", "content", &memory(number))?;
            agent.write(&format!("scratch/{number}.md"), "content", &note(number, 512))?;
        }
        for number in share(day, attachments) {
            let mut random = fastrand::Rng::with_seed(number as u64);
            put(&old, "report.pdf", &Vec::from_iter((0..ATTACHMENT).map(|_| random.u8(..))))?;
        }
        old.run(["sync"])?;
        for number in share(day, writes) {
            agent.call("stash_delete", json!({ "path": format!("notes:scratch/{number}.md") }))?;
        }
    }
    old.run(["sync"])?;

    let new = Machine::with_notes(run, 0, 0)?;
    output(old.command(["export", "notes"]).arg(new.files()))?;
    new.import(&new.files())?;
    let mut stashes = [(&old, old_key), (&new, new.connect()?)];

    let title = format!("After {days} days of use, against a new stash with the same files");
    let mut table = Table::of_ratios(title, ["Old stash", "New stash"]);
    let sizes = |folder| [&old, &new].map(|machine| bytes_under(&machine.path(folder)));
    let mut bytes =
        |work, sizes: [u64; 2]| table.compare(work, sizes.map(|it| Figure::Bytes(Some(it))), None);
    bytes("Home", sizes("home"));
    old.run(["prune", "notes", "--older-than", "0s"])?;
    bytes("Home, after `stash prune`", sizes("home"));
    bytes("Remote, on `dir:`", sizes("remote"));

    let mut row = |work, times: Vec<Duration>| {
        let most = (1.0 + ALLOWANCE.div_duration_f64(times[1])).max(2.0);
        table.compare(work, [times[0], times[1]], Some((most * 10.0).floor() / 10.0));
    };
    let mut joined = Vec::new();
    row(
        "Join",
        in_turns(&mut stashes, steps, |(_, key), _| {
            joined.push(Machine::bare(run)?);
            joined[joined.len() - 1].run(["join", key, "--name", "notes"]).map(drop)
        })?,
    );
    for machine in &joined {
        ensure!(machine.run(["cat", "notes:memory.md"])? == memory(writes - 1), "a write is lost");
        ensure!(machine.run(["glob", "notes", "**"])?.lines().count() == days + 2, "files differ");
    }
    row(
        "Edit of the memory file, a fresh process",
        in_turns(&mut stashes, steps, |(machine, _), step| {
            put(machine, "memory.md", memory(writes + step).as_bytes())
        })?,
    );
    row(
        "Create, a fresh process",
        in_turns(&mut stashes, steps, |(machine, _), step| {
            put(machine, &format!("{step}.md"), note(step, 512).as_bytes())
        })?,
    );
    let floor =
        in_turns(&mut joined[..1], steps, |machine, _| load_all(&machine.path("home/notes")))?;
    table.row(&[
        &"Automerge alone, loading what that join brings",
        &Figure::Time(floor[0]),
        &"",
        &"",
        &"",
    ]);
    old.forget_index()?;
    ensure!(old.run(["cat", "notes:memory.md"])? == memory(writes + steps - 1), "an edit is lost");
    Ok(table)
}

/// Loads a stash's documents on all cores, which is the least that a join must do to check them.
fn load_all(stash: &Path) -> Result<()> {
    let mut files = vec![stash.join("structure.automerge")];
    files.extend(fs::read_dir(stash.join("docs"))?.flatten().map(|entry| entry.path()));
    files.par_iter().try_for_each(|file| Ok(Automerge::load(&fs::read(file)?).map(drop)?))
}

/// The memory file, written whole each time with one fact in the place of another.
fn memory(writes: usize) -> String {
    let latest = |line: usize| writes + FACTS - (writes + FACTS - line) % FACTS;
    (0..FACTS).map(|line| fact(latest(line))).collect()
}

fn fact(number: usize) -> String {
    let words = note(number, 120);
    let words: Vec<&str> = words.lines().skip(2).filter(|it| !it.starts_with("Status")).collect();
    format!("- {}\n", words.join(" "))
}

fn put(machine: &Machine, path: &str, content: &[u8]) -> Result<()> {
    fs::write(machine.path("input"), content)?;
    let input = File::open(machine.path("input"))?;
    output(machine.command(["write", &format!("notes:{path}")]).stdin(input)).map(drop)
}
