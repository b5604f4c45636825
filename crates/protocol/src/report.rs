//! What a run came to, as people and scripts read it.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Accuracy, Approval, CellStatus, Image, Question, Role, RunDoubt, RunId, TaskId, ToolCall,
    Usage, WrittenFile,
};

/// The state of a run and of each of its tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The run's id.
    pub run_id: RunId,
    /// Where the run stands.
    pub status: RunStatus,
    /// What it is for.
    pub goal: String,
    /// The answer of a completed or partial run.
    pub answer: Option<String>,
    /// Why the run did not complete.
    pub error: Option<String>,
    /// The tasks in the plan's order, each followed by its items or by the tasks of its sub-plan.
    pub tasks: Vec<TaskReport>,
    /// The calls that wait for a person.
    pub approvals: Vec<Approval>,
    /// What all model calls used, those of dropped and replaced tasks too.
    pub usage: Usage,
    /// The same, for each role.
    pub usage_by_role: BTreeMap<Role, Usage>,
    /// What the reused work cost in the earlier run.
    pub saved: Usage,
    /// What a person should know.
    pub warnings: Vec<String>,
    /// When it began, in milliseconds since the Unix epoch.
    pub started_ms: i64,
    /// When it last stopped.
    pub finished_ms: Option<i64>,
    /// How many milliseconds it was at work, without pauses and the time between processes.
    pub active_ms: u64,
    /// The run that this one repeats.
    pub rerun_of: Option<RunId>,
    /// The earlier run to rerun with this one's goal as the change, if the planner found it to be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_of: Option<RunId>,
    /// The files that it created, changed or deleted. A rerun does not write what is there already.
    pub files: Vec<WrittenFile>,
    /// For a sample, what the whole run would use, going by the items that were done.
    pub projected: Option<Usage>,
    /// The questions that wait for a person.
    pub questions: Vec<Question>,
    /// What each specialist's model calls used. It is part of the executor's usage.
    pub usage_by_agent: BTreeMap<String, Usage>,
    /// Why the result may be wrong or incomplete. A run that has one is not completed.
    pub doubts: Vec<RunDoubt>,
    /// How many cells of its tables have each status.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cells: BTreeMap<CellStatus, usize>,
    /// What the random samples of its tables showed when it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accuracy: Vec<Accuracy>,
    /// What its agents were told of earlier runs, unasked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memories: Vec<ToldMemory>,
    /// The calls that a person refused.
    pub denials: Vec<Denial>,
    /// The times at which it was stopped, each as a start and an end like [`Self::started_ms`].
    pub pauses: Vec<(i64, i64)>,
}

impl Report {
    /// The answer as a value of the type whose schema the run was given.
    pub fn answer_as<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        match self.answer.as_deref().filter(|_| self.status == RunStatus::Completed) {
            Some(answer) => serde_json::from_str(answer),
            None => {
                let cause = self.error.as_deref().unwrap_or("it has no answer yet");
                Err(serde::de::Error::custom(format!("the run is {}: {cause}", self.status)))
            }
        }
    }

    /// The task with this id.
    pub fn task(&self, id: &str) -> Option<&TaskReport> {
        self.tasks.iter().find(|task| task.id.as_str() == id)
    }
}

/// An entry of the memory, as an agent was told it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToldMemory {
    /// What `memory forget` takes.
    pub id: String,
    /// Its line in the prompt.
    pub text: String,
}

impl ToldMemory {
    #[doc(hidden)]
    pub fn new(id: &str, text: &str) -> Self {
        Self { id: id.to_owned(), text: text.to_owned() }
    }
}

/// The state of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TaskReport {
    /// The task's id.
    pub id: TaskId,
    /// Where it stands.
    pub status: TaskStatus,
    /// Text, or JSON under a schema.
    pub output: Option<Value>,
    /// Why it failed or was skipped.
    pub error: Option<String>,
    /// Whether a rerun took the output from the earlier run.
    pub reused: bool,
    /// Its instruction as the plan gives it, or the tool that it calls.
    pub instruction: String,
    /// The tasks that it waits for.
    pub depends_on: Vec<TaskId>,
    /// The `for_each` task that it is an item of.
    pub item_of: Option<TaskId>,
    /// How often each tool really ran and succeeded.
    pub tool_calls: BTreeMap<String, u32>,
    /// Whether it had tools and completed without a successful call, so that nothing backs its
    /// claims.
    pub unverified: bool,
    /// What its model calls used.
    pub usage: Usage,
    /// When it first started, in milliseconds since the Unix epoch.
    pub started_ms: Option<i64>,
    /// When it ended.
    pub finished_ms: Option<i64>,
    /// For an item of a `for_each` task, its input.
    pub item: Option<Value>,
    /// Why a rerun could not take it whole from an earlier run.
    pub redone_because: Option<String>,
    /// Where the output's quotes were found.
    pub evidence: Vec<Evidence>,
    /// The specialist that the plan gave it to.
    pub agent: Option<String>,
    /// The task whose sub-plan it is part of.
    pub parent: Option<TaskId>,
    /// Why each earlier task of this id failed, before a replan replaced it.
    pub failed_attempts: Vec<String>,
}

/// A tool call that a person refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Denial {
    /// The task that made the call.
    pub task: TaskId,
    /// The tool's name.
    pub tool: String,
    /// The file that the call named, if it named one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What the person said, which may be nothing.
    pub reason: String,
    /// Whether it was only the repeat of a call that a crash had cut short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a call of {} was denied", self.tool)?;
        if self.reason.is_empty() { Ok(()) } else { write!(f, " ({})", self.reason) }
    }
}

/// A quote in a task's output, which was found in something that the task was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    /// Its place in the output, such as `clause` or `parties.0.quote`.
    pub field: String,
    /// The words, as the output has them.
    pub quote: String,
    /// The file that has them, if they came from a file.
    pub file: Option<String>,
    /// The page on which they start, if the file has pages.
    pub page: Option<usize>,
}

impl Evidence {
    /// Evidence with these values.
    #[doc(hidden)]
    pub fn new(field: String, quote: String, file: Option<String>, page: Option<usize>) -> Self {
        Self { field, quote, file, page }
    }
}

/// A line in the list of runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run_id: RunId,
    /// Where it stands.
    pub status: RunStatus,
    /// What it is for.
    pub goal: String,
    /// When it began, in milliseconds since the Unix epoch.
    pub started_ms: i64,
}

impl RunSummary {
    /// A line with these values.
    #[doc(hidden)]
    pub fn new(run_id: RunId, status: RunStatus, goal: String, started_ms: i64) -> Self {
        Self { run_id, status, goal, started_ms }
    }
}

/// One recorded step of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// The model was asked or told something.
    Prompt {
        /// What.
        text: String,
    },
    /// The model replied.
    Reply {
        /// What it said.
        text: String,
        /// What it called.
        calls: Vec<ToolCall>,
        /// What the call used.
        usage: Usage,
    },
    /// The model call failed.
    Failure {
        /// Why.
        error: String,
    },
    /// A tool call returned or was refused.
    Tool {
        /// The tool's name.
        tool: String,
        /// The arguments, as JSON text.
        arguments: String,
        /// What came back.
        result: String,
        /// Whether it ran and succeeded.
        ok: bool,
    },
    /// An image came with the tool result before it.
    Image {
        /// The image, as the model was sent it.
        image: Image,
    },
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// Not finished yet.
    Running,
    /// Every task completed, or a replan made up for those that did not.
    Completed,
    /// There is an answer, and it names what is missing.
    Partial,
    /// There is no usable answer.
    Failed,
    /// It waits for a person.
    Paused,
    /// A signal or the death of its process stopped it.
    Interrupted,
    /// It was cancelled.
    Cancelled,
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Interrupted => "interrupted",
            Self::Cancelled => "cancelled",
        })
    }
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskStatus {
    /// Not started, or stopped with its run.
    Pending,
    /// At work.
    Running,
    /// Waiting for a person.
    Waiting,
    /// Done.
    Completed,
    /// Ran and failed.
    Failed,
    /// Not run, because a dependency did not complete.
    Skipped,
    /// Unfinished when its run was cancelled.
    Cancelled,
}

impl TaskStatus {
    /// Whether the task has an outcome, which resuming its run keeps.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Skipped)
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
        })
    }
}
