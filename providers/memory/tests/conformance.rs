//! The memory provider keeps every rule of a provider.

use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::{Fixture, unique_name};

stash_testkit::conformance!(|| Fixture::new(MemoryProvider, unique_name()));
