//! Stash's file tools for AI agents, over the Model Context Protocol.
//!
//! [`Server`] offers the tools on any `rmcp` transport, and [`serve_stdio`] runs it as a client's
//! child process. Each tool is a thin layer over a [`Session`](stash_engine::Session), which does
//! the syncing and remembers what each caller has read.
//!
//! This crate exists to serve the `stash` program. Other programs should use the tools, or
//! `stash-engine`.

mod answer;
mod page;
mod schema;
mod server;
mod signal;
mod stdio;
mod tools;

pub use crate::server::{MAX_MESSAGE_SIZE, Server};
pub use crate::signal::termination;
pub use crate::stdio::{serve, serve_stdio};
