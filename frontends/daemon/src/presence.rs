//! Whether a home has a daemon, and where.
//!
//! A daemon runs for exactly as long as it holds the lock file, so a crash leaves nothing stale.
//! The record beside it says how to reach it. Whoever takes or tests the lock first locks the
//! record, so a test neither passes for a daemon nor sees one whose record is not yet written.

use std::fmt;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use stash_engine::Home;

use crate::listen::{local_address, url};
use crate::{Error, folder};

const LOCK: &str = "lock";
const RECORD: &str = "record.json";

/// A daemon that was running when [`running`] looked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Running {
    /// Its process.
    pub pid: u32,
    /// The port it listens on.
    pub port: u16,
    /// Its MCP endpoint.
    pub url: String,
    pub(crate) record: Record,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pid: u32,
    /// Where this machine can connect to it.
    pub(crate) address: SocketAddr,
    /// Proves that a request comes from someone who can read this home.
    pub(crate) secret: String,
}

impl Record {
    fn new(address: SocketAddr) -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { pid: std::process::id(), address, secret: hex::encode(secret) })
    }

    pub(crate) fn url(&self) -> String {
        url(self.address)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("address", &self.address).finish_non_exhaustive()
    }
}

/// The daemon of `home`, if it has one. It creates nothing.
pub fn running(home: &Home) -> Result<Option<Running>, Error> {
    let path = folder::path(home, RECORD);
    let look = || {
        let record = File::open(&path)?;
        record.lock()?;
        // Declared second, so that it is released first.
        let lock = File::open(folder::path(home, LOCK))?;
        holder(&lock, &record)
    };
    match look() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => Ok(found.map_err(Error::at(&path))?.map(|record| Running {
            pid: record.pid,
            port: record.address.port(),
            url: record.url(),
            record,
        })),
    }
}

/// The MCP endpoint of the daemon of `home`: where it runs, or else where the settings would start
/// it. `None` if they leave the port to be chosen then.
pub fn endpoint(home: &Home) -> Result<Option<String>, Error> {
    let settings = &home.settings().daemon;
    let planned = || (settings.port != 0).then(|| url(local_address(settings.bind, settings.port)));
    Ok(running(home)?.map(|daemon| daemon.url).or_else(planned))
}

/// The record of the daemon that has `lock`. If there is none, the caller now has it.
fn holder(lock: &File, record: &File) -> io::Result<Option<Record>> {
    match lock.try_lock() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => {
            Ok(Some(serde_json::from_str(&io::read_to_string(record)?)?))
        }
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The right to be a home's daemon, until it is dropped.
#[derive(Debug)]
pub(crate) struct Presence {
    _lock: File,
    pub(crate) record: Record,
}

impl Presence {
    /// Takes the lock, and only then calls `listen`, so that a second daemon is told of the first
    /// and not of a taken port.
    pub(crate) fn claim<T>(
        home: &Home,
        listen: impl FnOnce() -> Result<(T, SocketAddr), Error>,
    ) -> Result<(Self, T), Error> {
        let open = |name| {
            folder::create(home, name, File::options().read(true).write(true))
                .map_err(Error::at(&folder::path(home, name)))
        };
        let path = folder::path(home, RECORD);
        let mut file = open(RECORD)?;
        file.lock().map_err(Error::at(&path))?;
        let lock = open(LOCK)?;
        if let Some(other) = holder(&lock, &file).map_err(Error::at(&path))? {
            return Err(Error::AlreadyRunning { pid: other.pid, url: other.url() });
        }
        let (listeners, address) = listen()?;
        let record = Record::new(address).map_err(Error::System)?;
        let written = file.set_len(0).and_then(|()| file.write_all(&serde_json::to_vec(&record)?));
        written.map_err(Error::at(&path))?;
        Ok((Self { _lock: lock, record }, listeners))
    }
}
