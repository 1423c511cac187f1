//! The records of invitations to hosted stashes, and of the machines that have taken them up.

use std::collections::HashSet;

use super::{Records, Row, now, sql};
use crate::error::Result;
use crate::secret;

/// A machine's right to one hosted stash.
#[derive(Clone)]
pub(crate) struct ReplicaRecord {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) stash: String,
    pub(crate) read_only: bool,
    pub(crate) created: u64,
    pub(crate) last_seen: u64,
}

fn replica(row: &mut Row) -> Result<ReplicaRecord> {
    Ok(ReplicaRecord {
        id: row.text()?,
        name: row.text()?,
        stash: row.text()?,
        read_only: row.number()? != 0,
        created: row.number()?,
        last_seen: row.number()?,
    })
}

impl Records {
    pub(crate) async fn add_share(
        &self,
        code_hash: &str,
        stash: &str,
        read_only: bool,
        expires: u64,
    ) -> Result<()> {
        let values = [code_hash.into(), stash.into(), u64::from(read_only).into(), expires.into()];
        self.execute([
            sql("DELETE FROM shares WHERE expires <= $1", [now().into()]),
            sql("INSERT INTO shares VALUES ($1, $2, $3, $4)", values),
        ])
        .await
    }

    /// Uses up an invitation to `stash`, if there is one, for the token with the hash `credential`.
    pub(crate) async fn redeem(
        &self,
        code_hash: &str,
        stash: &str,
        credential: &str,
        name: &str,
    ) -> Result<()> {
        // Of two who come at once, the second fails on the unique code and inserts nothing.
        let insert = "INSERT INTO replicas
            SELECT $1, $2, stash, read_only, $3, code_hash, CAST($4 AS BIGINT), CAST($4 AS BIGINT)
            FROM shares WHERE code_hash = $5 AND stash = $6 AND expires > CAST($4 AS BIGINT)
            ON CONFLICT DO NOTHING";
        let id = (&secret::id()?).into();
        let values =
            [id, name.into(), credential.into(), now().into(), code_hash.into(), stash.into()];
        let spend = "DELETE FROM shares WHERE code_hash IN (SELECT code_hash FROM replicas)";
        self.execute([sql(insert, values), sql(spend, [])]).await
    }

    pub(crate) async fn replica(
        &self,
        stash: &str,
        credential: &str,
    ) -> Result<Option<ReplicaRecord>> {
        let query = "SELECT id, name, stash, read_only, created, last_seen FROM replicas
                     WHERE credential_hash = $1 AND stash = $2";
        Ok(self.select(sql(query, [credential.into(), stash.into()]), replica).await?.pop())
    }

    pub(crate) async fn replicas(&self) -> Result<Vec<ReplicaRecord>> {
        let query = "SELECT id, name, stash, read_only, created, last_seen FROM replicas
                     ORDER BY created, id";
        self.select(sql(query, []), replica).await
    }

    pub(crate) async fn replica_ids(&self) -> Result<HashSet<String>> {
        Ok(self.select(sql("SELECT id FROM replicas", []), Row::text).await?.into_iter().collect())
    }

    pub(crate) async fn has_replica(&self, id: &str) -> Result<bool> {
        let query = sql("SELECT id FROM replicas WHERE id = $1", [id.into()]);
        Ok(!self.select(query, Row::text).await?.is_empty())
    }

    pub(crate) async fn note_replica_seen(&self, id: &str) -> Result<()> {
        let update = "UPDATE replicas SET last_seen = $1 WHERE id = $2";
        self.execute([sql(update, [now().into(), id.into()])]).await
    }

    /// Ends all rights to a stash that a replica is about to delete, but that replica's own.
    pub(crate) async fn note_deletion(
        &self,
        ReplicaRecord { id, stash, .. }: &ReplicaRecord,
    ) -> Result<()> {
        self.execute([
            sql("DELETE FROM shares WHERE stash = $1", [stash.into()]),
            sql("DELETE FROM replicas WHERE stash = $1 AND id != $2", [stash.into(), id.into()]),
            sql("INSERT INTO deleted_stashes VALUES ($1) ON CONFLICT DO NOTHING", [stash.into()]),
        ])
        .await
    }

    pub(crate) async fn note_creation(&self, stash: &str) -> Result<()> {
        self.execute([sql("DELETE FROM deleted_stashes WHERE stash = $1", [stash.into()])]).await
    }

    /// Ends the right of whoever has deleted a stash, and not made it again.
    pub(crate) async fn remove_replicas_if_deleted(&self, stash: &str) -> Result<()> {
        let statements = [
            "DELETE FROM replicas WHERE stash = $1 AND stash IN (SELECT stash FROM deleted_stashes)",
            "DELETE FROM deleted_stashes WHERE stash = $1",
        ];
        self.execute(statements.map(|statement| sql(statement, [stash.into()]))).await
    }
}
