//! The Stash engine.
#![allow(dead_code, unused_imports)]

mod ambient;
mod error;
mod names;
pub mod provider;
mod sync {
    /// A handle on a replica.
    #[derive(Debug)]
    pub struct Replica;
}

pub(crate) use crate::ambient::SystemClock;
pub use crate::ambient::{Clock, Entropy};
pub use crate::error::{Error, Result};
pub use crate::names::{Address, FilePath, Key, StashName};
