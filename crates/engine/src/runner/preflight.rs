//! What is wrong with a run that can be found before any of its jobs starts.

use taskloom_plan::Catalog;
use taskloom_protocol::{Check, Role, TaskSpec, Work};

use super::run::Run;
use crate::{
    Error,
    agents::models::AgentId,
    settings::{Origin, Settings},
};

/// Finds what is wrong with the settings of the models that the run will use.
pub(crate) fn check_models(run: &Run) -> Result<(), Error> {
    let Settings { options, origin, .. } = &*run.settings;
    let state = run.log.state();
    let works = Vec::from_iter(state.planned().map(|task| Work::of(&task.spec)));
    let is_one_call = matches!(works[..], [Work::Call(_)]);
    let is_planned = *origin == Origin::Planner
        || run.settings.plan_to_change.is_some()
        || options.replan == Some(true)
        || works.iter().any(|work| matches!(work, Work::Subplan(_)));
    let is_used = |agent_id: &AgentId| match agent_id {
        _ if is_one_call && state.plan_accepted => false,
        AgentId::Role(Role::Planner) => is_planned,
        AgentId::Role(Role::Verifier) => state.planned().any(|task| task.spec.check.is_some()),
        AgentId::Role(Role::Summarizer) => run.memory.is_some(),
        AgentId::Role(_) => true,
        AgentId::Specialist(_) => {
            is_planned || state.planned().any(|it| AgentId::of_task(&it.spec) == *agent_id)
        }
    };
    let models = &run.agents.models;
    models.check(models.agent_ids().filter(is_used), options.max_cost.is_some())
}

/// Refuses a confined run that has a task still to do which asks for more than is on offer.
pub(crate) fn check_tasks(run: &Run) -> Result<(), Error> {
    if !run.settings.options.confined {
        return Ok(());
    }
    let Catalog { groups, agents, .. } = run.catalog();
    let excess = |task: &TaskSpec| {
        let shell = matches!(task.check, Some(Check::Command(_))).then_some("shell");
        let mut wanted = task.tools.iter().map(String::as_str).chain(shell);
        if let Some(group) = wanted.find(|group| !groups.contains(*group)) {
            Some(format!("the tool group `{group}` is not on offer"))
        } else if let Some(name) = task.agent.as_ref().filter(|name| !agents.contains_key(*name)) {
            Some(format!("the agent `{name}` is not on offer"))
        } else {
            let model = run.agents.models.config(AgentId::of_task(task)).name.as_ref();
            let other = task.model.as_ref().filter(|name| Some(*name) != model)?;
            Some(format!("the model `{other}` is not on offer; leave out `model`"))
        }
    };
    let state = run.log.state();
    state.planned().filter(|task| !task.status.is_finished()).try_for_each(|task| {
        let refusal = |cause| Err(Error::invalid(format!("task `{}`: {cause}", task.spec.id)));
        excess(&task.spec).map_or(Ok(()), refusal)
    })
}
