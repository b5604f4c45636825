//! What a run under way is waiting for. The journal does not keep a model's delays, and reading it
//! for each run in a list would cost too much.

use std::collections::{BTreeMap, BTreeSet};

use taskloom_protocol::{Event, EventKind, TaskId};

/// Keyed by the task, or by none for the planner and the aggregator.
#[derive(Default)]
pub(crate) struct Activity {
    delays: BTreeMap<Option<TaskId>, String>,
    waiting_for_a_person: BTreeSet<Option<TaskId>>,
}

impl Activity {
    pub fn note(&mut self, Event { task, kind, .. }: Event) {
        match kind {
            EventKind::ModelDelayed { reason, .. } => _ = self.delays.insert(task, reason),
            EventKind::ApprovalRequested { .. } | EventKind::QuestionAsked { .. } => {
                self.waiting_for_a_person.insert(task);
            }
            EventKind::ModelReplied { .. }
            | EventKind::TaskStarted
            | EventKind::TaskFinished { .. }
            | EventKind::PlanAccepted { .. } => {
                self.delays.remove(&task);
                self.waiting_for_a_person.remove(&task);
            }
            _ => {}
        }
    }

    /// Why a model's request is held back, if one is.
    pub fn delay(&self) -> Option<&str> {
        self.delays.values().next().map(String::as_str)
    }

    pub fn waits_for_a_person(&self) -> bool {
        !self.waiting_for_a_person.is_empty()
    }
}
