//! Waits until some directories may have changed: by the system's events if it can, else by the clock.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use notify::EventKind;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::inbox::{Inbox, Place};
use crate::watcher::{Subscription, Watcher, warn_of_polling};

/// A burst of events, such as one save makes, has ended once there is none for this long.
const QUIET: Duration = Duration::from_millis(25);

/// A burst that lasts longer is reported while it goes on.
const LONGEST_BURST: Duration = Duration::from_millis(100);

/// How often to poll, and to check that each directory is still the one being watched: no event
/// tells of a mount, or of the renaming of a directory further up.
const TICK: Duration = Duration::from_secs(1);

/// Polling rests this many times as long as the caller's last look took.
const REST: u32 = 10;

/// How long to poll before asking the system for events again.
const RETRY: Duration = Duration::from_secs(60);

/// A watch on directories, which need not exist and may be replaced.
pub(crate) struct Watch {
    watcher: Watcher,
    inbox: Arc<Inbox>,
    identities: Vec<Option<Identity>>,
    /// `None` while polling.
    subscription: Option<Subscription>,
    started: Instant,
    reported: Instant,
}

/// Tells a directory from another that had its path.
#[derive(PartialEq, Eq)]
struct Identity {
    created: Option<SystemTime>,
    #[cfg(unix)]
    inode: (u64, u64),
}

impl Watch {
    /// Starts to watch for the events that `matters` accepts.
    pub(crate) async fn start(
        watcher: Watcher,
        places: Vec<Place>,
        matters: impl Fn(&Path, EventKind) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (inbox, now) = (Inbox::new(places, matters), Instant::now());
        let (identities, subscription) = Default::default();
        let mut watch =
            Self { watcher, inbox, identities, subscription, started: now, reported: now };
        watch.restart(true).await;
        watch
    }

    pub(crate) fn places(&self) -> &[Place] {
        &self.inbox.places
    }

    pub(crate) fn inbox(&self) -> &Arc<Inbox> {
        &self.inbox
    }

    /// Returns once something may have changed since it last returned, or since the start.
    pub(crate) async fn changed(&mut self) {
        let rest = if self.subscription.is_some() {
            TICK
        } else {
            TICK.max(self.reported.elapsed() * REST)
        };
        loop {
            let has_rung = timeout(rest, self.inbox.bell.notified()).await.is_ok();
            if has_rung {
                // In a stream of changes, even finished ones are gathered.
                let is_first = self.reported.elapsed() >= LONGEST_BURST;
                let burst = async {
                    while !(is_first && self.inbox.is_burst_finished())
                        && timeout(QUIET, self.inbox.bell.notified()).await.is_ok()
                    {
                    }
                };
                let _ = timeout(LONGEST_BURST, burst).await;
                self.inbox.end_burst();
            }
            let has_missed_events = self.mend().await || self.subscription.is_none();
            if has_missed_events {
                self.inbox.forget_changes();
            }
            if has_missed_events || has_rung {
                self.reported = Instant::now();
                return;
            }
        }
    }

    /// Starts again or turns to polling, if need be, and returns whether it did.
    async fn mend(&mut self) -> bool {
        if self.inbox.has_failed.swap(false, Ordering::Relaxed) {
            self.turn_to(None);
            return true;
        }
        let is_polling = self.subscription.is_none();
        let is_stale = self.inbox.is_stale.swap(false, Ordering::Relaxed)
            || (is_polling && self.started.elapsed() > RETRY)
            || self.identify().await != self.identities;
        if is_stale {
            self.restart(!is_polling).await;
        }
        is_stale
    }

    async fn restart(&mut self, warns: bool) {
        self.subscription = None;
        self.identities = self.identify().await;
        let subscription = self.watcher.subscribe(&self.inbox).await.inspect_err(|error| {
            if warns {
                warn_of_polling(error);
            }
        });
        self.turn_to(subscription.ok());
    }

    fn turn_to(&mut self, subscription: Option<Subscription>) {
        self.inbox.is_polled.store(subscription.is_none(), Ordering::Relaxed);
        (self.subscription, self.started) = (subscription, Instant::now());
    }

    async fn identify(&self) -> Vec<Option<Identity>> {
        let inbox = self.inbox.clone();
        blocking(move || inbox.places.iter().map(|(path, _)| Identity::of(path)).collect()).await
    }
}

impl Identity {
    fn of(directory: &Path) -> Option<Self> {
        let metadata = directory.metadata().ok()?;
        Some(Self {
            created: metadata.created().ok(),
            #[cfg(unix)]
            inode: {
                use std::os::unix::fs::MetadataExt;
                (metadata.dev(), metadata.ino())
            },
        })
    }
}

/// Runs `work` where it may block. The default stands in if it panics, which the runtime reports.
pub(crate) async fn blocking<T: Default + Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    // Otherwise hundreds of watches that tick together would each start a thread.
    static THREADS: Semaphore = Semaphore::const_new(4);
    let _thread = THREADS.acquire().await;
    tokio::task::spawn_blocking(work).await.unwrap_or_default()
}
