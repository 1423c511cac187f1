//! The syncing that a session does between calls, and at its end.

use std::time::Duration;

use tokio::task::JoinSet;

use super::Session;
use crate::env::{Blocking, end_idle_threads};
use crate::home::Home;
use crate::mirror::Demand;
use crate::model::{Result, SyncOptions};

use crate::stash::Stash;
use crate::sync;
use crate::sync::Mode;

/// How long [`Session::flush`] tries.
const FLUSH: Duration = Duration::from_secs(20);

impl Session {
    /// Syncs every stash that it can see, now, at the interval in the settings, and whenever it or its
    /// remote is known to have changed. It never returns; drop the future to stop.
    pub async fn keep_synced(&self) {
        let release = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let _ = self.home.blocking(Home::close_deleted).await;
                end_idle_threads();
            }
        };
        tokio::join!(self.sync_at_intervals(), self.follow_stashes(), release);
    }

    async fn sync_at_intervals(&self) {
        loop {
            self.mirror_all(Demand::FullScan).await;
            for stash in self.stashes(|stash| Ok(stash.key()?.is_some())).await {
                stash.syncer.request_sync();
            }
            let interval = self.home.blocking(|home| Ok(home.settings().sync.interval_secs)).await;
            self.home.env().clock.sleep(Duration::from_secs(interval.unwrap_or(1))).await;
        }
    }

    /// Pushes whatever is pending, giving up after 20 seconds, and returns whether it all went.
    /// What did not is safe on disk for the next sync.
    pub async fn flush(&self) -> bool {
        self.mirror_all(Demand::Finished).await;
        let mut syncs = JoinSet::new();
        for stash in self.stashes(|stash| Ok(stash.replica.query(sync::pending)? > 0)).await {
            syncs.spawn(async move {
                let result = stash.syncer.sync(Mode::Explicit, &SyncOptions::default()).await;
                if let Err(error) = &result {
                    tracing::warn!(stash = %stash.name(), %error, "changes are still pending");
                }
                result.is_ok()
            });
        }
        let synced = tokio::time::timeout(FLUSH, syncs.join_all()).await;
        synced.is_ok_and(|synced| !synced.contains(&false))
    }

    /// Mirrors every linked folder, leaving any failure to its stash's status.
    async fn mirror_all(&self, demand: Demand) {
        for stash in self.stashes(|stash| Ok(!stash.links()?.is_empty())).await {
            let _ = self.mirroring.run(&stash, None, demand.clone()).await;
        }
    }

    /// The stashes for which `wanted` holds. One that cannot be opened does not stop the others.
    pub(super) async fn stashes(&self, wanted: fn(&Stash) -> Result<bool>) -> Vec<Stash> {
        let mut stashes = Vec::new();
        let names = self.names().await.inspect_err(|error| tracing::warn!(%error));
        for name in names.unwrap_or_default() {
            let open =
                move |home: &Home| home.stash(&name).and_then(|it| Ok(wanted(&it)?.then_some(it)));
            let stash = self.home.blocking(open).await.inspect_err(|error| tracing::debug!(%error));
            stashes.extend(stash.ok().flatten());
        }
        stashes
    }
}
