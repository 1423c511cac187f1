//! Opening the database, and its records of settings, invitations, devices and subscriptions.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stash_relay::{Health, Message, Project, Request, Status};

use super::migrate::{SCRIPTS, migrate};
use super::postgres::Postgres;
use super::sqlite::Sqlite;
use super::{END, Row, SessionRecord, Statement, Store, json, sql};
use crate::error::{Error, Result};
use crate::push::Subscription;
use crate::{DeviceKind, HubOptions, blocking, secret};

/// All that the hub asks of its database.
#[derive(Clone)]
pub(crate) struct Records(pub(super) Arc<dyn Store>);

#[derive(Clone, Copy)]
pub(crate) enum Setting {
    /// Where phones reached the hub when it last ran.
    Origin,
    VapidKey,
}

#[derive(Clone)]
pub(crate) struct DeviceRecord {
    pub(crate) id: String,
    pub(crate) kind: DeviceKind,
    pub(crate) name: String,
    /// The hash of its token or key.
    pub(crate) credential: String,
    pub(crate) created: u64,
    pub(crate) last_seen: u64,
    pub(crate) report: Report,
}

/// What a machine last said of itself. A phone's stays empty.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) projects: Vec<Project>,
    pub(crate) health: Health,
    /// Each names its session by the hub's id.
    pub(crate) requests: Vec<Request>,
}

/// What a hub starts with in memory.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) devices: Vec<DeviceRecord>,
    pub(crate) subscriptions: Vec<(String, Subscription)>,
    pub(crate) sessions: Vec<SessionRecord>,
    /// The newest messages of each session that was busy.
    pub(crate) unfinished: Vec<(String, Vec<Message>)>,
}

impl Setting {
    fn name(self) -> &'static str {
        match self {
            Self::Origin => "origin",
            Self::VapidKey => "vapid_key",
        }
    }
}

impl DeviceRecord {
    pub(crate) fn new(kind: DeviceKind, name: String, credential: String) -> Result<Self> {
        let health = Health::default();
        let report = Report { projects: Vec::new(), health, requests: Vec::new() };
        let now = super::now();
        Ok(Self { id: secret::id()?, kind, name, credential, created: now, last_seen: now, report })
    }
}

impl Records {
    /// With SQLite, it also gives the lock that keeps a second hub off the folder.
    pub(crate) async fn open_to_serve(options: &HubOptions) -> Result<(Self, Option<File>)> {
        let folder = options.database_url.is_none().then(|| options.folder.clone());
        let lock = blocking::run(move || folder.as_deref().map(Sqlite::claim).transpose()).await?;
        Ok((Self::open(options).await?, lock))
    }

    pub(crate) async fn open_existing(options: &HubOptions) -> Result<Self> {
        let file = Sqlite::path(&options.folder);
        let is_missing = move || file.try_exists().map(|is| !is).map_err(Error::at(&file));
        if options.database_url.is_none() && blocking::run(is_missing).await? {
            return Err(Error::NeverServed);
        }
        Self::open(options).await
    }

    pub(super) async fn open(options: &HubOptions) -> Result<Self> {
        let folder = options.folder.clone();
        let store: Arc<dyn Store> = match &options.database_url {
            Some(url) => Arc::new(Postgres::open(url).await?),
            None => Arc::new(blocking::run(move || Sqlite::open(&folder)).await?),
        };
        migrate(&*store, SCRIPTS).await?;
        Ok(Self(store))
    }

    pub(crate) async fn load(&self, newest: usize) -> Result<Stored> {
        let query = sql("SELECT phone, endpoint, keys FROM subscriptions", []);
        let subscription = |row: &mut Row| {
            Ok((row.text()?, Subscription { endpoint: row.text()?, keys: row.json()? }))
        };
        let (sessions, mut unfinished) = (self.sessions().await?, Vec::new());
        for SessionRecord { id, .. } in sessions.iter().filter(|it| it.state.status == Status::Busy)
        {
            unfinished.push((id.clone(), self.messages(id, &END, newest).await?));
        }
        Ok(Stored {
            devices: self.devices().await?,
            subscriptions: self.select(query, subscription).await?,
            sessions,
            unfinished,
        })
    }

    pub(crate) async fn setting(&self, setting: Setting) -> Result<Option<String>> {
        let query = sql("SELECT value FROM settings WHERE name = $1", [setting.name().into()]);
        Ok(self.select(query, Row::text).await?.pop())
    }

    /// The setting, which takes `first` if it has never had a value.
    pub(crate) async fn setting_or(&self, setting: Setting, first: &str) -> Result<String> {
        let insert = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute([sql(insert, [setting.name().into(), first.into()])]).await?;
        self.setting(setting).await?.ok_or_else(|| super::damaged(setting.name()))
    }

    pub(crate) async fn set(&self, setting: Setting, value: &str) -> Result<()> {
        let set =
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute([sql(set, [setting.name().into(), value.into()])]).await
    }

    pub(crate) async fn add_invite(&self, code_hash: &str, expires: u64, now: u64) -> Result<()> {
        self.execute([
            sql("DELETE FROM invites WHERE expires <= $1", [now.into()]),
            sql("INSERT INTO invites VALUES ($1, $2)", [code_hash.into(), expires.into()]),
        ])
        .await
    }

    /// Uses up an invitation, and says whether there was one.
    pub(crate) async fn take_invite(&self, code_hash: &str, now: u64) -> Result<bool> {
        let take = "DELETE FROM invites WHERE code_hash = $1 AND expires > $2 RETURNING expires";
        Ok(!self.select(sql(take, [code_hash.into(), now.into()]), Row::number).await?.is_empty())
    }

    pub(crate) async fn add_device(&self, device: &DeviceRecord) -> Result<()> {
        let values = [
            (&device.id).into(),
            (&device.kind.to_string()).into(),
            (&device.name).into(),
            (&device.credential).into(),
            device.created.into(),
            device.last_seen.into(),
            json(&device.report)?,
        ];
        self.execute([sql("INSERT INTO devices VALUES ($1, $2, $3, $4, $5, $6, $7)", values)]).await
    }

    /// Also removes all that belongs to it.
    pub(crate) async fn remove_device(&self, id: &str) -> Result<()> {
        self.execute([
            sql("DELETE FROM devices WHERE id = $1", [id.into()]),
            sql("DELETE FROM replicas WHERE id = $1", [id.into()]),
        ])
        .await
    }

    pub(crate) async fn devices(&self) -> Result<Vec<DeviceRecord>> {
        let query = "SELECT id, kind, name, credential_hash, created, last_seen, report
                     FROM devices ORDER BY created, id";
        let device = |row: &mut Row| {
            Ok(DeviceRecord {
                id: row.text()?,
                kind: if row.text()? == "phone" { DeviceKind::Phone } else { DeviceKind::Machine },
                name: row.text()?,
                credential: row.text()?,
                created: row.number()?,
                last_seen: row.number()?,
                report: row.json()?,
            })
        };
        self.select(sql(query, []), device).await
    }

    pub(crate) async fn device_ids(&self) -> Result<HashSet<String>> {
        Ok(self.select(sql("SELECT id FROM devices", []), Row::text).await?.into_iter().collect())
    }

    /// Replaces the phone's subscription. A browser that has enrolled again keeps its endpoint, so
    /// that is taken from any other phone.
    pub(crate) async fn subscribe(&self, phone: &str, subscription: &Subscription) -> Result<()> {
        let Subscription { endpoint, keys } = subscription;
        let clear = "DELETE FROM subscriptions WHERE phone = $1 OR endpoint = $2";
        let insert = "INSERT INTO subscriptions SELECT id, $2, $3 FROM devices WHERE id = $1";
        self.execute([
            sql(clear, [phone.into(), endpoint.into()]),
            sql(insert, [phone.into(), endpoint.into(), json(keys)?]),
        ])
        .await
    }

    pub(crate) async fn unsubscribe(&self, endpoint: &str) -> Result<()> {
        self.execute([sql("DELETE FROM subscriptions WHERE endpoint = $1", [endpoint.into()])])
            .await
    }

    pub(super) async fn execute(&self, statements: impl Into<Vec<Statement>>) -> Result<()> {
        self.0.transact(statements.into()).await.map(drop)
    }

    pub(super) async fn select<T>(
        &self,
        query: Statement,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.transact(vec![query]).await?.iter_mut().map(read).collect()
    }
}
