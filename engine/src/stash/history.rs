//! What happened to files, and going back.

use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Base, Locked, Stash, Written};
use crate::ambient::from_millis;
use crate::crdt::{Intent, Note};
use crate::index::EventFilter;
use crate::names::DocId;
use crate::tree::{Entry, FileEvent, Plan, Step};
use crate::{Edit, Error, FilePath, Result, Version, text};

/// Tells the cursors of this index from those of another, whose events have other numbers.
const EPOCH: &str = "epoch";

/// What a change did to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It was created.
    Created,
    /// Its content changed.
    Edited,
    /// It got another path.
    Moved,
    /// It was deleted.
    Deleted,
    /// Someone brought back the file, or an earlier version of it.
    Restored,
    /// It came back after a deletion, because of an edit that the deleter had not seen.
    Revived,
}

impl ChangeKind {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Edited => "edited",
            Self::Moved => "moved",
            Self::Deleted => "deleted",
            Self::Restored => "restored",
            Self::Revived => "revived",
        }
    }
}

impl FromStr for ChangeKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = |_| Error::invalid("kind of change", text, "it is not known");
        serde_json::from_value(text.into()).map_err(unknown)
    }
}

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

impl Stash {
    /// Who changed what, and when.
    pub fn history(&self, query: &HistoryQuery) -> Result<History> {
        let list = |locked: &mut Locked<'_>| {
            let docs = query.path.as_ref().map(|path| locked.documents_under(path)).transpose()?;
            let left = match &query.path {
                Some(path) if locked.index.entry(path.as_str())?.is_none() => Some(path.clone()),
                _ => None,
            };
            let epoch = locked.epoch()?;
            let after = match query.since.as_deref().map(parse_cursor).transpose()? {
                Some((of, after)) if of == epoch => after,
                _ => 0,
            };
            let limit = query.limit.unwrap_or(usize::MAX);
            let events = locked.index.events(&EventFilter {
                docs,
                left,
                after,
                offset: query.offset,
                limit,
            })?;
            let changes = events.into_iter().filter_map(|event| {
                Some(Change {
                    path: event.path?,
                    from: event.from,
                    kind: event.kind,
                    author: event.author,
                    time: from_millis(event.time.saturating_mul(1000)),
                    version: event.version,
                })
            });
            Ok(History {
                changes: changes.collect(),
                cursor: format!("{epoch:x}-{}", locked.index.last_event()?),
            })
        };
        if query.path.is_none() { self.swept(false, list) } else { self.query(list) }
    }

    /// Compares two versions of a file. `to` defaults to the latest, and `from` to `to`
    /// without its latest edit.
    pub fn diff(
        &self,
        path: &FilePath,
        from: Option<&Version>,
        to: Option<&Version>,
    ) -> Result<Diff> {
        let (from, to, old, new) = self.query(|locked| {
            let to = to.cloned().map_or_else(|| locked.latest(path), Ok)?;
            let new = locked.past(path, &to)?.1.into_bytes();
            let from =
                from.map_or_else(|| locked.before(path, &to), |from| Ok(Some(from.clone())))?;
            let old = from.as_ref().map(|from| locked.past(path, from)).transpose()?;
            let old = old.map(|(_, body)| body.into_bytes()).unwrap_or_default();
            Ok((from, to, old, new))
        })?;
        let hunks = match (str::from_utf8(&old), str::from_utf8(&new)) {
            (Ok(old), Ok(new)) => Some(text::unified(old, new)),
            _ => (old == new).then(String::new),
        };
        Ok(Diff { from, to, hunks })
    }

    /// Brings back a deleted file, or makes an earlier version the current content, or both.
    /// Nothing leaves the history, so a restore can itself be undone.
    pub fn restore(&self, path: &FilePath, version: Option<&Version>) -> Result<Written> {
        let content = version.map(|version| self.read_at(path, version)).transpose()?;
        let undeleted =
            self.locked(|locked| match (locked.index.entry(path.as_str())?, version) {
                (Some(_), Some(_)) => Ok(None),
                (Some(_), None) => {
                    Err(Error::Edit(format!("{path} is not deleted; name a version to restore")))
                }
                (None, _) => locked.undelete(path, version),
            })?;
        match (content, undeleted) {
            (Some(file), _) => self.write_from(
                path,
                &Edit::Content(file.content),
                &Base::Current,
                Note::with_intent(Intent::Restore),
            ),
            (None, Some(written)) => Ok(written),
            (None, None) => Err(Error::FileNotFound(path.clone())),
        }
    }
}

impl Locked<'_> {
    fn epoch(&self) -> Result<u32> {
        if let Some(epoch) = self.index.state(EPOCH)? {
            return Ok(epoch);
        }
        let epoch = self.stash.shared.environment.entropy.next() as u32;
        self.index.set_state(EPOCH, &epoch).map(|()| epoch)
    }

    /// The documents in the history of a file, or of the files in a directory.
    fn documents_under(&mut self, path: &FilePath) -> Result<Vec<DocId>> {
        let mut docs = self.lineage(path)?;
        if self.index.entry(path.as_str())?.is_none() {
            let prefix = format!("{path}/");
            let deleted = self.index.tombstones()?.into_iter();
            docs.extend(
                deleted.filter(|(_, it)| it.path.as_str().starts_with(&prefix)).map(|(id, _)| id),
            );
            for (_, entry) in self.index.files(&prefix)? {
                self.summary(&entry.doc)?;
                docs.push(entry.doc);
            }
        }
        if docs.is_empty() && !self.index.was_left(path)? {
            return Err(Error::FileNotFound(path.clone()));
        }
        Ok(docs)
    }

    /// The last version of the file at a path, deleted or not.
    fn latest(&mut self, path: &FilePath) -> Result<Version> {
        let id = self
            .lineage(path)?
            .into_iter()
            .next()
            .ok_or_else(|| Error::FileNotFound(path.clone()))?;
        Ok(self.require(&id, path)?.version())
    }

    /// A version without its latest edit. Before a document's first comes the one that it replaced.
    fn before(&mut self, path: &FilePath, version: &Version) -> Result<Option<Version>> {
        let doc = &version.doc;
        let heads =
            self.inspect(doc, path, |it| it.before_last_edit(&it.resolve(&version.heads)?))?;
        if let Some(heads) = heads {
            return Ok(Some(Version { doc: doc.clone(), heads: heads.short() }));
        }
        let Some(replaced) = self.require(doc, path)?.replaces else { return Ok(None) };
        Ok(self.summary(&replaced)?.map(|summary| summary.version()))
    }

    /// Puts back the document that `version` belongs to, or else the last one deleted at `path`.
    fn undelete(&mut self, path: &FilePath, version: Option<&Version>) -> Result<Option<Written>> {
        let mut deleted = self.index.buried_at(path)?.into_iter();
        let Some(id) = deleted.find(|id| version.is_none_or(|version| version.doc == *id)) else {
            return Ok(None);
        };
        if self.summary(&id)?.is_none() {
            return Err(Error::Edit(format!(
                "{path} was deleted before this replica got its content; restore it on one that had it"
            )));
        }
        let summary = self.require(&id, path)?;
        self.check_place(path)?;
        self.restructure(Plan {
            steps: vec![Step::Put(path.clone(), Entry::new(id.clone(), id.created()))],
            events: vec![FileEvent::new(ChangeKind::Restored, &id, path)],
        })?;
        self.written(path, summary.version(), None).map(Some)
    }
}

fn parse_cursor(cursor: &str) -> Result<(u32, i64)> {
    let parsed = cursor.split_once('-').and_then(|(epoch, after)| {
        Some((u32::from_str_radix(epoch, 16).ok()?, after.parse().ok()?))
    });
    parsed.ok_or_else(|| Error::invalid("cursor", cursor, "use one that the history gave"))
}
