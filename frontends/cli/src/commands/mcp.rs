//! `mcp`. Stdout belongs to the protocol, so this command prints nothing there.

use std::collections::BTreeSet;

use clap::Args;
use stash_daemon::Delegate;
use stash_engine::{Home, Session, SessionOptions};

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
    /// Credit changes to this name [default: the author setting and the client's name]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
}

impl Mcp {
    pub(super) fn run(self, home: Home, out: &mut Terminal) -> Result {
        let names = self.stashes.iter().map(|name| Ok(stash(&home, name)?.name().clone()));
        let names: BTreeSet<_> = names.collect::<Result<_>>()?;
        let mut options = SessionOptions::default();
        options.stashes = Some(names).filter(|names| !names.is_empty());
        options.read_only = self.read_only;
        if prompt::is_possible() {
            out.note("This waits for an AI client on stdin; `stash install` sets one up. Ctrl-C ends it.");
        }
        let session = Session::new(home.clone(), options).with_mirror_delegate(Delegate(home));
        block_on(async { stash_mcp::serve_stdio(session, self.author).await.map_err(Failure::new) })
    }
}
