//! `restore` and `undo`.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::Args;
use stash_engine::{Caller, ChangeKind, HistoryQuery, Home, Revert, RevertedFile, Stash};

use super::history::author_or_unknown;
use super::{Consent, file, optional, place, stash, time};
use crate::failure::{Failure, Result, quoted};
use crate::terminal::wording::{count, json_time, local_time};
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Restore {
    /// The file, as STASH:PATH; with --at, also a directory or STASH:
    addr: String,
    /// The version to go back to, from `stash log` [default: the file as it was deleted]
    #[arg(long, value_name = "V")]
    version: Option<String>,
    /// The time to go back to, such as 10m, 2 hours ago, yesterday or 2026-12-29 14:00
    #[arg(long, value_name = "TIME", conflicts_with = "version")]
    at: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Restore {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        if let Some(at) = self.at.as_deref().map(time).transpose()? {
            let (stash, path) = place(home, &self.addr)?;
            let (what, goal) = (Revert::To(path, at), format!("to {}", local_time(at)));
            return revert(&stash, &what, &goal, &self.consent, out).map(drop);
        }
        if self.consent.dry_run {
            return Err(Failure::usage("--dry-run needs --at"));
        }
        let (stash, path) = file(home, &self.addr)?;
        let version = optional(self.version.as_deref())?;
        let written = Caller::lasting(stash.clone()).restore(&path, version.as_ref())?;
        out.line(format_args!("Restored {}:{}", stash.name(), written.path));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Undo {
    /// The stash
    stash: String,
    /// Whose changes, as `stash log` shows them; a client's name alone will do, as in claude-code
    #[arg(long, value_name = "NAME")]
    author: String,
    /// From when, such as 10m, 2 hours ago, yesterday or 2026-12-29 14:00
    #[arg(long, value_name = "TIME")]
    since: String,
    #[command(flatten)]
    consent: Consent,
}

impl Undo {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, since) = (stash(home, &self.stash)?, time(&self.since)?);
        let goal = format!("from the changes by {} since {}", self.author, local_time(since));
        if !revert(&stash, &Revert::Author(self.author, since), &goal, &self.consent, out)? {
            let mut query = HistoryQuery::default();
            query.not_before = Some(since);
            let changes = stash.history(&query)?.changes;
            let authors =
                BTreeSet::from_iter(changes.iter().map(|it| author_or_unknown(&it.author)));
            if !authors.is_empty() {
                let authors = Vec::from_iter(authors).join(", ");
                out.hint(format_args!("the authors since then are {authors}"));
            }
        }
        Ok(())
    }
}

/// Returns whether there was anything to take back.
fn revert(
    stash: &Stash,
    what: &Revert,
    goal: &str,
    consent: &Consent,
    out: &mut Terminal,
) -> Result<bool> {
    let (name, preview) = (stash.name(), stash.preview_revert(what)?);
    for path in &preview.elsewhere {
        out.warn(format_args!(
            "{path} was made and deleted on another machine, and only that one can bring it back"
        ));
    }
    if preview.files.is_empty() {
        out.line(format_args!("Nothing to take back {goal}"));
        return Ok(false);
    }
    let files = count(preview.files.len(), "file");
    let is_asked = !consent.yes && !consent.dry_run;
    if consent.dry_run || (is_asked && prompt::is_possible()) {
        out.table(preview.files.iter().map(row));
        out.flush();
    }
    if consent.dry_run {
        out.line(format_args!("Would take {files} back {goal}"));
        return Ok(true);
    }
    if is_asked {
        let unasked = format!("This would change {files}");
        prompt::require_consent(&format!("Take {files} back {goal}?"), &unasked)?;
    }

    let (before, done) = (finish_second(), stash.revert(what)?.files);
    if !is_asked {
        out.table(done.iter().map(row));
    }
    out.line(format_args!("Took {} back {goal}", count(done.len(), "file")));
    let conflicts = done.iter().filter(|file| file.conflict).count();
    if conflicts > 0 {
        let files = count(conflicts, "file");
        out.warn(format_args!(
            "Someone's later work is in the way in {files}; see `stash conflicts {name}`"
        ));
    }
    let scope = match what {
        Revert::To(Some(path), _) => format!("{name}:{path}"),
        _ => format!("{name}:"),
    };
    let (scope, before) = (quoted(&scope), json_time(before));
    out.hint(format_args!("`stash restore {scope} --at {before}` undoes this"));
    Ok(true)
}

/// Waits for the next second and returns the one that has ended, since history tells no finer times
/// apart.
fn finish_second() -> SystemTime {
    let now = SystemTime::now();
    let gone = now.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(gone.into()));
    now - Duration::from_nanos(gone.into())
}

fn row(RevertedFile { path, from, kind, conflict, .. }: &RevertedFile) -> [String; 2] {
    let verb = match kind {
        ChangeKind::Deleted => "delete",
        ChangeKind::Restored => "bring back",
        ChangeKind::Moved => "move",
        ChangeKind::Revived => "keep",
        _ => "edit",
    };
    let from = from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
    [verb.to_owned(), format!("{from}{path}{}", if *conflict { " (conflict)" } else { "" })]
}
