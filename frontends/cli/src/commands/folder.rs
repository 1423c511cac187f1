//! `link`, `unlink` and `allow`.

use std::fmt::Display;
use std::path::PathBuf;

use clap::Args;
use stash_engine::{Home, Link, Preview, Remedy, Skipped, StashName};

use super::{place, stash, sync};
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::remedy::explained;
use crate::terminal::Terminal;

/// The most ignored entries that are named in a line.
const MAX_NAMED: usize = 5;

#[derive(Args)]
pub(super) struct LinkFolder {
    /// The stash
    stash: String,
    /// The folder, which is created if need be. Its files are taken in, and none is deleted
    folder: PathBuf,
    /// List what would be taken in, written out and held, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl LinkFolder {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.stash)?;
        let name = stash.name();
        if self.dry_run {
            show_preview(&stash.preview_link(&self.folder)?, out);
            return Ok(());
        }
        let report = out.with_progress(format_args!("Linking {name}"), |progress| {
            block_on(async { Ok(stash.link(&self.folder, &progress).await?) })
        })?;
        let status = stash.status()?;
        let folder = status.link.as_ref().map_or(&self.folder, |link| &link.folder).display();
        out.line(format_args!("Linked {name} to {folder}: {}", sync::summary(&report, "")));
        if let Some(ignored) = status.link.as_ref().and_then(ignored) {
            out.note(format_args!("Ignored: {ignored}"));
        }
        for Skipped { path, reason, .. } in
            status.link.iter().flat_map(|link| &link.skipped).filter(|it| it.held)
        {
            out.note(held(format_args!("Held {path}: {reason}"), name, path));
        }
        sync::point_out_trouble(&stash, out)?;
        if stash_daemon::running(home)?.is_none() {
            out.hint(format_args!(
                "`stash start` mirrors changes as they happen, and `stash sync {name}` does it once"
            ));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Unlink {
    /// The stash
    stash: String,
}

impl Unlink {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.stash)?;
        let name = stash.name();
        let unlink = |_| block_on(async { Ok(stash.unlink().await?) });
        match out.with_progress(format_args!("Unlinking {name}"), unlink)? {
            Some(folder) => {
                out.line(format_args!(
                    "Unlinked {name} from {}; both keep their files",
                    folder.display()
                ));
            }
            None => out.line(format_args!("{name} has no linked folder")),
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Allow {
    /// The file; a directory or STASH: for all that is held in it; or an ignore file, to lift the
    /// rules that were taken out of it elsewhere
    addr: String,
}

impl Allow {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = place(home, &self.addr)?;
        let name = stash.name();
        let allow = |_| block_on(async { Ok(stash.allow(path.as_ref()).await?) });
        let allowed = out.with_progress("Taking in", allow)?;
        allowed.iter().for_each(|path| out.line(format_args!("Allowed {name}:{path}")));
        let nothing = format!("Nothing is held at {}", self.addr);
        match allowed.is_empty() {
            true if path.is_some() && stash.list(path.as_ref())?.is_empty() => {
                return Err(
                    Failure::new(nothing).hint(format_args!("`stash status {name}` lists what is"))
                );
            }
            true => out.note(nothing),
            false => {}
        }
        Ok(())
    }
}

/// A cause for which a path is held, and how to take it in.
pub(super) fn held(cause: impl Display, name: &StashName, path: &str) -> String {
    explained(cause, Some(&Remedy::Allow(name.clone(), path.to_owned())))
}

/// A line for each file that a dry run would touch or leave out.
pub(super) fn show_preview(preview: &Preview, out: &mut Terminal) {
    let moved = [("take in", &preview.taken_in), ("write out", &preview.written_out)];
    let moved = moved.into_iter().flat_map(|(verb, paths)| {
        paths.iter().map(move |path| [verb.to_owned(), path.to_string()])
    });
    let left = preview.skipped.iter().map(|it| {
        let verb = if it.held {
            "hold"
        } else if it.ignored {
            "ignore"
        } else {
            "skip"
        };
        [verb.to_owned(), format!("{} ({})", it.path, it.reason)]
    });
    out.table(moved.chain(left));
    out.note("This was a dry run, and nothing was changed");
}

/// One line on what the ignore rules leave out, if anything.
pub(super) fn ignored(link: &Link) -> Option<String> {
    let mut paths = link.skipped.iter().filter(|it| it.ignored).map(|it| it.path.as_str());
    let named: Vec<_> = paths.by_ref().take(MAX_NAMED).collect();
    let others = match paths.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let remedy = "by ignore rules; a line `!NAME` in .stashignore takes one in";
    (!named.is_empty()).then(|| format!("{}{others} ({remedy})", named.join(", ")))
}
