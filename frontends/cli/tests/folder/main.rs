//! Linked folders on the real file system, driven through the `stash` binary and a shell.

#![cfg(test)]
#![cfg(unix)]

#[macro_use]
#[path = "../cli/world.rs"]
mod world;

mod desk;
mod linking;
mod pauses;
mod saves;
mod scans;
mod service;
mod skipped;
mod watching;
