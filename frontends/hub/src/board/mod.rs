//! The hub's present state, in memory: devices here, and what they report in the other modules.
//!
//! Each change is made, numbered for phones and marked as unsaved in one step, under one lock. The
//! database follows later, so no stream waits for it.

mod backlog;
mod messages;
mod notices;
mod sessions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use stash_relay::{Health, Project};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::backlog::{Backlog, Item};
use self::messages::Recent;
pub(crate) use self::messages::{KEPT, PartName, complete};
pub(crate) use self::sessions::session_id;
use crate::DeviceKind;
use crate::feed::Feed;
use crate::line::Line;
use crate::push::{Parcel, Rules, Signal, Subscription};
use crate::store::{self, DeviceRecord, SessionRecord, Stored};
use crate::view::{self, Event};

/// How stale, in milliseconds, a device's `last_seen` may get.
const SEEN_EVERY: u64 = 60_000;

pub(crate) struct Board {
    pub(crate) feed: Feed,
    devices: HashMap<String, Member>,
    sessions: HashMap<String, SessionRecord>,
    /// By session: the messages that are unsaved, or may be added to.
    recent: HashMap<String, Recent>,
    backlog: Backlog,
    rules: Rules,
    parcels: mpsc::Sender<Parcel>,
}

struct Member {
    record: DeviceRecord,
    revoked: CancellationToken,
    /// A phone's.
    subscription: Option<Subscription>,
    /// A machine's connection.
    line: Option<Arc<Line>>,
    /// A machine's, by the hub's ids.
    sessions: HashSet<String>,
}

/// A device that has shown its credential.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) id: String,
    pub(crate) revoked: CancellationToken,
}

impl Member {
    fn view(&self) -> Value {
        view::machine(&self.record, self.line.is_some())
    }

    fn is_machine(&self) -> bool {
        self.record.kind == DeviceKind::Machine
    }
}

impl Board {
    pub(crate) fn new(epoch: String, stored: Stored, parcels: mpsc::Sender<Parcel>) -> Self {
        let mut board = Self {
            feed: Feed::new(epoch),
            devices: HashMap::new(),
            sessions: HashMap::new(),
            recent: HashMap::new(),
            backlog: Backlog::default(),
            rules: Rules::default(),
            parcels,
        };
        stored.devices.into_iter().for_each(|device| board.add(device));
        stored.subscriptions.into_iter().for_each(|(phone, it)| board.subscribe(&phone, it));
        stored.sessions.into_iter().for_each(|session| board.restore(session));
        stored.unfinished.into_iter().for_each(|(session, it)| board.restore_messages(session, it));
        board
    }

    pub(crate) fn add(&mut self, mut record: DeviceRecord) {
        if record.kind == DeviceKind::Machine && self.has_machine_named(&record.name) {
            let mut numbered = (2..).map(|number| format!("{} ({number})", record.name));
            record.name = numbered.find(|name| !self.has_machine_named(name)).unwrap_or_default();
            self.backlog.mark(Item::Device(record.id.clone()));
        }
        let member = Member {
            record,
            revoked: CancellationToken::new(),
            subscription: None,
            line: None,
            sessions: HashSet::new(),
        };
        if member.is_machine() {
            self.feed.publish(&Event::machine(&member.view()));
        } else {
            self.signal(Signal::Enrolled(&member.record.id));
        }
        self.devices.insert(member.record.id.clone(), member);
    }

    pub(crate) fn has_machine_named(&self, name: &str) -> bool {
        self.devices.values().any(|it| it.is_machine() && it.record.name == name)
    }

    pub(crate) fn rename(&mut self, machine: &str, name: String) {
        let Some(member) = self.devices.get_mut(machine) else { return };
        member.record.name = name;
        self.feed.publish(&Event::machine(&member.view()));
        self.backlog.mark(Item::Device(machine.to_owned()));
    }

    /// Forgets a device that the database no longer has, and ends its connections.
    pub(crate) fn remove(&mut self, id: &str) {
        let Some(sessions) = self.devices.get(id).map(|it| it.sessions.clone()) else { return };
        sessions.iter().for_each(|session| self.remove_session(session));
        let Some(member) = self.devices.remove(id) else { return };
        tracing::info!(id, "a {} was revoked", member.record.kind);
        member.revoked.cancel();
        if member.is_machine() {
            self.feed.publish(&Event::machine_gone(id));
        }
        self.signal(Signal::Revoked(id));
    }

    pub(crate) fn device_ids(&self) -> Vec<String> {
        self.devices.keys().cloned().collect()
    }

    /// Hashes are compared, so the time taken says nothing of a credential.
    pub(crate) fn identify(&mut self, kind: DeviceKind, credential: &str) -> Option<Caller> {
        let mut members = self.devices.values();
        let member =
            members.find(|it| it.record.kind == kind && it.record.credential == credential)?;
        let caller = Caller { id: member.record.id.clone(), revoked: member.revoked.clone() };
        self.seen(&caller.id);
        Some(caller)
    }

    pub(crate) fn seen(&mut self, id: &str) {
        let now = store::now();
        if let Some(member) = self.devices.get_mut(id)
            && now.abs_diff(member.record.last_seen) >= SEEN_EVERY
        {
            member.record.last_seen = now;
            self.backlog.mark(Item::Device(id.to_owned()));
        }
    }

    pub(crate) fn machines(&self) -> Vec<Value> {
        let mut machines: Vec<_> = self.devices.values().filter(|it| it.is_machine()).collect();
        machines.sort_unstable_by_key(|it| (it.record.created, &it.record.id));
        machines.into_iter().map(Member::view).collect()
    }

    pub(crate) fn machine(&self, id: &str) -> Option<Value> {
        self.devices.get(id).filter(|it| it.is_machine()).map(Member::view)
    }

    /// A machine's name, and its connection if it has one.
    pub(crate) fn line(&self, machine: &str) -> Option<(String, Option<Arc<Line>>)> {
        let member = self.devices.get(machine).filter(|it| it.is_machine())?;
        Some((member.record.name.clone(), member.line.clone()))
    }

    /// Makes `line` the machine's connection, in place of any other, and gives what
    /// [`stash_relay::Down::Welcome`] tells it.
    pub(crate) fn connect(
        &mut self,
        machine: &str,
        line: Arc<Line>,
        projects: Vec<Project>,
        health: Health,
    ) -> BTreeMap<String, u64> {
        self.change_machine(machine, |member| {
            member.line.replace(line).inspect(|earlier| earlier.ended.cancel());
            member.record.report.projects = projects;
            member.record.report.health = health;
        });
        self.signal(Signal::Online(machine));
        let ids = self.devices.get(machine).into_iter().flat_map(|member| &member.sessions);
        ids.filter_map(|id| self.sessions.get(id))
            .map(|it| (it.state.id.clone(), it.known))
            .collect()
    }

    /// Does nothing more if another connection has taken its place.
    pub(crate) fn disconnect(&mut self, machine: &str, line: &Line) {
        let is_current = !line.ended.is_cancelled() && self.devices.contains_key(machine);
        line.ended.cancel();
        if is_current {
            self.change_machine(machine, |member| member.line = None);
            self.signal(Signal::Offline(machine));
        }
    }

    pub(crate) fn set_health(&mut self, machine: &str, health: Health) {
        if self.devices.get(machine).is_some_and(|it| it.record.report.health != health) {
            self.change_machine(machine, |member| member.record.report.health = health);
        }
    }

    /// Does what is due only to the passing of time.
    pub(crate) fn tick(&mut self, now: Instant) {
        self.signal(Signal::Tick);
        self.forget_saved_messages(now);
    }

    fn change_machine(&mut self, id: &str, change: impl FnOnce(&mut Member)) {
        let Some(member) = self.devices.get_mut(id) else { return };
        change(member);
        member.record.last_seen = store::now();
        self.feed.publish(&Event::machine(&member.view()));
        self.backlog.mark(Item::Device(id.to_owned()));
    }
}
