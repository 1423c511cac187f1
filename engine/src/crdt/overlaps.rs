//! The conflicts within a file's text, as root keys of its document.

use automerge::transaction::{Transactable, Transaction};
use automerge::{
    AutomergeError, ChangeHash, Cursor, CursorPosition, ObjId, ROOT, ReadDoc, ScalarValue,
};
use serde::{Deserialize, Serialize};

use super::doc::Doc;
use super::note::{Note, Signer};
use super::{bug, string};
use crate::model::{Candidate, Overlap, Result, lines_around, to_json};

const PREFIX: &str = "overlap:";

/// The value of an overlap's key. A null beside or in place of it closes the overlap.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// A cursor, in hexadecimal, at the start of each side that is in the text.
    at: Vec<String>,
    sides: Vec<StoredSide>,
    /// What the text has in the place of the sides, if that is nobody's. It has the last cursor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    blend: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredSide {
    author: String,
    text: String,
    /// Absent after a merge by characters. The cursors are then on the lines that blend the sides.
    current: Option<bool>,
}

impl Doc {
    /// The open overlaps in the document's text, which is `text`, in order.
    pub(crate) fn overlaps(&self, text: &str) -> Vec<Overlap> {
        self.overlaps_at(text, None)
    }

    pub(super) fn overlaps_at(&self, text: &str, heads: Option<&[ChangeHash]>) -> Vec<Overlap> {
        let stored = self.overlap_ids().filter_map(|id| Some((self.stored(&id, heads)?, id)));
        let stored: Vec<_> = stored.collect();
        let Some(object) = self.text_id().filter(|_| !stored.is_empty()) else { return Vec::new() };
        let offsets = char_offsets(text);
        let offset = |cursor: &String| {
            let cursor = Cursor::try_from(hex::decode(cursor).ok()?).ok()?;
            offsets.get(self.inner.get_cursor_position(&object, &cursor, heads).ok()?).copied()
        };
        let read = |(stored, id): (Stored, String)| {
            let places: Vec<usize> = stored.at.iter().filter_map(offset).collect();
            Some(Overlap { id, sides: stored.candidates(&places, text)? })
        };
        let mut overlaps: Vec<_> = stored.into_iter().filter_map(read).collect();
        overlaps.sort_by_key(|overlap| overlap.span().start);
        overlaps
    }

    /// Whether the document has this overlap, and nobody has closed it.
    pub(super) fn is_open(&self, id: &str) -> bool {
        self.stored(id, None).is_some()
    }

    pub(super) fn overlap_ids(&self) -> impl Iterator<Item = String> {
        self.inner.keys(ROOT).filter_map(|key| key.strip_prefix(PREFIX).map(str::to_owned))
    }

    fn stored(&self, id: &str, heads: Option<&[ChangeHash]>) -> Option<Stored> {
        let key = format!("{PREFIX}{id}");
        let values = match heads {
            Some(heads) => self.inner.get_all_at(ROOT, key, heads),
            None => self.inner.get_all(ROOT, key),
        };
        let values = values.ok()?.into_iter().map(|value| string(&self.inner, value));
        serde_json::from_str(values.collect::<Option<Vec<_>>>()?.last()?).ok()
    }

    /// Makes `wanted` the open overlaps in the document's text, which is `text`. It makes no change
    /// if they are already.
    pub(super) fn set_overlaps(
        &mut self,
        text: &str,
        wanted: &[Overlap],
        signer: &Signer,
        note: Note,
    ) -> Result<()> {
        let Some(object) = self.text_id() else { return Ok(()) };
        let present = self.overlaps(text);
        let is_unwanted = |id: &String| self.is_open(id) && wanted.iter().all(|it| it.id != *id);
        let closed: Vec<String> = self.overlap_ids().filter(is_unwanted).collect();
        let changed: Vec<_> = wanted.iter().filter(|it| !present.contains(it)).collect();
        let offsets = if changed.is_empty() { Vec::new() } else { char_offsets(text) };
        let mut values = Vec::new();
        for overlap in changed {
            let stored = self.store(overlap, &object, &offsets)?;
            values.push((format!("{PREFIX}{}", overlap.id), to_json(&stored)?));
        }
        self.change(signer, note, |tx| {
            close(tx, &closed)?;
            values.into_iter().try_for_each(|(key, json)| tx.put(ROOT, key, json))
        })
    }

    fn store(&self, overlap: &Overlap, object: &ObjId, offsets: &[usize]) -> Result<Stored> {
        let blend = overlap.sides.iter().find(|side| side.author.is_none());
        let cursor = |byte: usize| {
            let position = match offsets.partition_point(|start| *start < byte) {
                at if at + 1 < offsets.len() => CursorPosition::Index(at),
                _ => CursorPosition::End,
            };
            Ok(hex::encode(self.inner.get_cursor(object, position, None).map_err(bug)?.to_bytes()))
        };
        let side = |Candidate { author, text, at }: &Candidate| StoredSide {
            author: author.clone().unwrap_or_default(),
            text: text.clone(),
            current: Some(at.is_some()),
        };
        let at = overlap.listed().chain(blend).filter_map(|side| side.at).map(cursor);
        let (sides, blend) =
            (overlap.listed().map(side).collect(), blend.map(|it| it.text.clone()));
        Ok(Stored { at: at.collect::<Result<_>>()?, sides, blend })
    }
}

impl Stored {
    /// The sides, given where the cursors are in `text`.
    fn candidates(self, places: &[usize], text: &str) -> Option<Vec<Candidate>> {
        let (first, last) = (*places.iter().min()?, *places.iter().max()?);
        let has_absent = self.sides.iter().any(|side| side.current != Some(true));
        let is_blend = self.sides.iter().any(|side| side.current.is_none());
        let listed = self.sides.into_iter().map(|it| (Some(it.author), it.text, it.current));
        let (mut places, mut sides) = (places.iter().copied(), Vec::new());
        for (author, own, current) in listed.chain(self.blend.map(|it| (None, it, Some(true)))) {
            let at = current.unwrap_or_default().then(|| places.next().unwrap_or(last));
            sides.push(Candidate { author, text: own, at });
        }

        let is_there =
            |side: &Candidate| side.at.is_none_or(|at| text[at..].starts_with(&side.text));
        if is_blend {
            let lines = lines_around(text, first..last);
            let ending = text[lines.end..].split_inclusive('\n').next().unwrap_or_default();
            sides.iter_mut().filter(|it| !it.text.is_empty()).for_each(|it| it.text += ending);
            let at = Some(lines.start);
            sides.push(Candidate { author: None, text: text[lines].to_owned() + ending, at });
        } else if !sides.iter().all(is_there) {
            // A program that does not follow conflicts has changed the passage. A version that is
            // only here must still be listed.
            sides.retain(|side| side.author.is_some());
            sides.iter_mut().for_each(|side| side.at = None);
            sides.push(Candidate { author: None, text: String::new(), at: Some(first) });
            return has_absent.then_some(sides);
        }
        Some(sides)
    }
}

/// The texts in the value of an overlap's key.
pub(super) fn passages(json: &str) -> Vec<String> {
    let Ok(Stored { sides, blend, .. }) = serde_json::from_str(json) else { return Vec::new() };
    sides.into_iter().map(|side| side.text).chain(blend).collect()
}

pub(super) fn close(tx: &mut Transaction<'_>, ids: &[String]) -> Result<(), AutomergeError> {
    ids.iter().try_for_each(|id| tx.put(ROOT, format!("{PREFIX}{id}"), ScalarValue::Null))
}

/// The byte at which each code point starts, and the end.
fn char_offsets(text: &str) -> Vec<usize> {
    text.char_indices().map(|(at, _)| at).chain([text.len()]).collect()
}
