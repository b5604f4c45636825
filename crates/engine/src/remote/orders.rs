//! A run as one worker knows it, and each [`Order`] as the steps that a local run takes too. An
//! order replies only once its result is committed.

use std::{future::pending, sync::Arc, time::Duration};

use jiff::Timestamp;
use taskloom_agent::Stop;
use taskloom_coordinator::{Change, Job, JobEnd, JobReport, Limits, Snapshot};
use taskloom_journal::{Fence, Journal, Log, Mirror, RecordKind, TapeId};
use taskloom_protocol::{Role, RunState, RunStatus, TaskId, TaskStatus, Usage};

use super::{
    halt::{RUN_FENCE, halt},
    messages::{Order, Reply, Ticket},
};
use crate::{
    Error, RunOptions,
    rerun::Reuse,
    runner::{
        conclusion::{Ending, conclude},
        deadlines::Deadlines,
        preflight,
        questions::OpenQuestions,
        run::Run,
        steps,
    },
    settings::Settings,
};

/// The most tasks and edges in one reply, unless a single task has more.
const PAGE: usize = 4000;
/// The fence of the planner's jobs, which never run side by side.
const PLANNER_FENCE: &str = "@planner";
/// The fence of the orders that are no job. They never run side by side either.
const COORDINATOR_FENCE: &str = "@coordinator";
/// Where on its tape a planner leaves its tasks for the worker that records them.
const DRAFT: &str = "draft";

pub(crate) struct DelegatedRun {
    run: Run,
    mirror: Mirror,
    fence: Fence,
    deadlines: Deadlines,
    /// How often the run had stopped before this ticket. The next stop ends the ticket.
    stops: usize,
}

impl DelegatedRun {
    /// None if the ticket is out of date. An error of the kind `Invalid` is this worker's refusal.
    pub(crate) async fn open(
        journal: &Journal,
        bounds: &RunOptions,
        ticket: &Ticket,
        equip: impl FnOnce(Settings, Log, Option<Reuse>) -> Result<Run, Error>,
    ) -> Result<Option<Self>, Error> {
        // In this order, so that a stop and a new hand-over cannot both slip in unseen.
        let mirror = Mirror::open(journal, &ticket.run, None).await?;
        let mut settings: Settings = journal.settings(&ticket.run).await?;
        let status = mirror.view().state().status;
        if settings.delegated != Some(ticket.epoch) || status != RunStatus::Running {
            return Ok(None);
        }
        settings.options.concurrency.get_or_insert(settings.config.file.limits.concurrency.get());
        settings.options = settings.options.within(bounds)?;
        let deadlines =
            Deadlines::new(settings.options.timeout, time_spent(&mirror.view().state()));
        let fence = Fence::at(RUN_FENCE, ticket.epoch);
        let reuse = Reuse::of(journal, &ticket.run, &settings).await?;
        let run = equip(settings, mirror.log(vec![fence.clone()]), reuse)?;
        preflight::check_models(&run)?;
        preflight::check_tasks(&run)?;
        let stops = mirror.view().state().stops;
        Ok(Some(Self { run, mirror, fence, deadlines, stops }))
    }

    pub(crate) async fn shut_down(&self) {
        self.run.shut_down().await;
    }

    pub(crate) async fn perform(&self, order: Order) -> Result<Reply, Stop> {
        let run = &self.enter(&order).await?;
        let journal = &run.journal;
        let id = run.log.run_id();
        if run.log.state().stops > self.stops {
            return Ok(Reply::Over);
        }
        // A request that was made just before the hand-over has reached no process yet.
        if run.log.state().cancel_requested {
            halt(journal, id, Ending::stopped(RunStatus::Cancelled)).await?;
            return Ok(Reply::Over);
        }
        let reply = match order {
            Order::Snapshot { from } => Ok(snapshot(run, from)),
            Order::Start { job, ceiling } => {
                run.agents.models.fetch_keys().await;
                Box::pin(self.job(run, &job, ceiling)).await
            }
            Order::Record(change) => record(run, change).await,
            Order::FindAnswered { or_pause } => Ok(find_answered(run, or_pause)),
            Order::Conclude { limit } => {
                conclude(run, limit, self.deadlines.run, pending()).await.record(&run.log);
                Ok(Reply::Over)
            }
        };
        // A reply does not count if this attempt has been fenced off. A stop may have stored
        // nothing, and would end the run for whoever has it now.
        match reply {
            Ok(_) => run.log.commit().await?,
            Err(_) => run.log.sync().await?,
        }
        reply
    }

    /// Shuts out earlier attempts at the order, and gives the run with this one's log and budget.
    async fn enter(&self, order: &Order) -> Result<Run, Stop> {
        let name = match order {
            Order::Start { job, .. } => job.task().map_or(PLANNER_FENCE, TaskId::as_str),
            _ => COORDINATOR_FENCE,
        };
        let mut run = self.run.clone();
        let own_fence = run.journal.fence(run.log.run_id(), name).await?;
        self.mirror.catch_up().await?;
        run.log = self.mirror.log(vec![self.fence.clone(), own_fence]);
        let whole = &self.run.agents.budget;
        run.agents.budget = Arc::new(match order {
            Order::Start { job, ceiling: Some(ceiling) } => {
                whole.share(*ceiling, &usage_of(&run.log.state(), job))
            }
            _ => whole.after(&run.log.state().usage),
        });
        Ok(run)
    }

    async fn job(&self, run: &Run, job: &Job, ceiling: Option<f64>) -> Result<Reply, Stop> {
        let stored = job.task().and_then(|task| stored_end(&run.log.state(), task));
        let end = match stored {
            Some(end) => end,
            None => {
                let tape = steps::begin(run, job).await?;
                let draft_slot = tape.aside(DRAFT);
                let mut draft = Vec::new();
                let attempt = async {
                    match steps::work(run, job, tape, None).await {
                        Err(Stop::Budget(_)) if ceiling.is_some() => Ok(JobEnd::OverCeiling),
                        result => steps::end(&run.log, job, result, &mut draft),
                    }
                };
                let end = tokio::select! {
                    biased;
                    limit = self.deadlines.jobs.reached() => JobEnd::LimitReached(limit),
                    end = attempt => end?,
                };
                if matches!(end, JobEnd::Drafted { .. }) {
                    draft_slot.record(RecordKind::Input, &draft, None);
                }
                end
            }
        };
        run.log.commit().await?;
        let used = run.agents.budget.portion(&usage_of(&run.log.state(), job));
        Ok(Reply::Ended(JobReport { end, budget_used: used.unwrap_or(0.0) }))
    }
}

/// The time that a run under way has taken, counting all since its last event.
fn time_spent(state: &RunState) -> Duration {
    let since = u64::try_from(Timestamp::now().as_millisecond() - state.latest_ms()).unwrap_or(0);
    Duration::from_millis(state.active_ms + since)
}

fn snapshot(run: &Run, from: usize) -> Reply {
    let state = run.log.state();
    let portion = |job| run.agents.budget.portion(&usage_of(&state, &job)).unwrap_or(0.0);
    // The plan streams to one worker, which cannot tell the workflow of its tasks.
    let mut page = Snapshot::of(&state, Limits { starts_early: false, ..run.limits });
    page.budget_used = run.agents.budget.portion(&state.usage);
    page.planner_budget_used = portion(Job::Plan);
    let mut rest = std::mem::take(&mut page.tasks).into_iter().skip(from).peekable();
    let mut size = 0;
    while let Some(mut task) = rest.next_if(|_| size < PAGE) {
        let nodes = task.node.iter().chain(&task.subplan);
        size += 1 + task.subplan.len() + nodes.map(|node| node.depends_on.len()).sum::<usize>();
        task.budget_used = portion(Job::Task(task.id.clone()));
        page.tasks.push(task);
    }
    Reply::Snapshot { page, has_more: rest.peek().is_some() }
}

async fn record(run: &Run, change: Change) -> Result<Reply, Stop> {
    let drafted_on = match &change {
        Change::Planned { .. } => Some(TapeId::Plan),
        Change::Replanned { round, .. } => Some(TapeId::Replan(round + 1)),
        Change::Skipped(_) => None,
    };
    let draft = match drafted_on {
        Some(tape) => run.tape(tape).await?.aside(DRAFT).observed()?,
        None => None,
    };
    steps::record(&run.log, change, draft.unwrap_or_default());
    Ok(Reply::Recorded)
}

fn find_answered(run: &Run, or_pause: bool) -> Reply {
    let mut jobs = OpenQuestions::of(&run.log.state(), &run.access.allowed).answered_jobs();
    if jobs.is_empty() && or_pause {
        Ending::stopped(RunStatus::Paused).record(&run.log);
        return Reply::Over;
    }
    jobs.truncate(PAGE);
    Reply::Answered(jobs)
}

/// What an earlier attempt came to, if there is nothing to do for the task now.
fn stored_end(state: &RunState, id: &TaskId) -> Option<JobEnd> {
    let is_open = |id: &TaskId| state.task(id.as_str()).is_some_and(|it| !it.status.is_finished());
    let Some(task) = state.task(id.as_str()) else { return Some(JobEnd::Failed) };
    match task.status {
        TaskStatus::Completed => Some(JobEnd::Completed),
        status if status.is_finished() => Some(JobEnd::Failed),
        // This attempt is so late that a replan has given the id to another task.
        _ if task.position.is_none() && task.spec.depends_on.iter().any(is_open) => {
            Some(JobEnd::Failed)
        }
        _ if state.items_of(task).any(|(item, _)| is_open(&item)) => {
            task.items.as_ref().map(|items| JobEnd::Expanded(state.within_sample(items.len())))
        }
        _ if state.subtasks_of(task).any(|(inner, _)| is_open(&inner)) => {
            Some(JobEnd::of_subplan(state, Some(task), &[]))
        }
        _ => None,
    }
}

/// What the job's task, or else the planner, has used in the whole run.
fn usage_of(state: &RunState, job: &Job) -> Usage {
    let usage = match job.task() {
        Some(task) => state.task(task.as_str()).map(|task| task.usage),
        None => state.usage_by_role.get(&Role::Planner).copied(),
    };
    usage.unwrap_or_default()
}
