//! The records of sessions and their messages.

use std::sync::Arc;

use stash_relay::{Message, Session};

use super::{DeviceRecord, Records, Row, Statement, json, sql};
use crate::blocking;
use crate::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SessionRecord {
    /// The hub's id. The machine's own is in `state`.
    pub(crate) id: String,
    pub(crate) machine: String,
    pub(crate) state: Session,
    pub(crate) preview: String,
    /// When the newest message that has text or reasoning was created.
    pub(crate) preview_at: u64,
    /// What [`stash_relay::Down::Welcome`] says of it.
    pub(crate) known: u64,
}

/// A message's place in its session: its `created`, then its id.
pub(crate) type Place = (u64, String);

/// The place after every message.
pub(crate) const END: Place = (u64::MAX, String::new());

/// One that belongs to a device or a session that is gone does nothing, since another process may
/// revoke a device at any time.
pub(crate) enum Change {
    /// Its `name`, its `last_seen` and its `report`.
    Device(DeviceRecord),
    SessionGone(String),
    Session(SessionRecord),
    Message {
        session: String,
        message: Arc<Message>,
    },
}

impl Records {
    /// Makes all the changes, in order, or none.
    pub(crate) async fn save(&self, changes: Vec<Change>) -> Result<()> {
        let encode = move || changes.iter().map(statement).collect::<Result<Vec<_>>>();
        self.execute(blocking::run(encode).await?).await
    }

    pub(super) async fn sessions(&self) -> Result<Vec<SessionRecord>> {
        let query = "SELECT id, machine, state, preview, preview_at, known FROM sessions";
        let session = |row: &mut Row| {
            Ok(SessionRecord {
                id: row.text()?,
                machine: row.text()?,
                state: row.json()?,
                preview: row.text()?,
                preview_at: row.number()?,
                known: row.number()?,
            })
        };
        self.select(sql(query, []), session).await
    }

    pub(crate) async fn place(&self, session: &str, message: &str) -> Result<Option<Place>> {
        let query = "SELECT created, id FROM messages WHERE session = $1 AND id = $2";
        let place = |row: &mut Row| Ok((row.number()?, row.text()?));
        Ok(self.select(sql(query, [session.into(), message.into()]), place).await?.pop())
    }

    pub(crate) async fn message(&self, session: &str, id: &str) -> Result<Option<Message>> {
        let query = "SELECT body FROM messages WHERE session = $1 AND id = $2";
        Ok(self.select(sql(query, [session.into(), id.into()]), Row::json).await?.pop())
    }

    /// The messages before a place, newest first.
    pub(crate) async fn messages(
        &self,
        session: &str,
        (created, id): &Place,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let query = "SELECT body FROM messages WHERE session = $1 AND (created, id) < ($2, $3)
                     ORDER BY created DESC, id DESC LIMIT $4";
        let values = [session.into(), (*created).into(), id.into(), (limit as u64).into()];
        let mut rows = self.0.transact(vec![sql(query, values)]).await?;
        blocking::run(move || rows.iter_mut().map(Row::json).collect()).await
    }
}

fn statement(change: &Change) -> Result<Statement> {
    Ok(match change {
        Change::Device(device) => sql(
            "UPDATE devices SET last_seen = $2, report = $3, name = $4 WHERE id = $1",
            [
                (&device.id).into(),
                device.last_seen.into(),
                json(&device.report)?,
                (&device.name).into(),
            ],
        ),
        Change::SessionGone(id) => sql("DELETE FROM sessions WHERE id = $1", [id.into()]),
        Change::Session(SessionRecord { id, machine, state, preview, preview_at, known }) => sql(
            "INSERT INTO sessions SELECT $1, id, $3, $4, $5, $6 FROM devices WHERE id = $2
             ON CONFLICT (id) DO UPDATE SET state = $3, preview = $4, preview_at = $5, known = $6",
            [
                id.into(),
                machine.into(),
                json(state)?,
                preview.into(),
                (*preview_at).into(),
                (*known).into(),
            ],
        ),
        Change::Message { session, message } => sql(
            "INSERT INTO messages SELECT id, $2, $3, $4 FROM sessions WHERE id = $1
             ON CONFLICT (session, id) DO UPDATE SET created = $3, body = $4",
            [session.into(), (&message.id).into(), message.created.into(), json(&**message)?],
        ),
    })
}
