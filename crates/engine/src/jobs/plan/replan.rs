//! The planner's patches to a plan: after a task's failure, or after a change to the folder.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_agent::{Brief, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{
    EventKind, Plan, Role, TaskId, TaskSpec, TaskState, TaskStatus,
    text::{excerpt, plain},
};

use super::planner::Planner;
use crate::{
    Error, agents::catalog::validate, jobs::context::JobContext,
    settings::outdated_plan::OutdatedPlan,
};

pub(super) const INSTRUCTION: &str = include_str!("prompts/replan.txt");
const UPDATE: &str = include_str!("prompts/update-plan.txt");
/// How much of a list of new or lost files the planner is shown.
const LIST_BYTES: usize = 8000;
/// The planner needs the gist of an output, not all of it.
const OUTPUT_BYTES: usize = 4000;

/// A task as it stood when the planner was asked. Others go on meanwhile, so this is recorded.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskSnapshot {
    pub spec: TaskSpec,
    status: TaskStatus,
    pub result: String,
}

impl TaskSnapshot {
    pub(super) fn of(task: &TaskState) -> Self {
        let output = task
            .output()
            .map(|output| format!("\nOutput: {}", excerpt(&plain(output), OUTPUT_BYTES)));
        let error = task.error().map(|error| format!("\nError: {}", excerpt(error, OUTPUT_BYTES)));
        Self {
            spec: TaskSpec::clone(&task.spec),
            status: task.status,
            result: error.into_iter().chain(output).collect(),
        }
    }

    pub(super) fn section(&self) -> Section {
        let Self { spec, status, result } = self;
        Section::new(format!("task {}, {status}", spec.id), format!("{}{result}", json!(spec)))
    }
}

/// The tasks to add or replace. There are none if the planner finds no new way.
pub(crate) async fn replan(
    context: JobContext<'_>,
    tape: Tape,
    failed: &TaskId,
) -> Result<Vec<TaskSpec>, Stop> {
    let log = tape.log();
    log.announce(None, EventKind::RoleStarted { role: Role::Planner });
    let planner = Planner::new(context, None, &tape).await?;
    let look = async { (failed.clone(), log.state().planned().map(TaskSnapshot::of).collect()) };
    let (failed, snapshots): (TaskId, Vec<TaskSnapshot>) =
        tape.aside("tasks").observe(look).await?;

    let mut sections = vec![planner.listing(&tape).await?];
    sections.extend(snapshots.iter().map(TaskSnapshot::section));
    let instruction = format!("Task {failed} failed. {}", INSTRUCTION.trim_end());
    let goal = format!("Goal: {}", log.state().goal);
    let brief = Brief { context: goal, sections, instruction, ..Brief::default() };

    let mut session = Session::open(planner.agent(), tape, brief, None)?;
    let vet = |patch| vet(&planner, patch, &snapshots);
    let patch = planner.until_valid(&mut session, "the tasks to add or change", vet);
    Ok(Stop::tolerate(patch.await)?.unwrap_or_default())
}

/// The kept plan of a rerun, brought up to date with the folder if the planner can do that.
pub(super) async fn update(
    context: JobContext<'_>,
    outdated: &OutdatedPlan,
    tape: Tape,
) -> Result<Vec<TaskSpec>, Stop> {
    let log = tape.log().clone();
    log.announce(None, EventKind::RoleStarted { role: Role::Planner });
    let planner = Planner::new(context, None, &tape).await?;
    let listing = planner.listing(&tape).await?;
    let goal = log.state().goal.clone();
    let brief = update_brief(outdated, &goal, listing);
    let mut session = Session::open(planner.agent(), tape, brief, None)?;
    let vet = |patch| planner.vet(Plan::new(&goal, outdated.patched(patch)));
    let updated = planner.until_valid(&mut session, "the tasks to add or change", vet).await;
    match Stop::tolerate(updated)? {
        Some(plan) => Ok(plan.tasks),
        None => {
            log.warn(outdated.warning());
            Ok(outdated.tasks.clone())
        }
    }
}

fn update_brief(outdated: &OutdatedPlan, goal: &str, listing: Section) -> Brief {
    let list = |source, files: &[String]| {
        (!files.is_empty()).then(|| Section::new(source, excerpt(&files.join("\n"), LIST_BYTES)))
    };
    let mut sections =
        vec![listing, Section::new("the plan", json!({"tasks": outdated.tasks}).to_string())];
    sections.extend(list("new files", &outdated.gained));
    sections.extend(list("files that are gone", &outdated.lost));
    let instruction = UPDATE.trim_end().to_owned();
    Brief { context: format!("Goal: {goal}"), sections, instruction, ..Brief::default() }
}

/// Takes out of a patch the tasks that cannot be replaced, and all of it if it changes nothing.
pub(super) fn drop_settled(patch: &mut Vec<TaskSpec>, snapshots: &[TaskSnapshot]) {
    let known: HashMap<_, _> = snapshots.iter().map(|task| (&task.spec.id, task)).collect();
    let is_settled = |task: &&TaskSnapshot| {
        !matches!(task.status, TaskStatus::Pending | TaskStatus::Failed | TaskStatus::Skipped)
    };
    patch.retain(|task| !known.get(&task.id).is_some_and(is_settled));
    if patch.iter().all(|task| known.get(&task.id).is_some_and(|known| known.spec == *task)) {
        patch.clear();
    }
}

/// The part of a patch that applies, if the plan is valid with it.
fn vet(
    planner: &Planner<'_>,
    mut patch: Vec<TaskSpec>,
    snapshots: &[TaskSnapshot],
) -> Result<Vec<TaskSpec>, Error> {
    drop_settled(&mut patch, snapshots);
    if patch.is_empty() {
        return Ok(patch);
    }
    let replaced: HashSet<_> = patch.iter().map(|task| &task.id).collect();
    let kept = snapshots.iter().map(|it| it.spec.clone()).filter(|it| !replaced.contains(&it.id));
    let plan = planner.plan_of(kept.chain(patch.iter().cloned()).collect());
    validate(&plan, &planner.catalog)?;
    // What the user wrote may keep its warnings.
    let is_new = |warning: &String| {
        patch.iter().any(|task| warning.starts_with(&format!("task `{}`", task.id)))
    };
    match taskloom_plan::warnings(&plan).into_iter().find(is_new) {
        Some(warning) => Err(Error::invalid(warning)),
        None => Ok(patch),
    }
}
