//! Linked folders on the real file system, driven through the `stash` binary and a shell.

#![cfg(test)]
#![cfg(unix)]

#[macro_use]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "`service` uses the rest"))]
#[path = "../cli/world.rs"]
mod world;

mod attributes;
mod conflicts;
mod crowding;
mod desk;
mod directories;
mod leaks;
mod linking;
mod pauses;
mod saves;
mod scans;
mod service;
mod setup;
mod skipped;
mod terminal;
mod unseen;
mod watching;
