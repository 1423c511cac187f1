//! Tests of the promise that no acknowledged write is lost, through the engine's public API.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod conflicts;
mod damage;
mod files;
mod forgetting;
mod history;
mod homes;
mod interop;
mod joining;
mod long_histories;
mod long_texts;
mod merging;
mod model;
mod peer;
mod pruning;
mod settling;
mod simulation;
mod sweeping;
mod syncing;
mod undoing;
mod versions;
