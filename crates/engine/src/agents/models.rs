//! Which model plays which role, and which specialists there are.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use dashmap::DashMap;
use taskloom_agent::Backend;
use taskloom_model::{
    Endpoints, Model, ModelConfig, ModelError, ModelErrorKind, ModelProfile, ModelReply,
    ModelRequest,
};
use taskloom_protocol::{Role, TaskSpec, keys::LaterSecrets};

use crate::{Config, Error, Meter, Specialist};

pub(crate) const ROLES: [Role; 5] =
    [Role::Planner, Role::Executor, Role::Verifier, Role::Aggregator, Role::Summarizer];

const NO_ENDPOINT: &str = "no model endpoint is set. Pass --base-url URL and --model NAME, or set \
    TASKLOOM_BASE_URL and TASKLOOM_MODEL (and TASKLOOM_API_KEY if the server wants a key), or run \
    `taskloom init` to write a config. For Ollama the URL is http://127.0.0.1:11434/v1";

/// What a program has given the engine, which stands in for the config's.
#[derive(Clone, Default)]
pub(crate) struct Registered {
    pub models: BTreeMap<Role, Arc<dyn Model>>,
    pub specialists: BTreeMap<String, Specialist>,
}

/// Whom a model is for: a role, or a specialist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum AgentId {
    Role(Role),
    Specialist(String),
}

impl AgentId {
    pub(crate) fn of_task(task: &TaskSpec) -> Self {
        task.agent.clone().map_or(Self::Role(Role::Executor), Self::Specialist)
    }
}

impl From<Role> for AgentId {
    fn from(role: Role) -> Self {
        Self::Role(role)
    }
}

/// An engine's models. They outlive its runs, as does what has been learned about them.
pub(crate) struct Models {
    pub endpoints: Endpoints,
    pub specialists: BTreeMap<String, Specialist>,
    configs: BTreeMap<AgentId, ModelConfig>,
    registered: Registered,
    meter: Option<Meter>,
    backends: DashMap<(AgentId, Option<String>), Arc<Backend>>,
}

impl Models {
    pub(crate) fn new(config: &Config, registered: Registered, endpoints: Endpoints) -> Self {
        let mut configs = BTreeMap::from(ROLES.map(|role| (role.into(), config.model_for(role))));
        let mut specialists = registered.specialists.clone();
        for (name, agent) in &config.file.agents {
            let chooses_a_model = agent.model.base_url.is_some() || agent.model.name.is_some();
            let inherited = registered.models.get(&Role::Executor).filter(|_| !chooses_a_model);
            specialists.entry(name.clone()).or_insert_with(|| {
                configs.insert(
                    AgentId::Specialist(name.clone()),
                    config.model_for_specialist(&agent.model),
                );
                Specialist {
                    instructions: agent.model.instructions.clone(),
                    tools: agent.tools.clone(),
                    model: inherited.cloned(),
                    ..Specialist::new(name, &agent.description)
                }
            });
        }
        Self { endpoints, specialists, configs, registered, meter: None, backends: DashMap::new() }
    }

    /// The same registered models and limiters under another config.
    pub(crate) fn under(&self, config: &Config) -> Self {
        let models = Self::new(config, self.registered.clone(), self.endpoints.clone());
        Self { meter: self.meter.clone(), ..models }
    }

    /// The keys that the models have come to use, such as those that a command printed.
    pub(crate) fn later_secrets(&self) -> LaterSecrets {
        self.endpoints.secrets().clone()
    }

    pub(crate) async fn fetch_keys(&self) {
        // One of each, so that a command that fails is not run for every role.
        let mut fetched = Vec::new();
        for config in self.configs.values() {
            let source = (&config.base_url, &config.api_key_command, &config.fallbacks);
            if !fetched.contains(&source) {
                fetched.push(source);
                self.endpoints.fetch_keys(config).await;
            }
        }
    }

    /// The same models for one customer, whose requests `meter` counts.
    pub(crate) fn for_workspace(&self, config: &Config, meter: Meter) -> Self {
        let models = Self::new(config, self.registered.clone(), self.endpoints.lane());
        Self { meter: Some(meter), ..models }
    }

    /// The roles, and then the specialists.
    pub(crate) fn agent_ids(&self) -> impl Iterator<Item = AgentId> {
        let specialists = self.specialists.keys().cloned().map(AgentId::Specialist);
        ROLES.map(AgentId::Role).into_iter().chain(specialists)
    }

    pub(crate) fn config(&self, agent_id: impl Into<AgentId>) -> &ModelConfig {
        self.configs.get(&agent_id.into()).unwrap_or_else(|| &self.configs[&Role::Executor.into()])
    }

    /// The agent's model, or the one called `name` at its endpoint.
    pub(crate) fn backend(&self, agent_id: impl Into<AgentId>, name: Option<&str>) -> Arc<Backend> {
        let agent_id = agent_id.into();
        let key = (agent_id.clone(), name.map(str::to_owned));
        let connect = || {
            let model = self.connect(&agent_id, name).unwrap_or_else(|error| {
                let name = name.or(self.config(agent_id).name.as_deref()).unwrap_or("default");
                Arc::new(Unusable { name: name.to_owned(), error })
            });
            Arc::new(Backend::new(
                self.meter.iter().fold(model, |model, meter| meter.around(model)),
            ))
        };
        self.backends.entry(key).or_insert_with(connect).clone()
    }

    /// Finds what is wrong with these agents' settings before anything runs.
    pub(crate) fn check(
        &self,
        agent_ids: impl IntoIterator<Item: Into<AgentId>>,
        needs_price: bool,
    ) -> Result<(), Error> {
        for agent_id in agent_ids.into_iter().map(Into::into) {
            let (who, table) = match &agent_id {
                AgentId::Role(role) => (format!("the {role}"), "[model]".to_owned()),
                AgentId::Specialist(name) => {
                    (format!("the agent {name}"), format!("[agents.{name}]"))
                }
            };
            let model = self.connect(&agent_id, None).map_err(|error| match agent_id {
                AgentId::Role(_) => Error::invalid(error),
                AgentId::Specialist(_) => Error::invalid(format!("{who}: {error}")),
            });
            let profile = model?.profile();
            if needs_price && profile.price.is_none() {
                return Err(Error::invalid(format!(
                    "--max-cost needs a price for {who}'s model `{}`; add \
                     `price = {{ input = ..., output = ... }}` (USD per million tokens) to {table}",
                    profile.name
                )));
            }
        }
        Ok(())
    }

    /// Every key that the models use.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = self.configs.values().flat_map(ModelConfig::secrets).collect();
        secrets.sort();
        secrets.dedup();
        secrets
    }

    fn connect(
        &self,
        agent_id: &AgentId,
        name: Option<&str>,
    ) -> Result<Arc<dyn Model>, ModelError> {
        let own = match agent_id {
            AgentId::Role(role) => self.registered.models.get(role),
            AgentId::Specialist(agent) => {
                self.specialists.get(agent).and_then(|it| it.model.as_ref())
            }
        };
        if let Some(model) = own {
            return Ok(model.clone());
        }
        let Some(mut config) = self.configs.get(agent_id).cloned() else {
            return self.connect(&Role::Executor.into(), name);
        };
        if config.base_url.is_none() {
            return Err(ModelError::new(ModelErrorKind::Endpoint, NO_ENDPOINT));
        }
        config.name = name.map(str::to_owned).or(config.name);
        self.endpoints.model(&config)
    }
}

/// Stands in for a model whose settings are wanting, since a replay or a forecast never calls it.
struct Unusable {
    name: String,
    error: ModelError,
}

#[async_trait]
impl Model for Unusable {
    fn profile(&self) -> ModelProfile {
        ModelProfile::new(&self.name, u32::MAX.into())
    }

    async fn complete(&self, _: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        Err(self.error.clone())
    }
}
