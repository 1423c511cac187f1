//! The same work in small and large stashes.

use std::fs::File;
use std::time::Duration;

use anyhow::{Result, ensure};
use stash_benches::{note, path, status};
use stash_engine::{SyncOptions, SyncReport};

use crate::Run;
use crate::machine::{Machine, output};
use crate::stdio::Client;
use crate::table::Table;
use crate::timing::in_turns;

/// Small notes leave more of each time to the costs that could grow.
const SIZE: usize = 256;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (counts, steps, few) = run.size(([1_000, 10_000, 100_000], 300, 30), ([10, 20, 40], 5, 2));
    let machines = counts.iter().map(|count| Machine::with_notes(run, *count, SIZE));
    let mut machines = machines.collect::<Result<Vec<_>>>()?;
    let title = format!("Notes of {SIZE} bytes, against a stash of {} files, medians", counts[0]);
    let mut table = Table::of_ratios(title, ["Large stash", "Small stash"]);
    let mut rows = |work: &str, times: Vec<Duration>| {
        for (count, time) in counts.iter().zip(&times).skip(1) {
            let target = if work.contains("fresh process") { 2.0 } else { 1.5 };
            table.compare(&format!("{work}, {count} files"), [*time, times[0]], Some(target));
        }
    };

    let servers = machines.iter().zip(counts).map(|(it, count)| Ok((it.server()?, count)));
    let mut servers = servers.collect::<Result<Vec<_>>>()?;
    let spread = |step: usize, count: usize| step * count / steps;
    let reads = in_turns(&mut servers, steps, |(server, count), step| {
        let number = spread(step, *count);
        ensure!(server.read(&path(number))? == note(number, SIZE), "a read gave other text");
        Ok(())
    });
    rows("Read", reads?);
    rows("Edit", in_turns(&mut servers, steps, |(it, count), n| it.revise(spread(n, *count), 0))?);
    let creations = in_turns(&mut servers, steps, |(server, count), step| {
        server.write(&format!("{}.new", path(spread(step, *count))), "content", &note(step, SIZE))
    });
    rows("Create", creations?);
    drop(servers);
    let creations = in_turns(&mut machines, few, |machine, step| {
        let text = File::open(machine.files().join(path(step)))?;
        output(machine.command(["write", &format!("notes:{step}.md")]).stdin(text)).map(drop)
    });
    rows("Create by `stash write`, a fresh process", creations?);
    let moves = in_turns(&mut machines, few, |machine, step| {
        machine.run(["mv", &format!("notes:{step}.md"), &format!("notes:{step}.txt")]).map(drop)
    });
    rows("`stash mv`, a fresh process", moves?);

    let (mut stashes, runtime) = (Vec::new(), tokio::runtime::Runtime::new()?);
    for (machine, count) in machines.iter().zip(counts) {
        machine.connect()?;
        let stash = machine.home()?.stash(&"notes".parse()?)?;
        ensure!(stash.status()?.files == count + steps + few, "a new file is lost");
        stashes.push(stash);
    }
    let syncs = in_turns(&mut stashes, steps, |stash, _| {
        let report = runtime.block_on(stash.sync(&SyncOptions::default()))?;
        ensure!(report == SyncReport::default(), "an idle sync did something: {report:?}");
        Ok(())
    });
    rows("Idle sync", syncs?);
    drop(stashes);
    let syncs = in_turns(&mut machines, few, |it, _| it.run(["sync"]).map(drop));
    rows("Idle `stash sync`, a fresh process", syncs?);

    let (tiny, address) =
        (Machine::with_notes(run, counts[0] / 10, SIZE)?, format!("notes:{}", path(0)));
    tiny.server()?.revise(0, 0)?;
    let cats = in_turns(&mut [&machines[1], &tiny], steps, |machine, _| {
        ensure!(machine.run(["cat", &address])?.contains(&status(1)), "an edit is lost");
        Ok(())
    })?;
    let work = format!("`stash cat`, {} files against {}", counts[1], counts[0] / 10);
    table.compare(&work, [cats[0], cats[1]], Some(2.0));
    Ok(table)
}
