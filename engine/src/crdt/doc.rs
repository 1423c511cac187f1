//! What all documents share: loading, saving, heads and history.

use std::collections::HashSet;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use automerge::transaction::{CommitOptions, Transaction};
use automerge::{
    ActorId, Author, Automerge, AutomergeError, Change, ChangeHash, ChangeMetadata, ReadDoc,
};

use super::bug;
use super::chunk::{self, CHANGE, chunks};
use super::fold::fold;
use super::note::{Intent, Note, Signer};
use crate::model::{DocId, Error, HEAD_DIGITS, Result, Seen, Version};

/// A file this small takes one block of the disk whether or not it is compressed.
const BLOCK: usize = 4096;

/// About the most operations applied at once. Each takes some 600 bytes meanwhile.
const APPLY_OPS: usize = 64 * 1024;

/// The latest changes of a document, which name its state. Saved bytes do not: they differ between
/// replicas that are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Heads(pub(super) Vec<ChangeHash>);

impl Heads {
    /// Those of the changes that no other follows.
    pub(super) fn of(changes: &[ChangeMetadata<'_>]) -> Self {
        let parents: HashSet<&ChangeHash> = changes.iter().flat_map(|it| &it.deps).collect();
        let tips = changes.iter().map(|it| it.hash).filter(|hash| !parents.contains(hash));
        let mut tips: Vec<ChangeHash> = tips.collect();
        tips.sort_unstable();
        Self(tips)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|hash| hash.0).collect()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(ChangeHash).collect())
    }

    /// The form that a version holds.
    pub(crate) fn short(&self) -> String {
        self.0.iter().map(short).collect::<Vec<_>>().join(".")
    }
}

fn short(hash: &ChangeHash) -> String {
    hex::encode(&hash.0[..HEAD_DIGITS / 2])
}

/// One change, as history sees it.
#[derive(Debug)]
pub(crate) struct Record {
    /// The heads of the document as its writer saw it afterwards, in short form.
    pub(crate) heads: String,
    /// In hexadecimal.
    pub(crate) actor: String,
    pub(crate) seq: u64,
    pub(crate) is_first: bool,
    /// Seconds since the Unix epoch.
    pub(crate) time: i64,
    pub(crate) note: Note,
}

impl Record {
    pub(super) fn of(change: &ChangeMetadata<'_>) -> Self {
        Self {
            heads: short(&change.hash),
            actor: change.actor.to_hex_string(),
            seq: change.seq,
            is_first: change.deps.is_empty(),
            time: change.timestamp,
            note: Note::parse(change.message.as_deref()),
        }
    }

    /// Whether it is somebody's edit.
    pub(crate) fn is_edit(&self) -> bool {
        self.note.intent != Some(Intent::Repair)
    }
}

/// A document in memory.
///
/// Each one writes as a new random actor. Two writers that shared an actor, as two processes or a
/// restored backup would, could never be merged again.
#[derive(Debug)]
pub(crate) struct Doc {
    pub(super) inner: Automerge,
    has_actor: bool,
    /// The text at these heads. Gathering it from the document takes 30 ms a megabyte.
    pub(super) known_text: Option<(Heads, String)>,
}

impl Doc {
    pub(super) fn wrap(inner: Automerge) -> Self {
        Self { inner, has_actor: false, known_text: None }
    }

    /// Loads a whole document, or says why the bytes are not one. Automerge alone would accept
    /// an empty file, and one that lacks a change in the middle.
    pub(crate) fn load(bytes: &[u8]) -> Result<Self, String> {
        if bytes.is_empty() {
            return Err("it is empty".to_owned());
        }
        let chunks: Vec<&[u8]> = chunks(bytes).collect();
        if chunks.iter().map(|chunk| chunk.len()).sum::<usize>() < bytes.len() {
            return Err("it is cut short or fails its checksum".to_owned());
        }
        // The changes at the end are folded in or else applied apart, in bounded memory.
        let count = chunks.iter().rev().take_while(|it| chunk::kind(it) == Some(CHANGE)).count();
        let changes = &chunks[chunks.len() - count..];
        let split = |left: &[&[u8]]| {
            bytes.split_at(bytes.len() - left.iter().map(|it| it.len()).sum::<usize>())
        };
        let folded = catch_unwind(|| {
            let (folded, count) = fold(split(changes).0, changes)?;
            Some((Automerge::load(&folded).ok()?, &changes[count..]))
        });
        let (loaded, left) = match folded {
            Ok(Some(folded)) => folded,
            _ => {
                let saved = catch_unwind(|| Automerge::load(split(changes).0));
                (saved.map_err(|_| "it is malformed")?.map_err(|error| error.to_string())?, changes)
            }
        };
        let loaded = Self::wrap(loaded).extended(split(left).1);
        loaded.ok_or_else(|| "part of its history is missing or malformed".to_owned())
    }

    /// Applies changes that were appended to the file it was loaded from. `None` if anything is
    /// amiss with them.
    pub(crate) fn extended(mut self, tail: &[u8]) -> Option<Self> {
        let mut applied = 0;
        let changes = chunks(tail)
            .map_while(|chunk| Change::try_from(chunk).ok().inspect(|_| applied += chunk.len()));
        catch_unwind(AssertUnwindSafe(|| self.apply(changes))).ok()?.ok()?;
        (applied == tail.len() && self.inner.get_missing_deps(&[]).is_empty()).then_some(self)
    }

    pub(crate) fn save(&self) -> Vec<u8> {
        let plain = (self.operations() < BLOCK as u64).then(|| self.inner.save_nocompress());
        plain.filter(|plain| plain.len() <= BLOCK).unwrap_or_else(|| self.inner.save())
    }

    /// The bytes to append to a file that is at `saved`, if just one change has been made since.
    pub(crate) fn single_change_since(&self, saved: &Heads) -> Option<Vec<u8>> {
        if !self.contains(saved) || self.inner.get_changes_meta(&saved.0).len() != 1 {
            return None;
        }
        Some(self.changes_since(saved))
    }

    /// The bytes to append to a file that is at `saved`, which must be in its history.
    pub(crate) fn changes_since(&self, saved: &Heads) -> Vec<u8> {
        self.inner.save_after(&saved.0)
    }

    pub(crate) fn heads(&self) -> Heads {
        Heads(self.inner.get_heads())
    }

    pub(crate) fn version(&self, id: &DocId) -> Version {
        Version { doc: id.clone(), heads: self.heads().short() }
    }

    pub(crate) fn contains(&self, heads: &Heads) -> bool {
        heads.0.iter().all(|hash| self.has(hash))
    }

    pub(super) fn has(&self, hash: &ChangeHash) -> bool {
        self.inner.get_change_meta_by_hash(hash).is_some()
    }

    /// The heads that a version abbreviates, if the document has them all.
    pub(crate) fn resolve(&self, abbreviated: &str) -> Option<Heads> {
        let current = self.heads();
        if current.short() == abbreviated {
            return Some(current);
        }
        let changes = self.inner.get_changes_meta(&[]);
        let find = |head: &str| {
            let start = hex::decode(head).ok()?;
            changes.iter().rev().map(|change| change.hash).find(|hash| hash.0.starts_with(&start))
        };
        abbreviated.split('.').map(find).collect::<Option<_>>().map(Heads)
    }

    /// The changes after `since`, each after those it depends on.
    pub(crate) fn records(&self, since: &Heads) -> Vec<Record> {
        self.inner.get_changes_meta(&since.0).iter().map(Record::of).collect()
    }

    /// `heads` without the last edit among them, nor the repairs that followed it. `None` if that
    /// edit is the first.
    pub(crate) fn before_last_edit(&self, heads: &Heads) -> Option<Heads> {
        let later = self.inner.get_changes_meta(&heads.0);
        let later: HashSet<ChangeHash> = later.iter().map(|change| change.hash).collect();
        let mut changes = self.inner.get_changes_meta(&[]);
        changes.retain(|change| !later.contains(&change.hash));
        let note = |change: &ChangeMetadata<'_>| Note::parse(change.message.as_deref());
        let last = changes.iter().rposition(|it| note(it).intent != Some(Intent::Repair))?;
        let actor = changes.drain(last..).next()?.actor;
        // A long write is several changes, of which all but the last say that there is more.
        while let Some(at) = changes.iter().rposition(|it| it.actor == actor)
            && note(&changes[at]).more
        {
            changes.remove(at);
        }
        (!changes.is_empty()).then(|| Heads::of(&changes))
    }

    /// Every edit that it held at `heads`.
    pub(crate) fn seen_at(&self, heads: &Heads) -> Seen {
        let later: HashSet<String> = self.records(heads).into_iter().map(|it| it.heads).collect();
        let mut seen = Seen::default();
        let earlier = self.records(&Heads::default()).into_iter();
        let edits = earlier.filter(|it| it.is_edit() && !later.contains(&it.heads));
        edits.for_each(|it| seen.include(&it.actor, it.seq));
        seen
    }

    /// How many values it has ever been given, each character being one. Loading it takes about
    /// 100 bytes and half a microsecond for each.
    pub(crate) fn operations(&self) -> u64 {
        self.inner.stats().num_ops
    }

    /// A copy that writes as another actor.
    pub(crate) fn fork(&self) -> Self {
        Self::wrap(self.inner.fork())
    }

    /// The document as it was at `heads`.
    pub(crate) fn rewound(self, heads: &Heads) -> Result<Self> {
        if self.heads() == *heads {
            return Ok(self);
        }
        let later: HashSet<ChangeHash> =
            self.inner.get_changes_meta(&heads.0).iter().map(|change| change.hash).collect();
        let mut bytes = Vec::new();
        for change in
            self.inner.get_changes(&[]).into_iter().filter(|it| !later.contains(&it.hash()))
        {
            bytes.extend(change.raw_bytes());
        }
        drop(self);
        let past =
            if bytes.is_empty() { Ok(Self::wrap(Automerge::new())) } else { Self::load(&bytes) };
        let lacking = || Error::Internal("rewound to heads that are not there".to_owned());
        past.ok().filter(|past| past.contains(heads)).ok_or_else(lacking)
    }

    /// Applies changes in bounded memory, if they are roughly in order. Automerge's own `merge`
    /// and `fork_at` take half a gigabyte for a megabyte of text.
    pub(super) fn apply(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        let (mut batch, mut ops) = (Vec::new(), 0);
        for change in changes {
            ops += change.len();
            batch.push(change);
            if ops >= APPLY_OPS {
                self.inner.apply_changes(take(&mut batch)).map_err(bug)?;
                ops = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.inner.apply_changes(batch).map_err(bug) }
    }

    /// Becomes `successor`, which holds every change this one does.
    pub(super) fn fast_forward(&mut self, mut successor: Self) {
        if self.has_actor {
            successor.inner.set_author(self.inner.get_author().cloned());
            successor.inner.set_actor(self.inner.get_actor().clone());
            successor.has_actor = true;
        }
        *self = successor;
    }

    /// Has `work` write as an actor of its own, which its signer gives.
    pub(super) fn as_another(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (author, actor) = (self.inner.get_author().cloned(), self.inner.get_actor().clone());
        let had_actor = take(&mut self.has_actor);
        let result = work(self);
        self.inner.set_author(author).set_actor(actor);
        self.has_actor = had_actor;
        result
    }

    /// Makes one change, or none if `edit` fails or does nothing.
    pub(super) fn change(
        &mut self,
        signer: &Signer,
        note: Note,
        edit: impl FnOnce(&mut Transaction<'_>) -> Result<(), AutomergeError>,
    ) -> Result<()> {
        if !self.has_actor {
            let replica = Some(signer.replica.clone().into_bytes()).filter(|it| !it.is_empty());
            self.inner.set_author(replica.map(Author::from));
            self.inner.set_actor(ActorId::from(signer.draw().to_be_bytes()));
            self.has_actor = true;
        }
        let options = CommitOptions::default()
            .with_message(signer.message(note)?)
            .with_time(signer.seconds());
        let mut transaction = self.inner.transaction();
        edit(&mut transaction).map_err(bug)?;
        transaction.commit_with(options);
        Ok(())
    }
}
