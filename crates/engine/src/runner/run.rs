//! What one run has at its disposal. A job sees it as a [`JobContext`].

use std::{path::PathBuf, sync::Arc};

use taskloom_agent::{Budget, EarlierRuns, RunFolder, ToolAccess};
use taskloom_coordinator::Limits;
use taskloom_folder::Backups;
use taskloom_journal::{Journal, JournalError, Log, Recording, Tape, TapeId};
use taskloom_memory::RunMemory;
use taskloom_plan::Catalog;
use taskloom_protocol::text::excerpt;
use taskloom_tool::{CallContext, Toolbox};

use crate::{
    agents::{Agents, catalog::catalog_of, models::Models},
    config,
    decisions::{DecisionStore, FolderDecisions},
    history::{FolderHistory, own_writes},
    jobs::{
        context::{JobContext, Preambles},
        deliverables::EarlierOutputs,
        lists::Lists,
    },
    rerun::Reuse,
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
    pub decisions: FolderDecisions,
    pub limits: Limits,
    /// The runs whose work it may reuse.
    pub earlier: Option<Arc<EarlierRuns>>,
    /// Whether it only finds out what a rerun would do.
    pub is_forecast: bool,
    /// How often each sub-plan may be mended.
    inner_replans: u32,
    lists: Arc<Lists>,
    preambles: Arc<Preambles>,
    earlier_outputs: Arc<EarlierOutputs>,
}

/// What an engine gives a run.
pub(crate) struct Equipment {
    pub journal: Journal,
    pub models: Arc<Models>,
    pub toolbox: Arc<Toolbox>,
    pub memory: Option<RunMemory>,
    pub decisions: DecisionStore,
    pub limits: config::Limits,
    pub home: PathBuf,
}

impl Run {
    /// The run in `log`. Nothing is started or contacted.
    pub(crate) fn new(
        equipment: Equipment,
        settings: Settings,
        log: Log,
        reuse: Option<Reuse>,
    ) -> Self {
        let Equipment { journal, models, toolbox, memory, decisions, limits, home } = equipment;
        let options = &settings.options;
        let concurrency = options.concurrency.unwrap_or(limits.concurrency.get());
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
        let workdir = options.folder();
        let decisions = decisions.in_folder(&workdir, settings.folder_id.clone());
        let backups = Backups::of(&home, log.run_id()).after(&home, settings.first_run.as_ref());
        let history = FolderHistory::new(&journal, &home, &settings, log.run_id());
        let (earlier, ledger) = reuse.map(|reuse| reuse.into_parts(&workdir, &backups)).unzip();
        let folder =
            RunFolder::new(workdir, ledger.unwrap_or_default(), backups, history, concurrency);
        let access = ToolAccess {
            toolbox: toolbox.clone(),
            folder: Arc::new(folder),
            allowed: options.allow.clone(),
            answers: settings.answers.clone(),
        };
        Self {
            journal,
            agents: Agents::new(
                models,
                budget,
                settings.instructions().as_deref(),
                limits.max_steps.get(),
            ),
            toolbox,
            access: Arc::new(access),
            limits: Limits {
                concurrency,
                max_replans: if replans { limits.max_replans } else { 0 },
                starts_early: options.early_start != Some(false) && !needs_whole_plan,
                checks_deliverables: replans,
            },
            inner_replans: if options.replan == Some(false) { 0 } else { limits.max_replans },
            settings: Arc::new(settings),
            log,
            memory,
            decisions,
            earlier: earlier.map(Arc::new),
            is_forecast: false,
            lists: Arc::default(),
            preambles: Arc::default(),
            earlier_outputs: Arc::default(),
        }
    }

    /// Stops the tools' servers, and keeps what they have changed outside their calls.
    pub(crate) async fn shut_down(&self) {
        self.toolbox.shutdown().await;
        let (folder, log) = (Arc::clone(&self.access.folder), self.log.clone());
        let keep = move || {
            folder.backups.keep_late_changes(&folder.path, || own_writes(&log.state()).collect())
        };
        match tokio::task::spawn_blocking(keep).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(late) if late.is_empty() => {}
            Ok(late) => self.log.warn(format!(
                "these files changed while a server ran, outside its calls; `undo --force` puts them back: {}",
                excerpt(&late.join(", "), 2000)
            )),
            Err(error) => self.log.warn(format!("a server's last changes cannot be undone: {error}")),
        }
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
            decisions: &self.decisions,
            journal: &self.journal,
            lists: &self.lists,
            preambles: &self.preambles,
            earlier_outputs: &self.earlier_outputs,
            inner_replans: self.inner_replans,
        }
    }

    pub(crate) fn context_outside_tasks(&self) -> CallContext {
        CallContext {
            workdir: self.access.folder.path.clone(),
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
