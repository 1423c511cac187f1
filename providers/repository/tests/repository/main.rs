//! Tests of trees, plans and history, none of which needs a host.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod history;
mod plan;
mod tree;

use stash_repository::{Entry, Mode, ObjectId, Tree};

fn entry(mode: Mode, content: &str) -> Entry {
    Entry::new(mode, ObjectId::of_blob(content.as_bytes()), None)
}

/// A tree in which each file holds its own path.
fn tree_of(entries: &[(&str, Mode)]) -> Tree {
    entries.iter().map(|&(path, mode)| (path.to_owned(), entry(mode, path))).collect()
}
