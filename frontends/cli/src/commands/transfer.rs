//! `import` and `export`.

use std::path::{Path, PathBuf};

use clap::Args;
use stash_engine::{Home, Skipped, Transfer, TransferOptions};

use super::{folder, stash};
use crate::failure::{Failure, Result, quoted};
use crate::terminal::Terminal;
use crate::terminal::wording::count;

#[derive(Args)]
pub(super) struct Import {
    /// The stash to copy into
    stash: String,
    /// The folder to copy from
    folder: PathBuf,
    /// Also take what .gitignore, .stashignore and the built-in rules leave out, such as .env
    #[arg(long)]
    include_ignored: bool,
    /// List what would be taken in and held, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.stash)?;
        let mut options = TransferOptions::default();
        options.include_ignored = self.include_ignored;
        if self.dry_run {
            folder::show_preview(&stash.preview_import(&self.folder, &options)?, out);
            return Ok(());
        }
        let transfer = out.with_progress(stash.name(), |progress| {
            options.progress = progress;
            stash.import(&self.folder, &options)
        })?;
        let result = report("Imported", &transfer, out);
        for held in transfer.skipped.iter().filter(|skipped| skipped.held) {
            out.hint(folder::held(format_args!("{} is held", held.path), stash.name(), &held.path));
        }
        if transfer.skipped.iter().any(|skipped| skipped.ignored) {
            let arguments = arguments(&self.stash, &self.folder);
            out.hint(format_args!(
                "`stash import {arguments} --include-ignored` takes ignored files"
            ));
        }
        result
    }
}

#[derive(Args)]
pub(super) struct Export {
    /// The stash to copy from
    stash: String,
    /// The folder to copy into, which is created if need be
    folder: PathBuf,
    /// Replace files in the folder that have other content
    #[arg(long)]
    overwrite: bool,
}

impl Export {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.stash)?;
        let transfer = out.with_progress(stash.name(), |progress| {
            let mut options = TransferOptions::default();
            (options.overwrite, options.progress) = (self.overwrite, progress);
            stash.export(&self.folder, &options)
        })?;
        let result = report("Exported", &transfer, out);
        if !self.overwrite && transfer.in_the_way > 0 {
            let arguments = arguments(&self.stash, &self.folder);
            out.hint(format_args!(
                "`stash export {arguments} --overwrite` replaces existing files"
            ));
        }
        result
    }
}

/// Fails if something was left out that no rule asked to be, so that a script does not go on to
/// delete the only copy.
fn report(verb: &str, transfer: &Transfer, out: &mut Terminal) -> Result {
    let Transfer { copied, unchanged, skipped, .. } = transfer;
    for Skipped { path, reason, ignored, .. } in skipped {
        let say = if *ignored { Terminal::note } else { Terminal::warn };
        say(out, format!("Skipped {path}: {reason}"));
    }
    let copied = count(*copied, "file");
    out.line(format_args!("{verb} {copied}; {unchanged} unchanged, {} skipped", skipped.len()));
    Failure::unless(skipped.iter().all(|skipped| skipped.ignored))
}

fn arguments(stash: &str, folder: &Path) -> String {
    format!("{stash} {}", quoted(&folder.to_string_lossy()))
}
