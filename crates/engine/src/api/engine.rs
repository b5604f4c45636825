//! The engine: a config, the caller's own tools and models, and the stores.

use std::{
    collections::HashSet,
    fmt,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use taskloom_database::Database;
use taskloom_folder::Surroundings;
use taskloom_journal::Log;
use taskloom_memory::{Memory, RunMemory};
use taskloom_model::{EmbeddingsConfig, Endpoints, Model};
use taskloom_protocol::{Role, RunId};
use taskloom_tool::{Group, Toolbox};
use taskloom_tools::ToolsConfig;

use super::runs::Traces;
use crate::{
    Approver, Config, Error, Meter, RunOptions, Runs, Specialist, WorkspaceId,
    agents::models::{Models, ROLES, Registered},
    config::{TemporalConfig, database::database_of},
    remote::{Connect, Fleets},
    rerun::Reuse,
    runner::{
        run::{Equipment, Run},
        slots::RunSlots,
    },
    settings::Settings,
};

/// The built-in groups that only some runs have. Naming one is never a mistake.
const OCCASIONAL_GROUPS: [&str; 4] = ["memory", "git", Group::ASK, Toolbox::SKILLS];

/// Starts, resumes, replays and reruns runs. Clones are cheap, and share stores and rate limits.
///
/// It works inside the caller's tokio runtime, and never prints, exits or installs a subscriber.
#[derive(Clone)]
pub struct Engine {
    pub(crate) config: Arc<Config>,
    pub(crate) models: Arc<Models>,
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) runs: Runs,
    /// One for each run that may be at work, if that is limited.
    pub(crate) run_slots: Option<Arc<RunSlots>>,
    /// The customer that it works for, if it is one of several engines.
    pub(crate) workspace: Option<WorkspaceId>,
    /// The folder that holds all of their workspaces.
    workspaces: Option<Arc<Path>>,
    groups: Arc<[Group]>,
    home: Arc<PathBuf>,
    database: Database,
    memory: Memory,
}

/// Puts an [`Engine`] together.
#[must_use]
pub struct EngineBuilder {
    config: Config,
    groups: Vec<Group>,
    registered: Registered,
    approver: Option<Arc<dyn Approver>>,
    fleets: Fleets,
}

impl EngineBuilder {
    /// Adds a group of tools. It and its tools replace built-in ones of the same names.
    pub fn group(mut self, group: Group) -> Self {
        self.groups.push(group);
        self
    }

    /// Uses `model` in place of the config's, for every role that has no model of its own.
    pub fn model(mut self, model: impl Model + 'static) -> Self {
        let model: Arc<dyn Model> = Arc::new(model);
        for role in ROLES {
            self.registered.models.entry(role).or_insert_with(|| model.clone());
        }
        self
    }

    /// Uses `model` for one role.
    pub fn role_model(mut self, role: Role, model: impl Model + 'static) -> Self {
        self.registered.models.insert(role, Arc::new(model));
        self
    }

    /// Adds a specialist. It replaces one of the same name in the config's `[agents]`.
    pub fn agent(mut self, specialist: Specialist) -> Self {
        self.registered.specialists.insert(specialist.name.clone(), specialist);
        self
    }

    /// Sets who is asked for approval. Without one, a run pauses when it needs some.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Arc::new(approver)), ..self }
    }

    #[doc(hidden)]
    pub fn fleet(self, connect: Connect) -> Self {
        Self { fleets: Fleets::new(connect), ..self }
    }

    /// Makes the engine. Nothing is opened or contacted until it is used.
    pub fn build(self) -> Result<Engine, Error> {
        let home = self.config.home_folder()?;
        let endpoints = Endpoints::default();
        let database = database_of(&self.config)?;
        let memory = open_memory(&database, &self.config, &endpoints);
        let traces = Traces { home: home.clone(), memory: memory.clone() };
        Ok(Engine {
            memory,
            models: Arc::new(Models::new(&self.config, self.registered, endpoints)),
            runs: Runs::new(&database, self.fleets.under(&self.config), traces),
            config: Arc::new(self.config),
            approver: self.approver,
            run_slots: None,
            workspace: None,
            workspaces: None,
            groups: self.groups.into(),
            home: Arc::new(home),
            database,
        })
    }
}

impl Engine {
    /// Begins an engine with this config.
    pub fn builder(config: Config) -> EngineBuilder {
        EngineBuilder {
            config,
            groups: Vec::new(),
            registered: Registered::default(),
            approver: None,
            fleets: Fleets::default(),
        }
    }

    /// This engine, with at most so many runs at work at once. The others are stored, count as
    /// running and can be cancelled, and take their turn in order. Waiting is not part of a timeout.
    #[must_use]
    pub fn max_runs(self, runs: NonZeroUsize) -> Self {
        Self { run_slots: Some(Arc::new(RunSlots::new(runs.get()))), ..self }
    }

    /// The stored runs.
    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    /// The folder that holds the journal and the memory. Tools cannot write into it.
    #[doc(hidden)]
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Where its stores are.
    #[doc(hidden)]
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// The customer that it works for.
    #[doc(hidden)]
    pub fn workspace(&self) -> Option<&WorkspaceId> {
        self.workspace.as_ref()
    }

    /// The long-term memory of all folders, in its default namespace.
    #[doc(hidden)]
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// This engine with the config file, endpoint and model that `run` was given, wherever its own
    /// config is silent. Files are read anew, and a key goes only where it is set for today.
    pub async fn for_run(&self, run: &RunId) -> Result<Self, Error> {
        let settings: Settings = self.runs.journal.settings(run).await?;
        Ok(self.reconfigured(self.config.continuing(&settings.config)?))
    }

    /// This engine with its config file as that is now, for a process that outlives an edit to it.
    #[doc(hidden)]
    pub fn up_to_date(&self) -> Result<Self, Error> {
        let config = self.config.read_again()?;
        let is_unchanged = config.version == self.config.version;
        Ok(if is_unchanged { self.clone() } else { self.reconfigured(config) })
    }

    /// This engine and these options with more groups on offer, whose calls a client serves. They
    /// replace nothing, since the operator may have allowed a name.
    #[doc(hidden)]
    pub fn with_client_groups(
        &self,
        groups: Vec<Group>,
        mut options: RunOptions,
    ) -> Result<(Self, RunOptions), Error> {
        if self.config.file.temporal.is_some() && !groups.is_empty() {
            return Err(Error::invalid(
                "runs go to workers here, and those cannot call a client's tools",
            ));
        }
        let known = self.scratch(RunOptions { tools: None, ..options.clone() })?.toolbox.groups();
        let tools = known.iter().flat_map(|group| &group.tools).map(|tool| tool.name.as_str());
        let mut taken = HashSet::<_>::from_iter(tools.chain(OCCASIONAL_GROUPS));
        taken.extend(known.iter().map(|group| group.name.as_str()));
        for name in groups.iter().map(Group::name) {
            if !taken.insert(name) {
                return Err(Error::invalid(format!(
                    "the name `{name}` is taken; rename that tool"
                )));
            }
            options.tools.iter_mut().for_each(|offered| offered.push(name.to_owned()));
        }
        let groups = self.groups.iter().cloned().chain(groups).collect();
        let engine = Self { groups, ..self.clone() };
        engine.check_options(options.clone())?;
        Ok((engine, options))
    }

    pub(crate) fn among_workspaces(&self, folder: &Path) -> Self {
        Self { workspaces: Some(folder.into()), ..self.clone() }
    }

    /// An engine for one customer. Every field is named, so that a new one is not shared unawares.
    pub(crate) fn in_workspace(&self, id: &WorkspaceId, home: &Path) -> (Self, Meter) {
        let database = self.database.part(&format!("{:016x}", id.serial), home);
        let meter = Meter::new(&database);
        let models = self.models.for_workspace(&self.config, meter.clone());
        let memory = open_memory(&database, &self.config, &models.endpoints);
        let traces = Traces { home: home.to_owned(), memory: memory.clone() };
        let engine = Self {
            config: self.config.clone(),
            models: Arc::new(models),
            approver: self.approver.clone(),
            runs: Runs::new(&database, self.runs.fleets.clone(), traces),
            run_slots: self.run_slots.as_ref().map(|slots| Arc::new(slots.lane())),
            workspace: Some(id.clone()),
            workspaces: self.workspaces.clone(),
            groups: self.groups.clone(),
            home: Arc::new(home.to_owned()),
            database,
            memory,
        };
        (engine, meter)
    }

    fn reconfigured(&self, config: Config) -> Self {
        let memory = open_memory(&self.database, &config, &self.models.endpoints);
        Self { memory, ..self.under(config) }
    }

    pub(crate) fn under(&self, config: Config) -> Self {
        Self {
            models: Arc::new(self.models.under(&config)),
            runs: Runs { fleets: self.runs.fleets.under(&config), ..self.runs.clone() },
            config: Arc::new(config),
            ..self.clone()
        }
    }

    /// The run in `log`, with its models, tools and memory. Nothing is started or contacted.
    pub(crate) fn equip(
        &self,
        settings: Settings,
        log: Log,
        reuse: Option<Reuse>,
    ) -> Result<Run, Error> {
        let options = &settings.options;
        let config = &self.config.file;
        let memory = self.memory_for(options).map(|memory| {
            RunMemory::new(memory, log.run_id().clone(), settings.snapshot)
                .in_folder(options.folder(), config.tools.files.deny_rule(&options.folder()))
        });
        let equipment = Equipment {
            journal: self.runs.journal.clone(),
            models: self.models.clone(),
            toolbox: Arc::new(self.toolbox(&config.tools, options, memory.as_ref())?),
            memory,
            decisions: self.runs.decisions.clone(),
            limits: config.limits,
            home: self.home().to_owned(),
        };
        Ok(Run::new(equipment, settings, log, reuse))
    }

    pub(crate) fn memory_for(&self, options: &RunOptions) -> Option<Memory> {
        options.memory.unwrap_or(true).then(|| match &options.namespace {
            Some(name) => self.memory.namespace(name),
            None => self.memory.clone(),
        })
    }

    /// The groups that a run with these options is offered.
    pub(crate) fn toolbox(
        &self,
        config: &ToolsConfig,
        options: &RunOptions,
        memory: Option<&RunMemory>,
    ) -> Result<Toolbox, Error> {
        let mut groups = self.groups.to_vec();
        if let Some(memory) = memory {
            let group = Group::new(
                "memory",
                "Recall facts from earlier runs, and save facts for later ones",
            );
            groups.push(
                memory
                    .tools()
                    .into_iter()
                    .fold(group, Group::tool)
                    .asks(false)
                    .volatile(true)
                    .built_in(),
            );
        }
        let names_ask = options.tools.is_some() && options.admits(Group::ASK);
        groups.extend((names_ask || options.attended == Some(true)).then(Group::ask));
        let mut toolbox = taskloom_tools::toolbox(config, self.surroundings(options), groups)?;
        let known: Vec<_> = toolbox.groups().into_iter().map(|group| group.name).collect();
        let is_unknown =
            |name: &&String| !known.contains(name) && !OCCASIONAL_GROUPS.contains(&name.as_str());
        let refuse = |what: String| {
            Error::invalid(format!("{what}: the tool groups are {}", known.join(", ")))
        };
        if let Some(unknown) = options.allow.iter().find(is_unknown) {
            return Err(refuse(format!("cannot allow `{unknown}`")));
        }
        // A broken entry may be the very group, and must not stop the others.
        for specialist in self.models.specialists.values().filter(|_| toolbox.unusable().is_empty())
        {
            if let Some(unknown) = specialist.tools.iter().flatten().find(is_unknown) {
                return Err(refuse(format!(
                    "the agent `{}` cannot have `{unknown}`",
                    specialist.name
                )));
            }
        }
        if let Some(only) = &options.tools {
            let mut only = Vec::from_iter(
                only.iter().filter(|it| known.contains(it) || is_unknown(it)).cloned(),
            );
            only.extend(toolbox.is_built_in(Toolbox::SKILLS).then(|| Toolbox::SKILLS.to_owned()));
            toolbox.offer_only(&only)?;
        }
        Ok(toolbox)
    }

    pub(crate) fn surroundings(&self, options: &RunOptions) -> Surroundings {
        let embedder_keys = self.config.file.embeddings.iter().flat_map(EmbeddingsConfig::secrets);
        // A run that may read no file gets none of the skills' either.
        let may_read = ["read", "shell", Toolbox::SKILLS].iter().any(|group| options.admits(group));
        Surroundings {
            workdir: options.folder(),
            protected: self.config.files().chain([PathBuf::clone(&self.home)]).collect(),
            secrets: [
                self.models.secrets(),
                embedder_keys.chain(Config::key_of_environment()).collect(),
                self.database.secrets().to_vec(),
                self.config.file.temporal.iter().filter_map(TemporalConfig::api_key).collect(),
            ]
            .concat(),
            later_secrets: self.models.later_secrets(),
            home: Some(PathBuf::clone(&self.home)),
            finds_skills: may_read && options.skills != Some(false),
            workspace: self.workspace.as_ref().map(|id| id.name.clone()),
            workspaces: self.workspaces.as_deref().map(Path::to_owned),
        }
    }
}

fn open_memory(database: &Database, config: &Config, endpoints: &Endpoints) -> Memory {
    let embedder = config.file.embeddings.as_ref().map(|embeddings| endpoints.embedder(embeddings));
    taskloom_memory::open(database, embedder)
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("home", &self.home).finish_non_exhaustive()
    }
}
