//! The SQLite driver, and the folder that its file is in.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rusqlite::ErrorCode::DatabaseBusy;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use tokio::sync::Mutex;

use super::{Row, Statement, Store, Value};
use crate::blocking;
use crate::error::{Error, Result};

/// Commits are synced, so that a power cut cannot bring back a revoked device. On macOS only
/// `fullfsync` makes them reach the disk itself.
const SET_UP: &str = "
    PRAGMA fullfsync = ON;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY);";

/// How long a write waits for another process's.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Sqlite(Arc<Mutex<Connection>>);

impl Sqlite {
    pub(super) fn path(folder: &Path) -> PathBuf {
        folder.join("hub.sqlite")
    }

    /// Takes the right to serve from `folder`, until the file is dropped.
    pub(super) fn claim(folder: &Path) -> Result<File> {
        let path = folder.join("lock");
        let lock = create(folder, &path)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(Error::AlreadyRunning(folder.to_owned())),
            Err(TryLockError::Error(cause)) => Err(Error::File { path, cause }),
        }
    }

    pub(super) fn open(folder: &Path) -> Result<Self> {
        let path = Self::path(folder);
        // Closing a second handle on the file would drop the locks of any connection in this process.
        if !path.exists() {
            create(folder, &path)?;
        }
        let connect = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(PATIENCE)?;
            // Of two processes that switch a new file to WAL together, one is refused without a wait.
            let deadline = Instant::now() + PATIENCE;
            while let Err(error) = connection.execute_batch(SET_UP) {
                if error.sqlite_error_code() != Some(DatabaseBusy) || Instant::now() > deadline {
                    return Err(error);
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(Self(Arc::new(Mutex::new(connection))))
        };
        connect().map_err(|error: rusqlite::Error| {
            Error::Database(format!("{}: {error}", path.display()))
        })
    }
}

/// Opens a file in the folder, first creating whatever is missing, closed to other users.
fn create(folder: &Path, path: &Path) -> Result<File> {
    let (mut folders, mut file) = (DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folders.recursive(true).create(folder).map_err(Error::at(folder))?;
    file.create(true).write(true).truncate(false).open(path).map_err(Error::at(path))
}

#[async_trait]
impl Store for Sqlite {
    async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let mut connection = self.0.clone().lock_owned().await;
        let rows = blocking::run(move || transact(&mut connection, &statements)).await;
        rows.map_err(|error| Error::Database(error.to_string()))
    }
}

fn transact(connection: &mut Connection, statements: &[Statement]) -> rusqlite::Result<Vec<Row>> {
    let transaction = connection.transaction()?;
    let mut rows = Vec::new();
    for Statement { sql, values } in statements {
        // To SQLite, `$2` is a name, which is numbered by where it first appears.
        let mut statement = transaction.prepare_cached(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let mut found = statement.query(params_from_iter(values))?;
        while let Some(row) = found.next()? {
            let value = |column| match row.get_ref(column)? {
                ValueRef::Integer(number) => Ok(Value::Number(number)),
                _ => row.get(column).map(Value::Text),
            };
            rows.push(Row((0..columns).map(value).collect::<Result<Vec<_>, _>>()?.into_iter()));
        }
    }
    transaction.commit()?;
    Ok(rows)
}

impl ToSql for Value {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Number(number) => number.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_are_flushed_to_the_disk_itself() {
        let folder = tempfile::TempDir::new().unwrap();
        let store = Sqlite::open(folder.path()).unwrap();
        let connection = store.0.try_lock().unwrap();
        let pragma = |name| connection.query_row(&format!("PRAGMA {name}"), [], |row| row.get(0));
        let found: [i64; 2] = ["synchronous", "fullfsync"].map(|name| pragma(name).unwrap());
        assert_eq!(found, [2, 1]);
    }
}
