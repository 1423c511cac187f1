//! Tests for a provider of Stash remotes.
//!
//! [`conformance!`] defines a test for each rule that a provider must keep. [`simulation::run`]
//! runs random scripts of several clients on a store, and checks that no write is lost. Both take a
//! [`Fixture`](conformance::Fixture):
//!
//! ```no_run
//! use stash_provider_memory::MemoryProvider;
//! use stash_testkit::conformance::{Fixture, unique_name};
//! use stash_testkit::simulation::{self, Stage};
//!
//! fn fixture() -> Fixture {
//!     Fixture::new(MemoryProvider, unique_name())
//! }
//!
//! stash_testkit::conformance!(fixture);
//!
//! // In a `#[test]` of your own:
//! simulation::run(50, async |_clock| Stage::new(fixture()));
//! ```
//!
//! A release may add checks of rules that the provider contract already states, and may draw other
//! scripts from a seed. What this documentation does not show, such as the fake GitHub, serves
//! Stash's own tests and may change in any release.

pub mod conformance;
mod copy;
#[doc(hidden)]
pub mod github;
#[doc(hidden)]
pub mod minio;
pub mod simulation;

#[doc(hidden)]
pub use crate::copy::copy_folder;
