//! Plans as people and planners write them. Nothing here is validated yet.

use std::{collections::BTreeMap, ops::Not};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Table, TaskId};

/// A goal, and the graph of tasks that reaches it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Plan {
    /// The version of the plan format. Absent means 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// What the tasks are for. Every task's prompt holds it.
    #[serde(default)]
    pub goal: String,
    /// Values that are given when the plan is run, and used as `${inputs.NAME}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Input>,
    /// The paths that must exist when the run ends. They may hold `${inputs.NAME}`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deliverables: Vec<String>,
    /// The tasks, in any order.
    pub tasks: Vec<TaskSpec>,
}

impl Plan {
    /// A plan with these tasks.
    pub fn new(goal: impl Into<String>, tasks: Vec<TaskSpec>) -> Self {
        Self { goal: goal.into(), tasks, ..Self::default() }
    }
}

/// A value that a plan asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Input {
    /// What to give.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The value when none is given. Without one, the input is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// One task: an instruction for an agent, a single tool call, or a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskSpec {
    /// Letters, digits, `_` and `-`.
    pub id: TaskId,
    /// The tasks whose outputs this one waits for and sees.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<TaskId>,
    /// A reference to a list, such as `${find.files}`. The task runs once for each `${item}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<String>,
    /// Files that are put in the agent's first request. A path may be a reference.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attach: Vec<String>,
    /// What the agent is to do.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instruction: String,
    /// A tool to run with no model request, in place of an instruction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// The specialist that does it, from the config's `[agents]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Whether the planner breaks it into tasks of its own, once its dependencies are done.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub subplan: bool,
    /// The tool groups that the agent may use. A specialist has its own by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// A JSON Schema that the output must meet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// A test that the output must pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Whether its dependants run even if it fails.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub optional: bool,
    /// Whether an answer given without any tool call is sent back.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_tool: bool,
    /// The seconds that it is expected to take, for deciding what starts first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate_s: Option<f64>,
    /// The most model turns that it may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    /// A model name to use at the executor's endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Facts to take from each of many documents. An instruction beside it is told for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
}

impl TaskSpec {
    /// A task with no dependencies and no tools.
    pub fn new(id: impl Into<TaskId>, instruction: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            depends_on: Vec::new(),
            for_each: None,
            attach: Vec::new(),
            instruction: instruction.into(),
            call: None,
            agent: None,
            subplan: false,
            tools: Vec::new(),
            output_schema: None,
            check: None,
            optional: false,
            require_tool: false,
            estimate_s: None,
            max_steps: None,
            model: None,
            table: None,
        }
    }

    /// A table task with no dependencies.
    pub fn table(id: impl Into<TaskId>, table: Table) -> Self {
        Self { table: Some(table), ..Self::new(id, "") }
    }

    /// Whether it runs once for each of some items.
    #[doc(hidden)]
    pub fn fans_out(&self) -> bool {
        self.for_each.is_some() || self.table.is_some()
    }
}

/// The tool call that a task consists of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its arguments, which may hold references.
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl Call {
    /// A call of `tool`.
    pub fn new(tool: impl Into<String>, arguments: Map<String, Value>) -> Self {
        Self { tool: tool.into(), arguments }
    }
}

/// A test of a task's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Check {
    /// A shell command that must exit with 0.
    Command(String),
    /// What the verifier must find true of the output.
    Rubric(String),
}
