//! Statements on a SQLite database, and columns of the engine's types.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, ffi};
use serde::de::DeserializeOwned;

use crate::model::{DocId, Error, Result};

type Read<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

pub(crate) trait Sql {
    fn connection(&self) -> &Connection;

    /// What a failure of the database means to its owner.
    fn explain(&self, error: rusqlite::Error) -> Error;

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(self.connection()).map_err(|error| self.explain(error))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.with(|db| db.prepare_cached(sql)?.execute(params).map(drop))
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>> {
        self.with(|db| db.prepare_cached(sql)?.query_row(params, read).optional())
    }

    fn all<T, C: FromIterator<T>>(&self, sql: &str, with: impl Params, read: Read<T>) -> Result<C> {
        self.with(|db| db.prepare_cached(sql)?.query_map(with, read)?.collect())
    }
}

/// Whether there was no room, be it for a page or for the memory that processes share.
pub(crate) fn is_out_of_room(error: &rusqlite::Error) -> bool {
    let codes = [ffi::SQLITE_FULL, ffi::SQLITE_IOERR_SHMSIZE];
    error.sqlite_error().is_some_and(|error| codes.contains(&error.extended_code.get()))
}

/// A column that holds JSON.
pub(crate) fn json_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(FromSqlError::other)?)
}

/// A column that holds a validated string, or null. This keeps SQLite out of the public types.
pub(crate) fn name_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    let text: Option<String> = row.get(column)?;
    Ok(serde_json::from_value(text.into()).map_err(FromSqlError::other)?)
}

impl FromSql for DocId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl ToSql for DocId {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.as_ref().to_sql(to)
    }
}
