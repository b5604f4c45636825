//! One task's part of a run's state.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::Subplan;
use crate::{
    Cell, Denial, Doubt, Outcome, TableRecord, TaskId, TaskReport, TaskSpec, TaskStatus, Usage,
    Work,
};

/// Everything that a run's events say about one task.
#[derive(Clone, Debug)]
pub struct TaskState {
    /// The task as planned. An item shares the spec, and so the id in it, of its `for_each` task.
    pub spec: Arc<TaskSpec>,
    /// For an item, its position in the list.
    pub position: Option<usize>,
    /// For a `for_each` task that has been expanded, its items.
    pub items: Option<Arc<[Value]>>,
    /// The task whose sub-plan it is part of.
    pub parent: Option<TaskId>,
    /// The graph that it has become.
    pub subplan: Option<Box<Subplan>>,
    /// Where it stands.
    pub status: TaskStatus,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// Whether the planner has been asked about its failure.
    pub replanned: bool,
    /// How often each tool ran and succeeded.
    pub tool_calls: BTreeMap<String, u32>,
    /// What its model calls used.
    pub usage: Usage,
    /// When it first started.
    pub started_ms: Option<i64>,
    /// When it ended.
    pub finished_ms: Option<i64>,
    /// Why a rerun could not take it whole from an earlier run.
    pub redone_because: Option<String>,
    /// The calls that a person denied.
    pub denials: Vec<Denial>,
}

impl TaskState {
    pub(crate) fn new(spec: Arc<TaskSpec>, parent: Option<TaskId>) -> Self {
        Self {
            spec,
            position: None,
            parent,
            subplan: None,
            items: None,
            status: TaskStatus::Pending,
            outcome: None,
            replanned: false,
            tool_calls: BTreeMap::new(),
            usage: Usage::default(),
            started_ms: None,
            finished_ms: None,
            redone_because: None,
            denials: Vec::new(),
        }
    }

    /// The same task, with nothing done.
    pub(crate) fn unstarted(&self) -> Self {
        Self::new(self.spec.clone(), self.parent.clone())
    }

    /// Its result, or the findings of a task that failed.
    pub fn output(&self) -> Option<&Value> {
        self.outcome.as_ref()?.output.as_ref()
    }

    /// The whole result of the tool that it called, if that has one beside its text.
    pub fn data(&self) -> Option<&Value> {
        self.outcome.as_ref()?.data.as_ref()
    }

    /// Why its output may be wrong or incomplete.
    pub fn doubts(&self) -> &[Doubt] {
        self.outcome.as_ref().map_or(&[], |outcome| &outcome.doubts)
    }

    /// What it holds beside its rows, if it is a table or one of a table's documents, and is done.
    pub fn table_record(&self) -> Option<&TableRecord> {
        self.outcome.as_ref()?.table.as_deref()
    }

    /// Its cells, if it is one of a table's documents.
    pub fn cells(&self) -> &[Cell] {
        self.table_record().map_or(&[], |record| &record.cells)
    }

    /// Whether it is an item that a sample left out. No other item is ever skipped.
    pub fn is_left_out(&self) -> bool {
        self.position.is_some() && self.status == TaskStatus::Skipped
    }

    /// Why it failed or was skipped.
    pub fn error(&self) -> Option<&str> {
        self.outcome.as_ref()?.error.as_deref()
    }

    /// Whether all of its work was taken from an earlier run.
    pub fn is_reused(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.saved.is_some())
    }

    /// Whether it had tools and completed without a successful call.
    pub fn is_unverified(&self) -> bool {
        self.status == TaskStatus::Completed
            && self.items.is_none()
            && self.subplan.is_none()
            && (!self.spec.tools.is_empty()
                || self.outcome.as_ref().is_some_and(|it| it.had_default_tools))
            && self.tool_calls.is_empty()
    }

    pub(crate) fn report(&self, id: TaskId, item: Option<&Value>) -> TaskReport {
        let quotes = self.outcome.iter().flat_map(|outcome| outcome.evidence.clone());
        // Those of many rows would make the report many times as large.
        let of_cells = self.cells().iter().filter(|_| self.output().is_some_and(Value::is_object));
        TaskReport {
            id,
            status: self.status,
            output: self.output().cloned(),
            error: self.error().map(str::to_owned),
            reused: self.is_reused(),
            instruction: match Work::of(&self.spec) {
                Work::Call(call) => format!("Call {}.", call.tool),
                Work::Table(table) => table.summary(),
                Work::Agent(task) | Work::Subplan(task) => task.instruction.to_owned(),
            },
            depends_on: self.spec.depends_on.clone(),
            item_of: self.position.map(|_| self.spec.id.clone()),
            tool_calls: self.tool_calls.clone(),
            unverified: self.is_unverified(),
            usage: self.usage,
            started_ms: self.started_ms,
            finished_ms: self.finished_ms,
            item: item.cloned(),
            redone_because: self.redone_because.clone(),
            evidence: quotes.chain(of_cells.flat_map(Cell::evidence)).collect(),
            agent: self.spec.agent.clone(),
            parent: self.parent.clone(),
            failed_attempts: Vec::new(),
        }
    }
}
