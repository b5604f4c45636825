//! What a task's agent is held to, after all that it has been shown.

use taskloom_agent::Session;
use taskloom_protocol::{RunState, TaskId, ToolSpec};
use taskloom_tools::QUERY_TABLE;

const CALCULATOR: &str = "calculator";

/// By default, an agent is held only to what its task says.
#[derive(Default)]
pub(crate) struct Steering {
    pub(super) first_move: FirstMove,
    /// The tools that the model still has a use for. Offered more, it picks the wrong one.
    pub(super) tools: Option<Vec<ToolSpec>>,
    /// A file that the task names, that is missing, and that it could write.
    pub(super) to_write: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum FirstMove {
    /// The model has seen all that the task is about.
    Free,
    /// It has seen nothing, or only a part.
    #[default]
    Call,
    /// The task is about tables.
    Query,
}

impl Steering {
    /// Sets up the session's first turn, and says whether an answer needs a call before it.
    pub(crate) fn begin(&mut self, session: &mut Session<'_>, requires_tool: bool) -> bool {
        if let Some(tools) = self.tools.take() {
            session.simplify_tools(tools);
        }
        match self.first_move {
            FirstMove::Query => session.expect_a_call(Some(QUERY_TABLE)),
            FirstMove::Call if requires_tool => session.expect_a_call(None),
            FirstMove::Call | FirstMove::Free => return false,
        }
        true
    }

    /// Has the session's next turn get a figure from a tool.
    pub(crate) fn ask_for_figure(&self, session: &mut Session<'_>) {
        session.expect_a_call((self.first_move != FirstMove::Call).then_some(CALCULATOR));
    }

    /// A missing file that the task names and could have written, if it has written nothing.
    pub(crate) fn unwritten(&self, id: &TaskId, state: &RunState) -> Option<&str> {
        let path = self.to_write.as_deref()?;
        let has_written = state.writes.iter().any(|(task, _)| task.as_ref() == Some(id));
        let was_denied = state.task(id.as_str()).is_some_and(|task| !task.denials.is_empty());
        (!has_written && !was_denied).then_some(path)
    }
}
