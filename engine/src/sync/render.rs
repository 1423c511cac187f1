//! Which plain files a push writes and removes, at a remote that shows them.

use std::collections::{BTreeMap, BTreeSet};

use crate::crdt::Heads;
use crate::index::{Kind, RemoteCopy};
use crate::names::DocId;
use crate::stash::Locked;
use crate::{FilePath, Result};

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

    /// The content of each stale document that is still a file.
    pub(super) fn stale_contents(&mut self, stale: &Stale) -> Result<BTreeMap<FilePath, Vec<u8>>> {
        let mut render = BTreeMap::new();
        for id in &stale.documents {
            if let Some((path, _)) = self.index.find(id)?
                && let Some(summary) = self.summary(id)?.filter(|it| it.kind != Kind::Nothing)
            {
                let content = self.body(&summary, &path)?.into_bytes();
                render.insert(path, content);
            }
        }
        Ok(render)
    }

    /// Each stale path that no file has now.
    pub(super) fn vacated_paths(&self, stale: &Stale) -> Result<Vec<String>> {
        let mut vacant = Vec::new();
        for path in &stale.paths {
            if self.index.entry(path)?.is_none() {
                vacant.push(path.clone());
            }
        }
        Ok(vacant)
    }
}
