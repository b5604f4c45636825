//! What a caller asks the engine to run.

use std::collections::BTreeMap;

use serde_json::Value;
use taskloom_protocol::{Plan, QuestionId, RunId};

use crate::RunOptions;

/// A new run: a goal to plan, a written plan, or one agent on its own. Text converts to a goal.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunRequest {
    pub(crate) kind: RunKind,
    pub(crate) options: RunOptions,
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) after: Option<RunId>,
    pub(crate) answer_schema: Option<Value>,
    pub(crate) key: Option<String>,
    pub(crate) reuses: bool,
    pub(crate) specialist: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum RunKind {
    Goal(String),
    Plan(Plan),
    Agent(String),
}

impl RunRequest {
    /// Plans the goal, executes the plan and aggregates the outputs.
    pub fn goal(goal: impl Into<String>) -> Self {
        Self::new(RunKind::Goal(goal.into()))
    }

    /// Executes a written plan and aggregates the outputs.
    pub fn plan(plan: Plan) -> Self {
        Self::new(RunKind::Plan(plan))
    }

    /// Gives the message to one agent that has every tool group on offer.
    pub fn agent(message: impl Into<String>) -> Self {
        Self::new(RunKind::Agent(message.into()))
    }

    /// Gives the message to the [specialist](crate::Specialist) of this name.
    pub fn specialist(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { specialist: Some(name.into()), ..Self::agent(message) }
    }

    fn new(kind: RunKind) -> Self {
        Self {
            kind,
            options: RunOptions::default(),
            inputs: BTreeMap::new(),
            after: None,
            answer_schema: None,
            key: None,
            reuses: false,
            specialist: None,
        }
    }

    /// Sets how the run is to go.
    pub fn options(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }

    /// Fills one of a written plan's inputs.
    pub fn input(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.inputs.insert(name.into(), value.into());
        self
    }

    /// Builds on an earlier run. A goal or plan sees its outputs, and an agent continues its
    /// conversation.
    pub fn after(self, run: RunId) -> Self {
        Self { after: Some(run), ..self }
    }

    /// Asks for an answer that is JSON and meets this schema.
    pub fn answer_schema(self, schema: impl Into<Value>) -> Self {
        Self { answer_schema: Some(schema.into()), ..self }
    }

    /// Takes unchanged work from the latest runs in the same folder and namespace, as a rerun does.
    pub fn reuse(self, on: bool) -> Self {
        Self { reuses: on, ..self }
    }

    /// Derives the run's id from `key`, so that the work starts at most once for as long as the run
    /// is stored. Starting it again is a conflict, and [`Engine::find_by_key`](crate::Engine::find_by_key) gives
    /// the first run.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }
}

impl From<&str> for RunRequest {
    fn from(goal: &str) -> Self {
        Self::goal(goal)
    }
}

impl From<String> for RunRequest {
    fn from(goal: String) -> Self {
        Self::goal(goal)
    }
}

/// A new run that redoes only what has changed since an earlier one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rerun {
    pub(crate) of: RunId,
    pub(crate) plan: Option<Plan>,
    pub(crate) change: Option<String>,
    pub(crate) agreed: Option<Plan>,
    pub(crate) answers: BTreeMap<QuestionId, String>,
    pub(crate) key: Option<String>,
    pub(crate) force: Vec<String>,
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) options: RunOptions,
}

impl Rerun {
    /// Reruns `run` with its own plan.
    pub fn of(run: RunId) -> Self {
        Self {
            of: run,
            plan: None,
            change: None,
            agreed: None,
            answers: BTreeMap::new(),
            key: None,
            force: Vec::new(),
            inputs: BTreeMap::new(),
            options: RunOptions::default(),
        }
    }

    /// Uses an edited plan.
    pub fn plan(self, plan: Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Has the planner change the plan as these words ask. Later reruns keep the changed plan.
    pub fn change(self, words: impl Into<String>) -> Self {
        Self { change: Some(words.into()), ..self }
    }

    /// Takes `plan`'s tasks and deliverables as what the change comes to, and asks no planner.
    #[doc(hidden)]
    pub fn agreed(self, plan: Plan) -> Self {
        Self { agreed: Some(plan), ..self }
    }

    /// Gives another answer to a question that a task asked.
    pub fn answer(mut self, question: QuestionId, answer: impl Into<String>) -> Self {
        self.answers.insert(question, answer.into());
        self
    }

    /// Makes the run's id from `key`, so that the rerun starts once however often it is asked for.
    #[doc(hidden)]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Redoes this task even if nothing changed.
    pub fn force(mut self, task: impl Into<String>) -> Self {
        self.force.push(task.into());
        self
    }

    /// Changes one of the plan's inputs.
    pub fn input(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.inputs.insert(name.into(), value.into());
        self
    }

    /// Changes how the run is to go.
    pub fn options(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }
}
