//! What one run has at its disposal. A job sees it as a [`JobContext`].

use std::sync::Arc;

use taskloom_agent::{Budget, ToolAccess};
use taskloom_coordinator::Limits;
use taskloom_journal::{Journal, JournalError, Log, Recording, Tape, TapeId};
use taskloom_memory::RunMemory;
use taskloom_plan::Catalog;
use taskloom_protocol::{Role, Work};
use taskloom_tool::{CallContext, Toolbox};

use crate::{
    Engine, Error,
    agents::{Agents, catalog::catalog_of, models::Player},
    jobs::{
        context::{JobContext, Preambles},
        lists::Lists,
    },
    rerun::{EarlierRuns, Reuse},
    settings::{Origin, Settings},
};

#[derive(Clone)]
pub(crate) struct Run {
    pub journal: Journal,
    pub settings: Arc<Settings>,
    pub log: Log,
    pub agents: Agents,
    pub toolbox: Arc<Toolbox>,
    pub access: Arc<ToolAccess>,
    pub memory: Option<RunMemory>,
    pub limits: Limits,
    /// The runs whose work it may reuse.
    pub earlier: Option<Arc<EarlierRuns>>,
    /// Whether it only finds out what a rerun would do.
    pub is_forecast: bool,
    /// How often each sub-plan may be mended.
    inner_replans: u32,
    lists: Arc<Lists>,
    preambles: Arc<Preambles>,
}

impl Run {
    /// Gathers what the run in `log` needs. Nothing is started or contacted.
    pub(crate) fn new(
        engine: &Engine,
        settings: Settings,
        log: Log,
        reuse: Option<Reuse>,
    ) -> Result<Self, Error> {
        let options = &settings.options;
        let config = &engine.config.file;
        let memory = engine.memory_for(options).map(|memory| {
            RunMemory::new(memory, log.run_id().clone(), settings.snapshot)
                .in_folder(options.folder())
        });
        let concurrency = options.concurrency.unwrap_or(config.limits.concurrency.get());
        let budget = Budget::new(
            taskloom_agent::Limits {
                tokens: options.max_tokens,
                cost_usd: options.max_cost,
                concurrency,
            },
            &log.state().usage,
        );
        let replans = options.replan.unwrap_or(settings.origin == Origin::Planner);
        // A task is held to the answer's schema if it is the only one, which takes the whole plan
        // to know.
        let needs_whole_plan = options.review == Some(true) || settings.answer_schema.is_some();
        let toolbox = Arc::new(engine.toolbox(&config.tools, options, memory.as_ref())?);
        let (earlier, ledger) = reuse.map(|reuse| reuse.into_parts(concurrency)).unzip();
        let access = ToolAccess {
            toolbox: toolbox.clone(),
            workdir: options.folder(),
            allowed: options.allow.clone(),
            ledger: ledger.unwrap_or_default(),
            answers: settings.answers.clone(),
        };
        Ok(Self {
            journal: engine.runs.journal.clone(),
            agents: Agents::new(
                engine.models.clone(),
                budget,
                settings.instructions().as_deref(),
                config.limits.max_steps.get(),
            ),
            toolbox,
            access: Arc::new(access),
            limits: Limits {
                concurrency,
                max_replans: if replans { config.limits.max_replans } else { 0 },
                starts_early: options.early_start != Some(false) && !needs_whole_plan,
            },
            inner_replans: if options.replan == Some(false) {
                0
            } else {
                config.limits.max_replans
            },
            settings: Arc::new(settings),
            log,
            memory,
            earlier: earlier.map(Arc::new),
            is_forecast: false,
            lists: Arc::default(),
            preambles: Arc::default(),
        })
    }

    pub(crate) fn catalog(&self) -> Catalog {
        catalog_of(&self.toolbox.groups(), &self.agents.models)
    }

    pub(crate) fn context(&self) -> JobContext<'_> {
        JobContext {
            agents: &self.agents,
            access: &self.access,
            settings: &self.settings,
            memory: self.memory.as_ref(),
            lists: &self.lists,
            preambles: &self.preambles,
            inner_replans: self.inner_replans,
        }
    }

    /// Finds what is wrong with the settings of the models that the run will use.
    pub(crate) fn check_models(&self) -> Result<(), Error> {
        let Settings { options, origin, .. } = &*self.settings;
        let state = self.log.state();
        let works = Vec::from_iter(state.planned().map(|task| Work::of(&task.spec)));
        let is_one_call = matches!(works[..], [Work::Call(_)]);
        let is_planned = *origin == Origin::Planner
            || options.replan == Some(true)
            || works.iter().any(|work| matches!(work, Work::Subplan(_)));
        let is_used = |player: &Player| match player {
            _ if is_one_call && state.plan_accepted => false,
            Player::Role(Role::Planner) => is_planned,
            Player::Role(Role::Verifier) => state.planned().any(|task| task.spec.check.is_some()),
            Player::Role(Role::Summarizer) => self.memory.is_some(),
            Player::Role(_) => true,
            Player::Specialist(_) => {
                is_planned || state.planned().any(|it| Player::of_task(&it.spec) == *player)
            }
        };
        let models = &self.agents.models;
        models.check(models.players().filter(is_used), options.max_cost.is_some())
    }

    pub(crate) fn context_outside_tasks(&self) -> CallContext {
        CallContext {
            workdir: self.access.workdir.clone(),
            idempotency_key: format!("{:032x}", fastrand::u128(..)),
            ..CallContext::default()
        }
    }

    /// A job's tape, with what the job has recorded so far.
    pub(crate) async fn tape(&self, id: TapeId) -> Result<Tape, JournalError> {
        self.log.commit().await?;
        let recording = self.journal.recording_of(self.log.run_id(), &id).await?;
        Ok(Tape::live(&self.log, id, &recording))
    }

    /// The tape of a job that is known not to have begun, which saves reading the journal.
    pub(crate) fn blank_tape(&self, id: TapeId) -> Tape {
        Tape::live(&self.log, id, &Recording::default())
    }
}
