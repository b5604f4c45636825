//! One run, from a hand-over to its next stop. It carries out what the run's [`Coordinator`] decides.
//!
//! Temporal replays this code over stored histories. A history that another version wrote does not
//! replay, which fails its workflow, and `resume` then starts a new one from the journal.

use std::{task::Poll, time::Duration};

use futures::{
    FutureExt,
    future::{LocalBoxFuture, poll_fn},
};
use serde::{Deserialize, Serialize};
use taskloom_coordinator::{Command, Coordinator, Job, JobEnd, Snapshot};
use taskloom_engine::remote::{Order, Reply, Ticket};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, LocalActivityOptions,
    SyncWorkflowContext, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use crate::activities::{Activities, Input};

/// Temporal allows a workflow 2,000 pending activities.
const MOST_TASKS_AT_ONCE: usize = 1000;
/// The events after which a history is renewed. Temporal allows 51,200, and a task takes up to 6.
const LONG_HISTORY: u32 = 10_000;
/// The engine has its own time limits, and heartbeats tell whether a job is alive.
const LONGEST_JOB: Duration = Duration::from_secs(30 * 24 * 3600);
const LONGEST_QUICK_ORDER: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    pub ticket: Ticket,
    pub heartbeat_timeout: Duration,
}

#[workflow]
#[derive(Default)]
pub(crate) struct RunWorkflow {
    /// Whether a waiting job may have been answered since that was last looked into.
    is_nudged: bool,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "taskloom.run.v1")]
    pub(crate) async fn run(
        context: &mut WorkflowContext<Self>,
        start: Start,
    ) -> WorkflowResult<()> {
        let driven = Runner { context, start: &start }.drive().await;
        match driven {
            Ok(()) => context.continue_as_new(start, ContinueAsNewOptions::default())?,
            Err(Exit::RunOver) => return Ok(()),
            Err(Exit::Failed(failure)) => return Err(failure),
        };
        Ok(())
    }

    /// A person has answered. The answer itself is in the journal.
    #[signal]
    pub(crate) fn answered(&mut self, _: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.is_nudged = true;
    }
}

/// Why the workflow ends.
enum Exit {
    /// The run has ended, paused, or been stopped from outside.
    RunOver,
    Failed(WorkflowTermination),
}

impl Exit {
    fn failed(failure: impl Into<WorkflowTermination>) -> Self {
        Self::Failed(failure.into())
    }

    /// The coordinator and the workers disagree, which no retry mends.
    fn inconsistent(what: impl ToString) -> Self {
        Self::failed(ApplicationFailure::non_retryable(what.to_string()))
    }
}

/// The jobs under way, in the order of their starts.
type Running<'a> = Vec<(Job, LocalBoxFuture<'a, Result<Reply, Exit>>)>;

struct Runner<'a> {
    context: &'a WorkflowContext<RunWorkflow>,
    start: &'a Start,
}

impl Runner<'_> {
    /// Returns when the history has grown long, and no job is under way.
    async fn drive(&self) -> Result<(), Exit> {
        let mut coordinator =
            Coordinator::new(self.snapshot().await?).map_err(Exit::inconsistent)?;
        let mut running = Running::new();
        self.wake_answered(&mut coordinator, false).await?;
        loop {
            while let Some(command) = coordinator.poll() {
                match command {
                    Command::Start { job, ceiling } => {
                        let reply = self.queue(Order::Start { job: job.clone(), ceiling });
                        running.push((job, reply.boxed_local()));
                    }
                    Command::Record(change) => drop(self.at_once(Order::Record(change)).await?),
                    Command::WaitForPerson => self.wake_answered(&mut coordinator, true).await?,
                    Command::Conclude { limit } => {
                        self.queue(Order::Conclude { limit }).await?;
                        return Err(Exit::RunOver);
                    }
                    Command::Drained => return Ok(()),
                }
            }
            let may_be_answered = temporalio_sdk::workflows::select! {
                (job, reply) = first_to_end(&mut running).fuse() => {
                    let Reply::Ended(report) = reply? else {
                        return Err(Exit::inconsistent("a job gave no report"));
                    };
                    // The answer may have come, and been looked for, before this report.
                    let is_waiting = report.end == JobEnd::Waiting;
                    coordinator.handle_report(job, report).map_err(Exit::inconsistent)?;
                    is_waiting
                }
                nudged = self.context.wait_condition(|state| state.is_nudged) => {
                    nudged.map_err(Exit::failed)?;
                    true
                }
            };
            if may_be_answered {
                self.wake_answered(&mut coordinator, false).await?;
            }
            if self.context.history_length() >= LONG_HISTORY {
                coordinator.drain();
            }
        }
    }

    async fn snapshot(&self) -> Result<Snapshot, Exit> {
        let mut tasks = Vec::new();
        loop {
            let order = Order::Snapshot { from: tasks.len() };
            let Reply::Snapshot { mut page, has_more } = self.at_once(order).await? else {
                return Err(Exit::inconsistent("a worker gave no snapshot"));
            };
            tasks.append(&mut page.tasks);
            if !has_more {
                page.limits.concurrency = page.limits.concurrency.min(MOST_TASKS_AT_ONCE);
                return Ok(Snapshot { tasks, ..page });
            }
            // The results of local activities go to the server in one message of at most 4 MB,
            // until the workflow waits for something else.
            self.context.timer(Duration::from_millis(1)).await;
        }
    }

    /// Lets the jobs go on whose questions have been answered, or else pauses the run if `or_pause`.
    async fn wake_answered(
        &self,
        coordinator: &mut Coordinator,
        or_pause: bool,
    ) -> Result<(), Exit> {
        self.context.state_mut(|state| state.is_nudged = false);
        if let Reply::Answered(jobs) = self.at_once(Order::FindAnswered { or_pause }).await? {
            jobs.iter().for_each(|job| coordinator.handle_answer(job));
        }
        Ok(())
    }

    /// Queues an order for any worker with a free slot.
    fn queue(&self, order: Order) -> impl Future<Output = Result<Reply, Exit>> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_JOB)
            .heartbeat_timeout(self.start.heartbeat_timeout)
            .retry_policy(retries())
            .build();
        let reply = self.context.execute_activity(Activities::perform, self.input(order), options);
        reply.map(unless_over)
    }

    /// Carries out a quick order on this worker, so that it does not wait behind slow tasks.
    async fn at_once(&self, order: Order) -> Result<Reply, Exit> {
        let options = LocalActivityOptions::builder()
            .start_to_close_timeout(LONGEST_QUICK_ORDER)
            .retry_policy(retries())
            .build();
        let input = self.input(order);
        unless_over(self.context.execute_local_activity(Activities::perform, input, options).await)
    }

    fn input(&self, order: Order) -> Input {
        Input { ticket: self.start.ticket.clone(), order }
    }
}

fn unless_over(reply: Result<Reply, impl Into<WorkflowTermination>>) -> Result<Reply, Exit> {
    match reply.map_err(Exit::failed)? {
        Reply::Over => Err(Exit::RunOver),
        reply => Ok(reply),
    }
}

/// Always looks in the order of the starts, so that a replay sees the same.
async fn first_to_end(running: &mut Running<'_>) -> (Job, Result<Reply, Exit>) {
    poll_fn(|context| {
        for place in 0..running.len() {
            if let Poll::Ready(reply) = running[place].1.poll_unpin(context) {
                return Poll::Ready((running.remove(place).0, reply));
            }
        }
        Poll::Pending
    })
    .await
}

fn retries() -> RetryPolicy {
    RetryPolicy::builder().maximum_interval(LONGEST_BACKOFF).build()
}
