//! The tools on offer, and their arguments.

use std::{collections::BTreeMap, sync::Arc};

use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_protocol::Plan;
use taskloom_tool::GroupInfo;

use crate::submission::{Fields, GoalSubmission, PlanSubmission};

/// A client usually gives up on a call after a minute.
pub(super) const LONGEST_WAIT_S: f64 = 50.0;

/// A run that an earlier call named.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NamedRun {
    /// The id that an earlier call gave.
    pub run_id: String,
}

/// A run to wait for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// The id that start_run gave.
    pub run_id: String,
    /// For how many seconds to wait, 50 at most.
    #[serde(default = "default_wait_s")]
    pub timeout_s: f64,
}

fn default_wait_s() -> f64 {
    30.0
}

/// One of a goal, a plan and a run to go on with.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes arguments, which are read as one of the three")]
struct Start {
    /// What is wanted, in plain words.
    goal: Option<String>,
    /// A graph of tasks to execute.
    #[schemars(with = "Option<Plan>")]
    plan: Option<Fields>,
    /// The values of the plan's inputs.
    inputs: Option<BTreeMap<String, String>>,
    /// A run that was paused or stopped.
    run_id: Option<String>,
}

pub(super) fn list(groups: &[GroupInfo]) -> Vec<Tool> {
    let usable = groups.iter().filter(|group| group.error.is_none());
    let groups: String =
        usable.map(|group| format!("\n- {}: {}", group.name, group.description)).collect();
    vec![
        tool::<GoalSubmission>(
            "run_goal",
            "Break a goal into tasks, have agents do them concurrently, and give the answer. For work \
             that may take over a minute, use start_run.",
        ),
        tool::<PlanSubmission>(
            "run_plan",
            &format!("Execute a graph of tasks and give the answer. The tool groups are:{groups}"),
        ),
        tool::<NamedRun>("resume_run", "Go on with a run that was paused or stopped."),
        tool::<Start>(
            "start_run",
            "Start a run from a goal or a plan, or go on with one, and give its id at once. Then call wait_run.",
        ),
        tool::<Wait>(
            "wait_run",
            "Wait a short time for a run, and give its answer or its status. Call it again while the run is running.",
        ),
        tool::<NamedRun>("get_run_result", "Give a run's answer or its status, without waiting."),
        tool::<NamedRun>("cancel_run", "Cancel a run."),
    ]
}

fn tool<Arguments: JsonSchema + 'static>(name: &'static str, description: &str) -> Tool {
    Tool::new(name, description.to_owned(), Arc::default()).with_input_schema::<Arguments>()
}
