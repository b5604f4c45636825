//! The planner's patches to a plan: after a task's failure, or after a change to the folder.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_agent::{Brief, Section, Session, Stop};
use taskloom_journal::{RecordKind, Tape};
use taskloom_protocol::{
    EventKind, Plan, Role, RunState, TaskId, TaskSpec, TaskState, TaskStatus,
    text::{excerpt, plain},
};

use super::planner::Planner;
use crate::{
    Error,
    agents::catalog::validate,
    jobs::{answer, context::JobContext, deliverables},
    settings::outdated_plan::OutdatedPlan,
};

pub(super) const INSTRUCTION: &str = include_str!("prompts/replan.txt");
const UPDATE: &str = include_str!("prompts/update-plan.txt");
/// The name on a tape of the deliverables that are missing.
const MISSING: &str = "missing";
/// How much of a list of new or lost files the planner is shown.
const LIST_BYTES: usize = 8000;
/// The planner needs the gist of an output, not all of it.
const OUTPUT_BYTES: usize = 4000;

/// A task as it stood when the planner was asked. Others go on meanwhile, so this is recorded.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskSnapshot {
    pub spec: TaskSpec,
    status: TaskStatus,
    /// Whether the planner has been asked about its failure before.
    #[serde(default)]
    replanned: bool,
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
            replanned: task.replanned,
            result: error.into_iter().chain(output).collect(),
        }
    }

    pub(super) fn section(&self) -> Section {
        let Self { spec, status, result, .. } = self;
        Section::new(format!("task {}, {status}", spec.id), format!("{}{result}", json!(spec)))
    }
}

/// The deliverables that are missing although all went well.
async fn owed_deliverables(context: JobContext<'_>, tape: &Tape) -> Result<Vec<String>, Stop> {
    let slot = tape.aside(MISSING);
    if let Some(missing) = slot.observed()? {
        return Ok(missing);
    }
    let may_owe = |state: &RunState| {
        !state.deliverables.is_empty()
            && answer::gaps(state).is_empty()
            && state.tasks().all(|(_, task)| task.denials.is_empty())
    };
    if !may_owe(&tape.log().state()) {
        return Ok(Vec::new());
    }
    let missing = deliverables::missing(context, tape.log()).await;
    if !missing.is_empty() {
        slot.record(RecordKind::Input, &missing, None);
    }
    Ok(missing)
}

/// The tasks to add or replace, of which there are none if the planner finds no new way. If no task
/// has `failed` and no deliverable is missing, there is nothing to mend.
pub(crate) async fn replan(
    context: JobContext<'_>,
    tape: Tape,
    failed: Option<&TaskId>,
) -> Result<Option<Vec<TaskSpec>>, Stop> {
    let missing = match failed {
        Some(_) => Vec::new(),
        None => owed_deliverables(context, &tape).await?,
    };
    if failed.is_none() && missing.is_empty() {
        return Ok(None);
    }
    let log = tape.log();
    log.announce(None, EventKind::RoleStarted { role: Role::Planner });
    let planner = Planner::new(context, None, &tape).await?;
    let look = async { (failed.cloned(), log.state().planned().map(TaskSnapshot::of).collect()) };
    let (failed, snapshots): (Option<TaskId>, Vec<TaskSnapshot>) =
        tape.aside("tasks").observe(look).await?;

    let mut sections = vec![planner.listing(&tape).await?];
    sections.extend(snapshots.iter().map(TaskSnapshot::section));
    let trouble = match failed {
        Some(task) => format!("Task {task} failed."),
        None => format!("Whatever the tasks say, none has written {}.", missing.join(", ")),
    };
    let instruction = format!("{trouble} {}", INSTRUCTION.trim_end());
    let goal = format!("Goal: {}", log.state().goal);
    let brief = Brief { context: goal, sections, instruction, ..Brief::default() };

    let mut session = Session::open(planner.agent(), tape, brief, None)?;
    let vet = |patch, _: &str| vet(&planner, patch, &snapshots);
    let patch = planner.until_valid(&mut session, "the tasks to add or change", vet);
    Ok(Some(Stop::tolerate(patch.await)?.unwrap_or_default()))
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
    let vet = |patch, _: &str| planner.vet(Plan::new(&goal, outdated.patched(patch)));
    let updated = planner.until_valid(&mut session, "the tasks to add or change", vet).await;
    if !outdated.deliverables.is_empty() {
        log.emit(None, EventKind::DeliverablesNamed { paths: outdated.deliverables.clone() });
    }
    match Stop::tolerate(updated)? {
        Some(plan) => Ok(plan.tasks),
        None => {
            log.emit(None, EventKind::PlanDoubted { doubt: outdated.doubt() });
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
/// No patch gets round a check.
pub(super) fn drop_settled(patch: &mut Vec<TaskSpec>, snapshots: &[TaskSnapshot]) {
    let known: HashMap<_, _> = snapshots.iter().map(|task| (&task.spec.id, task)).collect();
    let is_settled = |task: &&TaskSnapshot| {
        !matches!(task.status, TaskStatus::Pending | TaskStatus::Failed | TaskStatus::Skipped)
    };
    patch.retain(|task| !known.get(&task.id).is_some_and(is_settled));
    if patch.iter().all(|task| known.get(&task.id).is_some_and(|known| known.spec == *task)) {
        patch.clear();
    }
    keep_checks(patch, snapshots);
}

/// Hands the check of each task that has just failed to the one that takes its place: the task of
/// the same id, or else the last new one.
fn keep_checks(patch: &mut [TaskSpec], snapshots: &[TaskSnapshot]) {
    let has_just_failed =
        |task: &&TaskSnapshot| task.status == TaskStatus::Failed && !task.replanned;
    let is_new = |task: &TaskSpec| snapshots.iter().all(|known| known.spec.id != task.id);
    for TaskSnapshot { spec, .. } in snapshots.iter().filter(has_just_failed) {
        let namesake = patch.iter().position(|task| task.id == spec.id);
        let heir = namesake.or(patch.iter().rposition(is_new)).or(patch.len().checked_sub(1));
        if let Some(heir) = heir.filter(|_| spec.check.is_some()) {
            patch[heir].check.clone_from(&spec.check);
        }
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
