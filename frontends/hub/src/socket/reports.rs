//! Checking what a machine reports, putting it on the board, and pacing its streamed text.

use std::collections::BTreeSet;
use std::sync::MutexGuard;
use std::time::Duration;

use axum::extract::ws::{Utf8Bytes, close_code};
use stash_relay::{Message, Outcome, Part, Request, Session, Up, Update};
use tokio::time::{Instant, sleep_until};

use super::{Farewell, MALFORMED};
use crate::blocking::run_if_large;
use crate::board::{Board, PartName, session_id, size};
use crate::line::Line;
use crate::site::Site;
use crate::view::Event;

pub(super) const REPLACED: Farewell =
    Farewell(close_code::POLICY, "replaced by another connection with the same key");

const MAX_ID: usize = 200;
const MAX_OPEN_REQUESTS: usize = 1000;

/// A part is sent whole each time, so a machine's text goes out at most this often, and less often
/// by `GAP_PER_BYTE` as it grows. Text that follows a pause goes at once.
const GAP: Duration = Duration::from_millis(50);
const GAP_PER_BYTE: Duration = Duration::from_micros(10);

pub(super) struct Reports<'a> {
    site: &'a Site,
    machine: &'a str,
    line: &'a Line,
    /// The parts that have text which phones lack.
    grown: BTreeSet<PartName>,
    quiet_until: Instant,
}

impl<'a> Reports<'a> {
    pub(super) fn new(site: &'a Site, machine: &'a str, line: &'a Line) -> Self {
        Self { site, machine, line, grown: BTreeSet::new(), quiet_until: Instant::now() }
    }

    pub(super) async fn take(&mut self, frame: Utf8Bytes) -> Result<(), Farewell> {
        let size = frame.len();
        let parse = move || serde_json::from_str(&frame).ok().filter(is_valid);
        match run_if_large(size, parse).await.ok_or(MALFORMED)? {
            Up::Hello { .. } => return Err(MALFORMED),
            Up::Heartbeat => self.board()?.seen(self.machine),
            Up::Health { health } => self.board()?.set_health(self.machine, health),
            Up::Update { update } => self.update(update).await?,
            Up::Reply { id, result } => {
                if let Ok(Outcome::Session { session }) = &result {
                    self.board()?.adopt_session(self.machine, session.clone());
                }
                self.line.answer(&id, result);
            }
        }
        Ok(())
    }

    /// Completes when there is text to publish and its time has come.
    pub(super) async fn text_is_due(&self) {
        if self.grown.is_empty() {
            std::future::pending::<()>().await;
        } else if Instant::now() < self.quiet_until {
            sleep_until(self.quiet_until).await;
        }
    }

    pub(super) async fn publish_text(&mut self) {
        let mut bytes = 0;
        // A part leaves the set only once it is out, since this can be dropped at an await.
        while let Some(name) = self.grown.first().cloned() {
            let part = self.site.board().part(&name);
            if let Some((role, part, length)) = part {
                bytes += length;
                let render = move || Event::part(&name.session, &name.message, role, &part);
                let event = run_if_large(length, render).await;
                // A connection that has taken this one's place reports the whole message again.
                let Ok(mut board) = self.board() else { return self.grown.clear() };
                board.feed.publish(&event);
                self.quiet_until = Instant::now() + GAP.max(GAP_PER_BYTE * bytes as u32);
            }
            self.grown.pop_first();
        }
    }

    async fn update(&mut self, update: Update) -> Result<(), Farewell> {
        let machine = self.machine;
        // Phones get a turn's last words before they hear that it has ended.
        if !matches!(update, Update::Text { .. }) {
            self.publish_text().await;
        }
        match update {
            Update::Session { session } => self.board()?.put_session(machine, session),
            Update::SessionGone { session } => {
                self.board()?.remove_session(&session_id(machine, &session));
            }
            Update::Requests { open } => self.board()?.set_requests(machine, open),
            Update::Abandoned { session, error } => {
                self.abandon(&session_id(machine, &session), error).await?;
            }
            Update::Message { session, message } => {
                self.put_message(session_id(machine, &session), message).await?;
            }
            Update::Text { session, message, part, at, text } => {
                let name = PartName { session: session_id(machine, &session), message, part };
                if self.board_with_room()?.append(&name, at, &text) {
                    self.grown.insert(name);
                }
            }
        }
        Ok(())
    }

    async fn put_message(&self, session: String, mut message: Message) -> Result<(), Farewell> {
        self.board()?.complete(&session, &mut message);
        let size = size(&message);
        let render = move || (Event::message(&session, &message), session, message);
        let (event, session, message) = run_if_large(size, render).await;
        self.board_with_room()?.put_message(&session, message, &event);
        Ok(())
    }

    async fn abandon(&self, session: &str, error: String) -> Result<(), Farewell> {
        let Some(held) = self.board()?.snapshot(session) else { return Ok(()) };
        for message in held.messages.into_values() {
            let mut message = Message::clone(&message);
            if message.cut_off() {
                self.put_message(session.to_owned(), message).await?;
            }
        }
        self.board()?.abandon_session(session, error);
        Ok(())
    }

    /// The board, for as long as this connection speaks for the machine.
    fn board(&self) -> Result<MutexGuard<'a, Board>, Farewell> {
        Some(self.site.board()).filter(|_| !self.line.ended.is_cancelled()).ok_or(REPLACED)
    }

    /// While the database is away, memory is the limit. A machine that is turned away loses
    /// nothing, since it reports again when it is back.
    fn board_with_room(&self) -> Result<MutexGuard<'a, Board>, Farewell> {
        let full = Farewell(close_code::AGAIN, "the hub's database is too far behind");
        Some(self.board()?).filter(|board| !board.is_overloaded()).ok_or(full)
    }
}

/// Whether the ids and times that the hub keeps are ones that a database can hold.
fn is_valid(frame: &Up) -> bool {
    let is_session = |it: &Session| is_id(&it.id) && is_time(it.updated);
    let is_part = |it: &Part| match it {
        Part::Text { id, .. } | Part::Reasoning { id, .. } | Part::Tool { id, .. } => is_id(id),
    };
    let is_message =
        |it: &Message| is_id(&it.id) && is_time(it.created) && it.parts.iter().all(is_part);
    match frame {
        Up::Update { update: Update::Session { session } }
        | Up::Reply { result: Ok(Outcome::Session { session }), .. } => is_session(session),
        Up::Update { update: Update::Message { message, .. } } => is_message(message),
        Up::Update { update: Update::Requests { open } } => {
            open.len() <= MAX_OPEN_REQUESTS && open.iter().all(|Request { id, .. }| is_id(id))
        }
        _ => true,
    }
}

fn is_id(id: &str) -> bool {
    (1..=MAX_ID).contains(&id.len()) && !id.contains(char::is_control)
}

/// JavaScript reads no larger number exactly.
fn is_time(millis: u64) -> bool {
    millis < 1 << 53
}
