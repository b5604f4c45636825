//! The kinds of task. A plan writes them all with one set of keys, which only this file tells apart.

use crate::{Call, Table, TaskSpec};

/// What a task does, with the keys that only its kind has. Validation refuses those of another kind.
/// `for_each` is no kind: it repeats any of these but a table.
#[derive(Clone, Copy, Debug)]
pub enum Work<'t> {
    /// An agent follows an instruction.
    Agent(AgentTask<'t>),
    /// One tool is called, with no model.
    Call(&'t Call),
    /// A model reads each of many documents for a table's cells.
    Table(&'t Table),
    /// The planner breaks an instruction into tasks, and an agent merges their outputs.
    Subplan(AgentTask<'t>),
}

/// What a task says to a model.
#[derive(Clone, Copy, Debug)]
pub struct AgentTask<'t> {
    /// What is to be done. It may hold references.
    pub instruction: &'t str,
    /// The files for its first request. They may be references.
    pub attach: &'t [String],
    /// The specialist that does it.
    pub agent: Option<&'t str>,
}

impl<'t> Work<'t> {
    /// What `task` does.
    pub fn of(task: &'t TaskSpec) -> Self {
        let for_agent = AgentTask {
            instruction: &task.instruction,
            attach: &task.attach,
            agent: task.agent.as_deref(),
        };
        match (&task.call, &task.table) {
            (_, Some(table)) => Self::Table(table),
            (Some(call), _) => Self::Call(call),
            _ if task.subplan => Self::Subplan(for_agent),
            _ => Self::Agent(for_agent),
        }
    }

    /// What a model is told, if an agent does the work.
    pub fn for_agent(self) -> Option<AgentTask<'t>> {
        match self {
            Self::Agent(task) | Self::Subplan(task) => Some(task),
            Self::Call(_) | Self::Table(_) => None,
        }
    }
}
