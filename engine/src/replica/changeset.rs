//! Changes to several documents that take effect together, even across a crash.
//!
//! The documents are written whole into a scratch folder. Renaming that is what decides, and whoever
//! has the lock next puts in place any that are still in it.

use std::fs;

use tempfile::TempDir;

use super::transaction::Transaction;
use crate::crdt::{Doc, First, Note};
use crate::disk::{Aside, Staged, Stamp, TEMPORARY, file_names, sync_directory};
use crate::model::{At, DocId, Plan, Result, Tree};

/// Documents that have no effect until they are committed.
#[derive(Debug)]
pub(crate) struct Changeset(TempDir);

impl Changeset {
    pub(crate) fn new(tx: &Transaction<'_>) -> Result<Self> {
        let scratch = tx.layout().scratch();
        tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(&scratch).at(scratch).map(Self)
    }

    /// Adds a new document, or a copy of one with further changes.
    pub(crate) fn add(&self, id: &DocId, doc: &Doc) -> Result<()> {
        let path = self.0.path().join(id.as_ref());
        Staged::write(&path, &doc.save(), self.0.path())?.place(&path).map(drop)
    }
}

impl Transaction<'_> {
    /// Makes the documents and a change to the structure durable, all or none of them.
    pub(crate) fn commit_changeset(&mut self, changeset: Changeset, mut plan: Plan) -> Result<()> {
        if !plan.steps.is_empty() {
            self.date_events(&mut plan)?;
            let mut structure = self.inspect_structure(Doc::fork)?;
            structure.restructure(&plan, &self.signer(), Note::default())?;
            changeset.add(&DocId::structure(), &structure)?;
        }
        let (scratch, decided) = (changeset.0.path(), self.layout().changeset());
        sync_directory(scratch)?;
        self.open.begin_writing();
        fs::rename(scratch, &decided).at(&decided)?;
        sync_directory(&self.layout().root)?;
        self.finish_changeset()
    }

    pub(super) fn finish_changeset(&mut self) -> Result<()> {
        let folder = self.layout().changeset();
        if Stamp::at(&folder)?.is_none() {
            return Ok(());
        }
        self.open.begin_writing();
        let ids = file_names(&folder)?.into_iter().filter_map(|name| name.parse().ok());
        let (structure, files): (Vec<_>, Vec<_>) = ids.partition(DocId::is_structure);
        files.iter().try_for_each(|id| self.put_in_place(id))?;
        sync_directory(&self.layout().docs())?;
        structure.iter().try_for_each(|id| self.put_in_place(id))?;
        fs::remove_dir_all(&folder).at(&folder)?;
        sync_directory(&self.layout().root)
    }

    fn put_in_place(&mut self, id: &DocId) -> Result<()> {
        let (source, target) = (self.layout().changeset().join(id.as_ref()), self.layout().doc(id));
        let bytes = fs::read(&source).at(&source)?;
        let Ok(doc) = Doc::load(&bytes) else {
            return self.layout().set_aside(id, Aside::Cut, &bytes);
        };
        if self.summary(id)?.is_some_and(|own| !doc.contains(&own.heads)) {
            return self.merge_late(id, doc);
        }
        self.open.cache.take(id);
        fs::rename(&source, &target).at(&target)?;
        match Stamp::at(&target)? {
            Some(stamp) if !id.is_structure() => self.open.index.record(id, &doc, stamp).map(drop),
            _ => self.reopen(id),
        }
    }

    /// After a crash, a program that knows nothing of changesets may have written first.
    fn merge_late(&mut self, id: &DocId, doc: Doc) -> Result<()> {
        if id.is_structure() {
            let mut journal = self.check_out_structure()?;
            journal.doc.absorb(doc)?;
            self.repair(&mut journal.doc, Tree::default())?;
            return self.commit(id, journal).map(drop);
        }
        let path = self.last_path(id)?.map(|path| path.to_string()).unwrap_or_default();
        let Some((mut journal, _)) = self.check_out(id)? else { return self.put_in_place(id) };
        journal.doc.merge(doc, &path, First::Own)?;
        self.commit(id, journal).map(drop)
    }
}
