//! The places where a merge kept everything and a person should look.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::disk::json;
use crate::model::{ConflictSide, FilePath, Result, digest, to_json};
use crate::replica::{Replica, Transaction};

/// A file that needs a look. Every replica lists the same ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// The file.
    pub path: FilePath,
    /// What happened to it.
    pub kind: ConflictKind,
    /// For an overlap, the line where it starts, from 1.
    pub line: Option<usize>,
    /// For an overlap, what each side had made of the line.
    pub sides: Vec<ConflictSide>,
    /// Stays the same for as long as it is the same conflict.
    id: String,
}

/// The kinds of conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ConflictKind {
    /// Two edits changed the same words, and the text has both. Editing the line closes it.
    Overlap,
    /// Two files wanted one path, and this one was renamed. Moving or deleting it closes it.
    Copy,
    /// The file was edited while someone deleted or replaced it, and is back. Editing, moving or
    /// deleting it closes it.
    Revived,
}

pub(crate) fn conflicts(replica: &Replica) -> Result<Vec<Conflict>> {
    replica.swept(false, |tx| undismissed(tx))
}

pub(crate) fn dismiss(replica: &Replica, path: &FilePath) -> Result<usize> {
    replica.sweep(false)?;
    replica.transact(|tx| {
        tx.entry(path)?;
        let earlier = dismissed(tx);
        let open = open_conflicts(tx)?;
        let count = open.iter().filter(|it| it.path == *path && !earlier.contains(&it.id)).count();
        // Made from the open ones, so that closed conflicts drop out of the file.
        let dismissed = open.iter().filter(|it| it.path == *path || earlier.contains(&it.id));
        json::write(&tx.layout().dismissed(), &dismissed.map(|it| &it.id).collect::<Vec<_>>())?;
        Ok(count)
    })
}

pub(crate) fn undismissed(tx: &Transaction<'_>) -> Result<Vec<Conflict>> {
    let dismissed = dismissed(tx);
    let mut conflicts = open_conflicts(tx)?;
    conflicts.retain(|conflict| !dismissed.contains(&conflict.id));
    Ok(conflicts)
}

fn dismissed(tx: &Transaction<'_>) -> BTreeSet<String> {
    // If the file is unreadable its conflicts show again, which is the safe side.
    json::read(&tx.layout().dismissed()).ok().flatten().unwrap_or_default()
}

fn open_conflicts(tx: &Transaction<'_>) -> Result<Vec<Conflict>> {
    let mut conflicts = Vec::new();
    for (path, entry) in tx.paths().marked_files()? {
        let doc = &entry.doc;
        let mut add = |kind, id| {
            let (path, sides) = (path.clone(), Vec::new());
            conflicts.push(Conflict { path, kind, line: None, sides, id });
        };
        if path.is_conflict_copy(doc) {
            add(ConflictKind::Copy, format!("{doc} copy"));
        }
        if entry.revived {
            // A later revival follows a later deletion, which had seen more.
            let seen = to_json(&tx.paths().tombstone(doc)?)?;
            add(ConflictKind::Revived, format!("{doc} revived {:.16}", digest(seen.as_bytes())));
        }
    }
    for (doc, overlaps) in tx.paths().overlaps()? {
        let Some((path, _)) = tx.paths().find(&doc)? else { continue };
        conflicts.extend(overlaps.into_iter().map(|overlap| Conflict {
            path: path.clone(),
            kind: ConflictKind::Overlap,
            line: Some(overlap.line),
            sides: overlap.sides,
            id: format!("{doc} {}", overlap.id),
        }));
    }
    conflicts.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    Ok(conflicts)
}
