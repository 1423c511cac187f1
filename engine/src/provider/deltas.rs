//! The contract of a store that can move only what has changed.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::store::{Fingerprint, Objects, Revision};
use crate::model::RemoteResult;

/// Object names, each with its new fingerprint unless it was removed.
pub type ListingChanges = BTreeMap<String, Option<Fingerprint>>;

/// What a [`Store`](super::Store) adds so that bytes follow the change.
///
/// Documents grow at their ends, so the store needs no knowledge of them. It must also obey
/// [`Push::append_to`](super::Push::append_to).
#[async_trait]
pub trait Deltas: Send + Sync {
    /// How the listing at `at` differs from that at `since`. It may name objects that ended up as
    /// they were. `None` if the store cannot tell, upon which the engine asks for the whole listing.
    async fn list_since(
        &self,
        since: &Revision,
        at: &Revision,
    ) -> RemoteResult<Option<ListingChanges>>;

    /// The ends of objects at a revision. It leaves out one that does not start as its [`Tail`] says,
    /// and may leave out any other. The engine reads those whole.
    async fn read_tails(
        &self,
        at: &Revision,
        wanted: &BTreeMap<String, Tail>,
    ) -> RemoteResult<Objects>;
}

/// The part of an object that follows an earlier state of it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Tail {
    /// The object's fingerprint now.
    pub fingerprint: Fingerprint,
    /// Its fingerprint then.
    pub after: Fingerprint,
    /// How many bytes it had then.
    pub offset: u64,
}

impl Tail {
    /// What follows the first `offset` bytes, which had the fingerprint `after`.
    pub fn new(fingerprint: Fingerprint, after: Fingerprint, offset: u64) -> Self {
        Self { fingerprint, after, offset }
    }
}
