//! Questions for a person, and their answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ApprovalId, Plan, TaskId};

/// A tool call that waits for a person. The answer holds for these exact arguments only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// What an answer refers to.
    pub id: ApprovalId,
    /// The task that made the call.
    pub task: TaskId,
    /// The tool's group.
    pub group: String,
    /// The tool's name.
    pub tool: String,
    /// The arguments that the tool would get.
    pub arguments: Value,
    /// What would happen, for a person to read: the command, the diff or the arguments.
    pub preview: String,
    /// Whether the call was already started once and may have taken effect.
    pub outcome_unknown: bool,
    /// Whether the call would overwrite what a person has changed in an earlier run's output.
    #[serde(default)]
    pub overwrites_edit: bool,
    /// What the call would cost a person, a sentence each. The preview starts with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<String>,
}

impl Approval {
    /// A request to run `tool` for the first time, previewed by its arguments.
    pub fn new(id: ApprovalId, task: TaskId, group: &str, tool: &str, arguments: Value) -> Self {
        let group = group.to_owned();
        let tool = tool.to_owned();
        let preview = arguments.to_string();
        Self {
            id,
            task,
            group,
            tool,
            arguments,
            preview,
            outcome_unknown: false,
            overwrites_edit: false,
            losses: Vec::new(),
        }
    }

    /// Whether allowing the call's group answers it.
    pub fn can_be_waived(&self) -> bool {
        !self.outcome_unknown && !self.overwrites_edit && self.losses.is_empty()
    }
}

/// A person's answer to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Run this call.
    Approve,
    /// Run this call, and every other of its group for the rest of the run.
    Always,
    /// Do not run it. The model is told the reason, which may be empty.
    Deny(String),
}

/// What to do with a plan that was shown for review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Review {
    /// Run it.
    Accept,
    /// Run this one instead.
    Replace(Plan),
    /// Have the planner change it as this text says, and review it again.
    Revise(String),
    /// Run nothing.
    Reject,
}
