//! What the hub has been told on one connection.

use std::collections::{BTreeMap, HashMap, VecDeque};

use stash_relay::{Request, Up, Update};
use tokio::sync::mpsc;

use super::record::Record;

/// By agent, the requests that it last reported. The hub takes those of all the agents as one list.
#[derive(Default)]
pub(crate) struct OpenRequests(parking_lot::Mutex<BTreeMap<String, Vec<Request>>>);

#[derive(Default)]
pub(super) struct Told {
    pub(super) frames: Option<mpsc::Sender<Up>>,
    /// Counted as told, and waiting for room on the connection.
    pub(super) unsent: VecDeque<Update>,
    pub(super) sessions: HashMap<String, Record>,
    /// By project. `None` until they have been reported.
    pub(super) requests: Option<BTreeMap<String, Vec<Request>>>,
}

impl Told {
    pub(super) fn is_connected(&self) -> bool {
        self.frames.as_ref().is_some_and(|frames| !frames.is_closed())
    }

    /// Dropping the future loses nothing.
    pub(super) async fn flush(&mut self, agent: &str, requests: &OpenRequests) {
        while let Some(frames) = self.frames.as_ref().filter(|_| !self.unsent.is_empty())
            && let Ok(room) = frames.reserve().await
            && let Some(mut update) = self.unsent.pop_front()
        {
            let mut requests = requests.0.lock();
            if let Update::Requests { open } = &mut update {
                requests.insert(agent.to_owned(), std::mem::take(open));
                open.extend(requests.values().flatten().cloned());
            }
            room.send(Up::Update { update });
        }
        self.unsent.clear();
    }

    pub(super) fn requests(&mut self, mut open: BTreeMap<String, Vec<Request>>) {
        open.retain(|_, requests| !requests.is_empty());
        if self.requests.as_ref() != Some(&open) {
            let all = open.values().flatten().cloned().collect();
            self.unsent.push_back(Update::Requests { open: all });
            self.requests = Some(open);
        }
    }

    pub(super) fn forget(&mut self, session: &str) {
        if self.sessions.remove(session).is_some() {
            self.unsent.push_back(Update::SessionGone { session: session.to_owned() });
        }
    }
}
