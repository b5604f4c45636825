//! Names that a job has alike in every run, though its task's id may differ.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use taskloom_protocol::{Digest, RunState, TaskId};

/// What a job is called in every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JobName {
    /// The making of the plan.
    Plan,
    /// The merging of the outputs.
    Answer,
    /// One of the plan's own tasks.
    Task(TaskId),
    /// An item goes by its input and not its position.
    Item {
        /// Its fan-out.
        of: Arc<JobName>,
        /// Its input.
        input: Digest,
        /// How many equal ones come before it.
        repeat: usize,
    },
    /// A task of a sub-plan.
    Subtask {
        /// Its parent.
        of: Arc<JobName>,
        /// Its id within the sub-plan.
        name: TaskId,
        /// How many of that name were replaced before it.
        attempt: usize,
    },
}

/// Names the tasks of one run.
#[derive(Default)]
pub(super) struct JobNames {
    /// By their `for_each` task and its revision.
    items: Mutex<HashMap<(TaskId, u32), Vec<JobName>>>,
}

impl JobNames {
    pub(super) fn of(&self, state: &RunState, id: &TaskId) -> JobName {
        let inner = || {
            let task = state.task(id.as_str())?;
            if let Some(position) = task.position {
                return self.of_item(state, &task.spec.id, position);
            }
            let parent = task.parent.as_ref()?;
            let replaced = &state.task(parent.as_str())?.subplan.as_ref()?.replaced;
            Some(self.of_attempt(state, parent, id, replaced))
        };
        inner().unwrap_or_else(|| JobName::Task(id.clone()))
    }

    /// The name of the subtask `id`, as it was after those tasks had been `replaced`.
    pub(super) fn of_attempt(
        &self,
        state: &RunState,
        parent: &TaskId,
        id: &TaskId,
        replaced: &[(TaskId, u32)],
    ) -> JobName {
        let attempt = replaced.iter().filter(|(other, _)| other == id).count();
        JobName::Subtask { of: self.of(state, parent).into(), name: id.name().into(), attempt }
    }

    fn of_item(&self, state: &RunState, fan_out: &TaskId, position: usize) -> Option<JobName> {
        let items = state.task(fan_out.as_str())?.items.as_ref()?;
        let of = self.of(state, fan_out);
        let mut known = self.items.lock();
        let names = known.entry((fan_out.clone(), state.revision(fan_out.as_str())));
        names.or_insert_with(|| names_of_items(&of.into(), items)).get(position).cloned()
    }
}

fn names_of_items(of: &Arc<JobName>, items: &[Value]) -> Vec<JobName> {
    let mut counts = HashMap::<_, usize>::new();
    let name = |item: &Value| {
        let input = Digest::of_json(item.clone());
        let count = counts.entry(input.clone()).or_default();
        *count += 1;
        JobName::Item { of: of.clone(), input, repeat: *count - 1 }
    };
    items.iter().map(name).collect()
}
