//! What passes between a coordinator and its runner.
//!
//! Amounts of budget are fractions of what the run's jobs may spend together.

use serde::{Deserialize, Serialize};
use taskloom_plan::Node;
use taskloom_protocol::{RunState, TaskId, TaskSpec, TaskState, TaskStatus};

/// What the runner is to do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Start a job beside the others, and report its end.
    Start {
        /// The job.
        job: Job,
        /// The most that it may have used when it ends. Without one, it has all that is left.
        ceiling: Option<f64>,
    },
    /// Store a change to the graph, before carrying out any later command.
    Record(Change),
    /// Nothing can happen until a person answers. The runner may pause the run.
    WaitForPerson,
    /// Aggregate the outputs into the answer, and finish the run. This is the last command.
    Conclude {
        /// The limit that stopped the work, if one did.
        limit: Option<String>,
    },
    /// No job is under way, as [`drain`](crate::Coordinator::drain) asked. This is the last command.
    Drained,
}

/// Work that may call models and tools. Started again, it goes on from where it stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Make the plan.
    Plan,
    /// Mend the plan.
    Replan {
        /// The task whose failure is to be answered. With none, all tasks have ended, and the job
        /// is [`Completed`](JobEnd::Completed) unless a deliverable is missing.
        failed: Option<TaskId>,
        /// How many replans came before.
        round: usize,
    },
    /// Take a task as far as it can go.
    Task(TaskId),
}

impl Job {
    /// The task that it works on.
    pub fn task(&self) -> Option<&TaskId> {
        if let Self::Task(id) = self { Some(id) } else { None }
    }
}

/// What came of a [`Job`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    /// Why it ended.
    pub end: JobEnd,
    /// What its task, or else the planner, has used in the whole run.
    pub budget_used: f64,
}

impl From<JobEnd> for JobReport {
    fn from(end: JobEnd) -> Self {
        Self { end, budget_used: 0.0 }
    }
}

/// Why a [`Job`] ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnd {
    /// The planner wrote a plan or a patch, which counts once it is [recorded](Command::Record).
    Drafted {
        /// Its tasks.
        nodes: Vec<Node>,
        /// The tasks that started early, and that the whole plan holds as they were.
        unchanged: Vec<TaskId>,
    },
    /// The task has an output.
    Completed,
    /// The task has an error.
    Failed,
    /// The task became so many items, and is started again when they have ended.
    Expanded(usize),
    /// The task became this graph, and is started again when all of that has ended.
    Subplanned {
        /// Its tasks.
        nodes: Vec<Node>,
        /// Those that ended before it was mended, each with whether it completed.
        ended: Vec<(TaskId, bool)>,
    },
    /// It asked a person something. What, and in what form they answer, is not the coordinator's
    /// concern.
    Waiting,
    /// Its next request does not fit under its ceiling.
    OverCeiling,
    /// This limit on the run's tokens, cost or time was reached.
    LimitReached(String),
}

impl JobEnd {
    /// The sub-plan of `parent`, with the tasks of `patch` added or put in place of their namesakes.
    pub fn of_subplan(state: &RunState, parent: Option<&TaskState>, patch: &[TaskSpec]) -> Self {
        let known = parent.into_iter().flat_map(|parent| state.subtasks_of(parent));
        let kept = Vec::from_iter(known.filter(|(id, _)| patch.iter().all(|new| new.id != *id)));
        let ended = kept.iter().filter_map(|(id, task)| match task.status {
            TaskStatus::Completed => Some((id.clone(), true)),
            TaskStatus::Failed => Some((id.clone(), false)),
            _ => None,
        });
        let specs = kept.iter().map(|(_, task)| &*task.spec).chain(patch);
        Self::Subplanned { nodes: specs.map(Node::from).collect(), ended: ended.collect() }
    }
}

/// A decision that the run's log must hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The drafted plan is the run's.
    Planned {
        /// The tasks that started early, and whose work is thrown away. Their jobs, and those of
        /// their items, must not be reported.
        dropped: Vec<TaskId>,
    },
    /// Some of the drafted patch is applied.
    Replanned {
        /// The task whose failure it answers, if any.
        failed: Option<TaskId>,
        /// How many replans came before.
        round: usize,
        /// The patch's tasks, less those that started while the planner was thinking.
        applied: Vec<TaskId>,
        /// The skipped tasks that can run after all.
        revived: Vec<TaskId>,
    },
    /// These tasks will not run, each because of the failed task beside it.
    Skipped(Vec<(TaskId, TaskId)>),
}
