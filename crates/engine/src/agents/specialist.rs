//! Executors with a trade of their own, which a plan gives tasks to by name.

use std::{fmt, sync::Arc};

use taskloom_model::Model;

/// An executor with its own instructions, tool groups and model. See [`EngineBuilder::agent`].
///
/// [`EngineBuilder::agent`]: crate::EngineBuilder::agent
#[derive(Clone)]
#[must_use]
pub struct Specialist {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) model: Option<Arc<dyn Model>>,
}

impl Specialist {
    /// The planner chooses specialists by their descriptions.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let name = name.into();
        Self { name, description: description.into(), instructions: None, tools: None, model: None }
    }

    /// Text that is added to its system prompt.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// The groups that it has if a task names none, and the only ones that a task may name.
    /// Default: whatever the task names.
    pub fn tools(self, groups: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { tools: Some(groups.into_iter().map(Into::into).collect()), ..self }
    }

    /// Its model. Default: the executor's.
    pub fn model(self, model: impl Model + 'static) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }
}

impl fmt::Debug for Specialist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Specialist").field("name", &self.name).finish_non_exhaustive()
    }
}
