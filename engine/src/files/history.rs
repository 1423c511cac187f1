//! What happened to files, and going back.

use std::time::SystemTime;

use super::base::Base;
use super::read::read_at;
use super::write::{Written, describe_write, write};
use crate::crdt::{Intent, Note};
use crate::env::from_millis;
use crate::model::{
    ChangeKind, DocId, Edit, Entry, Error, FileEvent, FilePath, Plan, Result, Step, Version, text,
};
use crate::replica::{EPOCH, Event, EventFilter, Replica, Transaction};

/// One entry of a history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The file. For a change to content this is its latest path, and otherwise its path then.
    pub path: FilePath,
    /// For a move, the path before.
    pub from: Option<FilePath>,
    /// What happened.
    pub kind: ChangeKind,
    /// Who did it, by their own account. Empty if another program did.
    pub author: String,
    /// When, by the author's clock, to the second.
    pub time: SystemTime,
    /// The file as its author saw it afterwards; for a deletion, just before.
    pub version: Option<Version>,
}

/// Which part of history is wanted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HistoryQuery {
    /// A file, present or deleted, or a directory. `None` is the whole stash. Unless a file is
    /// there now, the moves away from it are included.
    pub path: Option<FilePath>,
    /// The cursor of an earlier answer, to get only what this replica has learned since. One from
    /// another replica, or from before the index was rebuilt, gives everything.
    pub since: Option<String>,
    /// How many changes to pass over.
    pub offset: usize,
    /// The most changes to return.
    pub limit: Option<usize>,
    /// Whether a path that has never had a file is an empty history, and not an error.
    pub may_be_absent: bool,
}

/// The answer to a [`HistoryQuery`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct History {
    /// The newest first.
    pub changes: Vec<Change>,
    /// Marks this moment, for [`HistoryQuery::since`].
    pub cursor: String,
}

/// How two versions of a file differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// The older side, or `None` for the time before the file existed.
    pub from: Option<Version>,
    /// The newer side.
    pub to: Version,
    /// The hunks of a unified diff, empty if nothing differs. `None` if the two differ and one is
    /// not text.
    pub hunks: Option<String>,
}

pub(crate) fn history(replica: &Replica, query: &HistoryQuery) -> Result<History> {
    let list = |tx: &mut Transaction<'_>| {
        let docs = match query.path.as_ref().map(|path| documents_under(tx, path)).transpose() {
            Err(Error::FileNotFound(_)) if query.may_be_absent => Some(Vec::new()),
            other => other?,
        };
        let left = match &query.path {
            Some(path) if tx.paths().entry(path.as_str())?.is_none() => Some(path.clone()),
            _ => None,
        };
        let epoch = epoch(tx)?;
        let after = match query.since.as_deref().map(parse_cursor).transpose()? {
            Some((of, after)) if of == epoch => after,
            _ => 0,
        };
        let limit = query.limit.unwrap_or(usize::MAX);
        let events =
            tx.events().list(&EventFilter { docs, left, after, offset: query.offset, limit })?;
        let changes = events.into_iter().filter_map(
            |Event { path, from, kind, author, time, version, .. }| {
                let time = from_millis(time.saturating_mul(1000));
                Some(Change { path: path?, from, kind, author, time, version })
            },
        );
        let cursor = format!("{epoch:x}-{}", tx.events().last_event()?);
        Ok(History { changes: changes.collect(), cursor })
    };
    if query.path.is_none() { replica.swept(false, list) } else { replica.query(list) }
}

pub(crate) fn diff(
    replica: &Replica,
    path: &FilePath,
    from: Option<&Version>,
    to: Option<&Version>,
) -> Result<Diff> {
    let (from, to, old, new) = replica.query(|tx| {
        let to = to.cloned().map_or_else(|| latest(tx, path), Ok)?;
        let new = tx.past(path, &to)?.1.into_bytes();
        let from = from.map_or_else(|| before(tx, path, &to), |from| Ok(Some(from.clone())))?;
        let old = from.as_ref().map(|from| tx.past(path, from)).transpose()?;
        let old = old.map(|(_, body)| body.into_bytes()).unwrap_or_default();
        Ok((from, to, old, new))
    })?;
    let hunks = match (str::from_utf8(&old), str::from_utf8(&new)) {
        (Ok(old), Ok(new)) => Some(text::unified(old, new)),
        _ => (old == new).then(String::new),
    };
    Ok(Diff { from, to, hunks })
}

pub(crate) fn restore(replica: &Replica, path: &FilePath, to: Option<&Version>) -> Result<Written> {
    let content = to.map(|version| read_at(replica, path, version)).transpose()?;
    let undeleted = replica.transact(|tx| match (tx.paths().entry(path.as_str())?, to) {
        (Some(_), Some(_)) => Ok(None),
        (Some(_), None) => {
            Err(Error::Edit(format!("{path} is not deleted; name a version to restore")))
        }
        (None, _) => undelete(tx, path, to),
    })?;
    let Some(file) = content else {
        return undeleted.ok_or_else(|| Error::FileNotFound(path.clone()));
    };
    let note = Note::with_intent(Intent::Restore);
    write(replica, path, &Edit::Content(file.content), &Base::Current, note)
}

fn epoch(tx: &Transaction<'_>) -> Result<u32> {
    if let Some(epoch) = tx.value(EPOCH)? {
        return Ok(epoch);
    }
    let epoch = tx.replica.env().entropy.next() as u32;
    tx.set_value(EPOCH, &epoch).map(|()| epoch)
}

/// The documents in the history of a file, or of the files in a directory.
fn documents_under(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Vec<DocId>> {
    let mut docs = tx.lineage(path)?;
    if tx.paths().entry(path.as_str())?.is_none() {
        let prefix = format!("{path}/");
        let deleted = tx.paths().tombstones()?.into_iter();
        docs.extend(
            deleted.filter(|(_, it)| it.path.as_str().starts_with(&prefix)).map(|(id, _)| id),
        );
        for (_, entry) in tx.paths().files(&prefix)? {
            tx.summary(&entry.doc)?;
            docs.push(entry.doc);
        }
    }
    if docs.is_empty() && !tx.events().was_left(path)? {
        return Err(Error::FileNotFound(path.clone()));
    }
    Ok(docs)
}

/// The last version of the file at a path, deleted or not.
fn latest(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Version> {
    let id =
        tx.lineage(path)?.into_iter().next().ok_or_else(|| Error::FileNotFound(path.clone()))?;
    Ok(tx.require(&id, path)?.version())
}

/// A version without its latest edit. Before a document's first comes the one that it replaced.
fn before(tx: &mut Transaction<'_>, path: &FilePath, version: &Version) -> Result<Option<Version>> {
    let doc = &version.doc;
    let heads = tx.inspect(doc, path, |it| it.before_last_edit(&it.resolve(&version.heads)?))?;
    if let Some(heads) = heads {
        return Ok(Some(Version { doc: doc.clone(), heads: heads.short() }));
    }
    let Some(replaced) = tx.require(doc, path)?.replaces else { return Ok(None) };
    Ok(tx.summary(&replaced)?.map(|summary| summary.version()))
}

/// Puts back the document that `version` belongs to, or else the last one deleted at `path`.
fn undelete(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    version: Option<&Version>,
) -> Result<Option<Written>> {
    let mut deleted = tx.paths().buried_at(path)?.into_iter();
    let Some(id) = deleted.find(|id| version.is_none_or(|version| version.doc == *id)) else {
        return Ok(None);
    };
    if tx.summary(&id)?.is_none() {
        return Err(Error::Edit(format!(
            "{path} has been pruned here, or was deleted before this replica got its content; restore it on one that has it"
        )));
    }
    let summary = tx.require(&id, path)?;
    tx.paths().check_place(path)?;
    tx.restructure(Plan {
        steps: vec![Step::Put(path.clone(), Entry::new(id.clone(), id.created()))],
        events: vec![FileEvent::new(ChangeKind::Restored, &id, path)],
    })?;
    describe_write(tx, path, summary.version(), None).map(Some)
}

fn parse_cursor(cursor: &str) -> Result<(u32, i64)> {
    let parsed = cursor.split_once('-').and_then(|(epoch, after)| {
        Some((u32::from_str_radix(epoch, 16).ok()?, after.parse().ok()?))
    });
    parsed.ok_or_else(|| Error::invalid("cursor", cursor, "use one that the history gave"))
}
