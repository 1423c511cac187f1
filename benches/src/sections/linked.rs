//! Calls and saves in a large linked folder against a small one, and what the daemon takes at rest.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use stash_benches::{note, path, status};
use stash_engine::{Progress, Stash};

use crate::Run;
use crate::http::Daemon;
use crate::machine::{Machine, output};
use crate::stdio::{Client, Server};
use crate::table::{Figure, Table, at_most, under};
use crate::timing::{in_turns, until};

/// Small notes leave more of each time to the costs that could grow.
const SIZE: usize = 256;

/// Calls sync, as they do unless someone turns that off.
const ON_CALL: (&str, &str) = ("STASH_SYNC__ON_CALL", "true");

/// A linked stash with its daemon.
struct Desk {
    daemon: Daemon,
    /// For seeing what the stash holds, without the look at the folder that a call takes.
    stash: Stash,
    machine: Machine,
}

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (counts, steps) = run.size(([20_000, 100], 100), ([200, 100], 2));
    let title =
        format!("A linked folder of {} notes against one of {}, medians", counts[0], counts[1]);
    let mut table = Table::of_ratios(title, ["Large folder", "Small folder"]);
    let mut desks = [Desk::new(run, counts[0])?, Desk::new(run, counts[1])?];
    let mut edits = 0;
    for remote in ["", ", with `dir:`"] {
        if !remote.is_empty() {
            desks.iter().try_for_each(|desk| desk.machine.connect().map(drop))?;
        }
        for way in ["HTTP", "`stash mcp`"] {
            let client = |desk: &Desk| -> Result<Box<dyn Client>> {
                let mut command = desk.machine.command(["mcp"]);
                command.envs([ON_CALL]);
                Ok(match way {
                    "HTTP" => Box::new(desk.daemon.connect()?),
                    _ => Box::new(Server::start(command)?),
                })
            };
            let mut callers = [(client(&desks[0])?, &desks[0]), (client(&desks[1])?, &desks[1])];
            for (work, call) in CALLS {
                let times = in_turns(&mut callers, steps, |(client, desk), step| {
                    call(client.as_mut(), desk, step, edits)
                })?;
                table.compare(&format!("{work}, {way}{remote}"), [times[0], times[1]], Some(1.5));
            }
            edits += 1;
        }
        for (work, change) in CHANGES {
            let times = in_turns(&mut desks, steps.div_ceil(5), |desk, step| {
                change(desk, step, &format!("{work}{remote}: {step}\n"))
            })?;
            table.compare(&format!("{work}{remote}"), [times[0], times[1]], Some(1.5));
        }
    }
    drop(desks);
    watches(run, &mut table)?;
    rest(run, &mut table).map(|()| table)
}

/// Does one numbered step, among notes that have each been edited so many times.
type Call = fn(&mut dyn Client, &Desk, usize, usize) -> Result<()>;

const CALLS: [(&str, Call); 9] = [
    ("Read", |client, desk, step, _| desk.check(&path(step), &client.read(&path(step))?)),
    ("Append", |client, desk, step, _| {
        client.write(&path(step), "append", "More.\n")?;
        ensure!(desk.on_disk(&path(step))?.ends_with("More.\n"), "an append is not on disk");
        Ok(())
    }),
    ("Edit", |client, desk, step, edits| {
        client.revise(step, edits)?;
        ensure!(desk.on_disk(&path(step))?.contains(&status(edits + 1)), "an edit is not on disk");
        Ok(())
    }),
    ("Create", |client, desk, step, _| {
        client.write(&format!("new/{step}.md"), "content", &note(step, SIZE))?;
        desk.check(&format!("new/{step}.md"), &note(step, SIZE))
    }),
    ("Move", |client, desk, step, _| {
        let [from, to] = ["new", "moved"].map(|it| format!("notes:{it}/{step}.md"));
        client.call("stash_move", json!({ "from": from, "to": to }))?;
        desk.check(&format!("moved/{step}.md"), &note(step, SIZE))
    }),
    ("Delete", |client, desk, step, _| {
        client.call("stash_delete", json!({ "path": format!("notes:moved/{step}.md") }))?;
        ensure!(desk.on_disk(&format!("moved/{step}.md")).is_err(), "a deleted file is on disk");
        Ok(())
    }),
    ("List", |client, _, _, _| {
        let listing = client.call("stash_list", json!({ "path": "notes:topic-0" }))?;
        ensure!(listing.to_string().matches("note-").count() == 100, "the listing is {listing}");
        Ok(())
    }),
    ("Glob", |client, _, _, _| {
        let found =
            client.call("stash_glob", json!({ "stash": "notes", "pattern": "topic-0/*7.md" }))?;
        ensure!(found.to_string().matches("note-").count() == 10, "the glob found {found}");
        Ok(())
    }),
    ("Save, then read", |client, desk, step, _| {
        let text = desk.on_disk(&path(step))? + "Saved.\n";
        fs::write(desk.machine.files().join(path(step)), &text)?;
        ensure!(client.read(&path(step))? == text, "a call did not see a save");
        Ok(())
    }),
];

/// Makes one numbered change with a new text, and waits until the daemon has passed it on.
type Change = fn(&Desk, usize, &str) -> Result<()>;

const CHANGES: [(&str, Change); 4] = [
    ("A save, until the stash has it", |desk, step, text| {
        desk.save(&path(step), &(desk.on_disk(&path(step))? + text))
    }),
    ("A new file, until the stash has it", |desk, _, text| {
        let name: String = text.matches(char::is_alphanumeric).collect();
        desk.save(&format!("saved/{name}.md"), text)
    }),
    ("`stash write`, until the folder has it", |desk, step, text| {
        let (input, text) = (desk.machine.path("input"), desk.on_disk(&path(step))? + text);
        fs::write(&input, &text)?;
        let mut command =
            desk.machine.command(["write", "--force", &format!("notes:{}", path(step))]);
        output(command.stdin(File::open(input)?))?;
        until("a write is on disk", || desk.check(&path(step), &text).is_ok())
    }),
    ("`stash cat`", |desk, step, _| {
        desk.check(&path(step), &desk.machine.run(["cat", &format!("notes:{}", path(step))])?)
    }),
];

impl Desk {
    fn new(run: &Run, count: usize) -> Result<Self> {
        let machine = Machine::with_notes(run, count, SIZE)?;
        output(machine.command(["link", "notes"]).arg(machine.files()))?;
        let stash = machine.home()?.stash(&"notes".parse()?)?;
        let desk = Self { daemon: Daemon::start_with(&machine, &[ON_CALL])?, stash, machine };
        // Once this is in, the daemon is past its first scan.
        desk.save("first.md", "First.\n").map(|()| desk)
    }

    fn on_disk(&self, path: &str) -> Result<String> {
        Ok(fs::read_to_string(self.machine.files().join(path))?)
    }

    fn check(&self, path: &str, text: &str) -> Result<()> {
        ensure!(self.on_disk(path)? == text, "the folder has other text in {path}");
        Ok(())
    }

    /// Saves a file, and waits until the stash has it.
    fn save(&self, path: &str, text: &str) -> Result<()> {
        let (file, path) = (self.machine.files().join(path), path.parse()?);
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(file, text)?;
        until("a save is in", || self.stash.read(&path).is_ok_and(|it| it.text() == Some(text)))
    }
}

/// How many more watches the daemon has for a folder with an ignored `node_modules`.
fn watches(run: &Run, table: &mut Table) -> Result<()> {
    let (packages, desk) = (run.size(11_000, 20), Desk::new(run, 100)?);
    desk.save(".gitignore", "node_modules/\n")?;
    let before = desk.daemon.process.watches();
    for package in 0..packages {
        fs::create_dir_all(desk.machine.files().join(format!("node_modules/{package}")))?;
    }
    desk.save("last.md", "Last.\n")?;
    let more = desk.daemon.process.watches().zip(before).map(|(now, was)| now.saturating_sub(was));
    count_row(table, &format!("Watches for {packages} ignored directories"), more, 0);
    Ok(())
}

/// The most threads and memory that a daemon with many stashes has, from its start and through
/// several sync intervals. Half of them are linked, and half of each half have a `dir:` remote.
fn rest(run: &Run, table: &mut Table) -> Result<()> {
    let ((count, seconds), machine) = (run.size((200, 20), (4, 1)), Machine::bare(run)?);
    let (home, runtime, quiet) =
        (machine.home()?, tokio::runtime::Runtime::new()?, Progress::default());
    let mut saved = Vec::new();
    for number in 0..count {
        let (name, remote) =
            (format!("s{number}").parse()?, machine.path(&format!("remotes/{number}")));
        let key = format!("dir:{}", remote.display()).parse()?;
        let stash = match number % 4 < 2 {
            true => runtime.block_on(home.create_with_remote(&name, &key, &quiet))?,
            false => home.create(&name)?,
        };
        if number % 2 == 0 {
            let folder = machine.path(&format!("folders/{number}"));
            runtime.block_on(stash.link(&folder, &quiet))?;
            stash_benches::write_notes(&folder, 10, SIZE)?;
            saved.push(stash);
        }
    }
    let daemon = Daemon::start_with(&machine, &[("STASH_SYNC__INTERVAL_SECS", "5")])?;
    let (started, mut threads) = (Instant::now(), None);
    while started.elapsed() < Duration::from_secs(seconds) {
        threads = threads.max(daemon.process.threads());
        std::thread::sleep(Duration::from_millis(20));
    }
    for stash in saved {
        until("the notes are in", || stash.glob("**").is_ok_and(|paths| paths.len() == 10))?;
    }
    count_row(table, &format!("Most threads of a daemon with {count} stashes"), threads, 32);
    let peak: Figure = daemon.process.peak_memory();
    table.row(&[&"Its peak memory", &peak, &"", &"", &under(peak, 80.0)]);
    Ok(())
}

fn count_row(table: &mut Table, work: &str, count: Option<u64>, most: u64) {
    let shown = count.map_or("unknown".to_owned(), |count| count.to_string());
    table.row(&[&work, &shown, &"", &"", &at_most(count, most)]);
}
