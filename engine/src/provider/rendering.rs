//! The contract of a store that shows plain files beside the documents.

use std::time::SystemTime;

use async_trait::async_trait;

use super::store::{Fingerprint, Listing, Objects, Revision};
use crate::model::RemoteResult;

/// Reports what people did to the plain files, so that the engine can take it in.
///
/// Fingerprints are those of [`Store::fingerprint`](super::Store::fingerprint).
#[async_trait]
pub trait Rendering: Send + Sync {
    /// How the plain files at `at` differ from those that Stash last published.
    ///
    /// It is called for every new revision, after [`Store::list`](super::Store::list), and should
    /// cost no request when Stash made that revision. Whatever the store never renders is left out.
    async fn outside(&self, at: &Revision) -> RemoteResult<Outside>;

    /// The bytes of plain files, by path, on the terms of [`Store::read`](super::Store::read).
    async fn read_files(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects>;
}

/// Edits made to the plain files by something other than Stash.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outside {
    /// The last revision that Stash published, which the store can still list and read. `None`
    /// if there is none, and then every file counts as added.
    pub since: Option<Revision>,
    /// The net change to each path since then. A move is a removal and an addition.
    pub changes: Vec<OutsideChange>,
}

impl Outside {
    /// The given changes, made on top of the revision `since`.
    pub fn new(since: Option<Revision>, changes: Vec<OutsideChange>) -> Self {
        Self { since, changes }
    }
}

/// What became of one plain file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutsideChange {
    /// The path as the remote spells it.
    pub path: String,
    /// The file's fingerprint now, or `None` if it was removed.
    pub fingerprint: Option<Fingerprint>,
    /// The file's size now, if the store knows it without reading the file.
    pub size: Option<u64>,
    /// Who made the change.
    pub author: String,
    /// When they made it.
    pub time: SystemTime,
}

impl OutsideChange {
    /// A change that leaves `path` with this fingerprint, or removes it.
    pub fn new(
        path: impl Into<String>,
        fingerprint: Option<Fingerprint>,
        author: impl Into<String>,
        time: SystemTime,
    ) -> Self {
        Self { path: path.into(), fingerprint, size: None, author: author.into(), time }
    }
}
