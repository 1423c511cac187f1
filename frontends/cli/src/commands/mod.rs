//! The grammar of the command line, and the way from each command to its code.

mod auth;
mod conflicts;
mod daemon;
mod encryption;
mod files;
mod folder;
mod forget;
mod history;
#[cfg(feature = "hub")]
mod hub;
mod install;
mod lifecycle;
mod mcp;
mod next;
mod prune;
#[cfg(feature = "remote")]
mod remote;
mod search;
mod service;
mod setup;
mod status;
mod sync;
mod transfer;
mod undo;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use stash_engine::{Address, FilePath, Home, Stash, StashName};
use tracing::level_filters::LevelFilter;

use crate::failure::{Failure, Result};
use crate::process::open_home;
use crate::terminal::{Terminal, logging};

const AFTER_HELP: &str = "\
An ADDR is STASH:PATH, such as notes:ideas/today.md.

To begin:
  stash setup ~/Notes";

/// Local-first folders that AI agents and people edit together
#[derive(Parser)]
#[command(name = "stash", bin_name = "stash", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sync a folder, add it to your AI clients and keep it running, in one go
    Setup(setup::Setup),
    /// Create a stash, on this machine alone or with a remote
    #[command(visible_alias = "init")]
    Create(lifecycle::Create),
    /// Copy a stash from its remote to this machine
    Join(lifecycle::Join),
    /// Give a stash a remote, or move it to another
    Connect(lifecycle::Connect),
    /// Give an encrypted stash another passphrase
    Passphrase(encryption::ChangePassphrase),
    /// Delete a stash, and its remote if you say so
    Delete(lifecycle::Delete),
    /// List the stashes and their keys
    List(status::List),
    /// Show the daemon and the state of each stash
    Status(status::Status),
    /// Exchange changes with the remotes and the linked folders
    Sync(sync::Sync),
    /// Verify every document and reference
    Check(status::Check),
    /// Free the space of files that were deleted or replaced long ago
    Prune(prune::Prune),
    /// Keep a stash, or one directory of it, and a real folder alike, in both directions
    Link(folder::LinkFolder),
    /// End a link; the folder keeps its files
    Unlink(folder::Unlink),
    /// Take in a file that is held or ignored on this machine
    Allow(folder::Allow),

    /// List a directory, or the stashes
    Ls(files::Ls),
    /// Print a file's exact bytes
    Cat(files::Cat),
    /// Write stdin to a file
    Write(files::Write),
    /// Move a file or a directory, keeping its history
    Mv(files::Mv),
    /// Delete a file; `restore` brings it back
    Rm(files::Rm),
    /// Find files by name
    Glob(search::Glob),
    /// Find the passages that best answer a question
    Search(search::Ask),
    /// Find lines by regular expression
    Grep(search::Grep),
    /// Copy a folder's files into a stash
    Import(transfer::Import),
    /// Copy a stash's files into a folder
    Export(transfer::Export),

    /// Show who changed what, newest first
    Log(history::Log),
    /// Compare two versions of a file, or show what has changed since a time
    Diff(history::Diff),
    /// Bring back a deleted file or an earlier version, or take files back to a time
    Restore(undo::Restore),
    /// Take back one author's changes, and keep what others did
    Undo(undo::Undo),
    /// Remove a file or a secret from all history, on every machine
    Forget(forget::Forget),
    /// List the merges that need a look
    Conflicts(conflicts::Conflicts),
    /// Settle a conflict, for everyone who shares the stash
    Resolve(conflicts::Resolve),

    /// Add Stash to the settings of AI clients
    Install(install::Install),
    /// Serve the MCP tools on stdin and stdout
    Mcp(mcp::Mcp),
    /// Start the daemon, which serves MCP over HTTP and keeps stashes in sync
    Start(daemon::Start),
    /// Stop the daemon, once it has pushed what is pending
    Stop,
    /// Have the daemon start at login, or no longer
    #[command(subcommand)]
    Service(service::Service),
    /// Run the server that phones and machines meet at, and manage its devices
    #[cfg(feature = "hub")]
    Hub(hub::Hub),
    /// Let phones direct this machine's coding agent, through a hub
    #[cfg(feature = "remote")]
    #[command(subcommand)]
    Remote(remote::Remote),

    /// Check and save the credentials for a provider
    Auth(auth::Auth),
    /// List the kinds of remote
    Providers(auth::Providers),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for each command
    Man {
        /// Where to put them, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

// The flag that every listing takes. A doc comment here would replace the commands' own.
#[derive(Args)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

// The flags of a command that changes many files at once.
#[derive(Args)]
struct Consent {
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Cli {
    pub(crate) fn run(self, out: &mut Terminal) -> Result {
        match &self.command {
            // The daemon has a log of its own.
            Command::Start(start) if start.foreground => {}
            #[cfg(feature = "hub")]
            Command::Hub(hub) if hub.is_serve() => logging::to_stderr(LevelFilter::INFO),
            _ => logging::to_stderr(LevelFilter::WARN),
        }
        match self.command {
            Command::Setup(it) => it.run(&open_home()?, out),
            Command::Create(it) => it.run(&open_home()?, out),
            Command::Join(it) => it.run(&open_home()?, out),
            Command::Connect(it) => it.run(&open_home()?, out),
            Command::Passphrase(it) => it.run(&open_home()?, out),
            Command::Delete(it) => it.run(&open_home()?, out),
            Command::List(it) => it.run(&open_home()?, out),
            Command::Status(it) => it.run(&open_home()?, out),
            Command::Sync(it) => it.run(&open_home()?, out),
            Command::Check(it) => it.run(&open_home()?, out),
            Command::Prune(it) => it.run(&open_home()?, out),
            Command::Link(it) => it.run(&open_home()?, out),
            Command::Unlink(it) => it.run(&open_home()?, out),
            Command::Allow(it) => it.run(&open_home()?, out),
            Command::Ls(it) => it.run(&open_home()?, out),
            Command::Cat(it) => it.run(&open_home()?, out),
            Command::Write(it) => it.run(&open_home()?, out),
            Command::Mv(it) => it.run(&open_home()?, out),
            Command::Rm(it) => it.run(&open_home()?),
            Command::Glob(it) => it.run(&open_home()?, out),
            Command::Search(it) => it.run(&open_home()?, out),
            Command::Grep(it) => it.run(&open_home()?, out),
            Command::Import(it) => it.run(&open_home()?, out),
            Command::Export(it) => it.run(&open_home()?, out),
            Command::Log(it) => it.run(&open_home()?, out),
            Command::Diff(it) => it.run(&open_home()?, out),
            Command::Restore(it) => it.run(&open_home()?, out),
            Command::Undo(it) => it.run(&open_home()?, out),
            Command::Forget(it) => it.run(&open_home()?, out),
            Command::Conflicts(it) => it.run(&open_home()?, out),
            Command::Resolve(it) => it.run(&open_home()?, out),
            Command::Install(it) => it.run(&open_home()?, out),
            Command::Mcp(it) => it.run(open_home()?, out),
            Command::Start(it) => it.run(open_home()?, out),
            Command::Stop => daemon::stop(&open_home()?, out),
            Command::Service(it) => it.run(&open_home()?, out),
            #[cfg(feature = "hub")]
            Command::Hub(it) => it.run(&open_home()?, out),
            #[cfg(feature = "remote")]
            Command::Remote(it) => it.run(&open_home()?, out),
            Command::Auth(it) => it.run(&open_home()?, out),
            Command::Providers(it) => it.run(&open_home()?, out),
            Command::Completions { shell } => {
                // Through a buffer, because the generator panics if a write fails.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "stash", &mut script);
                out.bytes(&script);
                Ok(())
            }
            Command::Man { folder } => fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Self::command(), &folder))
                .map_err(|error| Failure::new(error).about(folder.display())),
        }
    }
}

/// The stash that an argument names. `notes:` is as good as `notes`.
fn stash(home: &Home, name: &str) -> Result<Stash> {
    Ok(home.stash(&stash_name(name)?)?)
}

fn stash_name(name: &str) -> Result<StashName> {
    let name = name.strip_suffix(':').unwrap_or(name);
    name.parse().map_err(|error: stash_engine::Error| match name.parse::<Address>() {
        Ok(_) if !Path::new(name).is_absolute() => Failure::from(error)
            .hint("this command takes a whole stash; `cat`, `write`, `mv` and `rm` take a file"),
        _ if name.contains(std::path::is_separator) => Failure::from(error)
            .hint("name the stash first and any folder after it, as in `stash link notes ~/Notes`"),
        _ => error.into(),
    })
}

/// The stash that is named, which must exist, or else all of them. One that is there but cannot be
/// opened is included, for the command to report.
fn selection(home: &Home, name: Option<&str>) -> Result<Vec<StashName>> {
    let Some(name) = name.map(stash_name).transpose()? else { return Ok(home.names()?) };
    match home.stash(&name) {
        Err(error @ stash_engine::Error::StashNotFound(_)) => Err(error.into()),
        _ => Ok(vec![name]),
    }
}

/// The file at an address.
fn file(home: &Home, address: &str) -> Result<(Stash, FilePath)> {
    let (stash, address) = spelled(home, address)?;
    Ok((stash, address.file()?.clone()))
}

/// An address as its stash spells it.
fn spelled(home: &Home, address: &str) -> Result<(Stash, Address)> {
    let mut address: Address = address.parse()?;
    let stash = home.stash(&address.stash)?;
    address.path = address.path.map(|path| stash.spelling(&path)).transpose()?;
    Ok((stash, address))
}

/// The file or directory at an address. `None` is the root, which a bare name also means.
fn place(home: &Home, address: &str) -> Result<(Stash, Option<FilePath>)> {
    if !address.contains(':') {
        return Ok((stash(home, address)?, None));
    }
    spelled(home, address).map(|(stash, address)| (stash, address.path))
}

/// A time in the past, in this machine's zone.
fn time(text: &str) -> Result<SystemTime> {
    Ok(stash_engine::parse_time(text, &jiff::ZonedDateTime::now())?)
}

/// Parses an argument that may be absent.
fn optional<T>(text: Option<&str>) -> Result<Option<T>>
where
    T: std::str::FromStr<Err = stash_engine::Error>,
{
    Ok(text.map(str::parse).transpose()?)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_grammar_is_consistent() {
        super::Cli::command().debug_assert();
    }

    /// The snapshots of the help are what keeps the grammar from changing unnoticed.
    #[test]
    fn help_explains_all_that_a_person_can_type() {
        let mut commands = vec![super::Cli::command()];
        while let Some(command) = commands.pop() {
            let name = command.get_name();
            assert!(command.get_about().is_some() && !command.is_hide_set(), "{name}");
            for argument in command.get_arguments().filter(|it| it.get_id() != "detached") {
                let is_shown = argument.get_help().is_some() && !argument.is_hide_set();
                assert!(is_shown, "{name} {}", argument.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
