//! Removing a file, or a text, with all its history.
//!
//! The structure names each document that is forgotten, and every replica that merges it drops its
//! copy. A document that held a text gets an heir, which has the same history without it.

mod follow;
mod progress;

use std::collections::BTreeSet;

pub(crate) use self::follow::{
    arriving, expect_news, follow_forgetting, note_joined, rescue, without_secrets,
};
pub(crate) use self::progress::Forgetting;
use super::history::documents_under;
use crate::crdt::{Doc, Heads, Kind};
use crate::model::{DocId, Entry, Error, Fate, FilePath, Plan, Result, Secrets, Step, Tombstone};
use crate::replica::{Changeset, Replica, Transaction};

/// What to forget.
#[derive(Clone, derive_more::Debug)]
#[non_exhaustive]
pub enum Forget {
    /// A file, present or deleted, or all that a directory has held.
    Path(FilePath),
    /// A text, wherever it is or was. Space around it does not count, nor how its lines end.
    Text(#[debug(skip)] String),
}

/// What was forgotten, or would be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forgotten {
    /// The files, present or deleted, in order.
    pub files: BTreeSet<FilePath>,
    /// Whether the text is also in a name that a file or an author has had, where it stays.
    pub is_in_names: bool,
    /// Whether the remote keeps old revisions, which still hold it.
    pub is_in_old_revisions: bool,
    /// Why the remote or the linked folder has not been reached. A later sync does that.
    pub sync_error: Option<String>,
}

/// The caller holds the sync lock.
pub(crate) fn forget(replica: &Replica, what: &Forget, is_dry_run: bool) -> Result<Forgotten> {
    replica.record(|tx| {
        tx.check_changeable()?;
        // A file that is owed its revival must not be taken for a deleted one.
        tx.repair_structure(Vec::new())?;
        let (docs, secrets) = match what {
            Forget::Path(path) => (documents_of(tx, path)?, Secrets::default()),
            Forget::Text(text) => {
                let secrets = Secrets::spellings(text, replica.env().entropy.next())?;
                (holders(tx, tx.layout().doc_ids()?, &secrets)?, secrets)
            }
        };
        let files = docs.iter().map(|doc| place(tx, doc)).collect::<Result<_>>()?;
        let is_in_names = is_in_names(tx, &secrets)?;
        // A text may be in a deleted file that only another replica has, so it is recorded anyway.
        if let Forget::Path(path) = what
            && docs.is_empty()
        {
            return Err(Error::FileNotFound(path.clone()));
        }
        if !is_dry_run {
            Forgetting::update(tx, |it| it.begin(&secrets))?;
            condemn(tx, &docs, &secrets)?;
            follow_forgetting(tx)?;
        }
        Ok(Forgotten { files, is_in_names, ..Forgotten::default() })
    })
}

fn documents_of(tx: &mut Transaction<'_>, path: &FilePath) -> Result<BTreeSet<DocId>> {
    let mut docs = BTreeSet::new();
    for latest in documents_under(tx, path)? {
        for doc in tx.ancestry(&latest)? {
            // One that has come back elsewhere is another file now.
            if tx.paths().find(&doc)?.is_some_and(|(at, _)| !at.is_within(Some(path))) {
                break;
            }
            docs.insert(doc);
        }
    }
    Ok(docs)
}

/// Those of some documents that have ever held one of the secrets.
fn holders(
    tx: &mut Transaction<'_>,
    among: Vec<DocId>,
    secrets: &Secrets,
) -> Result<BTreeSet<DocId>> {
    let mut docs = BTreeSet::new();
    for id in among {
        let Some(summary) = tx.summary(&id)?.filter(|it| it.kind != Kind::Nothing) else {
            continue;
        };
        // A text that was written once has no other version, and the index has that one.
        let first = tx.earlier(&summary)?.filter(|it| it.actors.values().sum::<u64>() == 1);
        let has_held = match first {
            Some(only) => secrets.occur_in(&only.text),
            None => tx.with_document(&id, |doc| doc.has_held(secrets))? == Some(true),
        };
        if has_held && !tx.forgotten().has(&id)? {
            docs.insert(id);
        }
    }
    Ok(docs)
}

fn is_in_names(tx: &mut Transaction<'_>, secrets: &Secrets) -> Result<bool> {
    let records = tx.inspect_structure(|doc| doc.records(&Heads::default()))?;
    let events = records.iter().flat_map(|record| &record.note.events);
    let paths = events.flat_map(|event| event.from.iter().chain([&event.path]));
    let mut names = paths.map(FilePath::as_str).chain(records.iter().map(|it| it.note.by.as_str()));
    Ok(names.any(|name| secrets.occur_in(name))
        || tx.paths().names("")?.iter().any(|path| secrets.occur_in(path))
        || tx.paths().tombstones()?.values().any(|it| secrets.occur_in(it.path.as_str())))
}

/// The path that a document has or had, or else one that is made up.
fn place(tx: &Transaction<'_>, doc: &DocId) -> Result<FilePath> {
    tx.last_path(doc)?.map_or_else(|| format!("recovered/{doc}").parse(), Ok)
}

/// Has the structure say that documents are forgotten. If that is for `secrets`, each gets an heir.
fn condemn(tx: &mut Transaction<'_>, docs: &BTreeSet<DocId>, secrets: &Secrets) -> Result<()> {
    let (changeset, mut plan) = (Changeset::new(tx)?, Plan::default());
    for id in docs {
        let (path, signer) = (place(tx, id)?, tx.signer());
        let heir = match secrets.0.is_empty() {
            true => None,
            false => Some(tx.inspect(id, &path, |doc| doc.without(secrets, &signer))??),
        };
        let made = heir.as_ref().map(|doc| doc.seen_at(&doc.heads()));
        let heir = succeed(tx, (&changeset, &mut plan), id, heir)?;
        // Even an heir that has a path gets a tombstone, which tells whether it has changed since.
        let bury = |(heir, seen)| Step::Bury(heir, Tombstone { path, seen });
        plan.steps.extend(heir.clone().zip(made).map(bury));
        seal(tx, &mut plan, id, heir)?;
    }
    let known = tx.forgotten().secrets()?.0;
    plan.steps
        .extend(secrets.0.iter().filter(|it| !known.contains(it)).cloned().map(Step::ForgetText));
    tx.commit_changeset(changeset, plan)
}

/// Records that all which this replica has of a forgotten document has been dealt with.
fn seal(tx: &mut Transaction<'_>, plan: &mut Plan, id: &DocId, heir: Option<DocId>) -> Result<()> {
    let Tombstone { path, seen } = tx.tombstone(id, &place(tx, id)?)?;
    plan.steps
        .extend([Step::Forget(id.clone(), Fate { heir, seen }), Step::Unbury(id.clone(), path)]);
    Ok(())
}

/// Buries a document, and has `successor` stand where it stood, in the tree or among the deleted.
fn succeed(
    tx: &mut Transaction<'_>,
    (changeset, plan): (&Changeset, &mut Plan),
    old: &DocId,
    successor: Option<Doc>,
) -> Result<Option<DocId>> {
    let (path, entry) = (place(tx, old)?, tx.paths().find(old)?.map(|(_, entry)| entry));
    plan.steps.extend(entry.is_some().then(|| Step::Remove(path.to_string())));
    plan.steps.push(Step::Bury(old.clone(), tx.tombstone(old, &path)?));
    let Some(doc) = successor else { return Ok(None) };
    let id = old.sibling(tx.replica.env().entropy.next());
    changeset.add(&id, &doc)?;
    plan.give_mode(&id, tx.paths().mode(old)?);
    plan.steps.push(match entry {
        Some(entry) => Step::Put(path, Entry { doc: id.clone(), ..entry }),
        None => Step::Bury(id.clone(), Tombstone { path, seen: doc.seen_at(&doc.heads()) }),
    });
    Ok(Some(id))
}
