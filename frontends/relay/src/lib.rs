//! What a hub and a machine say to each other, as JSON text frames on one WebSocket.
//!
//! A machine reports states, not happenings: each [`Update`] can be repeated without harm. So after
//! a broken connection the machine reports again whatever the hub may lack, and nothing is replayed.
//! A hub can ask only for a [`Command`]. Times are milliseconds since the Unix epoch.
//!
//! This crate exists to serve the `stash` program, as a part of `stash-hub` and `stash-link`. Its
//! types grow with the protocol, so they are hidden and no public API. The JSON is what stays.
//!
//! # Changing the JSON
//!
//! Hubs and machines are upgraded apart, and both also store this JSON. So nothing is renamed or
//! removed, and a new field needs a default. Either side passes over a field that it does not know.
//! A machine also passes over an unknown frame, and refuses an unknown command. A hub hangs up on an
//! unknown frame or variant, so a machine may send a new one only if [`Down::Welcome`] has offered it,
//! or in answer to a command that is as new.

#![allow(missing_docs, reason = "a field is documented where its name is not enough")]

mod chat;
mod command;
mod conflict;
mod frame;
mod pairing;
mod ship;

#[doc(hidden)]
pub use crate::chat::*;
#[doc(hidden)]
pub use crate::command::*;
#[doc(hidden)]
pub use crate::conflict::*;
#[doc(hidden)]
pub use crate::frame::*;
#[doc(hidden)]
pub use crate::pairing::*;
#[doc(hidden)]
pub use crate::ship::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
