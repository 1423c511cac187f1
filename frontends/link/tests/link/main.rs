//! The link between a real hub and a fake OpenCode of each version, as a phone sees it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod chat;
mod opencode;
mod pairing;
mod phone;
mod recovery;
mod requests;
mod rig;
mod ship;
mod stashes;
mod supervision;
