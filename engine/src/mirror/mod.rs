//! Keeps a stash and a real folder alike, in both directions.
//!
//! The documents are the truth, and the folder is a view that people edit. Each file has a base:
//! the version that the disk last agreed with. A save is a write made on that base, and is taken
//! in before anything is written out. Every step that changes the stash or the folder is recorded
//! first, so that a round cut short anywhere can be told apart from a person's edit.

mod approvals;
mod baselines;
mod link;
mod plan;
mod replace;
mod report;
mod round;
mod scan;
mod take_in;
mod watchlist;
mod write_out;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use self::link::Link;
use self::round::{Ended, Round};
pub use self::watchlist::Watchlist;
use crate::disk::{Lock, json};
use crate::env::Blocking;
use crate::folder::Folders;
use crate::model::{Error, FilePath, Result, SyncOptions, SyncReport};
use crate::replica::Replica;

/// How long a file that vanished, appeared or shrank must stay so. An editor's save passes through
/// such states, and taking one in would cost the file its identity.
const GRACE: Duration = Duration::from_millis(150);

/// How many of those a round waits for git.
const MAX_GRACES: usize = 16;

/// Mirrors one stash in its linked folder. A save is the person's own, so its replica credits the
/// author in the settings even when an agent's call is what takes it in.
#[derive(Clone)]
pub(crate) struct Mirror {
    pub(crate) replica: Replica,
    pub(crate) folders: Arc<Folders>,
}

impl Mirror {
    /// Takes in the linked folder's changes and writes out the stash's, if there is such a folder.
    pub(crate) async fn mirror(&self, options: &SyncOptions) -> Result<SyncReport> {
        if self.blocking(Self::linked).await?.is_none() {
            return Ok(SyncReport::default());
        }
        let lock = self.lock_link().await?;
        let mut suspects = None;
        for _ in 0..MAX_GRACES {
            let (lock, options, earlier) = (lock.clone(), options.clone(), suspects.take());
            match self.blocking(move |mirror| mirror.mirror_once(&lock, &options, earlier)).await? {
                Ended::Done(report) => return Ok(report),
                Ended::Unsure(paths) => suspects = Some(paths),
                Ended::Early => {}
            }
            self.replica.env().clock.sleep(GRACE).await;
        }
        Err(Error::Link("The folder was not mirrored, because git is still changing it".to_owned()))
    }

    /// Mirrors, leaving any failure to the status, and returns whether something was taken in.
    pub(crate) async fn mirror_quietly(&self) -> bool {
        self.mirror(&SyncOptions::default()).await.is_ok_and(|report| report.taken_in > 0)
    }

    /// Blocking work holds a clone, so that the lock outlives work that a dropped future began.
    async fn lock_link(&self) -> Result<Arc<Lock>> {
        Lock::wait_for(self.replica.layout().link_lock()).await.map(Arc::new)
    }

    /// Runs a round, and saves how it went for the status.
    fn mirror_once(
        &self,
        _lock: &Lock,
        options: &SyncOptions,
        suspects: Option<BTreeSet<FilePath>>,
    ) -> Result<Ended> {
        let Some(link) = self.linked()? else { return Ok(Ended::Done(SyncReport::default())) };
        let mut now = link.clone();
        let round = Round::begin(&self.replica, self.folders.open(&link.folder), options);
        let ended = round.and_then(|mut round| {
            let ended = round.run(suspects)?;
            if matches!(ended, Ended::Done(_)) {
                if let Err(error) = round.write_report(self.folders.wording) {
                    tracing::debug!(%error, "the conflicts are not listed in the folder");
                }
                (now.paused, now.remedy, now.skipped) = (None, None, round.scan.listing.skipped);
            }
            Ok(ended)
        });
        if let Err(error) = &ended {
            (now.paused, now.remedy) = (Some(error.to_string()), error.remedy());
        }
        if now == link {
            return ended;
        }
        if let Some(why) = &now.paused {
            tracing::info!(stash = %self.replica.name(), why, "the folder is not mirrored");
        }
        let saved = json::write(&self.replica.layout().link(), &now);
        ended.and_then(|ended| saved.map(|()| ended))
    }
}
