//! Merging two copies of a document.
//!
//! Automerge joins their characters. The replica that first joins two lines of edits then works out
//! what the text should be, and writes the difference and any conflicts as a repair. Every other
//! replica, a later joiner included, gets that with the text.

use std::cell::Cell;
use std::collections::HashSet;

use automerge::{ChangeHash, ObjId, ReadDoc};
use sha2::{Digest, Sha256};

use super::branch::Branch;
use super::bug;
use super::doc::{Doc, Heads};
use super::note::{Intent, Note, Signer};
use crate::model::{
    Error, Joining, RemoteError, Result, State, kept_passages, text, to_json, undecided,
};

/// Which of two copies others may have read already. Its values stay where one side must be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum First {
    Own,
    Other,
}

impl Doc {
    /// Adds the changes of another copy, as they are. After an error this one must be discarded.
    /// Only an [`Error::Remote`] says that the other copy is at fault.
    pub(crate) fn absorb(&mut self, other: Self) -> Result<()> {
        if self.contains(&other.heads()) {
            return Ok(());
        }
        if other.contains(&self.heads()) || self.is_new_structure() {
            self.fast_forward(other);
            return Ok(());
        }
        self.apply(self.inner.get_changes_added(&other.inner)).map_err(refusal)
    }

    /// As [`absorb`](Self::absorb), for the file at `path`, and repairs its text.
    pub(crate) fn merge(&mut self, other: Self, path: &str, first: First) -> Result<()> {
        let is_apart = !self.contains(&other.heads()) && !other.contains(&self.heads());
        let object = self.text_id().filter(|id| is_apart && other.text_id().as_ref() == Some(id));
        let Some(object) = object else { return self.absorb(other) };
        let own = (self.heads(), self.state(&object, None)?);
        let added = self.inner.get_changes_added(&other.inner);
        let theirs: HashSet<ChangeHash> = added.iter().map(automerge::Change::hash).collect();
        self.apply(added).map_err(refusal)?;

        let ours = Branch::new(self, &object, own.0.clone(), |hash| other.has(hash));
        let others = Branch::new(self, &object, other.heads(), |hash| !theirs.contains(hash));
        let mut sides =
            [(own.0, own.1, ours), (other.heads(), other.state(&object, None)?, others)];
        // Replicas that do nothing but repair each other's repairs must come to the same one.
        let is_echo = sides.iter().all(|(.., branch)| branch.has_only_joins());
        if if is_echo { sides[0].0.0 > sides[1].0.0 } else { first == First::Other } {
            sides.reverse();
        }
        let [(_, first, leading), (_, second, following)] = sides;
        let mut base = leading.common_heads(&following);
        // If both began by repairing the same merge, neither has seen its text unrepaired.
        if let Some(repair) = leading.repair_of(&base).and(following.repair_of(&base)) {
            base = vec![repair];
        }
        let (base, raw) = (self.state(&object, Some(&base))?, self.text(&object)?);
        let (sides, salt) = ([first, second], self.heads().short());
        let joining = Joining { path, base, sides, edits: [&leading, &following], salt };
        let joined = joining.join(&raw, &|id| self.is_open(id));
        self.repair(raw, &joined)
    }

    /// Makes the text, which is `raw`, and its conflicts those of `wanted`. Replicas that do the same
    /// at once make one and the same change, since its actor and time come from what it does.
    fn repair(&mut self, raw: String, wanted: &State) -> Result<()> {
        let (heads, splices) = (self.heads(), text::fine_diff(&raw, &wanted.text));
        if splices.is_empty() && wanted.overlaps == self.overlaps(&raw) {
            self.known_text = Some((heads, raw));
            return Ok(());
        }
        let mut hash = Sha256::new_with_prefix(heads.to_bytes());
        // Another release may encode the same repair otherwise, and must not share its actor.
        hash.update(to_json(&(env!("CARGO_PKG_VERSION"), &splices, &wanted.overlaps))?);
        let actor = hash.finalize().iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        let changes = heads.0.iter().filter_map(|head| self.inner.get_change_meta_by_hash(head));
        let millis = changes.map(|it| it.timestamp).max().unwrap_or(0).saturating_mul(1000);
        let (author, replica) = Default::default();
        let signer = Signer { author, replica, millis, random: Cell::new(actor) };
        let note = Note::with_intent(Intent::Repair);
        self.as_another(|doc| {
            doc.splice_text(&raw, &splices, &[], &signer, note.clone())?;
            let Some(object) = doc.text_id() else { return Ok(()) };
            let text = doc.text(&object)?;
            // Another program's elements of several characters may have kept a splice from fitting.
            let overlaps = undecided(&wanted.overlaps, &wanted.text, &text);
            doc.set_overlaps(
                &text,
                if text == wanted.text { &wanted.overlaps } else { &overlaps },
                &signer,
                note,
            )?;
            doc.known_text = Some((doc.heads(), text));
            Ok(())
        })
    }

    /// Lists as conflicts the passages that the text has kept, though the write at `heads` is without
    /// them and its writer may have meant that.
    pub(crate) fn note_kept(&mut self, heads: &Heads, signer: &Signer) -> Result<()> {
        let Some(object) = self.text_id() else { return Ok(()) };
        let later: HashSet<_> =
            self.inner.get_changes_meta(&heads.0).iter().map(|it| it.hash).collect();
        let edits = Branch::new(self, &object, self.heads(), |hash| !later.contains(hash));
        let (written, mut now) =
            (self.inner.text_at(&object, &heads.0).map_err(bug)?, self.state(&object, None)?);
        now.overlaps.extend(kept_passages(&written, &signer.author, &now, &edits, &heads.short()));
        self.set_overlaps(&now.text, &now.overlaps, signer, Note::with_intent(Intent::Repair))
    }

    pub(super) fn state(&self, object: &ObjId, heads: Option<&[ChangeHash]>) -> Result<State> {
        let text = match heads {
            Some(heads) => self.inner.text_at(object, heads).unwrap_or_default(),
            None => self.text(object)?,
        };
        Ok(State { overlaps: self.overlaps_at(&text, heads), text })
    }
}

fn refusal(error: Error) -> Error {
    RemoteError::corrupt(error.to_string()).into()
}
