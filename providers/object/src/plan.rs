//! Works out what a publish must upload, and the manifest that will name it.

use std::collections::HashMap;

use stash_engine::provider::{Content, Listing, RemoteResult};

use crate::manifest::{Manifest, Step};
use crate::pointer::{Digest, Pointer};
use crate::tree::{Encoded, Tree};
use crate::uploads::Document;

/// The epoch that uploads belong to when they are published on `base`.
pub(crate) fn epoch_of(base: Option<&Manifest>) -> u64 {
    base.map_or(0, |base| base.epoch.number)
}

pub(crate) struct Plan {
    pub(crate) manifest: Manifest,
    /// The new nodes of the tree.
    pub(crate) nodes: Vec<Encoded>,
    /// The documents and nodes that must be stored before the manifest is.
    pub(crate) uploads: Vec<(Pointer, Content)>,
    /// The fingerprint of each object that is put.
    pub(crate) fingerprints: Listing,
}

impl Plan {
    /// Plans a push at the time `now`. `tree` holds the base's routes to the names in it, and
    /// `uploaded` what need not be sent again.
    pub(crate) fn new(
        base: Option<&Manifest>,
        tree: &Tree,
        (put, remove): (Vec<Document>, &[String]),
        mut uploaded: HashMap<Digest, Pointer>,
        now: u64,
        spares_uploads: bool,
    ) -> RemoteResult<Self> {
        for Document { name, sha256, .. } in &put {
            // Bytes that are put again under their own name are a repair, so no copy is trusted.
            if tree.get(name).is_some_and(|current| current.sha256 == *sha256) {
                uploaded.remove(sha256);
            }
        }
        let (mut uploads, mut written) = (Vec::new(), 0);
        let mut place = |sha256: &Digest, content: Content| {
            let size = content.size();
            written += size;
            let upload = || {
                let pointer = Pointer { sha256: sha256.clone(), epoch: epoch_of(base), size };
                uploads.push((pointer.clone(), content));
                pointer
            };
            uploaded.entry(sha256.clone()).or_insert_with(upload).clone()
        };

        let mut changes: Vec<_> = remove.iter().map(|name| (name.as_str(), None)).collect();
        let mut fingerprints = Listing::new();
        for Document { name, sha256, content } in &put {
            changes.push((name, Some(place(sha256, content.clone()))));
            fingerprints.insert(name.clone(), sha256.as_str().to_owned());
        }
        let growth = changes
            .iter()
            .map(|(name, new)| i64::from(new.is_some()) - i64::from(tree.get(name).is_some()));
        let count = base.map_or(0, |base| base.count).saturating_add_signed(growth.sum());

        let mut nodes = Vec::new();
        let root = tree.with(changes, &mut |node| {
            let pointer = place(&node.sha256, node.bytes.clone().into());
            nodes.push(node);
            pointer
        })?;
        let removed = remove.iter().filter_map(|name| Some(tree.get(name)?.size));
        let removed = removed.fold(0, u64::saturating_add);
        let step = Step { root, count, put: written, removed, now, spares_uploads };
        let manifest = Manifest::after(base, step);
        Ok(Self { manifest, nodes, uploads, fingerprints })
    }
}
