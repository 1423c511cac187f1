//! Text that is still streaming, which the agent does not store until it ends.

use std::collections::HashMap;

use stash_relay::{Message, Part};

use crate::agent::{MAX_TEXT, PartId};

/// Each draft is a true beginning of its part: one that may have missed a piece takes no more.
#[derive(Default)]
pub(super) struct Drafts(HashMap<PartId, Draft>);

struct Draft {
    text: String,
    is_open: bool,
}

impl Drafts {
    pub(super) fn begin(&mut self, id: PartId) {
        self.0.insert(id, Draft { text: String::new(), is_open: true });
    }

    /// Adds to a draft and returns its length before, unless it takes no more.
    pub(super) fn extend(&mut self, id: &PartId, text: &str) -> Option<usize> {
        let draft = self.0.get_mut(id)?;
        let at = draft.text.len();
        draft.is_open &= at + text.len() <= MAX_TEXT;
        draft.is_open.then(|| draft.text.push_str(text))?;
        Some(at)
    }

    pub(super) fn end(&mut self, id: &PartId) {
        self.0.remove(id);
    }

    /// Notes that events may have been missed.
    pub(super) fn interrupt(&mut self) {
        self.0.values_mut().for_each(|draft| draft.is_open = false);
    }

    /// Puts the drafts in place of the texts that the agent has not stored.
    pub(super) fn fill(&mut self, session: &str, message: &mut Message) {
        for part in &mut message.parts {
            let (Part::Text { id, text } | Part::Reasoning { id, text }) = part else { continue };
            let id = PartId {
                session: session.to_owned(),
                message: message.id.clone(),
                part: id.clone(),
            };
            match self.0.get(&id) {
                Some(draft) if text.is_empty() => text.clone_from(&draft.text),
                _ => self.end(&id),
            }
        }
    }
}
