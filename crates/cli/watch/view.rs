//! What the live view knows of a run: a fold over its events, the live ones included.

use std::collections::HashMap;

use serde_json::Value;
use taskloom_protocol::{
    Event, EventKind, Report, Role, TaskId, TaskSpec, TaskStatus, Usage, Work,
};

use super::fan_out::FanOut;
use crate::output::{count, one_line};

/// No terminal shows more of an instruction than this.
const MAX_LABEL_WIDTH: usize = 200;

#[derive(Default)]
pub struct RunView {
    /// In the plan's order.
    pub rows: Vec<Row>,
    row_index: HashMap<TaskId, usize>,
    pub usage: Usage,
    /// By their `for_each` tasks.
    pub fan_outs: HashMap<TaskId, FanOut>,
    /// How many items of each fan-out are done, if not all.
    sample: Option<usize>,
    /// The role other than the executor that is at work.
    pub role: Option<Role>,
    /// What holds that role back.
    pub delay: Option<Delay>,
    /// The answer so far.
    pub draft: String,
}

pub struct Row {
    pub id: TaskId,
    pub status: TaskStatus,
    pub label: String,
    pub item_of: Option<TaskId>,
    pub depends_on: Vec<TaskId>,
    /// The tools that run now, or the one that waits for approval.
    pub tools: Vec<String>,
    pub delay: Option<Delay>,
    pub started_ms: Option<i64>,
    pub tokens: u64,
}

pub struct Delay {
    pub until_ms: i64,
    pub reason: String,
}

impl RunView {
    /// The view of a run that is about to be resumed.
    pub fn of(report: &Report) -> Self {
        let mut view = Self { usage: report.usage, ..Self::default() };
        for task in &report.tasks {
            let row = view.put(task.id.clone(), &task.instruction, &task.depends_on);
            row.tokens = task.usage.total_tokens();
            if task.status.is_finished() {
                row.status = task.status;
            }
            row.item_of.clone_from(&task.item_of);
            if let Some(parent) = &task.item_of {
                let fan_out = view.fan_outs.entry(parent.clone()).or_default();
                fan_out.total += 1;
                fan_out.usage += task.usage;
                if task.status.is_finished() {
                    fan_out.note_end(task.status);
                }
            }
        }
        view
    }

    pub fn row(&self, id: &TaskId) -> Option<&Row> {
        self.rows.get(*self.row_index.get(id)?)
    }

    pub fn apply(&mut self, event: &Event) {
        match (&event.kind, &event.task) {
            (EventKind::RoleStarted { role }, _) => self.role = Some(*role),
            (EventKind::SampleRequested { items }, _) => self.sample = Some(*items),
            (EventKind::TaskProposed { spec }, _) => self.plan(spec),
            (EventKind::PlanAccepted { tasks, dropped }, _) => self.accept(tasks, dropped),
            (EventKind::Replanned { tasks, revived }, _) => {
                self.role = None;
                tasks.iter().for_each(|task| self.plan(task));
                for index in revived.iter().filter_map(|id| self.row_index.get(id)) {
                    self.rows[*index].status = TaskStatus::Pending;
                }
                return;
            }
            (EventKind::TaskExpanded { items }, Some(id)) => {
                let total = items.len().min(self.sample.unwrap_or(usize::MAX));
                self.fan_outs.insert(id.clone(), FanOut { total, ..FanOut::default() });
                for (index, item) in items[..total].iter().enumerate() {
                    let label = match item {
                        Value::String(text) => text.clone(),
                        other => other.to_string(),
                    };
                    self.put(id.item(index), &label, &[]).item_of = Some(id.clone());
                }
            }
            (EventKind::SubplanAccepted { tasks, .. }, _) => {
                tasks.iter().for_each(|it| self.plan(it))
            }
            (EventKind::ModelReplied { usage, .. }, _) => self.usage += *usage,
            (EventKind::ModelDelayed { .. }, None) => self.delay = Delay::of(event),
            (EventKind::AnswerDelta { text }, _) => self.draft += text,
            (EventKind::AnswerDiscarded, _) => self.draft.clear(),
            (EventKind::Answered { .. }, _) => {
                self.draft.clear();
                self.role = None;
            }
            _ => {}
        }
        if let Some(index) = event.task.as_ref().and_then(|id| self.row_index.get(id)) {
            let row = &mut self.rows[*index];
            row.apply(event);
            let Some(fan_out) = row.item_of.as_ref().and_then(|id| self.fan_outs.get_mut(id))
            else {
                return;
            };
            match &event.kind {
                EventKind::TaskStarted => {
                    _ = fan_out.began.get_or_insert((event.time_ms, fan_out.done))
                }
                EventKind::TaskFinished { outcome } => fan_out.note_end(outcome.status),
                EventKind::ModelReplied { usage, .. } => fan_out.usage += *usage,
                _ => {}
            }
        }
    }

    /// Takes the whole plan's order, and keeps what is known of the tasks that started early.
    fn accept(&mut self, tasks: &[TaskSpec], dropped: &[TaskId]) {
        let early = std::mem::take(&mut self.rows);
        self.row_index.clear();
        self.role = None;
        tasks.iter().for_each(|task| self.plan(task));
        for row in early {
            let planned_id = row.id.as_str().split('.').next().unwrap_or_default();
            if dropped.iter().all(|id| id.as_str() != planned_id) {
                let id = row.id.clone();
                *self.put(id, "", &[]) = row;
            }
        }
    }

    fn plan(&mut self, task: &TaskSpec) {
        let label = match Work::of(task) {
            Work::Call(call) => &call.tool,
            Work::Table(table) => &table.summary(),
            Work::Agent(task) | Work::Subplan(task) => task.instruction,
        };
        let agent = task.agent.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        self.put(task.id.clone(), &(agent + label), &task.depends_on);
    }

    /// Adds a pending task, or puts it in place of the one with its id.
    fn put(&mut self, id: TaskId, label: &str, depends_on: &[TaskId]) -> &mut Row {
        let index = *self.row_index.entry(id.clone()).or_insert(self.rows.len());
        let row = Row {
            id,
            status: TaskStatus::Pending,
            label: one_line(label, MAX_LABEL_WIDTH),
            item_of: None,
            depends_on: depends_on.to_vec(),
            tools: Vec::new(),
            delay: None,
            started_ms: None,
            tokens: 0,
        };
        match self.rows.get_mut(index) {
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
        &mut self.rows[index]
    }
}

impl Row {
    fn apply(&mut self, event: &Event) {
        match &event.kind {
            EventKind::TaskStarted => {
                self.status = TaskStatus::Running;
                self.started_ms.get_or_insert(event.time_ms);
                self.tools.clear();
            }
            EventKind::TaskExpanded { items } => self.label = count(items.len(), "item"),
            EventKind::TaskFinished { outcome } => self.status = outcome.status,
            EventKind::ModelReplied { usage, .. } => {
                self.tokens = self.tokens.saturating_add(usage.total_tokens());
                self.delay = None;
            }
            EventKind::ModelDelayed { .. } => self.delay = Delay::of(event),
            EventKind::ToolStarted { tool, .. } => self.tools.push(tool.clone()),
            EventKind::ToolFinished { tool, .. } => {
                if let Some(index) = self.tools.iter().position(|running| running == tool) {
                    self.tools.remove(index);
                }
            }
            EventKind::ApprovalRequested { approval } => {
                self.status = TaskStatus::Waiting;
                self.tools = vec![approval.tool.clone()];
            }
            EventKind::QuestionAsked { .. } => {
                self.status = TaskStatus::Waiting;
                self.tools = vec!["ask_user".into()];
            }
            EventKind::ApprovalDecided { .. } if self.status == TaskStatus::Waiting => {
                self.status = TaskStatus::Pending;
            }
            _ => {}
        }
    }
}

impl Delay {
    fn of(event: &Event) -> Option<Self> {
        let EventKind::ModelDelayed { delay_ms, reason } = &event.kind else { return None };
        let until_ms = event.time_ms.saturating_add_unsigned(*delay_ms);
        Some(Self { until_ms, reason: reason.clone() })
    }
}
