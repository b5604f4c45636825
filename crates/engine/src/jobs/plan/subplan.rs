//! Planning one task as a graph of its own, and mending that graph.
//!
//! The planner sees short names, such as `a` for the task `parent.a`. So its requests are the same
//! wherever an item stands in its list, and a rerun can reuse them.

use std::collections::{BTreeMap, BTreeSet};

use taskloom_agent::{Brief, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_plan::{MAX_SUBPLAN_DEPTH, MAX_SUBPLAN_TASKS, MAX_TASKS};
use taskloom_protocol::{RunState, TaskId, TaskSpec, Work};

use super::{
    planner::Planner,
    replan::{self, TaskSnapshot},
};
use crate::{
    Error,
    jobs::{
        Progress, brief_for,
        context::JobContext,
        task::assignment::{Assignment, failure_of, open_failures},
    },
};

const INSTRUCTION: &str = include_str!("prompts/subplan.txt");
/// Without one of these, the folder's files are of no use to a sub-plan.
const FILE_GROUPS: [&str; 4] = ["read", "data", "write", "shell"];

/// A task's place in the run, as its planner is to see it.
struct SubplanState {
    /// The tasks that the parent depends on, by their short names. Its own may depend on them too.
    outer: BTreeMap<TaskId, TaskId>,
    /// The sub-plan so far.
    inner: Vec<TaskSnapshot>,
    /// The first of those whose failure is to be answered.
    failed: Option<TaskId>,
    round: u32,
    may_nest: bool,
}

/// Makes the task's sub-plan, or mends the one that it has.
pub(crate) async fn plan_inside(
    context: JobContext<'_>,
    parent: &Assignment,
    tape: &Tape,
) -> Result<Progress, Stop> {
    let subplan = SubplanState::of(&tape.log().state(), &parent.id)?;
    let tape = tape.branch(&format!("plan{}", subplan.round));
    let planner = Planner::new(context, Some(&parent.groups), &tape).await?;
    let mut sections = Vec::new();
    if FILE_GROUPS.iter().any(|group| planner.catalog.groups.contains(*group)) {
        sections.push(planner.listing(&tape).await?);
    }
    sections.extend(parent.inputs.iter().cloned());
    sections.extend(subplan.inner.iter().map(TaskSnapshot::section));

    let mut agent = planner.agent();
    let caller = planner.let_ask(&mut agent, &tape).await?;
    let brief = subplan.brief(parent, sections);
    let mut session = Session::open(agent, tape.clone(), brief, caller)?;
    let vet = |tasks, _: &str| vet_inside(&planner, tasks, &subplan);
    let tasks = match subplan.failed {
        None => planner.until_valid(&mut session, "a whole new plan", vet).await?,
        Some(_) => {
            let patch = planner.until_valid(&mut session, "the tasks to add or change", vet).await;
            Stop::tolerate(patch)?.unwrap_or_default()
        }
    };

    let state = tape.log().state();
    if tasks.is_empty() {
        let failure = state.task(parent.id.as_str()).and_then(|it| failure_of(&state, it));
        return Err(failure.unwrap_or_else(|| Stop::failed("its sub-plan has no tasks")));
    }
    if state.task_count() + tasks.len() > MAX_TASKS {
        return Err(Stop::failed(format!("sub-plans cannot take a run past {MAX_TASKS} tasks")));
    }
    Ok(Progress::Subplanned { goal: goal_of(parent), tasks: subplan.qualified(tasks, parent) })
}

fn vet_inside(
    planner: &Planner<'_>,
    mut tasks: Vec<TaskSpec>,
    subplan: &SubplanState,
) -> Result<Vec<TaskSpec>, Error> {
    replan::drop_settled(&mut tasks, &subplan.inner);
    if tasks.is_empty() {
        return if subplan.failed.is_some() {
            Ok(tasks)
        } else {
            Err(Error::invalid("the plan has no tasks"))
        };
    }
    let is_nested = |task| matches!(Work::of(task), Work::Subplan(_));
    if let Some(task) = tasks.iter().find(|task| is_nested(task) && !subplan.may_nest) {
        return Err(Error::invalid(format!(
            "task `{}`: sub-plans nest at most {MAX_SUBPLAN_DEPTH} deep, so it cannot have `subplan`",
            task.id
        )));
    }
    let kept = subplan
        .inner
        .iter()
        .map(|it| &it.spec)
        .filter(|it| tasks.iter().all(|new| new.id != it.id));
    let mut all = Vec::from_iter(kept.chain(&tasks).cloned());
    if all.len() > MAX_SUBPLAN_TASKS {
        let cause = format!("a sub-plan has at most {MAX_SUBPLAN_TASKS} tasks; use `for_each`");
        return Err(Error::invalid(cause));
    }
    // A task of the sub-plan hides an outer one of its name.
    let outer = subplan.outer.keys().filter(|name| all.iter().all(|task| task.id != **name));
    let stand_ins = Vec::from_iter(outer.map(|name| TaskSpec::new(name.clone(), "done")));
    all.extend(stand_ins);
    planner.vet(planner.plan_of(all))?;
    Ok(tasks)
}

impl SubplanState {
    fn of(state: &RunState, id: &TaskId) -> Result<Self, Stop> {
        let parent = state.task(id.as_str()).ok_or_else(|| Stop::failed("it has been dropped"))?;
        let source = parent.spec.for_each.as_deref().and_then(taskloom_plan::head_of);
        let outer = parent.spec.depends_on.iter().filter(|id| Some(id.name()) != source);
        let outer = outer.map(|id| (id.name().into(), id.clone()));
        let inner = state.subtasks_of(parent).map(|(_, task)| {
            let mut snapshot = TaskSnapshot::of(task);
            let spec = &mut snapshot.spec;
            spec.id = spec.id.name().into();
            spec.depends_on.iter_mut().for_each(|id| *id = id.name().into());
            spec.model = None;
            snapshot.result = snapshot.result.replace(&format!("task {id}."), "task ");
            snapshot
        });
        Ok(Self {
            outer: outer.collect(),
            inner: inner.collect(),
            failed: open_failures(state, parent).next().map(|task| task.spec.id.name().into()),
            round: parent.subplan.as_ref().map_or(0, |subplan| subplan.rounds),
            may_nest: state.lineage(id).count() < MAX_SUBPLAN_DEPTH,
        })
    }

    fn brief(&self, parent: &Assignment, sections: Vec<Section>) -> Brief {
        let mut lines = vec![INSTRUCTION.trim_end().to_owned()];
        if !self.outer.is_empty() {
            let names = Vec::from_iter(self.outer.keys().map(TaskId::as_str)).join(", ");
            lines.push(format!(
                "These tasks are done, and yours see their outputs by depending on them: {names}."
            ));
        }
        lines.extend(
            parent
                .schema
                .iter()
                .map(|it| format!("The outputs will be merged into JSON of this schema: {it}")),
        );
        lines.push(format!("Goal: {}", goal_of(parent)));
        lines.extend(
            self.failed
                .iter()
                .map(|id| format!("Task {id} failed. {}", replan::INSTRUCTION.trim_end())),
        );
        Brief { sections, ..brief_for(&parent.goal, lines.join("\n")) }
    }

    /// The tasks under their full names, and with what they take over from their parent.
    fn qualified(&self, mut tasks: Vec<TaskSpec>, parent: &Assignment) -> Vec<TaskSpec> {
        let inner = tasks.iter().chain(self.inner.iter().map(|it| &it.spec));
        let inner = BTreeSet::from_iter(inner.map(|task| task.id.clone()));
        let full_name = |name: &TaskId| match self.outer.get(name) {
            Some(outer) if !inner.contains(name) => outer.clone(),
            _ => parent.id.subtask(name.as_str()),
        };
        for task in &mut tasks {
            task.id = full_name(&task.id);
            task.depends_on = task.depends_on.iter().map(full_name).collect();
            if Work::of(task).for_agent().is_some_and(|it| it.agent.is_none()) {
                task.agent.clone_from(&parent.spec.agent);
                task.model.clone_from(&parent.spec.model);
            }
        }
        tasks
    }
}

/// What the parent is to do, in words that stand alone.
fn goal_of(parent: &Assignment) -> String {
    let mut goal = parent.instruction.clone();
    let item = parent.item.as_ref().map(taskloom_protocol::text::plain);
    if let Some(item) = item.filter(|item| !goal.contains(&**item)) {
        goal += &format!("\nIt is about this item: {item}");
    }
    if !parent.attach.is_empty() {
        goal += &format!("\nIts files: {}", parent.attach.join(", "));
    }
    goal
}
