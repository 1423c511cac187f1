//! Deletes objects: those that nothing can need any more, or all of a remote's.

use std::collections::HashSet;

use stash_engine::provider::RemoteResult;

use crate::bucket::Bucket;
use crate::catalog::{Catalog, manifest_key, marker_key};
use crate::manifest::Epoch;
use crate::nodes::{Nodes, Scope};
use crate::notices::Notice;
use crate::pointer::{OBJECTS, Pointer, parse_object};

/// Deletes what was garbage before an epoch began, which has usually just `ended`.
///
/// A manifest names only what its base named and uploads of a usable epoch. So an older object
/// that the epoch's first tree lacks is in no later manifest, written or yet to be written, and
/// this is safe however long it takes and whoever publishes meanwhile.
pub(crate) async fn garbage(bucket: &Bucket, nodes: &Nodes, ended: &Epoch) -> RemoteResult<()> {
    let usable = Epoch::oldest_usable(ended.number);
    if usable == 0 {
        return Ok(());
    }
    let tree = nodes.load(bucket, &ended.anchor, &Scope::WHOLE).await?;
    let live: HashSet<_> = tree.pointers().chain([&ended.anchor]).map(Pointer::key).collect();
    remove_objects(bucket, |key, epoch| epoch < usable && !live.contains(key)).await
}

/// Deletes every key that Stash wrote, and no other.
///
/// The marker goes first, or a replica would find the remote empty and fill it again.
pub(crate) async fn everything(bucket: &Bucket) -> RemoteResult<()> {
    let Catalog { markers, manifests, notices } = Catalog::fetch(bucket).await?;
    bucket.remove(markers.iter().map(|marker| marker_key(marker)).collect()).await?;
    let manifests = manifests.into_keys().map(manifest_key);
    bucket.remove(manifests.chain(notices.iter().map(Notice::key)).collect()).await?;
    remove_objects(bucket, |_, _| true).await
}

async fn remove_objects(bucket: &Bucket, doomed: impl Fn(&str, u64) -> bool) -> RemoteResult<()> {
    let listed = bucket.list(OBJECTS).await?;
    let ours = listed.iter().filter_map(|listed| parse_object(&listed.name));
    let keys = ours.filter_map(|(key, epoch)| doomed(&key, epoch).then_some(key)).collect();
    bucket.remove(keys).await
}
