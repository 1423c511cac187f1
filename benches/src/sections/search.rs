//! Search: its speed beside grep, its cost to a write, and how much of a public set it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stash_benches::{note, path, tag};
use stash_engine::{Edit, Home, HomeOptions, Question};

use crate::Run;
use crate::machine::{Machine, scratch};
use crate::stdio::Client;
use crate::table::Table;
use crate::timing::{in_turns, timed};

const SIZE: usize = 2048;

pub(super) fn measure(run: &Run) -> Result<Table> {
    let (count, steps) = run.size((10_000, 40), (20, 2));
    let [searched, untouched] = [(); 2].map(|()| Machine::with_notes(run, count, SIZE));
    let (searched, untouched) = (searched?, untouched?);
    let title = format!("Search in {count} notes of 2 KB, medians");
    let mut table = Table::of_ratios(title, ["Search", "Without it"]);

    let ask = |command: &mut &str, step: usize| {
        // Some of the note's own words, which many others have too.
        let words =
            note(step, SIZE).split_whitespace().skip(3).take(8).collect::<Vec<_>>().join(" ");
        let query =
            if *command == "search" { format!("{words} {}?", tag(step)) } else { tag(step) };
        ensure!(
            searched.run([command, "notes", &query])?.starts_with(&path(step)),
            "{command} found another note"
        );
        Ok(())
    };
    let ((), first) = timed(|| ask(&mut "search", 0))?;
    let times = in_turns(&mut ["search", "grep"], steps, ask)?;
    table.compare(
        "`stash search` for a question, against `stash grep` for a word",
        [times[0], times[1]],
        Some(1.0),
    );
    table.compare("The first search, which indexes every note", [first, times[1]], None);

    let mut servers = [searched.server()?, untouched.server()?];
    let times = in_turns(&mut servers, count.min(500), |server, step| server.revise(step, 0))?;
    table.compare(
        "An edit, against one in a stash that was never searched",
        [times[0], times[1]],
        Some(1.1),
    );
    let found = servers[0].call(
        "stash_search",
        json!({ "stash": "notes", "query": format!("{} revision 1", tag(1)) }),
    )?;
    ensure!(found["results"][0]["path"] == path(1), "a search missed an edit");

    if let Some(folder) = &run.locomo {
        let (recall, questions) = recall(folder)?;
        let target = if recall < 0.88 { "0.88, **missed**" } else { "0.88" };
        table.row(&[
            &format!("LoCoMo recall@5, {questions} questions"),
            &format!("{recall:.3}"),
            &"",
            &"",
            &target,
        ]);
    }
    Ok(table)
}

/// The mean share of a question's sessions that its first five passages are from, and the count of
/// questions. Each conversation is a stash, and each session a note.
fn recall(folder: &Path) -> Result<(f64, usize)> {
    let mut shares = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let conversation: BTreeMap<String, Value> =
            serde_json::from_slice(&fs::read(entry?.path())?)?;
        let scratch = scratch()?;
        let stash = Home::open(&scratch, HomeOptions::default())?.create(&"notes".parse()?)?;
        for (key, turns) in &conversation {
            let Some(date) = conversation.get(&format!("{key}_date_time")).and_then(Value::as_str)
            else {
                continue;
            };
            let line = |turn: &Value| {
                let said = turn["clean_text"].as_str().or(turn["text"].as_str())?;
                Some(format!("{}: {said}\n", turn["speaker"].as_str()?))
            };
            let lines: String = turns.as_array().into_iter().flatten().filter_map(line).collect();
            stash.write(
                &format!("{key}.md").parse()?,
                &Edit::Content(format!("# {date}\n{lines}").into()),
            )?;
        }
        for asked in
            conversation.get("qa").and_then(Value::as_array).context("a file has no questions")?
        {
            let evidence = asked["evidence"].to_string();
            let sessions =
                evidence.split('D').filter_map(|it| it.split_once(':')?.0.parse::<u32>().ok());
            let wanted = BTreeSet::from_iter(sessions.map(|number| format!("session_{number}.md")));
            let mut question = Question::new(asked["question"].as_str().unwrap_or_default());
            question.limit = 5;
            let found =
                BTreeSet::from_iter(stash.search(&question)?.iter().map(|it| it.path.to_string()));
            shares.extend(
                (!wanted.is_empty()).then(|| (&wanted & &found).len() as f64 / wanted.len() as f64),
            );
        }
    }
    ensure!(!shares.is_empty(), "{} has no questions", folder.display());
    Ok((shares.iter().sum::<f64>() / shares.len() as f64, shares.len()))
}
