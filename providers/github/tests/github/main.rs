//! Tests of the `github:` provider against the fake GitHub.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod conformance;
mod history;
mod keys;
mod pushes;
mod reads;
mod rig;
mod schemas;
