//! The HTTP service's life: resume its unfinished runs, serve, and interrupt its runs at the end.

use std::{io, num::NonZeroUsize, sync::Arc, time::Duration};

use taskloom_engine::{Engine, RunOptions};
use tokio::net::TcpListener;

use crate::{api, supervisor::Supervisor};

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
}

impl Service {
    /// How many runs are at work at once, unless [`Self::max_runs`] says otherwise.
    pub const MAX_RUNS: NonZeroUsize = NonZeroUsize::new(64).expect("it is not zero");
    /// How many more may wait, unless [`Self::queue`] says otherwise.
    pub const QUEUE: usize = 512;

    /// A service whose every run has `options`, for clients that show `token`.
    pub fn new(engine: Engine, options: RunOptions, token: impl Into<String>) -> Self {
        Self { engine, options, token: token.into(), max_runs: Self::MAX_RUNS, queue: Self::QUEUE }
    }

    /// Sets how many runs are at work at once.
    pub fn max_runs(self, max_runs: NonZeroUsize) -> Self {
        Self { max_runs, ..self }
    }

    /// Sets how many more runs may wait their turn before a new one is refused.
    pub fn queue(self, queue: usize) -> Self {
        Self { queue, ..self }
    }

    /// Serves until `shutdown`, then interrupts its runs. The next service goes on with them.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let capacity = self.max_runs.get().saturating_add(self.queue);
        let supervisor =
            Supervisor::new(self.engine.max_runs(self.max_runs), self.options, capacity);
        supervisor.recover().await.map_err(io::Error::other)?;

        let router = api::router(Arc::clone(&supervisor), &self.token);
        let server = axum::serve(listener, router).with_graceful_shutdown(supervisor.stopping());
        let server = tokio::spawn(server.into_future());
        shutdown.await;
        supervisor.stop().await;
        match tokio::time::timeout(DRAIN_TIMEOUT, server).await {
            Ok(served) => served?,
            Err(_still_draining) => Ok(()),
        }
    }
}
