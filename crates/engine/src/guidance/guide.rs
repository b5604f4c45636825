//! The points at which a job lets its model be helped.

use async_trait::async_trait;
use serde_json::Value;
use taskloom_agent::{Agent, Brief, Caller, Stop, ToolAccess};
use taskloom_journal::Tape;
use taskloom_plan::Catalog;
use taskloom_protocol::{Plan, RunState, TaskSpec};

use super::steering::Steering;
use crate::Error;

/// Help for one kind of model. Each default is no help.
///
/// What a method sees of the world it puts on the tape, so that its job can be resumed and replayed.
#[async_trait]
pub(crate) trait Guide: Sync {
    /// How the planner is to write, if not as usual.
    async fn plan_format(&self, _: Planning<'_>) -> Result<Option<PlanFormat>, Stop> {
        Ok(None)
    }

    /// The tasks in a reply of that format.
    fn read_plan(&self, reply: &str) -> Result<Vec<TaskSpec>, Error> {
        Ok(taskloom_plan::parse_reply(reply)?)
    }

    /// Corrects the first plan for `goal`, before it is validated.
    fn correct_plan(&self, _tasks: &mut [TaskSpec], _goal: &str, _: &Catalog) {}

    /// Corrects or refuses what the planner has made of a plan, for the user's wish.
    fn correct_change(&self, _wish: &str, _plan: &Plan, changed: Plan) -> Result<Plan, Error> {
        Ok(changed)
    }

    /// Whether a task that needs no tool is still offered the one that loads skills.
    fn allows_spare_tools(&self) -> bool {
        true
    }

    /// Adds to the first message of a task that has tools and no attached file.
    async fn steer(
        &self,
        _: GuidedTask<'_>,
        _: &mut Brief,
        _: &mut Caller<'_>,
    ) -> Result<Steering, Stop> {
        Ok(Steering::default())
    }

    /// Whether any figure in an answer may be made up, so that each needs a source.
    fn distrusts_figures(&self) -> bool {
        false
    }

    /// What is amiss with the language of `prose`, as the answer to `instruction`.
    fn object_to_language(&self, _prose: &str, _instruction: &str) -> Option<Objection> {
        None
    }

    /// Whether a quote that is still invented after one warning becomes null, where it would
    /// otherwise fail its task.
    fn strikes_invented_quotes(&self) -> bool {
        false
    }

    /// How many characters a server is to allow in a table's quote or value.
    fn longest_text(&self) -> Option<u64> {
        None
    }

    /// Whether it gives a cell's value before the quote, and has code quote where it cannot.
    fn quotes_poorly(&self) -> bool {
        false
    }

    /// The run's answer, if it is better given without the aggregator.
    fn ready_answer(&self, _: &RunState) -> Option<String> {
        None
    }
}

pub(super) struct Unguided;

impl Guide for Unguided {}

/// A planner that is about to be asked.
pub(crate) struct Planning<'a> {
    pub access: &'a ToolAccess,
    pub catalog: &'a Catalog,
    pub is_subplan: bool,
    pub tape: &'a Tape,
}

/// What a planner is told, and how it must reply.
pub(crate) struct PlanFormat {
    pub rules: &'static str,
    /// What follows the list of tools, since it differs from folder to folder.
    pub example: String,
    pub schema: Value,
    /// Whether the planner needs the server to hold it to the schema, which a tool would undo. Its
    /// plan may yet be corrected, so no task starts before it is whole.
    pub is_constrained: bool,
}

/// A task whose agent is about to begin.
pub(crate) struct GuidedTask<'a> {
    pub access: &'a ToolAccess,
    pub agent: &'a Agent<'a>,
    pub instruction: &'a str,
    pub goal: &'a str,
    pub tape: &'a Tape,
}

/// Why an answer goes back.
pub(crate) struct Objection {
    /// What the model is told.
    pub reminder: String,
    /// What the user is told, if the answer stays as it is.
    pub doubt: Option<taskloom_protocol::Doubt>,
}
