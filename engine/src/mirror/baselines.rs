//! The durable memory of a link: each file's base, and the steps that are under way.
//!
//! It is not part of the index, because nothing could rebuild it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::scan::FileState;
use crate::disk::{Sql, is_out_of_room, json_at, name_at};
use crate::folder::Scope;
use crate::model::{Error, FilePath, Mode, Result, Version, to_json};

/// The most versions in a base's history. Past that, the earliest changes count as one.
const MAX_HISTORY: usize = 32;

/// What a file on disk held when it last agreed with a version in the stash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Baseline {
    pub(super) version: Version,
    #[serde(rename = "sight")]
    pub(super) state: FileState,
    /// The versions that the file has had on disk since the last save here, the oldest first. An
    /// editor may still hold any of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<Version>,
    #[serde(default, skip_serializing_if = "Modes::are_usual")]
    pub(super) modes: Modes,
}

/// A file's mode on each side, when the two were last compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Modes {
    pub(super) disk: Mode,
    pub(super) stash: Mode,
    /// It would be open here but for the stash's mode. Such files must not make privacy look usual,
    /// or another machine could have a held file let in.
    pub(super) is_closed_from_elsewhere: bool,
}

impl Modes {
    fn are_usual(&self) -> bool {
        *self == Self::default()
    }
}

impl Baseline {
    pub(super) fn new(version: Version, state: FileState) -> Self {
        Self { version, state, history: Vec::new(), modes: Modes::default() }
    }

    /// The base once a version from the stash is on disk.
    pub(super) fn followed_by(&self, version: Version, state: FileState) -> Self {
        let mut history = self.history.clone();
        history.extend(history.is_empty().then(|| self.version.clone()));
        history.push(version.clone());
        if history.len() > MAX_HISTORY {
            history.remove(1);
        }
        Self { version, state, history, modes: self.modes }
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
pub(super) enum PendingStep {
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
    #[serde(rename = "sight")]
    pub(super) state: FileState,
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
    pub(super) old: Option<Baseline>,
    /// The base to be, and the identity of the temporary file that holds its content.
    pub(super) new: Option<(Baseline, u64)>,
    /// The time that the file is to show.
    #[serde(default)]
    pub(super) modified: Option<SystemTime>,
}

#[derive(Debug)]
pub(super) struct Baselines {
    /// Those that have been loaded.
    pub(super) files: BTreeMap<FilePath, Baseline>,
    unsaved: BTreeSet<FilePath>,
    has_pending: bool,
    db: Connection,
    file: PathBuf,
}

impl Baselines {
    /// Opens them, and loads none.
    pub(super) fn open(file: &Path) -> Result<Self> {
        Self::connect(file, Duration::from_secs(2))
    }

    pub(super) fn read_all(file: &Path) -> Result<BTreeMap<FilePath, Baseline>> {
        let mut bases = Self::open(file)?;
        bases.load(&Scope::whole()).map(|()| bases.files)
    }

    /// Loads those in a scope, in place of any others. None may be unsaved.
    pub(super) fn load(&mut self, scope: &Scope) -> Result<()> {
        let sql = "SELECT path, base FROM bases WHERE path >= ? AND path < ?";
        let ranges = scope.paths().into_iter().flat_map(|path| FilePath::ranges_within(&path));
        let parts =
            ranges.map(|it| self.all(sql, it, |row| Ok((name_at(row, 0)?, json_at(row, 1)?))));
        self.files = parts.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten().collect();
        Ok(())
    }

    /// How many are saved, or `most` if there are more.
    pub(super) fn count(&self, most: usize) -> Result<usize> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM bases LIMIT ?)";
        let count: Option<u32> = self.one(sql, [most as i64], |row| row.get(0))?;
        Ok(count.unwrap_or_default() as usize)
    }

    /// One file's base. It runs without the link's lock, and does not wait for the holder of that.
    pub(super) fn peek(file: &Path, path: &FilePath) -> Result<Option<Baseline>> {
        let sql = "SELECT base FROM bases WHERE path = ?";
        Self::connect(file, Duration::ZERO)?.one(sql, [path.as_str()], |row| json_at(row, 0))
    }

    fn connect(file: &Path, patience: Duration) -> Result<Self> {
        // EXTRA also syncs the removal of the journal, which is what commits a transaction.
        const SCHEMA: &str = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;
            CREATE TABLE IF NOT EXISTS bases (path TEXT PRIMARY KEY, base TEXT NOT NULL) WITHOUT ROWID;
            CREATE TABLE IF NOT EXISTS intents (intent TEXT NOT NULL);";
        let db = Connection::open(file).map_err(|error| unusable(file, &error))?;
        let (files, unsaved) = Default::default();
        let bases = Self { files, unsaved, has_pending: false, db, file: file.to_owned() };
        bases.with(|db| db.busy_timeout(patience).and_then(|()| db.execute_batch(SCHEMA)))?;
        Ok(bases)
    }

    pub(super) fn pending(&mut self) -> Result<Vec<PendingStep>> {
        let steps: Vec<_> = self.all("SELECT intent FROM intents", [], |row| json_at(row, 0))?;
        self.has_pending = !steps.is_empty();
        Ok(steps)
    }

    /// Changes a base in memory, until the next [`save`](Self::save).
    pub(super) fn set(&mut self, path: &FilePath, base: Option<Baseline>) {
        if self.files.get(path) != base.as_ref() {
            self.unsaved.insert(path.clone());
            match base {
                Some(base) => self.files.insert(path.clone(), base),
                None => self.files.remove(path),
            };
        }
    }

    /// Moves a base on to what has been saved. Its modes stay.
    pub(super) fn advance(&mut self, path: &FilePath, base: Baseline) {
        let modes = self.files.get(path).map_or(base.modes, |old| old.modes);
        self.set(path, Some(Baseline { modes, ..base }));
    }

    /// Makes the changed bases durable, and `steps` the only ones under way, as one write.
    pub(super) fn save(&mut self, steps: impl IntoIterator<Item = PendingStep>) -> Result<()> {
        let steps = Vec::from_iter(steps);
        if self.unsaved.is_empty() && steps.is_empty() && !self.has_pending {
            return Ok(());
        }
        let transaction = self.db.unchecked_transaction().map_err(|error| self.explain(error))?;
        for path in &self.unsaved {
            self.run("DELETE FROM bases WHERE path = ?", [path.as_str()])?;
            if let Some(base) = self.files.get(path) {
                self.run("INSERT INTO bases VALUES (?, ?)", (path.as_str(), to_json(base)?))?;
            }
        }
        self.run("DELETE FROM intents", [])?;
        let insert = |step| self.run("INSERT INTO intents VALUES (?)", [to_json(step)?]);
        steps.iter().try_for_each(insert)?;
        transaction.commit().map_err(|error| self.explain(error))?;
        self.unsaved.clear();
        self.has_pending = !steps.is_empty();
        Ok(())
    }
}

impl Sql for Baselines {
    fn connection(&self) -> &Connection {
        &self.db
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        unusable(&self.file, &error)
    }
}

fn unusable(file: &Path, error: &rusqlite::Error) -> Error {
    let advice = "If it is damaged, unlink the folder and link it again";
    let message = format!("Cannot use {}: {error}. {advice}", file.display());
    if is_out_of_room(error) { Error::NoSpace } else { Error::Link(message) }
}
