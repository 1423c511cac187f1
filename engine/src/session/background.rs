//! The syncing that a session does between calls, and at its end.

use std::collections::HashMap;
use std::future::poll_fn;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};

use super::Session;
use crate::sync::Mode;
use crate::{Home, Result, Stash, StashName, SyncOptions};

/// How long [`Session::flush`] tries.
const FLUSH: Duration = Duration::from_secs(20);

impl Session {
    /// Syncs every stash that it can see, now and then at the interval in the settings. It never
    /// returns; drop the future to stop.
    pub async fn keep_synced(&self) {
        let release = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let release = |home: &Home| {
                    home.environment().limits.release_deleted();
                    Ok(())
                };
                let _ = self.home.blocking(release).await;
            }
        };
        tokio::join!(self.sync_at_intervals(), release);
    }

    async fn sync_at_intervals(&self) {
        let (mut tasks, mut listeners) = (JoinSet::new(), HashMap::<_, AbortHandle>::new());
        loop {
            for stash in self.stashes(|stash| Ok(stash.linked()?.is_some())).await {
                stash.mirror_quietly().await;
            }
            let mut earlier = std::mem::take(&mut listeners);
            for stash in self.stashes(|stash| Ok(stash.key()?.is_some())).await {
                if let Ok(Some(key)) = stash.blocking(Stash::key).await {
                    let id = (stash.name().clone(), key.clone());
                    let mut listener = earlier.remove(&id).filter(|it| !it.is_finished());
                    if listener.is_none()
                        && let Some(mut changes) =
                            stash.remote(&key).await.ok().and_then(|it| it.changes())
                    {
                        let stash = stash.clone();
                        listener = Some(tasks.spawn(async move {
                            while poll_fn(|context| changes.as_mut().poll_next(context))
                                .await
                                .is_some()
                            {
                                stash.prompt_sync();
                            }
                        }));
                    }
                    listeners.extend(listener.map(|listener| (id, listener)));
                }
                stash.prompt_sync();
            }
            earlier.values().for_each(AbortHandle::abort);
            while tasks.try_join_next().is_some() {}
            let interval = self.home.blocking(|home| Ok(home.settings().sync.interval_secs)).await;
            self.home.environment().clock.sleep(Duration::from_secs(interval.unwrap_or(1))).await;
        }
    }

    /// Mirrors a stash's linked folder and, if that took something in, has a sync run soon. A pause
    /// or a failure shows in the stash's status.
    pub async fn mirror(&self, name: &StashName) -> Result<()> {
        let name = name.clone();
        let session = self.clone();
        let stash = self.home.blocking(move |_| session.stash(&name)).await?;
        if stash.mirror_quietly().await {
            stash.prompt_sync();
        }
        Ok(())
    }

    /// Pushes whatever is pending, giving up after 20 seconds, and returns whether it all went.
    /// What did not is safe on disk for the next sync.
    pub async fn flush(&self) -> bool {
        for stash in self.stashes(|stash| Ok(stash.linked()?.is_some())).await {
            stash.mirror_quietly().await;
        }
        let mut syncs = JoinSet::new();
        for stash in self.stashes(|stash| Ok(stash.query(|locked| locked.pending())? > 0)).await {
            syncs.spawn(async move {
                let result = stash.sync_as(Mode::Explicit, &SyncOptions::default()).await;
                result.inspect_err(|error| tracing::warn!(stash = %stash.name(), %error, "changes are still pending")).is_ok()
            });
        }
        tokio::time::timeout(FLUSH, syncs.join_all())
            .await
            .is_ok_and(|synced| !synced.contains(&false))
    }

    /// The stashes for which `wanted` holds. One that cannot be opened does not stop the others.
    async fn stashes(&self, wanted: fn(&Stash) -> Result<bool>) -> Vec<Stash> {
        let mut stashes = Vec::new();
        for name in
            self.names().await.inspect_err(|error| tracing::warn!(%error)).unwrap_or_default()
        {
            let look = move |home: &Home| {
                home.stash(&name).and_then(|stash| Ok(wanted(&stash)?.then_some(stash)))
            };
            stashes.extend(
                self.home
                    .blocking(look)
                    .await
                    .inspect_err(|error| tracing::debug!(%error))
                    .ok()
                    .flatten(),
            );
        }
        stashes
    }
}
