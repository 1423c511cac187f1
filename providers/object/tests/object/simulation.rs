//! The seeded scripts lose no write in a folder or in a bucket.

use stash_testkit::simulation::{Stage, run};

#[test]
fn no_script_loses_a_write_in_a_folder() {
    run(25, async |_| Stage::new(crate::dir::fixture()));
}

#[test]
#[ignore = "needs minio"]
fn no_script_loses_a_write_in_a_bucket() {
    run(10, async |_| Stage::new(crate::minio::fixture()));
}
