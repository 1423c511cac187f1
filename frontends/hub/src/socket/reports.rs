//! Checking what a machine reports, putting it on the board, and pacing its streamed text.

use std::collections::BTreeSet;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use axum::extract::ws::{Utf8Bytes, close_code};
use stash_relay::{Message, Outcome, Part, Request, Role, Session, Status, Up, Update};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Farewell, MALFORMED};
use crate::blocking::run_if_large;
use crate::board::{Board, PartName, complete, session_id};
use crate::line::Line;
use crate::site::{CHECK_PATIENCE, Site};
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
    /// The sessions of which an old message was passed over, and when the database last failed.
    doubted: BTreeSet<String>,
    failed: Option<Instant>,
}

impl<'a> Reports<'a> {
    pub(super) fn new(site: &'a Site, machine: &'a str, line: &'a Line) -> Self {
        Self {
            site,
            machine,
            line,
            grown: BTreeSet::new(),
            quiet_until: Instant::now(),
            doubted: BTreeSet::new(),
            failed: None,
        }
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
                    self.board()?.adopt_session(self.machine, Session::clone(session));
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
                let session = name.session.clone();
                let render = move || Event::part(&name.session, &name.message, role, &part);
                let event = run_if_large(length, render).await;
                // A connection that has taken this one's place reports the whole message again.
                let Ok(mut board) = self.board() else { return self.grown.clear() };
                board.feed.publish(&event);
                board.publish_preview(&session);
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
            Update::Session { session } => {
                let id = session_id(machine, &session.id);
                // An agent that was killed may have no record of its last calls.
                if session.error.is_some() {
                    self.cut_off(&id).await?;
                }
                let mut board = self.board()?;
                board.put_session(machine, session);
                if self.doubted.contains(&id) {
                    board.doubt_session(&id);
                }
            }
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

    async fn put_message(&mut self, session: String, mut message: Message) -> Result<(), Farewell> {
        let (held, spoken_at) = {
            let board = self.board()?;
            (board.held(&session, &message.id), board.session(&session).map(|it| it.preview_at))
        };
        let is_reply = message.role == Role::Assistant && !message.parts.is_empty();
        if let Some(held) = held {
            complete(&mut message, &held);
        } else if is_reply && spoken_at.is_some_and(|at| message.created <= at) {
            // An old reply must not replace a longer one, so while that is unknown it waits.
            let Some(stored) = self.stored(&session, &message.id).await else {
                self.doubted.insert(session);
                return Ok(());
            };
            stored.inspect(|stored| complete(&mut message, stored));
        }
        let size = message.size();
        let render = move || (Event::message(&session, &message), session, message);
        let (event, session, message) = run_if_large(size, render).await;
        self.board_with_room()?.put_message(&session, message, &event);
        Ok(())
    }

    /// `None` if the database is away, or was a moment ago.
    async fn stored(&mut self, session: &str, id: &str) -> Option<Option<Message>> {
        if self.failed.is_some_and(|at| at.elapsed() < CHECK_PATIENCE * 10) {
            return None;
        }
        let stored = timeout(CHECK_PATIENCE, self.site.records.message(session, id)).await;
        let stored = stored.ok().and_then(Result::ok);
        self.failed = stored.is_none().then(Instant::now);
        stored
    }

    /// Fails the tools that are running, and gives the last message that is no note.
    async fn cut_off(&mut self, session: &str) -> Result<Option<Arc<Message>>, Farewell> {
        let Some(held) = self.board()?.snapshot(session) else { return Ok(None) };
        for message in held.messages.values() {
            let mut message = Message::clone(message);
            if message.cut_off() {
                self.put_message(session.to_owned(), message).await?;
            }
        }
        let spoken = held.messages.into_values().filter(|it| it.note.is_none());
        Ok(spoken.max_by_key(|it| (it.created, it.id.clone())))
    }

    async fn abandon(&mut self, session: &str, error: String) -> Result<(), Farewell> {
        let is_busy =
            self.board()?.session(session).is_some_and(|it| it.state.status == Status::Busy);
        if let Some(last) = self.cut_off(session).await?.filter(|_| is_busy) {
            self.put_message(session.to_owned(), last.followed_by(error.clone())).await?;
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
    let is_part = |it: &Part| is_id(it.id());
    let is_message =
        |it: &Message| is_id(&it.id) && is_time(it.created) && it.parts.iter().all(is_part);
    match frame {
        Up::Update { update: Update::Session { session } } => is_session(session),
        Up::Reply { result: Ok(Outcome::Session { session }), .. } => is_session(session),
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
