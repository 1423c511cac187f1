//! Inviting, listing and revoking devices, through the database alone.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::admission::CODE_LIFE;
use crate::error::{Error, Result};
use crate::store::{self, DeviceRecord, Records, Setting};
use crate::{HubOptions, secret};

/// The phones and machines of a hub, which need not be running, or be in this process.
#[derive(Clone)]
pub struct Devices {
    pub(crate) records: Records,
    /// Where phones reach the hub.
    pub(crate) origin: String,
}

/// An enrolled phone or a paired machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// What [`Devices::revoke`] takes.
    pub id: String,
    /// Whether it is a phone or a machine.
    pub kind: DeviceKind,
    /// What it called itself.
    pub name: String,
    /// When it was let in.
    pub created: SystemTime,
    /// When it was last heard from, to about a minute.
    pub last_seen: SystemTime,
}

/// What a credential is good for. It displays as `phone` or `machine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// Reads all that the hub holds, and commands every machine.
    Phone,
    /// Reports its own sessions, and takes commands.
    Machine,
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
        Ok(Self { records, origin })
    }

    /// Makes a code that enrols one phone.
    pub async fn invite(&self) -> Result<Invite> {
        let code = secret::enrolment_code()?;
        let now = store::now();
        let expires = now + CODE_LIFE.as_secs() * 1000;
        self.records.add_invite(&secret::code_hash(&code), expires, now).await?;
        Ok(Invite { link: format!("{}/#/enrol/{code}", self.origin), code, expires_in: CODE_LIFE })
    }

    /// Every device, oldest first.
    pub async fn list(&self) -> Result<Vec<Device>> {
        Ok(self.records.devices().await?.into_iter().map(Device::of).collect())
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
        let time = |millis| {
            let epoch = SystemTime::UNIX_EPOCH;
            epoch.checked_add(Duration::from_millis(millis)).unwrap_or(epoch)
        };
        Self { id, kind, name, created: time(created), last_seen: time(last_seen) }
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Phone => "phone",
            Self::Machine => "machine",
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
