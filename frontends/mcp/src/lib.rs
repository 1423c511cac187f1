//! Stash's file tools for AI agents, over the Model Context Protocol.
//!
//! [`Server`] offers the tools on any `rmcp` transport, and [`serve_stdio`] runs it as a client's
//! child process. Each tool is a thin layer over a [`Session`](stash_engine::Session), which does
//! the syncing and remembers what each caller has read.
//!
//! This crate exists to serve the `stash` program, and its Rust API may change in any release, as
//! `rmcp`'s does. What is stable is the tools: their names, arguments and results.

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
