//! A store and its host on a stream in memory, where every byte can be counted or held back.

#![cfg(test)]

mod bytes;
mod healing;
mod rig;
mod rude;

use stash_testkit::conformance::Fixture;

stash_testkit::conformance!(|| Fixture::new(rig::Site::new(), "notes"));
