//! Loads the nodes of a tree: from memory, else from the cache folder, else from the remote.
//!
//! Both caches keep one node for each slot, so they stay the size of the tree with no eviction.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use stash_engine::provider::RemoteResult;
use tokio::task::spawn_blocking;

use crate::bucket::{Bucket, CONCURRENCY};
use crate::pointer::{Digest, Pointer};
use crate::tree::{Encoded, Node, Slot, Tree, route};

/// Far above any node that Stash writes.
const MAX_NODE: u64 = 256 << 10;

/// Which part of a tree to load.
pub(crate) struct Scope(Option<BTreeSet<String>>);

impl Scope {
    pub(crate) const WHOLE: Self = Self(None);

    /// The nodes on the routes to these names.
    pub(crate) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Some(names.into_iter().map(|name| route(name).as_str().to_owned()).collect()))
    }

    fn covers(&self, slot: &Slot) -> bool {
        let leads_to = |routes: &BTreeSet<String>| {
            routes.range::<String, _>(slot..).next().is_some_and(|route| route.starts_with(slot))
        };
        self.0.as_ref().is_none_or(leads_to)
    }
}

pub(crate) struct Nodes {
    folder: PathBuf,
    memory: Mutex<HashMap<Slot, (Digest, Arc<Node>)>>,
}

impl Nodes {
    pub(crate) fn new(cache: &Path) -> Self {
        Self { folder: cache.join("tree"), memory: Mutex::default() }
    }

    /// Loads part of the tree at `root`. What cost a request is kept, even after a failure.
    pub(crate) async fn load(
        &self,
        bucket: &Bucket,
        root: &Pointer,
        scope: &Scope,
    ) -> RemoteResult<Tree> {
        let mut fetched = Vec::new();
        let tree = self.descend(bucket, root, scope, &mut fetched).await;
        self.remember(fetched).await;
        tree
    }

    /// It goes on past a missing node. That may only have been collected, and the next attempt
    /// then has little left to fetch.
    async fn descend(
        &self,
        bucket: &Bucket,
        root: &Pointer,
        scope: &Scope,
        fetched: &mut Vec<Encoded>,
    ) -> RemoteResult<Tree> {
        let mut tree = Tree::default();
        let (mut seen, mut missing) = (HashSet::new(), None);
        let mut level = vec![(Slot::new(), root.clone())];
        while !level.is_empty() {
            self.recall(&level).await;
            let (mut loaded, mut requests) = (Vec::new(), Vec::new());
            for (slot, pointer) in level.drain(..) {
                // No two slots hold the same node, and a few that did could unfold without end.
                if !seen.insert(pointer.sha256.clone()) {
                    return Err(bucket.damaged(&pointer.key()));
                }
                match self.known(&slot, &pointer) {
                    Some(node) => loaded.push((slot, node)),
                    None => requests.push(fetch(bucket, slot, pointer)),
                }
            }
            let mut answers = stream::iter(requests).buffer_unordered(CONCURRENCY);
            while let Some(answer) = answers.try_next().await? {
                match answer {
                    Ok(encoded) => {
                        loaded.push((encoded.slot.clone(), encoded.node.clone()));
                        fetched.push(encoded);
                    }
                    Err(pointer) => missing = Some(pointer),
                }
            }
            for (slot, node) in loaded {
                if let Node::Branch(children) = &*node {
                    let below = children.iter().map(|(d, to)| (format!("{slot}{d}"), to.clone()));
                    level.extend(below.filter(|(slot, _)| scope.covers(slot)));
                }
                tree.0.insert(slot, node);
            }
        }
        missing.map_or(Ok(tree), |pointer| Err(bucket.damaged(&pointer.key())))
    }

    /// Keeps nodes for later loads.
    pub(crate) async fn remember(&self, nodes: Vec<Encoded>) {
        if nodes.is_empty() {
            return;
        }
        self.hold(&nodes);
        let folder = self.folder.clone();
        // A torn file fails its hash when it is read, so these writes need no care.
        let saved = spawn_blocking(move || {
            std::fs::create_dir_all(&folder)?;
            nodes.iter().try_for_each(|node| std::fs::write(file(&folder, &node.slot), &node.bytes))
        });
        if let Ok(Err(error)) = saved.await {
            tracing::debug!(%error, "could not cache the tree");
        }
    }

    /// Brings into memory those of `wanted` that the cache folder has.
    async fn recall(&self, wanted: &[(Slot, Pointer)]) {
        let unknown = wanted.iter().filter(|(slot, pointer)| self.known(slot, pointer).is_none());
        let (unknown, folder) = (unknown.cloned().collect::<Vec<_>>(), self.folder.clone());
        if unknown.is_empty() {
            return;
        }
        let read = move |(slot, pointer): (Slot, Pointer)| {
            Encoded::decode(&slot, &pointer, std::fs::read(file(&folder, &slot)).ok()?)
        };
        let found = spawn_blocking(|| unknown.into_iter().filter_map(read).collect::<Vec<_>>());
        self.hold(&found.await.unwrap_or_default());
    }

    fn known(&self, slot: &str, pointer: &Pointer) -> Option<Arc<Node>> {
        let memory = self.memory();
        let (sha256, node) = memory.get(slot)?;
        (*sha256 == pointer.sha256).then(|| node.clone())
    }

    fn hold(&self, nodes: &[Encoded]) {
        let entry = |new: &Encoded| (new.slot.clone(), (new.sha256.clone(), new.node.clone()));
        self.memory().extend(nodes.iter().map(entry));
    }

    fn memory(&self) -> MutexGuard<'_, HashMap<Slot, (Digest, Arc<Node>)>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn file(folder: &Path, slot: &str) -> PathBuf {
    folder.join(format!("node-{slot}"))
}

/// The node, or its pointer back if it is missing or unreadable.
async fn fetch(
    bucket: &Bucket,
    slot: Slot,
    pointer: Pointer,
) -> RemoteResult<Result<Encoded, Pointer>> {
    let bytes = bucket.get(&pointer.key(), pointer.size.min(MAX_NODE)).await?;
    let node = bytes.and_then(|bytes| Encoded::decode(&slot, &pointer, bytes));
    Ok(node.ok_or(pointer))
}
