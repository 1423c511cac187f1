//! Making new documents, one or many, and giving them paths. A document is durable before the
//! structure points at it.

use super::write::{Written, describe_write};
use crate::crdt::{Extension, Note, Signer};
use crate::env::on_all_cores;
use crate::model::{DocId, Entry, FilePath, Mode, Plan, Result, Step, Tombstone, Version};
use crate::replica::{Replica, StagedDoc, Transaction};

/// The document at a path, with its version if its content is here.
type Occupant = Option<(DocId, Option<Version>)>;

/// A new document to be built.
pub(super) struct Creation {
    pub(super) path: FilePath,
    pub(super) content: Vec<u8>,
    /// What stood at the path when this was planned. If that changes, it is planned again.
    pub(super) occupant: Occupant,
    pub(super) replaces: Option<(DocId, Tombstone)>,
    pub(super) base: Option<Version>,
}

/// One of many files to be created.
pub(crate) struct NewFile {
    pub(crate) path: FilePath,
    pub(crate) content: Vec<u8>,
    pub(crate) mode: Mode,
    pub(crate) note: Note,
}

/// Creates files on all cores, in one change to the structure. No path among them may lie in
/// another. The answer for a file whose place is taken is `None`.
pub(crate) fn create_all(replica: &Replica, files: &[NewFile]) -> Result<Vec<Option<Written>>> {
    let signers: Vec<Option<Signer>> = replica.query(|tx| {
        files.iter().try_for_each(|file| tx.check_writable(&file.path))?;
        files.iter().map(|file| Ok(tx.paths().is_free(&file.path)?.then(|| tx.signer()))).collect()
    })?;
    let build = |(NewFile { path, content, note, .. }, signer): (&NewFile, Option<Signer>)| {
        signer.map(|signer| build(replica, path, content, &signer, note.clone())).transpose()
    };
    let built = on_all_cores(files.iter().zip(signers), build)?;

    replica.transact(|tx| {
        let (mut documents, mut plan, mut written) = (Vec::new(), Plan::default(), Vec::new());
        for (NewFile { path, mode, .. }, staged) in files.iter().zip(built) {
            let staged = if tx.paths().is_free(path)? { staged } else { None };
            written.push(staged.as_ref().map(|staged @ StagedDoc { id, .. }| {
                plan.steps.push(Step::Put(path.clone(), Entry::new(id.clone(), id.created())));
                plan.give_mode(id, *mode);
                Written::new(path.clone(), staged.version())
            }));
            documents.extend(staged);
        }
        tx.install(documents)?;
        tx.restructure(plan).map(|()| written)
    })
}

/// `None` if someone else got to the path first.
pub(super) fn create(
    replica: &Replica,
    creation: Creation,
    signer: &Signer,
    note: &Note,
) -> Result<Option<Written>> {
    let Creation { path, content, occupant, replaces, base } = creation;
    let note = Note { replaces: replaces.as_ref().map(|(id, _)| id.clone()), ..note.clone() };
    let staged = build(replica, &path, &content, signer, note)?;
    let (version, entry) = (staged.version(), Entry::new(staged.id.clone(), signer.millis));
    replica.transact(|tx| {
        if occupant_of(tx, &path)? != occupant {
            return Ok(None);
        }
        tx.paths().check_place(&path)?;
        tx.install(vec![staged])?;
        let mut plan = Plan::default();
        let mut is_seen = true;
        match replaces {
            Some((old, tombstone)) => {
                is_seen = tx.is_covered(&old, &tombstone)?;
                plan.supersede(&old, tombstone, entry, tx.paths().mode(&old)?);
            }
            None => plan.steps.push(Step::Put(path.clone(), entry)),
        }
        if is_seen { tx.restructure(plan) } else { tx.restructure_among_rivals(plan) }?;
        describe_write(tx, &path, version, base).map(Some)
    })
}

/// Builds and stages the document of a new file. It needs no lock.
fn build(
    replica: &Replica,
    path: &FilePath,
    content: &[u8],
    signer: &Signer,
    note: Note,
) -> Result<StagedDoc> {
    let replaced = note.replaces.clone();
    let note = Note { path: Some(path.clone()), ..note };
    let Extension { bytes, outline } = Extension::new_file(content, signer, note)?;
    StagedDoc::stage(replica.layout(), signer.id_after(replaced.as_ref()), &bytes, outline)
}

/// Stores content whose place is taken by something its writer did not know of. As between
/// replicas, a repair decides which of the two gets the path.
pub(super) fn keep_beside(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    content: &[u8],
    note: &Note,
) -> Result<Written> {
    let signer = tx.signer();
    let staged = build(tx.replica, path, content, &signer, note.clone())?;
    let version = staged.version();
    let entry = Entry::new(staged.id.clone(), signer.millis);
    tx.install(vec![staged])?;
    let mut plan = Plan::default();
    // It may get the path, and must then be no more open than the file that has it now.
    if let Some(rival) = tx.paths().entry(path.as_str())? {
        plan.give_mode(&entry.doc, tx.paths().mode(&rival.doc)?);
    }
    plan.steps.push(Step::Put(path.clone(), entry));
    tx.restructure_among_rivals(plan)?;
    describe_write(tx, path, version, None)
}

pub(super) fn occupant_of(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Occupant> {
    let Some(Entry { doc, .. }) = tx.paths().entry(path.as_str())? else { return Ok(None) };
    let version = tx.summary(&doc)?.map(|summary| summary.version());
    Ok(Some((doc, version)))
}
