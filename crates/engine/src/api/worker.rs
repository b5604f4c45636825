//! A worker's end of the seam: any order for any run, within the worker's own config and bounds.

use std::sync::Arc;

use dashmap::DashMap;
use taskloom_agent::Stop;
use taskloom_journal::{JournalError, TapeError};
use tokio::sync::OnceCell;
use tracing::Instrument;

use crate::{
    Engine, Error, ErrorKind, RunOptions,
    config::TemporalConfig,
    remote::{DelegatedRun, Order, Reply, Ticket, halt},
    runner::conclusion::Ending,
};

/// Carries out orders. It keeps what it knows of a run until [`Self::sweep`] finds that unused.
pub struct Worker {
    engine: Engine,
    bounds: RunOptions,
    runs: DashMap<Ticket, Cached>,
}

#[derive(Default)]
struct Cached {
    /// Holds none if the ticket was out of date.
    run: Arc<OnceCell<Option<DelegatedRun>>>,
    /// Whether a job has begun since the last sweep.
    was_used: bool,
}

/// Why an order has no reply. The words are fixed, so that a fleet may store them. The worker logs
/// the cause.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OrderError {
    /// The job should be tried again.
    #[error("the worker could not use the journal, or was fenced off; see its log")]
    Transient,
    /// Trying again would not help.
    #[error("the worker's store does not hold this run; give it the client's [store]")]
    UnknownRun,
}

impl From<Error> for OrderError {
    fn from(error: Error) -> Self {
        tracing::warn!("a job was given up: {error}");
        if error.kind() == ErrorKind::NotFound { Self::UnknownRun } else { Self::Transient }
    }
}

impl Worker {
    /// A worker that lets no run go beyond the folder, tools, waivers and limits of `bounds`.
    pub async fn new(engine: Engine, bounds: RunOptions) -> Result<Self, Error> {
        let bounds = bounds.checked()?;
        // What would fail every run is better found now.
        engine.toolbox(&engine.config.file.tools, &bounds.clone().memory(false), None)?;
        engine.runs.list(1).await?;
        Ok(Self { engine, bounds, runs: DashMap::new() })
    }

    /// Where the worker gets its jobs.
    pub fn config(&self) -> TemporalConfig {
        self.engine.config.file.temporal.clone().unwrap_or_default()
    }

    /// How many jobs it should be given at once.
    pub fn slots(&self) -> usize {
        self.bounds.concurrency.unwrap_or(self.engine.config.file.limits.concurrency.get())
    }

    /// Carries out an order, from wherever an earlier attempt stopped. Dropping the future stops it.
    pub async fn perform(&self, ticket: &Ticket, order: Order) -> Result<Reply, OrderError> {
        let cell = {
            let mut cached = self.runs.entry(ticket.clone()).or_default();
            cached.was_used = true;
            cached.run.clone()
        };
        let journal = &self.engine.runs.journal;
        let open = async || {
            let engine = self.engine.up_to_date()?;
            let equip = |settings, log, reuse| engine.equip(settings, log, reuse);
            let run = DelegatedRun::open(journal, &self.bounds, ticket, equip).await?;
            if run.is_some() {
                engine.refuse_if_told_of_denied(&ticket.run).await?;
            }
            Ok::<_, Error>(run)
        };
        let span = tracing::info_span!("job", taskloom.run.id = %ticket.run);
        let cause = match cell.get_or_try_init(open).await {
            Ok(None) => return Ok(Reply::Over),
            Ok(Some(run)) => match run.perform(order).instrument(span).await {
                Ok(reply) => return Ok(reply),
                Err(Stop::Tape(TapeError::Journal(error))) if is_transient(&error) => {
                    return Err(Error::from(error).into());
                }
                Err(stop) => stop.to_string(),
            },
            Err(error) if error.kind() == ErrorKind::Invalid => {
                format!("a worker refused the run: {error}")
            }
            Err(error) => return Err(error.into()),
        };
        halt(journal, &ticket.run, Ending::failed(cause)).await.map_err(Error::from)?;
        Ok(Reply::Over)
    }

    /// Forgets the runs that have had no job since the last sweep, and stops their tool servers.
    pub async fn sweep(&self) {
        let mut idle = Vec::new();
        self.runs.retain(|_, cached| {
            let is_needed =
                std::mem::take(&mut cached.was_used) || Arc::strong_count(&cached.run) > 1;
            idle.extend((!is_needed).then(|| cached.run.clone()));
            is_needed
        });
        for run in idle.iter().filter_map(|cell| cell.get()?.as_ref()) {
            run.shut_down().await;
        }
    }

    /// Stops every run's tool servers. No job may be under way.
    pub async fn shut_down(&self) {
        self.runs.iter_mut().for_each(|mut cached| cached.was_used = false);
        self.sweep().await;
    }
}

fn is_transient(error: &JournalError) -> bool {
    !matches!(error, JournalError::Damaged(_) | JournalError::Newer { .. })
}
