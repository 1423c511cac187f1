//! What the link itself holds for a session: the prompts that wait, and the latest shipment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stash_engine::Home;
use stash_relay::RefusalKind::Unavailable;
use stash_relay::{Queued, Session, Shipment};
use tokio::sync::{Mutex, broadcast};

use crate::{Answer, blocking, folder, now};

const FILE: &str = "held.json";
/// How many sessions are remembered, unless more have prompts waiting.
const CAPACITY: usize = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) queued: Vec<Queued>,
    pub(crate) paused: bool,
    pub(crate) shipment: Option<Shipment>,
    changed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Stored {
    sessions: BTreeMap<String, Entry>,
}

pub(crate) struct Held {
    home: Home,
    stored: parking_lot::Mutex<Stored>,
    saving: Mutex<()>,
    /// The id of each session whose entry changes.
    pub(crate) changes: broadcast::Sender<String>,
}

impl Held {
    /// A shipment that was under way when the process ended has failed.
    pub(crate) async fn open(home: &Home) -> Self {
        const CUT: &str =
            "Stash stopped on the machine while shipping. The changes show what is left to do.";
        let own_home = home.clone();
        let stored = blocking(move || folder::read(&own_home, FILE)).await;
        let stored = stored.inspect_err(|error| tracing::warn!(%error, "cannot read the queues"));
        let mut stored: Stored = stored.ok().flatten().unwrap_or_default();
        for entry in stored.sessions.values_mut() {
            if let Some(shipment) = entry.shipment.as_mut().filter(|it| it.step.is_some()) {
                (shipment.step, shipment.error) = (None, Some(CUT.to_owned()));
                entry.changed += 1;
            }
        }
        let changes = broadcast::Sender::new(CAPACITY);
        Self { home: home.clone(), stored: stored.into(), saving: Mutex::new(()), changes }
    }

    /// For when the turns that the queues were waiting on may have been cut short.
    pub(crate) fn pause_all(&self) {
        for entry in self.stored.lock().sessions.values_mut() {
            if !entry.paused && !entry.queued.is_empty() {
                (entry.paused, entry.changed) = (true, entry.changed + 1);
            }
        }
    }

    pub(crate) fn get(&self, session: &str) -> Entry {
        self.stored.lock().sessions.get(session).cloned().unwrap_or_default()
    }

    /// A session with its entry, and dated so that a change to either shows.
    pub(crate) fn onto(&self, session: Session) -> Session {
        let Entry { queued, paused, shipment, changed } = self.get(&session.id);
        Session { queued, paused, shipment, updated: session.updated.max(changed), ..session }
    }

    /// Changes an entry. If that cannot be stored, it fails, and lasts only as long as the link.
    pub(crate) async fn change(
        &self,
        session: &str,
        change: impl FnOnce(&mut Entry),
    ) -> Answer<()> {
        let _saving = self.saving.lock().await;
        let (before, mut entry) = (self.get(session), self.get(session));
        change(&mut entry);
        entry.paused &= !entry.queued.is_empty();
        if entry == before {
            return Ok(());
        }
        entry.changed = now().max(before.changed + 1);
        let (home, copy) = (self.home.clone(), self.put(session, entry));
        self.changes.send(session.to_owned()).ok();
        let saved = blocking(move || folder::write(&home, FILE, &copy)).await;
        saved.map_err(|error| Unavailable.because(error))
    }

    fn put(&self, session: &str, entry: Entry) -> Stored {
        let stored = &mut *self.stored.lock();
        let spare = stored.sessions.iter().filter(|(_, it)| it.queued.is_empty());
        let oldest = spare.min_by_key(|(_, it)| it.changed).map(|(id, _)| id.clone());
        if let Some(oldest) = oldest.filter(|_| stored.sessions.len() > CAPACITY) {
            stored.sessions.remove(&oldest);
        }
        stored.sessions.insert(session.to_owned(), entry);
        stored.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::releases;

    #[tokio::test]
    async fn a_prompt_that_a_release_queued_still_waits() {
        let (_folder, home) = releases::home("0.2.0");
        let entry = Held::open(&home).await.get("claude:043a718774c572bd8a25adbe");
        assert_eq!(Vec::from_iter(entry.queued.iter().map(|it| &it.text)), ["and then"]);
        releases::assert_rewritten_alike::<Stored>(&home, FILE);
    }
}
