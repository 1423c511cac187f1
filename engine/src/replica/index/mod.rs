//! A SQLite cache of what the documents say, so that few operations need to load one.
//!
//! The documents are the only truth. The index may be deleted or lose its last transactions at any
//! time: each row carries the stamp of the file it was made from, and is checked before use. It is
//! only ever used under the stash's lock, one transaction to each hold.

mod changes;
mod docs;
mod events;
mod forgotten;
mod lazy;
mod links;
mod paths;
mod remote;
mod terms;
mod tips;

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::changes::{Changes, Contents, LogPosition};
pub(crate) use self::docs::Summary;
pub(crate) use self::events::{EPOCH, Event, EventFilter, Events};
pub(crate) use self::forgotten::ForgottenRecord;
pub(crate) use self::links::Links;
pub(crate) use self::paths::Paths;
pub(crate) use self::remote::{LAST_SYNC, REMOTE_STATE, RemoteCopy, RemoteEnd, RemoteRecord};
pub(crate) use self::terms::Terms;
use crate::disk::{Sql, Stamp, is_out_of_room, json_at};
use crate::model::{Error, Result, to_json};

/// An index with another number is thrown away.
const SCHEMA: i64 = 10;

#[derive(Debug)]
pub(super) struct Index {
    db: Connection,
    path: PathBuf,
    pub(crate) identity: Option<u64>,
    /// Why nothing can be saved in it, if it only stands in for one hold of the lock.
    obstacle: Option<Error>,
}

impl Index {
    /// Opens the index, or starts it afresh if it is missing, damaged or of another schema. On a
    /// full disk it gives one that answers rightly and saves nothing.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let error = match Self::open_shared(path) {
            Err(error @ (Error::NoSpace | Error::Index(_))) => error,
            other => return other,
        };
        // The file through which processes share a database is made anew, and so needs room.
        let alone = Self::connect(path, "PRAGMA locking_mode = EXCLUSIVE;").ok();
        let index = match alone.filter(|index| index.schema() == Some(SCHEMA)) {
            Some(index) => index,
            None => Self::connect(Path::new(":memory:"), "")?.with_schema()?,
        };
        Ok(Self { obstacle: Some(error), ..index })
    }

    fn open_shared(path: &Path) -> Result<Self> {
        if Stamp::at(path)?.is_some() {
            match Self::connect(path, "") {
                Ok(index) if index.schema() == Some(SCHEMA) => return Ok(index),
                Ok(_) | Err(Error::IndexDamaged) => {}
                Err(other) => return Err(other),
            }
        }
        Self::discard(path);
        Self::connect(path, "PRAGMA auto_vacuum = INCREMENTAL;")?.with_schema()
    }

    fn with_schema(self) -> Result<Self> {
        let mut script = format!("BEGIN; {}", include_str!("schema.sql"));
        for table in ["docs", "files", "remote", "remote_files"] {
            for (event, row) in [("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")] {
                script += &format!(
                    "CREATE TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN
                     INSERT INTO touched VALUES ({row}.id) ON CONFLICT DO NOTHING; END;"
                );
            }
        }
        script += &format!("PRAGMA user_version = {SCHEMA}; COMMIT;");
        self.db.execute_batch(&script).map_err(failure).map(|()| self)
    }

    fn connect(path: &Path, first: &str) -> Result<Self> {
        let db = Connection::open(path).map_err(failure)?;
        db.set_prepared_statement_cache_capacity(64);
        // NORMAL never syncs a commit, yet a power cut can only roll the file back, not garble it.
        // Nothing is written before the commit, so that a full disk fails nothing else.
        let settings = "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = 4194304; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; SELECT count(*) FROM sqlite_schema";
        db.execute_batch(&format!("{first} {settings}")).map_err(failure)?;
        let identity = Stamp::at(path)?.map(|stamp| stamp.identity);
        Ok(Self { db, path: path.to_owned(), identity, obstacle: None })
    }

    fn schema(&self) -> Option<i64> {
        self.db.query_row("PRAGMA user_version", [], |row| row.get(0)).ok()
    }

    /// Deletes the index's files.
    pub(super) fn discard(path: &Path) {
        for extension in ["sqlite", "sqlite-wal", "sqlite-shm"] {
            // One that cannot be deleted makes the next open fail, with the reason.
            let _ = fs::remove_file(path.with_extension(extension));
        }
    }

    /// Whether the file that is open is still the one at the index's path.
    pub(super) fn is_in_place(&self) -> Result<bool> {
        Ok(Stamp::at(&self.path)?.map(|stamp| stamp.identity) == self.identity)
    }

    pub(super) fn begin(&self) -> Result<()> {
        self.run("BEGIN", [])
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.obstacle.take().map_or_else(|| self.run("COMMIT", []), Err)
    }

    /// Gives the pages that hold nothing back to the disk, and the log's too. It saves what is in
    /// the transaction, and begins another.
    pub(super) fn shrink(&mut self) -> Result<()> {
        self.all::<_, ()>("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        self.commit()?;
        self.empty_log()
    }

    /// The same, by writing every page anew, so that none has a trace of a deleted row.
    pub(super) fn wipe(&mut self) -> Result<()> {
        Terms(self).clear()?;
        Links(self).clear()?;
        self.commit()?;
        self.run("VACUUM", [])?;
        self.empty_log()
    }

    fn empty_log(&self) -> Result<()> {
        self.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        self.begin()
    }

    /// A small value saved under a name, or its default.
    pub(super) fn state<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let sql = "SELECT value FROM state WHERE name = ?";
        Ok(self.one(sql, [name], |row| json_at(row, 0))?.unwrap_or_default())
    }

    pub(super) fn set_state(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, to_json(value)?))
    }
}

impl Sql for Index {
    fn connection(&self) -> &Connection {
        &self.db
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        failure(error)
    }
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        _ if is_out_of_room(&error) => Error::NoSpace,
        // Without a code, a value did not have the form it was stored in.
        None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            tracing::warn!(%error, "the index is damaged");
            Error::IndexDamaged
        }
        Some(_) => Error::Index(error.to_string()),
    }
}
