//! Dropping what the structure says is forgotten, and keeping the edits that its forgetter had not seen.

use std::collections::BTreeSet;
use std::fs;

use super::progress::Forgetting;
use super::{condemn, holders, place, seal, succeed};
use crate::crdt::{Doc, Extension, Heads, Note, Record};
use crate::disk::{Stamp, replace};
use crate::files::organise::free_path;
use crate::model::{
    At, DocId, Entry, Error, FilePath, Plan, Result, Step, Tombstone, Tree, Version,
};
use crate::replica::{Changeset, RemoteCopy, Replica, Transaction};

/// Notes that documents are about to come from a remote that may not know what was forgotten here.
pub(crate) fn expect_news(tx: &Transaction<'_>) -> Result<()> {
    match tx.forgotten().is_empty()? {
        true => Ok(()),
        false => Forgetting::update(tx, |it| it.searched = &it.searched - &it.unpublished),
    }
}

/// Does all that is due on this machine. The caller holds the sync lock.
pub(crate) fn follow_forgetting(tx: &mut Transaction<'_>) -> Result<()> {
    if tx.forgotten().is_empty()? {
        return Ok(());
    }
    drop_documents(tx)?;
    let (done, mut due) = (Forgetting::read(tx)?, tx.forgotten().secrets()?);
    due.0.retain(|it| !done.searched.contains(&it.sha256));
    if !due.0.is_empty() {
        let is_own = due.0.iter().any(|it| done.unpublished.contains(&it.sha256));
        let among = if is_own { tx.layout().doc_ids()? } else { unsent(tx)? };
        let docs = holders(tx, among, &due)?;
        if !docs.is_empty() {
            Forgetting::update(tx, |it| it.purge = true)?;
            condemn(tx, &docs, &due)?;
            drop_documents(tx)?;
        }

        Forgetting::update(tx, |it| {
            it.wipe = true;
            it.note_searched(&due);
        })?;
    }
    if Forgetting::read(tx)?.wipe {
        clean_aside(tx)?;
        tx.wipe()?;
        Forgetting::update(tx, |it| it.wipe = false)?;
    }
    Ok(())
}

/// The documents that have something which the remote lacks. What it has was searched by whoever
/// published the secret's record, or was written on purpose after that.
fn unsent(tx: &mut Transaction<'_>) -> Result<Vec<DocId>> {
    let mut docs = Vec::new();
    for id in tx.layout().doc_ids()? {
        if tx.summary(&id)?.map(|it| RemoteCopy::Merged(it.heads)) != Some(tx.remote().copy(&id)?) {
            docs.push(id);
        }
    }
    Ok(docs)
}

fn drop_documents(tx: &mut Transaction<'_>) -> Result<()> {
    let (count, mut docs) =
        (tx.forgotten().count()?, BTreeSet::from_iter(tx.forgotten().remains()?));
    if Forgetting::read(tx)?.documents != count {
        // A deleted document has no row after the index has been rebuilt.
        for id in tx.forgotten().documents()?.into_keys() {
            docs.extend(Stamp::at(&tx.layout().doc(&id))?.map(|_| id));
        }
    } else if docs.is_empty() {
        return Ok(());
    }
    Forgetting::update(tx, |it| it.wipe = true)?;
    for id in &docs {
        let own = tx.tombstone(id, &place(tx, id)?)?.seen;
        let is_seen = tx.forgotten().seen(id)?.covers(&own);
        let deletion = tx.paths().tombstone(id)?.filter(|it| !it.seen.is_empty());

        if !is_seen || tx.remote().copy(id)? != RemoteCopy::Absent {
            Forgetting::update(tx, |it| it.purge = true)?;
        }
        if !is_seen || deletion.is_some() || tx.paths().find(id)?.is_some() {
            salvage(tx, id, is_seen, deletion.is_some_and(|it| it.seen.covers(&own)))?;
        }
        tx.discard(id)?;
    }
    Forgetting::update(tx, |it| it.documents = count)
}

/// Carries over what was done to a document apart from its forgetting: to its heir, or else as a new
/// file that has only the latest text.
fn salvage(tx: &mut Transaction<'_>, id: &DocId, is_seen: bool, is_buried: bool) -> Result<()> {
    let (path, is_placed) = (place(tx, id)?, tx.paths().find(id)?.is_some());
    let (secrets, signer) = (tx.forgotten().secrets()?, tx.signer());
    let (seen, is_deleted) = (tx.forgotten().seen(id)?, is_buried && !is_placed);
    let (changeset, mut plan) = (Changeset::new(tx)?, Plan::default());
    succeed(tx, (&changeset, &mut plan), id, None)?;

    let (old, heir) = (tx.with_document(id, Doc::fork)?, tx.forgotten().heir(id)?);
    seal(tx, &mut plan, id, heir.clone())?;
    let mut is_carried = is_seen && heir.is_none();
    if let Some(heir) = heir
        && let Some(mut doc) = tx.with_document(&heir, Doc::fork)?
    {
        is_carried = match old.as_ref().filter(|_| !is_seen) {
            Some(old) => doc.inherit((old, &seen), path.as_str(), &secrets, &signer)?,
            None => true,
        };
        changeset.add(&heir, &doc)?;
        let at = tx.paths().find(&heir)?.map(|(at, _)| at);
        if is_deleted && at.is_none() {
            let seen = doc.seen_at(&doc.heads());
            plan.steps.push(Step::Bury(heir, Tombstone { path: path.clone(), seen }));
        } else if is_carried && is_placed && (at.is_none() || !path.is_conflict_copy(id)) {
            plan.steps.extend(at.map(|at| Step::Remove(at.to_string())));
            plan.steps.push(Step::Put(path.clone(), Entry::new(heir.clone(), heir.created())));
        }
    }
    if let Some(old) = old.filter(|_| !is_carried && !is_deleted)
        && let Some(body) = old.body()
    {
        let last = old.records(&Heads::default()).into_iter().rfind(Record::is_edit);
        let (new, author) = (signer.new_id(), last.map(|it| it.note.by).unwrap_or_default());
        let is_taken =
            |at: &FilePath| Ok(tx.paths().entry(at.as_str())?.is_some_and(|it| it.doc != *id));
        let at = free_path(&path, &new, is_taken)?;
        let note = Note { path: Some(at.clone()), ..Note::default() };
        let content = secrets.removed_from_content(body.into_bytes());
        let made = Extension::new_file(&content, &signer.on_behalf(&author, signer.millis), note)?;
        changeset.add(&new, &Doc::load(&made.bytes).map_err(Error::Internal)?)?;
        plan.give_mode(&new, tx.paths().mode(id)?);
        let entry = Entry { revived: at == path, ..Entry::new(new, signer.millis) };
        plan.steps.push(Step::Put(at, entry));
    }
    tx.commit_changeset(changeset, plan)
}

fn clean_aside(tx: &Transaction<'_>) -> Result<()> {
    let secrets = tx.forgotten().secrets()?;
    for (id, _, file) in tx.layout().aside()? {
        let bytes = fs::read(&file).at(&file)?;
        if tx.forgotten().has(&id)? {
            fs::remove_file(&file).at(&file)?;
        } else if secrets.occur_in(&bytes) {
            replace(&file, &secrets.removed_from_content(bytes), &tx.layout().scratch())?;
        }
    }
    Ok(())
}

/// The documents here that another replica's structure would have dropped, each with its path.
pub(crate) fn arriving(tx: &mut Transaction<'_>, theirs: &Tree) -> Result<Vec<(DocId, FilePath)>> {
    let mut docs = Vec::new();
    for id in theirs.forgotten.keys() {
        if !tx.forgotten().has(id)? && tx.summary(id)?.is_some() {
            docs.extend(tx.last_path(id)?.map(|path| (id.clone(), path)));
        }
    }
    Ok(docs)
}

/// Keeps those documents after all, with their histories, under ids that are not forgotten.
pub(crate) fn rescue(tx: &mut Transaction<'_>, theirs: &Tree) -> Result<()> {
    let (changeset, mut plan) = (Changeset::new(tx)?, Plan::default());
    for (id, _) in arriving(tx, theirs)? {
        let copy = tx.with_document(&id, Doc::fork)?;
        // That counts as a deletion, and so does away with an heir. Without one, the copy is it.
        let copy = succeed(tx, (&changeset, &mut plan), &id, copy)?;
        if theirs.heir(&id).is_none() {
            seal(tx, &mut plan, &id, copy)?;
        }
    }
    note_joined(tx, theirs)?;
    tx.commit_changeset(changeset, plan)
}

/// Notes that nothing here is to be searched for the secrets that a structure knows of.
pub(crate) fn note_joined(tx: &Transaction<'_>, theirs: &Tree) -> Result<()> {
    Forgetting::update(tx, |it| it.note_searched(&theirs.secrets))
}

/// A save, less the secrets if it was made on a version that has been forgotten since.
pub(crate) fn without_secrets(
    replica: &Replica,
    content: Vec<u8>,
    base: Option<&Version>,
) -> Result<Vec<u8>> {
    let Some(base) = base else { return Ok(content) };
    let secrets = replica
        .query(|tx| tx.forgotten().has(&base.doc)?.then(|| tx.forgotten().secrets()).transpose())?;
    Ok(match secrets {
        Some(secrets) => secrets.removed_from_content(content),
        None => content,
    })
}
