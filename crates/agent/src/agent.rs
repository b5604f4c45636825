//! What an agent is made of. Running it is [`Session`]'s job.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_journal::Tape;
use taskloom_model::{Model, ModelProfile, ModelProgress};
use taskloom_protocol::{Digest, Role, ToolSpec, text::estimate_tokens};

use crate::{Brief, Budget, JobCache, Session, Stop, Trail, window::ContextWindow};

/// A model, and what has been learned about its window.
pub struct Backend {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) profile: ModelProfile,
    window: AtomicU64,
}

impl Backend {
    /// Wraps a model.
    pub fn new(model: Arc<dyn Model>) -> Self {
        let profile = model.profile();
        Self { model, window: AtomicU64::new(profile.context_window), profile }
    }

    /// What the model says of itself.
    pub fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    pub(crate) fn window(&self) -> u64 {
        self.window.load(Ordering::Relaxed)
    }

    pub(crate) fn learn_window(&self, window: u64) {
        self.window.fetch_min(window, Ordering::Relaxed);
    }
}

/// The start of every request that an agent makes. Agents with the same role and tools share one,
/// so that it is stored once and providers' prefix caches hit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preamble {
    pub(crate) system: String,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) digest: Digest,
    pub(crate) tokens: u64,
}

impl Preamble {
    /// A system prompt, and the tools that go with it.
    pub fn new(system: impl Into<String>, tools: Vec<ToolSpec>) -> Arc<Self> {
        let system = system.into();
        let advertised = json!(tools);
        let tokens = estimate_tokens(&system) + estimate_tokens(&advertised.to_string());
        let digest = Digest::of_json(json!([system, advertised]));
        Arc::new(Self { system, tools, digest, tokens })
    }

    /// The tools.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// Differs when the system prompt or a tool does.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The tools, a line each, for showing how two preambles differ.
    pub(crate) fn tool_lines(&self) -> String {
        self.tools.iter().map(|tool| format!("{}\n", json!(tool))).collect()
    }
}

/// Hears a reply's text as it arrives, and when that text turns out not to be the answer.
pub type Listener<'a> = &'a (dyn Fn(ModelProgress<'_>) + Send + Sync);

/// One configuration of the loop.
#[derive(Clone)]
pub struct Agent<'a> {
    /// The part that it plays.
    pub role: Role,
    /// Its model.
    pub backend: &'a Backend,
    /// The model that summarises its history when that outgrows the window.
    pub summarizer: &'a Backend,
    /// The run's budget.
    pub budget: &'a Budget,
    /// What its job may take from earlier runs.
    pub cache: &'a JobCache,
    /// What its job's result rests on.
    pub trail: &'a Trail,
    /// Whether it may spend the part of the budget that is kept back for ending the run.
    pub closing: bool,
    /// Its system prompt and tools.
    pub preamble: Arc<Preamble>,
    /// A schema for its answer, which servers enforce if it has no tools.
    pub schema: Option<&'a Value>,
    /// The most turns with tool calls that it may take.
    pub max_steps: u32,
    /// Who hears its replies.
    pub listener: Option<Listener<'a>>,
}

impl<'a> Agent<'a> {
    /// Asks once, with no tools. The future is boxed because fitting a request to the window may
    /// itself need agents.
    pub fn ask(self, tape: Tape, brief: Brief) -> BoxFuture<'a, Result<String, Stop>> {
        Box::pin(async move { Session::open(self, tape, brief, None)?.answer().await })
    }

    /// How many tokens its first message may have, beside the system prompt and the tools.
    pub fn capacity(&self) -> u64 {
        ContextWindow::of(self.backend).capacity().saturating_sub(self.preamble.tokens)
    }

    /// The same model in a supporting part, with another system prompt and no tools.
    pub fn helper(&self, system: &str) -> Self {
        let preamble = Preamble::new(system.trim_end(), Vec::new());
        Self { preamble, schema: None, listener: None, ..self.clone() }
    }
}
