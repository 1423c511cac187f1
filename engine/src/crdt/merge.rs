//! Merging two copies of a document, and tidying text that both sides changed.
//!
//! The replica that first joins two lines of edits judges them, and writes its verdict into the
//! document: it deletes one copy of a change made twice, and notes each overlap under a root key.
//! Every other replica, a later joiner included, gets the verdict with the text.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use automerge::transaction::Transactable;
use automerge::{ChangeHash, ChangeMetadata, Cursor, ObjId, PatchAction, ROOT, ReadDoc};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::doc::{Doc, Heads};
use super::note::{Intent, Note, Signer};
use super::{bug, string};
use crate::model::{
    Collision, ConflictSide, Hunk, Result, Splice, byte_offset, collisions, excerpt, line_number,
    lines_around, to_json,
};

const OVERLAP: &str = "overlap:";

/// The most overlaps noted for one merge. Two rewrites of a long file can have one on every line.
const MAX_OVERLAPS: usize = 200;

/// An overlap that nobody has edited since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Overlap {
    pub(crate) id: String,
    pub(crate) line: usize,
    pub(crate) sides: Vec<ConflictSide>,
}

/// The value of an overlap's key. A null beside or in place of it closes the overlap.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Cursors, in hexadecimal, at the ends of what each side inserted.
    at: Vec<String>,
    sides: Vec<ConflictSide>,
}

impl Stored {
    fn key(&self) -> String {
        format!("{OVERLAP}{}", hex::encode(&Sha256::digest(self.at.concat())[..8]))
    }
}

#[derive(Default)]
struct Verdict {
    doubled: Vec<Cursor>,
    overlaps: BTreeMap<String, Stored>,
}

impl Doc {
    /// Adds the changes of another copy. After an error this document must be discarded.
    pub(crate) fn merge(&mut self, other: Self, signer: &Signer) -> Result<()> {
        if self.contains(&other.heads()) {
            return Ok(());
        }
        if other.contains(&self.heads()) || self.is_new_structure() {
            self.fast_forward(other);
            return Ok(());
        }
        let text = self.text_id().filter(|id| other.text_id().as_ref() == Some(id));
        let added = self.inner.get_changes_added(&other.inner);
        let Some(text) = text else { return self.apply(added) };
        let verdict = judge(self, &other, &text)?;
        self.apply(added)?;

        let position = |cursor| self.inner.get_cursor_position(&text, cursor, None).map_err(bug);
        let doubled = verdict.doubled.iter().map(position).collect::<Result<Vec<_>>>()?;
        self.erase(doubled, signer)?;
        self.note_overlaps(verdict.overlaps, signer)
    }

    /// Lists as overlaps the passages that the text has kept, though the write at `heads` is without
    /// them and its writer may have meant that.
    pub(crate) fn note_kept(&mut self, heads: &Heads, signer: &Signer) -> Result<()> {
        let Some(id) = self.text_id() else { return Ok(()) };
        let (text, changes) =
            (self.text(&id)?.chars().collect(), self.inner.get_changes_meta(&heads.0));
        let merged = Branch { doc: self, id: &id, text, changes };
        let written: Vec<char> = self.inner.text_at(&id, &heads.0).map_err(bug)?.chars().collect();
        let mut overlaps = BTreeMap::new();
        for hunk in merged.hunks(&heads.0)?.iter().take(MAX_OVERLAPS) {
            let Some(last) = merged.text.len().checked_sub(1) else { break };
            let ends = [hunk.own.start, hunk.own.end.saturating_sub(1).max(hunk.own.start)];
            let at = ends.map(|at| Ok(hex::encode(merged.cursor(at.min(last))?.to_bytes())));
            let theirs = (merged.side(hunk)?.note.by, &merged.text, &hunk.own);
            let sides = [theirs, (signer.author.clone(), &written, &hunk.base)]
                .map(|(author, text, range)| ConflictSide { author, text: line_of(text, range) });
            let stored = Stored { at: at.into_iter().collect::<Result<_>>()?, sides: sides.into() };
            overlaps.insert(stored.key(), stored);
        }
        self.note_overlaps(overlaps, signer)
    }

    fn note_overlaps(&mut self, overlaps: BTreeMap<String, Stored>, signer: &Signer) -> Result<()> {
        let mut noted = Vec::new();
        for (key, overlap) in overlaps {
            if self.inner.get(ROOT, &key).map_err(bug)?.is_none() {
                noted.push((key, to_json(&overlap)?));
            }
        }
        self.change(signer, Note::with_intent(Intent::Repair), |tx| {
            noted.into_iter().try_for_each(|(key, json)| tx.put(ROOT, key, json))
        })
    }

    /// The open overlaps in the document's text, which is `text`, in order of lines.
    pub(crate) fn overlaps(&self, text: &str) -> Vec<Overlap> {
        let open = self.open_overlaps(text).into_iter();
        let mut overlaps: Vec<_> = open
            .map(|(id, lines, sides)| Overlap { id, line: line_number(text, lines.start), sides })
            .collect();
        overlaps.sort_by_key(|overlap| overlap.line);
        overlaps
    }

    /// The keys of the open overlaps on lines that the splices edit.
    pub(super) fn overlaps_touched(&self, text: &str, splices: &[Splice]) -> Vec<String> {
        let touches = |lines: &Range<usize>, Splice { range, text }: &Splice| {
            let adds_above = range.end == lines.start && text.ends_with('\n');
            let adds_below = range.start == lines.end && text.starts_with(['\r', '\n']);
            let removes_above = range.end == lines.start && text.is_empty();
            let meets = range.start <= lines.end && lines.start <= range.end;
            meets && !adds_above && !adds_below && !removes_above
        };
        let open = self.open_overlaps(text).into_iter();
        let touched = open.filter(|(_, lines, _)| splices.iter().any(|s| touches(lines, s)));
        touched.map(|(key, ..)| key).collect()
    }

    /// Each open overlap's key, the bytes of its lines and its sides.
    fn open_overlaps(&self, text: &str) -> Vec<(String, Range<usize>, Vec<ConflictSide>)> {
        let open = |key: String| {
            let values = self.inner.get_all(ROOT, &key).ok()?;
            let values: Option<Vec<String>> =
                values.into_iter().map(|value| string(&self.inner, value)).collect();
            let stored: Stored = serde_json::from_str(values?.last()?).ok()?;
            let id = self.text_id()?;
            let offset = |cursor: &String| {
                let cursor = Cursor::try_from(hex::decode(cursor).ok()?).ok()?;
                byte_offset(text, self.inner.get_cursor_position(&id, &cursor, None).ok()?)
            };
            let offsets: Vec<usize> = stored.at.iter().filter_map(offset).collect();
            let span = *offsets.iter().min()?..*offsets.iter().max()?;
            Some((key, lines_around(text, span), stored.sides))
        };
        self.inner.keys(ROOT).filter(|key| key.starts_with(OVERLAP)).filter_map(open).collect()
    }
}

/// One copy of a document, seen from the point where the two copies parted.
struct Branch<'a> {
    doc: &'a Doc,
    id: &'a ObjId,
    text: Vec<char>,
    /// The changes that the other copy lacks.
    changes: Vec<ChangeMetadata<'a>>,
}

fn judge(ours: &Doc, theirs: &Doc, id: &ObjId) -> Result<Verdict> {
    let (one, other) = (Branch::new(ours, theirs, id)?, Branch::new(theirs, ours, id)?);
    let base = common_heads(&one, &other);
    let (our_hunks, their_hunks) = (one.hunks(&base)?, other.hunks(&base)?);
    let mut verdict = Verdict::default();
    if our_hunks.is_empty() || their_hunks.is_empty() {
        return Ok(verdict);
    }
    let shared: Vec<char> = ours.inner.text_at(id, &base).unwrap_or_default().chars().collect();
    if our_hunks.iter().chain(&their_hunks).any(|hunk| hunk.base.end > shared.len()) {
        // Another program put something other than characters in the text.
        return Ok(verdict);
    }

    let mut lines = HashSet::new();
    for (collision, our_hunk, their_hunk) in collisions(&shared, &our_hunks, &their_hunks) {
        let mut pair = [one.side(our_hunk)?, other.side(their_hunk)?];
        // The order must be the same on every replica, whichever copy it calls its own.
        pair.sort_by(|a, b| a.order.cmp(&b.order));
        let adds = |side: &Side<'_>| side.note.intent == Some(Intent::Insert);
        if our_hunk.base.is_empty() && pair.iter().all(adds) {
            continue;
        }
        match collision {
            Collision::Same => {
                let Side { branch, hunk, .. } = &pair[1];
                for at in hunk.own.clone() {
                    verdict.doubled.push(branch.cursor(at)?);
                }
            }
            Collision::Overlap => {
                let line = shared[..our_hunk.base.start].iter().rposition(|c| *c == '\n');
                if lines.len() < MAX_OVERLAPS && lines.insert(line) {
                    let stored = describe(&pair)?;
                    verdict.overlaps.insert(stored.key(), stored);
                }
            }
        }
    }
    Ok(verdict)
}

/// Heads for exactly the changes that both copies have.
fn common_heads(one: &Branch<'_>, other: &Branch<'_>) -> Vec<ChangeHash> {
    let apart = || one.changes.iter().chain(&other.changes);
    let unshared: HashSet<ChangeHash> = apart().map(|change| change.hash).collect();
    let parents = apart().flat_map(|change| change.deps.iter().copied());
    let mut heads: Vec<_> = parents.chain(one.doc.heads().0).collect();
    heads.retain(|hash| !unshared.contains(hash));
    heads.sort_unstable();
    heads.dedup();
    heads
}

fn describe(pair: &[Side<'_>; 2]) -> Result<Stored> {
    let mut stored = Stored { at: Vec::new(), sides: Vec::new() };
    for Side { branch, hunk, note, .. } in pair {
        let own = &hunk.own;
        if !own.is_empty() {
            for at in [own.start, own.end - 1] {
                stored.at.push(hex::encode(branch.cursor(at)?.to_bytes()));
            }
        }
        let text = line_of(&branch.text, own);
        stored.sides.push(ConflictSide { author: note.by.clone(), text });
    }
    Ok(stored)
}

/// The lines that hold a side's own text, or nothing if it has only removed whole lines there.
fn line_of(text: &[char], own: &Range<usize>) -> String {
    let own = own.start.min(text.len())..own.end.min(text.len());
    let is_feed = |c: &char| *c == '\n';
    let start = text[..own.start].iter().rposition(is_feed).map_or(0, |at| at + 1);
    let last = own.start.max(own.end.saturating_sub(1));
    let end = text[last..].iter().position(is_feed).map_or(text.len(), |at| last + at);
    let removed_lines = own.is_empty() && start == own.start;
    let line: String = text[start..if removed_lines { start } else { end }].iter().collect();
    excerpt(line.trim_end(), 400)
}

/// A hunk, with the change that made it.
struct Side<'a> {
    branch: &'a Branch<'a>,
    hunk: &'a Hunk,
    /// The actor and counter of its first character.
    order: Option<(String, u64)>,
    note: Note,
}

impl<'a> Branch<'a> {
    fn new(doc: &'a Doc, other: &Doc, id: &'a ObjId) -> Result<Self> {
        let (mut changes, mut visited) = (Vec::new(), HashSet::new());
        let mut queue = doc.heads().0;
        while let Some(hash) = queue.pop() {
            if visited.insert(hash)
                && other.inner.get_change_meta_by_hash(&hash).is_none()
                && let Some(change) = doc.inner.get_change_meta_by_hash(&hash)
            {
                queue.extend(&change.deps);
                changes.push(change);
            }
        }
        Ok(Self { doc, id, text: doc.text(id)?.chars().collect(), changes })
    }

    /// What this copy did to the text at `base`.
    fn hunks(&self, base: &[ChangeHash]) -> Result<Vec<Hunk>> {
        let patches = self.doc.inner.diff_obj(self.id, base, &self.doc.heads().0, false);
        let mut hunks: Vec<Hunk> = Vec::new();
        for patch in patches.map_err(bug)? {
            let (at, removed, text) = match patch.action {
                PatchAction::SpliceText { index, value, .. } => (index, 0, value.make_string()),
                PatchAction::DeleteSeq { index, length } => (index, length, String::new()),
                _ => continue,
            };
            // Patches come in order, each at a position in the text as the earlier ones left it.
            let (base_end, own_end) = hunks.last().map_or((0, 0), |h| (h.base.end, h.own.end));
            if hunks.is_empty() || at > own_end {
                let start = base_end + at - own_end;
                hunks.push(Hunk { base: start..start, own: at..at, text: String::new() });
            }
            if let Some(hunk) = hunks.last_mut() {
                hunk.base.end += removed;
                hunk.own.end += text.chars().count();
                hunk.text += &text;
            }
        }
        hunks.retain(|hunk| hunk.own.end <= self.text.len());
        Ok(hunks)
    }

    fn cursor(&self, at: usize) -> Result<Cursor> {
        self.doc.inner.get_cursor(self.id, at, None).map_err(bug)
    }

    fn side(&'a self, hunk: &'a Hunk) -> Result<Side<'a>> {
        let first = (!hunk.own.is_empty()).then(|| self.cursor(hunk.own.start)).transpose()?;
        let order = first.and_then(|cursor| {
            let cursor = cursor.to_string();
            let (counter, actor) = cursor.split_once('@')?;
            Some((actor.to_owned(), counter.parse().ok()?))
        });
        // A deletion leaves no character to ask, so it goes to this copy's latest editor.
        let made = |change: &&ChangeMetadata<'_>| {
            order.as_ref().is_none_or(|(actor, counter)| {
                (change.start_op..=change.max_op).contains(counter)
                    && change.actor.to_hex_string() == *actor
            })
        };
        let mut notes = self.changes.iter().filter(made).map(|c| Note::parse(c.message.as_deref()));
        let note = notes.find(|note| note.intent != Some(Intent::Repair)).unwrap_or_default();
        Ok(Side { branch: self, hunk, order, note })
    }
}
