//! A SQLite cache of what the documents say, so that few operations need to load one.
//!
//! The documents are the only truth. The index may be deleted or lose its last transactions at any
//! time: each row carries the stamp of the file it was made from, and is checked before use. It is
//! only ever used under the stash's lock, one transaction to each hold.

mod docs;
mod events;
mod files;
mod remote;

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::docs::{Kind, Summary};
pub(crate) use self::events::EventFilter;
pub(crate) use self::remote::RemoteCopy;
use crate::disk::Stamp;
use crate::names::DocId;
use crate::{Error, FilePath, Result, json};

/// An index with another number is thrown away.
const SCHEMA: i64 = 2;

#[derive(Debug)]
pub(crate) struct Index {
    db: Connection,
    path: PathBuf,
    pub(crate) identity: Option<u64>,
    /// Why nothing can be saved in it, if it only stands in for one hold of the lock.
    obstacle: Option<Error>,
}

impl Index {
    /// Opens the index, or starts it afresh if it is missing, damaged or of another schema. On a
    /// full disk it gives one that answers rightly and saves nothing.
    pub(crate) fn open(path: &Path) -> Result<Self> {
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
        Self::connect(path, "")?.with_schema()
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
            PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; SELECT count(*) FROM sqlite_schema";
        db.execute_batch(&format!("{first} {settings}")).map_err(failure)?;
        let identity = Stamp::at(path)?.map(|stamp| stamp.identity);
        Ok(Self { db, path: path.to_owned(), identity, obstacle: None })
    }

    fn schema(&self) -> Option<i64> {
        self.db.query_row("PRAGMA user_version", [], |row| row.get(0)).ok()
    }

    /// Deletes the index's files.
    pub(crate) fn discard(path: &Path) {
        for extension in ["sqlite", "sqlite-wal", "sqlite-shm"] {
            // One that cannot be deleted makes the next open fail, with the reason.
            let _ = fs::remove_file(path.with_extension(extension));
        }
    }

    /// Whether the file that is open is still the one at the index's path.
    pub(crate) fn is_in_place(&self) -> Result<bool> {
        Ok(Stamp::at(&self.path)?.map(|stamp| stamp.identity) == self.identity)
    }

    pub(crate) fn begin(&self) -> Result<()> {
        self.run("BEGIN", [])
    }

    pub(crate) fn commit(&mut self) -> Result<()> {
        self.obstacle.take().map_or_else(|| self.run("COMMIT", []), Err)
    }

    /// A small value saved under a name, or its default.
    pub(crate) fn state<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let value = self.one("SELECT value FROM state WHERE name = ?", [name], |row| row.get(0))?;
        Ok(value.map(|Json(value)| value).unwrap_or_default())
    }

    pub(crate) fn set_state(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, json::encode(value)?))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut sql| sql.execute(params))
            .map(drop)
            .map_err(failure)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>> {
        let row = self.db.prepare_cached(sql).and_then(|mut sql| sql.query_row(params, read));
        row.optional().map_err(failure)
    }

    fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: Read<T>,
    ) -> Result<C> {
        let mut statement = self.db.prepare_cached(sql).map_err(failure)?;
        statement.query_map(params, read).and_then(Iterator::collect).map_err(failure)
    }
}

type Read<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

/// Whether SQLite failed for lack of room, be it for a page or for the memory that processes share.
pub(crate) fn is_out_of_room(error: &rusqlite::Error) -> bool {
    let codes = [rusqlite::ffi::SQLITE_FULL, rusqlite::ffi::SQLITE_IOERR_SHMSIZE];
    error.sqlite_error().is_some_and(|error| codes.contains(&error.extended_code.get()))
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

/// A column that holds JSON.
struct Json<T>(T);

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A column that holds a validated string. The wrapper keeps SQLite out of the public types.
struct Text<T>(T);

impl<T: std::str::FromStr<Err = Error>> FromSql for Text<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}

fn path(row: &Row<'_>, column: usize) -> rusqlite::Result<FilePath> {
    row.get(column).map(|Text(path)| path)
}

fn optional_path(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<FilePath>> {
    Ok(row.get::<_, Option<_>>(column)?.map(|Text(path)| path))
}

impl FromSql for DocId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Text::column_result(value).map(|Text(id)| id)
    }
}

impl ToSql for DocId {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.as_ref().to_sql(to)
    }
}
