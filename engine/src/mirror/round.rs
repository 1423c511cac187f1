//! One round of mirroring: recover, scan, take in, write out.

use std::collections::BTreeSet;

use super::approvals::Approvals;
use super::baselines::{Baselines, PendingStep};
use super::link::{is_marked, mark, overlaps};
use super::plan;
use super::scan::Scan;
use crate::disk::json;
use crate::folder::{Activity, Folder};
use crate::model::{Error, FilePath, MassDeletion, Remedy, Result, SyncOptions, SyncReport};
use crate::replica::Replica;

/// One round of mirroring.
pub(super) struct Round<'a> {
    pub(super) replica: &'a Replica,
    pub(super) folder: Folder<'a>,
    pub(super) options: &'a SyncOptions,
    pub(super) bases: Baselines,
    pub(super) scan: Scan,
    /// Paths that are in flux, and are left for the next round.
    pub(super) frozen: BTreeSet<FilePath>,
    pub(super) report: SyncReport,
}

pub(super) enum Ended {
    Done(SyncReport),
    /// Nothing was done, because these paths must be looked at again after the grace.
    Unsure(BTreeSet<FilePath>),
    /// Nothing was done, because git is writing the folder's files.
    Early,
}

impl<'a> Round<'a> {
    pub(super) fn begin(
        replica: &'a Replica,
        folder: Folder<'a>,
        options: &'a SyncOptions,
    ) -> Result<Self> {
        let (name, root) = (replica.name().clone(), folder.root.display());
        // Each sync would take in the files that the last one wrote, without end.
        if let Some(remote) = replica.key()?.filter(|key| overlaps(key, folder.root)) {
            let cause = format!("Paused: {root} overlaps the stash's remote, {remote}");
            return Err(Error::Blocked(cause, Remedy::SeparateRemote(name)));
        }
        if !is_marked(replica, folder)? {
            if options.mass_deletion == MassDeletion::Pause {
                let cause = format!(
                    "Paused: {root} has lost its .stash marker, so it may be unmounted, moved or emptied"
                );
                return Err(Error::Blocked(cause, Remedy::FindFolder(name)));
            }
            mark(replica, folder)?;
        }
        let bases = Baselines::open(&replica.layout().link_bases())?;
        let (scan, frozen, report) = Default::default();
        Ok(Self { replica, folder, options, bases, scan, frozen, report })
    }

    pub(super) fn run(&mut self, suspects: Option<BTreeSet<FilePath>>) -> Result<Ended> {
        self.recover()?;
        let approvals = Approvals::read(self.replica.layout())?;
        self.scan =
            Scan::take(self.replica, self.folder, &self.bases.files, approvals.rules.clone())?;
        self.remove_litter();
        let mut saves =
            plan::saves(&self.bases.files, &self.scan.files, |path| self.scan.is_unknown(path));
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
        let now = self.agree(&approvals)?;
        let edits = self.plan_edits(&saves)?;
        if now != approvals {
            json::write(&self.replica.layout().consent(), &now)?;
        }
        self.take_in(saves, edits)?;
        self.write_out()?;
        Ok(Ended::Done(self.report.clone()))
    }

    /// Finds out what became of the steps of a round that was cut short.
    fn recover(&mut self) -> Result<()> {
        let steps = self.bases.pending()?;
        if !steps.is_empty() {
            self.replica.sweep(false)?;
        }
        let mut swaps = Vec::new();
        for step in steps {
            match step {
                PendingStep::Take(take) => self.recover_take(take)?,
                PendingStep::Move(moved) => self.conclude_move(moved)?,
                PendingStep::Swap(swap) => swaps.push(*swap),
                PendingStep::Rename(moved, identity) => self.conclude_rename(moved, identity)?,
            }
        }
        self.conclude_swaps(swaps)
    }
}
