//! `link` and `unlink`.

use std::path::PathBuf;

use clap::Args;
use stash_engine::{Home, Link};

use super::{stash, sync};
use crate::failure::Result;
use crate::process::block_on;
use crate::terminal::Terminal;

/// The most ignored entries that are named in a line.
const MAX_NAMED: usize = 5;

#[derive(Args)]
pub(super) struct LinkFolder {
    /// The stash
    stash: String,
    /// The folder, which is created if need be. Its files are taken in, and none is deleted
    folder: PathBuf,
}

impl LinkFolder {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.stash)?;
        let name = stash.name();
        let report = out.with_progress(format_args!("Linking {name}"), |progress| {
            block_on(async { Ok(stash.link(&self.folder, &progress).await?) })
        })?;
        let status = stash.status()?;
        let folder = status.link.as_ref().map_or(&self.folder, |link| &link.folder).display();
        out.line(format_args!("Linked {name} to {folder}: {}", sync::summary(&report, "")));
        if let Some(ignored) = status.link.as_ref().and_then(ignored) {
            out.note(format_args!("Ignored: {ignored}"));
        }
        sync::point_out_trouble(name, &status, out);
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
