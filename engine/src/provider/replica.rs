//! The local side of a sync, as a remote with its own protocol sees it.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

use super::store::Objects;
use crate::model::{DocId, Result};

/// A stash during one sync.
pub type Replica = Arc<dyn LocalReplica>;

/// What a [`SyncProvider`](super::SyncProvider) can ask of a stash. Documents go by their object
/// names, as in a [`Store`](super::Store), and their bytes are Automerge's.
#[async_trait]
pub trait LocalReplica: Debug + Send + Sync {
    /// The documents with changes that the remote is not known to have. The structure comes last,
    /// and must not reach the remote before the others do.
    async fn changed(&self) -> Result<Vec<String>>;

    /// The documents that were merged once and have since been damaged or lost here. They should
    /// be fetched again, even though the remote's copy has not changed.
    async fn missing(&self) -> Result<Vec<String>>;

    /// One document, or `None` if it is not here.
    async fn document(&self, name: &str) -> Result<Option<Outgoing>>;

    /// Merges the remote's documents into the live ones, durably. Names that are not those of
    /// documents are ignored, and a damaged document does not stop the others.
    async fn merge(&self, documents: Objects) -> Result<()>;

    /// Whether the provider's budget, and the purpose of this sync, allow a push now. If it says
    /// yes, the push is counted.
    fn may_publish(&self) -> bool;

    /// Notes that the remote now holds these documents.
    async fn sent(&self, documents: Vec<Outgoing>) -> Result<()>;
}

/// A document as it was when it was read for sending, to be given back to [`LocalReplica::sent`].
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub(crate) bytes: Vec<u8>,
    pub(crate) id: DocId,
    pub(crate) heads: Vec<u8>,
}

impl Outgoing {
    /// The whole document.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
