//! Syncing a stash as soon as there is reason to, between the syncs at the interval.
//!
//! The reasons are a change here by any process, word from the remote, and time passing while
//! someone is active.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};

use super::Session;
use crate::disk::Stamp;
use crate::env::Blocking;
use crate::home::Home;
use crate::model::{Key, StashName};
use crate::replica::Replica;
use crate::stash::Stash;

/// How often it looks for changes by other processes.
const TICK: Duration = Duration::from_millis(250);

/// How often a remote that could not be listened to is tried again.
const RENEWAL: Duration = Duration::from_secs(30);

/// For how long a call or a change keeps a stash active.
const ACTIVE: Duration = Duration::from_secs(120);

/// How many of a provider's stashes are polled at its full rate. More share that many polls.
const AT_FULL_RATE: u32 = 3;

/// When each stash was last used or changed. The clones of a session share it.
#[derive(Clone, Debug, Default)]
pub(super) struct Activity(Arc<Mutex<HashMap<StashName, Instant>>>);

impl Activity {
    pub(super) fn note(&self, name: &StashName) {
        self.0.lock().insert(name.clone(), Instant::now());
    }

    fn is_recent(&self, name: &StashName) -> bool {
        self.0.lock().get(name).is_some_and(|last| last.elapsed() < ACTIVE)
    }
}

struct Followed {
    stash: Stash,
    mark: Option<SystemTime>,
    remote: Option<FollowedRemote>,
}

struct FollowedRemote {
    key: Key,
    listener: AbortHandle,
    poll_interval: Option<Duration>,
    polled: Instant,
}

impl FollowedRemote {
    /// Asks again for what the remote could not do, since it may have been given credentials.
    async fn renew(&mut self, stash: &Stash, tasks: &mut JoinSet<()>) {
        if self.listener.is_finished() {
            self.listener = tasks.spawn(stash.syncer.clone().listen(self.key.clone()));
        }
        if self.poll_interval.is_none() {
            self.poll_interval = stash.syncer.poll_interval(&self.key).await;
        }
    }
}

impl Drop for FollowedRemote {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

impl Session {
    /// It never returns; drop the future to stop.
    pub(super) async fn follow_stashes(&self) {
        let (mut listeners, mut followed) =
            (JoinSet::new(), BTreeMap::<StashName, Followed>::new());
        let (mut listed, mut renewed) = (None, Instant::now());
        loop {
            let replicas: Vec<_> = followed.values().map(|it| it.stash.replica.clone()).collect();
            let look = move |home: &Home| {
                Ok((
                    Stamp::at(home.path())?,
                    Vec::from_iter(replicas.iter().map(Replica::change_mark)),
                ))
            };
            let (home, marks) = self.home.blocking(look).await.unwrap_or_default();
            for (one, mark) in followed.values_mut().zip(marks) {
                if std::mem::replace(&mut one.mark, mark) != mark {
                    self.activity.note(one.stash.name());
                    one.catch_up(&mut listeners).await;
                }
            }
            if listed != Some(home) || renewed.elapsed() >= RENEWAL {
                (listed, renewed) = (Some(home), Instant::now());
                self.renew(&mut followed, &mut listeners).await;
            }
            self.poll(&mut followed).await;
            while listeners.try_join_next().is_some() {}
            sleep(TICK).await;
        }
    }

    /// Follows the stashes that there are now, and listens again where that has ended.
    async fn renew(&self, followed: &mut BTreeMap<StashName, Followed>, tasks: &mut JoinSet<()>) {
        let mut earlier = std::mem::take(followed);
        for stash in self.stashes(|_| Ok(true)).await {
            let mark = stash.replica.blocking(|it| Ok(it.change_mark())).await.unwrap_or_default();
            let name = stash.name().clone();
            let (known, new) = (earlier.remove(&name), Followed { stash, mark, remote: None });
            let mut one = known.unwrap_or(new);
            match &mut one.remote {
                Some(remote) => remote.renew(&one.stash, tasks).await,
                None => one.catch_up(tasks).await,
            }
            followed.insert(name, one);
        }
    }

    /// Has each active stash synced, if no process has done so for as long as its provider wants.
    async fn poll(&self, followed: &mut BTreeMap<StashName, Followed>) {
        let active = followed.iter_mut().filter(|(name, _)| self.activity.is_recent(name));
        let active = active.filter_map(|(_, it)| Some((&it.stash.syncer, it.remote.as_mut()?)));
        let active: Vec<_> = active.collect();
        let mut counts = HashMap::<String, u32>::new();
        active
            .iter()
            .for_each(|(_, it)| *counts.entry(it.key.prefix().to_owned()).or_default() += 1);
        for (syncer, remote) in active {
            let sharers = counts.get(remote.key.prefix()).map_or(1, |it| it.div_ceil(AT_FULL_RATE));
            let interval = remote.poll_interval.map(|interval| interval * sharers);
            let Some(interval) = interval.filter(|it| remote.polled.elapsed() >= *it) else {
                continue;
            };
            // A remote that is failing is left to the syncs at the interval in the settings.
            let age = |then| self.home.env().clock.now().duration_since(then).unwrap_or(interval);
            let age = syncer.last_success().await.map_or(Duration::ZERO, age);
            remote.polled = Instant::now();
            match age >= interval {
                true => drop(syncer.request_sync()),
                false => remote.polled -= age,
            }
        }
    }
}

impl Followed {
    async fn catch_up(&mut self, tasks: &mut JoinSet<()>) {
        self.follow_key(tasks).await;
        if self.stash.syncer.has_pending().await.unwrap_or_default() {
            self.stash.syncer.request_sync();
        }
    }

    /// Listens to the stash's remote, if that is a new one.
    async fn follow_key(&mut self, tasks: &mut JoinSet<()>) {
        let Ok(key) = self.stash.replica.blocking(Replica::key).await else { return };
        if key.as_ref() == self.remote.as_ref().map(|remote| &remote.key) {
            return;
        }
        self.remote = None;
        if let Some(key) = key {
            let poll_interval = self.stash.syncer.poll_interval(&key).await;
            let listener = tasks.spawn(self.stash.syncer.clone().listen(key.clone()));
            self.remote =
                Some(FollowedRemote { key, listener, poll_interval, polled: Instant::now() });
        }
    }
}
