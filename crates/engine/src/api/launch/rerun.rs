//! Drafting a run that reuses earlier ones: which runs those are, and what they left in the folder.

use std::collections::BTreeSet;

use taskloom_agent::EarlierRuns;
use taskloom_folder::{FileChange, Inheritance, Overlay, Workspace};
use taskloom_journal::TapeId;
use taskloom_protocol::{Plan, RunId, RunState, RunStatus, TaskSpec, TaskStatus};

use super::new_run::{NewRun, bind, new_run_id};
use crate::{
    Engine, Error, ErrorKind, Rerun,
    jobs::plan,
    rerun::{Reuse, add_if_stored, inheritance_of},
    settings::{Origin, Settings, outdated_plan::OutdatedPlan},
};

/// The most runs that a rerun reads. A chain of reruns that each stop early could have no end.
const MAX_SOURCES: usize = 10;
/// How many of the latest runs of other goals are looked at for those in the same folder.
const RECENT_RUNS: usize = 100;

impl Engine {
    pub(crate) async fn draft_rerun(&self, rerun: Rerun) -> Result<NewRun, Error> {
        let journal = &self.runs.journal;
        let earlier: Settings = journal.settings(&rerun.of).await?;
        let state = journal.state_without_outputs(&rerun.of).await?;
        if rerun.change.as_ref().is_some_and(|words| words.trim().is_empty()) {
            return Err(Error::invalid("the change is empty"));
        }
        let (run_id, fingerprint) = rerun.identity(self).unzip();
        let review = rerun.options.review;
        let keeps_instructions = rerun.options.instructions.is_none();
        let mut options = rerun.options.continuing(earlier.options.clone().without_sample())?;
        if keeps_instructions {
            options = options.with_instructions_read_again()?;
        }
        let Settings { config, options, snapshot, started_in, folder_id, .. } =
            self.settings(options).await?;
        let plan_tape = journal.recording_of(&rerun.of, &TapeId::Plan).await?;
        let mut settings = Settings {
            has_other_memory: !options.shares_memory_with(&earlier.options),
            config,
            options,
            snapshot,
            started_in,
            folder_id,
            first_run: Some(earlier.first_run.clone().unwrap_or_else(|| rerun.of.clone())),
            rerun_of: Some(rerun.of),
            force: rerun.force,
            fingerprint,
            delegated: None,
            planned_files: plan::files_in(&plan_tape).or(earlier.planned_files.clone()),
            outdated_plan: None,
            plan_to_change: None,
            ..earlier.clone()
        };
        settings.answers.extend(state.questions.answers().clone());
        if settings.options.workdir != earlier.options.workdir {
            // A person's answer was about that folder's files.
            settings.answers.clear();
        }
        let plan = match rerun.plan {
            Some(edited) => Some(adopt(edited, &mut settings, &state)),
            None => plan_of(&state, &settings).or_else(|| {
                // Its change never came to a plan.
                settings.changes.pop_if(|_| earlier.plan_to_change.is_some());
                earlier.plan_to_change.clone()
            }),
        };
        settings.follows = settings.follows.filter(|_| plan.is_none());
        let mut plan = plan.map(|plan| bind(plan, &rerun.inputs, &mut settings)).transpose()?;
        if plan.is_some() {
            settings.options.review = review.filter(|_| rerun.change.is_some());
        }
        // What people said of May need not hold for June.
        if settings.input_values() != earlier.input_values() {
            settings.answers.clear();
        }
        let is_known = |id: &&String| {
            state.task(id).is_some()
                || plan.iter().flat_map(|plan| &plan.tasks).any(|task| task.id.as_str() == *id)
        };
        if let Some(unknown) = settings.force.iter().find(|id| !is_known(id)) {
            return Err(Error::invalid(format!(
                "cannot force `{unknown}`: the plan has no such task"
            )));
        }

        let reuse = self.gather_for_rerun(&mut settings, (&state, earlier)).await?;
        settings.answers.extend(rerun.answers);
        let goal = plan.as_ref().map_or(&state.goal, |plan| &plan.goal).clone();
        let mut doubts = Vec::new();
        let warnings = Vec::from_iter(self.withhold_denied(&mut settings));
        if let (Some(plan), Some(agreed)) = (&mut plan, rerun.agreed) {
            (plan.tasks, plan.deliverables) = (agreed.tasks, agreed.deliverables);
            settings.changes.extend(rerun.change);
        } else if let Some(words) = rerun.change {
            let kept =
                plan.take().ok_or_else(|| Error::invalid("that run has no plan to change"))?;
            settings.plan_to_change = Some(kept);
            settings.changes.push(words);
        }
        if let (Some(kept), Some(files)) = (&plan, &settings.planned_files) {
            let toolbox = self.scratch(settings.options.clone())?.toolbox;
            let now = plan::all_files(&toolbox, &reuse.inheritance.overlay()).await;
            match OutdatedPlan::of(kept, files, &now) {
                Some(outdated) if settings.options.replan == Some(false) => {
                    doubts.push(outdated.doubt())
                }
                Some(outdated) => {
                    settings.outdated_plan = Some(outdated);
                    plan = None;
                }
                None => {}
            }
        }
        let mut draft = NewRun {
            run_id: run_id.unwrap_or_else(new_run_id),
            settings,
            goal,
            plan,
            reuse: Some(reuse),
            warnings,
            doubts,
        };
        self.read_agents_md(&mut draft).await?;
        Ok(draft)
    }

    /// A rerun draws on the run that it repeats, and on a later rerun of that in the same folder,
    /// whose outputs are the ones on disk. Each that stopped early passes on its own sources.
    async fn gather_for_rerun(
        &self,
        settings: &mut Settings,
        (repeated, repeated_settings): (&RunState, Settings),
    ) -> Result<Reuse, Error> {
        let journal = &self.runs.journal;
        let mut newer = Vec::new();
        for run in
            journal.runs(u32::MAX).await?.iter().take_while(|it| it.run_id != repeated.run_id)
        {
            let Some(other) = self.settings_if_stored(&run.run_id).await? else { continue };
            if other.first_run == settings.first_run
                && other.options.workdir == settings.options.workdir
            {
                newer.push((journal.state_without_outputs(&run.run_id).await?, other));
                break;
            }
        }
        let newer = newer.iter().map(|(state, settings)| (state, settings));
        let mut earlier = EarlierRuns::new(journal);
        let mut inheritance = None;
        let mut sources = Vec::new();
        let mut passed_on = Vec::new();
        for (state, its_settings) in newer.chain([(repeated, &repeated_settings)]) {
            let changes = earlier.add(state, settings.shares_folder_with(its_settings)).await?;
            if inheritance.is_none() {
                inheritance = Some(self.inherit(&state.run_id, changes, settings).await?);
                if its_settings.input_values() == settings.input_values()
                    && its_settings.options.workdir == settings.options.workdir
                {
                    settings.answers.extend(state.questions.answers().clone());
                }
                // A run lets go of another job's outputs only when it ends.
                settings.is_another_job = its_settings.inputs != settings.inputs
                    || its_settings.is_another_job && stopped_early(state);
            }
            sources.push(state.run_id.clone());
            if stopped_early(state) {
                passed_on.extend(its_settings.sources.iter().cloned());
            }
        }
        for run in passed_on {
            if !sources.contains(&run) && sources.len() < MAX_SOURCES {
                add_if_stored(&mut earlier, journal, &run, settings).await?;
                sources.push(run);
            }
        }
        settings.sources = sources;
        Ok(Reuse { earlier, inheritance: inheritance.unwrap_or_default() })
    }

    /// Has a new run draw on the latest runs in its folder and namespace. An agent is told its goal, so
    /// a run of another goal has little to give but a table's cells. Only the outputs of a run of the
    /// same job are hidden from it; those of others are its inputs.
    pub(crate) async fn gather_from_latest(&self, draft: &mut NewRun) -> Result<(), Error> {
        let journal = &self.runs.journal;
        let ids = |tasks: &mut dyn Iterator<Item = &TaskSpec>| {
            BTreeSet::from_iter(tasks.map(|it| it.id.clone()))
        };
        let mut earlier = EarlierRuns::new(journal);
        let mut inheritance = None;
        let (mut of_goal, mut of_others) = (0, 0);
        for (age, run) in journal.runs(u32::MAX).await?.into_iter().enumerate() {
            let has_goal = run.goal == draft.goal;
            let count = if has_goal { &mut of_goal } else { &mut of_others };
            // The run whose outputs are in the folder is needed, however old.
            let is_wanted = *count < MAX_SOURCES && (has_goal || age < RECENT_RUNS);
            if !(is_wanted || has_goal && inheritance.is_none()) {
                continue;
            }
            let Some(other) = self.settings_if_stored(&run.run_id).await? else { continue };
            let options = &draft.settings.options;
            if !other.options.shares_memory_with(options) {
                continue;
            }
            *count += 1;
            let state = journal.state_without_outputs(&run.run_id).await?;
            let changes = earlier.add(&state, draft.settings.shares_folder_with(&other)).await?;
            let has_same_tasks = |plan: &Plan| {
                ids(&mut plan.tasks.iter()) == ids(&mut state.planned().map(|task| &*task.spec))
            };
            if inheritance.is_none()
                && state.goal == draft.goal
                && draft.plan.as_ref().is_none_or(has_same_tasks)
            {
                inheritance = Some(self.inherit(&run.run_id, changes, &draft.settings).await?);
                if other.input_values() == draft.settings.input_values() {
                    draft.settings.answers = other.answers;
                    draft.settings.answers.extend(state.questions.answers().clone());
                }
            }
            draft.settings.sources.push(run.run_id);
        }
        draft.settings.is_another_job = true;
        draft.reuse = Some(Reuse { earlier, inheritance: inheritance.unwrap_or_default() });
        Ok(())
    }

    /// What `run`, which made these changes, leaves to a run with these settings.
    async fn inherit(
        &self,
        run: &RunId,
        mut changes: Vec<FileChange>,
        settings: &Settings,
    ) -> Result<Inheritance, Error> {
        let its_own = inheritance_of(&self.runs.journal, run).await?;
        let toolbox = self.scratch(settings.options.clone())?.toolbox;
        self.runs.add_interrupted_changes(run, &mut changes).await?;
        let sources = self.runs.sources_of_outputs(run).await?;
        let is_same_folder = settings.shares_folder_with(&self.runs.journal.settings(run).await?);
        let left = move |workspace: &mut Workspace| {
            let mut left = its_own.after(&changes, workspace)?;
            left.note_last_copies(&sources, workspace);
            Ok(if is_same_folder { left } else { left.without_absent_inputs() })
        };
        toolbox.in_folder(&Overlay::default(), left).await.map_err(Error::invalid)
    }

    async fn settings_if_stored(&self, run: &RunId) -> Result<Option<Settings>, Error> {
        match self.runs.journal.settings(run).await.map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            settings => settings.map(Some),
        }
    }
}

fn stopped_early(state: &RunState) -> bool {
    state.status != RunStatus::Completed
        || state.tasks().any(|(_, task)| task.status != TaskStatus::Completed)
}

/// An edited plan, with what it leaves open taken from the earlier run.
fn adopt(mut edited: Plan, settings: &mut Settings, earlier: &RunState) -> Plan {
    settings.origin = Origin::Written;
    settings.planned_files = None;
    for (name, input) in &mut edited.inputs {
        let was_given = settings.given_inputs.as_ref().is_none_or(|given| given.contains(name));
        if was_given || input.default.is_none() {
            let earlier = settings.inputs.get(name).and_then(|input| input.default.clone());
            input.default = earlier.or(input.default.take());
        }
    }
    if edited.goal.is_empty() {
        edited.goal.clone_from(&earlier.goal);
    }
    edited
}

/// A run's plan as it ended, without the failed tasks that a replan made needless.
pub(crate) fn plan_of(state: &RunState, settings: &Settings) -> Option<Plan> {
    let needed: BTreeSet<_> = state.planned().flat_map(|task| &task.spec.depends_on).collect();
    let tasks = state
        .planned()
        .filter(|task| !state.is_made_up_for(task) || needed.contains(&task.spec.id));
    let goal = if settings.inputs.is_empty() { &state.goal } else { &settings.goal_template };
    let mut plan = Plan::new(goal, tasks.map(|task| TaskSpec::clone(&task.spec)).collect());
    plan.inputs.clone_from(&settings.inputs);
    plan.deliverables.clone_from(&state.deliverables);
    state.plan_accepted.then_some(plan)
}
