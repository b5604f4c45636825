//! The steps of a job, and the recording of a decision. A job is begun, worked on and ended; only
//! the work takes time, so a runner can keep the other steps in its coordinator's order.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use taskloom_agent::Stop;
use taskloom_coordinator::{Change, Job, JobEnd};
use taskloom_journal::{JournalError, Log, Tape, TapeId};
use taskloom_plan::Node;
use taskloom_protocol::{EventKind, Outcome, Role, RunState, TaskId, TaskSpec, TaskStatus};
use tracing::{Instrument, info_span};

use super::{reusing, run::Run};
use crate::jobs::{
    Progress,
    plan::{Proposals, replan::replan},
};

/// What a job's work came to.
pub(crate) enum JobOutput {
    /// A plan or a patch, which the runner keeps until it is recorded.
    Tasks(Vec<TaskSpec>),
    Progress(Progress),
    /// No deliverable is missing that a patch could supply.
    NothingToMend,
}

pub(crate) fn tape_of(state: &RunState, job: &Job) -> TapeId {
    match job {
        Job::Plan => TapeId::Plan,
        Job::Replan { round, .. } => TapeId::Replan(round + 1),
        Job::Task(id) => TapeId::of_task(state, id),
    }
}

pub(crate) async fn begin(run: &Run, job: &Job) -> Result<Tape, JournalError> {
    let id = tape_of(&run.log.state(), job);
    let Job::Task(task) = job else { return run.tape(id).await };
    let has_begun = (run.log.state().task(task.as_str())).is_some_and(|task| {
        // No other fan-out records anything on its own tape.
        task.started_ms.is_some() && (task.items.is_none() || task.spec.table.is_some())
    });
    let tape = if has_begun { run.tape(id).await? } else { run.blank_tape(id) };
    run.log.emit(Some(task), EventKind::TaskStarted);
    Ok(tape)
}

/// A task's failure is an output. The planner's is the run's, as is any other stop.
pub(crate) async fn work(
    run: &Run,
    job: &Job,
    tape: Tape,
    proposals: Option<Proposals>,
) -> Result<JobOutput, Stop> {
    match job {
        Job::Plan => {
            let planning = Box::pin(async { reusing::plan(run, tape, proposals).await });
            as_agent(Role::Planner, None, planning).await.map(JobOutput::Tasks)
        }
        Job::Replan { failed, .. } => {
            let replanning = Box::pin(async { replan(run.context(), tape, failed.as_ref()).await });
            let patch = as_agent(Role::Planner, None, replanning).await?;
            Ok(patch.map_or(JobOutput::NothingToMend, JobOutput::Tasks))
        }
        Job::Task(id) => {
            let attempt = reusing::attempt(run, id, tape).map(|attempt| attempt.result);
            let result = as_agent(Role::Executor, Some(id), attempt).await;
            Progress::or_failure(result).map(JobOutput::Progress)
        }
    }
}

/// Records what a task came to, and says why the job ended. A plan or a patch is left in `draft`.
pub(crate) fn end(
    log: &Log,
    job: &Job,
    result: Result<JobOutput, Stop>,
    draft: &mut Vec<TaskSpec>,
) -> Result<JobEnd, Stop> {
    Ok(match result {
        Ok(JobOutput::Tasks(tasks)) => {
            let state = log.state();
            let is_known = |spec: &&TaskSpec| {
                state.task(spec.id.as_str()).is_some_and(|known| *known.spec == **spec)
            };
            let unchanged = tasks.iter().filter(is_known).map(|spec| spec.id.clone()).collect();
            let nodes = tasks.iter().map(Node::from).collect();
            *draft = tasks;
            JobEnd::Drafted { nodes, unchanged }
        }
        Ok(JobOutput::Progress(progress)) => {
            let end = end_of(&log.state(), job, &progress);
            log.emit(job.task(), progress.into());
            end
        }
        Ok(JobOutput::NothingToMend) => JobEnd::Completed,
        Err(Stop::Waiting) => JobEnd::Waiting,
        Err(Stop::Budget(limit)) => JobEnd::LimitReached(limit),
        Err(stop) => return Err(stop),
    })
}

/// `state` is from before `progress`, since a worker's log shows an event only once it is stored.
pub(super) fn end_of(state: &RunState, job: &Job, progress: &Progress) -> JobEnd {
    match progress {
        Progress::Expanded(items) => JobEnd::Expanded(state.within_sample(items.len())),
        Progress::Subplanned { tasks, .. } => {
            JobEnd::of_subplan(state, job.task().and_then(|id| state.task(id.as_str())), tasks)
        }
        Progress::Finished(it) if it.status == TaskStatus::Completed => JobEnd::Completed,
        Progress::Finished(_) => JobEnd::Failed,
    }
}

/// Appends a decision to the log, unless the log has it. `draft` is the plan or patch it is about.
pub(crate) fn record(log: &Log, change: Change, mut draft: Vec<TaskSpec>) {
    match change {
        Change::Planned { .. } if log.state().plan_accepted => {}
        Change::Planned { dropped } => {
            log.emit(None, EventKind::PlanAccepted { tasks: draft, dropped });
        }
        Change::Replanned { round, .. } if log.state().replans.len() > round => {}
        Change::Replanned { failed, applied, revived, .. } => {
            draft.retain(|task| applied.contains(&task.id));
            log.emit(failed.as_ref(), EventKind::Replanned { tasks: draft, revived });
        }
        Change::Skipped(skips) => {
            for (task, because) in skips {
                // A coordinator that takes a run over repeats the skips that the log has.
                let status = log.state().task(task.as_str()).map(|task| task.status);
                if status != Some(TaskStatus::Skipped) {
                    let outcome =
                        Outcome::skipped(format!("it needs task {because}, which failed"));
                    log.emit(Some(&task), EventKind::TaskFinished { outcome });
                }
            }
        }
    }
}

/// Does an agent's work in a span of its own. A panic in a caller's own model fails the job that
/// met it, and not the run.
pub(crate) fn as_agent<T>(
    role: Role,
    task: Option<&TaskId>,
    work: impl Future<Output = Result<T, Stop>>,
) -> impl Future<Output = Result<T, Stop>> {
    let span = info_span!(
        "invoke_agent",
        otel.name = format!("invoke_agent {role}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = %role,
        taskloom.task.id = task.map(TaskId::as_str),
    );
    // Boxed, since the callers' futures would otherwise nest deeper than the compiler allows.
    AssertUnwindSafe(Box::pin(work))
        .catch_unwind()
        .map(|result| result.unwrap_or_else(|_| Err(Stop::failed("the agent panicked"))))
        .instrument(span)
}
