//! Merging the remote's documents into the live ones.

use std::collections::BTreeSet;

use super::pass::Mode;
use crate::crdt::{Doc, First};
use crate::disk::Aside;
use crate::env::on_all_cores;
use crate::model::{Claim, DocId, Error, FilePath, Remedy, Result, Tree};
use crate::replica::{RemoteCopy, Replica, StagedDoc, Transaction};

/// A document from the remote, taken as far as it can be without the lock.
enum Received {
    File(Box<StagedDoc>),
    Structure(Box<Doc>),
    /// It is lost, or these bytes are no document.
    Bad(DocId, Option<Vec<u8>>),
}

/// Merges documents in order, and returns the files that changed.
pub(super) fn receive(
    replica: &Replica,
    documents: Vec<(DocId, Option<Vec<u8>>)>,
    mode: Mode,
) -> Result<Vec<DocId>> {
    let layout = replica.layout();
    let incoming = on_all_cores(documents, |(id, bytes)| {
        Ok(match (bytes.as_deref().and_then(|bytes| Doc::load(bytes).ok()), bytes) {
            (Some(doc), _) if id.is_structure() && doc.is_structure() => {
                Received::Structure(Box::new(doc))
            }
            (Some(doc), Some(bytes)) if !id.is_structure() => {
                Received::File(Box::new(StagedDoc::stage(layout, id, doc, bytes)?))
            }
            (_, bytes) => Received::Bad(id, bytes),
        })
    })?;

    replica.record(|tx| {
        let (mut changed, mut successors, mut structure) = (Vec::new(), Vec::new(), None);
        for incoming in incoming {
            match incoming {
                Received::File(staged) => {
                    let (local, theirs) = (tx.summary(&staged.id)?.map(|it| it.heads), &staged.doc);
                    let is_ahead =
                        local.is_none_or(|it| it != theirs.heads() && theirs.contains(&it));
                    // A loaded document is merged even so, which spares it a new actor.
                    if is_ahead && !tx.is_loaded(&staged.id) {
                        successors.push(*staged);
                    } else {
                        changed.extend(merge_file(tx, *staged)?);
                    }
                }
                Received::Structure(doc) => structure = Some(*doc),
                Received::Bad(id, bytes) => reject(tx, &id, bytes.as_deref())?,
            }
        }
        for summary in tx.install(successors)? {
            tx.remote().set_copy(&summary.id, &RemoteCopy::Merged(summary.heads), None)?;
            changed.push(summary.id);
        }
        if let Some(doc) = structure {
            changed.extend(merge_structure(tx, doc, mode)?);
        }
        Ok(changed)
    })
}

/// Returns the document's id if it changed.
fn merge_file(tx: &mut Transaction<'_>, staged: StagedDoc) -> Result<Option<DocId>> {
    let (id, theirs) = (staged.id.clone(), staged.doc.heads());
    let path = tx.last_path(&id)?.map(|path| path.to_string()).unwrap_or_default();
    let changed = match tx.check_out(&id)? {
        Some((mut journal, before)) => match journal.doc.merge(staged.doc, &path, First::Other) {
            Err(Error::Remote(error)) => {
                tracing::warn!(%id, %error, "the remote's document cannot be merged");
                return reject(tx, &id, Some(&staged.bytes)).map(|()| None);
            }
            merged => merged.and_then(|()| tx.commit(&id, journal))?.heads != before.heads,
        },
        None => tx.install(vec![staged]).map(|_| true)?,
    };
    tx.remote().set_copy(&id, &RemoteCopy::Merged(theirs), None)?;
    Ok(changed.then_some(id))
}

/// Merges and repairs as one write, and returns the files that came, went or moved.
fn merge_structure(tx: &mut Transaction<'_>, theirs: Doc, mode: Mode) -> Result<BTreeSet<DocId>> {
    let (id, heads) = (DocId::structure(), theirs.heads());
    let valid = |claim: &Claim| claim.key.parse::<FilePath>().is_ok();
    let claims = theirs.tree().claims.into_iter().filter(valid);
    let paths = claims.map(|claim| (claim.entry.doc, claim.key)).collect();
    let placed = |tx: &Transaction<'_>| -> Result<BTreeSet<(DocId, FilePath)>> {
        Ok(tx.paths().files("")?.into_iter().map(|(path, entry)| (entry.doc, path)).collect())
    };

    if mode != Mode::Connect {
        check_related(tx, &theirs)?;
    }
    let mut journal = tx.check_out_structure()?;
    let before = placed(tx)?;
    let copy = theirs.fork();
    if let Err(error) = journal.doc.absorb(theirs) {
        tracing::warn!(%error, "the remote's structure cannot be merged");
        return reject(tx, &id, Some(&copy.save())).map(|()| BTreeSet::new());
    }
    tx.repair(&mut journal.doc, Tree::default())?;
    tx.commit(&id, journal)?;
    tx.remote().set_copy(&id, &RemoteCopy::Merged(heads), None)?;
    tx.remote().set_paths(&paths)?;
    Ok(before.symmetric_difference(&placed(tx)?).map(|(id, _)| id.clone()).collect())
}

/// Whether the remote has files that are new here and none that is known, though this replica
/// is not a new one.
pub(super) fn may_be_unrelated(tx: &mut Transaction<'_>) -> Result<bool> {
    let is_file = |(id, _): &(DocId, _)| !id.is_structure();
    Ok(!tx.remote().shares_a_file()?
        && tx.remote().unmerged(false)?.iter().any(is_file)
        && !tx.inspect_structure(Doc::is_new_structure)?)
}

pub(super) fn check_related(tx: &mut Transaction<'_>, theirs: &Doc) -> Result<()> {
    if tx.inspect_structure(|ours| ours.is_related_to(theirs))? != Some(false) {
        return Ok(());
    }
    let cause = format!("{} now holds another stash", tx.key().map_or("", AsRef::as_ref));
    Err(Error::Blocked(cause, Remedy::Reconnect(tx.replica.name().clone())))
}

/// Notes that the remote's copy is of no use, which lets a whole local one replace it.
fn reject(tx: &mut Transaction<'_>, id: &DocId, bytes: Option<&[u8]>) -> Result<()> {
    tracing::warn!(stash = %tx.replica.name(), %id, "the remote's document is damaged");
    if let Some(bytes) = bytes {
        tx.layout().set_aside(id, Aside::Remote, bytes)?;
    }
    tx.remote().set_copy(id, &RemoteCopy::Damaged, None)
}

/// Brings back deleted files for which edits have arrived. It comes after the structure has
/// been merged, which may have settled them already.
pub(super) fn revive_touched(tx: &mut Transaction<'_>) -> Result<()> {
    for id in tx.remote().touched()? {
        if tx.is_owed_revival(&id)? {
            return tx.repair_structure(Vec::new());
        }
    }
    Ok(())
}
