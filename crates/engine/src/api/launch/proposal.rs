//! Work that a person sees before it starts, and that then starts just as they saw it.

use std::collections::BTreeMap;

use serde::Serialize;
use taskloom_agent::Stop;
use taskloom_journal::Log;
use taskloom_protocol::{Column, Plan, Question, TaskId};

use crate::{
    Engine, Error, ErrorKind, Forecast, Rerun, RunRequest, jobs::plan::Person, runner::Estimate,
};

/// How far the planner comes with a goal.
#[doc(hidden)]
pub enum Draft {
    /// The plan that a run would use.
    Plan(Plan),
    /// What it would ask first.
    Question(Question),
}

/// What a rerun would do, and what it would cost.
#[doc(hidden)]
#[derive(Serialize)]
pub struct Proposal {
    /// The changed plan, for [`Rerun::agreed`].
    pub(super) plan: Option<Plan>,
    /// How that differs from the run's.
    pub(super) diff: Option<String>,
    pub(super) forecasts: Vec<Forecast>,
    /// The input of each of those that is an item.
    pub(super) items: BTreeMap<TaskId, String>,
    pub(super) estimate: Estimate,
}

#[doc(hidden)]
impl Engine {
    /// Plans as a run with these options would, and neither runs nor stores anything.
    pub async fn draft_plan(&self, request: RunRequest) -> Result<Draft, Error> {
        let draft = self.draft(request).await?;
        let mut plan = Plan::new(&draft.goal, Vec::new());
        let (run, _) = self.assemble(draft, Log::in_memory)?;
        let tasks = self.ask_planner(&run, Person::ThroughLog).await?;
        let state = run.log.state();
        match (tasks, state.questions.open().next()) {
            (Ok(tasks), _) => {
                (plan.tasks, plan.deliverables) = (tasks, state.deliverables.clone());
                Ok(Draft::Plan(plan))
            }
            (Err(Stop::Waiting), Some(question)) => Ok(Draft::Question(question.clone())),
            // A costly plan waits to be looked at, which is what the caller is about to do.
            (Err(stop), _) => (state.open_review.as_ref())
                .map(|(_, plan)| Draft::Plan(Plan::clone(plan)))
                .ok_or_else(|| Error::new(ErrorKind::Model, stop)),
        }
    }

    /// `rerun` with `column` added to the table `task`, or in place of the one of its name. No model is asked.
    pub async fn with_column(
        &self,
        rerun: Rerun,
        task: &str,
        column: Column,
    ) -> Result<Rerun, Error> {
        let mut plan = self.runs.plan(&rerun.of).await?;
        let table = plan.tasks.iter_mut().find(|it| it.id.as_str() == task);
        let table = table.and_then(|task| task.table.as_mut());
        let table = table.ok_or_else(|| Error::invalid(format!("task `{task}` is not a table")))?;
        match table.columns.iter_mut().find(|known| known.name == column.name) {
            Some(known) => *known = column,
            None => table.columns.push(column),
        }
        Ok(rerun.agreed(plan))
    }
}
