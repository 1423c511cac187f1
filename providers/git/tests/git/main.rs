//! The `git:` provider against real repositories, clones and servers.
#![cfg(test)]

mod addresses;
#[cfg(unix)]
mod backend;
mod clones;
mod hosts;
mod moving;
mod repositories;
mod rig;
mod trimming;
#[cfg(unix)]
mod users;

use stash_provider_git::GitProvider;
use stash_testkit::conformance::Fixture;
use stash_testkit::simulation::{Stage, run};

stash_testkit::conformance!(fixture);

fn fixture() -> Fixture {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("not yet/100%20 caf\u{e9} #1 $(x).git");
    Fixture::new(GitProvider, path.to_str().unwrap()).keep(scratch)
}

#[test]
fn no_script_loses_a_write() {
    run(10, async |_| Stage::new(fixture()));
}
