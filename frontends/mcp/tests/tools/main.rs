//! The tools, driven through the protocol as a client drives them.
#![allow(clippy::unwrap_used, clippy::panic)]

mod arguments;
mod client;
mod confined;
mod conflicts;
mod editing;
mod history;
mod links;
mod listing;
mod machine;
mod offer;
mod reading;
mod searching;
mod spec;
mod syncing;
mod turns;
mod versions;
