//! What a stash takes on the disk, and freeing the documents of deleted and replaced files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::Replica;
use super::index::{RemoteCopy, Summary};
use super::transaction::Transaction;
use crate::crdt::Kind;
use crate::disk::{Stamp, file_names, remove_temporary, sync_directory};
use crate::env::{from_millis, millis};
use crate::model::{At, DocId, FilePath, Result};

/// What most file systems round a file's length up to.
const BLOCK: u64 = 4096;

/// The bytes that a stash takes in its home.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskUse {
    /// With its history, its index and its caches.
    pub total: u64,
    /// The part that holds deleted files and the replaced versions of files that are stored whole.
    pub deleted: u64,
}

/// What was pruned, or would be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// Where each file was when it was deleted or replaced, in order, with the bytes that it took.
    pub files: Vec<(FilePath, u64)>,
    /// How many more are old enough, and stay until a sync has dealt with them.
    pub unsynced: usize,
}

impl Transaction<'_> {
    /// The index must be up to date.
    pub(crate) fn disk_use(&mut self) -> Result<DiskUse> {
        let (layout, mut deleted) = (self.layout(), 0);
        for id in self.paths().buried()? {
            deleted += self.summary(&id)?.map_or(0, |summary| footprint(&summary));
        }
        let stamps = self.open.index.stamps()?.into_iter();
        let documents: u64 = stamps.map(|(_, stamp)| blocks(stamp)).sum();
        Ok(DiskUse { total: documents + size(&layout.root, &layout.docs()), deleted })
    }

    /// Removes a document for good.
    pub(crate) fn discard(&mut self, id: &DocId) -> Result<()> {
        let (path, copy) = (self.layout().doc(id), self.remote().copy(id)?);
        self.open.begin_writing();
        self.open.cache.take(id);
        fs::remove_file(&path).if_at(&path)?;
        self.open.index.forget(id)?;
        // It has not been lost, so a copy that the remote keeps is not wanted back.
        self.remote().set_copy(id, &copy, None)
    }

    /// Leaves no trace of discarded documents in the index, the caches or the scratch folder.
    pub(crate) fn wipe(&mut self) -> Result<()> {
        /// A younger temporary file may be a write that is under way.
        const IN_USE: Duration = Duration::from_secs(60);

        let layout = self.layout();
        sync_directory(&layout.docs())?;
        remove_temporary(&layout.scratch(), IN_USE);
        fs::remove_dir_all(layout.cache()).if_at(layout.cache())?;
        self.open.index.wipe()
    }

    /// The documents whose tombstones the remote has, or `None` if the stash has no remote.
    fn buried_at_remote(&mut self) -> Result<Option<BTreeSet<DocId>>> {
        if self.key().is_none() {
            return Ok(None);
        }
        let RemoteCopy::Merged(heads) = self.remote().copy(&DocId::structure())? else {
            return Ok(Some(BTreeSet::new()));
        };
        let mut theirs = self.inspect_structure(|doc| doc.fork().rewound(&heads))??.tree();
        theirs.claims.iter().for_each(|claim| drop(theirs.tombstones.remove(&claim.entry.doc)));
        let ours = self.paths().tombstones()?;
        // A file that was restored, edited and deleted again has a later tombstone here.
        theirs.tombstones.retain(|id, tombstone| ours.get(id) == Some(tombstone));
        Ok(Some(theirs.tombstones.into_keys().collect()))
    }
}

impl Replica {
    /// Removes the documents of files that were deleted or replaced at least `age` ago, unless
    /// `is_dry_run`. Their tombstones stay, so an edit from elsewhere still brings one back.
    pub(crate) fn prune(&self, age: Duration, is_dry_run: bool) -> Result<Pruned> {
        let limit =
            from_millis(millis(self.env().clock.now())).checked_sub(age).unwrap_or(UNIX_EPOCH);
        self.sweep(false)?;
        let pruned = self.transact(|tx| {
            let burials = tx.inspect_structure(|doc| doc.burials())?;
            let (published, mut pruned) = (tx.buried_at_remote()?, Pruned::default());
            for id in tx.paths().buried()? {
                let time = burials.get(&id).map(|it| from_millis(it.saturating_mul(1000)));
                let (summary, tombstone) = (tx.summary(&id)?, tx.paths().tombstone(&id)?);
                let is_old = time.is_some_and(|time| time <= limit);
                let Some((summary, tombstone)) = summary.zip(tombstone).filter(|_| is_old) else {
                    continue;
                };
                if published.as_ref().is_some_and(|ids| !ids.contains(&id))
                    || tx.remote().copy(&id)? == RemoteCopy::Unmerged
                    || !tx.is_covered(&id, &tombstone)?
                {
                    pruned.unsynced += 1;
                    continue;
                }
                pruned.files.push((tombstone.path, footprint(&summary)));
                if !is_dry_run {
                    tx.discard(&id)?;
                }
            }
            pruned.files.sort_unstable();
            Ok(pruned)
        })?;
        if !is_dry_run && let Err(error) = self.transact(|tx| tx.open.index.shrink()) {
            tracing::debug!(%error, "the index keeps its free pages");
        }
        Ok(pruned)
    }
}

/// A document's file, and the index's copy of its text.
fn footprint(summary: &Summary) -> u64 {
    blocks(summary.stamp) + if summary.kind == Kind::Text { summary.size } else { 0 }
}

fn blocks(stamp: Option<Stamp>) -> u64 {
    stamp.map_or(0, |stamp| stamp.len.next_multiple_of(BLOCK))
}

/// All that is under `path` and not under `except`. What cannot be read counts for nothing.
fn size(path: &Path, except: &Path) -> u64 {
    let Some(metadata) = path.symlink_metadata().ok().filter(|_| path != except) else { return 0 };
    let names = if metadata.is_dir() { file_names(path).unwrap_or_default() } else { Vec::new() };
    let inside: u64 = names.iter().map(|name| size(&path.join(name), except)).sum();
    blocks(Some(Stamp::of(&metadata))) + inside
}
