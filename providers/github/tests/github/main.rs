//! Tests of the `github:` provider against the fake GitHub.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod cases;
mod conformance;
mod costs;
mod failures;
mod history;
mod keys;
mod machine;
mod pushes;
mod reads;
mod rig;
mod schemas;
mod skipped;
mod website;
