//! The durable memory of a link: each file's base, and the steps that are under way.
//!
//! It is not part of the index, because nothing could rebuild it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::look::Sight;
use crate::{Error, FilePath, Result, Version};

/// The most versions in a base's history. Past that, the earliest changes count as one.
const MAX_HISTORY: usize = 32;

/// What a file on disk held when it last agreed with a version in the stash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Base {
    pub(super) version: Version,
    pub(super) sight: Sight,
    /// The versions that the file has had on disk since the last save here, the oldest first. An
    /// editor may still hold any of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<Version>,
}

impl Base {
    pub(super) fn new(version: Version, sight: Sight) -> Self {
        Self { version, sight, history: Vec::new() }
    }

    /// The base once a version from the stash is on disk.
    pub(super) fn followed_by(&self, version: Version, sight: Sight) -> Self {
        let mut history = self.history.clone();
        history.extend(history.is_empty().then(|| self.version.clone()));
        history.push(version.clone());
        if history.len() > MAX_HISTORY {
            history.remove(1);
        }
        Self { version, sight, history }
    }

    /// The versions that the next save may be made from.
    pub(super) fn candidates(&self) -> Vec<Version> {
        match self.history.last() == Some(&self.version) {
            true => self.history.clone(),
            false => vec![self.version.clone()],
        }
    }
}

/// A step that may or may not have been taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Intent {
    Take(Take),
    /// A file that was moved on disk moves in the stash.
    Move(Move),
    Swap(Box<Swap>),
    /// A file that was moved in the stash moves on disk, where it has this identity.
    Rename(Move, u64),
}

/// A save goes into the stash, as a write that carries `request`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Take {
    pub(super) path: FilePath,
    pub(super) sight: Sight,
    pub(super) request: String,
}

/// A file goes to another path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Move {
    pub(super) from: FilePath,
    pub(super) to: FilePath,
    /// The folder's name for `to`.
    pub(super) name: String,
}

/// A file on disk is created, replaced or removed by way of the name `temporary`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Swap {
    pub(super) path: FilePath,
    pub(super) temporary: String,
    pub(super) old: Option<Base>,
    /// The base to be, and the identity of the temporary file that holds its content.
    pub(super) new: Option<(Base, u64)>,
}

#[derive(Debug)]
pub(super) struct Bases {
    pub(super) files: BTreeMap<FilePath, Base>,
    unsaved: BTreeSet<FilePath>,
    has_intents: bool,
    db: Database,
}

impl Bases {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let db = Database::open(path, Duration::from_secs(2))?;
        let files = db.with(|db| {
            let mut select = db.prepare("SELECT path, base FROM bases")?;
            let rows = select.query_map([], |row| {
                Ok((parse(serde_json::Value::String(row.get(0)?))?, decode(row, 1)?))
            })?;
            rows.collect()
        })?;
        Ok(Self { files, unsaved: BTreeSet::new(), has_intents: false, db })
    }

    /// One file's base, without reading the others.
    pub(super) fn peek(file: &Path, path: &FilePath) -> Result<Option<Base>> {
        let select = "SELECT base FROM bases WHERE path = ?";
        Database::open(file, Duration::ZERO)?
            .with(|db| db.query_row(select, [path.as_str()], |row| decode(row, 0)).optional())
    }

    pub(super) fn intents(&mut self) -> Result<Vec<Intent>> {
        let intents: Vec<Intent> = self.db.with(|db| {
            db.prepare("SELECT intent FROM intents")?.query_map([], |row| decode(row, 0))?.collect()
        })?;
        self.has_intents = !intents.is_empty();
        Ok(intents)
    }

    /// Changes a base in memory, until the next [`save`](Self::save).
    pub(super) fn set(&mut self, path: &FilePath, base: Option<Base>) {
        if self.files.get(path) != base.as_ref() {
            self.unsaved.insert(path.clone());
            match base {
                Some(base) => self.files.insert(path.clone(), base),
                None => self.files.remove(path),
            };
        }
    }

    /// Makes the changed bases durable, and `intents` the only steps under way, as one write.
    pub(super) fn save(&mut self, intents: &[Intent]) -> Result<()> {
        if self.unsaved.is_empty() && intents.is_empty() && !self.has_intents {
            return Ok(());
        }
        self.db.with(|db| {
            let transaction = db.unchecked_transaction()?;
            for path in &self.unsaved {
                match self.files.get(path) {
                    Some(base) => db.execute(
                        "INSERT OR REPLACE INTO bases VALUES (?, ?)",
                        (path.as_str(), encode(base)?),
                    ),
                    None => db.execute("DELETE FROM bases WHERE path = ?", [path.as_str()]),
                }?;
            }
            db.execute("DELETE FROM intents", [])?;
            for intent in intents {
                db.execute("INSERT INTO intents VALUES (?)", [encode(intent)?])?;
            }
            transaction.commit()
        })?;
        self.unsaved.clear();
        self.has_intents = !intents.is_empty();
        Ok(())
    }
}

#[derive(Debug)]
struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    fn open(path: &Path, patience: Duration) -> Result<Self> {
        let connection = Connection::open(path).map_err(|error| failure(path, &error))?;
        let db = Self { connection, path: path.to_owned() };
        // Only a look at one base runs without the link's lock, and need not wait for its holder.
        db.with(|db| db.busy_timeout(patience))?;
        // EXTRA also syncs the removal of the journal, which is what commits a transaction.
        let schema = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;
            CREATE TABLE IF NOT EXISTS bases (path TEXT PRIMARY KEY, base TEXT NOT NULL) WITHOUT ROWID;
            CREATE TABLE IF NOT EXISTS intents (intent TEXT NOT NULL);";
        db.with(|db| db.execute_batch(schema)).map(|()| db)
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| failure(&self.path, &error))
    }
}

fn failure(path: &Path, error: &rusqlite::Error) -> Error {
    if crate::index::is_out_of_room(error) {
        return Error::NoSpace;
    }
    Error::Link(format!(
        "Cannot use {}: {error}. If it is damaged, unlink the folder and link it again",
        path.display()
    ))
}

fn encode(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(unconvertible)
}

fn decode<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(unconvertible)
}

fn parse<T: DeserializeOwned>(value: serde_json::Value) -> rusqlite::Result<T> {
    serde_json::from_value(value).map_err(unconvertible)
}

fn unconvertible(error: serde_json::Error) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(error.into())
}
