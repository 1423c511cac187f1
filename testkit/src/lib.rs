//! Tools for testing Stash and its providers.

pub mod conformance;
mod copy;
pub mod github;
pub mod simulation;

pub use crate::copy::copy_folder;
