//! What a rerun would do. It runs each job as the rerun would, and stops it before anything that
//! costs or changes something.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use taskloom_agent::Stop;
use taskloom_coordinator::{Command, Coordinator, Job, JobEnd, Limits, Snapshot};
use taskloom_journal::{Tape, TapeId};
use taskloom_protocol::{EventKind, Outcome, Role, RunState, TaskId, TaskState, Usage};

use super::{Estimate, reusing, run::Run, steps};
use crate::{
    Error,
    agents::Agents,
    jobs::{Progress, answer, task::assignment::is_sole_task},
};

/// What a rerun would do with one task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Forecast {
    /// The task, or `@planner` or `@aggregator`.
    pub task: TaskId,
    /// What would become of it.
    pub prospect: Prospect,
    /// Why. For a reused task, the tools that could not be checked, if any.
    pub reason: String,
    /// Whether a reused task's output differs from that in the run to be repeated, since a later
    /// run has redone it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_changed: bool,
}

/// What would become of a task in a rerun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prospect {
    /// Its earlier output serves.
    Reuse,
    /// It is done again.
    Redo,
    /// It is done again only if a task before it gives another output than last time.
    Depends,
}

impl Forecast {
    pub(crate) fn of_patch(diff: String) -> Self {
        Self::new("@planner", Prospect::Redo, format!("the plan changes so:\n{}", diff.trim_end()))
    }

    fn new(task: &str, prospect: Prospect, reason: impl ToString) -> Self {
        Self { task: task.into(), prospect, reason: reason.to_string(), is_changed: false }
    }
}

/// `earlier` is the state of the run that would be repeated.
pub(crate) async fn forecast(
    run: &Run,
    earlier: &RunState,
) -> Result<(Vec<Forecast>, Estimate), Error> {
    if !run.log.state().plan_accepted {
        let planning = Forecast::new("@planner", Prospect::Redo, "the earlier run has no plan");
        return Ok((vec![planning], Estimate::default()));
    }
    let limits =
        Limits { concurrency: 1, max_replans: 0, starts_early: false, checks_deliverables: false };
    let mut coordinator = Coordinator::new(Snapshot::of(&run.log.state(), limits))?;
    let twins = earlier.tasks().map(|(_, task)| (name_of(earlier, task), task)).collect();
    let mut walk =
        Walk { run, earlier, twins, unknown: HashSet::new(), estimate: Estimate::default() };
    let outdated = run.settings.outdated_plan.iter().map(|it| (Prospect::Redo, it.change()));
    let warnings = run.log.state().warnings.clone().into_iter().map(|it| (Prospect::Reuse, it));
    let of_plan =
        outdated.chain(warnings).map(|(prospect, why)| Forecast::new("@planner", prospect, why));
    let mut forecasts = Vec::from_iter(of_plan);
    while let Some(command) = coordinator.poll() {
        let task = match command {
            Command::Start { job: Job::Task(task), .. } => task,
            Command::Record(change) => {
                steps::record(&run.log, change, Vec::new());
                continue;
            }
            _ => break,
        };
        let end = match walk.visit(&task).await {
            Visited::Expanded(end) => end,
            Visited::Failed => JobEnd::Failed,
            Visited::Judged(forecast) => {
                forecasts.push(forecast);
                JobEnd::Completed
            }
        };
        coordinator.handle_report(Job::Task(task), end.into())?;
    }
    if !is_sole_task(&run.log.state()) {
        forecasts.push(walk.answer().await);
    }
    Ok((forecasts, walk.estimate))
}

/// What a task is known by from run to run. An item goes by its input, since its number may shift.
fn name_of(state: &RunState, task: &TaskState) -> (TaskId, Option<String>) {
    (task.spec.id.clone(), state.item_of(task).map(ToString::to_string))
}

struct Walk<'a> {
    run: &'a Run,
    earlier: &'a RunState,
    /// Its tasks, by name.
    twins: HashMap<(TaskId, Option<String>), &'a TaskState>,
    /// The tasks whose output only the rerun can tell.
    unknown: HashSet<TaskId>,
    estimate: Estimate,
}

enum Visited {
    /// It became items or a sub-plan, and will come up again after them.
    Expanded(JobEnd),
    Judged(Forecast),
    /// It fails as it did before, at no cost.
    Failed,
}

impl<'a> Walk<'a> {
    async fn visit(&mut self, id: &TaskId) -> Visited {
        let log = &self.run.log;
        let upstream = self.unknown_input_of(id);
        let tape = self.run.blank_tape(TapeId::of_task(&log.state(), id));
        let reusing::Attempt { result, agents } =
            reusing::attempt(self.run, id, tape.clone()).await;
        let notes = agents.as_ref().map(|it| it.cache.notes()).unwrap_or_default();
        let result = match result {
            Ok(Progress::Finished(outcome)) => Ok(*outcome),
            Ok(expansion) => {
                let end = steps::end_of(&log.state(), &Job::Task(id.clone()), &expansion);
                log.emit(Some(id), expansion.into());
                return Visited::Expanded(end);
            }
            // The sub-plan will be mended as it was before.
            Err(Stop::Failed { reason, .. }) if self.repeats_a_failure(id, agents.as_ref()) => {
                log.emit(Some(id), EventKind::TaskFinished { outcome: Outcome::failed(reason) });
                return Visited::Failed;
            }
            Err(stop) => {
                agents.iter().for_each(|agents| assume_writes(agents, &tape));
                Err(stop)
            }
        };
        let redone = log.state().task(id.as_str()).and_then(|task| task.redone_because.clone());
        let redone = redone.or_else(|| result.as_ref().err().map(Stop::to_string));
        let twin = self.twin_of(id);
        if result.is_err() || upstream.is_some() {
            self.unknown.insert(id.clone());
            let mut before = twin.map(|it| it.usage).unwrap_or_default();
            before += twin.and_then(|it| it.outcome.as_ref()?.saved).unwrap_or_default();
            self.estimate.add(agents.map(|it| it.cache.outlay()).unwrap_or_default(), before);
        }
        let outputs =
            result.as_ref().ok().zip(twin).map(|(now, then)| (&now.output, then.output()));
        let differs = outputs.is_some_and(|(now, then)| now.as_ref() != then);
        // Later tasks are judged as if this one gave what it gave before.
        let outcome = result.unwrap_or_else(|_| self.earlier_outcome(id));
        log.emit(Some(id), EventKind::TaskFinished { outcome });
        let (prospect, reason) = match (redone, upstream) {
            (Some(reason), _) => (Prospect::Redo, reason),
            (_, Some(task)) => (Prospect::Depends, format!("only if the output of {task} changes")),
            _ if differs => {
                (Prospect::Reuse, "it has changed, and a later run has redone it".into())
            }
            _ => (Prospect::Reuse, notes.join("; ")),
        };
        let is_changed = differs && prospect == Prospect::Reuse;
        Visited::Judged(Forecast { is_changed, ..Forecast::new(id.as_str(), prospect, reason) })
    }

    fn twin_of(&self, id: &TaskId) -> Option<&'a TaskState> {
        let state = self.run.log.state();
        self.twins.get(&name_of(&state, state.task(id.as_str())?)).copied()
    }

    async fn answer(&mut self) -> Forecast {
        let mut before: Usage =
            self.earlier.usage_by_role.get(&Role::Aggregator).copied().unwrap_or_default();
        before += self.earlier.answer_saved.unwrap_or_default();
        let forecast = |prospect, reason: &str| Forecast::new("@aggregator", prospect, reason);
        if !self.unknown.is_empty() {
            self.estimate.add(Default::default(), before);
            return forecast(Prospect::Depends, "only if an output changes");
        }
        let tape = self.run.blank_tape(TapeId::Answer(0));
        let agents = reusing::agents_for_answer(self.run, &tape);
        match answer::aggregate(self.run.context().with_agents(&agents), tape).await {
            Ok(_) => forecast(Prospect::Reuse, ""),
            Err(stop) => {
                self.estimate.add(agents.cache.outlay(), before);
                forecast(Prospect::Redo, &agents.cache.redone_because().unwrap_or(stop.to_string()))
            }
        }
    }

    fn repeats_a_failure(&self, id: &TaskId, agents: Option<&Agents>) -> bool {
        let is_subtask = self.run.log.state().lineage(id).count() > 1;
        is_subtask && agents.is_some_and(|it| it.cache.is_all_reused() && it.cache.job().is_some())
    }

    fn earlier_outcome(&self, id: &TaskId) -> Outcome {
        let runs = self.run.earlier.as_ref();
        let entry = runs.and_then(|runs| runs.id_of(&runs.name_of(&self.run.log.state(), id)));
        let entry = entry.and_then(|id| self.earlier.task(id.as_str()));
        let mut outcome =
            Outcome::completed(entry.and_then(|it| it.output().cloned()).unwrap_or_default());
        outcome.data = entry.and_then(|it| it.data().cloned());
        outcome.table = self.twin_of(id).and_then(|it| it.outcome.as_ref()?.table.clone());
        outcome
    }

    fn unknown_input_of(&self, id: &TaskId) -> Option<TaskId> {
        let state = self.run.log.state();
        let task = state.task(id.as_str())?;
        let items = state.items_of(task).chain(state.subtasks_of(task)).map(|(id, _)| id);
        task.spec.depends_on.iter().cloned().chain(items).find(|input| self.unknown.contains(input))
    }
}

/// Shows later tasks the files that this one wrote in the earlier run.
fn assume_writes(agents: &Agents, tape: &Tape) {
    for call in agents.cache.job().iter().flat_map(|job| job.calls_with_effects()) {
        call.clone().into_reused().announce_writes(tape, "");
    }
}
