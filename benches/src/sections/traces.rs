//! Replaying recordings of real editing, keystroke by keystroke.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::BufReader;
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use automerge::Automerge;
use automerge::transaction::Transactable;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::json;
use stash_engine::provider::{Objects, Registry};
use stash_engine::{Edit, FilePath, Home, HomeOptions, JoinOptions, Progress, Stash, SyncOptions};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::courier::Courier;
use crate::machine::{forget_index, scratch};
use crate::table::Table;
use crate::timing::timed;
use crate::{Run, bare};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    txns: Vec<Step>,
    end_content: String,
}

#[derive(Deserialize)]
struct Step {
    /// Each is a position, how many code points go, and what comes.
    patches: Vec<(usize, usize, String)>,
    #[serde(default)]
    agent: usize,
    /// The earlier steps whose merged state this one was typed into.
    #[serde(default)]
    parents: Vec<usize>,
}

pub(super) fn measure(run: &Run) -> Result<Table> {
    let title =
        "Replays, with each edit on disk before the next in Stash, and in memory in Automerge";
    let mut table = Table::of_ratios(title, ["Stash", "Automerge"]);
    for (name, trace) in traces(run)? {
        let (ours, theirs) = (
            timed(|| trace.replay(Stashes::new(trace.typists())?))?,
            timed(|| trace.replay(Documents::new(trace.typists())?))?,
        );
        let edits: usize = trace.txns.iter().map(|step| step.patches.len()).sum();
        let merges = trace.txns.iter().flat_map(|step| trace.foreign_parents(step)).count();
        table.compare(&format!("{name}: {edits} edits, {merges} merges"), [ours.1, theirs.1], None);
    }
    Ok(table)
}

fn traces(run: &Run) -> Result<Vec<(String, Trace)>> {
    let Some(folder) = &run.traces else {
        let steps = json!([
            { "patches": [[0, 0, "één two"]] },
            { "patches": [[4, 3, "TWO"]], "agent": 1, "parents": [0] },
            { "patches": [[0, 0, "zero "]], "parents": [0] },
            { "patches": [[12, 0, "!"]], "parents": [1, 2] },
        ]);
        let trace =
            serde_json::from_value(json!({ "txns": steps, "endContent": "zero één TWO!" }))?;
        return Ok(vec![("No --traces given, so only a sample".to_owned(), trace)]);
    };
    let mut traces = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".json.gz") {
            let json = BufReader::new(GzDecoder::new(File::open(entry.path())?));
            let trace = serde_json::from_reader(json).with_context(|| format!("in {name}"))?;
            traces.push((name.to_owned(), trace));
        }
    }
    ensure!(!traces.is_empty(), "{} has no .json.gz file", folder.display());
    traces.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(traces)
}

/// A replica for each typist.
trait Replicas {
    /// What one typist's replica held at some moment.
    type State;

    fn patch(&mut self, typist: usize, at: usize, removed: usize, text: &str) -> Result<()>;
    fn state(&mut self, typist: usize) -> Result<Self::State>;
    fn merge(&mut self, typist: usize, state: &Self::State) -> Result<()>;
    fn text(&self, typist: usize) -> Result<String>;
}

impl Trace {
    fn typists(&self) -> usize {
        self.txns.iter().map(|step| step.agent + 1).max().unwrap_or(1)
    }

    fn foreign_parents(&self, step: &Step) -> impl Iterator<Item = usize> {
        let is_foreign =
            |parent: &usize| self.txns.get(*parent).is_some_and(|it| it.agent != step.agent);
        step.parents.iter().copied().filter(is_foreign)
    }

    fn replay(&self, mut replicas: impl Replicas) -> Result<()> {
        let wanted: HashSet<usize> =
            self.txns.iter().flat_map(|it| self.foreign_parents(it)).collect();
        let mut states = HashMap::new();
        for (number, step) in self.txns.iter().enumerate() {
            for parent in self.foreign_parents(step) {
                replicas.merge(step.agent, states.get(&parent).context("a parent comes later")?)?;
            }
            for (at, removed, text) in &step.patches {
                replicas.patch(step.agent, *at, *removed, text)?;
            }
            if wanted.contains(&number) {
                states.insert(number, replicas.state(step.agent)?);
            }
        }
        let last = self.txns.last().map_or(0, |step| step.agent);
        ensure!(replicas.text(last)? == self.end_content, "the replay ends with other text");
        Ok(())
    }
}

struct Documents(Vec<Automerge>);

impl Documents {
    fn new(typists: usize) -> Result<Self> {
        let empty = bare::create("")?;
        Ok(Self((0..typists).map(|_| empty.fork()).collect()))
    }
}

impl Replicas for Documents {
    type State = Vec<u8>;

    fn patch(&mut self, typist: usize, at: usize, removed: usize, text: &str) -> Result<()> {
        let content = bare::content(&self.0[typist])?;
        let mut transaction = self.0[typist].transaction();
        transaction.splice_text(content, at, removed.cast_signed(), text)?;
        transaction.commit();
        Ok(())
    }

    fn state(&mut self, typist: usize) -> Result<Vec<u8>> {
        Ok(self.0[typist].save())
    }

    fn merge(&mut self, typist: usize, state: &Vec<u8>) -> Result<()> {
        Ok(self.0[typist].merge(&mut Automerge::load(state)?).map(drop)?)
    }

    fn text(&self, typist: usize) -> Result<String> {
        bare::text(&self.0[typist])
    }
}

struct Stashes {
    stashes: Vec<Stash>,
    path: FilePath,
    courier: Courier,
    runtime: Runtime,
    folder: TempDir,
}

impl Stashes {
    fn new(typists: usize) -> Result<Self> {
        let (courier, runtime, folder) = (Courier::default(), Runtime::new()?, scratch()?);
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(Arc::new(courier.clone()))?;
        let (home, key) = (Home::open(&folder, options)?, "courier:trace".parse()?);
        let first =
            runtime.block_on(home.create_with_remote(&"0".parse()?, &key, &Progress::default()))?;
        let path = "trace.md".parse()?;
        first.write(&path, &Edit::Content(Vec::new()))?;
        courier.bag().clear();
        let mut all = Self { stashes: vec![first], path, courier, runtime, folder };
        for typist in 1..typists {
            let state = all.state(0)?;
            *all.courier.bag() = state;
            let (name, options) = (typist.to_string().parse()?, JoinOptions::default());
            all.stashes.push(all.runtime.block_on(home.join(&name, &key, &options))?);
        }
        Ok(all)
    }

    /// Syncs with the courier, and returns what it took away.
    fn visit(&self, typist: usize, delivery: Objects) -> Result<Objects> {
        *self.courier.bag() = delivery;
        self.runtime.block_on(self.stashes[typist].sync(&SyncOptions::default()))?;
        Ok(take(&mut *self.courier.bag()))
    }
}

impl Replicas for Stashes {
    type State = Objects;

    fn patch(&mut self, typist: usize, start: usize, removed: usize, text: &str) -> Result<()> {
        let edit = Edit::Patch { start, end: start + removed, text: text.to_owned() };
        Ok(self.stashes[typist].write(&self.path, &edit).map(drop)?)
    }

    fn state(&mut self, typist: usize) -> Result<Objects> {
        self.visit(typist, Objects::new())
    }

    fn merge(&mut self, typist: usize, state: &Objects) -> Result<()> {
        self.visit(typist, state.clone()).map(drop)
    }

    fn text(&self, typist: usize) -> Result<String> {
        forget_index(&self.folder.path().join(typist.to_string()))?;
        Ok(String::from_utf8(self.stashes[typist].read(&self.path)?.content)?)
    }
}
