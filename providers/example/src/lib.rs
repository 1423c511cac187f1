//! The `sqlite:PATH` provider, which keeps a whole remote in one SQLite file.
//!
//! It is the worked example of `docs/contributors/writing-a-provider.md`, and uses only the
//! engine's public API.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior, params};
use stash_engine::provider::{
    About, Batch, Context, Listing, Objects, Provider, Remote, RemoteError, RemoteResult, Revision,
    Setting, Store, absolute_path, async_trait,
};

stash_engine::register!(SqliteProvider);

/// The provider of `sqlite:PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SqliteProvider;

#[async_trait]
impl Provider for SqliteProvider {
    fn about(&self) -> About {
        About::new("sqlite", "One SQLite file on this machine", "sqlite:PATH")
            .question("File")
            .setting(Setting::new("timeout_secs", "Seconds to wait for another writer"))
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let seconds: Option<u16> = context.setting("timeout_secs").unwrap_or("30").parse().ok();
        let seconds = seconds.ok_or_else(|| {
            RemoteError::rejected("sqlite.timeout_secs must be a whole number up to 65535")
        })?;
        let timeout = Duration::from_secs(seconds.into());
        Ok(Remote::store(Database { path: location.into(), timeout }))
    }

    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        absolute_path(answer, env::home_dir())
    }
}

const SCHEMA: &str = "
    CREATE TABLE stash_head (revision TEXT);
    CREATE TABLE stash_objects (name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, bytes BLOB NOT NULL);
    INSERT INTO stash_head VALUES (NULL);";

/// Random, so that a file that is made again repeats no revision of the old one.
const ADVANCE: &str = "UPDATE stash_head SET revision = hex(randomblob(16)) RETURNING revision";

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone)]
struct Database {
    path: PathBuf,
    timeout: Duration,
}

impl Database {
    /// Runs `work` off the async threads, and classifies its failure.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> RemoteResult<T> {
        let database = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&database)).await;
        done.unwrap_or_else(|error| Err(error.into())).map_err(|error| match error.downcast() {
            Ok(classified) => *classified,
            Err(other) => classify(&self.path, &*other),
        })
    }

    fn connect(&self) -> Outcome<Connection> {
        // Without the flag that creates it, so a publish cannot bring a deleted remote back.
        let connection =
            Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(self.timeout)?;
        Ok(connection)
    }

    /// Runs `work` in one transaction, provided that the remote is still at `revision`.
    async fn at<T: Send + 'static>(
        &self,
        revision: Option<&Revision>,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> RemoteResult<T> {
        let revision = revision.cloned();
        self.run(move |database| {
            let mut connection = database.connect()?;
            let transaction = connection.transaction_with_behavior(behavior)?;
            if head(&transaction)? != revision {
                return Err(RemoteError::lost_race().into());
            }
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }
}

fn head(connection: &Connection) -> rusqlite::Result<Option<Revision>> {
    connection.query_row("SELECT revision FROM stash_head", [], |row| row.get(0))
}

fn classify(path: &Path, error: &(dyn std::error::Error + 'static)) -> RemoteError {
    let message = format!("Cannot use sqlite:{}: {error}", path.display());
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DatabaseBusy | ErrorCode::SystemIoFailure) => RemoteError::network(message),
        Some(ErrorCode::CannotOpen) if !path.exists() => RemoteError::not_found(message),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => RemoteError::auth(message),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => RemoteError::corrupt(message),
        _ => RemoteError::rejected(message),
    }
}

#[async_trait]
impl Store for Database {
    async fn exists(&self) -> RemoteResult<bool> {
        // A kill during `create` leaves an empty file.
        self.run(|database| match fs::metadata(&database.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            found => Ok(found?.len() > 0),
        })
        .await
    }

    async fn create(&self) -> RemoteResult<()> {
        self.run(|database| {
            let mut options = fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.create(true).append(true).open(&database.path)?;
            Ok(database.connect()?.execute_batch(&format!("BEGIN; {SCHEMA} COMMIT;"))?)
        })
        .await
    }

    async fn delete(&self) -> RemoteResult<()> {
        // This fails on a file that is anything but a remote.
        self.head(None).await?;
        self.run(|database| Ok(fs::remove_file(&database.path)?)).await
    }

    async fn head(&self, _last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        self.run(|database| Ok(head(&database.connect()?)?)).await
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.at(Some(at), TransactionBehavior::Deferred, |db| {
            let mut select = db.prepare("SELECT name, fingerprint FROM stash_objects")?;
            select.query_map([], |row| row.try_into())?.collect()
        })
        .await
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        // The engine asks again for the rest.
        let names: Vec<_> = wanted.keys().take(256).cloned().collect();
        self.at(Some(at), TransactionBehavior::Deferred, |db| {
            let mut select = db.prepare("SELECT name, bytes FROM stash_objects WHERE name = ?")?;
            names.into_iter().map(|name| select.query_row([name], |row| row.try_into())).collect()
        })
        .await
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        let batch = batch.clone();
        // Taking the write lock first makes comparing the base and writing one step.
        self.at(base, TransactionBehavior::Immediate, move |db| {
            for name in &batch.remove {
                db.execute("DELETE FROM stash_objects WHERE name = ?", [name])?;
            }
            for object in &batch.put {
                let values = params![object.name(), object.fingerprint(), object.bytes()];
                db.execute("REPLACE INTO stash_objects VALUES (?, ?, ?)", values)?;
            }
            db.query_row(ADVANCE, [], |row| row.get(0))
        })
        .await
    }
}
