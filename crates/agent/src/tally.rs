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
    /// What the model has said beside its calls since the last that brought it something new.
    pub said_while_saving: Vec<String>,
    /// The files that it has changed.
    written: BTreeSet<String>,
}

impl CallTally {
    /// Adds a turn, in which the model `said` something beside these calls of its `tools`.
    pub(crate) fn add(&mut self, said: &str, calls: &[CallRecord], tools: &[ToolSpec]) {
        self.calls += calls.len();
        self.tools_used.extend(calls.iter().filter(|it| it.output.ok).map(|it| it.tool.clone()));
        self.saw_images |= calls.iter().any(|call| !call.output.images.is_empty());
        let changes = calls.iter().flat_map(|call| &call.output.trace.changes);
        self.written.extend(changes.map(|change| change.path.clone()));
        let saves = |call: &CallRecord| {
            tools.iter().any(|tool| tool.name == call.tool && tool.effect != Effect::Read)
        };
        let looks_over_its_work = |call: &CallRecord| {
            let seen = &call.output.trace.seen;
            let reads_back = !seen.is_empty() && seen.keys().all(|it| self.written.contains(it));
            !self.said_while_saving.is_empty()
                && (reads_back || ["list_files", "recall"].contains(&&*call.tool))
        };
        if !calls.iter().all(|call| saves(call) || looks_over_its_work(call)) {
            self.said_while_saving.clear();
        } else if !said.trim().is_empty() {
            self.said_while_saving.push(said.trim().to_owned());
        }
    }
}
