//! `sync`.

use clap::Args;
use stash_engine::{Home, MassDeletion, StashName, Status, SyncOptions, SyncReport};

use super::selection;
use crate::failure::Result;
use crate::process::block_on;
use crate::terminal::Terminal;
use crate::terminal::wording::count;

#[derive(Args)]
pub(super) struct Sync {
    /// The stash [default: all of them]
    name: Option<String>,
    /// After a pause for many files deleted outside Stash, delete them in the stash too
    #[arg(long, conflicts_with = "restore_deletes")]
    accept_deletes: bool,
    /// After such a pause, put the files back
    #[arg(long)]
    restore_deletes: bool,
    /// Read every document at the remote again, and mend any that are damaged
    #[arg(long)]
    verify: bool,
}

impl Sync {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let names = selection(home, self.name.as_deref())?;
        if names.is_empty() {
            out.note(super::status::NO_STASHES);
        }
        out.each(names, |out, name| self.sync(home, name, out))
    }

    fn sync(&self, home: &Home, name: &StashName, out: &mut Terminal) -> Result {
        let stash = home.stash(name)?;
        if stash.key()?.is_none() && stash.linked()?.is_none() {
            out.line(format_args!("{name}: local, so there is nothing to sync"));
            return Ok(());
        }
        let mut options = SyncOptions::default();
        options.verify = self.verify;
        options.mass_deletion = match (self.accept_deletes, self.restore_deletes) {
            (true, _) => MassDeletion::Accept,
            (_, true) => MassDeletion::Restore,
            _ => MassDeletion::Pause,
        };
        let report = out.with_progress(format_args!("Syncing {name}"), |progress| {
            options.progress = progress;
            block_on(async { Ok(stash.sync(&options).await?) })
        })?;
        out.line(format_args!("{name}: {}", summary(&report, "changes to ")));
        point_out_trouble(name, &stash.status()?, out);
        Ok(())
    }
}

/// `what` goes before the first number. A sync counts deleted files too, and so speaks of changes.
pub(super) fn summary(report: &SyncReport, what: &str) -> String {
    let steps = [
        ("took in", report.taken_in),
        ("received", report.received),
        ("sent", report.sent),
        ("wrote out", report.written_out),
    ];
    let mut steps = steps.into_iter().filter(|(_, number)| *number > 0);
    let Some((verb, number)) = steps.next() else { return "up to date".to_owned() };
    let others: String = steps.map(|(verb, number)| format!(", {verb} {number}")).collect();
    format!("{verb} {what}{}{others}", count(number, "file"))
}

/// A sync can succeed and still leave something that a person should see.
pub(super) fn point_out_trouble(name: &StashName, status: &Status, out: &mut Terminal) {
    let kinds =
        [(status.conflicts, "conflict", "conflicts"), (status.problems.len(), "problem", "status")];
    for (number, noun, command) in kinds.into_iter().filter(|(number, ..)| *number > 0) {
        out.warn(format_args!("{name} has {}; see `stash {command} {name}`", count(number, noun)));
    }
}
