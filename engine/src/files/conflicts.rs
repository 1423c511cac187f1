//! The places where a merge kept everything and a person should look.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::disk::json;
use crate::model::{
    ChangeKind, DocId, Entry, FilePath, Overlap, Result, digest, to_json, without_ending,
};
use crate::replica::{EventFilter, Kind, Replica, Transaction};

/// A file that needs a look. Every replica lists the same ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// Names it for [`Stash::resolve`](crate::Stash::resolve), the same on every replica.
    pub id: String,
    /// The file.
    pub path: FilePath,
    /// What happened to it.
    pub kind: ConflictKind,
    /// For an overlap, the line where it starts, from 1.
    pub line: Option<usize>,
    /// What there is to choose from.
    pub sides: Vec<ConflictSide>,
    /// What `dismissed.json` knows it by.
    pub(super) key: String,
}

/// The kinds of conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ConflictKind {
    /// Edits changed the same passage, and each is a side.
    Overlap,
    /// Two files wanted one path, and this one was renamed. The sides are the other and this one.
    Copy,
    /// The file was edited while someone deleted or replaced it, and is back. The sides are the
    /// file and its deletion.
    Revived,
}

/// One of the versions in a conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ConflictSide {
    /// Who made it.
    pub author: String,
    /// The passage as they left it, without its last line end, or else their file if that is text
    /// that merges. Empty if they removed it.
    pub text: String,
    /// Whether the file has it. Of a copy's sides, that is the one which kept the path.
    pub current: bool,
}

impl ConflictKind {
    /// What happened, in words for people.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Overlap => "Edits made apart changed the same passage",
            Self::Copy => "Two files wanted one name, and this one was renamed",
            Self::Revived => "It was edited while someone deleted or replaced it, and is back",
        }
    }
}

impl Conflict {
    /// Whether it holds a passage of `written`, which is by `author`, that the file does not.
    pub(super) fn overrules(&self, author: &str, written: &str) -> bool {
        let has = |side: &ConflictSide| !side.text.is_empty() && written.contains(&side.text);
        let has_current = self.sides.iter().any(|side| side.current && has(side));
        let mut own = self.sides.iter().filter(|side| !side.current && side.author == author);
        self.kind == ConflictKind::Overlap
            && own.any(|side| has(side) || (side.text.is_empty() && !has_current))
    }
}

pub(crate) fn conflicts(replica: &Replica) -> Result<Vec<Conflict>> {
    replica.swept(false, undismissed)
}

pub(crate) fn dismiss(replica: &Replica, path: &FilePath) -> Result<usize> {
    replica.sweep(false)?;
    replica.transact(|tx| {
        tx.entry(path)?;
        let earlier = dismissed(tx);
        let open = open_conflicts(tx)?;
        let count = open.iter().filter(|it| it.path == *path && !earlier.contains(&it.key)).count();
        // Made from the open ones, so that closed conflicts drop out of the file.
        let dismissed = open.iter().filter(|it| it.path == *path || earlier.contains(&it.key));
        json::write(&tx.layout().dismissed(), &dismissed.map(|it| &it.key).collect::<Vec<_>>())?;
        Ok(count)
    })
}

pub(crate) fn undismissed(tx: &mut Transaction<'_>) -> Result<Vec<Conflict>> {
    open_conflicts(tx).map(|open| without_dismissed(tx, open))
}

/// The conflicts that a reader or a writer of one file is told of.
pub(super) fn shown_with(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Vec<Conflict>> {
    concerning(tx, path).map(|open| without_dismissed(tx, open))
}

/// The conflicts of one file, and those of its conflict copies with it.
pub(super) fn concerning(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Vec<Conflict>> {
    let Some(entry) = tx.paths().entry(path.as_str())? else { return Ok(Vec::new()) };
    let mut conflicts = of_file(tx, path, &entry)?;
    for (copy, entry) in tx.paths().files(&path.conflict_copy_prefix())? {
        if copy.original(&entry.doc).as_ref() == Some(path) {
            conflicts.extend(
                of_file(tx, &copy, &entry)?.into_iter().filter(|it| it.kind == ConflictKind::Copy),
            );
        }
    }
    Ok(conflicts)
}

fn without_dismissed(tx: &Transaction<'_>, mut conflicts: Vec<Conflict>) -> Vec<Conflict> {
    let dismissed = if conflicts.is_empty() { BTreeSet::new() } else { dismissed(tx) };
    conflicts.retain(|conflict| !dismissed.contains(&conflict.key));
    conflicts
}

fn dismissed(tx: &Transaction<'_>) -> BTreeSet<String> {
    // If the file is unreadable its conflicts show again, which is the safe side.
    json::read(&tx.layout().dismissed()).ok().flatten().unwrap_or_default()
}

fn open_conflicts(tx: &mut Transaction<'_>) -> Result<Vec<Conflict>> {
    let mut conflicts = Vec::new();
    for (path, entry) in tx.paths().marked_files()? {
        conflicts.extend(of_file(tx, &path, &entry)?);
    }
    Ok(conflicts)
}

fn of_file(tx: &mut Transaction<'_>, path: &FilePath, entry: &Entry) -> Result<Vec<Conflict>> {
    let (doc, mut conflicts) = (&entry.doc, Vec::new());
    if tx.replica.hides(path) {
        return Ok(conflicts);
    }
    let mut add = |kind, key: String, line, sides| {
        let (id, path) = (digest(key.as_bytes())[..8].to_owned(), path.clone());
        conflicts.push(Conflict { id, path, kind, line, sides, key });
    };
    if path.is_conflict_copy(doc) && !entry.accepted {
        let original = path.original(doc).unwrap_or_else(|| path.clone());
        let other = tx.paths().entry(original.as_str())?.filter(|other| other.doc != *doc);
        let mut sides =
            Vec::from_iter(other.map(|it| whole(tx, &it.doc, &original, true)).transpose()?);
        sides.push(whole(tx, doc, path, sides.is_empty())?);
        add(ConflictKind::Copy, format!("{doc} copy"), None, sides);
    }
    if entry.revived {
        // A later revival follows a later deletion, which had seen more.
        let seen = digest(to_json(&tx.paths().tombstone(doc)?)?.as_bytes());
        let author = latest_author(tx, doc, &[ChangeKind::Deleted])?;
        let deletion = ConflictSide { author, text: String::new(), current: false };
        let sides = vec![whole(tx, doc, path, true)?, deletion];
        add(ConflictKind::Revived, format!("{doc} revived {seen:.16}"), None, sides);
    }
    for (line, overlap) in tx.paths().overlaps(doc)? {
        let sides = overlap.listed().map(|side| ConflictSide {
            author: side.author.clone().unwrap_or_default(),
            text: without_ending(&side.text).to_owned(),
            current: side.at.is_some(),
        });
        add(ConflictKind::Overlap, key_of(doc, &overlap), Some(line), sides.collect());
    }
    Ok(conflicts)
}

pub(super) fn key_of(doc: &DocId, overlap: &Overlap) -> String {
    format!("{doc} overlap:{}", overlap.id)
}

/// A whole file as a side.
fn whole(
    tx: &mut Transaction<'_>,
    doc: &DocId,
    path: &FilePath,
    current: bool,
) -> Result<ConflictSide> {
    let summary = tx.summary(doc)?.filter(|summary| summary.kind == Kind::Text);
    let body = summary.map(|summary| tx.body(&summary, path)).transpose()?;
    let text = body.and_then(|body| String::from_utf8(body.into_bytes()).ok()).unwrap_or_default();
    let author =
        latest_author(tx, doc, &[ChangeKind::Created, ChangeKind::Edited, ChangeKind::Restored])?;
    Ok(ConflictSide { author, text, current })
}

/// Who last did one of these to a document. It goes by nothing that differs between replicas, such
/// as the order in which they learned of it.
fn latest_author(tx: &mut Transaction<'_>, doc: &DocId, kinds: &[ChangeKind]) -> Result<String> {
    let heads = tx.summary(doc)?.map(|summary| summary.heads.short()).unwrap_or_default();
    let docs = Some(vec![doc.clone()]);
    let filter = EventFilter { docs, left: None, after: 0, offset: 0, limit: usize::MAX };
    let events = tx.events().list(&filter)?.into_iter().filter(|it| kinds.contains(&it.kind));
    let ranked = events.map(|event| {
        let is_head = event.version.is_some_and(|version| heads.contains(&version.heads));
        (is_head && !event.structural, event.time, event.author)
    });
    Ok(ranked.max().map(|(.., author)| author).unwrap_or_default())
}
