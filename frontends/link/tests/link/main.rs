//! The link between a real hub and fake agents, as a phone sees it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[cfg(unix)]
mod acp;
mod chat;
mod opencode;
mod pairing;
mod phone;
mod prompts;
#[cfg(unix)]
mod pushing;
mod recovery;
mod repository;
mod requests;
mod rig;
mod ship;
mod stashes;
mod supervision;
