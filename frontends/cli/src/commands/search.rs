//! `glob`, `search` and `grep`.

use std::collections::BTreeMap;

use clap::Args;
use serde_json::{Value, json};
use stash_engine::{Home, Match, Passage, Question, Search};

use super::{Format, stash};
use crate::failure::{Failure, Result};
use crate::terminal::{PLAIN, Terminal};

#[derive(Args)]
pub(super) struct Glob {
    /// The stash to search
    stash: String,
    /// Such as '**/*.md'; * stops at a slash, and {a,b} is either
    pattern: String,
    #[command(flatten)]
    format: Format,
}

impl Glob {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let files = stash(home, &self.stash)?.glob(&self.pattern)?;
        if self.format.json {
            out.json(&json!({ "files": files }));
        } else {
            files.iter().for_each(|path| out.line(path));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Ask {
    /// The stash to search
    stash: String,
    /// A plain question, or some words
    #[arg(required = true)]
    query: Vec<String>,
    /// Search only the files that match this glob
    #[arg(long, short)]
    glob: Option<String>,
    /// The most passages to print, up to 50
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

impl Ask {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let mut question = Question::new(self.query.join(" "));
        (question.glob, question.limit) = (self.glob, self.limit);
        let results = stash(home, &self.stash)?.search(&question)?;
        if self.format.json {
            out.json(&json!({ "results": results }));
        } else {
            results.iter().for_each(|passage| print_passage(passage, out));
        }
        Failure::unless(!results.is_empty())
    }
}

fn print_passage(Passage { path, line, heading, text, .. }: &Passage, out: &mut Terminal) {
    out.span(&PLAIN.magenta(), path).span(&PLAIN, ':').span(&PLAIN.green(), line);
    out.line(heading.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .for_each(|line| out.line(format_args!("  {line}")));
}

#[derive(Args)]
pub(super) struct Grep {
    /// The stash to search
    stash: String,
    /// A regular expression, tried on each line
    pattern: String,
    /// Search only the files that match this glob
    #[arg(long, short)]
    glob: Option<String>,
    /// Match letters in either case
    #[arg(long, short)]
    ignore_case: bool,
    /// Also print this many lines around each match
    #[arg(long, short = 'C', value_name = "N", default_value_t = 0)]
    context: usize,
    #[command(flatten)]
    format: Format,
}

impl Grep {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let mut search = Search::new(self.pattern);
        search.glob = self.glob;
        search.ignore_case = self.ignore_case;
        search.context = self.context;
        let matches = stash(home, &self.stash)?.grep(&search)?;
        if self.format.json {
            out.json(&json!({ "matches": matches.iter().map(match_json).collect::<Vec<_>>() }));
        } else {
            print(&matches, self.context > 0, out);
        }
        Failure::unless(!matches.is_empty())
    }
}

fn match_json(Match { path, line, text, before, after, .. }: &Match) -> Value {
    json!({ "path": path, "line": line, "text": text, "before": before, "after": after })
}

/// As grep does: `:` marks a match, `-` its context, and `--` a gap between groups.
fn print(matches: &[Match], mark_gaps: bool, out: &mut Terminal) {
    let mut lines = BTreeMap::new();
    for Match { path, line, text, before, after, .. } in matches {
        let around = (line - before.len()..).zip(before).chain((line + 1..).zip(after));
        for (number, text) in around {
            lines.entry((path, number)).or_insert(('-', text));
        }
        lines.insert((path, *line), (':', text));
    }
    let mut next = None;
    for ((path, number), (mark, text)) in lines {
        if mark_gaps && next.is_some_and(|next| next != (path, number)) {
            out.line("--");
        }
        next = Some((path, number + 1));
        out.span(&PLAIN.magenta(), path).span(&PLAIN, mark);
        out.span(&PLAIN.green(), number).span(&PLAIN, mark).line(text);
    }
}
