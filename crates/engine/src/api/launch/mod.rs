//! From a request to a run under way. All that can be checked is checked before a run is stored.

mod chat;
mod keyed;
mod new_run;
pub(crate) mod proposal;
pub(super) mod rerun;

use std::{sync::Arc, time::Duration};

use taskloom_agent::Stop;
use taskloom_journal::{Claim, Driver, Log, TapeId, Watcher};
use taskloom_protocol::{
    Event, EventKind, Plan, Report, Role, RunId, RunState, RunStatus, TaskSpec, text::plain,
};
use tokio::{sync::mpsc, time::timeout};
use tracing::{Instrument, field::Empty};

use self::{new_run::NewRun, proposal::Proposal};
use crate::{
    Engine, Error, ErrorKind, Forecast, Rerun, RunHandle, RunOptions, RunRequest,
    agents::catalog::validate,
    jobs::plan::{self, Person},
    rerun::Reuse,
    runner::{self, Host, preflight, run::Run},
    settings::{AGENTS_MD, Origin, Settings},
};

/// A stored run that is about to be worked on.
struct Launch {
    run: Run,
    driver: Driver,
    claim: Claim,
    watcher: Watcher,
    events: mpsc::UnboundedReceiver<Event>,
    /// The position in the log that the run's state was read up to.
    position: u64,
}

impl Engine {
    /// Starts a run and waits for its report.
    pub async fn run(&self, request: impl Into<RunRequest>) -> Result<Report, Error> {
        self.start(request).await?.report().await
    }

    /// Starts a run. It is in the journal by the time that this returns.
    pub async fn start(&self, request: impl Into<RunRequest>) -> Result<RunHandle, Error> {
        let request = request.into();
        self.refuse_if_keyed(&request).await?;
        let keyed = request.key.is_some().then(|| request.clone());
        let started = self.launch(Box::pin(self.draft(request)).await?).await;
        if let (Err(_), Some(request)) = (&started, keyed) {
            // Another caller may have come with the same key meanwhile.
            self.refuse_if_keyed(&request).await?;
        }
        started
    }

    /// Goes on with a run from its last recorded effect. `options` change those that it remembers.
    pub async fn resume(&self, run: &RunId, options: RunOptions) -> Result<RunHandle, Error> {
        let journal = &self.runs.journal;
        let mut settings: Settings = journal.settings(run).await?;
        let claim = journal.claim(run).await?;
        let is_under_way = self.runs.workers().is_under_way(run, &settings, &options).await?;
        let (state, position) = journal.state(run).await?;
        let (watcher, events) = mpsc::unbounded_channel();
        if state.status == RunStatus::Completed {
            let report = tokio::spawn(std::future::ready(state.report()));
            return Ok(RunHandle::new(run.clone(), events, mpsc::unbounded_channel().0, report));
        }
        if is_under_way {
            let approver = self.approver.clone();
            return self
                .runs
                .workers()
                .follow(run, settings, claim, approver, (watcher, events))
                .await;
        }
        settings.options = options.continuing(settings.options)?.checked()?;
        self.refuse_if_told_of_denied(run).await?;
        settings.config = self.config.without_secrets();
        settings.delegated = None;
        let driver = self.runs.workers().admit(&settings).await?;
        let reuse = Reuse::of(journal, run, &settings).await?;
        let run = self.equip(settings, journal.log(state, Some(watcher.clone())), reuse)?;
        check(&run, driver)?;
        journal.set_settings(run.log.run_id(), &run.settings).await?;
        run.log.emit(None, EventKind::RunResumed);
        run.log.commit().await?;
        self.set_off(Launch { run, driver, claim, watcher, events, position }).await
    }

    /// Starts a new run that takes from an earlier one whatever has not changed.
    pub async fn rerun(&self, rerun: Rerun) -> Result<RunHandle, Error> {
        let draft = Box::pin(self.draft_rerun(rerun)).await?;
        self.launch(draft).await
    }

    /// Says what a rerun would redo and why, with no new run. Only a change in words takes a model.
    #[doc(hidden)]
    pub async fn forecast(&self, rerun: Rerun) -> Result<Vec<Forecast>, Error> {
        let Proposal { diff, forecasts, .. } = self.propose(rerun).await?;
        Ok(diff.map(Forecast::of_patch).into_iter().chain(forecasts).collect())
    }

    /// The same, with the changed plan and the cost.
    #[doc(hidden)]
    pub async fn propose(&self, rerun: Rerun) -> Result<Proposal, Error> {
        let (earlier, _) = self.runs.journal.state(&rerun.of).await?;
        let mut draft = Box::pin(self.draft_rerun(rerun.clone())).await?;
        let (mut plan, mut diff) = (rerun.agreed.clone(), None);
        if draft.settings.plan_to_change.is_some() {
            let (changed, patch) = Box::pin(self.plan_for(draft)).await?;
            draft = Box::pin(self.draft_rerun(rerun)).await?;
            (draft.plan, draft.settings.options.review) = (Some(changed.clone()), None);
            (plan, diff) = (Some(changed), patch);
        } else if let Some(agreed) = &plan {
            diff = Some(plan::diff(&self.runs.plan(&rerun.of).await?, agreed));
        }
        let outdated = draft.settings.outdated_plan.as_ref();
        // The tasks that the planner is likely to leave alone are still worth a forecast.
        draft.plan = draft.plan.or(outdated.map(|it| Plan::new(&draft.goal, it.tasks.clone())));
        let (mut run, _) = self.assemble(draft, Log::in_memory)?;
        (run.is_forecast, run.decisions) = (true, run.decisions.unsaved());
        let forecasts = Box::pin(runner::forecast(&run, &earlier)).await;
        run.toolbox.shutdown().await;
        let (forecasts, estimate) = forecasts?;
        let state = run.log.state();
        let items =
            state.tasks().filter_map(|(id, it)| Some((id, plain(state.item_of(it)?).into())));
        Ok(Proposal { plan, diff, forecasts, items: items.collect(), estimate })
    }

    /// Has the planner make a plan, and neither runs nor stores it.
    pub async fn plan(&self, request: impl Into<RunRequest>) -> Result<Plan, Error> {
        let draft = self.draft(request.into()).await?;
        if let Some(plan) = draft.plan {
            return Ok(plan);
        }
        Ok(self.plan_for(draft).await?.0)
    }

    /// The planner's plan, and how it differs from the one that it was to change.
    async fn plan_for(&self, draft: NewRun) -> Result<(Plan, Option<String>), Error> {
        let mut plan = draft
            .settings
            .plan_to_change
            .clone()
            .unwrap_or_else(|| Plan::new(&draft.goal, Vec::new()));
        let (run, _) = self.assemble(draft, Log::in_memory)?;
        let tasks = self.ask_planner(&run, Person::AtOnce(self.approver.as_deref())).await?;
        plan.tasks = tasks.map_err(|stop| Error::new(ErrorKind::Model, stop))?;
        plan.deliverables.clone_from(&run.log.state().deliverables);
        let diff = run.settings.plan_to_change.as_ref().map(|old| plan::diff(old, &plan));
        Ok((plan, diff))
    }

    /// The planner's tasks for a run that is not stored, or why it stopped.
    async fn ask_planner(
        &self,
        run: &Run,
        person: Person<'_>,
    ) -> Result<Result<Vec<TaskSpec>, Stop>, Error> {
        let options = &run.settings.options;
        self.models.check([Role::Planner], options.max_cost.is_some())?;
        let planning = plan::plan(run.context(), person, run.blank_tape(TapeId::Plan), None);
        let tasks = timeout(options.timeout.unwrap_or(Duration::MAX), Box::pin(planning)).await;
        let late = |_| Err(Stop::failed("the planner did not answer within the time limit"));
        Ok(tasks.unwrap_or_else(late))
    }

    /// Makes the run and its first events, and validates its plan.
    fn assemble(
        &self,
        draft: NewRun,
        open: impl FnOnce(RunState) -> Log,
    ) -> Result<(Run, Vec<Event>), Error> {
        let NewRun { run_id, settings, goal, plan, reuse, mut warnings, mut doubts } = draft;
        if settings.options.review == Some(true) && self.approver.is_none() {
            return Err(Error::invalid(
                "a review needs someone to ask. Without a terminal, use `taskloom plan GOAL -o FILE` \
                 and then `taskloom run --plan FILE`, or `--dry-run` for a rerun",
            ));
        }
        let run = self.equip(settings, open(RunState::new(run_id.clone())), reuse)?;
        let mut events = vec![EventKind::RunStarted { run_id, goal }];
        events.extend(run.settings.rerun_of.clone().map(|of| EventKind::RerunStarted { of }));
        events.extend(
            run.settings.options.sample.map(|it| EventKind::SampleRequested { items: it.get() }),
        );
        let files = Vec::from_iter(run.settings.agents_md.as_ref().map(|_| AGENTS_MD.to_owned()));
        events.extend((!files.is_empty()).then_some(EventKind::InstructionsRead { files }));
        let unusable = run.toolbox.unusable().iter();
        warnings.extend(
            unusable
                .filter_map(|it| Some(format!("{} is left out: {}", it.name, it.error.as_ref()?))),
        );
        if let Some(plan) = plan {
            validate(&plan, &run.catalog()).map_err(|defect| match warnings.first() {
                Some(_) => Error::invalid(format!("{defect}\nNote: {}", warnings.join("\nNote: "))),
                None => defect,
            })?;
            if run.settings.origin != Origin::Agent {
                warnings.extend(taskloom_plan::warnings(&plan));
                doubts.extend(taskloom_plan::doubts(&plan));
            }
            let paths = Some(plan.deliverables).filter(|paths| !paths.is_empty());
            events.extend(paths.map(|paths| EventKind::DeliverablesNamed { paths }));
            events.push(EventKind::PlanAccepted { tasks: plan.tasks, dropped: Vec::new() });
        }
        events.extend(doubts.into_iter().map(|doubt| EventKind::PlanDoubted { doubt }));
        events.extend(warnings.into_iter().map(|message| EventKind::Warning { message }));
        let events: Vec<_> = events.into_iter().map(|kind| Event::new(None, kind)).collect();
        events.iter().for_each(|event| run.log.view().apply(event.clone()));
        Ok((run, events))
    }

    async fn launch(&self, draft: NewRun) -> Result<RunHandle, Error> {
        let driver = self.runs.workers().admit(&draft.settings).await?;
        let journal = &self.runs.journal;
        let first_records = Vec::from_iter(draft.reuse.as_ref().map(Reuse::first_record));
        let (watcher, events) = mpsc::unbounded_channel();
        let (run, first_events) =
            self.assemble(draft, |state| journal.log(state, Some(watcher.clone())))?;
        check(&run, driver)?;
        let claim =
            journal.add(run.log.run_id(), &run.settings, &first_events, first_records).await?;
        self.set_off(Launch { run, driver, claim, watcher, events, position: 0 }).await
    }

    async fn set_off(&self, launch: Launch) -> Result<RunHandle, Error> {
        let Launch { run, driver, claim, watcher, events, position } = launch;
        let id = run.log.run_id().clone();
        if driver == Driver::Workers {
            let settings = Settings::clone(&run.settings);
            let approver = self.approver.clone();
            return self
                .runs
                .workers()
                .follow(&id, settings, claim, approver, (watcher, events))
                .await;
        }
        let span = tracing::info_span!(
            "invoke_workflow",
            otel.status_code = Empty,
            gen_ai.operation.name = "invoke_workflow",
            gen_ai.conversation.id = %id,
            taskloom.run.id = %id,
            taskloom.run.status = Empty,
        );
        let (stop, stops) = mpsc::unbounded_channel();
        let host = Host {
            approver: self.approver.clone(),
            run_slots: self.run_slots.clone(),
            live: self.runs.live.clone(),
        };
        let driving = runner::drive(host, Arc::new(run), claim, stops, position);
        let traced = async move {
            let report = driving.instrument(span.clone()).await;
            span.record("taskloom.run.status", tracing::field::display(report.status));
            span.record(
                "otel.status_code",
                (report.status == RunStatus::Failed).then_some("error"),
            );
            report
        };
        Ok(RunHandle::new(id, events, stop, tokio::spawn(traced)))
    }
}

fn check(run: &Run, driver: Driver) -> Result<(), Error> {
    // Workers have their own models, and check them.
    if driver == Driver::Process {
        preflight::check_models(run)?;
    }
    preflight::check_tasks(run)
}
