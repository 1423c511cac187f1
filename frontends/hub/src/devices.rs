//! Inviting, listing and revoking devices, through the database alone.

use std::fmt;
use std::time::{Duration, SystemTime};

use stash_provider_hub::hosted_name;

use crate::admission::CODE_LIFE;
use crate::error::{Error, Result};
use crate::hosting::Storage;
use crate::store::{self, DeviceRecord, Records, ReplicaRecord, Setting};
use crate::{HubOptions, secret};

/// How long an invitation to a hosted stash lasts.
const SHARE_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// The phones, machines and replicas of a hub, which need not be running, or be in this process.
#[derive(Clone)]
pub struct Devices {
    pub(crate) records: Records,
    /// Where phones reach the hub.
    pub(crate) origin: String,
    pub(crate) storage: Storage,
}

/// An enrolled phone, a paired machine, or a replica of a hosted stash.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// What [`Devices::revoke`] takes.
    pub id: String,
    /// What its credential is good for.
    pub kind: DeviceKind,
    /// What it called itself.
    pub name: String,
    /// When it was let in.
    pub created: SystemTime,
    /// When it was last heard from, to about a minute.
    pub last_seen: SystemTime,
    /// For a replica, the one stash that it reaches.
    pub stash: Option<String>,
    /// Whether it is a replica that cannot write.
    pub read_only: bool,
}

/// What a credential is good for. It displays as `phone`, `machine` or `replica`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// Reads all that the hub holds, and commands every machine.
    Phone,
    /// Reports its own sessions, and takes commands.
    Machine,
    /// Syncs one hosted stash.
    Replica,
}

/// The right of one machine to a hosted stash.
#[derive(Clone)]
#[non_exhaustive]
pub struct Share {
    /// `hub:URL/NAME#CODE`.
    pub invitation: String,
    /// How long it lasts.
    pub expires_in: Duration,
}

/// The right to enrol one phone.
#[derive(Clone)]
#[non_exhaustive]
pub struct Invite {
    /// For typing into the app.
    pub code: String,
    /// Opens the app with the code filled in.
    pub link: String,
    /// How long it lasts.
    pub expires_in: Duration,
}

impl Devices {
    /// Opens the database that `options` names, on which a hub must have run.
    pub async fn open(options: &HubOptions) -> Result<Self> {
        let records = Records::open_existing(options).await?;
        let origin = records.setting(Setting::Origin).await?.ok_or(Error::NeverServed)?;
        Ok(Self { records, origin, storage: Storage::new(options) })
    }

    /// Makes a code that enrols one phone.
    pub async fn invite(&self) -> Result<Invite> {
        let code = secret::enrolment_code()?;
        let now = store::now();
        let expires = now + CODE_LIFE.as_secs() * 1000;
        self.records.add_invite(&secret::code_hash(&code), expires, now).await?;
        Ok(Invite { link: format!("{}/#/enrol/{code}", self.origin), code, expires_in: CODE_LIFE })
    }

    /// Makes an invitation to the hosted stash of this name, and that stash if it is missing.
    pub async fn share(&self, name: &str, read_only: bool) -> Result<Share> {
        let name = hosted_name(name).map_err(|error| match error {
            stash_engine::Error::Invalid { reason, .. } => Error::invalid("stash name", reason),
            other => Error::invalid("stash name", other),
        })?;
        let (store, _) = self.storage.open(&name).await?;
        // Whoever could reach an earlier stash of this name was never invited to this one.
        self.records.remove_replicas_if_deleted(name.as_str()).await?;
        if !store.exists().await.map_err(Error::storage)? {
            store.create().await.map_err(Error::storage)?;
        }
        let (code, expires) = (secret::share_code()?, store::now() + SHARE_LIFE.as_secs() * 1000);
        self.records
            .add_share(&secret::code_hash(&code), name.as_str(), read_only, expires)
            .await?;
        let invitation = format!("hub:{}/{name}#{code}", self.origin);
        Ok(Share { invitation, expires_in: SHARE_LIFE })
    }

    /// Every device, oldest first.
    pub async fn list(&self) -> Result<Vec<Device>> {
        let mut all: Vec<_> = self.records.devices().await?.into_iter().map(Device::of).collect();
        all.extend(self.records.replicas().await?.into_iter().map(Device::of_replica));
        all.sort_by_key(|device| device.created);
        Ok(all)
    }

    /// Deletes a device, and a machine's history with it. A running hub refuses its next request,
    /// and closes its connections within about a second.
    pub async fn revoke(&self, id: &str) -> Result<Device> {
        let device = self.list().await?.into_iter().find(|device| device.id == id);
        let device = device.ok_or_else(|| Error::UnknownDevice(id.to_owned()))?;
        self.records.remove_device(id).await?;
        Ok(device)
    }
}

impl Device {
    fn of(DeviceRecord { id, kind, name, created, last_seen, .. }: DeviceRecord) -> Self {
        let (created, last_seen) = (time(created), time(last_seen));
        Self { id, kind, name, created, last_seen, stash: None, read_only: false }
    }

    fn of_replica(
        ReplicaRecord { id, name, stash, read_only, created, last_seen }: ReplicaRecord,
    ) -> Self {
        let (kind, created, last_seen) = (DeviceKind::Replica, time(created), time(last_seen));
        Self { id, kind, name, created, last_seen, stash: Some(stash), read_only }
    }
}

fn time(millis: u64) -> SystemTime {
    let epoch = SystemTime::UNIX_EPOCH;
    epoch.checked_add(Duration::from_millis(millis)).unwrap_or(epoch)
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Phone => "phone",
            Self::Machine => "machine",
            Self::Replica => "replica",
        })
    }
}

impl fmt::Debug for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Devices").field(&self.origin).finish()
    }
}

impl fmt::Debug for Invite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invite").finish_non_exhaustive()
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").finish_non_exhaustive()
    }
}
