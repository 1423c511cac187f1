//! The database: one trait with two drivers, under SQL that is written once for both.

mod address;
mod history;
mod migrate;
mod postgres;
mod records;
mod replicas;
mod sqlite;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::history::{Change, END, Place, SessionRecord};
pub(crate) use self::records::{DeviceRecord, Records, Setting, Stored};
pub(crate) use self::replicas::ReplicaRecord;
use crate::error::{Error, Result};

/// A database that has a `migrations (version)` table, and a collation `binary` that orders text
/// by its bytes.
#[async_trait]
trait Store: Send + Sync {
    /// Runs the statements in order, all of them or none, and gives the rows that they returned.
    /// Statements that write must come before any that only read.
    ///
    /// If this fails or is dropped, the transaction may still have been committed. The store stays
    /// usable either way.
    async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>>;
}

/// SQL that both databases take, with `$1`, `$2` and so on for its values.
struct Statement {
    sql: &'static str,
    values: Vec<Value>,
}

fn sql<const N: usize>(sql: &'static str, values: [Value; N]) -> Statement {
    Statement { sql, values: values.into() }
}

/// The schema has no other types, and no nulls. Text cannot hold a NUL, which JSON escapes.
enum Value {
    Number(i64),
    Text(String),
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

fn json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_string(value)
        .map(Value::Text)
        .map_err(|error| Error::Database(error.to_string()))
}

/// A row's values, which are taken from left to right.
struct Row(std::vec::IntoIter<Value>);

impl Row {
    fn number(&mut self) -> Result<u64> {
        match self.0.next() {
            Some(Value::Number(number)) => number.try_into().map_err(|_| damaged("a number")),
            _ => Err(damaged("a number")),
        }
    }

    fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(damaged("text")),
        }
    }

    /// The parser's own message is left out, since it can quote the row.
    fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_str(&self.text()?).map_err(|_| damaged(std::any::type_name::<T>()))
    }
}

fn damaged(expected: &str) -> Error {
    Error::Database(format!("a row is damaged where it should hold {expected}"))
}

/// The time as it is stored: milliseconds since the Unix epoch.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
