//! Syncing a stash with its remote.
//!
//! A pass looks at the remote, merges what is new into the live documents, and publishes what the
//! remote lacks on condition that it has not moved. No lock on the documents is held while the
//! network is awaited, and a pass may be dropped at any await.

mod driver;
mod exchange;
mod fetch;
mod inbox;
mod intake;
mod outbox;
mod outside;
mod pace;
mod pass;
mod render;
mod replica;
mod retry;
mod skipped;
mod spool;
mod state;

pub(crate) use self::driver::Driver;
pub(crate) use self::exchange::{structure, survey};
pub(crate) use self::pace::Pacer;
pub(crate) use self::pass::Mode;
pub use self::pass::{MassDeletion, SyncOptions, SyncReport};
pub use self::replica::{Outgoing, Replica};
pub(crate) use self::retry::retrying;
