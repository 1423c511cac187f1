//! Merging the remote's documents into the live ones.

use std::collections::BTreeSet;

use super::pass::Mode;
use crate::crdt::{Doc, Earlier, First, Heads, Outline};
use crate::disk::{Aside, Layout};
use crate::env::on_all_cores;
use crate::files;
use crate::model::{Claim, DocId, Error, FilePath, MassDeletion, Remedy, Result, Tree};
use crate::plain::Brake;
use crate::replica::{RemoteCopy, Replica, StagedDoc, Summary, Transaction};

/// A document from the remote, taken as far as it can be without the lock.
enum Received {
    /// It goes on from the local copy, if there is one, and can take its place.
    Successor(Box<StagedDoc>, Vec<u8>),
    Other(DocId, Box<Doc>, Vec<u8>),
    /// It is lost, or these bytes are no document.
    Bad(DocId, Option<Vec<u8>>),
}

/// The local copy of a file's document.
struct Local {
    summary: Summary,
    earlier: Option<Earlier>,
    /// Whether this process edits it through Automerge. Merging then spares it a new actor.
    is_in_use: bool,
}

/// Merges documents in order, and returns the files that changed.
pub(super) fn receive(
    replica: &Replica,
    documents: Vec<(DocId, Option<Vec<u8>>)>,
    mode: Mode,
    decision: MassDeletion,
) -> Result<Vec<DocId>> {
    let locals: Vec<_> =
        replica.query(|tx| documents.iter().map(|(id, _)| local(tx, id)).collect())?;
    let incoming = on_all_cores(documents.into_iter().zip(locals), |((id, bytes), local)| {
        let Some(bytes) = bytes else { return Ok(Received::Bad(id, None)) };
        prepare(replica.layout(), id, bytes, local)
    })?;

    replica.record(|tx| {
        let (mut changed, mut successors, mut structure) = (Vec::new(), Vec::new(), None);
        for mut incoming in incoming {
            if let Received::Successor(staged, bytes) = incoming {
                if tx.summary(&staged.id)?.map(|it| it.heads).unwrap_or_default()
                    == staged.outline.since
                {
                    successors.push(*staged);
                    continue;
                }
                incoming = load(staged.id, bytes);
            }
            match incoming {
                Received::Other(id, doc, bytes) if id.is_structure() => {
                    structure = Some((*doc, bytes));
                }
                Received::Other(id, doc, bytes) => {
                    changed.extend(merge_file(tx, id, *doc, &bytes)?);
                }
                Received::Bad(id, bytes) => reject(tx, &id, bytes.as_deref())?,
                Received::Successor(..) => {}
            }
        }
        for summary in tx.install(successors)? {
            tx.remote().set_copy(&summary.id, &RemoteCopy::Merged(summary.heads), None)?;
            changed.push(summary.id);
        }
        if let Some((doc, bytes)) = structure {
            changed.extend(merge_structure(tx, doc, &bytes, mode, decision)?);
        }
        Ok(changed)
    })
}

fn local(tx: &mut Transaction<'_>, id: &DocId) -> Result<Option<Local>> {
    let Some(summary) = tx.summary(id)? else { return Ok(None) };
    let earlier = if id.is_structure() { None } else { tx.earlier(&summary)? };
    let is_in_use = earlier.is_none() && tx.is_loaded(id);
    Ok(Some(Local { summary, earlier, is_in_use }))
}

fn prepare(layout: &Layout, id: DocId, bytes: Vec<u8>, local: Option<Local>) -> Result<Received> {
    let succeed = |id, bytes: Vec<u8>, outline| {
        Ok(Received::Successor(Box::new(StagedDoc::stage(layout, id, &bytes, outline)?), bytes))
    };
    let followed = match &local {
        _ if id.is_structure() => return Ok(load(id, bytes)),
        None => Outline::following(None, &bytes),
        Some(Local { summary, earlier, .. }) => earlier.as_ref().and_then(|earlier| {
            // Without the lock the file may be newer than its summary, and is then of another length.
            let own = std::fs::read(layout.doc(&id)).ok()?;
            let tail = bytes.strip_prefix(&own[..]).filter(|tail| !tail.is_empty())?;
            (summary.stamp?.len == own.len() as u64)
                .then(|| Outline::following(Some(earlier), tail))?
        }),
    };
    if let Some(outline) = followed {
        return succeed(id, bytes, outline);
    }
    let (since, is_in_use) =
        local.map_or((Heads::default(), false), |it| (it.summary.heads, it.is_in_use));
    match load(id, bytes) {
        Received::Other(id, doc, bytes)
            if !is_in_use && doc.heads() != since && doc.contains(&since) =>
        {
            succeed(id, bytes, doc.outline(since))
        }
        other => Ok(other),
    }
}

fn load(id: DocId, bytes: Vec<u8>) -> Received {
    match Doc::load(&bytes) {
        Ok(doc) if !id.is_structure() || doc.is_structure() => {
            Received::Other(id, Box::new(doc), bytes)
        }
        _ => Received::Bad(id, Some(bytes)),
    }
}

/// Returns the document's id if it changed.
fn merge_file(
    tx: &mut Transaction<'_>,
    id: DocId,
    doc: Doc,
    bytes: &[u8],
) -> Result<Option<DocId>> {
    let theirs = doc.heads();
    let path = tx.last_path(&id)?.map(|path| path.to_string()).unwrap_or_default();
    let changed = match tx.check_out(&id)? {
        Some((mut journal, before)) => match journal.doc.merge(doc, &path, First::Other) {
            Err(Error::Remote(error)) => {
                tracing::warn!(%id, %error, "the remote's document cannot be merged");
                return reject(tx, &id, Some(bytes)).map(|()| None);
            }
            merged => merged.and_then(|()| tx.commit(&id, journal))?.heads != before.heads,
        },
        None => {
            let staged =
                StagedDoc::stage(tx.layout(), id.clone(), bytes, doc.outline(Heads::default()));
            tx.install(vec![staged?]).map(|_| true)?
        }
    };
    tx.remote().set_copy(&id, &RemoteCopy::Merged(theirs), None)?;
    Ok(changed.then_some(id))
}

/// Merges and repairs as one write, and returns the files that came, went or moved.
fn merge_structure(
    tx: &mut Transaction<'_>,
    theirs: Doc,
    bytes: &[u8],
    mode: Mode,
    decision: MassDeletion,
) -> Result<BTreeSet<DocId>> {
    let (id, heads) = (DocId::structure(), theirs.heads());
    let valid = |claim: &Claim| claim.key.parse::<FilePath>().is_ok();
    let mut tree = theirs.tree();
    let claims = std::mem::take(&mut tree.claims).into_iter().filter(valid);
    let paths = claims.map(|claim| (claim.entry.doc, claim.key)).collect();
    let placed = |tx: &Transaction<'_>| -> Result<BTreeSet<(DocId, FilePath)>> {
        Ok(tx.paths().files("")?.into_iter().map(|(path, entry)| (entry.doc, path)).collect())
    };

    if mode != Mode::Connect {
        check_related(tx, &theirs)?;
    }
    if tree.has_forgotten() {
        admit_forgetting(tx, &tree, decision)?;
    }
    let mut journal = tx.check_out_structure()?;
    let before = placed(tx)?;

    if let Err(error) = journal.doc.absorb(theirs) {
        tracing::warn!(%error, "the remote's structure cannot be merged");
        return reject(tx, &id, Some(bytes)).map(|()| BTreeSet::new());
    }
    tx.repair(&mut journal.doc, Tree::default())?;
    tx.commit(&id, journal)?;
    tx.remote().set_copy(&id, &RemoteCopy::Merged(heads), None)?;
    tx.remote().set_paths(&paths)?;
    Ok(before.symmetric_difference(&placed(tx)?).map(|(id, _)| id.clone()).collect())
}

/// Applies the brake on mass deletion to what another replica has forgotten.
fn admit_forgetting(tx: &mut Transaction<'_>, theirs: &Tree, decision: MassDeletion) -> Result<()> {
    if tx.inspect_structure(Doc::is_new_structure)? {
        return files::note_joined(tx, theirs);
    }
    let docs = files::arriving(tx, theirs)?;
    let paths: BTreeSet<&FilePath> = docs.iter().map(|(_, path)| path).collect();
    let mut total = tx.paths().file_count()?;
    for path in &paths {
        total += usize::from(tx.paths().entry(path.as_str())?.is_none());
    }
    // A secret may well be in every file of a small stash, and those files stay.
    total += usize::from(docs.iter().all(|(id, _)| theirs.heir(id).is_some()) && total < 10);
    let place = format!("{}, with their history", tx.key().map_or("", AsRef::as_ref));
    let brake = Brake { stash: tx.replica.name().clone(), place, total, decision };
    match brake.check(paths.len())? && decision == MassDeletion::Restore {
        true => files::rescue(tx, theirs),
        false => Ok(()),
    }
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
    if let Some(bytes) = bytes
        && !tx.forgotten().has(id)?
    {
        tx.layout().set_aside(id, Aside::Remote, bytes)?;
    }
    tx.remote().set_copy(id, &RemoteCopy::Damaged, None)
}

/// Brings back deleted files for which edits have arrived, and drops what is forgotten. It comes
/// after the structure has been merged, which may have done the first already.
pub(super) fn settle(tx: &mut Transaction<'_>) -> Result<()> {
    for id in tx.remote().touched()? {
        if tx.is_owed_revival(&id)? {
            tx.repair_structure(Vec::new())?;
            break;
        }
    }
    files::follow_forgetting(tx)
}
