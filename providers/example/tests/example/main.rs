//! The example keeps every rule of a provider, and works through its own `stash` binary.
#![cfg(test)]

mod binary;

use stash_provider_example::SqliteProvider;
use stash_testkit::conformance::Fixture;

stash_testkit::conformance!(fixture);

fn fixture() -> Fixture {
    let folder = tempfile::tempdir().unwrap();
    Fixture::new(SqliteProvider, folder.path().join("notes.db").to_str().unwrap()).keep(folder)
}
