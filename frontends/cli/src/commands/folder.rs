//! `link`, `unlink` and `allow`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::Args;
use stash_engine::{Home, Link, Preview, Remedy, Skipped, Stash, StashName, SyncOptions};

use super::{place, sync};
use crate::failure::{Failure, Result, quoted};
use crate::process::block_on;
use crate::remedy::explained;
use crate::terminal::Terminal;

/// The most ignored entries that are named in a line.
const MAX_NAMED: usize = 5;

#[derive(Args)]
pub(super) struct LinkFolder {
    /// The stash, or one directory of it as STASH:DIR
    stash: String,
    /// The folder, which is created if need be. Its files are taken in, and none is deleted
    folder: PathBuf,
    /// List what would be taken in, written out and held, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl LinkFolder {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = at(home, &self.stash)?;
        let name = stash.name();
        if self.dry_run {
            show_preview(&stash.preview_link(&self.folder)?, out);
            return Ok(());
        }
        if let Err(failure) = link_and_sync(&stash, &self.folder, out)? {
            out.warn(format_args!("Not synced yet: {}", failure.message.unwrap_or_default()));
        }
        if stash_daemon::running(home)?.is_none() {
            out.hint(format_args!(
                "`stash start` mirrors changes as they happen, and `stash sync {name}` does it once"
            ));
        }
        Ok(())
    }
}

/// The handle for the link at an address.
fn at(home: &Home, address: &str) -> Result<Stash> {
    let (stash, directory) = match Path::new(address).is_absolute() {
        true => (super::stash(home, address)?, None),
        false => place(home, address)?,
    };
    Ok(stash.for_link_at(directory))
}

/// As it is typed after `link`.
pub(super) fn address(name: &StashName, link: &Link) -> String {
    link.directory.as_ref().map_or_else(|| name.to_string(), |it| format!("{name}:{it}"))
}

/// The inner failure is that of the sync, after which the link stands.
pub(super) fn link_and_sync(stash: &Stash, folder: &Path, out: &mut Terminal) -> Result<Result> {
    let name = stash.name();
    let (mut report, synced) = out.with_progress(format_args!("Linking {name}"), |progress| {
        block_on(async {
            let (report, mut options) =
                (stash.link(folder, &progress).await?, SyncOptions::default());
            options.progress = progress;
            Ok((
                report,
                if stash.key()?.is_some() {
                    stash.sync(&options).await.map(Some)
                } else {
                    Ok(None)
                },
            ))
        })
    })?;
    if let Ok(Some(more)) = &synced {
        (report.sent, report.received) = (more.sent, more.received);
        report.written_out += more.written_out;
    }
    if let Some(link) = stash.linked()? {
        let (address, folder) = (address(name, &link), link.folder.display());
        out.line(format_args!("Linked {address} to {folder}: {}", sync::summary(&report, "")));
        ignored(&link).inspect(|ignored| out.note(format_args!("Ignored: {ignored}")));
        let directory = link.directory.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        for Skipped { path, reason, .. } in link.skipped.iter().filter(|it| it.held) {
            out.note(held(
                format_args!("Held {path}: {reason}"),
                name,
                &format!("{directory}{path}"),
            ));
        }
    }
    sync::point_out_trouble(stash, out)?;
    Ok(synced.map(drop).map_err(Failure::from))
}

#[derive(Args)]
pub(super) struct Unlink {
    /// The stash, or STASH:DIR, as it was linked
    stash: String,
}

impl Unlink {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = at(home, &self.stash)?;
        let (name, given) = (stash.name(), self.stash.trim_end_matches([':', '/']));
        let unlink = |_| block_on(async { Ok(stash.unlink().await?) });
        match out.with_progress(format_args!("Unlinking {name}"), unlink)? {
            Some(folder) => {
                out.line(format_args!(
                    "Unlinked {given} from {}; both keep their files",
                    folder.display()
                ));
            }
            None => {
                let others = stash.links()?;
                let others =
                    Vec::from_iter(others.iter().map(|it| quoted(&address(name, it)).into_owned()));
                if !others.is_empty() {
                    return Err(Failure::new(format_args!(
                        "{given} has no linked folder of its own"
                    ))
                    .hint(format_args!("name one of these: {}", others.join(", "))));
                }
                out.line(format_args!("{given} has no linked folder"));
            }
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
