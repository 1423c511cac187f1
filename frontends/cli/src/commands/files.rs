//! `ls`, `cat`, `write`, `mv` and `rm`. None of them touches the network.

use std::io::{self, IsTerminal, Read};

use clap::Args;
use serde_json::json;
use stash_engine::{Address, Edit, Error, Home, MAX_FILE_SIZE};

use super::{Format, file, optional, place};
use crate::failure::{Failure, Result, quoted};
use crate::terminal::Terminal;

#[derive(Args)]
pub(super) struct Ls {
    /// A stash or a directory in one
    addr: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Ls {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let items = match &self.addr {
            None => home.names()?.iter().map(ToString::to_string).collect(),
            Some(address) => {
                let (stash, directory) = place(home, address)?;
                match (stash.list(directory.as_ref())?, directory) {
                    (items, Some(path)) if items.is_empty() => Err(Error::FileNotFound(path))?,
                    (items, _) => items,
                }
            }
        };
        if self.format.json {
            out.json(&json!({ "items": items }));
        } else {
            items.iter().for_each(|item| out.line(item));
        }
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Cat {
    /// The file, as STASH:PATH
    addr: String,
    /// Print this version, from `stash log`
    #[arg(long, value_name = "V")]
    version: Option<String>,
}

impl Cat {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        let file = match optional(self.version.as_deref())? {
            Some(version) => stash.read_at(&path, &version)?,
            None => stash.read(&path)?,
        };
        out.bytes(&file.content);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Write {
    /// The file, as STASH:PATH
    addr: String,
    /// Add to the end of the file
    #[arg(long, short)]
    append: bool,
}

impl Write {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        if io::stdin().is_terminal() {
            let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
            out.note(format_args!("Type the text, then {end} on a line of its own."));
        }
        let mut bytes = Vec::new();
        let read = io::stdin().take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes);
        if read.map_err(|error| Failure::new(error).about("Cannot read stdin"))? as u64
            > MAX_FILE_SIZE
        {
            return Err(Failure::new(format_args!(
                "{path} is too large: the input is over the limit of {} MiB; nothing was written",
                MAX_FILE_SIZE >> 20
            )));
        }
        stash
            .write(&path, &if self.append { Edit::Append(bytes) } else { Edit::Content(bytes) })?;
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Mv {
    /// The file or directory, as STASH:PATH
    from: String,
    /// Its new address in the same stash; one that ends in / is a directory to move it into
    to: String,
    /// Replace what is at the new address
    #[arg(long)]
    overwrite: bool,
}

impl Mv {
    pub(super) fn run(self, home: &Home) -> Result {
        let source: Address = self.from.parse()?;
        let (from, to) = source.move_to(&self.to.parse()?)?;
        match home.stash(&source.stash)?.rename(&from, &to, self.overwrite) {
            Err(error @ Error::FileExists(_)) => Err(Failure::from(error).hint(format_args!(
                "`stash mv --overwrite {} {}` replaces it",
                quoted(&self.from),
                quoted(&self.to)
            ))),
            other => Ok(other.map(drop)?),
        }
    }
}

#[derive(Args)]
pub(super) struct Rm {
    /// The file, as STASH:PATH
    addr: String,
}

impl Rm {
    pub(super) fn run(self, home: &Home) -> Result {
        let (stash, path) = file(home, &self.addr)?;
        Ok(stash.remove(&path)?)
    }
}
