//! How soon a save is on another machine, what that moves, and a hub with many replicas.

use std::fs;
use std::path::PathBuf;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use stash_benches::note;
use stash_engine::{Edit, Stash};

use crate::Run;
use crate::http::Daemon;
use crate::hub::Hub;
use crate::machine::{Machine, output};
use crate::stdio::Client;
use crate::syncthing::Syncthing;
use crate::table::{Figure, Table, at_most, verdict};
use crate::timing::{Times, until};

const ON_CALL: (&str, &str) = ("STASH_SYNC__ON_CALL", "true");

pub(super) fn measure(run: &Run) -> Result<Table> {
    let mut table = Table::new("Live sync, on loopback", &["Work", "Result", "Target", "Detail"]);
    saves(run, &mut table)?;
    traffic(run, &mut table)?;
    for is_killed in [false, true] {
        crowd(run, is_killed, &mut table)?;
    }
    Ok(table)
}

fn joined(run: &Run, key: &str) -> Result<Machine> {
    let machine = Machine::bare(run)?;
    machine.run(["join", key, "--name", "notes"]).map(|_| machine)
}

fn open(machine: &Machine) -> Result<Stash> {
    Ok(machine.home()?.stash(&"notes".parse()?)?)
}

fn saves(run: &Run, table: &mut Table) -> Result<()> {
    let (hub, mut rows) = (Hub::start(run)?, Vec::new());
    for (remote, target) in [("hub", 150.0), ("dir", 500.0)] {
        let first = Machine::with_notes(run, 100, 2048)?;
        let key = match remote {
            "hub" => first.run(["connect", "notes", &hub.invite()?]).and_then(|_| hub.invite())?,
            _ => first.connect()?,
        };
        let machines = [first, joined(run, &key)?];
        let mut daemons = Vec::new();
        for machine in &machines {
            output(machine.command(["link", "notes"]).arg(machine.files()))?;
            daemons.push(Daemon::start(machine)?);
        }
        rows.push((remote, target, time_saves(run, &machines.each_ref().map(Machine::files))?));
    }
    let syncthing = if run.short { None } else { Syncthing::start()? };
    let peer = syncthing.map(|it| time_saves(run, &it.folders)).transpose()?;
    for (remote, target, times) in rows {
        let (median, work) =
            (times.median(), format!("A save, until it is on the other disk, through `{remote}:`"));
        let beside = peer.as_ref().map_or("Syncthing 2 was not run".to_owned(), |peer| {
            let ratio = median.div_duration_f64(peer.median());
            format!("{ratio:.2}× Syncthing's {}", Figure::Time(peer.median()))
        });
        let target = verdict(format!("{target} ms"), median.as_secs_f64() * 1000.0, target);
        let detail = format!("p90 {}; {beside}", Figure::Time(times.percentile(90)));
        table.row(&[&work, &Figure::Time(median), &target, &detail]);
    }
    Ok(())
}

/// Saves one file again and again, a little longer each time and after a rest.
fn time_saves(run: &Run, folders: &[PathBuf; 2]) -> Result<Times> {
    let ([here, there], mut text) =
        (folders.each_ref().map(|it| it.join("saved.md")), note(0, 2048));
    let mut save = || {
        text += "Another line.\n";
        fs::write(&here, &text)?;
        until("a save arrives", || fs::read_to_string(&there).is_ok_and(|it| it == text))
    };
    save()?;
    let mut times = Times::default();
    for _ in 0..run.size(40, 1) {
        sleep(Duration::from_millis(500));
        times.take(&mut save)?;
    }
    Ok(times)
}

/// What a hub's two clients move for small changes to a large stash, and when nothing changes.
fn traffic(run: &Run, table: &mut Table) -> Result<()> {
    let ((count, size, idle), hub) =
        (run.size((10_000, 500_000, 65), (20, 5000, 1)), Hub::start(run)?);
    let [(ours, sent), (theirs, received)] = [hub.invite_counted()?, hub.invite_counted()?];
    let first = Machine::with_notes(run, count, 256)?;
    let stash = open(&first)?;
    stash.write(&"long.md".parse()?, &Edit::Content(note(0, size).into()))?;
    first.run(["connect", "notes", &ours])?;
    let second = joined(run, &theirs)?;
    for (work, path, text) in [
        (format!("a line appended to {} KB", size / 1000), "long.md", "A line.\n".to_owned()),
        (format!("a new note of 1 KB among {count}"), "new.md", note(1, 1000)),
    ] {
        let path = path.parse()?;
        stash.write(&path, &Edit::Append(text.into()))?;
        let _ = (sent.take(), received.take());
        first.run(["sync"]).and_then(|_| second.run(["sync"]))?;
        ensure!(
            open(&second)?.read(&path)?.content == stash.read(&path)?.content,
            "{work} is lost"
        );
        let (up, down) = (sent.take().0, received.take().0);
        let detail = format!("{up} to push and {down} to pull, each in a new process");
        table.row(&[
            &format!("Bytes for {work}"),
            &(up + down),
            &at_most(Some(up + down), 8000),
            &detail,
        ]);
    }

    let daemon = Daemon::start_with(&second, &[ON_CALL])?;
    let mut client = daemon.connect()?;
    client.read("new.md")?;
    sleep(Duration::from_secs(1));
    received.take();
    (0..10).try_for_each(|_| client.read("new.md").map(drop))?;
    sleep(Duration::from_secs(idle));
    let ((bytes, requests), heartbeats) = (received.take(), (idle + 1).div_ceil(15));
    let work = format!("Requests of a daemon over ten reads and {idle} idle seconds");
    table.row(&[
        &work,
        &requests,
        &at_most(Some(requests), heartbeats),
        &format!("{bytes} bytes in all"),
    ]);
    Ok(())
}

/// Each writer appends to a file of its own and to one that they share, through its own daemon.
fn crowd(run: &Run, is_killed: bool, table: &mut Table) -> Result<()> {
    let ((replicas, writers, writes), mut hub) =
        (run.size((100, 10, 20), (3, 2, 2)), Hub::start(run)?);
    let first = Machine::with_notes(run, 20, 256)?;
    let paths =
        Vec::from_iter((0..writers).map(|it| format!("{it}.md")).chain(["shared.md".to_owned()]));
    for path in &paths {
        open(&first)?.write(&path.parse()?, &Edit::Content("Start.\n".into()))?;
    }
    first.run(["connect", "notes", &hub.invite()?])?;
    let machines: Vec<_> =
        (0..replicas).map(|_| joined(run, &hub.invite()?)).collect::<Result<_>>()?;
    let daemons: Vec<_> =
        machines.iter().map(|it| Daemon::start_with(it, &[ON_CALL])).collect::<Result<_>>()?;
    let stashes: Vec<_> = machines.iter().map(open).collect::<Result<_>>()?;

    let (started, pause) = (Instant::now(), Duration::from_millis(500));
    let write = |writer: usize| {
        let (mut client, mut last) = (daemons[writer].connect()?, started);
        for number in 0..writes {
            sleep(pause);
            last = Instant::now();
            let path = &paths[if number % 2 == 0 { writer } else { writers }];
            client.write(path, "append", &format!("Line {number} of {writer}.\n"))?;
        }
        anyhow::Ok(last)
    };
    let last = thread::scope(|scope| {
        let threads = Vec::from_iter((0..writers).map(|it| scope.spawn(move || write(it))));
        if is_killed {
            sleep(pause * writes / 2);
            hub.restart()?;
        }
        let ends =
            threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a writer panicked"))?);
        Ok::<_, anyhow::Error>(
            ends.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(started),
        )
    })?;

    let texts = |stash: &Stash| -> Option<Vec<Vec<u8>>> {
        paths.iter().map(|path| Some(stash.read(&path.parse().ok()?).ok()?.content)).collect()
    };
    let lines =
        |texts: &[Vec<u8>]| String::from_utf8_lossy(&texts.concat()).matches("Line ").count();
    until("the replicas are equal", || {
        let whole = texts(&stashes[0]).filter(|it| lines(it) == writers * writes as usize);
        whole.is_some() && stashes.iter().all(|stash| texts(stash) == whole)
    })?;
    let (time, all) =
        (last.elapsed(), String::from_utf8(texts(&stashes[0]).unwrap_or_default().concat())?);
    for (writer, number) in (0..writers).flat_map(|it| (0..writes).map(move |number| (it, number)))
    {
        ensure!(all.contains(&format!("Line {number} of {writer}.\n")), "a write is lost");
    }
    let how = if is_killed { ", with the hub killed midway" } else { "" };
    let work =
        format!("From the last write until {replicas} replicas are equal, {writers} writing{how}");
    let memory = hub.process().map_or(Figure::Bytes(None), |it| it.peak_memory());
    let detail = format!(
        "{} writes in {}, none lost; the hub's peak was {memory}",
        writers * writes as usize,
        Figure::Time(last - started)
    );
    table.row(&[
        &work,
        &Figure::Time(time),
        &verdict("2 s".to_owned(), time.as_secs_f64(), 2.0),
        &detail,
    ]);
    Ok(())
}
