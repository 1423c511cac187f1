//! `log` and `diff`.

use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};
use stash_daemon::Delegate;
use stash_engine::{
    Change, FileDiff, History, HistoryQuery, Home, Session, SessionOptions, Stash, StashName,
    Version,
};

use super::{Format, file, optional, place, time};
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::wording::{json_time, local_time};
use crate::terminal::{PLAIN, Terminal};

#[derive(Args)]
pub(super) struct Log {
    /// A file, present or deleted, or a directory; STASH: is the whole stash
    addr: String,
    /// Show only the newest N changes
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Show only this author's changes; a client's name alone will do, as in claude-code
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Show only the changes since then, such as 10m, yesterday or 2026-12-29 14:00
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Show the oldest first, and go on showing changes from any machine until Ctrl-C
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

impl Log {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = place(home, &self.addr)?;
        let mut query = HistoryQuery::default();
        (query.path, query.limit, query.author) = (path, self.limit, self.author.clone());
        query.not_before = self.since.as_deref().map(time).transpose()?;
        if self.follow {
            return block_on(self.follow(home, stash.name(), query, out));
        }
        let changes = stash.history(&query)?.changes;
        if self.format.json {
            out.json(&json!({ "changes": changes.iter().map(change_json).collect::<Vec<_>>() }));
        } else {
            out.table(changes.iter().map(change_row));
        }
        Ok(())
    }

    /// It syncs the stash meanwhile, so it needs no daemon.
    async fn follow(
        &self,
        home: &Home,
        name: &StashName,
        mut query: HistoryQuery,
        out: &mut Terminal,
    ) -> Result {
        let mut options = SessionOptions::default();
        options.stashes = Some([name.clone()].into());
        let session =
            Session::new(home.clone(), options).with_mirror_delegate(Delegate(home.clone()));
        let stop = stash_mcp::termination().map_err(Failure::new)?;
        query.may_be_absent = true;
        let print = async {
            while !out.is_closed() {
                let (asked, is_first) = (query.clone(), query.since.is_none());
                let look = move |stash: &Stash| stash.history(&asked);
                let is_ready = |it: &History| is_first || !it.changes.is_empty();
                let reply = session.query_until(name, Duration::MAX, look, is_ready).await?;
                if let Some(error) = reply.sync_error.filter(|_| is_first) {
                    out.warn(error);
                }
                let changes = reply.value.changes.iter().rev();
                match self.format.json {
                    true => changes.for_each(|change| out.json_line(&change_json(change))),
                    false => out.table(changes.map(change_row)),
                }
                out.flush();
                (query.since, query.limit) = (Some(reply.value.cursor), None);
            }
            Ok(())
        };
        tokio::select! {
            () = stop => Ok(()),
            () = session.keep_synced() => Ok(()),
            ended = print => ended,
        }
    }
}

fn change_json(change: &Change) -> Value {
    json!({
        "path": change.path,
        "from": change.from,
        "kind": change.kind,
        "author": change.author,
        "time": json_time(change.time),
        "version": change.version.as_ref().map(Version::to_string),
    })
}

fn change_row(Change { path, from, kind, author, time, version, .. }: &Change) -> [String; 5] {
    [
        local_time(*time),
        author_or_unknown(author).to_owned(),
        kind.as_str().to_owned(),
        version.as_ref().map(Version::to_string).unwrap_or_default(),
        // Last, or every row would be as wide as the longest path.
        from.as_ref().map_or_else(|| path.to_string(), |from| format!("{from} -> {path}")),
    ]
}

pub(super) fn author_or_unknown(author: &str) -> &str {
    if author.is_empty() { "unknown" } else { author }
}

#[derive(Args)]
pub(super) struct Diff {
    /// The file, as STASH:PATH; with --since, also a directory or STASH:
    addr: String,
    /// The older version [default: --to without its latest edit]
    #[arg(long, value_name = "V")]
    from: Option<String>,
    /// The newer version [default: the latest]
    #[arg(long, value_name = "V")]
    to: Option<String>,
    /// Show all that has changed since then, such as 10m, yesterday or 2026-12-29 14:00
    #[arg(long, value_name = "TIME", conflicts_with_all = ["from", "to"])]
    since: Option<String>,
}

impl Diff {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        if let Some(since) = &self.since {
            let (stash, path) = place(home, &self.addr)?;
            for FileDiff { from, to, hunks, .. } in stash.diff_since(path.as_ref(), time(since)?)? {
                let [old, new] = [("a", &from), ("b", &to)].map(|(side, path)| {
                    path.as_ref().map_or("/dev/null".to_owned(), |path| format!("{side}/{path}"))
                });
                match hunks {
                    Some(hunks) => print_diff([&old, &new], &hunks, out),
                    None => out.line(format_args!(
                        "{old} and {new} differ, and one is not text or not on this machine"
                    )),
                }
            }
            return Ok(());
        }
        let (stash, path) = file(home, &self.addr)?;
        let (from, to) = (optional(self.from.as_deref())?, optional(self.to.as_deref())?);
        let diff = stash.diff(&path, from.as_ref(), to.as_ref())?;
        match diff.hunks.as_deref() {
            None => out.line(format_args!("The versions of {path} differ, and one is not text")),
            Some("") => {}
            Some(hunks) => {
                let old = diff.from.map_or("/dev/null".to_owned(), |it| format!("a/{path}\t{it}"));
                print_diff([&old, &format!("b/{path}\t{}", diff.to)], hunks, out);
            }
        }
        Ok(())
    }
}

fn print_diff([old, new]: [&str; 2], hunks: &str, out: &mut Terminal) {
    out.span(&PLAIN.bold(), format_args!("--- {old}")).line("");
    out.span(&PLAIN.bold(), format_args!("+++ {new}")).line("");
    hunks.split_terminator('\n').for_each(|line| print_hunk_line(line, out));
}

fn print_hunk_line(line: &str, out: &mut Terminal) {
    let style = match line.chars().next() {
        Some('+') => PLAIN.green(),
        Some('-') => PLAIN.red(),
        Some('@') => PLAIN.cyan(),
        _ => PLAIN,
    };
    // A CRLF is harmless to a terminal, and `patch` needs it.
    let (text, end) = line.strip_suffix('\r').map_or((line, "\n"), |text| (text, "\r\n"));
    out.span(&style, text).bytes(end.as_bytes());
}
