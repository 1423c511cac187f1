//! On systems other than Linux, the one recursive watch on a folder covers its directories.
//!
//! Its events come after a delay that nothing bounds.

use std::io;
use std::path::Path;
use std::sync::Arc;

use stash_engine::Watched;

use crate::inbox::Inbox;

#[derive(Clone)]
pub(crate) struct Directories;

impl Directories {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) async fn keep_delivering(&self) {
        std::future::pending().await
    }

    pub(super) fn add(&self, _: &Path, _: &Arc<Inbox>) -> io::Result<Watched> {
        Ok(Watched::Loosely)
    }

    pub(super) fn retain(&self, _: &Path, _: &Arc<Inbox>, _: impl Fn(&Path) -> bool) {}

    pub(super) fn catch_up(&self) {}
}
