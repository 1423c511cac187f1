//! Keeps the modes of the folder's files and the stash's alike.
//!
//! Each side's mode is compared with what it was, and never with the other's. A strict umask, or a
//! file system that keeps no modes, then passes for nobody's change.

use std::collections::BTreeMap;

use super::baselines::{Baseline, Modes};
use super::link::MARKER;
use super::round::Round;
use crate::files;
use crate::model::{Mode, Result};

impl Round<'_> {
    /// The mode that a new file gets here, as the marker did. `None` on a file system without modes,
    /// which often shows every file as executable.
    pub(super) fn usual_mode(&self) -> Result<Option<Mode>> {
        let marker = self.folder.stat(MARKER)?.and_then(|node| node.mode);
        Ok(marker.map(Mode::of).filter(|mode| !mode.executable))
    }

    pub(super) fn exchange_modes(&mut self) -> Result<()> {
        if self.bases.files.is_empty() || self.usual_mode()?.is_none() {
            return Ok(());
        }
        let scopes = self.stashed_scopes();
        let (stashed, is_read_only) =
            self.replica.query(|tx| Ok((tx.changes().modes(&scopes)?, tx.is_read_only())))?;
        let stashed: BTreeMap<_, _> = self.mount.localise(stashed);
        let (mut changed, mut taken) = (Vec::new(), Vec::new());
        for (path, found) in &self.scan.listing.files {
            let (Some(base), Some(bits)) = (self.bases.files.get(path), found.node.mode) else {
                continue;
            };
            let now = Modes {
                disk: Mode::of(bits),
                stash: stashed.get(path).copied().unwrap_or_default(),
                ..base.modes
            };
            if now == base.modes || self.frozen.contains(path) || self.scan.is_unknown(path) {
                continue;
            }
            // The mode of a file that is about to be moved or removed is not known by this path.
            let at = self.mount.stashed(path)?;
            if !files::exists(self.replica, &at)? {
                continue;
            }
            let mut own = now.stash.following(base.modes.disk, now.disk);
            own.private |= now.stash.private;
            let stash = if is_read_only { now.stash } else { own };
            taken.extend((stash != now.stash).then_some((at, stash)));
            let wanted = now.disk.following(base.modes.stash, stash).applied_to(bits);
            changed.push((path.clone(), base.clone(), stash, (wanted != bits).then_some(wanted)));
        }
        if !taken.is_empty() {
            files::set_modes(self.replica, &taken)?;
            self.report.taken_in += taken.len();
        }
        for (path, base, stash, wanted) in changed {
            let Some(found) = self.scan.listing.files.get_mut(&path) else { continue };
            let was_open = base.modes.is_closed_from_elsewhere
                || found.node.mode.is_some_and(|it| !Mode::of(it).private);
            if let Some(bits) = wanted.filter(|_| self.folder.check(&found.name).is_ok())
                && self.folder.system.set_mode(&self.folder.location(&found.name), bits).is_ok()
            {
                found.node.mode = self.folder.stat(&found.name)?.and_then(|node| node.mode);
                self.report.written_out += 1;
            }
            let disk = found.node.mode.map(Mode::of).unwrap_or_default();
            let modes = Modes { disk, stash, is_closed_from_elsewhere: was_open && disk.private };
            self.bases.set(&path, Some(Baseline { modes, ..base }));
        }
        self.bases.save([])
    }
}
