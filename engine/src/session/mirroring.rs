//! Who mirrors a linked folder for a session: this process, with or without a watch, or another.

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Session;
use crate::env::Blocking;
use crate::mirror::{Demand, FolderWatch, Tracker};
use crate::model::{Error, Result, StashName, SyncReport};
use crate::stash::Stash;

/// A process that watches the home's linked folders, and so can mirror one without scanning it. It
/// exists for Stash's own daemon, and may change in any release.
#[async_trait]
pub trait MirrorDelegate: Debug + Send + Sync {
    /// Has that process run [`Session::mirror_for`], and returns whether it surely succeeded.
    async fn mirror(&self, stash: &StashName, demand: &Demand) -> bool;
}

/// What the clones of a session share for mirroring.
#[derive(Clone, Debug, Default)]
pub(super) struct Mirroring {
    trackers: Arc<Mutex<HashMap<PathBuf, Weak<Tracker>>>>,
    delegate: Option<Arc<dyn MirrorDelegate>>,
}

impl Mirroring {
    /// Mirrors one folder or all, here unless the delegate does. Only a round that is run here is reported.
    pub(super) async fn run(
        &self,
        stash: &Stash,
        only: Option<&Path>,
        demand: Demand,
    ) -> Result<SyncReport> {
        // The delegate has a timer of its own for full scans.
        let asked = if demand == Demand::FullScan { &Demand::Reported } else { &demand };
        if let Some(delegate) = &self.delegate
            && delegate.mirror(stash.name(), asked).await
        {
            return Ok(SyncReport::default());
        }
        let tracker = |folder: &Path| self.trackers.lock().get(folder).and_then(Weak::upgrade);
        stash
            .mirror
            .mirror_each(|link| only.is_none_or(|it| it == link.folder), tracker, demand)
            .await
    }

    /// As [`run`](Self::run). Fails only for what a caller could not learn from the status.
    pub(super) async fn run_for_call(
        &self,
        stash: &Stash,
        only: Option<&Path>,
        demand: Demand,
    ) -> Result<SyncReport> {
        self.run(stash, only, demand).await.or_else(|error| {
            let is_told = error.is_storage() || matches!(error, Error::Busy { .. });
            if is_told { Err(error) } else { Ok(SyncReport::default()) }
        })
    }
}

impl Session {
    /// The same session, leaving its mirroring to `delegate` whenever that answers.
    #[doc(hidden)]
    #[must_use]
    pub fn with_mirror_delegate(mut self, delegate: impl MirrorDelegate + 'static) -> Self {
        self.mirroring.delegate = Some(Arc::new(delegate));
        self
    }

    /// Has this session and its clones look only at what `watch` reports of a linked folder,
    /// for as long as the result is kept.
    #[doc(hidden)]
    pub fn track(&self, folder: PathBuf, watch: impl FolderWatch + 'static) -> Arc<Tracker> {
        let tracker = Arc::new(Tracker::new(folder.clone(), Box::new(watch)));
        let mut trackers = self.mirroring.trackers.lock();
        trackers.retain(|_, tracker| tracker.strong_count() > 0);
        trackers.insert(folder, Arc::downgrade(&tracker));
        tracker
    }

    /// Mirrors a stash's linked folders and, if that took something in, has a sync run soon. A pause
    /// or a failure shows in the stash's status.
    pub async fn mirror(&self, name: &StashName) -> Result<()> {
        self.mirror_for(name, None, Demand::Reported).await.map(drop)
    }

    /// As [`mirror`](Self::mirror), perhaps of one folder only. Returns whether it went without a failure that a tool call
    /// would report.
    #[doc(hidden)]
    pub async fn mirror_for(
        &self,
        name: &StashName,
        only: Option<&Path>,
        demand: Demand,
    ) -> Result<bool> {
        let name = name.clone();
        let stash = self.blocking(move |session| session.stash(&name)).await?;
        let report = self.mirroring.run_for_call(&stash, only, demand).await;
        if report.as_ref().is_ok_and(|report| report.taken_in > 0) {
            stash.syncer.request_sync();
        }
        Ok(report.is_ok())
    }
}
