//! `sync`.

use clap::Args;
use stash_engine::{Home, MassDeletion, Stash, StashName, SyncOptions, SyncReport, Trouble};

use super::selection;
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::Terminal;
use crate::terminal::wording::count;

#[derive(Args)]
pub(super) struct Sync {
    /// The stash [default: all of them]
    name: Option<String>,
    /// After a pause for deleted files or another branch, make the stash follow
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
        let decision = match (self.accept_deletes, self.restore_deletes) {
            (true, _) => MassDeletion::Accept,
            (_, true) => MassDeletion::Restore,
            _ => MassDeletion::Pause,
        };
        let paused = match decision {
            MassDeletion::Pause => None,
            _ if names.len() == 1 => names.first().cloned(),
            _ => self.only_paused(home, &names)?,
        };
        out.each(names, |out, name| {
            let is_meant = paused.as_ref() == Some(name);
            self.sync(home, name, if is_meant { decision } else { MassDeletion::Pause }, out)
        })
    }

    /// The stash that a decision is for. A pause shows only in a sync, so each has one first.
    fn only_paused(&self, home: &Home, names: &[StashName]) -> Result<Option<StashName>> {
        let mut paused = Vec::new();
        for name in names {
            let Ok(stash) = home.stash(name) else { continue };
            let outcome = block_on(async { Ok(stash.sync(&SyncOptions::default()).await) })?;
            if outcome.err().and_then(|it| it.remedy()).is_some_and(|it| it.takes_decision()) {
                paused.push(name);
            }
        }
        let [first, _, ..] = paused[..] else { return Ok(paused.pop().cloned()) };
        let flag = if self.accept_deletes { "--accept-deletes" } else { "--restore-deletes" };
        let names = paused.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        Err(Failure::usage(format_args!("More than one stash is paused: {names}"))
            .hint(format_args!("name the one that you mean, as in `stash sync {first} {flag}`")))
    }

    fn sync(
        &self,
        home: &Home,
        name: &StashName,
        decision: MassDeletion,
        out: &mut Terminal,
    ) -> Result {
        let stash = home.stash(name)?;
        if stash.key()?.is_none() && stash.links()?.is_empty() {
            out.line(format_args!("{name}: local, so there is nothing to sync"));
            return Ok(());
        }
        let mut options = SyncOptions::default();
        (options.verify, options.mass_deletion) = (self.verify, decision);
        let report = out.with_progress(format_args!("Syncing {name}"), |progress| {
            options.progress = progress;
            block_on(async { Ok(stash.sync(&options).await?) })
        })?;
        out.line(format_args!("{name}: {}", summary(&report, "changes to ")));
        point_out_trouble(&stash, out)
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
pub(super) fn point_out_trouble(stash: &Stash, out: &mut Terminal) -> Result {
    let (name, Trouble { conflicts, problems, .. }) = (stash.name(), stash.trouble()?);
    let kinds = [(conflicts, "conflict", "conflicts"), (problems, "problem", "status")];
    for (number, noun, command) in kinds.into_iter().filter(|(number, ..)| *number > 0) {
        out.warn(format_args!("{name} has {}; see `stash {command} {name}`", count(number, noun)));
    }
    Ok(())
}
