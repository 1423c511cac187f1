//! Stash's background process: MCP over HTTP, the sync loop, and the watch on linked folders.
//!
//! A [`Daemon`] serves one home, and a home has at most one. Other processes find it with
//! [`running`] and end it with [`stop`]. Detaching from the terminal and installing a `tracing`
//! subscriber are left to the program that runs it.
//!
//! This crate exists to serve the `stash` program. Other programs should use the daemon's routes,
//! or `stash-engine`.

mod account;
mod control;
mod daemon;
mod directories;
mod error;
mod folder;
mod guard;
mod inbox;
mod listen;
mod log;
mod mirror;
mod presence;
mod routes;
mod watch;
mod watcher;

pub use crate::control::{Delegate, is_healthy, stop};
pub use crate::daemon::{Daemon, DaemonOptions};
pub use crate::error::Error;
pub use crate::log::{log_path, open_log};
pub use crate::presence::{Running, endpoint, running};
pub use crate::routes::AUTHOR_HEADER;
