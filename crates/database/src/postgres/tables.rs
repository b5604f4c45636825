//! One store's tables in PostgreSQL. The table `formats` holds the format of each store.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{AttemptError, Client, LockSession, Pool, connection::Connection};
use crate::{Access, DatabaseError, Fallible, Schema, Sql, values};

/// One store's tables. They are migrated when first used.
#[derive(Clone)]
pub struct Tables {
    pool: Pool,
    schema: &'static Schema,
    migrated: Arc<OnceCell<()>>,
}

impl Tables {
    pub(super) fn new(pool: Pool, schema: &'static Schema) -> Self {
        Self { pool, schema, migrated: Arc::default() }
    }

    /// Makes attempts until one succeeds, or the server has been away too long. One that failed
    /// may have been committed all the same, so `attempt` must be safe to repeat.
    pub async fn with_client<T, F>(&self, attempt: impl Fn(Client) -> F) -> Result<T, DatabaseError>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        self.migrated.get_or_try_init(|| self.migrate()).await?;
        self.pool.retry(attempt).await
    }

    /// Where to hold advisory locks on these tables.
    pub fn lock_session(&self) -> LockSession {
        LockSession::new(self.pool.clone())
    }

    pub(crate) async fn connected<T: Send + 'static>(
        &self,
        work: impl Fn(&dyn Sql) -> Fallible<T> + Send + Sync + 'static,
    ) -> Result<T, DatabaseError> {
        let work = Arc::new(work);
        self.with_client(|client| Connection::attempt(client, work.clone())).await
    }

    pub(crate) async fn transaction<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&dyn Sql) -> Fallible<T> + Send + Sync + 'static,
    ) -> Result<T, DatabaseError> {
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            // A plan that was made for a small table would scan it for each row of a large import.
            Access::Write | Access::SyncedWrite => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off"
            }
        };
        self.connected(move |db| in_transaction(db, begin, &work)).await
    }

    async fn migrate(&self) -> Result<(), DatabaseError> {
        let schema = self.schema;
        let namespace = self.pool.schema().to_owned();
        let work = Arc::new(move |db: &dyn Sql| {
            let begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
            in_transaction(db, begin, |db| migrate(db, &namespace, schema))
        });
        let found = self.pool.retry(|client| Connection::attempt(client, work.clone())).await?;
        schema.refuse_newer(format!("the {} in {}", schema.name, self.pool), found)
    }
}

fn in_transaction<T>(
    db: &dyn Sql,
    begin: &str,
    work: impl Fn(&dyn Sql) -> Fallible<T>,
) -> Fallible<T> {
    db.script(begin)?;
    let outcome = work(db);
    db.script(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" })?;
    outcome
}

/// Gives the format that it found in the PostgreSQL schema `namespace`. Nothing is written unless
/// that is an older one.
fn migrate(db: &dyn Sql, namespace: &str, schema: &Schema) -> Fallible<u32> {
    db.execute("SELECT pg_advisory_xact_lock(hashtext(?), 0)", values![namespace])?;
    // `IF NOT EXISTS` would need the right to create, even where there is nothing to do.
    let finds = |sql| db.execute(sql, values![namespace]).map(|rows| rows > 0);
    if !finds("SELECT FROM pg_namespace WHERE nspname = ?")? {
        db.script(&format!("CREATE SCHEMA \"{namespace}\""))?;
    }
    if !finds("SELECT FROM pg_tables WHERE schemaname = ? AND tablename = 'formats'")? {
        db.script("CREATE TABLE formats (part text PRIMARY KEY, version integer NOT NULL)")?;
    }
    let sql = "SELECT version::bigint FROM formats WHERE part = ?";
    let found = db.query_one(sql, values![schema.name], |row| row.number(0))?.unwrap_or(0);
    if found < schema.format() {
        schema.migrate(db, found)?;
        let sql = "INSERT INTO formats VALUES (?, ?::bigint)
                   ON CONFLICT (part) DO UPDATE SET version = excluded.version";
        db.execute(sql, values![schema.name, schema.format()])?;
    }
    Ok(found)
}
