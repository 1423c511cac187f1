//! Hearing of a remote's changes: from the remote itself, or by asking while someone is active.

use std::future::poll_fn;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

use super::send::pending;
use super::state::LastSync;
use super::syncer::Syncer;
use crate::env::{Blocking, from_millis};
use crate::model::{Key, Result};
use crate::provider::Remote;

/// The first and the longest pause before a stream of changes that has ended is asked for again.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

impl Syncer {
    /// Requests a sync whenever the remote at `key` says that it has changed. It returns if the
    /// remote cannot say that, or too many others are being listened to.
    pub(crate) async fn listen(self, key: Key) {
        let mut pause = PAUSES.0;
        while let Ok(remote) = self.remote(&key).await
            && let Some(mut changes) = remote.changes()
            && let Ok(_place) = self.network.listeners.try_acquire()
        {
            let started = Instant::now();
            while poll_fn(|context| changes.as_mut().poll_next(context)).await.is_some() {
                self.request_sync();
            }
            pause = if started.elapsed() > PAUSES.1 { PAUSES.0 } else { PAUSES.1.min(pause * 2) };
            // Partly random, so that a server's clients do not all return at once.
            let fraction = f64::from(self.replica.env().entropy.next() as u8) / 255.0;
            sleep(pause.mul_f64(0.5 + fraction / 2.0)).await;
        }
    }

    /// How often the remote at `key` may be polled while someone is active.
    pub(crate) async fn poll_interval(&self, key: &Key) -> Option<Duration> {
        match self.remote(key).await.ok()? {
            Remote::Store(store) => store.poll_interval(),
            Remote::Custom(_) => None,
        }
    }

    /// When any process last synced the stash, unless the last attempt failed.
    pub(crate) async fn last_success(&self) -> Option<SystemTime> {
        let last = self.replica.blocking(|it| it.query(|tx| LastSync::read(tx))).await.ok()?;
        last.synced.filter(|_| last.error.is_none()).map(from_millis)
    }

    pub(crate) async fn has_pending(&self) -> Result<bool> {
        self.replica.blocking(|replica| Ok(replica.query(pending)? > 0)).await
    }
}
