//! Tools for testing Stash and its providers.

pub mod conformance;
pub mod github;
pub mod simulation;
