//! Merging the remote's documents into the live ones.

use std::collections::BTreeSet;

use super::Mode;
use crate::bulk::on_all_cores;
use crate::crdt::Doc;
use crate::disk::Aside;
use crate::index::RemoteCopy;
use crate::names::DocId;
use crate::provider::RemoteError;
use crate::stash::{Arrival, Locked};
use crate::tree::{Claim, Tree};
use crate::{FilePath, Result, Stash};

/// A document from the remote, taken as far as it can be without the lock.
enum Incoming {
    File(Box<Arrival>),
    Structure(Box<Doc>),
    /// It is lost, or these bytes are no document.
    Bad(DocId, Option<Vec<u8>>),
}

impl Stash {
    /// Merges documents in order, and returns the files that changed.
    pub(super) fn receive(
        &self,
        documents: Vec<(DocId, Option<Vec<u8>>)>,
        mode: Mode,
    ) -> Result<Vec<DocId>> {
        let layout = &self.shared.layout;
        let prepare = |(id, bytes): (DocId, Option<Vec<u8>>)| match (
            bytes.as_deref().map(Doc::load),
            bytes,
        ) {
            (Some(Ok(doc)), _) if id.is_structure() && doc.is_structure() => {
                Ok(Incoming::Structure(Box::new(doc)))
            }
            (Some(Ok(doc)), Some(bytes)) if !id.is_structure() => {
                Arrival::stage(layout, id, doc, bytes)
                    .map(|arrival| Incoming::File(Box::new(arrival)))
            }
            (_, bytes) => Ok(Incoming::Bad(id, bytes)),
        };
        let incoming = on_all_cores(documents, prepare)?;

        self.recorded(|locked| {
            let (mut changed, mut successors, mut structure) = (Vec::new(), Vec::new(), None);
            for incoming in incoming {
                match incoming {
                    Incoming::File(arrival) => {
                        let local = locked.summary(&arrival.id)?;
                        let is_ahead = local.is_none_or(|local| {
                            local.heads != arrival.doc.heads() && arrival.doc.contains(&local.heads)
                        });
                        // A loaded document is merged even so, which spares it a new actor.
                        if is_ahead && !locked.is_loaded(&arrival.id) {
                            successors.push(*arrival);
                        } else {
                            changed.extend(locked.merge_file(*arrival)?);
                        }
                    }
                    Incoming::Structure(doc) => structure = Some(*doc),
                    Incoming::Bad(id, bytes) => locked.reject(&id, bytes.as_deref())?,
                }
            }
            for summary in locked.install(successors)? {
                locked.index.set_remote_copy(
                    &summary.id,
                    &RemoteCopy::Merged(summary.heads),
                    None,
                )?;
                changed.push(summary.id);
            }
            if let Some(doc) = structure {
                changed.extend(locked.merge_structure(doc, mode)?);
            }
            Ok(changed)
        })
    }
}

impl Locked<'_> {
    /// Returns the document's id if it changed.
    fn merge_file(&mut self, arrival: Arrival) -> Result<Option<DocId>> {
        let (id, theirs) = (arrival.id.clone(), arrival.doc.heads());
        let changed = match self.check_out(&id)? {
            Some((mut journal, before)) => {
                if let Err(error) = journal.doc.merge(arrival.doc, &self.signer()) {
                    tracing::warn!(%id, %error, "the remote's document cannot be merged");
                    return self.reject(&id, Some(&arrival.bytes)).map(|()| None);
                }
                self.commit(&id, journal)?.heads != before.heads
            }
            None => self.install(vec![arrival]).map(|_| true)?,
        };
        self.index.set_remote_copy(&id, &RemoteCopy::Merged(theirs), None)?;
        Ok(changed.then_some(id))
    }

    /// Merges and repairs as one write, and returns the files that came, went or moved.
    fn merge_structure(&mut self, theirs: Doc, mode: Mode) -> Result<BTreeSet<DocId>> {
        let (id, heads) = (DocId::structure(), theirs.heads());
        let valid = |claim: &Claim| claim.key.parse::<FilePath>().is_ok();
        let paths = theirs
            .tree()
            .claims
            .into_iter()
            .filter(valid)
            .map(|claim| (claim.entry.doc, claim.key))
            .collect();
        let placed = |locked: &Self| -> Result<BTreeSet<(DocId, FilePath)>> {
            Ok(locked.index.files("")?.into_iter().map(|(path, entry)| (entry.doc, path)).collect())
        };

        if mode != Mode::Connect {
            self.check_related(&theirs)?;
        }
        let mut journal = self.check_out_structure()?;
        let before = placed(self)?;
        let copy = theirs.fork();
        if let Err(error) = journal.doc.merge(theirs, &self.signer()) {
            tracing::warn!(%error, "the remote's structure cannot be merged");
            return self.reject(&id, Some(&copy.save())).map(|()| BTreeSet::new());
        }
        self.repair(&mut journal.doc, Tree::default())?;
        self.commit(&id, journal)?;
        self.index.set_remote_copy(&id, &RemoteCopy::Merged(heads), None)?;
        self.index.set_remote_paths(&paths)?;
        Ok(before.symmetric_difference(&placed(self)?).map(|(id, _)| id.clone()).collect())
    }

    /// Whether the remote has files that are new here and none that is known, though this replica
    /// is not a new one.
    pub(super) fn may_be_unrelated(&mut self) -> Result<bool> {
        let is_file = |(id, _): &(DocId, _)| !id.is_structure();
        Ok(!self.index.shares_a_file()?
            && self.index.unmerged(false)?.iter().any(is_file)
            && !self.inspect_structure(Doc::is_new_structure)?)
    }

    pub(super) fn check_related(&mut self, theirs: &Doc) -> Result<()> {
        if self.inspect_structure(|ours| ours.is_related_to(theirs))? != Some(false) {
            return Ok(());
        }
        let (name, key) = (self.stash.name(), self.meta.key.as_ref().map_or("", AsRef::as_ref));
        Err(RemoteError::rejected(format!(
            "{key} now holds another stash. Run `stash connect {name} KEY` with a new key to sync elsewhere, \
             or with the same one to merge the two"
        ))
        .into())
    }

    /// Notes that the remote's copy is of no use, which lets a whole local one replace it.
    fn reject(&mut self, id: &DocId, bytes: Option<&[u8]>) -> Result<()> {
        tracing::warn!(stash = %self.stash.name(), %id, "the remote's document is damaged");
        if let Some(bytes) = bytes {
            self.layout().set_aside(id, Aside::Remote, bytes)?;
        }
        self.index.set_remote_copy(id, &RemoteCopy::Damaged, None)
    }

    /// Brings back deleted files for which edits have arrived. It comes after the structure has
    /// been merged, which may have settled them already.
    pub(super) fn revive_touched(&mut self) -> Result<()> {
        for id in self.index.touched()? {
            if self.is_owed_revival(&id)? {
                return self.repair_structure(Vec::new());
            }
        }
        Ok(())
    }
}
