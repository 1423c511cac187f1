//! `conflicts` and `resolve`.

use clap::Args;
use serde_json::{Value, json};
use stash_engine::{Conflict, ConflictKind, ConflictSide, Home, Keep, Remedy, StashName};

use super::history::author_or_unknown;
use super::{Format, file, selection, stash};
use crate::failure::{Failure, Result};
use crate::remedy::advice;
use crate::terminal::wording::count;
use crate::terminal::{PLAIN, Terminal, prompt};

/// The most lines shown of a side that is a whole file.
const PREVIEW: usize = 10;

#[derive(Args)]
pub(super) struct Conflicts {
    /// The stash [default: all of them]
    stash: Option<String>,
    /// Stop listing this file's conflicts on this machine; without STASH, give it as STASH:PATH
    #[arg(long, value_name = "PATH", conflicts_with = "json")]
    dismiss: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Conflicts {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        if let Some(path) = &self.dismiss {
            let (stash, path) = match &self.stash {
                Some(name) => (stash(home, name)?, path.parse()?),
                None => file(home, path)?,
            };
            let dismissed = count(stash.dismiss(&path)?, "conflict");
            out.line(format_args!("Dismissed {dismissed} in {}:{path}", stash.name()));
            return Ok(());
        }
        let mut open = Vec::new();
        let result = out.each(selection(home, self.stash.as_deref())?, |_, name| {
            open.extend(home.stash(name)?.conflicts()?.into_iter().map(|it| (name.clone(), it)));
            Ok(())
        });
        if self.format.json {
            out.json(&json!({ "conflicts": open.iter().map(conflict_json).collect::<Vec<_>>() }));
        } else if !open.is_empty() {
            for (name, conflict) in &open {
                print_conflict(name, conflict, out);
                let remedy =
                    Remedy::Resolve(name.clone(), conflict.path.clone(), conflict.id.clone());
                out.line(format_args!("  {}", advice(&remedy)));
            }
            out.hint("SIDE is a side's number, or `current` for the file as it is");
        } else if result.is_ok() {
            out.note("No conflicts");
        }
        result
    }
}

#[derive(Args)]
pub(super) struct Resolve {
    /// The file, as STASH:PATH
    addr: String,
    /// The conflict, from `stash conflicts` [default: all of the file's]
    #[arg(long)]
    id: Option<String>,
    /// A side's number, or `current` for the file as it is [default: ask]
    #[arg(long, value_name = "SIDE")]
    keep: Option<String>,
}

impl Resolve {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        let (name, id) = (stash.name(), self.id.as_deref());
        let settled = match &self.keep {
            Some(keep) => stash.resolve(&path, id, keep.parse()?)?,
            None if prompt::is_possible() => {
                let mut open = stash.read(&path)?.conflicts;
                open.retain(|conflict| id.is_none_or(|id| id.eq_ignore_ascii_case(&conflict.id)));
                if open.is_empty() {
                    return Err(Failure::new(format_args!("{path} has no such conflict"))
                        .hint(format_args!("`stash conflicts {name}` lists them")));
                }
                // All are asked first, so that backing out changes nothing.
                let answers: Result<Vec<Keep>> = open.iter().map(|it| ask(name, it, out)).collect();
                let mut settled = 0;
                for (conflict, keep) in open.iter().zip(answers?) {
                    settled += stash.resolve(&conflict.path, Some(&conflict.id), keep)?;
                }
                settled
            }
            None => {
                return Err(Failure::usage("Say which side to keep").hint(format_args!(
                    "add `--keep current`, or `--keep` and a number from `stash conflicts {name}`"
                )));
            }
        };
        out.line(format_args!("Settled {} in {name}:{path}", count(settled, "conflict")));
        Ok(())
    }
}

fn ask(name: &StashName, conflict: &Conflict, out: &mut Terminal) -> Result<Keep> {
    print_conflict(name, conflict, out);
    out.flush();
    let sides =
        (1..).zip(&conflict.sides).map(|(number, side)| (number.to_string(), caption(side)));
    let options: Vec<_> =
        sides.chain([("current".to_owned(), "the file as it is".to_owned())]).collect();
    let options: Vec<_> =
        options.iter().map(|(name, what)| (name.as_str(), what.as_str())).collect();
    Ok(options[prompt::choose("Keep", &options)?].0.parse()?)
}

fn conflict_json((name, conflict): &(StashName, Conflict)) -> Value {
    let Conflict { id, path, kind, line, sides, .. } = conflict;
    json!({ "stash": name, "id": id, "path": path, "kind": kind, "line": line, "sides": sides })
}

fn print_conflict(name: &StashName, conflict: &Conflict, out: &mut Terminal) {
    let line = conflict.line.map(|line| format!(":{line}")).unwrap_or_default();
    out.span(&PLAIN.bold(), format_args!("{name}:{}{line}", conflict.path));
    out.line(format_args!(": {}", conflict.kind.cause()));
    let shown = if conflict.kind == ConflictKind::Overlap { usize::MAX } else { PREVIEW };
    for (number, side) in (1..).zip(&conflict.sides) {
        out.span(&PLAIN.cyan(), format_args!("  {number}: {}", caption(side))).line("");
        let (mark, style) = if side.current { ('+', PLAIN.green()) } else { ('-', PLAIN.red()) };
        let mut lines = side.text.lines();
        for line in lines.by_ref().take(shown) {
            out.span(&style, format_args!("    {mark} {line}")).line("");
        }
        if let more @ 1.. = lines.count() {
            out.line(format_args!("    and {} more", count(more, "line")));
        }
    }
}

fn caption(side: &ConflictSide) -> String {
    let state = match (side.text.is_empty(), side.current) {
        (true, true) => "no text, as in the file",
        (true, false) => "no text",
        (false, true) => "in the file",
        (false, false) => "not in the file",
    };
    let author = author_or_unknown(&side.author).replace(char::is_control, " ");
    format!("{author} ({state})")
}
