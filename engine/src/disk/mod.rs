//! Files that survive a crash: how they are written, recognised and recovered.

mod durable;
mod journal;
mod layout;
mod lock;
mod meta;

pub use self::durable::replace_file;
pub(crate) use self::durable::{Staged, Stamp, parent, private_directory, replace, sync_directory};
pub(crate) use self::journal::{Journal, Opened};
pub(crate) use self::layout::{Aside, Layout, remove_abandoned};
pub(crate) use self::lock::Lock;
pub(crate) use self::meta::{FORMAT, Meta};
