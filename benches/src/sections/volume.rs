//! The memory that moving gigabytes takes, and the size of a remote that is edited without pause.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, anyhow, ensure};
use stash_benches::{note, path, status, write_notes};
use stash_engine::{Edit, MAX_FILE_SIZE, Stash, SyncOptions};
use tokio::runtime::Runtime;

use crate::Run;
use crate::machine::{Machine, bytes_under, files_under, output};
use crate::peak::Peak;
use crate::table::{Figure, Table, under};
use crate::timing::timed;

const MEMORY_TARGET: f64 = 300.0;
const REMOTE_TARGET: f64 = 15.0;

const EDITED: &str = "edited.md";

pub(super) fn measure(run: &Run) -> Result<Table> {
    let mut table = Table::new("Volume", &["Work", "Peak", "Target", "Time", "Detail"]);
    memory(run, &mut table)?;
    let (edits, many) = run.size((3000, 10_000), (10, 40));
    for (how, notes, writers, is_fresh) in [
        ("one process".to_owned(), 0, 1, false),
        ("a process for each".to_owned(), 0, 1, true),
        ("two machines in turn".to_owned(), 0, 2, false),
        (format!("among {many} files"), many, 1, false),
    ] {
        let work = format!("Remote over {edits} synced edits of 20 KB, {how}");
        let ((before, peak), time) = edit(run, edits, notes, writers, is_fresh)?;
        let (peak, before) = (Figure::Bytes(Some(peak)), Figure::Bytes(Some(before)));
        let detail = format!("{before} at the start");
        table.row(&[&work, &peak, &under(peak, REMOTE_TARGET), &time, &detail]);
    }
    attachment(run, &mut table)?;
    join_under_load(run, many, &mut table)?;
    Ok(table)
}

/// Takes files at the limit, photos and notes through an import, both remotes and an export.
fn memory(run: &Run, table: &mut Table) -> Result<()> {
    let (large, photos, notes, scale) = run.size((30, 400, 5000, 1), (1, 3, 10, 100));
    let source = Machine::bare(run)?;
    let folder = source.files();
    write_notes(&folder, notes, 4096)?;
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..large + photos {
        let (name, size) = match number < large {
            true => (format!("film-{number}.bin"), MAX_FILE_SIZE as usize),
            false => (format!("photo-{number}.jpg"), random.usize(1_000_000..5_000_000)),
        };
        fs::write(folder.join(name), noise(number, size / scale))?;
    }
    let total = Figure::Bytes(Some(bytes_under(&folder)));
    let mut row = |work: &str, machine: &Machine, arguments: &[&str]| {
        let mut command = machine.command(arguments);
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let (peak, time) = timed(|| Peak::of(&mut command))?;
        let (all, work) = (Figure::Bytes(peak.together), format!("Memory to {work}, {total}"));
        let git = peak.children.filter(|bytes| *bytes > 0).map(|bytes| {
            format!("Stash {}, git {}", Figure::Bytes(peak.own), Figure::Bytes(Some(bytes)))
        });
        let time = Figure::Time(time);
        table.row(&[&work, &all, &under(all, MEMORY_TARGET), &time, &git.unwrap_or_default()]);
        anyhow::Ok(())
    };

    source.run(["create", "notes"])?;
    row("import", &source, &["import", "notes", &folder.to_string_lossy()])?;
    for kind in ["dir", "git"] {
        let joiner = Machine::bare(run)?;
        let key = format!("{kind}:{}", source.path(kind).display());
        row(&format!("push to `{kind}:`"), &source, &["connect", "notes", &key])?;
        row(&format!("join from `{kind}:`"), &joiner, &["join", &key, "--name", "notes"])?;
        let copy = joiner.files();
        let export = ["export", "notes", &copy.to_string_lossy()];
        if kind == "dir" { row("export", &joiner, &export) } else { joiner.run(export).map(drop) }?;
        let files = files_under(&folder);
        ensure!(files_under(&copy).len() == files.len(), "the copy has other files");
        for file in files {
            let twin = copy.join(file.strip_prefix(&folder)?);
            ensure!(fs::read(&file)? == fs::read(twin)?, "{} came back changed", file.display());
        }
    }
    Ok(())
}

/// A stash with the edited file and so many notes, on a `dir:` remote with this key.
fn connected(run: &Run, notes: usize) -> Result<(Machine, String)> {
    let machine = Machine::with_notes(run, notes, 256)?;
    open(&machine)?.write(&EDITED.parse()?, &Edit::Content(text(0).into()))?;
    let key = machine.connect()?;
    Ok((machine, key))
}

fn joined(run: &Run, key: &str) -> Result<Machine> {
    let machine = Machine::bare(run)?;
    machine.run(["join", key, "--name", "notes"]).map(|_| machine)
}

fn open(machine: &Machine) -> Result<Stash> {
    Ok(machine.home()?.stash(&"notes".parse()?)?)
}

/// The edited file after so many edits, each of which writes its middle line anew.
fn text(edits: usize) -> String {
    let line = note(edits + 1, 200).replace('\n', " ");
    note(0, 20_000).replace(&status(0), &format!("{} {line}", status(edits)))
}

fn write_and_sync(runtime: &Runtime, stash: &Stash, path: &str, content: Vec<u8>) -> Result<()> {
    stash.write(&path.parse()?, &Edit::Content(content))?;
    Ok(runtime.block_on(stash.sync(&SyncOptions::default())).map(drop)?)
}

/// The remote's size before the edits and at its largest, and the time that they took.
fn edit(
    run: &Run,
    edits: usize,
    notes: usize,
    writers: usize,
    is_fresh: bool,
) -> Result<((u64, u64), Figure)> {
    let (runtime, (first, key)) = (Runtime::new()?, connected(run, notes)?);
    let (remote, second) = (first.path("remote"), joined(run, &key)?);
    let stashes = [open(&first)?, open(&second)?];
    let before = bytes_under(&remote);
    let (mut peak, mut time) = (before, std::time::Duration::ZERO);
    for number in 1..=edits {
        let stash = &stashes[number % writers];
        let step = || {
            if is_fresh {
                fs::write(first.path("input"), text(number))?;
                let mut write = first.command(["write", "--force", &format!("notes:{EDITED}")]);
                output(write.stdin(fs::File::open(first.path("input"))?))?;
                return first.run(["sync"]).map(drop);
            }
            if writers > 1 {
                runtime.block_on(stash.sync(&SyncOptions::default()))?;
            }
            write_and_sync(&runtime, stash, EDITED, text(number).into())
        };
        time += timed(step)?.1;
        // Measuring a large remote takes longer than an edit.
        if number % (1 + notes / 2500) == 0 {
            peak = peak.max(bytes_under(&remote));
        }
    }
    let found = joined(run, &key)?.run(["cat", &format!("notes:{EDITED}")])?;
    ensure!(found == text(edits), "the remote lacks the last edit");
    Ok(((before, peak), Figure::Time(time)))
}

fn attachment(run: &Run, table: &mut Table) -> Result<()> {
    let (times, size) = run.size((30, 5_000_000), (3, 50_000));
    let (runtime, (machine, key)) = (Runtime::new()?, connected(run, 0)?);
    let (stash, remote, mut peak) = (open(&machine)?, machine.path("remote"), 0);
    let ((), time) = timed(|| {
        (1..=times).try_for_each(|number| {
            write_and_sync(&runtime, &stash, "slides.pdf", noise(number, size))?;
            peak = peak.max(bytes_under(&remote));
            Ok(())
        })
    })?;
    let found = open(&joined(run, &key)?)?.read(&"slides.pdf".parse()?)?.content;
    ensure!(found == noise(times, size), "the remote lacks the last attachment");
    let [size, peak, end] =
        [size as u64, peak, bytes_under(&remote)].map(|it| Figure::Bytes(Some(it)));
    let work = format!("Remote over {times} replacements of {size}");
    table.row(&[&work, &peak, &"", &Figure::Time(time), &format!("{end} at the end")]);
    Ok(())
}

/// Joins, and then pushes, while another machine pushes edits of a large document without pause.
fn join_under_load(run: &Run, notes: usize, table: &mut Table) -> Result<()> {
    let (runtime, (busy, key)) = (Runtime::new()?, connected(run, notes)?);
    let (stash, is_over, pushes) = (open(&busy)?, AtomicBool::new(false), AtomicUsize::new(0));
    let long = note(0, run.size(400_000, 1000));
    let mut row = |work: String, step: &mut dyn FnMut() -> Result<()>| {
        let (before, ((), time)) = (pushes.load(Relaxed), timed(step)?);
        let rate = (pushes.load(Relaxed) - before) as f64 / time.as_secs_f64();
        table.row(&[&work, &"", &"", &Figure::Time(time), &format!("{rate:.0} pushes a second")]);
        anyhow::Ok(())
    };
    let late = Machine::bare(run)?;
    write_and_sync(&runtime, &stash, "long.md", long.into())?;
    std::thread::scope(|scope| {
        let flood = scope.spawn(|| {
            while !is_over.load(Relaxed) {
                let line = status(pushes.fetch_add(1, Relaxed)) + "\n";
                stash.write(&"long.md".parse()?, &Edit::Append(line.into()))?;
                runtime.block_on(stash.sync(&SyncOptions::default()))?;
            }
            anyhow::Ok(())
        });
        let join = &mut || late.run(["join", &key, "--name", "notes"]).map(drop);
        let push = &mut || write_and_sync(&runtime, &open(&late)?, "late.bin", noise(0, 3_000_000));
        let result = row(format!("Join {notes} files while another machine pushes"), join)
            .and_then(|()| row("Push 3 MB meanwhile".to_owned(), push));
        is_over.store(true, Relaxed);
        result.and(flood.join().map_err(|_| anyhow!("the busy machine panicked"))?)
    })?;
    let last = late.run(["cat", &format!("notes:{}", path(notes - 1))])?;
    ensure!(last == note(notes - 1, 256), "the join lacks a note");
    runtime.block_on(stash.sync(&SyncOptions::default()))?;
    ensure!(stash.read(&"late.bin".parse()?)?.content == noise(0, 3_000_000), "the push is lost");
    Ok(())
}

fn noise(seed: usize, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}
