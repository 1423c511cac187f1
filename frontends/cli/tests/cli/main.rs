//! Runs the `stash` binary as a person would, and compares what it says with snapshots.
//!
//! `INSTA_UPDATE=always cargo test -p stash-sync` rewrites them after a deliberate change.

#![cfg(test)]

#[macro_use]
mod world;

mod daemon;
mod encryption;
mod equipment;
mod files;
mod forget;
mod github;
mod help;
mod history;
#[cfg(feature = "hub")]
mod hosting;
#[cfg(feature = "hub")]
mod hub;
mod install;
mod json;
mod mcp;
mod output;
mod prune;
mod releases;
#[cfg(all(unix, feature = "hub", feature = "remote"))]
mod remote;
mod settings;
mod stashes;
mod transfer;
mod undo;
