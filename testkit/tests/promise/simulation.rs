//! The seeded scripts, on the memory provider and on the GitHub provider with its fake.

mod data;
mod documents;
mod merges;
mod record;

use stash_provider_github::GitHubProvider;
use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::{Fixture, unique_name};
use stash_testkit::github::FakeGitHub;
use stash_testkit::simulation::{Stage, explore, run};

#[test]
fn no_script_loses_a_write_in_memory() {
    run(250, async |_| Stage::new(Fixture::new(MemoryProvider, unique_name())));
}

#[test]
fn no_script_loses_a_write_when_encrypted() {
    run(40, async |_| Stage::new(Fixture::new(MemoryProvider, unique_name())).encrypted());
}

#[test]
fn no_script_loses_a_write_on_github() {
    run(50, async |clock| {
        let github = FakeGitHub::start().await.with_clock(clock).without_limits();
        Stage::new(Fixture::new(GitHubProvider, "owner/notes")).on_github(github)
    });
}

#[test]
fn no_merge_of_generated_documents_needs_repair() {
    explore(120, &merges::scripts(), merges::play);
}
