//! The connection that holds advisory locks, which last as long as it does.

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_postgres::{Row, types::ToSql};

use super::{AttemptError, Client, ClientWrapper, Pool};

pub(super) type Slot = Arc<Mutex<Option<Arc<ClientWrapper>>>>;

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// One connection outside the pool, which is replaced when it has closed.
pub struct LockSession {
    pool: Pool,
    /// Locked from entering a schema until the statement is done.
    slot: Slot,
}

impl LockSession {
    pub(super) fn new(pool: Pool) -> Self {
        let slot = pool.part.as_ref().map(|_| pool.shared.locks_of_parts.clone());
        Self { pool, slot: slot.unwrap_or_default() }
    }

    /// The connection, which `spare` leaves the pool to become if there is none.
    pub async fn connection(&self, spare: Client) -> Arc<ClientWrapper> {
        let mut slot = self.slot.lock().await;
        slot.take_if(|connection| connection.is_closed());
        slot.get_or_insert_with(|| Arc::new(Client::take(spare))).clone()
    }

    /// Runs a statement that gives at most one row, on a [connection](Self::connection) of this session.
    pub async fn query(
        &self,
        connection: &ClientWrapper,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Option<Row>, AttemptError> {
        let _turn = self.slot.lock().await;
        self.pool.enter(connection).await?;
        Ok(connection.query_opt(sql, parameters).await?)
    }
}
