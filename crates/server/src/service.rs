//! The HTTP service's life: resume its unfinished runs, serve, and interrupt its runs at the end.

use std::{io, num::NonZeroUsize, path::PathBuf, time::Duration};

use taskloom_engine::{Engine, Error, RunOptions, Workspaces};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    Webhook,
    api::{self, Served},
    supervisor::{Supervisor, Terms},
    workspaces::Customers,
};

/// How long open connections get to finish once the runs have stopped.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The HTTP service, before it listens.
#[must_use]
pub struct Service {
    engine: Engine,
    options: RunOptions,
    token: String,
    max_runs: NonZeroUsize,
    queue: usize,
    workspaces: Option<(PathBuf, u64)>,
    webhook: Option<Webhook>,
    recovers: bool,
}

impl Service {
    /// How many runs are at work at once, unless [`Self::max_runs`] says otherwise.
    pub const MAX_RUNS: NonZeroUsize = NonZeroUsize::new(64).expect("it is not zero");
    /// How many more may wait, unless [`Self::queue`] says otherwise.
    pub const QUEUE: usize = 512;

    /// A service whose every run has `options`, for clients that show `token`.
    pub fn new(engine: Engine, options: RunOptions, token: impl Into<String>) -> Self {
        Self {
            engine,
            options,
            token: token.into(),
            max_runs: Self::MAX_RUNS,
            queue: Self::QUEUE,
            workspaces: None,
            webhook: None,
            recovers: true,
        }
    }

    /// Sets how many runs are at work at once.
    pub fn max_runs(self, max_runs: NonZeroUsize) -> Self {
        Self { max_runs, ..self }
    }

    /// Sets how many more runs may wait their turn before a new one is refused.
    pub fn queue(self, queue: usize) -> Self {
        Self { queue, ..self }
    }

    /// Serves customers, each in a workspace of their own under `folder`, whose files may hold
    /// `max_mb` megabytes. The service's token then only manages those.
    pub fn workspaces(self, folder: impl Into<PathBuf>, max_mb: u64) -> Self {
        Self { workspaces: Some((folder.into(), max_mb)), ..self }
    }

    /// Tells `webhook` when a run ends or pauses.
    pub fn webhook(self, webhook: Webhook) -> Self {
        Self { webhook: Some(webhook), ..self }
    }

    /// Sets whether it takes up what an earlier service left unfinished in its folder. Default: yes.
    pub fn recovers(self, recovers: bool) -> Self {
        Self { recovers, ..self }
    }

    /// Takes up what an earlier service left unfinished.
    pub async fn start(self) -> Result<StartedService, Error> {
        let engine = self.engine.max_runs(self.max_runs);
        let capacity = self.max_runs.get().saturating_add(self.queue);
        let terms =
            Terms { options: self.options, capacity, webhook: self.webhook.map(Into::into) };
        let served = match self.workspaces {
            None => {
                let supervisor = Supervisor::new(engine, terms, None);
                if self.recovers {
                    supervisor.recover().await?;
                }
                Served::Folder(supervisor)
            }
            Some((folder, max_mb)) => {
                let all = Workspaces::new(&engine, &folder)?;
                all.check(terms.options.clone())?;
                let max_bytes = max_mb.saturating_mul(1_000_000);
                Served::Workspaces(Customers::recover(all, terms, max_bytes).await?)
            }
        };
        Ok(StartedService { served, token: self.token })
    }
}

/// The HTTP service with its runs under way, before it answers requests.
#[must_use]
pub struct StartedService {
    served: Served,
    token: String,
}

impl StartedService {
    /// Serves until `shutdown`, then interrupts its runs. The next service goes on with them.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let closing = CancellationToken::new();
        let server = axum::serve(listener, api::router(self.served.clone(), &self.token));
        let server = server.with_graceful_shutdown(closing.clone().cancelled_owned());
        let server = tokio::spawn(server.into_future());
        shutdown.await;
        closing.cancel();
        match self.served {
            Served::Folder(supervisor) => supervisor.stop().await,
            Served::Workspaces(customers) => customers.stop().await,
        }
        match tokio::time::timeout(DRAIN_TIMEOUT, server).await {
            Ok(served) => served?,
            Err(_still_draining) => Ok(()),
        }
    }
}
