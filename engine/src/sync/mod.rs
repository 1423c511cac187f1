//! Syncing a stash with its remote.
//!
//! A pass looks at the remote, merges what is new into the live documents, and publishes what the
//! remote lacks on condition that it has not moved. No lock on the documents is held while the
//! network is awaited, and a pass may be dropped at any await.

mod exchange;
mod exclusive;
mod fetch;
mod format;
mod listen;
mod network;
mod outside;
mod outside_edits;
mod pace;
mod pass;
mod receive;
mod render;
mod retry;
mod send;
mod skipped;
mod spool;
mod state;
mod survey;
mod syncer;
mod tails;
mod whole;
mod worker;

pub(crate) use self::network::Network;
pub(crate) use self::pass::Mode;
pub(crate) use self::retry::retrying;
pub(crate) use self::send::pending;
pub(crate) use self::state::{LastSync, RemoteState};
pub(crate) use self::survey::{Survey, survey};
pub(crate) use self::syncer::{Syncer, as_store};
