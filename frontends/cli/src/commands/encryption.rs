//! `passphrase`, and how `create`, `join` and `connect` come by one.

use clap::Args;
use stash_engine::{Error, Home, Passphrase};

use super::stash;
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::{Terminal, prompt};

/// A passphrase of fewer characters is warned of.
const SHORT: usize = 16;

/// How often a person may mistype one.
const TRIES: usize = 3;

// A doc comment here would replace the commands' own.
#[derive(Args)]
pub(super) struct Source {
    /// Read the passphrase from stdin
    #[arg(long)]
    with_passphrase: bool,
}

impl Source {
    pub(super) fn is_given(&self) -> bool {
        self.with_passphrase
    }

    /// A passphrase for a new key: the one on stdin, or else a random one.
    pub(super) fn choose(&self, out: &mut Terminal) -> Result<Passphrase> {
        if !self.with_passphrase {
            return Ok(Passphrase::generate());
        }
        let typed = prompt::secret_from_stdin("New passphrase")?;
        if prompt::is_possible() && prompt::secret("The same again")? != typed {
            return Err(Failure::new("The two differ; nothing was changed"));
        }
        let passphrase: Passphrase = typed.parse()?;
        if passphrase.as_str().chars().count() < SHORT {
            out.warn("That passphrase is short, and whoever can read the remote can try guesses");
        }
        Ok(passphrase)
    }

    /// Shows a passphrase that [`choose`](Self::choose) made up.
    pub(super) fn reveal(&self, passphrase: &Passphrase, out: &mut Terminal) {
        if !self.with_passphrase {
            out.line(format_args!("Passphrase: {}", passphrase.as_str()));
            out.note("Keep it safe: it is not shown again, and another machine needs it to join");
        }
    }

    /// Does `work` on a remote that may be encrypted already: with the passphrase on stdin, or else
    /// with none, and then with what a person types if one proves to be needed.
    pub(super) fn unlocking<T>(
        &self,
        mut work: impl FnMut(Option<Passphrase>) -> Result<Result<T, Error>>,
    ) -> Result<Result<T, Error>> {
        let given = self.with_passphrase.then(|| prompt::secret_from_stdin("Passphrase"));
        let mut outcome = work(given.transpose()?.map(|text| text.parse()).transpose()?)?;
        for _ in 0..TRIES {
            let question = match &outcome {
                _ if !prompt::is_possible() => break,
                Err(Error::PassphraseNeeded(_)) => "Passphrase",
                Err(Error::WrongPassphrase(_)) => "That was wrong. Passphrase",
                _ => break,
            };
            outcome = work(Some(prompt::secret(question)?.parse()?))?;
        }
        Ok(outcome)
    }
}

#[derive(Args)]
pub(super) struct ChangePassphrase {
    /// The stash, which gets a random passphrase unless you give one
    name: String,
    #[command(flatten)]
    source: Source,
}

impl ChangePassphrase {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let stash = stash(home, &self.name)?;
        let (name, passphrase) = (stash.name(), self.source.choose(out)?);
        out.with_progress(format_args!("Syncing {name}"), |progress| {
            block_on(async { Ok(home.change_passphrase(name, &passphrase, &progress).await?) })
        })?;
        out.line(format_args!("Changed the passphrase of {name}; machines that have joined go on"));
        self.source.reveal(&passphrase, out);
        Ok(())
    }
}
