//! Replaying recordings of real editing, keystroke by keystroke.

use std::fs::{self, File};
use std::io::BufReader;

use anyhow::{Context, Result, ensure};
use automerge::transaction::Transactable;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::json;
use stash_engine::{Edit, Home, HomeOptions};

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
    patches: Vec<Patch>,
    #[serde(default)]
    agent: usize,
}

/// A position, how many code points go, and what comes.
type Patch = (usize, usize, String);

pub(super) fn measure(run: &Run) -> Result<Table> {
    let title =
        "Replays, with each edit on disk before the next in Stash, and in memory in Automerge";
    let mut table = Table::of_ratios(title, ["Stash", "Automerge"]);
    for (name, trace) in traces(run)? {
        let patches: Vec<_> = trace.txns.into_iter().flat_map(|step| step.patches).collect();
        let both = [timed(|| in_stash(&patches))?, timed(|| in_automerge(&patches))?];
        let is_right = both.iter().all(|(text, _)| *text == trace.end_content);
        ensure!(is_right, "the replay of {name} ends with other text");
        table.compare(&format!("{name}: {} edits", patches.len()), both.map(|it| it.1), None);
    }
    Ok(table)
}

fn traces(run: &Run) -> Result<Vec<(String, Trace)>> {
    let Some(folder) = &run.traces else {
        let steps = json!([{ "patches": [[0, 0, "één two"], [4, 3, "TWO"], [0, 0, "zero "]] }]);
        let trace = serde_json::from_value(json!({ "txns": steps, "endContent": "zero één TWO" }))?;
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
    // Typists who work at once give positions in Automerge's raw merge, which Stash repairs.
    traces.retain(|(_, trace): &(_, Trace)| trace.txns.iter().all(|step| step.agent == 0));
    ensure!(!traces.is_empty(), "{} has no .json.gz file by one typist", folder.display());
    traces.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(traces)
}

fn in_stash(patches: &[Patch]) -> Result<String> {
    let (folder, path) = (scratch()?, "trace.md".parse()?);
    let stash = Home::open(&folder, HomeOptions::default())?.create(&"notes".parse()?)?;
    stash.write(&path, &Edit::Content(Vec::new()))?;
    for (start, removed, text) in patches {
        stash.write(
            &path,
            &Edit::Patch { start: *start, end: start + removed, text: text.clone() },
        )?;
    }
    forget_index(&folder.path().join("notes"))?;
    Ok(String::from_utf8(stash.read(&path)?.content)?)
}

fn in_automerge(patches: &[Patch]) -> Result<String> {
    let mut document = bare::create("")?;
    for (start, removed, text) in patches {
        let content = bare::content(&document)?;
        let mut transaction = document.transaction();
        transaction.splice_text(content, *start, removed.cast_signed(), text)?;
        transaction.commit();
    }
    bare::text(&document)
}
