//! Putting the stash that is being set up on its remote.

use stash_engine::provider::RemoteErrorKind;
use stash_engine::{Error, Home, JoinOptions, Key, Passphrase, Stash, StashName};

use super::Setup;
use crate::commands::lifecycle::connect_options;
use crate::failure::{Failure, Result, quoted};
use crate::process::block_on;
use crate::terminal::wording::count;
use crate::terminal::{Terminal, prompt};

impl Setup {
    pub(super) fn join_or_create(
        &self,
        home: &Home,
        name: &StashName,
        key: &Key,
        out: &mut Terminal,
    ) -> Result<Stash> {
        let mut typed = None;
        let mut join = |adopt, out: &mut Terminal| {
            self.source.unlocking(|passphrase| {
                let mut options = JoinOptions::default();
                (options.adopt, options.passphrase, typed) =
                    (adopt, passphrase.clone(), passphrase);
                out.with_progress("Looking at the remote", |progress| {
                    options.progress = progress;
                    block_on(async { Ok(home.join(name, key, &options).await) })
                })
            })
        };
        let joined = match join(false, out)? {
            Err(Error::RemoteForeign(_))
                if !self.yes
                    && !self.encrypt
                    && prompt::confirm(&format!(
                        "{key} holds plain files. Make them a stash?"
                    ))? =>
            {
                join(true, out)?
            }
            other => other,
        };
        match joined {
            Ok(stash) => {
                let status = stash.status()?;

                out.line(format_args!("Joined {key} as {name}: {}", count(status.files, "file")));
                Ok(stash)
            }
            Err(error)
                if matches!(error, Error::RemoteEmpty(_))
                    || error.remote_kind() == Some(RemoteErrorKind::NotFound) =>
            {
                self.create(home, name, key, typed, out)
            }
            Err(other) => Err(other.into()),
        }
    }

    /// A passphrase that was given is meant for encrypting.
    fn create(
        &self,
        home: &Home,
        name: &StashName,
        key: &Key,
        given: Option<Passphrase>,
        out: &mut Terminal,
    ) -> Result<Stash> {
        let passphrase = match given {
            None => self.new_passphrase(out)?,
            given => given,
        };
        let stash = out.with_progress(format_args!("Creating {name}"), |progress| {
            let options =
                connect_options(false, passphrase.is_some(), passphrase.clone(), progress);
            block_on(async { Ok(home.create_with_remote(name, key, options).await) })
        })?;
        let stash = stash.map_err(refusal)?;
        out.line(format_args!("Created {name} at {key}"));
        passphrase.inspect(|passphrase| self.source.reveal(passphrase, out));
        Ok(stash)
    }

    /// Gives a remote to a stash that is on this machine only.
    pub(super) fn connect(
        &self,
        home: &Home,
        stash: Stash,
        key: &Key,
        out: &mut Terminal,
    ) -> Result<Stash> {
        let name = stash.name();
        if let Some(own) = stash.key()? {
            return Err(Failure::new(format_args!("{name} syncs with {own}"))
                .hint(format_args!("`stash connect {name} {}` moves it", quoted(key.as_ref()))));
        }
        let new = self.new_passphrase(out)?;
        let mut connect = |passphrase| {
            out.with_progress(format_args!("Connecting {name}"), |progress| {
                let options = connect_options(false, new.is_some(), passphrase, progress);
                block_on(async { Ok(home.connect(name, key, options).await) })
            })
        };
        let outcome =
            if new.is_some() { connect(new.clone()) } else { self.source.unlocking(connect) }?;
        // The key is in use as soon as the remote is the stash's, even if the sync then fails.
        if let (Some(passphrase), Some(_)) = (&new, stash.key()?) {
            self.source.reveal(passphrase, out);
        }
        outcome.map_err(refusal)?;
        out.line(format_args!("Connected {name} to {key}"));
        Ok(stash)
    }

    fn new_passphrase(&self, out: &mut Terminal) -> Result<Option<Passphrase>> {
        let question =
            "Encrypt it? The remote then cannot read your files, nor show them on its website";
        let is_wanted = self.encrypt || (!self.yes && prompt::confirm(question)?);
        is_wanted.then(|| self.source.choose(out)).transpose()
    }
}

/// The usual hint names a flag that `setup` does not have.
fn refusal(error: Error) -> Failure {
    match error {
        Error::RemotePublic(_) => Failure::new(error)
            .hint("make it private, or use `stash create --public` if the stash is for everyone"),
        other => other.into(),
    }
}
