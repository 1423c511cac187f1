//! Appending to a file as its history grows tenfold. Growth in step with it is a ratio of 10.

use anyhow::{Result, ensure};

use crate::Run;
use crate::machine::Machine;
use crate::stdio::Client;
use crate::table::Table;
use crate::timing::Times;

/// How many edits each of the separate processes makes.
const SHARE: usize = 10;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let edits = run.size(10_000, 100);
    let title = format!("Append after {edits} edits, against after {}, medians", edits / 10);
    let mut table = Table::of_ratios(title, ["Long history", "Short history"]);
    let processes = format!("{} processes", edits / SHARE);
    for (writers, share) in [("one process", edits), (processes.as_str(), SHARE)] {
        let mut log =
            Log { machine: Machine::with_notes(run, 0, 0)?, text: String::new(), edits: 0 };
        let [short, long] = [log.measure_at(edits / 10, share)?, log.measure_at(edits, share)?];
        for (index, state) in ["in a running process", "in a fresh process"].into_iter().enumerate()
        {
            let work = format!("Written by {writers}; {state}");
            table.compare(&work, [long[index].median(), short[index].median()], Some(2.0));
        }
        log.machine.forget_index()?;
        ensure!(log.machine.run(["cat", "notes:log.md"])? == log.text, "an append is lost");
    }
    Ok(table)
}

struct Log {
    machine: Machine,
    text: String,
    edits: usize,
}

impl Log {
    /// Grows to so many edits, `share` to a process. Then times later appends of a process, and
    /// the first.
    fn measure_at(&mut self, edits: usize, share: usize) -> Result<[Times; 2]> {
        while self.edits < edits {
            let mut server = self.machine.server()?;
            (0..share.min(edits - self.edits)).try_for_each(|_| self.append(&mut server))?;
        }
        let [mut later, mut fresh]: [Times; 2] = Default::default();
        for _ in 0..15 {
            let mut server = self.machine.server()?;
            fresh.take(|| self.append(&mut server))?;
            (1..SHARE).try_for_each(|_| later.take(|| self.append(&mut server)))?;
        }
        Ok([later, fresh])
    }

    fn append(&mut self, client: &mut impl Client) -> Result<()> {
        let line = format!("entry {}\n", self.edits);
        self.edits += 1;
        self.text += &line;
        client.write("log.md", "append", &line)
    }
}
