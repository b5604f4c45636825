//! PostgreSQL: a pool, patience while the server restarts, and migrations. No message from here
//! holds the password.

mod address;
mod attempt;
mod connection;
mod locks;
mod session;
mod tables;
mod tls;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use attempt::AttemptError;
use deadpool_postgres::Manager;
pub use deadpool_postgres::{Client, ClientWrapper};
pub use locks::LockSession;
pub use tables::Tables;
use tokio::time::{Instant, sleep};

use self::address::Address;
use crate::{DatabaseError, Schema};

const POOL_SIZE: usize = 8;
/// How long a server that has answered before may stay away.
const PATIENCE: Duration = Duration::from_secs(60);
/// A server that has never answered is more likely misnamed than restarting.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// The pause between two attempts.
pub const RETRY_EVERY: Duration = Duration::from_millis(100);

/// Connections that are made when first used. Clones share them.
#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    /// Its schema, if that is not the URL's.
    part: Option<Arc<str>>,
}

struct Shared {
    address: Address,
    clients: deadpool_postgres::Pool,
    has_answered: AtomicBool,
    /// Whether a connection may have been left in another schema than the URL's.
    has_parts: AtomicBool,
    /// One for all parts, since there may be more of those than the server has connections.
    locks_of_parts: locks::Slot,
}

impl Pool {
    /// A pool for a `postgres://` URL. An error says what is wrong without quoting the URL.
    pub fn new(url: &str) -> Result<Self, String> {
        let address = Address::parse(url)?;
        let manager = Manager::new(address.config.clone(), tls::connector(&address.trust)?);
        let clients = deadpool_postgres::Pool::builder(manager)
            .max_size(POOL_SIZE)
            .post_create(session::set_up(&address))
            .build()
            .map_err(|error| error.to_string())?;
        let (has_answered, has_parts, locks_of_parts) = Default::default();
        let shared = Shared { address, clients, has_answered, has_parts, locks_of_parts };
        Ok(Self { shared: Arc::new(shared), part: None })
    }

    /// The same connections, for a schema of its own. `id` is lower-case letters and digits.
    pub(crate) fn part(&self, id: &str) -> Self {
        self.shared.has_parts.store(true, Ordering::SeqCst);
        // A name has at most 63 bytes.
        let (whole, room) = (&self.shared.address.schema, 62usize.saturating_sub(id.len()));
        Self { shared: self.shared.clone(), part: Some(format!("{whole:.room$}_{id}").into()) }
    }

    pub(crate) async fn drop_schema(&self) -> Result<(), DatabaseError> {
        let sql = &format!("DROP SCHEMA IF EXISTS \"{}\" CASCADE", self.schema());
        self.retry(|client| async move { Ok(client.batch_execute(sql).await?) }).await
    }

    fn schema(&self) -> &str {
        self.part.as_deref().unwrap_or(&self.shared.address.schema)
    }

    /// Makes `client` find this pool's tables, and no others.
    async fn enter(&self, client: &ClientWrapper) -> Result<(), AttemptError> {
        if self.shared.has_parts.load(Ordering::SeqCst) {
            client.batch_execute(&format!("SET search_path = '{}'", self.schema())).await?;
        }
        Ok(())
    }

    /// The password, in each form in which it might turn up.
    pub fn secrets(&self) -> &[String] {
        &self.shared.address.secrets
    }

    /// One store's tables, for what only PostgreSQL can do.
    pub fn tables(&self, schema: &'static Schema) -> Tables {
        Tables::new(self.clone(), schema)
    }

    async fn retry<T, F>(&self, attempt: impl Fn(Client) -> F) -> Result<T, DatabaseError>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        let Shared { clients, has_answered, .. } = &*self.shared;
        let mut failing_since = None;
        loop {
            let error = match clients.get().await {
                Ok(client) => {
                    has_answered.store(true, Ordering::Relaxed);
                    let attempt = async {
                        self.enter(&client).await?;
                        attempt(client).await
                    };
                    match attempt.await {
                        Ok(value) => return Ok(value),
                        Err(error) => error,
                    }
                }
                Err(error) => error.into(),
            };
            let patience =
                if has_answered.load(Ordering::Relaxed) { PATIENCE } else { FIRST_PATIENCE };
            if !error.is_transient
                || failing_since.get_or_insert_with(Instant::now).elapsed() > patience
            {
                return Err(DatabaseError::Failed(format!("{self}: {}", error.cause)));
            }
            tracing::debug!(cause = error.cause, "waiting for {self}");
            sleep(RETRY_EVERY).await;
        }
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}", self.shared.address.place)
    }
}
