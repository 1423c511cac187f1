//! Which plain files a push writes and removes, at a remote that shows them.

use std::collections::BTreeSet;

use super::spool::Spool;
use crate::Result;
use crate::crdt::Heads;
use crate::index::{Kind, RemoteCopy};
use crate::names::DocId;
use crate::provider::Push;
use crate::stash::Locked;

/// What may be out of date among the remote's plain files.
#[derive(Debug, Default)]
pub(super) struct Stale {
    documents: BTreeSet<DocId>,
    paths: BTreeSet<String>,
}

impl Stale {
    /// Adds a document, and paths that it may be shown at.
    pub(super) fn add(&mut self, id: &DocId, paths: impl IntoIterator<Item = impl ToString>) {
        self.documents.insert(id.clone());
        self.paths.extend(paths.into_iter().map(|path| path.to_string()));
    }
}

impl Locked<'_> {
    /// Every file and path in the changes that the remote's structure lacks.
    ///
    /// The remote may have had those changes once, and still show what they did: a replica that
    /// replaces a damaged structure can only put back as much as it had seen.
    pub(super) fn restructured(&mut self) -> Result<Stale> {
        let (id, mut stale) = (DocId::structure(), Stale::default());
        let since = match self.index.remote_copy(&id)? {
            RemoteCopy::Merged(heads) => heads,
            RemoteCopy::Absent | RemoteCopy::Unmerged | RemoteCopy::Damaged => Heads::default(),
        };
        if self.index.summary(&id)?.is_some_and(|summary| summary.heads != since) {
            let journal = self.check_out_structure()?;
            for event in journal.doc.records(&since).into_iter().flat_map(|it| it.note.events) {
                stale.add(&event.doc, event.from.into_iter().chain([event.path]));
            }
            self.commit(&id, journal)?;
        }
        Ok(stale)
    }

    pub(super) fn plan_rendering(
        &mut self,
        stale: Stale,
        spool: &Spool,
        push: &mut Push,
    ) -> Result<()> {
        let Stale { mut documents, paths } = stale;
        for path in paths {
            if self.index.entry(&path)?.is_none() {
                documents.extend(self.obstructed_by(&path)?);
                push.unrender.push(path);
            }
        }
        for id in &documents {
            if let Some((path, _)) = self.index.find(id)?
                && let Some(summary) = self.summary(id)?.filter(|it| it.kind != Kind::Nothing)
            {
                let content = spool.add(self.body(&summary, &path)?.bytes())?;
                push.render.insert(path, content);
            }
        }
        Ok(())
    }

    /// The files that cannot have been shown while one stood at `path`.
    fn obstructed_by(&self, path: &str) -> Result<Vec<DocId>> {
        let below = self.index.files(&format!("{path}/"))?.into_iter();
        let mut documents: Vec<_> = below.map(|(_, entry)| entry.doc).collect();
        for (end, _) in path.match_indices('/') {
            documents.extend(self.index.entry(&path[..end])?.map(|entry| entry.doc));
        }
        Ok(documents)
    }
}
