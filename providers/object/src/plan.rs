//! Works out what a publish must upload, and the manifest that will name it.

use std::collections::HashMap;

use stash_engine::provider::{Batch, RemoteError, RemoteResult};

use crate::manifest::Manifest;
use crate::pointer::{Digest, Pointer};
use crate::tree::{Encoded, Tree};

/// The epoch that uploads belong to when they are published on `base`.
pub(crate) fn epoch_of(base: Option<&Manifest>) -> u64 {
    base.map_or(0, |base| base.epoch.number)
}

pub(crate) struct Plan<'a> {
    pub(crate) manifest: Manifest,
    /// The new nodes of the tree.
    pub(crate) nodes: Vec<Encoded>,
    documents: HashMap<Digest, &'a [u8]>,
    /// The documents and nodes that the remote does not have yet.
    unsent: HashMap<Digest, Pointer>,
}

impl<'a> Plan<'a> {
    /// Plans `batch` at the time `now`. `tree` holds the base's routes to the names in the batch,
    /// and `uploaded` what need not be sent again.
    pub(crate) fn new(
        base: Option<&Manifest>,
        tree: &Tree,
        batch: &'a Batch,
        mut uploaded: HashMap<Digest, Pointer>,
        now: u64,
    ) -> RemoteResult<Self> {
        // Bytes that are put again under their own name are a repair, so no copy is trusted.
        for object in &batch.put {
            let current = tree.get(object.name()).map(|pointer| &pointer.sha256);
            if let Some(sha256) = current.filter(|sha256| sha256.as_str() == object.fingerprint()) {
                uploaded.remove(sha256);
            }
        }
        let (mut unsent, mut written) = (HashMap::new(), 0);
        let mut place = |sha256: &Digest, bytes: &[u8]| {
            let size = bytes.len() as u64;
            written += size;
            uploaded.get(sha256).cloned().unwrap_or_else(|| {
                let pointer = Pointer { sha256: sha256.clone(), epoch: epoch_of(base), size };
                unsent.insert(sha256.clone(), pointer.clone());
                pointer
            })
        };

        let mut changes: Vec<_> = batch.remove.iter().map(|name| (name.as_str(), None)).collect();
        let mut documents = HashMap::new();
        for object in &batch.put {
            let sha256 = Digest::try_from(object.fingerprint().to_owned()).map_err(|fault| {
                RemoteError::rejected(format!("The fingerprint of {} is {fault}", object.name()))
            })?;
            changes.push((object.name(), Some(place(&sha256, object.bytes()))));
            documents.insert(sha256, object.bytes());
        }
        let growth = changes
            .iter()
            .map(|(name, new)| i64::from(new.is_some()) - i64::from(tree.get(name).is_some()));
        let count = base.map_or(0, |base| base.count).saturating_add_signed(growth.sum());

        let mut nodes = Vec::new();
        let root = tree.with(changes, &mut |node| {
            let pointer = place(&node.sha256, &node.bytes);
            nodes.push(node);
            pointer
        })?;
        let manifest = Manifest::after(base, root, count, written, now);
        Ok(Self { manifest, nodes, documents, unsent })
    }

    /// What must be stored before the manifest is.
    pub(crate) fn uploads(&self) -> Vec<(Pointer, &[u8])> {
        let mut contents = self.documents.clone();
        contents.extend(self.nodes.iter().map(|node| (node.sha256.clone(), node.bytes.as_slice())));
        let unsent = |(sha256, bytes)| Some((self.unsent.get(&sha256)?.clone(), bytes));
        contents.into_iter().filter_map(unsent).collect()
    }
}
