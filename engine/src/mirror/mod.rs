//! Keeps a stash and a real folder alike, in both directions.
//!
//! The documents are the truth, and the folder is a view that people edit. Each file has a base:
//! the version that the disk last agreed with. A save is a write made on that base, and is taken
//! in before anything is written out. Every step that changes the stash or the folder is recorded
//! first, so that a round cut short anywhere can be told apart from a person's edit.

mod approvals;
mod baselines;
mod link;
mod modes;
mod partial;
mod plan;
mod replace;
mod report;
mod round;
mod scan;
mod several;
mod take_in;
mod tracker;
mod watchlist;
mod write_out;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use self::link::Link;
use self::round::{Ended, Round};
pub use self::tracker::{Demand, FolderWatch, Tracker, Watched};
pub use self::watchlist::Watchlist;
use crate::disk::{Lock, json};
use crate::env::Blocking;
use crate::folder::Folders;
use crate::model::{Error, FilePath, Mount, Result, SyncOptions, SyncReport};
use crate::replica::Replica;

/// How long a file that vanished, appeared or shrank must stay so. An editor's save passes through
/// such states, and taking one in would cost the file its identity.
const GRACE: Duration = Duration::from_millis(150);

/// How many of those a round waits for git.
const MAX_GRACES: usize = 16;

/// How many rounds may come before one that ends halfway, and the next still be partial.
const MAX_PARTIAL: usize = 4;

/// What one round is asked to do.
#[derive(Clone)]
struct Request {
    _lock: Arc<Lock>,
    options: SyncOptions,
    tracker: Option<Arc<Tracker>>,
    demand: Demand,
    /// What the round before the grace was unsure of.
    suspects: Option<BTreeSet<FilePath>>,
}

/// Mirrors a stash, or one directory of it, in its linked folder. Paths here are local to that.
///
/// A save is the person's own, so its replica credits the
/// author in the settings even when an agent's call is what takes it in.
#[derive(Clone)]
pub(crate) struct Mirror {
    pub(crate) replica: Replica,
    pub(crate) folders: Arc<Folders>,
    pub(crate) mount: Mount,
}

impl Mirror {
    /// Takes in the linked folder's changes and writes out the stash's, if there is such a folder.
    pub(crate) async fn mirror(&self, options: &SyncOptions) -> Result<SyncReport> {
        self.mirror_tracked(options, None, Demand::FullScan).await
    }

    /// As [`mirror`](Self::mirror). With a tracker it looks at no more than `demand` needs.
    async fn mirror_tracked(
        &self,
        options: &SyncOptions,
        tracker: Option<Arc<Tracker>>,
        demand: Demand,
    ) -> Result<SyncReport> {
        let mut total = SyncReport::default();
        let demand = match demand {
            Demand::File(path) => match self.mount.local(&path) {
                Some(local) => Demand::File(local),
                None => return Ok(total),
            },
            other => other,
        };
        if self.blocking(Self::linked).await?.is_none() {
            return Ok(total);
        }
        let _lock = self.lock_link().await?;
        let mut request =
            Request { _lock, options: options.clone(), tracker, demand, suspects: None };
        for earlier_rounds in 0..MAX_GRACES {
            let this = Request { suspects: request.suspects.take(), ..request.clone() };
            let (ended, report) = self.blocking(move |mirror| mirror.mirror_once(this)).await?;
            total.taken_in += report.taken_in;
            total.written_out += report.written_out;
            match ended {
                Ended::Done => return Ok(total),
                Ended::Halfway => {
                    // A stash that is never at rest could outrun every partial round.
                    if earlier_rounds >= MAX_PARTIAL {
                        request.demand = Demand::FullScan;
                    }
                    continue;
                }
                Ended::Unsure(paths) => request.suspects = Some(paths),
                Ended::Early => {}
            }
            self.replica.env().clock.sleep(GRACE).await;
        }
        Err(Error::Link("The folder was not mirrored, because git is still changing it".to_owned()))
    }

    /// Blocking work holds a clone, so that the lock outlives work that a dropped future began.
    async fn lock_link(&self) -> Result<Arc<Lock>> {
        Lock::wait_for(self.replica.layout().link_lock()).await.map(Arc::new)
    }

    /// Runs a round, and saves how it went for the status.
    fn mirror_once(&self, request: Request) -> Result<(Ended, SyncReport)> {
        let Request { _lock, options, tracker, demand, suspects } = request;
        let Some(link) = self.linked()? else { return Ok((Ended::Done, SyncReport::default())) };
        let (mut now, folder) = (link.clone(), self.folders.open(&link.folder));
        let tracker = tracker.as_deref().filter(|tracker| tracker.folder == link.folder);
        let round = Round::begin(self, folder, &options, &link, tracker);
        let ended = round.and_then(|mut round| {
            let ended = round.run(&demand, suspects)?;
            let (is_done, report) = (matches!(ended, Ended::Done), round.report.clone());
            if is_done {
                if let Err(error) = round.write_report(self.folders.wording) {
                    tracing::debug!(%error, "the conflicts are not listed in the folder");
                }
                (now.paused, now.remedy, now.skipped) = (None, None, round.skipped());
            }
            round.hand_over(is_done);
            Ok((ended, report))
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
        let saved = json::write(&self.replica.layout().link(&self.mount), &now);
        if let (Err(_), Some(tracker)) = (&saved, tracker) {
            // A partial round relies on the saved list of what is left out.
            tracker.known.lock().take();
        }
        ended.and_then(|ended| saved.map(|()| ended))
    }
}
