//! What happened to files, and going back.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::base::Base;
use super::read::read_at;
use super::write::{Written, describe_write, write};
use crate::crdt::{Intent, Note};
use crate::env::{from_millis, millis};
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
    /// Whether it changed what the file holds, and not where or whether it is.
    pub is_of_content: bool,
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
    /// Only the changes by this author, or by a client of this name, as in `ada (NAME)`.
    pub author: Option<String>,
    /// Only the changes from this second on.
    pub not_before: Option<SystemTime>,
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
        let hidden = tx.hidden_documents()?;
        let docs = query.path.as_ref().map(|path| visible_under(tx, path, &hidden));
        let docs = match docs.transpose() {
            Err(Error::FileNotFound(_)) if query.may_be_absent => Some(Vec::new()),
            other => other?,
        };
        let left = match &query.path {
            Some(path) if replica.hides(path) => None,
            Some(path) if tx.paths().entry(path.as_str())?.is_none() => Some(path.clone()),
            _ => None,
        };
        let epoch = epoch(tx)?;
        let after = match query.since.as_deref().map(parse_cursor).transpose()? {
            Some((of, after)) if of == epoch => after,
            _ => 0,
        };
        let (page, all) = ((query.offset, query.limit.unwrap_or(usize::MAX)), (0, usize::MAX));
        let is_sifted = replica.hides_any() || query.author.is_some() || query.not_before.is_some();
        let ((offset, limit), (skip, take)) = if is_sifted { (all, page) } else { (page, all) };
        let events = tx.events().list(&EventFilter { docs, left, after, offset, limit })?;
        let events = events.into_iter().filter_map(|event| disclosed(replica, &hidden, event));
        let events = events.filter(|event| {
            query.author.as_ref().is_none_or(|name| is_named(&event.author, name))
                && query.not_before.is_none_or(|time| event.time >= seconds(time))
        });
        let changes = events.skip(skip).take(take).filter_map(
            |Event { path, from, kind, author, time, version, structural, .. }| {
                let time = from_millis(time.saturating_mul(1000));
                Some(Change {
                    path: path?,
                    from,
                    kind,
                    is_of_content: !structural,
                    author,
                    time,
                    version,
                })
            },
        );
        let cursor = format!("{epoch:x}-{}", tx.events().last_event()?);
        Ok(History { changes: changes.collect(), cursor })
    };
    if query.path.is_none() { replica.swept(false, list) } else { replica.query(list) }
}

/// Whether `name` is an author as history shows it, or the client in `ada (client)`, in any case.
pub(super) fn is_named(author: &str, name: &str) -> bool {
    let (author, name) = (author.to_lowercase(), name.trim().to_lowercase());
    let shown = if author.is_empty() { "unknown" } else { &author };
    shown == name || author.ends_with(&format!(" ({name})"))
}

/// As history counts time.
pub(super) fn seconds(time: SystemTime) -> i64 {
    millis(time) / 1000
}

/// An event as the holder of a handle may know it. A file that left a hidden path seems new.
fn disclosed(replica: &Replica, hidden: &BTreeSet<DocId>, event: Event) -> Option<Event> {
    let hides = |path: &Option<FilePath>| path.as_ref().is_some_and(|path| replica.hides(path));
    match hides(&event.from) {
        _ if hidden.contains(&event.doc) || hides(&event.path) => None,
        true => Some(Event { kind: ChangeKind::Created, from: None, ..event }),
        false => Some(event),
    }
}

pub(super) fn hunks(old: &[u8], new: &[u8]) -> Option<String> {
    match (str::from_utf8(old), str::from_utf8(new)) {
        (Ok(old), Ok(new)) => Some(text::unified(old, new)),
        _ => (old == new).then(String::new),
    }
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
    Ok(Diff { from, to, hunks: hunks(&old, &new) })
}

pub(crate) fn restore(replica: &Replica, path: &FilePath, to: Option<&Version>) -> Result<Written> {
    let content = to.map(|version| read_at(replica, path, version)).transpose()?;
    replica.query(|tx| tx.check_visible(path).and_then(|()| tx.check_writable(path)))?;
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

/// As [`documents_under`], less the hidden. Fails if the path has had no other.
fn visible_under(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    hidden: &BTreeSet<DocId>,
) -> Result<Vec<DocId>> {
    tx.check_visible(path)?;
    let mut docs = documents_under(tx, path)?;
    docs.retain(|doc| !hidden.contains(doc));
    if docs.is_empty() {
        let (docs, left) = (Some(Vec::new()), Some(path.clone()));
        let filter = EventFilter { docs, left, after: 0, offset: 0, limit: usize::MAX };
        let mut moves = tx.events().list(&filter)?.into_iter();
        if !moves.any(|it| disclosed(tx.replica, hidden, it).is_some_and(|it| it.from.is_some())) {
            return Err(Error::FileNotFound(path.clone()));
        }
    }
    Ok(docs)
}

/// The documents in the history of a file, or of the files in a directory.
pub(super) fn documents_under(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Vec<DocId>> {
    let mut docs = tx.lineage(path)?;
    if tx.paths().entry(path.as_str())?.is_none() {
        let prefix = format!("{path}/");
        let (mut deleted, forgotten) = (tx.paths().tombstones()?, tx.forgotten().documents()?);
        deleted.retain(|id, _| !forgotten.contains_key(id));
        let deleted = deleted.into_iter();
        docs.extend(
            deleted.filter(|(_, it)| it.path.as_str().starts_with(&prefix)).map(|(id, _)| id),
        );
        for (_, entry) in tx.paths().files(&prefix)? {
            tx.summary(&entry.doc)?;
            docs.push(entry.doc);
        }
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
    let Some(replaced) = tx.predecessor(doc)? else { return Ok(None) };
    Ok(tx.summary(&replaced)?.map(|summary| summary.version()))
}

/// Puts back the document that `version` belongs to, or else the last one deleted at `path`.
fn undelete(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    version: Option<&Version>,
) -> Result<Option<Written>> {
    let hidden = tx.hidden_documents()?;
    let mut deleted = tx.paths().buried_at(path)?.into_iter().filter(|id| !hidden.contains(id));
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
