//! Work on every file at once.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use automerge::Automerge;
use rayon::prelude::*;
use stash_benches::{note, path, tag, write_notes};

use crate::machine::{Machine, output, scratch};
use crate::table::Table;
use crate::timing::{Times, in_turns};
use crate::{Run, bare};

const SIZE: usize = 4096;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let mut table = Table::of_ratios("Notes of 4 KB, on all cores, medians", ["Stash", "Peer"]);
    import_and_join(run, &mut table)?;
    encrypted_join(run, &mut table)?;
    grep(run, &mut table)?;
    Ok(table)
}

fn import_and_join(run: &Run, table: &mut Table) -> Result<()> {
    let (count, rounds) = run.size((5_000, 3), (20, 1));
    let notes: Vec<String> = (0..count).map(|number| note(number, SIZE)).collect();
    let source = Machine::bare(run)?;
    write_notes(&source.files(), count, SIZE)?;
    // For Stash, for Automerge in memory, and for Automerge with a synced file for each document.
    let [mut imports, mut joins]: [[Times; 3]; 2] = Default::default();
    // Deleting thousands of files keeps the disk busy, so that waits until the end.
    let mut used = Vec::new();
    for _ in 0..rounds {
        let (first, second) = (Machine::bare(run)?, Machine::bare(run)?);
        let (built, copied) = (scratch()?, scratch()?);
        let build = |number: usize| Ok(bare::create(&notes[number])?.save());
        let check = |number: usize, saved: &[u8]| {
            ensure!(bare::text(&Automerge::load(saved)?)? == notes[number], "Automerge erred");
            Ok(())
        };

        first.run(["create", "notes"])?;
        imports[0].take(|| first.import(&source.files()))?;
        let saved: Vec<Vec<u8>> = imports[1].take(|| on_all_cores(count, build))?;
        imports[2].take(|| on_all_cores(count, |it| store(built.path(), it, &build(it)?)))?;

        let key = first.connect()?;
        joins[0].take(|| second.run(["join", &key, "--name", "notes"]))?;
        joins[1].take(|| on_all_cores(count, |number| check(number, &saved[number])))?;
        joins[2].take(|| {
            on_all_cores(count, |number| {
                let saved = fs::read(built.path().join(number.to_string()))?;
                check(number, &saved).and_then(|()| store(copied.path(), number, &saved))
            })
        })?;

        let joined = second.home()?.stash(&"notes".parse()?)?;
        for (number, note) in notes.iter().enumerate() {
            let file = joined.read(&path(number).parse()?)?;
            ensure!(file.text() == Some(note), "{} arrived changed", path(number));
        }
        used.push((first, second, built, copied));
    }
    for (work, [ours, in_memory, on_disk]) in [("Import", imports), ("Join from `dir:`", joins)] {
        for (place, theirs, target) in
            [("in memory", in_memory, None), ("with a synced file each", on_disk, Some(1.1))]
        {
            let work = format!("{work}, {count} notes, against Automerge {place}");
            table.compare(&work, [ours.median(), theirs.median()], target);
        }
    }
    Ok(())
}

fn encrypted_join(run: &Run, table: &mut Table) -> Result<()> {
    let (count, rounds) = run.size((5_000, 7), (20, 1));
    let source = Machine::with_notes(run, count, SIZE)?;
    let (plain, sealed) = (source.connect()?, format!("dir:{}", source.path("sealed").display()));
    let passphrase = source.path("passphrase");
    fs::write(&passphrase, "a passphrase that is long enough")?;
    let mut connect =
        source.command(["connect", "notes", &sealed, "--encrypt", "--with-passphrase"]);
    output(connect.stdin(File::open(&passphrase)?))?;

    let machine = Machine::bare(run)?;
    let times = in_turns(&mut [true, false], rounds, |is_sealed, round| {
        let (name, key) =
            (format!("{is_sealed}{round}"), if *is_sealed { &sealed } else { &plain });
        let mut join = machine.command(["join", key, "--name", &name]);
        join.args(is_sealed.then_some("--with-passphrase")).stdin(File::open(&passphrase)?);
        ensure!(output(&mut join)?.contains(&format!("{count} files")), "files are missing");
        Ok(())
    })?;
    let work = format!("Join of {count} encrypted notes, against the same in plain text");
    table.compare(&work, [times[0], times[1]], Some(1.2));
    Ok(())
}

fn on_all_cores<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    // As many threads as Stash uses, so that Automerge too has work while a file is being synced.
    let threads = 2 * std::thread::available_parallelism()?.get();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    pool.install(|| (0..count).into_par_iter().map(work).collect())
}

fn store(folder: &Path, number: usize, bytes: &[u8]) -> Result<()> {
    let mut file = File::create(folder.join(number.to_string()))?;
    Ok(file.write_all(bytes).and_then(|()| file.sync_all())?)
}

fn grep(run: &Run, table: &mut Table) -> Result<()> {
    let (count, steps) = run.size((10_000, 30), (20, 2));
    let machine = Machine::with_notes(run, count, SIZE)?;
    let exported = machine.path("exported");
    output(machine.command(["export", "notes"]).arg(&exported))?;
    let times = in_turns(&mut [true, false], steps, |is_stash, step| {
        let found = match is_stash {
            true => machine.run(["grep", "notes", &tag(step)])?,
            false => {
                output(Command::new("rg").args(["-n", &tag(step), "."]).current_dir(&exported))?
            }
        };
        ensure!(found.lines().count() == 1 && found.contains(&path(step)), "grep found {found:?}");
        Ok(())
    })?;
    let work = format!("`stash grep` of {count}, against ripgrep on the exported folder");
    table.compare(&work, [times[0], times[1]], Some(1.5));
    Ok(())
}
