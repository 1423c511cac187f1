//! The messages that are in memory, because they are unsaved or may still be added to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stash_relay::{MAX_FRAME, Message, Part, Role, Status};
use tokio::time::Instant;

use super::Board;
use super::backlog::Item;
use crate::markdown;
use crate::push::Signal;
use crate::view::Event;

/// How many of a session's newest messages stay while it is busy, and for `LINGER` afterwards.
pub(crate) const KEPT: usize = 16;
const LINGER: Duration = Duration::from_secs(60);

pub(super) struct Recent {
    pub(super) messages: HashMap<String, Arc<Message>>,
    changed: Instant,
}

/// Names a part, with the hub's id for its session.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartName {
    pub(crate) session: String,
    pub(crate) message: String,
    pub(crate) part: String,
}

/// What memory holds of a session. With what the database holds at any later time, it has every
/// event up to the cursor, since a message leaves memory only once it is saved.
pub(crate) struct Snapshot {
    pub(crate) cursor: String,
    pub(crate) messages: HashMap<String, Arc<Message>>,
    /// Whether the database still has messages from before the session was last deleted.
    pub(crate) is_store_stale: bool,
}

/// Gives a message back the text and the parts that `held` has beyond its own. A machine that
/// restarts in mid-stream has no copy of those.
pub(crate) fn complete(message: &mut Message, held: &Message) {
    for part in &mut message.parts {
        if let Part::Text { id, text } | Part::Reasoning { id, text } = part
            && let Some((_, kept)) = prose(held, id)
            && kept.starts_with(&**text)
        {
            kept.clone_into(text);
        }
    }
    if let Some((start, rest)) = held.parts.split_at_checked(message.parts.len())
        && start.iter().map(Part::id).eq(message.parts.iter().map(Part::id))
    {
        message.parts.extend_from_slice(rest);
    }
}

impl Board {
    pub(super) fn restore_messages(&mut self, session: String, messages: Vec<Message>) {
        let messages = messages.into_iter().map(|it| (it.id.clone(), Arc::new(it))).collect();
        self.recent.insert(session, Recent { messages, changed: Instant::now() });
    }

    pub(crate) fn held(&self, session: &str, message: &str) -> Option<Arc<Message>> {
        self.recent.get(session)?.messages.get(message).cloned()
    }

    /// `event` tells phones of it. It is made beforehand, so that the lock is not held to render.
    pub(crate) fn put_message(&mut self, session: &str, message: Message, event: &Event) {
        if !self.sessions.contains_key(session) {
            return;
        }
        let empty = || Recent { messages: HashMap::new(), changed: Instant::now() };
        let recent = self.recent.entry(session.to_owned()).or_insert_with(empty);
        if recent.messages.get(&message.id).is_some_and(|held| **held == message) {
            return;
        }
        let id = message.id.clone();
        recent.messages.insert(id.clone(), Arc::new(message));
        self.feed.publish(event);
        self.message_changed(session, id);
        self.publish_preview(session);
    }

    pub(crate) fn publish_preview(&mut self, session: &str) {
        if self.refresh_preview(session) {
            self.backlog.mark(Item::Session(session.to_owned()));
            self.publish_session(session);
        }
    }

    /// Adds to a part that is `at` bytes long, and says whether it did. Phones are not yet told.
    pub(crate) fn append(&mut self, name: &PartName, at: usize, more: &str) -> bool {
        let recent = self.recent.get_mut(&name.session);
        let message = recent.and_then(|recent| recent.messages.get_mut(&name.message));
        let Some(message) = message.filter(|it| it.size() + more.len() <= MAX_FRAME) else {
            return false;
        };
        let text = Arc::make_mut(message).parts.iter_mut().find_map(|part| match part {
            Part::Text { id, text } | Part::Reasoning { id, text } if *id == name.part => {
                Some(text)
            }
            _ => None,
        });
        let Some(text) = text.filter(|text| text.len() == at) else { return false };
        text.push_str(more);
        self.message_changed(&name.session, name.message.clone());
        true
    }

    /// A text or reasoning part as it now is, with its length.
    pub(crate) fn part(&self, name: &PartName) -> Option<(Role, Part, usize)> {
        let message = self.recent.get(&name.session)?.messages.get(&name.message)?;
        prose(message, &name.part).map(|(part, text)| (message.role, part.clone(), text.len()))
    }

    pub(crate) fn snapshot(&self, session: &str) -> Option<Snapshot> {
        self.sessions.contains_key(session).then(|| Snapshot {
            cursor: self.feed.cursor(),
            messages: self.recent.get(session).map(|it| it.messages.clone()).unwrap_or_default(),
            is_store_stale: self.backlog.has(&Item::SessionGone(session.to_owned())),
        })
    }

    /// Takes the preview from the newest message that has any text, and says if it changed.
    pub(super) fn refresh_preview(&mut self, session: &str) -> bool {
        let (Some(record), Some(recent)) =
            (self.sessions.get_mut(session), self.recent.get(session))
        else {
            return false;
        };
        let spoken = recent.messages.values().filter_map(|it| Some((it, last_text(it)?)));
        let newest = spoken.max_by_key(|(message, _)| (message.created, &message.id));
        let Some((message, text)) = newest.filter(|(it, _)| it.created >= record.preview_at) else {
            return false;
        };
        record.preview_at = message.created;
        let preview = match message.role {
            _ if text.is_empty() => return false,
            Role::User => markdown::one_line(text),
            Role::Assistant => markdown::preview(text),
        };
        std::mem::replace(&mut record.preview, preview) != record.preview
    }

    pub(super) fn forget_saved_messages(&mut self, now: Instant) {
        let Self { recent, sessions, backlog, .. } = self;
        recent.retain(|session, Recent { messages, changed }| {
            let is_busy = sessions.get(session).is_some_and(|it| it.state.status == Status::Busy);
            let kept = if is_busy || now < *changed + LINGER { KEPT } else { 0 };
            let mut places: Vec<_> =
                messages.values().map(|it| (it.created, it.id.clone())).collect();
            places.sort_unstable();
            for (_, id) in places.into_iter().rev().skip(kept) {
                if !backlog.has(&Item::Message(session.clone(), id.clone())) {
                    messages.remove(&id);
                }
            }
            !messages.is_empty()
        });
    }

    fn message_changed(&mut self, session: &str, id: String) {
        let (Some(record), Some(recent)) =
            (self.sessions.get_mut(session), self.recent.get_mut(session))
        else {
            return;
        };
        recent.changed = Instant::now();
        let size = recent.messages.get(&id).map_or(0, |message| message.size());
        self.backlog.mark_sized(Item::Message(session.to_owned(), id), size);
        // More may be on its way, so the session's state no longer vouches for its messages.
        if std::mem::take(&mut record.known) != 0 {
            self.backlog.mark(Item::Session(session.to_owned()));
        }
        self.signal(Signal::Worked(session));
    }
}

/// A text or reasoning part, and its text.
fn prose<'a>(message: &'a Message, part_id: &str) -> Option<(&'a Part, &'a str)> {
    message.parts.iter().find_map(|part| match part {
        Part::Text { id, text } | Part::Reasoning { id, text } if id == part_id => {
            Some((part, text.as_str()))
        }
        _ => None,
    })
}

/// It is empty if the message has only reasoning.
fn last_text(message: &Message) -> Option<&str> {
    let has_thought = message.parts.iter().any(|it| matches!(it, Part::Reasoning { .. }));
    let said = message.parts.iter().rev().find_map(|part| match part {
        Part::Text { text, .. } if !text.trim().is_empty() => Some(text.as_str()),
        _ => None,
    });
    said.or(has_thought.then_some(""))
}
