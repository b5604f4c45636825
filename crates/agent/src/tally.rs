//! What an agent's tool calls have come to, for whoever judges its answer.

use std::collections::BTreeSet;

use taskloom_protocol::{Effect, ToolSpec};

use crate::CallRecord;

/// A tally of one session's tool calls.
#[derive(Debug, Default)]
pub struct CallTally {
    /// How many there were.
    pub calls: usize,
    /// The tools of those that succeeded.
    pub tools_used: BTreeSet<String>,
    /// Whether one gave an image.
    pub saw_images: bool,
    /// What the model said beside its last calls, if those only saved or sent something.
    pub said_while_saving: Vec<String>,
}

impl CallTally {
    /// Adds a turn, in which the model `said` something beside these calls of its `tools`.
    pub(crate) fn add(&mut self, said: &str, calls: &[CallRecord], tools: &[ToolSpec]) {
        self.calls += calls.len();
        self.tools_used.extend(calls.iter().filter(|it| it.output.ok).map(|it| it.tool.clone()));
        self.saw_images |= calls.iter().any(|call| !call.output.images.is_empty());
        let saves = |call: &CallRecord| {
            tools.iter().any(|tool| tool.name == call.tool && tool.effect != Effect::Read)
        };
        if !calls.iter().all(saves) {
            self.said_while_saving.clear();
        } else if !said.trim().is_empty() {
            self.said_while_saving.push(said.trim().to_owned());
        }
    }
}
