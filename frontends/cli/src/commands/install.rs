//! `install`.

use std::path::Path;

use clap::Args;
use stash_engine::Home;

use super::mcp::Limits;
use crate::clients::{Client, Folders, Outcome, Server, needed_to_sync};
use crate::failure::{Failure, Result};
use crate::process::Launch;
use crate::terminal::Terminal;

#[derive(Args, Default)]
pub(super) struct Install {
    /// The clients [default: those found on this machine]
    #[arg(value_name = "CLIENT")]
    clients: Vec<Client>,
    /// Connect to the daemon, in place of running `stash mcp`
    #[arg(long, conflicts_with_all = ["writable", "hide"])]
    http: bool,
    #[command(flatten)]
    limits: Limits,
    /// Print the entry and change nothing
    #[arg(long)]
    print: bool,
    /// Take Stash out of the settings
    #[arg(long, conflicts_with_all = ["http", "print", "writable", "hide"])]
    remove: bool,
}

impl Install {
    pub(super) fn of(clients: Vec<Client>) -> Self {
        Self { clients, ..Self::default() }
    }

    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let folders = Folders::of_user()?;
        self.limits.access(home)?;
        let server = if self.http { self.daemon(home)? } else { stdio(home, &self.limits)? };
        let clients = self.chosen(&folders, out);
        if clients.is_empty() {
            if !self.print {
                return Err(Failure::new("Found none of the clients that Stash can set up").hint(
                    "name one from `stash install --help`, or get an entry to paste with `stash install --print`",
                ));
            }
            Client::GENERIC.example(&server)?.lines().for_each(|line| out.line(line));
        }
        let mut changed = false;
        let result = out.each(clients, |out, client| {
            let file = client.file(&folders);
            if self.print {
                let example = client.example(&server)?;
                out.note(format_args!("{client}: {}", file.display()));
                example.lines().for_each(|line| out.line(line));
                return Ok(());
            }
            let outcome = client.configure(&file, (!self.remove).then_some(&server))?;
            changed |= !matches!(outcome, Outcome::Present | Outcome::Absent);
            let outcome = match outcome {
                Outcome::Added => "added to",
                Outcome::Updated => "updated in",
                Outcome::Present => "already in",
                Outcome::Removed => "removed from",
                Outcome::Absent => "not in",
            };
            out.line(format_args!("{client}: {outcome} {}", file.display()));
            if matches!(server, Server::Http { token: Some(_), .. }) && others_can_read(&file) {
                out.warn(format_args!("{} holds the token, and is not private", file.display()));
            }
            Ok(())
        });
        if changed {
            let daemon =
                if self.http { ", and keep the daemon running with `stash start`" } else { "" };
            out.hint(format_args!("restart each client that was changed{daemon}"));
        }
        result
    }

    fn chosen(&self, folders: &Folders, out: &mut Terminal) -> Vec<Client> {
        if !self.clients.is_empty() {
            return self.clients.clone();
        }
        let (usable, others): (Vec<_>, Vec<_>) =
            Client::found(folders).partition(|client| !self.http || client.speaks_http());
        for client in others {
            out.warn(format_args!("{client} cannot use HTTP; `stash install {client}` sets it up"));
        }
        usable
    }

    fn daemon(&self, home: &Home) -> Result<Server> {
        let settings = &home.settings().daemon;
        let url = stash_daemon::endpoint(home)?.ok_or_else(|| {
            Failure::new("daemon.port is 0, so the daemon has no URL until it runs")
                .hint("set daemon.port to a port for clients to find it at")
        })?;
        let shown = |token| if self.print { "<daemon.token>".to_owned() } else { token };
        let author = home.settings().author.clone();
        Ok(Server::Http { url, author, token: settings.token.clone().map(shown) })
    }
}

fn stdio(home: &Home, limits: &Limits) -> Result<Server> {
    let (variables, arguments) = (needed_to_sync(home.registry()), limits.arguments());
    let Launch { program, home } = Launch::of(home)?;
    Ok(Server::Stdio { program, arguments, home, variables })
}

#[cfg(unix)]
fn others_can_read(file: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|metadata| metadata.mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn others_can_read(_: &Path) -> bool {
    false
}
