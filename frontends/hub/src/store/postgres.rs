//! The PostgreSQL driver: one connection, which is made again whenever it is lost.
//!
//! Nothing outlives a transaction, neither a setting nor a prepared statement, so that a pooler
//! may stand in between.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Transaction};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use super::{Row, Statement, Store, Value};
use crate::blocking;
use crate::error::{Error, Result, with_causes};

/// The tables get a schema of their own, since some hosts publish `public` over HTTP. The lock is
/// there because `IF NOT EXISTS` can lose a race.
const SET_UP: &str = r#"
    SELECT pg_advisory_xact_lock(hashtext('stash_hub'));
    CREATE SCHEMA IF NOT EXISTS stash_hub;
    CREATE COLLATION IF NOT EXISTS stash_hub."binary" FROM "C";
    CREATE TABLE IF NOT EXISTS stash_hub.migrations (version BIGINT PRIMARY KEY);"#;

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    client: Client,
    _driver: AbortOnDropHandle<()>,
}

impl Postgres {
    pub(super) async fn open(url: &str) -> Result<Self> {
        let address = Address::parse(url)?;
        let config = address.config.clone();
        let tls = MakeRustlsConnect::new(blocking::run(move || address.tls()).await?);
        let mut store = Self { config, tls, connection: Mutex::default() };
        let connection = in_time(async {
            let connection = store.connect().await?;
            connection.client.batch_execute(SET_UP).await?;
            Ok(connection)
        });
        *store.connection.get_mut() = Some(connection.await?);
        Ok(store)
    }

    async fn connect(&self) -> Result<Connection, tokio_postgres::Error> {
        let (client, driver) = self.config.connect(self.tls.clone()).await?;
        // Its failure reaches whoever next uses the client.
        let driver = tokio::spawn(async { drop(driver.await) });
        Ok(Connection { client, _driver: AbortOnDropHandle::new(driver) })
    }
}

#[async_trait]
impl Store for Postgres {
    async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let mut kept = self.connection.lock().await;
        let rows = in_time(async {
            // A connection that died while idle fails here, before anything could be done twice.
            if let Some(connection) = kept.as_mut()
                && let Ok(transaction) = connection.client.transaction().await
            {
                return run(transaction, &statements).await;
            }
            let connection = kept.insert(self.connect().await?);
            run(connection.client.transaction().await?, &statements).await
        });
        let rows = rows.await;
        if rows.is_err() {
            *kept = None;
        }
        rows
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    let late = |_| Error::Database(format!("no answer in {} seconds", PATIENCE.as_secs()));
    timeout(PATIENCE, work).await.map_err(late)?.map_err(|error| {
        // The detail of a server's error can quote a row.
        let message = error.as_db_error().map(|error| error.message().to_owned());
        Error::Database(message.unwrap_or_else(|| with_causes(&error)))
    })
}

async fn run(
    transaction: Transaction<'_>,
    statements: &[Statement],
) -> Result<Vec<Row>, tokio_postgres::Error> {
    let enter = super::sql("SET LOCAL search_path = stash_hub", []);
    let mut queries = Vec::new();
    for Statement { sql, values } in [&enter].into_iter().chain(statements) {
        let (transaction, values) = (&transaction, values.iter().map(typed).collect::<Vec<_>>());
        queries.push(async move { transaction.query_typed(sql, &values).await });
    }
    // They are sent in order without waiting for each other, which matters with a distant server.
    let rows = try_join_all(queries).await?;
    transaction.commit().await?;
    rows.iter().flatten().map(read).collect()
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Number(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
    }
}

fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let values = row.columns().iter().enumerate().map(|(index, column)| {
        if *column.type_() == Type::INT8 {
            row.try_get(index).map(Value::Number)
        } else {
            row.try_get(index).map(Value::Text)
        }
    });
    Ok(Row(values.collect::<Result<Vec<_>, _>>()?.into_iter()))
}
