//! The source of events in fixed places, which passes each to the inboxes that it concerns.
//!
//! A source costs open files and a thread, so all the watches share it.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, mpsc};
use std::thread;

use notify::{Config, ErrorKind, Event, EventKindMask, PathOp, RecursiveMode, WatchPathConfig};
use tokio::sync::oneshot;

use crate::inbox::{Inbox, Place};

/// A handle on the thread that owns the source. The thread ends with the last handle.
#[derive(Clone)]
pub(crate) struct Watcher(mpsc::Sender<Request>);

/// An inbox gets events until this is dropped.
pub(crate) struct Subscription(Watcher, Arc<Inbox>);

enum Request {
    Add(Arc<Inbox>, oneshot::Sender<notify::Result<()>>),
    Remove(Arc<Inbox>),
}

/// The inboxes of each directory. Events wait while it is changed, so the source is never called then.
#[derive(Default)]
struct Routes(RwLock<HashMap<PathBuf, Vec<Route>>>);

type Route = (Arc<Inbox>, RecursiveMode);

impl Watcher {
    /// Starts the thread, with `S` as the system's source. Without a thread, every subscription fails.
    pub(crate) fn start<S: notify::Watcher + 'static>() -> Self {
        let (sender, requests) = mpsc::channel();
        let thread = thread::Builder::new().name("watcher".to_owned());
        if let Err(error) = thread.spawn(|| serve::<S>(requests)) {
            tracing::warn!(%error, "cannot start a thread to watch for changes");
        }
        Self(sender)
    }

    /// Watches those of the inbox's directories that exist.
    pub(crate) async fn subscribe(&self, inbox: &Arc<Inbox>) -> notify::Result<Subscription> {
        // Made first, so that a dropped future gives back what was watched.
        let subscription = Subscription(self.clone(), inbox.clone());
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send(Request::Add(inbox.clone(), reply));
        outcome.await.map_err(|_| notify::Error::generic("the watcher is not running"))??;
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let _ = self.0.0.send(Request::Remove(self.1.clone()));
    }
}

fn serve<S: notify::Watcher>(requests: mpsc::Receiver<Request>) {
    let (routes, mut source) = (Arc::<Routes>::default(), None::<S>);
    for request in requests {
        match request {
            Request::Add(inbox, reply) => {
                routes.add(&inbox);
                let outcome = watch(&mut source, &routes, &inbox.places);
                // At once, so that a folder too large to watch leaves room for the next.
                if outcome.is_err() {
                    unwatch(&mut source, &routes, &inbox);
                }
                let _ = reply.send(outcome);
            }
            Request::Remove(inbox) => unwatch(&mut source, &routes, &inbox),
        }
    }
}

fn unwatch(source: &mut Option<impl notify::Watcher>, routes: &Routes, inbox: &Arc<Inbox>) {
    let unused = routes.remove(inbox);
    // After a failure that all the inboxes shared, this makes way for a new source.
    source.take_if(|_| routes.all().is_empty());
    if let Some(source) = source {
        let _ = update(source, unused.into_iter().map(PathOp::Unwatch).collect());
    }
}

fn watch<S: notify::Watcher>(
    source: &mut Option<S>,
    routes: &Arc<Routes>,
    places: &[Place],
) -> notify::Result<()> {
    let source = match source {
        Some(source) => source,
        None => {
            let config = Config::default().with_follow_symlinks(false);
            // Without access events, which every scan would set off.
            let config = config.with_event_kinds(EventKindMask::CORE);
            let routes = routes.clone();
            source.insert(S::new(move |event| routes.deliver(event), config)?)
        }
    };
    // A directory that is already watched is asked for again, since it may have been replaced.
    let existing = places.iter().filter(|(directory, _)| directory.is_dir());
    let watch = |(path, depth): &Place| {
        // On Linux each directory below would take a watch, so `Directories` picks among them.
        let depth = if cfg!(target_os = "linux") { RecursiveMode::NonRecursive } else { *depth };
        PathOp::Watch(path.clone(), WatchPathConfig::new(depth))
    };
    update(source, existing.map(watch).collect())
}

/// Makes the changes as one batch, since macOS restarts its stream of events for each call.
fn update(source: &mut impl notify::Watcher, mut changes: Vec<PathOp>) -> notify::Result<()> {
    while !changes.is_empty() {
        let Err(error) = source.update_paths(changes) else { break };
        if !is_harmless(&error.source) && !matches!(error.origin, Some(PathOp::Unwatch(_))) {
            return Err(error.source);
        }
        changes = error.remaining;
    }
    Ok(())
}

impl Routes {
    fn add(&self, inbox: &Arc<Inbox>) {
        let mut routes = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for (directory, depth) in &inbox.places {
            routes.entry(directory.clone()).or_default().push((inbox.clone(), *depth));
        }
    }

    /// Returns the directories that no inbox wants any longer.
    fn remove(&self, inbox: &Arc<Inbox>) -> Vec<PathBuf> {
        let mut routes = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let unused = routes.extract_if(|_, routes| {
            routes.retain(|(other, _)| !Arc::ptr_eq(other, inbox));
            routes.is_empty()
        });
        unused.map(|(directory, _)| directory).collect()
    }

    fn all(&self) -> Vec<Arc<Inbox>> {
        let routes = self.0.read().unwrap_or_else(PoisonError::into_inner);
        routes.values().flatten().map(|(inbox, _)| inbox.clone()).collect()
    }

    /// The inboxes with a directory that is `path` or holds it.
    fn to(&self, path: &Path) -> Vec<Arc<Inbox>> {
        let routes = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let reaching = path.ancestors().enumerate().flat_map(|(steps, directory)| {
            let routes = routes.get(directory).into_iter().flatten();
            routes.filter(move |(_, depth)| steps <= 1 || *depth == RecursiveMode::Recursive)
        });
        reaching.map(|(inbox, _)| inbox.clone()).collect()
    }

    fn deliver(&self, event: notify::Result<Event>) {
        match event {
            Ok(event) if event.need_rescan() => {
                for inbox in self.all() {
                    inbox.raise(&inbox.is_stale);
                }
            }
            Ok(event) => {
                for path in &event.paths {
                    self.to(path).iter().for_each(|inbox| inbox.receive(path, event.kind));
                }
            }
            Err(error) if is_harmless(&error) => {}
            Err(error) => {
                let failed = match error.paths.as_slice() {
                    [] => self.all(),
                    paths => paths.iter().flat_map(|path| self.to(path)).collect(),
                };
                if failed.iter().filter(|inbox| inbox.raise(&inbox.has_failed)).count() > 0 {
                    warn_of_polling(&error);
                }
            }
        }
    }
}

/// A directory that has just gone, or that may not be read, holds nothing that polling would find.
fn is_harmless(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::Io(cause) => cause.kind() == std::io::ErrorKind::PermissionDenied,
        kind => matches!(kind, ErrorKind::PathNotFound),
    }
}

pub(crate) fn warn_of_polling(error: &impl Display) {
    tracing::warn!(%error, "cannot watch for changes, so polling instead");
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering;
    use std::time::Duration;

    use notify::RecursiveMode::{NonRecursive, Recursive};
    use notify::event::{Flag, RemoveKind};
    use notify::{EventKind, RecommendedWatcher};

    use super::*;

    /// What inboxes on the tree `/a` and the directory `/b` make of one event.
    fn outcomes(event: notify::Result<Event>) -> [&'static str; 2] {
        let routes = Routes::default();
        let inboxes = [("/a", Recursive), ("/b", NonRecursive)]
            .map(|(directory, depth)| Inbox::new(vec![(directory.into(), depth)], |_, _| true));
        inboxes.iter().for_each(|inbox| routes.add(inbox));
        routes.deliver(event);
        inboxes.map(|inbox| {
            let has_rung = std::pin::pin!(inbox.bell.notified()).enable();
            let flags = [&inbox.is_stale, &inbox.has_failed].map(|it| it.load(Ordering::Relaxed));
            match (has_rung, flags) {
                (false, _) => "",
                (true, [true, _]) => "stale",
                (true, [_, true]) => "failed",
                (true, _) => "rung",
            }
        })
    }

    #[test]
    fn an_event_reaches_only_the_inboxes_that_it_concerns() {
        let removal =
            |path: &str| Event::new(EventKind::Remove(RemoveKind::Any)).add_path(path.into());
        assert_eq!(outcomes(Ok(removal("/a/deep/x"))), ["rung", ""]);
        assert_eq!(outcomes(Ok(removal("/b/x"))), ["", "rung"]);
        assert_eq!(outcomes(Ok(removal("/b/deep/x").add_path("/ab/x".into()))), ["", ""]);
        assert_eq!(outcomes(Ok(removal("/a/x").add_path("/b".into()))), ["rung", "stale"]);
    }

    #[test]
    fn dropped_events_concern_all_and_a_failure_those_that_it_names() {
        let overflow = Event::new(EventKind::Other).set_flag(Flag::Rescan);
        assert_eq!(outcomes(Ok(overflow)), ["stale", "stale"]);
        let full = || notify::Error::new(ErrorKind::MaxFilesWatch);
        assert_eq!(outcomes(Err(full().add_path("/a/new".into()))), ["failed", ""]);
        assert_eq!(outcomes(Err(full())), ["failed", "failed"]);
        assert_eq!(outcomes(Err(notify::Error::path_not_found())), ["", ""]);
    }

    #[tokio::test]
    async fn a_directory_stays_watched_while_any_inbox_wants_it() {
        let (watcher, scratch) =
            (Watcher::start::<RecommendedWatcher>(), tempfile::tempdir().unwrap());
        let inbox = |places| Inbox::new(places, |path, _| path.ends_with("a.md"));
        let [leaving, staying] =
            [(); 2].map(|()| inbox(vec![(scratch.path().into(), NonRecursive)]));
        let _staying = watcher.subscribe(&staying).await.unwrap();
        drop(watcher.subscribe(&leaving).await.unwrap());
        // Requests are served in order, so the other has left once this one is answered.
        watcher.subscribe(&inbox(Vec::new())).await.unwrap();
        std::fs::write(scratch.path().join("a.md"), "").unwrap();
        tokio::time::timeout(Duration::from_secs(60), staying.bell.notified()).await.unwrap();
    }
}
