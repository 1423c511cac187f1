//! Forgetting, between a sync that only takes in and one that sends.

use super::Stash;
use crate::env::Blocking;
use crate::files::{self, Forget, Forgotten};
use crate::mirror::{Link, Mirror};
use crate::model::{Mount, Progress, Result, SyncOptions};
use crate::provider::Remote;
use crate::replica::Replica;

pub(super) async fn forget(stash: &Stash, what: &Forget, progress: &Progress) -> Result<Forgotten> {
    let mut forgotten = forget_here(stash, what, progress, false).await?;
    let synced = stash.sync(&SyncOptions::reporting(progress)).await;
    let links = stash.mirror.blocking(Mirror::links).await.unwrap_or_default();
    let left = links.into_iter().find_map(|Link { directory, skipped, .. }| {
        let mount = Mount(directory);
        let left = skipped.iter().filter(|it| forgotten.files.contains(&*mount.scope(&it.path)));
        // The reason of one that is merely ignored names no remedy.
        let file = left.min_by_key(|it| it.ignored)?;
        Some(format!("{}: {}", file.path, file.reason))
    });
    forgotten.sync_error = synced.err().map(|error| error.to_string()).or(left);

    if let Ok(Some(key)) = stash.replica.blocking(Replica::key).await {
        forgotten.is_in_old_revisions = match stash.syncer.remote(&key).await {
            Ok(Remote::Store(store)) => !store.can_purge(),
            _ => true,
        };
    }
    Ok(forgotten)
}

pub(super) async fn forget_here(
    stash: &Stash,
    what: &Forget,
    progress: &Progress,
    is_dry_run: bool,
) -> Result<Forgotten> {
    stash.replica.blocking(|replica| replica.query(|tx| tx.check_changeable())).await?;
    let options = SyncOptions::reporting(progress);
    let mirrored = stash.mirror.mirror_all(&options).await;
    // Whatever this misses is dealt with when it arrives.
    if let Err(error) = stash.syncer.pull(&options).await.and(mirrored) {
        tracing::debug!(%error, "forgetting without the latest changes");
    }
    let (lock, what) = (stash.syncer.lock().await?, what.clone());
    let forget = move |replica: &Replica| {
        let _lock = lock;
        files::forget(replica, &what, is_dry_run)
    };
    stash.replica.blocking(forget).await
}
