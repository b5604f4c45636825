//! In PostgreSQL, a claim is an advisory lock and a fence. When the connection breaks, the lock is
//! taken again. Whoever took it meanwhile has raised the fence.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;
use taskloom_database::postgres::{
    AttemptError, Client, ClientWrapper, LockSession, RETRY_EVERY, Tables,
};
use taskloom_protocol::RunId;
use tokio::{sync::oneshot, time::timeout};

use super::{Claim, Fence, Result};
use crate::JournalError;

const FENCE: &str = "@claim";

type Connection = Arc<ClientWrapper>;

pub(crate) struct AdvisoryLocks {
    tables: Tables,
    /// The one connection that holds all of the locks.
    session: LockSession,
    /// A session may take its own lock twice, so rivals within this process are kept apart here.
    /// The epoch is absent while the lock is being asked for.
    held: Mutex<HashMap<RunId, Option<i64>>>,
}

/// A run's place in [`AdvisoryLocks::held`]. Dropping it tells the task that keeps the lock.
struct Held {
    claims: Arc<AdvisoryLocks>,
    run: RunId,
    _release: oneshot::Sender<()>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.claims.held.lock().remove(&self.run);
    }
}

impl AdvisoryLocks {
    pub(super) fn new(tables: Tables) -> Arc<Self> {
        Arc::new(Self { session: tables.lock_session(), tables, held: Mutex::default() })
    }

    /// The fence of this process's claim on `run`.
    pub(super) fn fence(&self, run: &RunId) -> Option<Fence> {
        Some(Fence::new(FENCE, (*self.held.lock().get(run)?)?))
    }

    pub(super) async fn is_taken(&self, run: &RunId) -> Result<bool> {
        let attempt = |client: Client| async move {
            client.batch_execute("SELECT FROM await_owners()").await?;
            let sql = "SELECT NOT pg_try_advisory_xact_lock_shared(claim_key($1))";
            Ok(client.query_one(sql, &[&run.as_str()]).await?.try_get(0)?)
        };
        Ok(self.tables.with_client(attempt).await?)
    }

    pub(super) async fn take(self: &Arc<Self>, run: &RunId) -> Result<Option<Claim>> {
        match self.held.lock().entry(run.clone()) {
            Entry::Occupied(_) => return Ok(None),
            vacant => vacant.or_default(),
        };
        let (release, released) = oneshot::channel();
        let held = Held { claims: self.clone(), run: run.clone(), _release: release };
        let claims = self.clone();
        let run = run.clone();
        // In a task of its own, so that a caller who stops waiting leaves no lock behind.
        let taking = tokio::spawn(async move {
            let (connection, epoch) =
                claims.tables.with_client(|client| claims.lock(client, &run)).await?;
            let Some(epoch) = epoch else { return Ok(None) };
            claims.held.lock().insert(run.clone(), Some(epoch));
            tokio::spawn(claims.keep(run, epoch, connection, released));
            Ok(Some(Claim::new(held)))
        });
        taking.await.map_err(JournalError::storage)?
    }

    async fn lock(
        &self,
        client: Client,
        run: &RunId,
    ) -> Result<(Connection, Option<i64>), AttemptError> {
        client.batch_execute("SELECT FROM await_owners()").await?;
        let connection = self.session.connection(client).await;
        let sql =
            "SELECT CASE WHEN pg_try_advisory_lock(claim_key($1)) THEN raise_fence($1, $2) END";
        let row = self.session.query(&connection, sql, &[&run.as_str(), &FENCE.as_bytes()]).await?;
        Ok((connection, row.map(|row| row.try_get(0)).transpose()?.flatten()))
    }

    /// None while the lock is another session's, and for good once the fence has been raised.
    async fn relock(
        &self,
        client: Client,
        run: &RunId,
        epoch: i64,
    ) -> Result<Option<Connection>, AttemptError> {
        let connection = self.session.connection(client).await;
        let sql = "SELECT pg_try_advisory_lock(claim_key($1)) FROM fences
                   WHERE run = $1 AND name = $2 AND epoch = $3";
        let row = self
            .session
            .query(&connection, sql, &[&run.as_str(), &FENCE.as_bytes(), &epoch])
            .await?;
        Ok(row.is_some_and(|row| row.get(0)).then_some(connection))
    }

    async fn keep(
        self: Arc<Self>,
        run: RunId,
        epoch: i64,
        mut connection: Connection,
        mut released: oneshot::Receiver<()>,
    ) {
        while timeout(RETRY_EVERY, &mut released).await.is_err() {
            if connection.is_closed()
                && let Ok(Some(new)) =
                    self.tables.with_client(|c| self.relock(c, &run, epoch)).await
            {
                connection = new;
            }
        }
        // If this fails, the session has ended and its locks with it.
        let sql = "SELECT pg_advisory_unlock(claim_key($1))";
        let _ = self.session.query(&connection, sql, &[&run.as_str()]).await;
    }
}
