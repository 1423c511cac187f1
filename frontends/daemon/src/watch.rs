//! Waits until some directories may have changed: by the system's events if it can, else by the clock.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use notify::event::ModifyKind;
use notify::{Config, ErrorKind, Event, EventKind, EventKindMask, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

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

/// A directory, and whether what is further down counts too.
pub(crate) type Place = (PathBuf, RecursiveMode);

/// A source of the system's events. Tests put one that fails in its place.
pub(crate) trait Source: Watcher + Send + 'static {}

impl<W: Watcher + Send + 'static> Source for W {}

/// A watch on directories, which need not exist and may be replaced.
pub(crate) struct Watch<S> {
    inbox: Arc<Inbox>,
    identities: Vec<Option<Identity>>,
    /// `None` while polling.
    source: Option<S>,
    started: Instant,
    reported: Instant,
}

/// What the source's thread shares with the watch.
struct Inbox {
    places: Vec<Place>,
    matters: Box<Filter>,
    /// It keeps a permit, so an event that comes while nobody waits is not lost.
    bell: Notify,
    /// The source may no longer be watching everything that it was asked to.
    is_stale: AtomicBool,
    has_failed: AtomicBool,
}

type Filter = dyn Fn(&Path, EventKind) -> bool + Send + Sync;

/// Tells a directory from another that had its path.
#[derive(PartialEq, Eq)]
struct Identity {
    created: Option<SystemTime>,
    #[cfg(unix)]
    inode: (u64, u64),
}

impl<S: Source> Watch<S> {
    /// Starts to watch for the events that `matters` accepts.
    pub(crate) async fn start(
        places: Vec<Place>,
        matters: impl Fn(&Path, EventKind) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (bell, is_stale, has_failed) = Default::default();
        let inbox = Inbox { places, matters: Box::new(matters), bell, is_stale, has_failed };
        let (inbox, now) = (Arc::new(inbox), Instant::now());
        let mut watch =
            Self { inbox, identities: Vec::new(), source: None, started: now, reported: now };
        watch.restart(true).await;
        watch
    }

    pub(crate) fn places(&self) -> &[Place] {
        &self.inbox.places
    }

    /// Returns once something may have changed since it last returned, or since the start.
    pub(crate) async fn changed(&mut self) {
        let rest =
            if self.source.is_some() { TICK } else { TICK.max(self.reported.elapsed() * REST) };
        loop {
            let has_rung = timeout(rest, self.inbox.bell.notified()).await.is_ok();
            if has_rung {
                let burst =
                    async { while timeout(QUIET, self.inbox.bell.notified()).await.is_ok() {} };
                let _ = timeout(LONGEST_BURST, burst).await;
            }
            if self.mend().await || has_rung || self.source.is_none() {
                self.reported = Instant::now();
                return;
            }
        }
    }

    /// Starts again or turns to polling, if need be, and returns whether it did.
    async fn mend(&mut self) -> bool {
        if self.inbox.has_failed.swap(false, Ordering::Relaxed) {
            (self.source, self.started) = (None, Instant::now());
            return true;
        }
        let (inbox, is_polling) = (self.inbox.clone(), self.source.is_none());
        let is_stale = self.inbox.is_stale.swap(false, Ordering::Relaxed)
            || (is_polling && self.started.elapsed() > RETRY)
            || blocking(move || inbox.identities()).await != self.identities;
        if is_stale {
            self.restart(!is_polling).await;
        }
        is_stale
    }

    async fn restart(&mut self, warns: bool) {
        let (inbox, old) = (self.inbox.clone(), self.source.take());
        (self.identities, self.source) = blocking(move || {
            drop(old);
            let identities = inbox.identities();
            let source = inbox.subscribe().inspect_err(|error| {
                if warns {
                    warn_of_polling(error);
                }
            });
            (identities, source.ok())
        })
        .await;
        self.started = Instant::now();
    }
}

impl Inbox {
    fn subscribe<S: Source>(self: &Arc<Self>) -> notify::Result<S> {
        let config = Config::default().with_follow_symlinks(false);
        // Without access events, which every scan would set off.
        let config = config.with_event_kinds(EventKindMask::CORE);
        let inbox = self.clone();
        let mut source = S::new(move |event| inbox.receive(event), config)?;
        for (directory, depth) in self.places.iter().filter(|(directory, _)| directory.is_dir()) {
            source.watch(directory, *depth).or_else(unless_harmless)?;
        }
        Ok(source)
    }

    fn receive(&self, event: notify::Result<Event>) {
        match event {
            Ok(event) if event.need_rescan() || self.ends_a_watch(&event) => {
                self.is_stale.store(true, Ordering::Relaxed);
            }
            Ok(event) if event.paths.iter().any(|path| (self.matters)(path, event.kind)) => {}
            Ok(_) => return,
            Err(error) => {
                let Err(error) = unless_harmless(error) else { return };
                if !self.has_failed.swap(true, Ordering::Relaxed) {
                    warn_of_polling(&error);
                }
            }
        }
        self.bell.notify_one();
    }

    fn ends_a_watch(&self, event: &Event) -> bool {
        matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)))
            && self.places.iter().any(|(directory, _)| event.paths.contains(directory))
    }

    fn identities(&self) -> Vec<Option<Identity>> {
        let identify = |(directory, _): &Place| {
            let metadata = directory.metadata().ok()?;
            Some(Identity {
                created: metadata.created().ok(),
                #[cfg(unix)]
                inode: {
                    use std::os::unix::fs::MetadataExt;
                    (metadata.dev(), metadata.ino())
                },
            })
        };
        self.places.iter().map(identify).collect()
    }
}

/// A directory that has just gone, or that may not be read, holds nothing that polling would find.
fn unless_harmless(error: notify::Error) -> notify::Result<()> {
    match &error.kind {
        ErrorKind::PathNotFound => Ok(()),
        ErrorKind::Io(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => Ok(()),
        _ => Err(error),
    }
}

fn warn_of_polling(error: &notify::Error) {
    tracing::warn!(%error, "cannot watch for changes, so polling instead");
}

/// Runs `work` where it may block. The default stands in if it panics, which the runtime reports.
pub(crate) async fn blocking<T: Default + Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_default()
}
