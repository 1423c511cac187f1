//! Keeps a file's document in step in its three places: on disk, in the index and in memory.

use super::index::Summary;
use super::journal::{Journal, Opened};
use super::transaction::Transaction;
use crate::crdt::{Body, Doc, Earlier, Heads, Kind, Outline};
use crate::disk::{Aside, Layout, Staged, Stamp, sync_directory};
use crate::env::on_all_cores;
use crate::model::{DocId, Error, FilePath, Result, Seen, Version};

/// A whole document that was built or read, and written to a scratch file, without the lock.
#[derive(Debug)]
pub(crate) struct StagedDoc {
    pub(crate) id: DocId,
    pub(crate) outline: Outline,
    staged: Staged,
}

impl StagedDoc {
    pub(crate) fn stage(
        layout: &Layout,
        id: DocId,
        bytes: &[u8],
        outline: Outline,
    ) -> Result<Self> {
        let staged = Staged::write(&layout.doc(&id), bytes, &layout.scratch())?;
        Ok(Self { id, outline, staged })
    }

    pub(crate) fn version(&self) -> Version {
        Version { doc: self.id.clone(), heads: self.outline.heads.short() }
    }
}

impl Transaction<'_> {
    /// A summary that is true of the file now. `None` if the document is missing or damaged.
    pub(crate) fn summary(&mut self, id: &DocId) -> Result<Option<Summary>> {
        let row = self.open.index.summary(id)?;
        if Stamp::at(&self.layout().doc(id))? == row.as_ref().and_then(|row| row.stamp) {
            return Ok(row);
        }
        let Some((journal, summary)) = self.check_out(id)? else { return Ok(None) };
        self.check_in(journal, &summary);
        Ok(Some(summary))
    }

    /// As [`summary`](Self::summary), for a file whose content is needed.
    pub(crate) fn require(&mut self, id: &DocId, path: &FilePath) -> Result<Summary> {
        match self.summary(id)? {
            Some(summary) if summary.kind != Kind::Nothing => Ok(summary),
            _ => Err(self.absence(id, path)),
        }
    }

    /// Every edit in a document whose summary is up to date.
    pub(crate) fn seen(&self, summary: &Summary) -> Result<Seen> {
        self.open.index.seen(&summary.id)
    }

    /// What it takes to follow further changes to a text, if they can be without loading it.
    pub(crate) fn earlier(&self, summary: &Summary) -> Result<Option<Earlier>> {
        let index = &self.open.index;
        let Some(tip) = index.tip(summary)? else { return Ok(None) };
        let actors = index.actors(&summary.id)?;
        Ok(index.text(&summary.id)?.map(|text| Earlier { tip, text, actors }))
    }

    /// Why a file has no content.
    pub(crate) fn absence(&self, id: &DocId, path: &FilePath) -> Error {
        let aside = self.layout().aside().unwrap_or_default();
        match aside.iter().any(|(doc, why, _)| doc == id && *why == Aside::Damaged) {
            true => Error::Damaged(path.clone()),
            false => Error::NotArrived(path.clone()),
        }
    }

    pub(crate) fn body(&mut self, summary: &Summary, path: &FilePath) -> Result<Body> {
        if summary.kind == Kind::Text {
            return self.open.index.text(&summary.id)?.map(Body::Text).ok_or(Error::IndexDamaged);
        }
        self.inspect(&summary.id, path, Doc::body)?.ok_or_else(|| self.absence(&summary.id, path))
    }

    /// Looks at the loaded document of the file at `path`.
    pub(crate) fn inspect<T>(
        &mut self,
        id: &DocId,
        path: &FilePath,
        look: impl FnOnce(&Doc) -> T,
    ) -> Result<T> {
        self.with_document(id, look)?.ok_or_else(|| self.absence(id, path))
    }

    /// Takes a document, as it is on disk, out of the cache.
    pub(crate) fn check_out(&mut self, id: &DocId) -> Result<Option<(Journal, Summary)>> {
        let opened = self.open_document(id)?;
        self.register(id, opened)
    }

    pub(super) fn open_document(&mut self, id: &DocId) -> Result<Opened> {
        let stamp = Stamp::at(&self.layout().doc(id))?;
        let (cached, row) = (self.open.cache.take(id), self.open.index.summary(id)?);
        // The heads are compared too, for a file replaced twice within one tick of its clock.
        let is_current = |journal: &Journal| {
            stamp == Some(journal.stamp())
                && row.as_ref().is_some_and(|row| row.heads == journal.doc.heads())
        };
        match cached {
            Some(journal) if is_current(&journal) => Ok(Opened::Whole(Box::new(journal))),
            earlier => open(self.layout(), id, earlier, row.and_then(|row| row.stamp)),
        }
    }

    fn register(&mut self, id: &DocId, opened: Opened) -> Result<Option<(Journal, Summary)>> {
        let has_lost =
            |row: Summary| !matches!(&opened, Opened::Whole(it) if it.doc.contains(&row.heads));
        if self.open.index.summary(id)?.is_some_and(has_lost)
            && self.paths().find(id)?.is_some()
            && let Some(text) = self.open.index.text(id)?
        {
            // The index's copy may be the only whole one left.
            self.layout().set_aside(id, Aside::Text, text.as_bytes())?;
        }
        match opened {
            Opened::Whole(journal) => {
                let summary = self.open.index.record(id, &journal.doc, journal.stamp())?;
                Ok(Some((*journal, summary)))
            }
            Opened::Missing | Opened::Damaged => self.open.index.forget(id).map(|()| None),
        }
    }

    pub(crate) fn check_in(&mut self, journal: Journal, summary: &Summary) {
        // A whole file is never edited, so there is little to gain from keeping it.
        if matches!(summary.kind, Kind::Text | Kind::Nothing) {
            self.open.cache.put(&summary.id, journal, summary.size);
        }
    }

    /// Makes a checked-out document's changes durable, and checks it in.
    pub(crate) fn commit(&mut self, id: &DocId, journal: Journal) -> Result<Summary> {
        if journal.is_changed() {
            self.open.begin_writing();
        }
        let journal = journal.commit(self.layout(), id)?;
        let summary = self.open.index.record(id, &journal.doc, journal.stamp())?;
        self.check_in(journal, &summary);
        Ok(summary)
    }

    /// Makes staged documents durable as their documents' files. The outline of each must go on
    /// from what its file holds.
    pub(crate) fn install(&mut self, documents: Vec<StagedDoc>) -> Result<Vec<Summary>> {
        let mut placed = Vec::new();
        for StagedDoc { id, outline, staged } in documents {
            self.open.begin_writing();
            placed.push((staged.place(&self.layout().doc(&id))?, id, outline));
        }
        if !placed.is_empty() {
            sync_directory(&self.layout().docs())?;
        }
        let index = &self.open.index;
        placed.into_iter().map(|(stamp, id, outline)| index.advance(&id, outline, stamp)).collect()
    }

    /// Loads a document from disk whatever its stamp says, so that decay in it is dealt with.
    pub(crate) fn reopen(&mut self, id: &DocId) -> Result<()> {
        self.open.cache.take(id);
        if id.is_structure() { self.verify_structure() } else { self.check_out(id).map(drop) }
    }

    /// Whether the local document has these heads in its history.
    pub(crate) fn holds(&mut self, id: &DocId, heads: &Heads) -> Result<bool> {
        if self.open.index.summary(id)?.is_some_and(|summary| summary.heads == *heads) {
            return Ok(true);
        }
        Ok(self.with_document(id, |doc| doc.contains(heads))?.unwrap_or(false))
    }

    /// Looks at a loaded document, which may be the structure. `None` if it is missing or damaged.
    pub(crate) fn with_document<T>(
        &mut self,
        id: &DocId,
        look: impl FnOnce(&Doc) -> T,
    ) -> Result<Option<T>> {
        if id.is_structure() {
            return self.inspect_structure(look).map(Some);
        }
        let Some((journal, summary)) = self.check_out(id)? else { return Ok(None) };
        let seen = look(&journal.doc);
        self.check_in(journal, &summary);
        Ok(Some(seen))
    }

    /// Keeps a document that was loaded without the lock, unless the cache has it already.
    pub(crate) fn offer(&mut self, journal: Journal, summary: &Summary) {
        if !self.is_loaded(&summary.id) && Some(journal.stamp()) == summary.stamp {
            self.check_in(journal, summary);
        }
    }

    /// Whether the cache has the document, though perhaps without its latest changes.
    pub(crate) fn is_loaded(&self, id: &DocId) -> bool {
        self.open.cache.holds(id)
    }

    /// Loads documents from disk on all cores, and brings their rows up to date.
    pub(super) fn reload(&mut self, ids: &[(DocId, Option<Stamp>)]) -> Result<()> {
        let layout = self.layout();
        let opened = on_all_cores(ids, |(id, known)| open(layout, id, None, *known))?;
        for ((id, _), opened) in ids.iter().zip(opened) {
            if let Some((journal, summary)) = self.register(id, opened)?
                && summary.kind == Kind::Text
                && self.open.index.text(id)?.map(Body::Text) != journal.doc.body()
            {
                tracing::warn!(%id, "the index had other text than the document");
                self.open.index.forget(id)?;
                self.open.index.record(id, &journal.doc, journal.stamp())?;
            }
        }
        Ok(())
    }
}

/// Loads a document, of which the index last saw the file with the stamp `known`.
fn open(
    layout: &Layout,
    id: &DocId,
    earlier: Option<Journal>,
    known: Option<Stamp>,
) -> Result<Opened> {
    let opened = Journal::open(layout, id, earlier)?;
    if matches!(&opened, Opened::Whole(journal) if Some(journal.stamp()) != known) {
        Journal::secure(layout, id)?;
    }
    Ok(opened)
}
