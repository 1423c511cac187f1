//! What the hub has been told of one session, and what it must be told to catch up with the agent.

use std::time::Duration;

use stash_relay::{Message, Part, Role, Session, Status, Update};
use tokio::time::Instant;

use crate::agent::{Ending, PartId, Transcript};

/// How many of the last messages are read after a change, and kept to compare with.
pub(super) const TAIL: usize = 8;

/// OpenCode 1 stops being busy a moment before it stores how a turn ended.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// A session as the agent has it now.
pub(super) struct Sight {
    /// The agent's name.
    pub(super) agent: String,
    pub(super) listing: Session,
    pub(super) transcript: Transcript,
    pub(super) is_busy: bool,
    /// A failure that the messages may not show.
    pub(super) failure: Option<String>,
}

#[derive(Default)]
pub(super) struct Record {
    /// The `updated` of the idle state that the hub holds, or 0 for a busy one. `None` if the hub
    /// does not hold the session at all.
    known: Option<u64>,
    /// What was reported on this connection.
    session: Option<Session>,
    recent: Vec<Message>,
    /// The message that ended the last turn.
    ended_by: Option<String>,
    /// Since when a turn has been over without a word on how it ended.
    unexplained: Option<Instant>,
}

impl Record {
    pub(super) fn known(updated: u64) -> Self {
        Self { known: Some(updated), ..Self::default() }
    }

    /// Whether the hub holds the session as it is, provided that it is not busy.
    pub(super) fn is_current(&self, listing: &Session) -> bool {
        self.known == Some(listing.updated)
    }

    /// Whether `tail` reaches back to every message that can have changed since the last report.
    pub(super) fn is_covered_by(&self, tail: &Transcript) -> bool {
        let anchor = self.recent.iter().rfind(|message| message.role == Role::Assistant);
        let anchor = anchor.or(self.recent.last());
        tail.is_whole || anchor.is_some_and(|it| tail.messages.iter().any(|new| new.id == it.id))
    }

    /// Whether a turn that seems cut short should count as busy for a moment longer.
    pub(super) fn awaits_ending(&mut self, sight: &Sight, now: Instant) -> bool {
        let was_busy = self.session.as_ref().is_some_and(|told| told.status == Status::Busy);
        let is_explained = sight.transcript.ending.is_some() || sight.failure.is_some();
        if !was_busy || sight.is_busy || is_explained {
            self.unexplained = None;
            return false;
        }
        now < *self.unexplained.get_or_insert(now) + GRACE
    }

    pub(super) fn catch_up(&mut self, sight: Sight) -> Vec<Update> {
        let (status, error) = self.status(&sight);
        let retry = sight.transcript.retry.clone().filter(|_| sight.is_busy);
        let session = Session { status, error, retry, ..sight.listing };
        let Transcript { mut messages, ending, knows_what_runs, .. } = sight.transcript;
        let last = messages.last();

        let was_idle = self.session.as_ref().is_some_and(|told| told.status != Status::Busy);
        let has_run = last.is_some_and(|last| last.role == Role::Assistant)
            || ending.is_some()
            || sight.failure.is_some()
            || self.known == Some(0);
        let mut has_ended_anew = false;
        if has_run && !sight.is_busy {
            let ended_by = last.map(|last| last.id.clone());
            has_ended_anew = ended_by != self.ended_by;
            self.ended_by = ended_by;
        }

        let mut updates = Vec::new();
        if sight.is_busy || was_idle && has_ended_anew {
            // Even a turn that is already over is seen to begin, or its end would go unannounced.
            updates.extend(self.tell(Session {
                status: Status::Busy,
                error: None,
                ..session.clone()
            }));
        } else if self.known.is_none() {
            updates.extend(self.tell(provisional(&session)));
        }

        let latest = messages.iter().rposition(|message| message.role == Role::Assistant);
        for (index, message) in messages.iter_mut().enumerate().filter(|_| !knows_what_runs) {
            let told = self.recent.iter().find(|told| told.id == message.id);
            // A new turn does not bring back the calls of one that crashed.
            if !sight.is_busy || Some(index) != latest || told.is_some_and(Message::was_cut_off) {
                message.cut_off();
            }
        }
        let start =
            self.recent.first().and_then(|it| messages.iter().position(|new| new.id == it.id));
        let changed = messages[start.unwrap_or(0)..].iter().filter(|it| !self.recent.contains(it));
        updates.extend(changed.flat_map(|message| report(&session, message)));
        if has_ended_anew || sight.failure.is_some() {
            updates.extend(explain(&session, messages.last()));
        }
        self.recent = messages.split_off(messages.len().saturating_sub(TAIL));
        // Last, because the hub takes an idle state as proof that it has every message before it.
        updates.extend(self.tell(session));
        updates
    }

    /// More streamed text, if the hub has all that came before it.
    pub(super) fn extend(&mut self, id: PartId, at: usize, more: String) -> Option<Update> {
        let message = self.recent.iter_mut().find(|message| message.id == id.message)?;
        let text = message.parts.iter_mut().find_map(|part| match part {
            Part::Text { id: own, text } | Part::Reasoning { id: own, text } => {
                (*own == id.part && text.len() == at).then_some(text)
            }
            Part::Tool { .. } => None,
        })?;
        text.push_str(&more);
        let PartId { session, message, part } = id;
        Some(Update::Text { session, message, part, at, text: more })
    }

    /// Has all of the messages reported again at the next look.
    pub(super) fn forget_messages(&mut self) {
        self.recent.clear();
    }

    /// Ends a turn whose agent has gone.
    pub(super) fn abandon(&mut self, id: &str, agent: &str) -> Vec<Update> {
        if self.session.is_none() && self.known == Some(0) {
            return vec![Update::Abandoned { session: id.to_owned(), error: crashed(agent) }];
        }
        let Some(told) = self.session.as_ref().filter(|told| told.status == Status::Busy) else {
            return Vec::new();
        };
        let error = Some(crashed(agent));
        let session = Session { status: Status::Stopped, error, retry: None, ..provisional(told) };
        self.ended_by = self.recent.last().map(|last| last.id.clone());
        let cut = self.recent.iter_mut().filter_map(|it| it.cut_off().then_some(it));
        let mut updates: Vec<_> = cut.flat_map(|message| report(&session, message)).collect();
        updates.extend(explain(&session, self.recent.last()));
        updates.extend(self.tell(session));
        updates
    }

    fn status(&self, sight: &Sight) -> Ending {
        let Transcript { messages, ending, .. } = &sight.transcript;
        let last = messages.last();
        let told = self.session.as_ref().filter(|told| told.status != Status::Busy);
        let is_same_turn = last.map(|last| &last.id) == self.ended_by.as_ref();
        // A prompt is stored a moment before its turn begins.
        let is_about_to_run = ending.is_none() && last.is_some_and(|last| last.role == Role::User);
        match (ending, &sight.failure, told) {
            _ if sight.is_busy => (Status::Busy, None),
            (.., Some(told)) if is_same_turn && told.status == Status::Failed => {
                (told.status, told.error.clone())
            }
            (_, Some(failure), _) if ending.is_none() || is_same_turn => {
                (Status::Failed, Some(failure.clone()))
            }
            (Some(ending), ..) => ending.clone(),
            (.., Some(told)) if is_same_turn || is_about_to_run => {
                (told.status, told.error.clone())
            }
            _ if last.is_none() => (Status::Idle, None),
            // A turn that is aborted before its first reply has no ending either.
            _ if self.known == Some(0) && !is_about_to_run => {
                (Status::Stopped, Some(crashed(&sight.agent)))
            }
            _ => (Status::Stopped, None),
        }
    }

    fn tell(&mut self, session: Session) -> Option<Update> {
        self.known = Some(if session.status == Status::Busy { 0 } else { session.updated });
        let before = self.session.replace(session.clone());
        (before != self.session).then_some(Update::Session { session })
    }
}

/// A state that the hub will not take for the agent's last word, should the connection end here.
fn provisional(session: &Session) -> Session {
    Session { updated: session.updated.saturating_sub(1), ..session.clone() }
}

fn report(session: &Session, message: &Message) -> Vec<Update> {
    let said = (!message.parts.is_empty()).then(|| Message { note: None, ..message.clone() });
    let note = message.note.clone().map(|note| message.followed_by(note));
    let update = |message| Update::Message { session: session.id.clone(), message };
    said.into_iter().chain(note).map(update).collect()
}

/// Puts why a turn failed into the history, where it outlasts the session's state.
fn explain(session: &Session, last: Option<&Message>) -> Option<Update> {
    let message = last?.followed_by(session.error.clone()?);
    Some(Update::Message { session: session.id.clone(), message })
}

fn crashed(agent: &str) -> String {
    format!("{agent} went away during this turn")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A session whose messages alternate between a person and the agent.
    fn sight(count: u64, is_busy: bool) -> Sight {
        let message = |number| Message {
            id: format!("m{number}"),
            role: if number % 2 == 0 { Role::User } else { Role::Assistant },
            created: number,
            parts: vec![Part::Text { id: "p".into(), text: "hi".into() }],
            note: None,
        };
        let ending = (count > 0 && count.is_multiple_of(2)).then_some((Status::Idle, None));
        let messages = (0..count).map(message).collect();
        let listing = Session { updated: 100 + count, ..Session::default() };
        let transcript = Transcript { messages, ending, is_whole: true, ..Transcript::default() };
        Sight { agent: "OpenCode".into(), listing, transcript, is_busy, failure: None }
    }

    fn told(record: &mut Record, sight: Sight) -> String {
        let word = |update| match update {
            Update::Session { session } => format!("{:?}@{}", session.status, session.updated),
            Update::Message { message, .. } => message.id,
            other => format!("{other:?}"),
        };
        record.catch_up(sight).into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn old_history_is_not_a_turn_and_is_vouched_for_only_after_its_messages() {
        let record = &mut Record::default();
        assert_eq!(told(record, sight(2, false)), "Idle@101 m0 m1 Idle@102");
        assert_eq!(told(record, sight(2, false)), "");
    }

    #[test]
    fn a_turn_between_two_looks_begins_and_ends_once() {
        let record = &mut Record::default();
        told(record, sight(2, false));
        assert_eq!(told(record, sight(4, false)), "Busy@104 m2 m3 Idle@104");
        assert_eq!(told(record, sight(4, false)), "");
    }

    #[test]
    fn a_prompt_is_no_stopped_turn_until_the_turn_has_begun() {
        let record = &mut Record::default();
        told(record, sight(0, false));
        assert_eq!(told(record, sight(1, false)), "m0 Idle@101");
        assert_eq!(told(record, sight(1, true)), "Busy@101");
        assert_eq!(told(record, sight(1, false)), "Stopped@101");
    }

    #[test]
    fn a_failure_that_is_heard_before_it_is_stored_ends_the_turn_once() {
        let record = &mut Record::default();
        told(record, sight(2, true));
        let (mut heard, mut stored) = (sight(2, false), sight(2, false));
        (heard.transcript.ending, heard.failure) = (None, Some("unwell".into()));
        stored.transcript.ending = Some((Status::Failed, Some("unwell".into())));
        assert_eq!(told(record, heard), "m1-end Failed@102");
        assert_eq!(told(record, stored), "");
    }

    #[test]
    fn a_prompt_that_fails_before_it_is_stored_is_shown_to_have_failed() {
        let record = &mut Record::default();
        told(record, sight(2, false));
        let failure = Some("no such model".into());
        assert_eq!(told(record, Sight { failure, ..sight(2, false) }), "m1-end Failed@102");
        assert_eq!(told(record, sight(2, false)), "");
    }

    #[test]
    fn a_turn_gets_a_moment_to_say_how_it_ended() {
        let (record, start) = (&mut Record::default(), Instant::now());
        told(record, sight(2, true));
        let mut unexplained = sight(2, false);
        unexplained.transcript.ending = None;
        assert!(record.awaits_ending(&unexplained, start));
        assert!(!record.awaits_ending(&unexplained, start + GRACE));
        assert!(!record.awaits_ending(&sight(2, false), start));
    }

    #[test]
    fn a_tail_must_reach_the_last_reply_that_was_reported() {
        let record = &mut Record::default();
        told(record, sight(3, true));
        let tail = |from| {
            let messages = sight(6, true).transcript.messages.split_off(from);
            Transcript { messages, ..Transcript::default() }
        };
        assert!(record.is_covered_by(&tail(1)));
        assert!(!record.is_covered_by(&tail(2)));
    }
}
