//! How a running link is doing, as it tells other processes through a file.

use serde::{Deserialize, Serialize};
use stash_engine::Home;
use stash_relay::{AgentHealth, AgentState, Health};
use tokio::sync::watch;

use crate::agent::{Presence, Roster};
use crate::{Error, Pairing, blocking, folder};

const FILE: &str = "status.json";

/// The state of a link and of its agents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// How things stand with the hub.
    pub link: LinkState,
    /// Why the last connection failed, unless there is one now.
    pub problem: Option<String>,
    /// The agent that is doing best. `None` if the link is not running.
    pub agent: Option<AgentStatus>,
    /// Every agent that the link knows of, installed or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<NamedAgent>,
}

/// How things stand between a machine and its hub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LinkState {
    /// No process runs the link.
    #[default]
    Stopped,
    /// For the first time, or again.
    Connecting,
    /// Phones can reach the machine.
    Connected,
    /// The hub will not have the machine's key, or its version.
    Refused,
}

/// One of the machine's agents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedAgent {
    /// What the settings call it.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// How it is doing.
    #[serde(flatten)]
    pub status: AgentStatus,
}

/// How an agent is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentStatus {
    /// `starting`, `healthy`, `degraded` or `down`. A [`NamedAgent`] can also be `missing`.
    pub state: String,
    /// Its version, once it has answered.
    pub version: Option<String>,
    /// What is wrong.
    pub problem: Option<String>,
    /// Its process, while there is one that the link started.
    pub pid: Option<u32>,
}

/// The file outlives its writer, so it names the process and the pairing that it is true of.
#[derive(Serialize, Deserialize)]
struct Record {
    pid: u32,
    pairing: String,
    status: Status,
}

impl Status {
    /// What the link in the process `pid` last said of `pairing`. It blocks.
    pub fn of(home: &Home, pairing: &Pairing, pid: u32) -> Result<Self, Error> {
        Ok(match folder::read::<Record>(home, FILE)? {
            Some(record) if record.pid == pid && record.pairing == pairing.0.id => record.status,
            _ => Self::default(),
        })
    }
}

/// The state of the connection, and why the last one failed.
pub(crate) type Contact = (LinkState, Option<String>);

/// Keeps the file true. It never returns.
pub(crate) async fn publish(
    home: &Home,
    pairing: &Pairing,
    mut contact: watch::Receiver<Contact>,
    roster: &Roster,
) {
    let mut presence = roster.changes();
    loop {
        let (link, problem) = contact.borrow_and_update().clone();
        let Health { state, version, problem: trouble, .. } = roster.health();
        let pid = roster.best().and_then(|best| best.pid);
        let agent = Some(AgentStatus { state: word(state), version, problem: trouble, pid });
        let status =
            Status { link, problem, agent, agents: roster.all().into_iter().map(named).collect() };
        let record = Record { pid: std::process::id(), pairing: pairing.0.id.clone(), status };
        let home = home.clone();
        if let Err(error) = blocking(move || folder::write(&home, FILE, &record)).await {
            tracing::warn!(%error, "cannot record the link's status");
        }
        tokio::select! {
            Ok(()) = contact.changed() => {}
            Ok(()) = presence.changed() => {}
            else => std::future::pending().await,
        }
    }
}

fn named(Presence { health, is_missing, pid, .. }: Presence) -> NamedAgent {
    let AgentHealth { id, name, state, version, problem } = health;
    let state = if is_missing { "missing".to_owned() } else { word(state) };
    NamedAgent { id, name, status: AgentStatus { state, version, problem, pid } }
}

fn word(state: AgentState) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::releases;

    /// After an upgrade, the daemon of the release before may still be running.
    #[test]
    fn a_status_of_the_first_release_is_read_and_written_alike() {
        let (_folder, home) = releases::home("0.1.0");
        let pairing = Pairing::of(&home).unwrap().unwrap();
        let Status { link, agent, .. } = Status::of(&home, &pairing, 4100).unwrap();
        assert_eq!((link, &*agent.unwrap().state), (LinkState::Connected, "healthy"));
        assert_eq!(Status::of(&home, &pairing, 4101).unwrap(), Status::default());
        releases::assert_rewritten_alike::<Record>(&home, FILE);
    }
}
