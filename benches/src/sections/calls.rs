//! One client on stdio, with Stash and with the official filesystem server on the same notes.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use stash_benches::{note, path, status, tag};

use crate::Run;
use crate::machine::Machine;
use crate::stdio::{Client, Server};
use crate::table::Table;
use crate::timing::in_turns;

const SIZE: usize = 2048;
const PEER: &str = "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";

/// How many files are edited again and again.
const BUSY: usize = 10;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (count, few) = run.size((500, 30), (20, 2));
    let machine = Machine::with_notes(run, count, SIZE)?;
    let mut pair = [Contender::stash(&machine)?, Contender::peer(&machine)?];
    let notes: Vec<String> = (0..2 * count).map(|number| note(number, SIZE)).collect();
    let read = |it: &mut Contender, step: usize| {
        ensure!(it.read(step % count)? == notes[step % count], "a read gave other text");
        Ok(())
    };
    // Node compiles what runs often.
    in_turns(&mut pair, 2 * count, read)?;

    let title = format!("One client on stdio, {count} notes of 2 KB, medians");
    let mut table = Table::of_ratios(title, ["Stash", "Filesystem server"]);
    let mut row = |work, target, steps, step: &dyn Fn(&mut Contender, usize) -> Result<()>| {
        in_turns(&mut pair, steps, step).map(|it| table.compare(work, [it[0], it[1]], Some(target)))
    };
    row("Read", 0.7, 2 * count, &read)?;
    row("Glob", 0.1, few, &|it, _| {
        ensure!(it.glob("**/note-*7.md")? == count / 10, "a glob found other files");
        Ok(())
    })?;
    row("Grep, against reading every file", 0.1, few, &|it, step| {
        ensure!(it.grep(&tag(step), count)? == 1, "a grep found other lines");
        Ok(())
    })?;
    row("First edit of a file", 1.0, count, &|it, step| it.revise(step, 0))?;
    row("Later edit of a file", 1.0, count, &|it, step| {
        it.revise(count - 1 - step % BUSY, 1 + step / BUSY)
    })?;
    row("Create", 2.0, count, &|it, step| it.create(count + step, &notes[count + step]))?;

    let memory = pair.each_ref().map(|it| it.server.process.resident_memory());
    machine.forget_index()?;
    for contender in &mut pair {
        for (number, note) in notes.iter().enumerate() {
            let is_busy = (count - BUSY..count).contains(&number);
            let edits = usize::from(number < count) + usize::from(is_busy) * count / BUSY;
            let expected = note.replace(&status(0), &status(edits));
            ensure!(contender.read(number)? == expected, "a write to {} is lost", path(number));
        }
    }
    let mut started = Vec::new();
    let mut starters = [Contender::stash, Contender::peer];
    let starts = in_turns(&mut starters, few.min(10), |start, _| {
        start(&machine).map(|contender| started.push(contender))
    })?;
    table.compare("Start to first reply", [starts[0], starts[1]], Some(0.1));
    table.compare("Resident memory after all that", memory, Some(0.3));
    Ok(table)
}

struct Contender {
    server: Server,
    /// The folder that it serves, if it is the filesystem server.
    root: Option<PathBuf>,
}

impl Contender {
    fn stash(machine: &Machine) -> Result<Self> {
        Ok(Self { server: machine.server()?, root: None })
    }

    fn peer(machine: &Machine) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(PEER);
        ensure!(script.exists(), "the filesystem server is not installed; run `npm ci` in benches");
        let mut command = Command::new("node");
        command.arg(script).arg(machine.files());
        Ok(Self { server: Server::start(command)?, root: Some(machine.files()) })
    }

    fn read(&mut self, note: usize) -> Result<String> {
        let Some(root) = &self.root else { return self.server.read(&path(note)) };
        self.server.content("read_text_file", json!({ "path": root.join(path(note)) }))
    }

    fn revise(&mut self, note: usize, edits: usize) -> Result<()> {
        let Some(root) = &self.root else { return self.server.revise(note, edits) };
        let edits = json!([{ "oldText": status(edits), "newText": status(edits + 1) }]);
        let arguments = json!({ "path": root.join(path(note)), "edits": edits });
        self.server.call("edit_file", arguments).map(drop)
    }

    fn create(&mut self, note: usize, text: &str) -> Result<()> {
        let Some(root) = &self.root else { return self.server.write(&path(note), "content", text) };
        let file = root.join(path(note));
        if note.is_multiple_of(100) {
            self.server.call("create_directory", json!({ "path": file.parent() }))?;
        }
        self.server.call("write_file", json!({ "path": file, "content": text })).map(drop)
    }

    /// How many files match.
    fn glob(&mut self, pattern: &str) -> Result<usize> {
        let Some(root) = &self.root else {
            let found =
                self.server.call("stash_glob", json!({ "stash": "notes", "pattern": pattern }))?;
            return Ok(found["files"].as_array().map_or(0, Vec::len));
        };
        let found =
            self.server.content("search_files", json!({ "path": root, "pattern": pattern }))?;
        Ok(found.lines().count())
    }

    /// How often a word is in the first `count` notes. The filesystem server cannot search text,
    /// so it sends them all, in one call.
    fn grep(&mut self, word: &str, count: usize) -> Result<usize> {
        let Some(root) = &self.root else {
            let found =
                self.server.call("stash_grep", json!({ "stash": "notes", "pattern": word }))?;
            return Ok(found["matches"].as_array().map_or(0, Vec::len));
        };
        let paths: Vec<PathBuf> = (0..count).map(|note| root.join(path(note))).collect();
        let texts = self.server.content("read_multiple_files", json!({ "paths": paths }))?;
        Ok(texts.matches(word).count())
    }
}
