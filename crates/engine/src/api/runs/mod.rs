//! Reading and steering stored runs, whichever process drives them.

pub(crate) mod aftermath;
mod answers;
pub(crate) mod changes;
pub(crate) mod deletion;
mod last;
mod memories;
mod review;
pub(crate) mod sources;
mod steps;

use std::{fmt, io::Write, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use taskloom_database::Database;
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::{
    Event, EventKind, Plan, Report, RunId, RunState, RunStatus, RunSummary, TaskState, TaskStatus,
    text::excerpt,
};
use tokio::time::{Instant, sleep};

pub(crate) use self::deletion::Traces;
use crate::{
    Error, ErrorKind,
    decisions::DecisionStore,
    jobs::lists::rows_of,
    remote::{Client, Fleets},
    runner::inbox::LiveRuns,
    settings::Settings,
};

/// How often a follower looks for new events.
const FOLLOW_EVERY: Duration = Duration::from_millis(100);
/// How long a cancellation waits for the run to stop, and how often it looks.
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);
const CANCEL_CHECK_EVERY: Duration = Duration::from_millis(20);

/// The runs in the journal. Nothing here needs a model.
#[derive(Clone)]
pub struct Runs {
    pub(crate) journal: Journal,
    pub(crate) decisions: DecisionStore,
    pub(crate) live: LiveRuns,
    pub(crate) fleets: Fleets,
    pub(crate) traces: Traces,
}

impl Runs {
    pub(crate) fn new(database: &Database, fleets: Fleets, traces: Traces) -> Self {
        let (journal, decisions) = (Journal::new(database), DecisionStore::new(database));
        Self { journal, decisions, live: Arc::default(), fleets, traces }
    }

    /// The newest runs, newest first.
    pub async fn list(&self, limit: u32) -> Result<Vec<RunSummary>, Error> {
        Ok(self.journal.runs(limit).await?)
    }

    /// Where a run stands now. It costs less than [`Self::report`].
    pub async fn status(&self, run: &RunId) -> Result<RunStatus, Error> {
        Ok(self.journal.status(run).await?)
    }

    /// The [label](crate::RunOptions::label) of whoever last started or resumed the run.
    pub async fn label(&self, run: &RunId) -> Result<Option<String>, Error> {
        Ok(self.journal.settings::<Settings>(run).await?.options.label)
    }

    /// Where a run and its tasks stand now.
    pub async fn report(&self, run: &RunId) -> Result<Report, Error> {
        Ok(self.state(run).await?.report())
    }

    /// A run's stored events after the position `after`, each with its own position. The stream
    /// follows a run that is under way until it stops, and never slows it.
    pub fn events(
        &self,
        run: &RunId,
        after: u64,
    ) -> impl Stream<Item = Result<(u64, Event), Error>> + Send + use<> {
        let pages = stream::try_unfold(
            (self.journal.clone(), run.clone(), after),
            |(journal, run, after)| async move {
                loop {
                    // Asked first, so that no event can slip in between the two answers.
                    let is_running = journal.status(&run).await? == RunStatus::Running;
                    let page = journal.events(&run, after).await?;
                    match page.last() {
                        Some(&(last, _)) => {
                            return Ok(Some((stream::iter(page).map(Ok), (journal, run, last))));
                        }
                        None if is_running => sleep(FOLLOW_EVERY).await,
                        None => return Ok::<_, Error>(None),
                    }
                }
            },
        );
        pages.try_flatten()
    }

    /// The position of the run's latest stored event, which is `known` or later.
    #[doc(hidden)]
    pub async fn latest_position(&self, run: &RunId, mut known: u64) -> Result<u64, Error> {
        while let Some(&(last, _)) = self.journal.events(run, known).await?.last() {
            known = last;
        }
        Ok(known)
    }

    /// A task's output as rows, if it is a list. For a `for_each` task there is an object for each
    /// item, with its input in `_item` and, if it failed, the reason in `_error`.
    pub async fn rows(&self, run: &RunId, task: &str) -> Result<Vec<Value>, Error> {
        let (state, _) = self.journal.state(run).await?;
        let found = task_in(&state, task)?;
        let rows = rows_of(&state, found).ok_or_else(|| match found.status {
            TaskStatus::Completed => {
                Error::invalid(format!("the output of task `{task}` is not a list"))
            }
            status => Error::invalid(format!("task `{task}` is {status}, and has no rows")),
        })?;
        let as_object =
            |row: Value| if row.is_object() { row } else { serde_json::json!({"_item": row}) };
        Ok(rows.into_iter().map(as_object).collect())
    }

    /// The run's plan as it stands, after any replan or change.
    pub async fn plan(&self, run: &RunId) -> Result<Plan, Error> {
        let (state, _) = self.journal.state(run).await?;
        let plan = super::launch::rerun::plan_of(&state, &self.journal.settings(run).await?);
        plan.ok_or_else(|| Error::invalid(format!("run {run} has no plan")))
    }

    /// Cancels a run that is under way, paused or interrupted, and waits a few seconds at most for
    /// it to stop. It is a conflict if the run came to its own end first.
    pub async fn cancel(&self, run: &RunId) -> Result<(), Error> {
        let mut status = self.status(run).await?;
        if matches!(status, RunStatus::Running | RunStatus::Paused)
            && self.workers().cancel(run).await?
        {
            return Ok(());
        }
        if status == RunStatus::Running {
            self.signal(run, Event::new(None, EventKind::CancelRequested)).await?;
            // Its driver may pause or die before it sees the request.
            let deadline = Instant::now() + CANCEL_PATIENCE;
            while status == RunStatus::Running && Instant::now() < deadline {
                sleep(CANCEL_CHECK_EVERY).await;
                status = self.status(run).await?;
            }
        }
        match status {
            RunStatus::Cancelled | RunStatus::Running => return Ok(()),
            RunStatus::Paused | RunStatus::Interrupted => {}
            ended => {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("run {run} has already ended as {ended}"),
                ));
            }
        }
        let _claim = self.journal.claim(run).await?;
        let log = self.journal.log(self.journal.state(run).await?.0, None);
        // As a resume would, so that the time since its process died does not count as the run's.
        log.emit(None, EventKind::RunResumed);
        log.emit(None, EventKind::RunFinished { status: RunStatus::Cancelled, error: None });
        Ok(log.commit().await?)
    }

    /// The whole run as one JSON document, for [`Engine::replay_export`](crate::Engine::replay_export).
    /// It holds every prompt and tool result, and no key.
    pub async fn export(&self, run: &RunId) -> Result<String, Error> {
        let mut json = Vec::new();
        self.export_to(run, &mut json).await?;
        String::from_utf8(json).map_err(Error::invalid)
    }

    /// Writes the [export](Self::export) to `out`, and holds little of it at once.
    pub async fn export_to(&self, run: &RunId, out: impl Write) -> Result<(), Error> {
        Ok(self.journal.export(run, out).await?)
    }

    pub(crate) fn workers(&self) -> Client {
        Client { journal: self.journal.clone(), fleets: self.fleets.clone() }
    }

    async fn state(&self, run: &RunId) -> Result<RunState, JournalError> {
        let status = self.journal.status(run).await?;
        let (mut state, _) = self.journal.state(run).await?;
        if state.status == RunStatus::Running && status == RunStatus::Interrupted {
            state.stop(status);
        }
        Ok(state)
    }

    pub(crate) async fn signal(&self, run: &RunId, event: Event) -> Result<(), Error> {
        self.journal.signal(run, &event).await?;
        self.live.get(run).iter().for_each(|driver| driver.notify_one());
        Ok(())
    }
}

impl fmt::Debug for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runs").field("live", &self.live.len()).finish_non_exhaustive()
    }
}

fn task_in<'s>(state: &'s RunState, task: &str) -> Result<&'s TaskState, Error> {
    state.task(task).ok_or_else(|| {
        let ids = Vec::from_iter(state.planned().map(|task| task.spec.id.as_str())).join(", ");
        let message =
            format!("run {} has no task `{task}`; it has {}", state.run_id, excerpt(&ids, 300));
        Error::new(ErrorKind::NotFound, message)
    })
}
