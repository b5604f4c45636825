//! All that a coordinator needs to know of a run's past. It follows from the log, so a run can
//! change its runner whenever no job is under way.

use serde::{Deserialize, Serialize};
use taskloom_plan::Node;
use taskloom_protocol::{RunState, TaskId, TaskStatus};

/// What bounds a run's decisions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// How many tasks may run at once.
    pub concurrency: usize,
    /// How many failures the planner may answer in the whole run.
    pub max_replans: u32,
    /// Whether tasks may start before the plan is whole.
    pub starts_early: bool,
    /// Whether a replan looks for missing deliverables once all tasks have ended.
    #[serde(default)]
    pub checks_deliverables: bool,
}

/// A run at a moment when no job is under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// What bounds it.
    pub limits: Limits,
    /// Whether its plan is whole.
    pub is_planned: bool,
    /// How many replans there have been.
    pub replans: usize,
    /// Its tasks in the plan's order, each followed by what is inside it.
    pub tasks: Vec<TaskSnapshot>,
    /// What it has used of its budget, if the coordinator is to share out the rest. Jobs in one
    /// process need no shares, since each request reserves its cost from the same ledger.
    pub budget_used: Option<f64>,
    /// How much of that the planner used.
    pub planner_budget_used: f64,
}

/// One task or item of a [`Snapshot`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSnapshot {
    /// Its id.
    pub id: TaskId,
    /// Its place in the run's own plan, if it has one.
    pub node: Option<Node>,
    /// How many items it was expanded into.
    pub items: Option<usize>,
    /// The tasks of its sub-plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subplan: Vec<Node>,
    /// Where it stands.
    pub status: TaskStatus,
    /// Whether the planner has been asked about its failure.
    pub replanned: bool,
    /// What it has used of the budget.
    pub budget_used: f64,
}

impl Snapshot {
    /// The run that `state` describes, with no budget to share out.
    pub fn of(state: &RunState, limits: Limits) -> Self {
        let tasks = state.tasks().map(|(id, task)| TaskSnapshot {
            id,
            node: (task.position.is_none() && task.parent.is_none())
                .then(|| Node::from(&*task.spec)),
            subplan: state.subtasks_of(task).map(|(_, inner)| Node::from(&*inner.spec)).collect(),
            items: task.items.as_ref().map(|items| state.within_sample(items.len())),
            status: task.status,
            replanned: task.replanned,
            budget_used: 0.0,
        });
        Self {
            limits,
            is_planned: state.plan_accepted,
            replans: state.replans.len(),
            tasks: tasks.collect(),
            budget_used: None,
            planner_budget_used: 0.0,
        }
    }
}
