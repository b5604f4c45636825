//! A worker's end of the seam: any order for any run, within the worker's own config and bounds.

use std::sync::Arc;

use dashmap::DashMap;
use taskloom_agent::Stop;
use taskloom_journal::{JournalError, TapeError};
use tokio::sync::OnceCell;
use tracing::Instrument;

use crate::{
    Engine, Error, ErrorKind, RunOptions, WorkspaceId, Workspaces,
    config::TemporalConfig,
    remote::{DelegatedRun, Order, Reply, Ticket, halt},
    runner::conclusion::Ending,
};

/// Carries out orders. It keeps what it knows of a run until [`Self::sweep`] finds that unused.
pub struct Worker {
    engine: Engine,
    bounds: RunOptions,
    runs: DashMap<Ticket, Cached>,
    /// The engine and the bounds of each workspace that it has had a job of.
    workspaces: DashMap<WorkspaceId, (Engine, RunOptions)>,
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
    /// Nor would it here.
    #[error("the worker's --workdir does not hold this workspace; give it the service's folder")]
    UnknownWorkspace,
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
        Ok(Self { engine, bounds, runs: DashMap::new(), workspaces: DashMap::new() })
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
        let (engine, bounds) = self.scope_of(ticket)?;
        let cell = {
            let mut cached = self.runs.entry(ticket.clone()).or_default();
            cached.was_used = true;
            cached.run.clone()
        };
        let journal = &engine.runs.journal;
        let open = async || {
            let engine = engine.up_to_date()?;
            let equip = |settings, log, reuse| engine.equip(settings, log, reuse);
            let run = DelegatedRun::open(journal, &bounds, ticket, equip).await?;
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

    /// The engine and the bounds for a ticket's run. Workspaces are in the worker's own folder.
    fn scope_of(&self, ticket: &Ticket) -> Result<(Engine, RunOptions), OrderError> {
        let Some(id) = &ticket.workspace else {
            return Ok((self.engine.clone(), self.bounds.clone()));
        };
        let workspaces = Workspaces::new(&self.engine, &self.bounds.folder())?;
        // Asked each time, since using a deleted one's stores would make them anew.
        if !workspaces.has(id)? {
            self.workspaces.remove(id);
            return Err(OrderError::UnknownWorkspace);
        }
        let open = || {
            let (engine, folder, _) = workspaces.open(id);
            (engine, self.bounds.clone().workdir(folder))
        };
        Ok(self.workspaces.entry(id.clone()).or_insert_with(open).clone())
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
