//! Making new documents, one or many, and giving them paths. A document is durable before the
//! structure points at it.

use super::{Arrival, Locked, Stash, Written};
use crate::bulk::on_all_cores;
use crate::crdt::{Doc, Note, Signer};
use crate::names::DocId;
use crate::tombstone::Tombstone;
use crate::tree::{Entry, Plan, Step};
use crate::{Error, FilePath, Result, Version};

/// A new document to be built.
pub(super) struct Creation {
    pub(super) path: FilePath,
    pub(super) content: Vec<u8>,
    /// What stood at the path when this was planned. If that changes, it is planned again.
    pub(super) occupant: Option<(DocId, Option<Version>)>,
    pub(super) replaces: Option<(DocId, Tombstone)>,
    pub(super) base: Option<Version>,
}

/// One of many files to be created.
pub(crate) struct NewFile {
    pub(crate) path: FilePath,
    pub(crate) content: Vec<u8>,
    /// What its creation can later be recognised by.
    pub(crate) request: Option<String>,
}

impl Stash {
    /// Creates files on all cores, in one change to the structure. No path among them may lie in
    /// another. The answer for a file whose place is taken is `None`.
    pub(crate) fn create_all(&self, files: &[NewFile]) -> Result<Vec<Option<Written>>> {
        let signers: Vec<Option<Signer>> = self.query(|locked| {
            files
                .iter()
                .map(|file| Ok(locked.is_free(&file.path)?.then(|| locked.signer())))
                .collect()
        })?;
        let build = |(NewFile { path, content, request }, signer): (&NewFile, Option<Signer>)| {
            let note = Note { request: request.clone(), ..Note::default() };
            signer.map(|signer| self.build(path, content, &signer, note)).transpose()
        };
        let built = on_all_cores(files.iter().zip(signers), build)?;

        self.locked(|locked| {
            let (mut arrivals, mut plan, mut written) = (Vec::new(), Plan::default(), Vec::new());
            for (NewFile { path, .. }, arrival) in files.iter().zip(built) {
                let arrival = if locked.is_free(path)? { arrival } else { None };
                written.push(arrival.as_ref().map(|arrival| {
                    plan.steps.push(Step::Put(
                        path.clone(),
                        Entry::new(arrival.id.clone(), arrival.id.created()),
                    ));
                    Written {
                        path: path.clone(),
                        version: arrival.doc.version(&arrival.id),
                        merged: false,
                        base: None,
                        kept: None,
                        is_repeat: false,
                    }
                }));
                arrivals.extend(arrival);
            }
            locked.install(arrivals)?;
            locked.restructure(plan).map(|()| written)
        })
    }

    /// `None` if someone else got to the path first.
    pub(super) fn create(
        &self,
        creation: Creation,
        signer: &Signer,
        note: &Note,
    ) -> Result<Option<Written>> {
        let Creation { path, content, occupant, replaces, base } = creation;
        let note = Note { replaces: replaces.as_ref().map(|(id, _)| id.clone()), ..note.clone() };
        let arrival = self.build(&path, &content, signer, note)?;
        let version = arrival.doc.version(&arrival.id);
        let entry = Entry::new(arrival.id.clone(), signer.millis);
        self.locked(|locked| {
            if locked.occupant(&path)? != occupant {
                return Ok(None);
            }
            locked.check_place(&path)?;
            locked.install(vec![arrival])?;
            let mut plan = Plan::default();
            let mut is_seen = true;
            match replaces {
                Some((old, tombstone)) => {
                    is_seen =
                        locked.summary(&old)?.is_none_or(|it| tombstone.seen.covers(&it.seen));
                    plan.supersede(&old, tombstone, entry);
                }
                None => plan.steps.push(Step::Put(path.clone(), entry)),
            }
            if is_seen { locked.restructure(plan) } else { locked.restructure_among_rivals(plan) }?;
            locked.written(&path, version, base).map(Some)
        })
    }

    /// Builds and stages the document of a new file. It needs no lock.
    fn build(
        &self,
        path: &FilePath,
        content: &[u8],
        signer: &Signer,
        note: Note,
    ) -> Result<Arrival> {
        let replaced = note.replaces.clone();
        let doc = Doc::new_file(content, signer, Note { path: Some(path.clone()), ..note })?;
        let bytes = doc.save();
        Arrival::stage(&self.shared.layout, signer.id_after(replaced.as_ref()), doc, bytes)
    }
}

impl Locked<'_> {
    /// Stores content whose place is taken by something its writer did not know of. As between
    /// replicas, a repair decides which of the two gets the path.
    pub(super) fn keep_beside(
        &mut self,
        path: &FilePath,
        content: &[u8],
        note: &Note,
    ) -> Result<Written> {
        let signer = self.signer();
        let arrival = self.stash.build(path, content, &signer, note.clone())?;
        let version = arrival.doc.version(&arrival.id);
        let entry = Entry::new(arrival.id.clone(), signer.millis);
        self.install(vec![arrival])?;
        self.repair_structure(vec![(path.clone(), entry)])?;
        self.written(path, version, None)
    }

    pub(super) fn occupant(&mut self, path: &FilePath) -> Result<Option<(DocId, Option<Version>)>> {
        let Some(Entry { doc, .. }) = self.index.entry(path.as_str())? else { return Ok(None) };
        let version = self.summary(&doc)?.map(|summary| summary.version());
        Ok(Some((doc, version)))
    }

    /// Fails if a file at `path` would be where a directory is, or inside a file.
    pub(super) fn check_place(&self, path: &FilePath) -> Result<()> {
        for directory in path.ancestors() {
            if self.index.entry(directory)?.is_some() {
                return Err(Error::IsFile(directory.parse()?));
            }
        }
        if self.index.is_directory(path)? { Err(Error::IsDirectory(path.clone())) } else { Ok(()) }
    }

    pub(crate) fn is_free(&self, path: &FilePath) -> Result<bool> {
        match self.check_place(path) {
            Err(Error::IsFile(_) | Error::IsDirectory(_)) => Ok(false),
            other => other.and_then(|()| Ok(self.index.entry(path.as_str())?.is_none())),
        }
    }
}
