//! What happens in a run. A run's report is a fold over its stored events.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Approval, ApprovalId, Decision, Digest, Doubt, Evidence, FileWrite, Plan, Question, QuestionId,
    Review, RunId, RunStatus, TaskId, TaskSpec, TaskStatus, ToldMemory, Usage,
};

/// One thing that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The task that it happened to, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// When, in milliseconds since the Unix epoch.
    pub time_ms: i64,
}

impl Event {
    /// An event that happens now.
    #[doc(hidden)]
    pub fn new(task: Option<TaskId>, kind: EventKind) -> Self {
        Self { kind, task, time_ms: Timestamp::now().as_millisecond() }
    }
}

/// The kinds of [`Event`]. Those marked *live* reach a run's watchers but are not stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "callers match on a task's outcome")]
pub enum EventKind {
    /// The run began.
    RunStarted {
        /// Its id.
        run_id: RunId,
        /// What it is for.
        goal: String,
    },
    /// The run repeats an earlier one.
    RerunStarted {
        /// That run.
        of: RunId,
    },
    /// The run does only the first items of each fan-out.
    SampleRequested {
        /// How many.
        items: usize,
    },
    /// The run's agents are given what these files say, such as `AGENTS.md`.
    InstructionsRead {
        /// The files, relative to the working folder.
        files: Vec<String>,
    },
    /// The event's task, or else the planner, was told these entries of the memory unasked.
    MemoriesTold {
        /// The entries.
        memories: Vec<ToldMemory>,
    },
    /// The run went on after a stop.
    RunResumed,
    /// *Live.* A role other than the executor began its work.
    RoleStarted {
        /// Which one.
        role: Role,
    },
    /// A task was taken from a plan that is still being written, so that it can start early.
    TaskProposed {
        /// The task.
        spec: Box<TaskSpec>,
    },
    /// The planner's plan waits for a person's review.
    ReviewRequested {
        /// What the answer refers to.
        id: ApprovalId,
        /// The plan.
        plan: Box<Plan>,
    },
    /// A person reviewed the plan.
    ReviewDecided {
        /// The question.
        id: ApprovalId,
        /// The answer.
        review: Box<Review>,
    },
    /// The plan is whole and valid.
    PlanAccepted {
        /// All of its tasks.
        tasks: Vec<TaskSpec>,
        /// The proposed tasks whose work is thrown away.
        dropped: Vec<TaskId>,
    },
    /// The planner answered the failure of the event's task.
    Replanned {
        /// The tasks that it added or replaced; none if it found no way on.
        tasks: Vec<TaskSpec>,
        /// The skipped tasks that can run after all.
        revived: Vec<TaskId>,
    },
    /// A task began, or went on after a stop or an approval.
    TaskStarted,
    /// A `for_each` task became one task for each item.
    TaskExpanded {
        /// The items, in order.
        items: Vec<Value>,
    },
    /// A task with `subplan` became a graph, or had its graph mended.
    SubplanAccepted {
        /// What the graph is for.
        goal: String,
        /// The tasks that are new or replaced. Those that had been skipped are pending again.
        tasks: Vec<TaskSpec>,
    },
    /// A task cannot be taken whole from an earlier run.
    TaskRedone {
        /// What changed.
        because: String,
    },
    /// A task ended.
    TaskFinished {
        /// How.
        outcome: Outcome,
    },
    /// A model call returned.
    ModelReplied {
        /// Who made it.
        role: Role,
        /// What it used.
        usage: Usage,
    },
    /// Work that was redone in part took some replies from an earlier run.
    RepliesReused {
        /// What they cost there.
        saved: Usage,
    },
    /// *Live.* A model call is held back, by a rate limit or before a retry.
    ModelDelayed {
        /// For how long.
        delay_ms: u64,
        /// Why.
        reason: String,
    },
    /// *Live.* A tool call began.
    ToolStarted {
        /// Tells the call from the task's others. The model's own id may not.
        call: String,
        /// The tool's name.
        tool: String,
        /// The arguments, as the model wrote them.
        arguments: String,
    },
    /// A tool call returned or was refused.
    ToolFinished {
        /// As when the call began.
        #[serde(default)]
        call: String,
        /// The tool's name.
        tool: String,
        /// Whether it ran and succeeded.
        ok: bool,
    },
    /// A tool call created, changed or deleted files.
    FilesWritten {
        /// As when the call began.
        call: String,
        /// What it did.
        files: Vec<FileWrite>,
    },
    /// A task waits for a person.
    ApprovalRequested {
        /// The question.
        approval: Box<Approval>,
    },
    /// A person answered.
    ApprovalDecided {
        /// The question.
        id: ApprovalId,
        /// The answer.
        decision: Decision,
    },
    /// A task, or else the planner, waits for a person's answer.
    QuestionAsked {
        /// The question.
        question: Box<Question>,
    },
    /// A person answered a question.
    QuestionAnswered {
        /// The question.
        id: QuestionId,
        /// The answer.
        answer: String,
    },
    /// Someone asked for the run to be cancelled.
    CancelRequested,
    /// Something that a person should know, which does not stop the run.
    Warning {
        /// What it is.
        message: String,
    },
    /// *Live.* More of what may become the answer.
    AnswerDelta {
        /// The new text.
        text: String,
    },
    /// *Live.* The deltas so far were not the answer after all.
    AnswerDiscarded,
    /// The answer is final. Writing to memory may follow.
    Answered {
        /// The answer.
        answer: String,
        /// What it cost in the earlier run, if a rerun reused it.
        saved: Option<Usage>,
    },
    /// The plan says which files must exist when the run ends.
    DeliverablesNamed {
        /// Their paths, which may hold references to the plan's inputs.
        paths: Vec<String>,
    },
    /// The goal only alters an earlier run's result. This run fails, and a rerun of that one with the
    /// goal as its change does the work.
    ChangeProposed {
        /// The earlier run.
        of: RunId,
    },
    /// The planner has changed an earlier run's plan as a person asked.
    PlanPatched {
        /// How the two differ as plan files.
        diff: String,
    },
    /// The plan as a whole is in doubt.
    PlanDoubted {
        /// Why.
        doubt: Doubt,
    },
    /// The answer is in doubt, until the run is resumed and gives another. The event may name the
    /// task that is the cause.
    AnswerDoubted {
        /// Why.
        doubt: Doubt,
    },
    /// The run ended, or stopped until it is resumed.
    RunFinished {
        /// How.
        status: RunStatus,
        /// Why it did not complete.
        error: Option<String>,
    },
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// Completed, failed or skipped.
    pub status: TaskStatus,
    /// Its result, or the findings of a task that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Why it did not complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What it cost in the earlier run, if a rerun reused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Usage>,
    /// How often each tool ran in the earlier run, if a rerun reused it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reused_calls: BTreeMap<String, u32>,
    /// For a task that is one tool call, the whole result as a value, if the tool has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Where the output's quotes were found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// The files that it read, as it last saw them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    #[schemars(skip)]
    pub read: BTreeMap<String, Digest>,
    /// The globs of which it took every match, each from the top of the working folder.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[doc(hidden)]
    #[schemars(skip)]
    pub globs: BTreeSet<String>,
    /// The cells of a table's document, or what a table knows beside its rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    #[schemars(skip)]
    pub table: Option<Box<crate::TableRecord>>,
    /// Why its output may be wrong or incomplete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// Whether it had a specialist's tools, though its plan names none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_default_tools: bool,
}

#[doc(hidden)]
impl Outcome {
    /// The task gave `output`.
    pub fn completed(output: Value) -> Self {
        Self::new(TaskStatus::Completed, Some(output), None)
    }

    /// The task ran and failed.
    pub fn failed(error: impl Into<String>) -> Self {
        Self::new(TaskStatus::Failed, None, Some(error.into()))
    }

    /// The task did not run.
    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(TaskStatus::Skipped, None, Some(reason.into()))
    }

    fn new(status: TaskStatus, output: Option<Value>, error: Option<String>) -> Self {
        Self {
            status,
            output,
            error,
            saved: None,
            reused_calls: BTreeMap::new(),
            data: None,
            evidence: Vec::new(),
            doubts: Vec::new(),
            read: BTreeMap::new(),
            globs: BTreeSet::new(),
            table: None,
            had_default_tools: false,
        }
    }
}

/// The part that an agent plays.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Breaks the goal into tasks, and mends the plan when one fails.
    Planner,
    /// Does one task.
    Executor,
    /// Judges an output against a rubric.
    Verifier,
    /// Merges the outputs into the answer.
    Aggregator,
    /// Shortens long histories, and distils runs into memory.
    Summarizer,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Planner => "planner",
            Self::Executor => "executor",
            Self::Verifier => "verifier",
            Self::Aggregator => "aggregator",
            Self::Summarizer => "summarizer",
        })
    }
}
