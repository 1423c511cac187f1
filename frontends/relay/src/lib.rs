//! What a hub and a machine say to each other, as JSON text frames on one WebSocket.
//!
//! A machine reports states, not happenings: each [`Update`] can be repeated without harm. So after
//! a broken connection the machine reports again whatever the hub may lack, and nothing is replayed.
//! A hub can ask only for a [`Command`]. Times are milliseconds since the Unix epoch.
//!
//! This crate is a part of `stash-hub` and `stash-link`. What is kept stable is the JSON, by
//! [`PROTOCOL`], and not these Rust types.

#![allow(missing_docs, reason = "a field is documented where its name is not enough")]

mod chat;
mod command;
mod frame;
mod pairing;

pub use crate::chat::*;
pub use crate::command::*;
pub use crate::frame::*;
pub use crate::pairing::*;
