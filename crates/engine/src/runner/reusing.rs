//! Each job, linked to what earlier runs did for it.

use serde_json::json;
use taskloom_agent::{EarlierRuns, JobCache, JobName, Recipe, Sources, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{EventKind, Role, TaskId, TaskSpec, Usage};

use super::run::Run;
use crate::{
    agents::Agents,
    jobs::{
        Progress,
        answer::{self, Answer},
        plan::{self, Person, Proposals, subplan::plan_inside},
        table,
        task::{
            self,
            assignment::{Assignment, Stage, Start},
            resources::TaskResources,
        },
    },
};

/// The run's agents, for the job that has this recipe and looks in these `sources`.
fn agents_for(
    run: &Run,
    sources: impl FnOnce(&EarlierRuns) -> Sources,
    recipe: &Recipe,
    tape: &Tape,
) -> Agents {
    recipe.put_on(tape);
    let is_forced = |task: &TaskId| {
        let is_inside = |forced: &String| {
            task.as_str()
                .strip_prefix(forced)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        run.settings.force.iter().any(is_inside)
    };
    let sources = run.earlier.as_ref().map(|earlier| {
        let sources = match tape.task().is_some_and(is_forced) {
            true => {
                Sources { change: Some("forced".into()), is_forced: true, ..Sources::default() }
            }
            false => sources(earlier),
        };
        let recalled = sources.recalled.filter(|_| !run.settings.has_other_memory);
        Sources { is_forecast: run.is_forecast, recalled, ..sources }
    });
    run.agents.for_job(JobCache::new(recipe.digest(), sources))
}

pub(crate) async fn plan(
    run: &Run,
    tape: Tape,
    proposals: Option<Proposals>,
) -> Result<Vec<TaskSpec>, Stop> {
    let backend = run.agents.backend(Role::Planner);
    let preamble = run.agents.preamble(Role::Planner, "", Vec::new());
    let goal = run.log.state().goal.clone();
    let recipe = Recipe::of_role(&backend, &preamble, &goal, &run.settings.earlier_outputs);
    let agents =
        agents_for(run, |earlier| earlier.sources(&JobName::Plan, &recipe), &recipe, &tape);
    let context = run.context().with_agents(&agents);
    let tasks = plan::plan(context, Person::ThroughLog, tape.clone(), proposals).await?;
    note_savings(&tape, agents.cache.saved());
    note_planners_doubts(&tape, &agents);
    Ok(tasks)
}

/// One start of a task.
pub(crate) struct Attempt {
    pub result: Result<Progress, Stop>,
    /// Those that worked on it, if it got so far.
    pub agents: Option<Agents>,
}

/// Takes a task as far as it can go.
pub(crate) async fn attempt(run: &Run, id: &TaskId, tape: Tape) -> Attempt {
    let mut used = None;
    let work = async {
        let start = Start::of(run.context(), &tape.log().state(), id)?;
        let assignment = match start {
            Start::Expand(items) => return Ok(Progress::Expanded(items)),
            Start::Gather(outcome) => return Ok(Progress::Finished(outcome)),
            Start::Work(assignment) => assignment,
        };
        let resources = TaskResources::of(run.context(), &assignment, &tape).await?;
        let agents = &*used.insert(agents_for_task(run, &assignment, &resources, &tape));
        if assignment.stage == Stage::Planning {
            let context = run.context().with_agents(agents);
            let progress = Box::pin(plan_inside(context, &assignment, &tape)).await?;
            note_savings(&tape, agents.cache.saved());
            note_planners_doubts(&tape, agents);
            return Ok(progress);
        }
        work(run, agents, &assignment, resources, tape).await
    };
    Attempt { result: work.await, agents: used }
}

fn agents_for_task(
    run: &Run,
    assignment: &Assignment,
    resources: &TaskResources,
    tape: &Tape,
) -> Agents {
    let recipe = recipe_of(assignment, resources);
    let sources = |earlier: &EarlierRuns| {
        let mut sources =
            earlier.sources(&earlier.name_of(&run.log.state(), &assignment.id), &recipe);
        if matches!(assignment.stage, Stage::Merging(_)) {
            sources.change = Some("what its sub-plan gave changed".into());
        }
        sources
    };
    agents_for(run, sources, &recipe, tape)
}

fn recipe_of(
    assignment: &Assignment,
    TaskResources { backend, preamble, .. }: &TaskResources,
) -> Recipe {
    let Assignment { spec, goal, instruction, schema, check, inputs, attach, .. } = assignment;
    let demands = json!([schema, check, spec.require_tool, spec.max_steps]);
    let recipe =
        Recipe::of_role(backend, preamble, goal, inputs).for_task(&(instruction, attach), demands);
    match &assignment.stage {
        Stage::Call(call) => recipe.for_call(call, preamble),
        Stage::Table(bound) => recipe.for_task(
            &(instruction, &bound.table.row),
            json!([bound.table.columns, bound.table.second_model]),
        ),
        _ => recipe,
    }
}

async fn work(
    run: &Run,
    agents: &Agents,
    assignment: &Assignment,
    resources: TaskResources,
    tape: Tape,
) -> Result<Progress, Stop> {
    let context = run.context().with_agents(agents);
    let mut outcome = match &assignment.stage {
        Stage::Table(table) => {
            match Box::pin(table::work(context, assignment, table, &resources, tape.clone()))
                .await?
            {
                Progress::Finished(outcome) if outcome.error.is_none() => *outcome,
                other => return Ok(other),
            }
        }
        _ => task::work(context, assignment, resources, tape.clone()).await?,
    };
    let state = run.log.state();
    // It may have been found to differ before a stop.
    let task = state.task(assignment.id.as_str()).filter(|task| task.redone_because.is_none());
    let task = task.filter(|task| state.items_of(task).all(|(_, item)| item.is_reused()));
    match task.filter(|_| agents.cache.is_all_reused()) {
        Some(task) => {
            outcome.saved = Some(agents.cache.saved());
            outcome.reused_calls.clone_from(&task.tool_calls);
        }
        None => {
            drop(state);
            note_savings(&tape, agents.cache.saved());
        }
    }
    Ok(Progress::Finished(outcome.into()))
}

pub(super) fn agents_for_answer(run: &Run, tape: &Tape) -> Agents {
    let backend = run.agents.backend(Role::Aggregator);
    let preamble = answer::preamble(&run.agents, Vec::new());
    let goal = run.log.state().goal.clone();
    let recipe = Recipe::of_role(&backend, &preamble, &goal, &[]);
    agents_for(run, |earlier| earlier.sources(&JobName::Answer, &recipe), &recipe, tape)
}

pub(crate) async fn aggregate(run: &Run, tape: Tape) -> Result<Answer, Stop> {
    let agents = agents_for_answer(run, &tape);
    let text = answer::aggregate(run.context().with_agents(&agents), tape.clone()).await?;
    for doubt in agents.trail.doubts() {
        tape.log().emit(None, EventKind::AnswerDoubted { doubt });
    }
    if agents.cache.is_all_reused() {
        return Ok(Answer { text, saved: Some(agents.cache.saved()) });
    }
    note_savings(&tape, agents.cache.saved());
    Ok(Answer::new(text))
}

fn note_planners_doubts(tape: &Tape, agents: &Agents) {
    for doubt in agents.trail.doubts() {
        tape.log().emit(None, EventKind::PlanDoubted { doubt });
    }
}

fn note_savings(tape: &Tape, saved: Usage) {
    if saved.total_tokens() > 0 && !tape.is_replaying() {
        tape.log().emit(tape.task(), EventKind::RepliesReused { saved });
    }
}
