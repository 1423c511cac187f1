//! Which plain files a push writes and removes, at a remote that shows them.

use std::collections::BTreeSet;

use super::spool::Spool;
use super::whole::WholeFile;
use crate::crdt::Heads;
use crate::model::{DocId, Result};
use crate::provider::Push;
use crate::replica::{Kind, RemoteCopy, Transaction};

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

/// Every file and path in the changes that the remote's structure lacks.
///
/// The remote may have had those changes once, and still show what they did: a replica that
/// replaces a damaged structure can only put back as much as it had seen.
pub(super) fn restructured(tx: &mut Transaction<'_>) -> Result<Stale> {
    let (id, mut stale) = (DocId::structure(), Stale::default());
    let since = match tx.remote().copy(&id)? {
        RemoteCopy::Merged(heads) => heads,
        RemoteCopy::Absent | RemoteCopy::Unmerged | RemoteCopy::Damaged => Heads::default(),
    };
    if tx.summary(&id)?.is_some_and(|summary| summary.heads != since) {
        let journal = tx.check_out_structure()?;
        for event in journal.doc.records(&since).into_iter().flat_map(|it| it.note.events) {
            stale.add(&event.doc, event.from.into_iter().chain([event.path]));
        }
        tx.commit(&id, journal)?;
    }
    Ok(stale)
}

pub(super) fn plan_rendering(
    tx: &mut Transaction<'_>,
    stale: Stale,
    spool: &Spool,
    push: &mut Push,
) -> Result<()> {
    let Stale { mut documents, paths } = stale;
    for path in paths {
        if tx.paths().entry(&path)?.is_none() {
            documents.extend(obstructed_by(tx, &path)?);
            push.unrender.push(path);
        }
    }
    for id in &documents {
        if let Some((path, _)) = tx.paths().find(id)?
            && let Some(summary) = tx.summary(id)?.filter(|it| it.kind != Kind::Nothing)
        {
            let content = match WholeFile::of(tx.replica, &summary) {
                Some(file) => file.body(),
                None => spool.add(tx.body(&summary, &path)?.bytes()),
            };
            push.render.insert(path, content);
        }
    }
    Ok(())
}

/// The files that cannot have been shown while one stood at `path`.
fn obstructed_by(tx: &Transaction<'_>, path: &str) -> Result<Vec<DocId>> {
    let below = tx.paths().files(&format!("{path}/"))?.into_iter();
    let mut documents: Vec<_> = below.map(|(_, entry)| entry.doc).collect();
    for (end, _) in path.match_indices('/') {
        documents.extend(tx.paths().entry(&path[..end])?.map(|entry| entry.doc));
    }
    Ok(documents)
}
