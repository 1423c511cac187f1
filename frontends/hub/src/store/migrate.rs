//! Bringing a database's schema up to date.

use super::{Store, sql};
use crate::error::{Error, Result};

/// A script's version is its place here, from 1. One that has been released is never edited, and
/// none may have a `;` except between statements.
pub(super) const SCRIPTS: &[&str] =
    &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

/// Runs each script that the database lacks, in a transaction of its own.
pub(super) async fn migrate(store: &dyn Store, scripts: &[&'static str]) -> Result<()> {
    let (found, known) = (version(store).await?, scripts.len() as u64);
    if found > known {
        return Err(Error::NewerSchema { found, known });
    }
    for (number, script) in (1u64..).zip(scripts).skip(found as usize) {
        // Of two processes that start together, the second waits on this row and then fails.
        let mut statements = vec![sql("INSERT INTO migrations VALUES ($1)", [number.into()])];
        let steps = script.split(';').filter(|step| !step.trim().is_empty());
        statements.extend(steps.map(|step| sql(step, [])));
        if let Err(error) = store.transact(statements).await
            && version(store).await? < number
        {
            return Err(error);
        }
    }
    Ok(())
}

async fn version(store: &dyn Store) -> Result<u64> {
    let rows = store.transact(vec![sql("SELECT COALESCE(MAX(version), 0) FROM migrations", [])]);
    rows.await?.first_mut().map_or(Ok(0), super::Row::number)
}
