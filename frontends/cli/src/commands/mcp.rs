//! `mcp`. Stdout belongs to the protocol, so this command prints nothing there.

use std::collections::BTreeSet;

use clap::Args;
use stash_daemon::Delegate;
use stash_engine::{Access, Home, Session, SessionOptions};

use super::stash;
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Mcp {
    /// Show only this stash; may be repeated
    #[arg(long = "stash", value_name = "NAME")]
    stashes: Vec<String>,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    limits: Limits,
    /// Credit changes to this name [default: the author setting and the client's name]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
}

// A doc comment here would replace the commands' own.
#[derive(Args, Default)]
pub(super) struct Limits {
    /// Let the agent change only these files, as in 'drafts/**' or 'notes:inbox.md'; may be repeated
    #[arg(long, value_name = "GLOB")]
    writable: Vec<String>,
    /// Hide these files from the agent, as in 'private/' or '*.key'; may be repeated
    #[arg(long, value_name = "GLOB")]
    hide: Vec<String>,
}

impl Limits {
    /// A mistyped stash is refused, since its files would otherwise stay in view.
    pub(super) fn access(&self, home: &Home) -> Result<Access> {
        let access = Access::new(&self.writable, &self.hide)?;
        access.stashes().try_for_each(|name| home.stash(name).map(drop))?;
        Ok(access)
    }

    /// As they are given to `stash mcp`.
    pub(super) fn arguments(&self) -> Vec<String> {
        let writable = self.writable.iter().map(|glob| ("--writable", glob));
        let all = writable.chain(self.hide.iter().map(|glob| ("--hide", glob)));
        let words = |(flag, glob): (&str, &String)| match glob.starts_with('-') {
            true => vec![format!("{flag}={glob}")],
            false => vec![flag.to_owned(), glob.clone()],
        };
        all.flat_map(words).collect()
    }
}

impl Mcp {
    pub(super) fn run(self, home: Home, out: &mut Terminal) -> Result {
        let names = self.stashes.iter().map(|name| Ok(stash(&home, name)?.name().clone()));
        let names: BTreeSet<_> = names.collect::<Result<_>>()?;
        let mut options = SessionOptions::default();
        options.stashes = Some(names).filter(|names| !names.is_empty());
        (options.read_only, options.access) = (self.read_only, self.limits.access(&home)?);
        if prompt::is_possible() {
            out.note("This waits for an AI client on stdin; `stash install` sets one up. Ctrl-C ends it.");
        }
        let session = Session::new(home.clone(), options).with_mirror_delegate(Delegate(home));
        block_on(async { stash_mcp::serve_stdio(session, self.author).await.map_err(Failure::new) })
    }
}
