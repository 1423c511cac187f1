//! `ls`, `cat`, `write`, `mv` and `rm`. None of them touches the network.

use std::io::{self, IsTerminal, Read};

use clap::Args;
use serde_json::json;
use stash_engine::{
    Address, Caller, ChangeKind, Edit, Error, HistoryQuery, Home, MAX_FILE_SIZE, MoveOptions,
    Reading, Stash,
};

use super::{Format, file, optional, place, spelled};
use crate::failure::{Failure, Result, quoted};
use crate::terminal::wording::count;
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Ls {
    /// A stash or a directory in one
    addr: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Ls {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let items = match &self.addr {
            None => home.names()?.iter().map(ToString::to_string).collect(),
            Some(address) => {
                let (stash, directory) = place(home, address)?;
                match (stash.list(directory.as_ref())?, directory) {
                    (items, Some(path)) if items.is_empty() => Err(Error::FileNotFound(path))?,
                    (items, _) => items,
                }
            }
        };
        if self.format.json {
            out.json(&json!({ "items": items }));
        } else {
            items.iter().for_each(|item| out.line(item));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Cat {
    /// The file, as STASH:PATH
    addr: String,
    /// Print this version, from `stash log`
    #[arg(long, value_name = "V")]
    version: Option<String>,
}

impl Cat {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        let reading = optional(self.version.as_deref())?.map_or(Reading::Whole, Reading::At);
        let file = Caller::lasting(stash.clone()).read(&path, &reading);
        out.bytes(&file.map_err(|error| explain(error, &stash))?.content);
        Ok(())
    }
}

/// Says what a path is, if it is no file and yet is known.
fn explain(error: Error, stash: &Stash) -> Failure {
    let Error::FileNotFound(path) = &error else { return error.into() };
    let address = format!("{}:{path}", stash.name());
    let mut query = HistoryQuery::default();
    (query.path, query.limit) = (Some(path.clone()), Some(1));
    let latest = stash.history(&query).ok().and_then(|it| it.changes.into_iter().next());
    if stash.list(Some(path)).is_ok_and(|items| !items.is_empty()) {
        Failure::from(error)
            .hint(format_args!("`stash ls {}` lists this directory", quoted(&address)))
    } else if latest.is_some_and(|it| it.kind == ChangeKind::Deleted && it.path == *path) {
        Failure::from(error)
            .hint(format_args!("`stash restore {}` brings it back", quoted(&address)))
    } else {
        error.into()
    }
}

#[derive(Args)]
pub(super) struct Write {
    /// The file, as STASH:PATH
    addr: String,
    /// Add to the end of the file
    #[arg(long, short)]
    append: bool,
    /// The version that the text was made from [default: the one last printed or written here]
    #[arg(long, value_name = "V")]
    base: Option<String>,
    /// Replace whatever is there, also lines that you have not seen
    #[arg(long, conflicts_with_all = ["append", "base"])]
    force: bool,
}

impl Write {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        let base = optional(self.base.as_deref())?;
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
            let what = if self.append { "text to add to" } else { "whole text of" };
            out.note(format_args!("Type the {what} {path}, then {end} on a line of its own."));
        }
        let mut bytes = Vec::new();
        let read = io::stdin().take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes);
        if read.map_err(|error| Failure::new(error).about("Cannot read stdin"))? as u64
            > MAX_FILE_SIZE
        {
            return Err(Failure::new(format_args!(
                "{path} is too large: the input is over the limit of {} MiB; nothing was written",
                MAX_FILE_SIZE >> 20
            )));
        }
        // Ending the input at once is how a person backs out.
        if is_typed && bytes.is_empty() {
            return Err(prompt::cancelled());
        }
        let (caller, address) = (Caller::lasting(stash.clone()), quoted(&self.addr));
        let written = match (self.force, self.append) {
            (true, _) => caller.overwrite(&path, bytes),
            (_, true) => caller.write(&path, &Edit::Append(bytes), base),
            _ => caller.write(&path, &Edit::Content(bytes), base),
        };
        let written = written.map_err(|error| match error {
            Error::Outdated { .. } => Failure::from(error).hint(format_args!(
                "`stash cat {address}` reads it, and `stash write --force {address}` replaces it unread"
            )),
            other => other.into(),
        })?;
        if written.path != path {
            out.note(format_args!("The file is now {}:{}", stash.name(), written.path));
        }
        if written.merged && !self.append {
            out.note(format_args!("{path} was merged with changes that you had not seen"));
            out.hint(format_args!(
                "`stash cat {address}` shows the result, and `--force` replaces them"
            ));
        }
        if written.is_overruled {
            out.warn(format_args!("Some of your text is not in {path}, but in a conflict"));
        }
        if !written.conflicts.is_empty() {
            let (name, open) = (stash.name(), count(written.conflicts.len(), "conflict"));
            out.warn(format_args!("{path} has {open}; see `stash conflicts {name}`"));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Mv {
    /// The file or directory, as STASH:PATH
    from: String,
    /// Its new address in the same stash; one that ends in / is a directory to move it into
    to: String,
    /// Replace what is at the new address
    #[arg(long)]
    overwrite: bool,
    /// Rewrite the wikilinks and Markdown links that would break
    #[arg(long)]
    update_links: bool,
}

impl Mv {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, source) = spelled(home, &self.from)?;
        let (from, typed) = source.move_to(&self.to.parse::<Address>()?)?;
        // A move onto itself is meant to make the name a plain one.
        let to = Some(stash.spelling(&typed)?).filter(|to| *to != from).unwrap_or(typed);
        let mut how = MoveOptions::default();
        (how.overwrite, how.update_links) = (self.overwrite, self.update_links);
        let moved = match Caller::lasting(stash.clone()).relocate(&from, &to, how) {
            Err(error @ Error::FileExists(_)) => Err(Failure::from(error).hint(format_args!(
                "`stash mv --overwrite {} {}` replaces it",
                quoted(&self.from),
                quoted(&self.to)
            ))),
            other => Ok(other?),
        }?;
        if self.update_links {
            out.note(format_args!("Updated {}", count(moved.links_updated, "link")));
        }
        if moved.links_broken > 0 {
            out.warn(format_args!("The move broke {}", count(moved.links_broken, "link")));
            if !self.update_links {
                out.hint("move it back, and then move it with --update-links");
            }
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Rm {
    /// The file, as STASH:PATH
    addr: String,
    /// Delete a directory, with every file in it
    #[arg(long, short)]
    recursive: bool,
}

impl Rm {
    pub(super) fn run(self, home: &Home) -> Result {
        let (stash, address) = spelled(home, &self.addr)?;
        let removed = match (&address.path, self.recursive) {
            (Some(path), true) => stash.remove_all(path).map(drop),
            _ => address.file().and_then(|path| stash.remove(path)),
        };
        removed.map_err(|error| match error {
            Error::IsDirectory(_) => Failure::from(error)
                .hint(format_args!("`stash rm -r {}` deletes all its files", quoted(&self.addr))),
            other => other.into(),
        })
    }
}
