//! `list`, `status` and `check`. A stash that cannot be opened is reported and hides no other.

use clap::Args;
use serde_json::{Value, json};
use stash_daemon::Running;
use stash_engine::{DiskUse, Error, Home, Key, Link, Problem, Stash, StashName};

use super::{Format, folder, next, selection};
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::remedy::explained;
use crate::terminal::wording::{count, json_time, local_time, size};
use crate::terminal::{PLAIN, Terminal};

pub(super) const NO_STASHES: &str =
    "No stashes yet; `stash setup` or `stash create NAME` makes one";

/// What was learned of each stash, or why nothing was.
struct Survey<T>(Vec<(StashName, Result<T, Error>)>);

impl<T> Survey<T> {
    fn of(
        home: &Home,
        name: Option<&str>,
        mut look: impl FnMut(&Stash) -> Result<T, Error>,
    ) -> Result<Self> {
        let learn = |name| {
            let found = home.stash(&name).and_then(|stash| look(&stash));
            (name, found)
        };
        Ok(Self(selection(home, name)?.into_iter().map(learn).collect()))
    }

    /// Every object has the same fields, which are null for a stash that has an `error`.
    fn json(&self, fields: impl Fn(Option<&T>) -> Value) -> Vec<Value> {
        let describe = |(name, found): &(StashName, Result<T, Error>)| {
            let mut object = json!({ "name": name });
            if let Value::Object(fields) = fields(found.as_ref().ok()) {
                fields.into_iter().for_each(|(field, value)| object[field] = value);
            }
            object["error"] = json!(found.as_ref().err().map(Error::to_string));
            object
        };
        self.0.iter().map(describe).collect()
    }
}

#[derive(Args)]
pub(super) struct List {
    #[command(flatten)]
    format: Format,
}

impl List {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let survey = Survey::of(home, None, |stash| Ok((stash.key()?, stash.links()?)))?;
        if self.format.json {
            let stashes = survey.json(|found| {
                let place = |it: &Link| json!({ "directory": it.directory, "folder": it.folder });
                json!({
                    "key": found.map(|(key, _)| key),
                    "folder": found.and_then(|(_, links)| whole(links)).map(|it| &it.folder),
                    "links": found.map(|(_, links)| Vec::from_iter(links.iter().map(place))),
                })
            });
            out.json(&json!({ "stashes": stashes }));
        } else if survey.0.is_empty() {
            out.note(NO_STASHES);
        } else {
            out.table(survey.0.iter().map(|(name, found)| match found {
                Ok((key, links)) => [
                    name.to_string(),
                    remote(key.as_ref()).to_owned(),
                    Vec::from_iter(links.iter().map(describe_link)).join(", "),
                ],
                Err(error) => {
                    [name.to_string(), format!("(cannot be opened: {error})"), String::new()]
                }
            }));
        }
        Ok(())
    }
}

/// The link of the whole stash, if it has one.
fn whole(links: &[Link]) -> Option<&Link> {
    links.iter().find(|link| link.directory.is_none())
}

fn describe_link(Link { folder, directory, .. }: &Link) -> String {
    let directory = directory.as_ref().map(|it| format!(" (as {it}/)")).unwrap_or_default();
    format!("{}{directory}", folder.display())
}

fn remote(key: Option<&Key>) -> &str {
    key.map_or("(local)", Key::as_ref)
}

#[derive(Args)]
pub(super) struct Status {
    /// The stash [default: all of them]
    name: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Status {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let survey =
            Survey::of(home, self.name.as_deref(), |stash| stash.status().map(with_commands))?;
        let daemon = stash_daemon::running(home)?;
        let healthy = match &daemon {
            Some(daemon) => block_on(async { Ok(stash_daemon::is_healthy(daemon).await) })?,
            None => false,
        };
        let statuses = survey.0.iter().map(|(name, status)| (name, status.as_ref().ok()));
        let next = next::steps(statuses, daemon.as_ref().map(|_| healthy));
        if self.format.json {
            let daemon = daemon.map(|Running { pid, port, url, .. }| {
                json!({ "pid": pid, "port": port, "url": url, "healthy": healthy })
            });
            out.json(
                &json!({ "daemon": daemon, "stashes": survey.json(status_json), "next": next }),
            );
            return Ok(());
        }
        match daemon {
            Some(Running { pid, url, .. }) => {
                let state = if healthy { "running" } else { "not answering" };
                out.line(format_args!("Daemon: {state} at {url} (pid {pid})"));
            }
            None => out.line("Daemon: not running"),
        }
        if survey.0.is_empty() {
            out.note(NO_STASHES);
        }
        for (name, status) in &survey.0 {
            out.line("");
            out.span(&PLAIN.bold(), name).line("");
            let rows = match status {
                Ok(status) => status_rows(name, status),
                Err(error) => vec![("Error", error.to_string())],
            };
            out.table(rows.into_iter().map(|(label, value)| [format!("  {label}:"), value]));
        }
        if !next.is_empty() {
            out.line("");
            out.span(&PLAIN.bold(), "What to do next").line("");
            next.iter().for_each(|step| out.line(format_args!("  {step}")));
        }
        Ok(())
    }
}

/// Words each remedy after its cause.
fn with_commands(mut status: stash_engine::Status) -> stash_engine::Status {
    status.last_error = status.last_error.map(|it| explained(it, status.remedy.as_ref()));
    for link in &mut status.links {
        link.paused = link.paused.take().map(|it| explained(it, link.remedy.as_ref()));
    }
    status.problems = problems_with_commands(status.problems);
    status
}

fn problems_with_commands(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.iter_mut().for_each(|it| it.message = explained(&it.message, it.remedy.as_ref()));
    problems
}

fn status_json(status: Option<&stash_engine::Status>) -> Value {
    let link =
        |it: &Link| json!({ "folder": it.folder, "paused": it.paused, "skipped": it.skipped });
    let with_directory = |it: &Link| {
        let mut described = link(it);
        described["directory"] = json!(it.directory);
        described
    };
    json!({
        "key": status.map(|it| &it.key),
        "encrypted": status.map(|it| it.is_encrypted),
        "read_only": status.map(|it| it.is_read_only),
        "files": status.map(|it| it.files),
        "pending": status.map(|it| it.pending),
        "conflicts": status.map(|it| it.conflicts),
        "disk": status.map(|it| json!({ "total": it.disk.total, "deleted": it.disk.deleted })),
        "last_sync": status.and_then(|it| it.last_sync).map(json_time),
        "last_error": status.map(|it| &it.last_error),
        "paused_until": status.and_then(|it| it.paused_until).map(json_time),
        "link": status.and_then(|it| whole(&it.links)).map(link),
        "links": status.map(|it| Vec::from_iter(it.links.iter().map(with_directory))),
        "problems": status.map(|it| &it.problems),
    })
}

fn status_rows(name: &StashName, status: &stash_engine::Status) -> Vec<(&'static str, String)> {
    let encrypted = if status.is_encrypted { " (encrypted)" } else { "" };
    let read_only = if status.is_read_only { " (read-only)" } else { "" };
    let remote = status.key.as_ref().map_or("none", Key::as_ref);
    let mut rows = vec![
        ("Remote", format!("{remote}{encrypted}{read_only}")),
        ("Files", status.files.to_string()),
        ("On disk", disk(status.disk)),
    ];
    for link in &status.links {
        rows.push(("Folder", describe_link(link)));
        rows.extend(folder::ignored(link).map(|paths| ("Ignored", paths)));
    }
    if status.key.is_some() {
        rows.push(("Last sync", status.last_sync.map_or("never".to_owned(), local_time)));
        rows.push(("Pending", count(status.pending, "file")));
    }
    rows.extend(status.last_error.clone().map(|error| ("Last error", error)));
    rows.extend(status.paused_until.map(|time| ("Paused until", local_time(time))));
    if status.conflicts > 0 {
        rows.push(("Conflicts", format!("{}; see `stash conflicts {name}`", status.conflicts)));
    }
    rows.extend(status.problems.iter().map(|problem| ("Problem", describe(problem))));
    rows
}

fn disk(DiskUse { total, deleted, .. }: DiskUse) -> String {
    match deleted {
        0 => size(total),
        _ => format!(
            "{}, of which {} is deleted or replaced files (`stash prune` frees those)",
            size(total),
            size(deleted)
        ),
    }
}

fn describe(Problem { subject, message, .. }: &Problem) -> String {
    if message.contains(subject) { message.clone() } else { format!("{subject}: {message}") }
}

#[derive(Args)]
pub(super) struct Check {
    /// The stash [default: all of them]
    stash: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Check {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let survey = Survey::of(home, self.stash.as_deref(), |stash| {
            out.with_progress(format_args!("Checking {}", stash.name()), |_| stash.check())
                .map(problems_with_commands)
        })?;
        let is_sound = |problems: &[Problem]| !problems.iter().any(|it| it.kind.is_damage());
        if self.format.json {
            out.json(
                &json!({ "stashes": survey.json(|problems| json!({ "problems": problems })) }),
            );
        } else {
            if survey.0.is_empty() {
                out.note(NO_STASHES);
            }
            for (name, problems) in &survey.0 {
                match problems {
                    Ok(problems) => {
                        let verdict = if is_sound(problems) { "ok" } else { "damaged" };
                        out.line(format_args!("{name}: {verdict}"));
                        problems.iter().for_each(|it| out.line(format_args!("  {}", describe(it))));
                    }
                    Err(error) => out.report(&Failure::new(error).about(name)),
                }
            }
        }
        Failure::unless(survey.0.iter().all(|(_, found)| found.as_deref().is_ok_and(is_sound)))
    }
}
