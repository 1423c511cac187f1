//! `create`, `join`, `connect` and `delete`.

use clap::Args;
use stash_engine::{
    ConnectOptions, Error, Home, JoinOptions, Key, Passphrase, Progress, Stash, StashName, Status,
};

use super::auth::signing_in;
use super::encryption::Source;
use super::{stash, stash_name, sync};
use crate::failure::{Failure, Result, quoted};
use crate::process::block_on;
use crate::terminal::wording::count;
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Create {
    /// Its name on this machine: letters, digits, '.', '_' and '-'
    name: String,
    /// Create this remote too, or take it if it is empty; see `stash providers`
    #[arg(long, value_name = "KEY")]
    remote: Option<String>,
    /// Give it no remote, and do not ask
    #[arg(long, conflicts_with = "remote")]
    local: bool,
    /// Take the remote even if anyone can read it
    #[arg(long, conflicts_with = "local")]
    public: bool,
    /// Encrypt all that goes to the remote, with a random passphrase unless you give one
    #[arg(long, conflicts_with = "local")]
    encrypt: bool,
    #[command(flatten)]
    source: Source,
}

impl Create {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let name = stash_name(&self.name)?;
        // The engine checks too, but only after the questions have been answered.
        if home.stash(&name).is_ok() {
            return Err(Error::NameTaken(name).into());
        }
        if self.source.is_given() && !self.encrypt {
            return Err(Failure::usage("--with-passphrase needs --encrypt"));
        }
        let remote = match self.remote {
            None if !self.local && prompt::is_possible() => ask_for_remote(home)?,
            given => given,
        };
        let Some(remote) = remote else {
            if self.encrypt {
                return Err(
                    Failure::usage("Only a remote is encrypted").hint("name one with --remote")
                );
            }
            home.create(&name)?;
            out.note(format_args!("Created {name}, on this machine only"));
            return Ok(());
        };
        let passphrase = self.encrypt.then(|| self.source.choose(out)).transpose()?;
        let create = |out: &mut Terminal| {
            out.with_progress(format_args!("Creating {name}"), |progress| {
                block_on(async {
                    let key = locate(home, &remote).await?;
                    let options =
                        connect_options(self.public, self.encrypt, passphrase.clone(), progress);
                    home.create_with_remote(&name, &key, options).await?;
                    Ok(key)
                })
            })
        };
        let key = signing_in(home, &remote, out, create)?;
        let about = home.registry().get(key.prefix())?.about();
        if about.transient {
            out.warn(format_args!("Created {name}, but {key} ends with this command"));
        } else if about.needs_invitation {
            out.note(format_args!(
                "Created {name}; another machine joins with an invitation of its own"
            ));
        } else {
            let join = format!("stash join {}", quoted(key.as_ref()));
            out.note(format_args!("Created {name}; on another machine, run `{join}`"));
        }
        out.line(key);
        passphrase.inspect(|passphrase| self.source.reveal(passphrase, out));
        Ok(())
    }
}

pub(super) fn connect_options(
    public: bool,
    encrypt: bool,
    passphrase: Option<Passphrase>,
    progress: Progress,
) -> ConnectOptions {
    let mut options = ConnectOptions::default();
    (options.public, options.progress) = (public, progress);
    (options.encrypt, options.passphrase) = (encrypt, passphrase);
    options
}

/// The key that was typed. A hint never repeats it, since it may hold a password.
pub(super) async fn locate(home: &Home, typed: &str) -> Result<Key> {
    home.locate(typed).await.map_err(|error| match error {
        Error::Invalid { what: "key", .. } | Error::UnknownProvider { .. } => Failure::from(error)
            .hint(
                "put the provider first, as in dir:PATH or git:URL; `stash providers` lists them",
            ),
        other => other.into(),
    })
}

/// A key as a person would have typed it, or `None` for a local stash.
pub(super) fn ask_for_remote(home: &Home) -> Result<Option<String>> {
    let providers = Vec::from_iter(home.registry().offered());
    let mut options = vec![("none", "This machine only; a remote can be added later")];
    options.extend(providers.iter().map(|about| (about.prefix, about.description)));
    let chosen = prompt::choose("Sync provider?", &options)?;
    let Some(about) = chosen.checked_sub(1).and_then(|index| providers.get(index)) else {
        return Ok(None);
    };
    let prefix = format!("{}:", about.prefix);
    let answer = prompt::text(about.question, Some(about.example))?;
    match answer.trim() {
        "" => Err(prompt::cancelled()),
        key if key.starts_with(&prefix) => Ok(Some(key.to_owned())),
        address if home.recognise(address).is_ok_and(|key| key.prefix() == about.prefix) => {
            Ok(Some(address.to_owned()))
        }
        location => Ok(Some(prefix + location)),
    }
}

#[derive(Args)]
pub(super) struct Join {
    /// The remote's key, as `stash list` shows it on a machine that has the stash, or a repository's address
    key: String,
    /// Its name on this machine [default: the last part of the key]
    #[arg(long)]
    name: Option<String>,
    /// Make a stash of a remote that holds only plain files
    #[arg(long)]
    adopt: bool,
    /// Adopt the remote even if anyone can read it
    #[arg(long, requires = "adopt")]
    public: bool,
    /// Only follow the remote, and refuse every change on this machine
    #[arg(long, conflicts_with = "adopt")]
    read_only: bool,
    #[command(flatten)]
    source: Source,
}

impl Join {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        signing_in(home, &self.key, out, |out| self.join(home, out))
    }

    fn join(&self, home: &Home, out: &mut Terminal) -> Result {
        let given = self.name.as_deref().map(stash_name).transpose()?;
        let key = block_on(locate(home, &self.key))?;
        let flags = [
            (self.adopt, " --adopt"),
            (self.public, " --public"),
            (self.read_only, " --read-only"),
            (self.source.is_given(), " --with-passphrase"),
        ];
        let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, it)| *it).collect();
        let rename =
            format!("name it with `stash join {}{flags} --name NAME`", quoted(key.as_ref()));
        let name = given.or_else(|| name_from(key.location())).ok_or_else(|| {
            Failure::usage(format_args!("{key} does not suggest a name")).hint(&rename)
        })?;
        let joined = self.source.unlocking(|passphrase| {
            out.with_progress("Joining", |progress| {
                let mut options = JoinOptions::default();
                (options.adopt, options.public) = (self.adopt, self.public);
                (options.read_only, options.passphrase) = (self.read_only, passphrase);
                options.progress = progress;
                block_on(async { Ok(home.join(&name, &key, &options).await) })
            })
        });
        let stash = match joined? {
            Err(error @ Error::NameTaken(_)) => return Err(Failure::from(error).hint(rename)),
            joined => joined?,
        };
        let status = stash.status()?;
        out.line(format_args!("Joined {key} as {}: {}", stash.name(), count(status.files, "file")));
        sync::point_out_trouble(&stash, out)?;
        Ok(())
    }
}

/// The last part of a location or a path, with a dash for each run of characters that no name may have.
pub(super) fn name_from(location: &str) -> Option<StashName> {
    let last = location.rsplit(['/', '\\', ':']).find(|part| !part.is_empty())?;
    let last = last.strip_suffix(".git").unwrap_or(last);
    let words = last.split(|c| format!("a{c}").parse::<StashName>().is_err());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").trim_start_matches(['.', '-']).parse().ok()
}

#[derive(Args)]
pub(super) struct Connect {
    /// The stash
    name: String,
    /// The remote, which is created if need be; see `stash providers`
    key: String,
    /// Take the remote even if anyone can read it
    #[arg(long)]
    public: bool,
    /// Encrypt a new remote, with a random passphrase unless you give one
    #[arg(long)]
    encrypt: bool,
    #[command(flatten)]
    source: Source,
}

impl Connect {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.name)?;
        let (name, before) = (stash.name(), stash.status()?);
        let new = self.encrypt.then(|| self.source.choose(out)).transpose()?;
        let key = block_on(locate(home, &self.key))?;
        let mut connect = |passphrase| {
            out.with_progress(format_args!("Connecting {name}"), |progress| {
                let options = connect_options(self.public, self.encrypt, passphrase, progress);
                block_on(async { Ok(home.connect(name, &key, options).await) })
            })
        };
        let outcome =
            if self.encrypt { connect(new.clone()) } else { self.source.unlocking(connect) }?;
        // The key is in use as soon as the remote is the stash's, even if the sync then fails.
        let is_moved = before.key.as_ref() != Some(&key) && stash.key()?.as_ref() == Some(&key);
        if let Some(passphrase) = new.filter(|_| outcome.is_ok() || is_moved) {
            self.source.reveal(&passphrase, out);
        }
        let report = match outcome {
            Err(Error::WrongPassphrase(_)) if self.encrypt && !self.source.is_given() => {
                return Err(Failure::new(format_args!("{key} is encrypted already"))
                    .hint("run this without --encrypt, and give its passphrase"));
            }
            other => other?,
        };
        out.line(format_args!("Connected {name} to {key}: {}", sync::summary(&report, "")));
        if let Some(old) = before.key.filter(|_| self.encrypt && is_moved && !before.is_encrypted) {
            out.warn(format_args!("{old} still holds the stash in plain text"));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Delete {
    /// The stash
    name: String,
    /// Delete its remote too, for everyone
    #[arg(long)]
    remote: bool,
    /// Do not ask; the remote is kept unless --remote is given
    #[arg(long, short)]
    yes: bool,
}

impl Delete {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let name = &stash_name(&self.name)?;
        let (key, links) = match home.stash(name) {
            Err(error @ Error::Settings { .. }) if self.remote => {
                return Err(Failure::from(error).hint(format_args!(
                    "its remote is not known; `stash delete {name}` deletes this machine's copy"
                )));
            }
            Err(error @ Error::Settings { .. }) => {
                warn_of_doubt(name, &error, out);
                (None, Vec::new())
            }
            opened => {
                let stash = opened?;
                warn_of_loss(&stash, out);
                (stash.key()?, stash.links().unwrap_or_default())
            }
        };
        let remote = if self.yes { self.remote } else { self.confirm(name, key.as_ref())? };
        out.with_progress(format_args!("Deleting {name}"), |_| {
            block_on(async {
                match remote {
                    true => Ok(home.delete_with_remote(name).await?),
                    false => Ok(home.delete(name).await?),
                }
            })
        })?;
        match key {
            Some(key) if remote => out.line(format_args!("Deleted {name} and its remote, {key}")),
            Some(key) => out.line(format_args!("Deleted {name}; its remote, {key}, was kept")),
            None => out.line(format_args!("Deleted {name}")),
        }
        for link in links {
            out.line(format_args!("Its linked folder, {}, was kept", link.folder.display()));
        }
        Ok(())
    }

    /// Whether the remote goes too. Fails unless a person agrees to the deletion.
    fn confirm(&self, name: &StashName, key: Option<&Key>) -> Result<bool> {
        if !prompt::is_possible() {
            let remote = if self.remote { " --remote" } else { "" };
            return Err(Failure::usage(
                "Deleting cannot be undone, and there is no terminal to ask",
            )
            .hint(format_args!("confirm it with `stash delete {name}{remote} --yes`")));
        }
        let question = match key {
            Some(key) if self.remote => format!("Delete {name}, and {key} for everyone?"),
            _ => format!("Delete {name} from this machine?"),
        };
        if !prompt::confirm(&question)? {
            return Err(prompt::cancelled());
        }
        match key {
            Some(key) if !self.remote => {
                prompt::confirm(&format!("Also delete the remote, {key}, for everyone?"))
            }
            _ => Ok(self.remote),
        }
    }
}

fn warn_of_loss(stash: &Stash, out: &mut Terminal) {
    let name = stash.name();
    match stash.status() {
        Ok(Status { key: None, links, files: 1.., .. })
            if links.iter().any(|it| it.directory.is_none()) =>
        {
            out.warn(format_args!(
                "{name} has no remote, so its history goes, and any change that has not reached {}",
                links[0].folder.display()
            ));
        }
        Ok(status) if status.key.is_none() && status.files > 0 => out.warn(format_args!(
            "{name} has no remote, so this is the only copy of its {}",
            count(status.files, "file")
        )),
        Ok(status) if status.pending > 0 => out.warn(format_args!(
            "{name} has changes to {} that were never synced; `stash sync {name}` sends them",
            count(status.pending, "file")
        )),
        Ok(_) => {}
        Err(error) => warn_of_doubt(name, &error, out),
    }
}

fn warn_of_doubt(name: &StashName, error: &Error, out: &mut Terminal) {
    out.warn(format_args!("Cannot tell whether {name} is synced: {error}"));
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_made_from_the_end_of_a_key() {
        let name = |key: &str| super::name_from(key).map(|it| it.to_string());
        assert_eq!(name("x:owner/notes").unwrap(), "notes");
        assert_eq!(name("x:me@host:notes.git/").unwrap(), "notes");
        assert_eq!(name(r"x:C:\Shared\Team notes (2)").unwrap(), "Team-notes-2");
        assert_eq!(name("x:owner/.dotfiles").unwrap(), "dotfiles");
        assert_eq!(name("x:/srv/日記"), None);
    }
}
