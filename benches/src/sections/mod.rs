//! The sections, each of which makes one table.

mod ageing;
mod bulk;
mod calls;
mod crowd;
mod growth;
mod history;
mod limits;
mod linked;
mod live;
mod memory;
mod merges;
mod search;
mod traces;
mod volume;

use anyhow::Result;
use clap::ValueEnum;

use crate::Run;
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Section {
    /// Tool calls, beside the official filesystem server
    Calls,
    /// The same work in ever larger stashes
    Growth,
    /// Calls and saves in a linked folder, large and small, and the daemon at rest
    Linked,
    /// A save until another machine has it, beside Syncthing, and a hub with many replicas
    Live,
    /// Import and join beside bare Automerge, and grep beside ripgrep
    Bulk,
    /// Search beside grep, and with --locomo how much it finds
    Search,
    /// The daemon's memory
    Memory,
    /// The memory to move 2 GB, and a remote's size under constant edits
    Volume,
    /// Appending to a file with a long history
    History,
    /// A stash after a year of use, beside a new one with the same files
    Ageing,
    /// Recordings of real editing, beside bare Automerge
    Traces,
    /// Many HTTP clients at once
    Crowd,
    /// Each limit, just under it and ten times over
    Limits,
    /// The merges of a git repository, beside git; only if it is named, and with --repo
    Merges,
}

impl Section {
    pub(crate) fn measure(self, run: &Run) -> Result<Table> {
        match self {
            Self::Calls => calls::measure(run),
            Self::Growth => growth::measure(run),
            Self::Linked => linked::measure(run),
            Self::Live => live::measure(run),
            Self::Bulk => bulk::measure(run),
            Self::Search => search::measure(run),
            Self::Memory => memory::measure(run),
            Self::Volume => volume::measure(run),
            Self::History => history::measure(run),
            Self::Ageing => ageing::measure(run),
            Self::Traces => traces::measure(run),
            Self::Crowd => crowd::measure(run),
            Self::Limits => limits::measure(run),
            Self::Merges => merges::measure(run),
        }
    }
}
