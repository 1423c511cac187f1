//! Finding secrets anywhere in a file's history, and writing that history again without them.

use super::branch::Branch;
use super::doc::{Doc, Heads, Record};
use super::extension::Extension;
use super::note::{Intent, Note, Signer};
use super::overlaps::passages;
use super::replay::Replay;
use crate::model::{Error, Joining, Result, Secrets, Seen, State, mergeable};

impl Doc {
    /// Whether any version or conflict of a file has had one of the secrets.
    pub(crate) fn has_held(&self, secrets: &Secrets) -> bool {
        if self.body().is_some_and(|body| secrets.occur_in(body.bytes())) {
            return true;
        }
        let Some(object) = self.text_id() else { return false };
        let (mut replay, turns) = Replay::of(self, &object);
        let is_in = |value: &String| {
            secrets.occur_in(value) || passages(value).iter().any(|it| secrets.occur_in(it))
        };
        turns.iter().any(|turn| {
            replay.play(turn);
            secrets.occur_in(replay.around(turn, secrets.longest()))
                || turn.values.iter().any(is_in)
        })
    }

    /// A new document that has each version and the open conflicts, less the secrets. Each edit keeps
    /// its author and its time. It shares no change with this one.
    pub(crate) fn without(&self, secrets: &Secrets, signer: &Signer) -> Result<Self> {
        let sign = |Record { note, time, .. }: &Record| {
            let note = Note { request: None, more: false, ..note.clone() };
            (signer.on_behalf(&note.by, time.saturating_mul(1000)), note)
        };
        let start = |content: &[u8], (signer, note): (Signer, Note)| {
            Self::load(&Extension::new_file(content, &signer, note)?.bytes).map_err(Error::Internal)
        };
        let Some(object) = self.text_id() else {
            let content = self.body().map(|it| secrets.removed_from_content(it.into_bytes()));
            let first = self.records(&Heads::default()).first().map(sign);
            return start(&content.unwrap_or_default(), first.ok_or(Error::IndexDamaged)?);
        };

        let ((mut replay, turns), mut new) = (Replay::of(self, &object), None);
        // A version is a whole write, with the repairs that follow it.
        for write in turns.chunk_by(|one, next| one.record.note.more || !next.record.is_edit()) {
            write.iter().for_each(|turn| replay.play(turn));
            let (text, record) = (secrets.removed_from(&replay.text()), &write[0].record);
            let (mut doc, old) = match new.take() {
                Some(earlier) => earlier,
                None => {
                    let first = mergeable(text.as_bytes()).unwrap_or_default();
                    (start(first.as_bytes(), sign(record))?, first.to_owned())
                }
            };
            let (state, (signer, note)) = (State { text, overlaps: Vec::new() }, sign(record));
            doc.restate(&old, &state, &signer, note)?;
            new = Some((doc, state.text));
        }
        let (mut doc, old) = new.ok_or(Error::IndexDamaged)?;
        let now = self.state(&object, None)?.without(secrets);
        doc.restate(&old, &now, signer, Note::with_intent(Intent::Repair)).map(|()| doc)
    }

    /// Merges in, less the secrets, those edits of a forgotten document that are not among `seen`.
    /// This one was made from it. Returns false if either is no text.
    pub(crate) fn inherit(
        &mut self,
        (old, seen): (&Self, &Seen),
        path: &str,
        secrets: &Secrets,
        signer: &Signer,
    ) -> Result<bool> {
        let common = old.heads_where(|it| !it.is_edit() || seen.has(&it.actor, it.seq));
        let (Some(common), Some(own_text), Some(old_text)) =
            (common, self.text_id(), old.text_id())
        else {
            return Ok(false);
        };
        let base = old.state(&old_text, Some(&common.0))?.without(secrets);
        let sides = [self.state(&own_text, None)?, old.state(&old_text, None)?.without(secrets)];
        let has = |state: &State, id: &str| state.overlaps.iter().any(|it| it.id == id);
        let still_open = |id: &str| !has(&base, id) || sides.iter().all(|side| has(side, id));

        let unseen: Vec<_> =
            old.inner.get_changes_meta(&common.0).iter().map(|it| it.hash).collect();
        let edits = [
            Branch::new(self, &own_text, self.heads(), |_| false),
            Branch::new(old, &old_text, old.heads(), |hash| !unseen.contains(hash)),
        ];
        let (edits, salt) = ([&edits[0] as _, &edits[1] as _], old.heads().short());
        let joining = Joining { path, base: base.clone(), sides: sides.clone(), edits, salt };
        let joined = joining.join("", &still_open).without(secrets);

        let last = old.records(&common).into_iter().rfind(Record::is_edit);
        let signer = signer.on_behalf(last.as_ref().map_or("", |it| &it.note.by), signer.millis);
        self.restate(&sides[0].text, &joined, &signer, Note::default()).map(|()| true)
    }
}
