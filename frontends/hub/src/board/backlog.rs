//! What the database lacks, and handing that over a batch at a time.

use std::collections::{BTreeMap, HashSet};

use super::Board;
use crate::store::{Change, SessionRecord};

/// The bytes of messages after which a batch takes no more.
const BATCH: usize = 2 << 20;

/// The bytes of unsaved messages at which machines are turned away.
pub(super) const MAX_UNSAVED: usize = 256 << 20;

/// The order is the one in which they must be written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Device(String),
    SessionGone(String),
    Session(String),
    Message(String, String),
}

/// An item that changes a thousand times between two saves is written once.
#[derive(Default)]
pub(super) struct Backlog {
    items: BTreeMap<Item, Mark>,
    revision: u64,
    bytes: usize,
}

struct Mark {
    revision: u64,
    bytes: usize,
}

/// What a batch held, to be given back once it is saved.
pub(crate) struct Receipt {
    items: Vec<Item>,
    revision: u64,
    /// Whether that was all there was.
    pub(crate) is_whole: bool,
}

impl Backlog {
    pub(super) fn mark(&mut self, item: Item) {
        self.mark_sized(item, 0);
    }

    pub(super) fn mark_sized(&mut self, item: Item, bytes: usize) {
        self.revision += 1;
        self.bytes += bytes;
        let earlier = self.items.insert(item, Mark { revision: self.revision, bytes });
        self.bytes -= earlier.map_or(0, |mark| mark.bytes);
    }

    pub(super) fn has(&self, item: &Item) -> bool {
        self.items.contains_key(item)
    }
}

impl Board {
    pub(crate) fn is_overloaded(&self) -> bool {
        self.backlog.bytes > MAX_UNSAVED
    }

    /// The next batch. Its items stay unsaved until its receipt comes back.
    pub(crate) fn unsaved(&self) -> Option<(Vec<Change>, Receipt)> {
        let (mut items, mut unfinished, mut bytes) = (Vec::new(), HashSet::new(), 0);
        for (item, mark) in &self.backlog.items {
            match item {
                Item::Message(session, _) if bytes >= BATCH => drop(unfinished.insert(session)),
                _ => items.push(item.clone()),
            }
            bytes += mark.bytes;
        }
        if items.is_empty() {
            return None;
        }
        let change = |item: &Item| match item {
            Item::Device(id) => Some(Change::Device(self.devices.get(id)?.record.clone())),
            Item::SessionGone(id) => Some(Change::SessionGone(id.clone())),
            Item::Session(id) => {
                let record = self.sessions.get(id)?;
                // After a crash, the machine must not be told that the hub has what it lost.
                let known = if unfinished.contains(id) { 0 } else { record.known };
                Some(Change::Session(SessionRecord { known, ..record.clone() }))
            }
            Item::Message(session, id) => {
                let message = self.recent.get(session)?.messages.get(id)?.clone();
                Some(Change::Message { session: session.clone(), message })
            }
        };
        let changes = items.iter().filter_map(change).collect();
        items.retain(|item| !matches!(item, Item::Session(id) if unfinished.contains(id)));
        let (revision, is_whole) = (self.backlog.revision, unfinished.is_empty());
        Some((changes, Receipt { items, revision, is_whole }))
    }

    /// Clears the batch's items, but for those that have changed since it was taken.
    pub(crate) fn saved(&mut self, receipt: Receipt) {
        let Backlog { items, bytes, .. } = &mut self.backlog;
        for item in &receipt.items {
            if items.get(item).is_some_and(|mark| mark.revision <= receipt.revision) {
                *bytes -= items.remove(item).map_or(0, |mark| mark.bytes);
            }
        }
    }
}
