//! Sets up a run's agents: each with its role's model, the user's instructions and the run's budget.

pub(crate) mod catalog;
pub(crate) mod models;
pub(crate) mod specialist;

use std::sync::Arc;

use taskloom_agent::{Agent, Backend, Budget, JobCache, Preamble, Trail};
use taskloom_protocol::{Role, ToolSpec};

use self::models::Models;

#[derive(Clone)]
pub(crate) struct Agents {
    pub models: Arc<Models>,
    pub budget: Arc<Budget>,
    /// What the job that they work for may take from earlier runs.
    pub cache: Arc<JobCache>,
    /// What that job's result rests on.
    pub trail: Arc<Trail>,
    /// What the user adds to the prompts of the roles that work for them.
    instructions: Option<Arc<str>>,
    max_steps: u32,
    summarizer: Arc<Backend>,
}

impl Agents {
    pub(crate) fn new(
        models: Arc<Models>,
        budget: Budget,
        instructions: Option<&str>,
        max_steps: u32,
    ) -> Self {
        Self {
            summarizer: models.backend(Role::Summarizer, None),
            models,
            budget: Arc::new(budget),
            cache: Arc::default(),
            trail: Arc::default(),
            instructions: instructions.map(Arc::from),
            max_steps,
        }
    }

    pub(crate) fn backend(&self, role: Role) -> Arc<Backend> {
        self.models.backend(role, None)
    }

    /// The same agents, for the job that has this link to earlier runs.
    pub(crate) fn for_job(&self, cache: JobCache) -> Self {
        Self { cache: Arc::new(cache), trail: Arc::default(), ..self.clone() }
    }

    /// A role's built-in prompt, with the user's instructions and these tools.
    pub(crate) fn preamble(&self, role: Role, prompt: &str, tools: Vec<ToolSpec>) -> Arc<Preamble> {
        self.preamble_with(role, prompt, &[], tools)
    }

    /// The same, with `more` between the role's instructions and the run's.
    pub(crate) fn preamble_with(
        &self,
        role: Role,
        prompt: &str,
        more: &[&str],
        tools: Vec<ToolSpec>,
    ) -> Arc<Preamble> {
        let faces_the_user = matches!(role, Role::Planner | Role::Executor | Role::Aggregator);
        let for_run = self.instructions.as_deref().filter(|_| faces_the_user);
        let for_role = self.models.config(role).instructions.as_deref();
        let parts: Vec<_> = [prompt]
            .into_iter()
            .chain(for_role)
            .chain(more.iter().copied().filter(|it| !it.is_empty()))
            .chain(for_run)
            .map(str::trim)
            .collect();
        Preamble::new(parts.join("\n\n"), tools)
    }

    /// An agent with the run's limits, no schema and no listener.
    pub(crate) fn agent<'a>(
        &'a self,
        role: Role,
        backend: &'a Backend,
        preamble: Arc<Preamble>,
    ) -> Agent<'a> {
        Agent {
            role,
            backend,
            summarizer: &self.summarizer,
            budget: &self.budget,
            cache: &self.cache,
            trail: &self.trail,
            closing: matches!(role, Role::Aggregator | Role::Summarizer),
            preamble,
            schema: None,
            max_steps: self.max_steps,
            listener: None,
        }
    }

    /// The same, with this system prompt and no tools.
    pub(crate) fn without_tools<'a>(
        &'a self,
        role: Role,
        backend: &'a Backend,
        prompt: &str,
    ) -> Agent<'a> {
        self.agent(role, backend, self.preamble(role, prompt, Vec::new()))
    }
}
