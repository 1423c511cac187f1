//! The `dir:PATH` and `s3:BUCKET/PREFIX` providers: a remote in a folder or in a bucket.
//!
//! Neither can change two keys at once, and the only condition that both can put on a write is
//! that the key is absent. So documents are stored under their hashes, a tree of such objects maps
//! names to them, and a publish takes effect by creating the next numbered manifest, which points
//! at the tree's root. `docs/contributors/object-layout.md` describes the layout and why
//! collection is safe.

mod bucket;
mod catalog;
mod collect;
mod dir;
mod downloads;
#[cfg(unix)]
mod flush;
mod manifest;
mod nodes;
mod notices;
mod plan;
mod pointer;
mod s3;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod uploads;
mod watch;

use stash_engine::provider::{RemoteError, RemoteResult};

pub use crate::dir::DirProvider;
pub use crate::s3::S3Provider;

stash_engine::register!(DirProvider);
stash_engine::register!(S3Provider);

/// Runs work that reads a push's contents, off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> RemoteResult<T> + Send + 'static,
) -> RemoteResult<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| RemoteError::network(format!("The sync was interrupted: {error}")))?
}
