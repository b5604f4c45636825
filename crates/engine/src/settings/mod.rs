//! What a run was started with, as the journal stores it. It holds no key.

mod confine;
pub(crate) mod options;
pub(crate) mod outdated_plan;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_agent::Section;
use taskloom_journal::{Driver, RunSettings};
use taskloom_memory::Snapshot;
use taskloom_protocol::{Input, Message, Plan, QuestionId, RunId};

use self::outdated_plan::OutdatedPlan;
use crate::{Config, RunOptions, WorkspaceId};

/// The file in which a working folder instructs agents.
pub(crate) const AGENTS_MD: &str = "AGENTS.md";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    #[serde(with = "crate::config::Stored")]
    pub config: Config,
    pub options: RunOptions,
    /// The folder that the run was started from, which need not be the one that it works in.
    pub started_in: Option<PathBuf>,
    /// Tells the working folder from others, whatever it is renamed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<String>,
    pub origin: Origin,
    /// A written plan's inputs, each with its value as the default.
    pub inputs: BTreeMap<String, Input>,
    /// The inputs whose values were given, and so outlast an edit of their defaults. None if the
    /// run did not record that.
    pub given_inputs: Option<BTreeSet<String>>,
    /// A written plan's goal before its inputs were filled in.
    pub goal_template: String,
    pub answer_schema: Option<Value>,
    /// The memory as the run began.
    pub snapshot: Snapshot,
    /// Whether the run that this one repeats had another folder's or namespace's memory.
    pub has_other_memory: bool,
    /// What the run that this one follows came to. A copy, since that run may be pruned.
    pub earlier_outputs: Vec<Section>,
    /// That run, if this one's goal may turn out to be a change of its plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<RunId>,
    /// The conversation that an agent continues.
    pub conversation: Vec<Message>,
    /// The files that those outputs, or that conversation, rest on.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub earlier_files: BTreeSet<PathBuf>,
    pub rerun_of: Option<RunId>,
    pub force: Vec<String>,
    /// What people told the runs that this one repeats.
    pub answers: BTreeMap<QuestionId, String>,
    /// What [`AGENTS_MD`] said as the run began.
    pub agents_md: Option<String>,
    /// The run that a chain of reruns began with.
    pub first_run: Option<RunId>,
    /// The runs whose work this one may reuse, newest first.
    pub sources: Vec<RunId>,
    /// Whether what those wrote was meant to last, as for another value of the plan's inputs.
    pub is_another_job: bool,
    /// If a rerun keeps a planner's plan that names files, the files that it was made for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_files: Option<Vec<String>>,
    /// A kept plan that the planner is to bring up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated_plan: Option<OutdatedPlan>,
    /// What people have asked to be changed since the goal was set, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// A kept plan to which the planner is to make the last of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_to_change: Option<Plan>,
    /// If workers drive the run, the epoch of their ticket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated: Option<u64>,
    /// The customer whose run it is, on a service that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspaceId>,
    /// What was asked for, if the run's id comes from a key.
    pub fingerprint: Option<String>,
}

impl Settings {
    /// Whether both runs work in one folder, whatever it has been renamed to.
    pub fn shares_folder_with(&self, other: &Self) -> bool {
        self.options.workdir == other.options.workdir
            || self.folder_id.is_some() && self.folder_id == other.folder_id
    }

    /// Whether the run is one agent that answers a person, with no larger goal to serve.
    pub(crate) fn is_chat(&self) -> bool {
        self.origin == Origin::Agent
    }

    /// Whether [`Self::earlier_outputs`] are those of a run for this goal.
    pub(crate) fn follows_run_for(&self, goal: &str) -> bool {
        self.earlier_outputs.last().is_some_and(|whole| whole.text.starts_with(&goal_line(goal)))
    }

    /// What is added to the prompts of the roles that work for the user.
    pub(crate) fn instructions(&self) -> Option<String> {
        let of_folder = self
            .agents_md
            .iter()
            .filter(|_| self.options.agents_md != Some(false))
            .map(|text| format!("The working folder's {AGENTS_MD} says:\n{}", text.trim()));
        let parts = Vec::from_iter(of_folder.chain(self.options.all_instructions()));
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    /// The plan's inputs, as references find them.
    pub(crate) fn input_values(&self) -> Value {
        let values = self.inputs.iter().map(|(name, input)| (name, input.default.clone()));
        values.collect()
    }
}

/// How the last of a follow-up's earlier outputs begins.
pub(crate) fn goal_line(goal: &str) -> String {
    format!("Its goal: {goal}\n")
}

/// `goal` as it stands after `changes`. Only roles that see the whole are told, so that tasks are reused.
pub(crate) fn with_changes(goal: &str, changes: &[String]) -> String {
    changes
        .iter()
        .fold(goal.to_owned(), |goal, change| format!("{goal}\nLater the user asked: {change}"))
}

impl RunSettings for Settings {
    fn driver(&self) -> Driver {
        if self.delegated.is_some() { Driver::Workers } else { Driver::Process }
    }
}

/// Where a run's plan comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    #[default]
    Planner,
    Written,
    /// One task, made from the message.
    Agent,
}
