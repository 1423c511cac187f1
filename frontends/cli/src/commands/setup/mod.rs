//! `setup`. Each step first looks at what is there, so a second run does only what is missing.

mod remote;

use std::path::{Path, PathBuf};

use clap::Args;
use stash_engine::{Error, Home, Key, Stash, StashName};

use super::auth::signing_in;
use super::daemon::Start;
use super::encryption::Source;
use super::install::Install;
use super::lifecycle::{ask_for_remote, locate, name_from};
use super::service::{self, Service};
use super::{folder, stash_name};
use crate::clients::{Client, Folders, Presence};
use crate::failure::{Failure, Result, quoted};
use crate::process::{block_on, expanded, user_folder};
use crate::terminal::wording::count;
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Setup {
    /// The folder, which is created if need be. None of its files is deleted
    folder: Option<PathBuf>,
    /// Join the stash at this remote, or start one there; see `stash providers`
    #[arg(long, value_name = "KEY")]
    remote: Option<String>,
    /// The stash's name on this machine [default: the last part of the key, or of the folder]
    #[arg(long)]
    name: Option<String>,
    /// Encrypt a new remote, with a random passphrase unless you give one
    #[arg(long)]
    encrypt: bool,
    #[command(flatten)]
    source: Source,
    /// Add Stash to no AI client
    #[arg(long)]
    no_clients: bool,
    /// Do not start the daemon, now or at login
    #[arg(long)]
    no_service: bool,
    /// Ask nothing, and take the usual answers
    #[arg(long, short, requires = "folder")]
    yes: bool,
}

impl Setup {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        if !self.yes && !prompt::is_possible() {
            return Err(Failure::usage("There is no terminal to ask")
                .hint("run `stash setup FOLDER [--remote KEY] --yes`"));
        }
        let folder = self.folder.clone().map_or_else(ask_for_folder, Ok)?;
        let folder = folder.canonicalize().or_else(|_| std::path::absolute(&folder));
        let folder =
            folder.map_err(|error| Failure::usage(error).about("Cannot use that folder"))?;
        let stash = self.stash(home, &folder, out)?;
        if self.encrypt && !stash.status()?.is_encrypted {
            let name = stash.name();
            return Err(Failure::new(format_args!("{name} is not encrypted, so nothing was sent"))
                .hint(format_args!(
                    "`stash connect {name} KEY --encrypt` moves it to a new remote that is"
                )));
        }
        self.review(&stash, &folder, out)?;
        folder::link_and_sync(&stash, &folder, out)??;

        let clients = self.add_to_clients(home, out);
        clients.as_ref().err().inspect(|failure| out.report(failure));
        self.keep_running(home, out)?;
        say_what_follows(home, &stash, &folder, out)?;
        Failure::unless(clients.is_ok())
    }

    /// The stash for the folder, on its remote if it is to have one.
    fn stash(&self, home: &Home, folder: &Path, out: &mut Terminal) -> Result<Stash> {
        let given = self.name.as_deref().map(stash_name).transpose()?;
        let known = match (linked_to(home, folder)?, &given) {
            (Some(stash), Some(name)) if stash.name() != name => {
                return Err(Failure::new(format_args!(
                    "{} is linked to {} already",
                    folder.display(),
                    stash.name()
                )));
            }
            (linked, _) => linked.or_else(|| home.stash(given.as_ref()?).ok()),
        };
        let has_remote = known.as_ref().map(Stash::key).transpose()?.flatten().is_some();
        let typed = match &self.remote {
            None if !self.yes && !has_remote => ask_for_remote(home)?,
            typed => typed.clone(),
        };
        let suggested = |key: Option<&Key>| {
            let name = given.clone().or_else(|| name_from(key?.location()));
            let name = name.or_else(|| name_from(&folder.to_string_lossy()));
            name.ok_or_else(|| {
                Failure::usage("Neither the remote nor the folder suggests a name")
                    .hint("give one with --name")
            })
        };
        let Some(typed) = typed else {
            if self.encrypt && !has_remote {
                return Err(
                    Failure::usage("Only a remote is encrypted").hint("name one with --remote")
                );
            }
            return known.map_or_else(
                || {
                    let name = suggested(None)?;
                    unused(home, &name)?.map_or_else(|| Ok(home.create(&name)?), Ok)
                },
                Ok,
            );
        };
        signing_in(home, &typed, out, |out| {
            let key = block_on(locate(home, &typed))?;
            let is_there = |it: &Stash| it.key().is_ok_and(|own| own.as_ref() == Some(&key));
            match known.clone().or_else(|| stashes(home).filter(|_| given.is_none()).find(is_there))
            {
                Some(stash) if is_there(&stash) => Ok(stash),
                Some(stash) => self.connect(home, stash, &key, out),
                None => {
                    let name = suggested(Some(&key))?;
                    match unused(home, &name)? {
                        Some(stash) => self.connect(home, stash, &key, out),
                        None => self.join_or_create(home, &name, &key, out),
                    }
                }
            }
        })
    }

    /// Shows what a new link would do, and fails unless that is wanted.
    fn review(&self, stash: &Stash, folder: &Path, out: &mut Terminal) -> Result {
        if self.yes || stash.linked()?.is_some() {
            return Ok(());
        }
        let preview = stash.preview_link(folder)?;
        for left in preview.skipped.iter().filter(|it| !it.ignored) {
            out.note(format_args!("Stays on this machine: {} ({})", left.path, left.reason));
        }
        let (taken, written) = (count(preview.taken_in.len(), "file"), preview.written_out.len());
        let place = stash.key()?.map(|key| format!(" and send them to {key}")).unwrap_or_default();
        let others = if written > 0 { format!(", and write out {written}") } else { String::new() };
        if preview.taken_in.is_empty()
            || prompt::offer(&format!("Take in {taken}{place}{others}?"))?
        {
            return Ok(());
        }
        let (name, folder) = (stash.name(), folder.to_string_lossy());
        Err(Failure::new("Nothing was taken in").hint(format_args!(
            "`stash link {name} {} --dry-run` lists the files, and a .stashignore there leaves some out",
            quoted(&folder)
        )))
    }

    fn add_to_clients(&self, home: &Home, out: &mut Terminal) -> Result {
        if self.no_clients {
            return Ok(());
        }
        let folders = Folders::of_user()?;
        let lacks = |client: &Client| client.presence(&folders) != Presence::Present;
        let mut clients = Vec::from_iter(Client::found(&folders).filter(lacks));
        if !clients.is_empty() && !self.yes {
            clients = prompt::pick("Which AI clients may use your stashes?", clients)?;
        }
        if clients.is_empty() { Ok(()) } else { Install::of(clients).run(home, out) }
    }

    fn keep_running(&self, home: &Home, out: &mut Terminal) -> Result {
        let is_installed = service::is_installed(home);
        if is_installed && stash_daemon::running(home)?.is_some() {
            return Ok(());
        }
        let is_wanted = !self.no_service
            && (self.yes
                || is_installed
                || prompt::offer("Keep it in sync in the background, now and at every login?")?);
        if !is_wanted {
            out.hint("`stash sync` syncs once, and `stash start` keeps doing so");
        } else if let Err(failure) = (Service::Install { print: false }).run(home, out) {
            let why = failure.message.unwrap_or_default();
            out.warn(format_args!("The daemon may not start at login: {why}"));
            block_on(Start::default().launch(home, out))?;
        }
        Ok(())
    }
}

fn ask_for_folder() -> Result<PathBuf> {
    match prompt::text("Folder to sync", Some("such as ~/Notes"))?.trim() {
        "" => Err(prompt::cancelled()),
        typed => Ok(expanded(Path::new(typed))),
    }
}

fn stashes(home: &Home) -> impl Iterator<Item = Stash> {
    home.names().into_iter().flatten().filter_map(|name| home.stash(&name).ok())
}

/// The handle for a folder's link, if it has one.
fn linked_to(home: &Home, folder: &Path) -> Result<Option<Stash>> {
    for stash in stashes(home) {
        if let Some(link) = stash.links()?.into_iter().find(|link| link.folder == folder) {
            return Ok(Some(stash.for_link_at(link.directory)));
        }
    }
    Ok(None)
}

/// The stash that has a name which was only guessed. It must be a blank one, as an earlier run may
/// leave, since a folder must not be mixed into another by chance.
fn unused(home: &Home, name: &StashName) -> Result<Option<Stash>> {
    let stash = match home.stash(name) {
        Err(Error::StashNotFound(_)) => return Ok(None),
        other => other?,
    };
    let status = stash.status()?;
    if status.key.is_none() && status.files == 0 && status.links.is_empty() {
        return Ok(Some(stash));
    }
    Err(Failure::new(Error::NameTaken(name.clone())).hint(format_args!(
        "give another name with --name, or `--name {name}` to use that very stash"
    )))
}

fn say_what_follows(home: &Home, stash: &Stash, folder: &Path, out: &mut Terminal) -> Result {
    let (name, directory) = (stash.name(), stash.linked()?.and_then(|link| link.directory));
    let inside = user_folder()
        .ok()
        .and_then(|it| Some(folder.strip_prefix(it.canonicalize().ok()?).ok()?.to_owned()));
    let (start, rest) = inside.as_deref().map_or(("", folder), |rest| ("~/", rest));
    let folder = format!("{start}{}", quoted(&rest.to_string_lossy()));
    let Some(key) = stash.key()? else {
        out.note(format_args!(
            "{name} is on this machine only; `stash setup {folder} --remote KEY` shares it"
        ));
        return Ok(());
    };
    let (remote, how) = match home.registry().get(key.prefix())?.about().needs_invitation {
        true => ("INVITATION".into(), ", with an invitation of its own from `stash hub share`"),
        false => (quoted(key.as_ref()), ""),
    };
    let is_suggested = name_from(key.location()).as_ref() == Some(name);
    let naming = if is_suggested { String::new() } else { format!(" --name {name}") };
    out.note(format_args!("On the next machine{how}, run:"));
    match directory.map(|it| format!("{name}:{it}")) {
        Some(address) => out.line(format_args!(
            "stash join {remote}{naming} && stash link {} {folder}",
            quoted(&address)
        )),
        None => out.line(format_args!("stash setup {folder} --remote {remote}{naming}")),
    }
    Ok(())
}
