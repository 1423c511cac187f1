//! Keeps a stash and a real folder alike, in both directions.
//!
//! The documents are the truth, and the folder is a view that people edit. Each file has a base:
//! the version that the disk last agreed with. A save is a write made on that base, and is taken
//! in before anything is written out. Every step that changes the stash or the folder is recorded
//! first as an intent, so that a round cut short anywhere can be told apart from a person's edit.

mod bases;
mod consent;
mod inward;
mod link;
mod look;
mod outward;
mod plan;
mod replace;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use self::bases::{Bases, Intent};
use self::consent::Agreed;
pub use self::link::Link;
use self::look::Look;
use crate::disk::Lock;
use crate::folder::{Activity, Folder};
use crate::{Error, FilePath, MassDeletion, Result, Stash, SyncOptions, SyncReport, json};

/// How long a file that vanished, appeared or shrank must stay so. An editor's save passes through
/// such states, and taking one in would cost the file its identity.
const GRACE: Duration = Duration::from_millis(150);

/// How many of those a round waits for git.
const MAX_GRACES: usize = 16;

/// One round of mirroring.
struct Round<'a> {
    stash: &'a Stash,
    folder: Folder<'a>,
    options: &'a SyncOptions,
    bases: Bases,
    look: Look,
    /// Paths that are in flux, and are left for the next round.
    frozen: BTreeSet<FilePath>,
    report: SyncReport,
}

enum Ended {
    Done(SyncReport),
    /// Nothing was done, because these paths must be looked at again after the grace.
    Unsure(BTreeSet<FilePath>),
    /// Nothing was done, because git is writing the folder's files.
    Early,
}

impl Stash {
    /// Takes in the linked folder's changes and writes out the stash's, if there is such a folder.
    pub(crate) async fn mirror(&self, options: &SyncOptions) -> Result<SyncReport> {
        if self.blocking(Self::linked).await?.is_none() {
            return Ok(SyncReport::default());
        }
        let lock = self.lock_link().await?;
        let mut suspects = None;
        for _ in 0..MAX_GRACES {
            let (lock, options, earlier) = (lock.clone(), options.clone(), suspects.take());
            // A save is the person's own, even when an agent's call is what takes it in.
            let owner = self.without_author();
            match crate::blocking(move || owner.mirror_once(&lock, &options, earlier)).await? {
                Ended::Done(report) => return Ok(report),
                Ended::Unsure(paths) => suspects = Some(paths),
                Ended::Early => {}
            }
            self.shared.environment.clock.sleep(GRACE).await;
        }
        Err(Error::Link("The folder was not mirrored, because git is still changing it".to_owned()))
    }

    /// Mirrors, leaving any failure to the status, and returns whether something was taken in.
    pub(crate) async fn mirror_quietly(&self) -> bool {
        self.mirror(&SyncOptions::default()).await.is_ok_and(|report| report.taken_in > 0)
    }

    /// Blocking work holds a clone, so that the lock outlives work that a dropped future began.
    async fn lock_link(&self) -> Result<Arc<Lock>> {
        Lock::wait_for(self.shared.layout.link_lock()).await.map(Arc::new)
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
        let ended = self.begin_round(&link, options).and_then(|mut round| {
            let ended = round.run(suspects)?;
            if matches!(ended, Ended::Done(_)) {
                (now.paused, now.skipped) = (None, std::mem::take(&mut round.look.survey.skipped));
            }
            Ok(ended)
        });
        if let Err(error) = &ended {
            now.paused = Some(error.to_string());
        }
        if now != link {
            now.paused.as_ref().inspect(
                |why| tracing::info!(stash = %self.name(), why, "the folder is not mirrored"),
            );
            let saved = now.save(&self.shared.layout);
            return ended.and_then(|ended| saved.map(|()| ended));
        }
        ended
    }

    fn begin_round<'a>(&'a self, link: &'a Link, options: &'a SyncOptions) -> Result<Round<'a>> {
        let (name, folder) = (self.name(), self.folder(&link.folder));
        if let Some(remote) = self.remote_overlapping(&link.folder)? {
            return Err(Error::Link(format!(
                "Paused: {} overlaps the stash's remote, {remote}. Connect another remote, or run \
                 `stash unlink {name}`",
                link.folder.display()
            )));
        }
        let is_marked = self.is_marked(folder)?;
        if !is_marked && options.mass_deletion == MassDeletion::Pause {
            return Err(Error::Paused(format!(
                "{} has lost its .stash marker, so it may be unmounted, moved or emptied. If it has moved, \
                 run `stash unlink {name}` and link it again. Otherwise bring it back, or run `stash sync {name} \
                 --restore-deletes` to fill it again, or `stash sync {name} --accept-deletes` to delete from the \
                 stash what it lacks",
                link.folder.display()
            )));
        }
        if !is_marked {
            self.mark(folder)?;
        }
        let bases = Bases::open(&self.shared.layout.link_bases())?;
        let (look, frozen, report) = Default::default();
        Ok(Round { stash: self, folder, options, bases, look, frozen, report })
    }
}

impl Round<'_> {
    fn run(&mut self, suspects: Option<BTreeSet<FilePath>>) -> Result<Ended> {
        self.recover()?;
        let agreed = Agreed::read(&self.stash.shared.layout)?;
        self.look = Look::take(self.stash, self.folder, &self.bases.files, agreed.rules.clone())?;
        self.remove_litter();
        let mut saves =
            plan::inward(&self.bases.files, &self.look.sights, |path| self.look.is_unknown(path));
        // Git writes the files of another branch before it says that it is on one.
        match if saves.is_empty() { Activity::Idle } else { self.git_activity() } {
            Activity::Writing => return Ok(Ended::Early),
            Activity::Settling => saves.suspects.extend(saves.edited.iter().cloned()),
            Activity::Idle => {}
        }
        match suspects {
            None if !saves.suspects.is_empty() => return Ok(Ended::Unsure(saves.suspects)),
            earlier => self.frozen = saves.defer_all_but(&earlier.unwrap_or_default()),
        }
        let now = self.agree(&agreed)?;
        let moves = self.find_moves(&saves)?;
        self.check_deletions(saves.removed.len() - moves.len())?;
        if now != agreed {
            json::write(&self.stash.shared.layout.consent(), &now)?;
        }
        self.take_in(saves, moves)?;
        self.write_out()?;
        Ok(Ended::Done(self.report.clone()))
    }

    /// Finds out what became of the steps of a round that was cut short.
    fn recover(&mut self) -> Result<()> {
        let intents = self.bases.intents()?;
        if !intents.is_empty() {
            self.stash.sweep(false)?;
        }
        let mut swaps = Vec::new();
        for intent in intents {
            match intent {
                Intent::Take(take) => self.recover_take(take)?,
                Intent::Move(moved) => self.conclude_move(moved)?,
                Intent::Swap(swap) => swaps.push(*swap),
                Intent::Rename(moved, identity) => self.conclude_rename(moved, identity)?,
            }
        }
        self.conclude_swaps(swaps)
    }
}
