//! Keeps the service's runs going. All that it knows is in the journal, so a restart loses nothing.

use std::{collections::HashSet, sync::Arc, time::Duration};

use dashmap::DashMap;
use futures::{StreamExt, TryStreamExt, future::ready};
use taskloom_engine::{
    Draft, Engine, Error, ErrorKind, FolderFiles, Forecast, Meter, Proposal, Pruned, Rerun,
    RunHandle, RunOptions, RunRequest, Runs,
};
use taskloom_folder::changes::Undone;
use taskloom_protocol::{Report, RunId, RunStatus, RunSummary, TaskReport, TaskStatus};
use taskloom_tool::Group;
use tokio::{
    sync::{Mutex, OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Webhook, activity::Activity, session::Session, webhook::Outbox};

/// Marks the runs that a service may take up again without being asked.
const LABEL: &str = "serve";
/// Marks those that stop with their client, whose tools they may need.
const SESSION_LABEL: &str = "session";
/// How often a paused run is checked for an answer that another process gave.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request waits for a run's driver to let go of it.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);
const RELEASE_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// What the operator has set for every client.
#[derive(Clone)]
pub(crate) struct Terms {
    pub options: RunOptions,
    /// How many runs may be at work or in the queue.
    pub capacity: usize,
    pub webhook: Option<Arc<Webhook>>,
}

/// What a customer's workspace may use up.
#[derive(Clone)]
pub(crate) struct Quota {
    pub meter: Meter,
    pub folder_bytes: u64,
    /// Held from measuring the folder until an upload is in it.
    pub upload_turn: Arc<Mutex<()>>,
}

/// A clone shares all but its engine and options, which is how a session gets its own.
#[derive(Clone)]
pub(crate) struct Supervisor {
    pub sessions: Arc<DashMap<String, Arc<Session>>>,
    engine: Engine,
    options: RunOptions,
    quota: Option<Quota>,
    outbox: Option<Arc<Outbox>>,
    /// One for each run that may be at work or in the queue.
    slots: Arc<Semaphore>,
    /// Held from reading a run's status until acting on it.
    status_lock: Arc<Mutex<()>>,
    activities: Arc<DashMap<RunId, Activity>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
    /// Follows `stopping`, and in a session also the end of that.
    interrupted: CancellationToken,
    requests: TaskTracker,
    closed: CancellationToken,
}

/// Why a request was not carried out.
pub(crate) enum SupervisorError {
    QueueFull,
    Stopping,
    Held,
    Invalid(String),
    Unknown(String),
    LimitReached(String),
    Panicked,
    Engine(Error),
}

impl From<Error> for SupervisorError {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl Supervisor {
    pub fn new(engine: Engine, terms: Terms, quota: Option<Quota>) -> Arc<Self> {
        let Terms { options, capacity, webhook } = terms;
        let stopping = CancellationToken::new();
        Arc::new(Self {
            outbox: webhook.map(|webhook| Arc::new(Outbox::new(webhook, &engine))),
            engine,
            options: options.label(LABEL).confined(true),
            quota,
            slots: Arc::new(Semaphore::new(capacity.min(Semaphore::MAX_PERMITS))),
            status_lock: Arc::default(),
            activities: Arc::default(),
            sessions: Arc::default(),
            tasks: TaskTracker::new(),
            interrupted: stopping.child_token(),
            stopping,
            requests: TaskTracker::new(),
            closed: CancellationToken::new(),
        })
    }

    /// One whose runs have `groups` too, and stop when it is [interrupted](Self::interrupt).
    pub fn for_session(&self, groups: Vec<Group>) -> Result<Arc<Self>, Error> {
        let options = self.options().label(SESSION_LABEL);
        let (engine, options) = self.engine()?.with_client_groups(groups, options)?;
        let interrupted = self.stopping.child_token();
        Ok(Arc::new(Self { engine, options, interrupted, ..self.clone() }))
    }

    pub fn interrupt(&self) {
        self.interrupted.cancel();
    }

    pub fn runs(&self) -> &Runs {
        self.engine.runs()
    }

    /// The engine, under its config file as that is now.
    pub fn engine(&self) -> Result<Engine, Error> {
        self.engine.up_to_date()
    }

    /// What no request can go beyond.
    pub fn options(&self) -> RunOptions {
        self.options.clone()
    }

    pub fn files(&self) -> Result<FolderFiles, Error> {
        self.engine()?.files(self.options())
    }

    pub fn quota(&self) -> Option<&Quota> {
        self.quota.as_ref()
    }

    /// Reads what a run is waiting for, if this service drives it.
    pub fn with_activity<T: Default>(&self, run: &RunId, read: impl FnOnce(&Activity) -> T) -> T {
        self.activities.get(run).map(|activity| read(&activity)).unwrap_or_default()
    }

    /// Takes up what an earlier service left unfinished, oldest first.
    pub async fn recover(self: &Arc<Self>) -> Result<(), Error> {
        if let Some(outbox) = &self.outbox {
            for run in outbox.expected().await? {
                // Another folder's service may share the journal, and have another webhook.
                let own = self.engine.check_own(&run, self.options()).await;
                if !own.is_err_and(|error| error.kind() == ErrorKind::Conflict) {
                    self.tell_webhook(&run);
                }
            }
        }
        for summary in self.runs().list(u32::MAX).await?.into_iter().rev() {
            let RunSummary { run_id: run, status, .. } = summary;
            if !matches!(status, RunStatus::Interrupted | RunStatus::Paused) {
                continue;
            }
            let recovery = async {
                match status {
                    _ if self.runs().label(&run).await?.as_deref() != Some(LABEL) => {}
                    RunStatus::Paused => self.watch_for_answer(&self.runs().report(&run).await?),
                    _ => self.resume_if(is_resumable, &run, None).await?,
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = recovery.await {
                tracing::warn!("run {run} was not resumed: {error}");
            }
        }
        Ok(())
    }

    /// Stores and starts a run, or finds the one that has the request's key.
    pub async fn start(self: &Arc<Self>, request: RunRequest) -> Result<RunId, SupervisorError> {
        let launch = async { self.engine()?.start(request.clone()).await };
        self.launch_once(launch, self.engine.find_by_key(&request)).await
    }

    async fn launch_once(
        self: &Arc<Self>,
        launch: impl Future<Output = Result<RunHandle, Error>>,
        find_by_key: impl Future<Output = Result<Option<RunId>, Error>>,
    ) -> Result<RunId, SupervisorError> {
        let started = async {
            self.check_spending().await?;
            let slot = self.reserve_slot()?;
            let handle = launch.await?;
            let run = handle.id().clone();
            self.supervise(handle, Some(slot), 0).await;
            Ok(run)
        };
        // Looking for the key only after a failure also covers two requests that arrive together.
        match started.await {
            Ok(run) => Ok(run),
            Err(error) => find_by_key.await?.ok_or(error),
        }
    }

    /// Has the planner make a plan, which takes a run's place in the queue meanwhile.
    pub async fn draft(&self, goal: String) -> Result<Draft, SupervisorError> {
        let _slot = self.reserve_slot()?;
        let request = RunRequest::goal(goal).options(self.options().attended(true));
        Ok(self.engine()?.draft_plan(request).await?)
    }

    /// Stores and starts a rerun, or finds the one that has its key.
    pub async fn rerun(self: &Arc<Self>, rerun: Rerun) -> Result<RunId, SupervisorError> {
        let launch = async { self.engine()?.rerun(rerun.clone().options(self.options())).await };
        self.launch_once(launch, self.engine.find_rerun_by_key(&rerun)).await
    }

    pub async fn propose(&self, rerun: Rerun) -> Result<Proposal, SupervisorError> {
        let _slot = self.reserve_slot()?;
        Ok(self.engine()?.propose(rerun.options(self.options())).await?)
    }

    pub async fn forecast(&self, rerun: Rerun) -> Result<Vec<Forecast>, SupervisorError> {
        let _slot = self.reserve_slot()?;
        Ok(self.engine()?.forecast(rerun.options(self.options())).await?)
    }

    pub async fn undo(&self, run: &RunId) -> Result<Vec<Undone>, Error> {
        self.engine()?.check_undo(run, self.options()).await?;
        self.runs().undo(run).await
    }

    /// Resumes a run, unless it is under way or complete.
    pub async fn resume(self: &Arc<Self>, run: &RunId) -> Result<(), SupervisorError> {
        if is_resumable(&self.runs().report(run).await?) {
            self.check_spending().await?;
            self.resume_if(is_resumable, run, Some(self.reserve_slot()?)).await?;
        }
        Ok(())
    }

    /// Resumes a paused run if one of its tasks has all of its answers. The run was accepted
    /// before, so a full queue does not hold it back.
    pub async fn wake(self: &Arc<Self>, run: &RunId) -> Result<(), Error> {
        self.resume_if(is_answered, run, None).await
    }

    /// Cancels a run and waits for it to stop.
    pub async fn cancel(&self, run: &RunId) -> Result<(), Error> {
        let _lock = self.status_lock.lock().await;
        self.runs().cancel(run).await.inspect(|()| self.tell_webhook(run))
    }

    /// Deletes a run that is not under way.
    pub async fn delete(&self, run: &RunId) -> Result<Pruned, SupervisorError> {
        let _lock = self.status_lock.lock().await;
        self.engine.check_own(run, self.options()).await?;
        let deadline = Instant::now() + RELEASE_TIMEOUT;
        // The journal shows a stop a moment before the driver lets go, and keeps a run that is held.
        while Instant::now() < deadline {
            let pruned = self.runs().delete(std::slice::from_ref(run)).await?;
            if !pruned.removed.is_empty() {
                return Ok(pruned);
            }
            sleep(RELEASE_CHECK_INTERVAL).await;
        }
        Err(SupervisorError::Held)
    }

    /// Does `work` to its end even if the caller goes away, as a client may in mid-request.
    pub async fn detached<T, E, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Send + 'static,
        E: From<SupervisorError> + Send + 'static,
    {
        let task = self.tasks.spawn(work(Arc::clone(self)));
        task.await.unwrap_or_else(|_| Err(SupervisorError::Panicked.into()))
    }

    /// Answers a request, unless the supervisor is [closed](Self::close) first.
    pub async fn unless_closed<T>(
        &self,
        request: impl Future<Output = T>,
    ) -> Result<T, SupervisorError> {
        let answer = self.requests.track_future(self.closed.run_until_cancelled(request)).await;
        answer.ok_or_else(|| SupervisorError::Unknown("the workspace has been deleted".into()))
    }

    /// Drops every request and stops. Nothing touches its stores after that.
    pub async fn close(&self) {
        self.closed.cancel();
        self.requests.close();
        self.requests.wait().await;
        self.stop().await;
    }

    /// Resolves once the service begins to stop.
    pub fn stopping(&self) -> impl Future<Output = ()> + use<> {
        self.stopping.clone().cancelled_owned()
    }

    /// Interrupts every run, and waits until the journal says so.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Only spares the client a run that would fail: it is the meter that keeps the limit.
    async fn check_spending(&self) -> Result<(), SupervisorError> {
        let Some(Quota { meter, .. }) = &self.quota else { return Ok(()) };
        meter.read().await?.exhaustion().map_or(Ok(()), |it| Err(SupervisorError::LimitReached(it)))
    }

    fn reserve_slot(&self) -> Result<OwnedSemaphorePermit, SupervisorError> {
        if self.interrupted.is_cancelled() {
            return Err(SupervisorError::Stopping);
        }
        self.slots.clone().try_acquire_owned().map_err(|_| SupervisorError::QueueFull)
    }

    /// The journal shows a stop a moment before the driver lets go, and one that follows workers
    /// may go on by itself. So a run that is still held is looked at again.
    async fn resume_if(
        self: &Arc<Self>,
        condition: fn(&Report) -> bool,
        run: &RunId,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + RELEASE_TIMEOUT;
        loop {
            let _lock = self.status_lock.lock().await;
            if !condition(&self.runs().report(run).await?) {
                return Ok(());
            }
            let position = match self.outbox {
                Some(_) => self.runs().latest_position(run, 0).await?,
                None => 0,
            };
            match self.engine()?.resume(run, self.options.clone()).await {
                Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {}
                resumed => {
                    let slot = slot.or_else(|| self.reserve_slot().ok());
                    self.supervise(resumed?, slot, position).await;
                    return Ok(());
                }
            }
        }
    }

    /// Holds a run's handle and its slot until it stops. The webhook hears of what follows `position`.
    async fn supervise(
        self: &Arc<Self>,
        mut handle: RunHandle,
        slot: Option<OwnedSemaphorePermit>,
        position: u64,
    ) {
        if let Some(outbox) = &self.outbox
            && let Err(error) = outbox.expect(handle.id(), position).await
        {
            tracing::warn!("the webhook will not hear of run {}: {error}", handle.id());
        }
        let this = Arc::clone(self);
        self.tasks.spawn(async move {
            let run = handle.id().clone();
            let events = handle.by_ref().for_each(|event| {
                this.activities.entry(run.clone()).or_default().note(event);
                ready(())
            });
            if this.interrupted.run_until_cancelled(events).await.is_none() {
                handle.interrupt();
            }
            this.activities.remove(&run);
            let report = handle.report().await;
            drop(slot);
            this.tell_webhook(&run);
            match report {
                Ok(report) if report.status == RunStatus::Paused => this.watch_for_answer(&report),
                Ok(report) => tracing::info!("run {} is {}", report.run_id, report.status),
                Err(error) => tracing::warn!("{error}"),
            }
        });
    }

    fn tell_webhook(&self, run: &RunId) {
        let Some(outbox) = self.outbox.clone() else { return };
        let run = run.clone();
        let tell = async move {
            if let Err(error) = outbox.tell(&run).await {
                tracing::warn!("the webhook hears of run {run} at the next start: {error}");
            }
        };
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(tell));
    }

    /// Wakes a paused run at an answer that did not: one from `taskloom approve`, or one that came
    /// just as the run was pausing. The watch ends with this pause.
    fn watch_for_answer(self: &Arc<Self>, paused: &Report) {
        let this = Arc::clone(self);
        let run = paused.run_id.clone();
        let paused_at = paused.finished_ms;
        let watch = async move {
            let mut seen = 0;
            loop {
                let events = this.runs().events(&run, seen);
                let latest = events.try_fold(seen, |_, (position, _)| ready(Ok(position))).await?;
                if latest > seen {
                    if this.runs().report(&run).await?.finished_ms != paused_at {
                        this.tell_webhook(&run);
                        return Ok::<_, Error>(());
                    }
                    this.wake(&run).await?;
                }
                seen = latest;
                sleep(POLL_INTERVAL).await;
            }
        };
        let watch = self.interrupted.clone().run_until_cancelled_owned(watch);
        let run = paused.run_id.clone();
        self.tasks.spawn(async move {
            if let Some(Err(error)) = watch.await
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!("run {run} stays paused: {error}");
            }
        });
    }
}

fn is_resumable(report: &Report) -> bool {
    !matches!(report.status, RunStatus::Running | RunStatus::Completed)
}

fn is_answered(report: &Report) -> bool {
    let askers = report.questions.iter().flat_map(|it| it.also_asked_by.iter().chain([&it.task]));
    let held: HashSet<_> = report.approvals.iter().map(|it| &it.task).chain(askers).collect();
    let can_go_on =
        |task: &TaskReport| task.status == TaskStatus::Waiting && !held.contains(&task.id);
    // The planner, which may have asked, is no task.
    report.status == RunStatus::Paused && (held.is_empty() || report.tasks.iter().any(can_go_on))
}
