//! The places where a merge kept everything and a person should look.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Locked, Stash};
use crate::{FilePath, Result, json};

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

/// One of the two edits in an overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConflictSide {
    /// Who made it.
    pub author: String,
    /// The line as they left it, cut short if very long. Empty if they removed it.
    pub text: String,
}

impl Stash {
    /// The conflicts that are open and have not been dismissed here, in order of paths.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        self.swept(false, |locked| locked.undismissed())
    }

    /// Stops listing a file's present conflicts on this replica, and returns how many it had.
    pub fn dismiss(&self, path: &FilePath) -> Result<usize> {
        self.sweep(false)?;
        self.locked(|locked| {
            locked.entry(path)?;
            let earlier = locked.dismissed();
            let open = locked.open_conflicts()?;
            let count =
                open.iter().filter(|it| it.path == *path && !earlier.contains(&it.id)).count();
            // Made from the open ones, so that closed conflicts drop out of the file.
            let dismissed = open.iter().filter(|it| it.path == *path || earlier.contains(&it.id));
            json::write(
                &locked.layout().dismissed(),
                &dismissed.map(|it| &it.id).collect::<Vec<_>>(),
            )?;
            Ok(count)
        })
    }
}

impl Locked<'_> {
    pub(super) fn undismissed(&self) -> Result<Vec<Conflict>> {
        let dismissed = self.dismissed();
        let mut conflicts = self.open_conflicts()?;
        conflicts.retain(|conflict| !dismissed.contains(&conflict.id));
        Ok(conflicts)
    }

    fn dismissed(&self) -> BTreeSet<String> {
        // If the file is unreadable its conflicts show again, which is the safe side.
        json::read(&self.layout().dismissed()).ok().flatten().unwrap_or_default()
    }

    fn open_conflicts(&self) -> Result<Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for (path, entry) in self.index.marked_files()? {
            let doc = &entry.doc;
            let mut add = |kind, id| {
                conflicts.push(Conflict {
                    path: path.clone(),
                    kind,
                    line: None,
                    sides: Vec::new(),
                    id,
                });
            };
            if path.is_conflict_copy(doc) {
                add(ConflictKind::Copy, format!("{doc} copy"));
            }
            if entry.revived {
                // A later revival follows a later deletion, which had seen more.
                let seen = json::encode(&self.index.tombstone(doc)?)?;
                add(
                    ConflictKind::Revived,
                    format!(
                        "{doc} revived {:.16}",
                        crate::index::Summary::digest_of(seen.as_bytes())
                    ),
                );
            }
        }
        for (doc, overlaps) in self.index.overlaps()? {
            let Some((path, _)) = self.index.find(&doc)? else { continue };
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
}
