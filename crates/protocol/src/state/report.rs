//! From a run's state to its report.

use std::collections::{BTreeSet, HashMap};

use super::{RunState, TaskState};
use crate::{Doubt, Report, RunDoubt, TaskId, TaskReport, Usage, files};

impl RunState {
    /// The state as people and scripts read it.
    pub fn report(&self) -> Report {
        let mut saved = self.saved;
        saved += self.answer_saved.unwrap_or_default();
        let tables = self.tasks().filter(|(_, it)| it.spec.table.is_some() && it.items.is_some());
        Report {
            run_id: self.run_id.clone(),
            status: self.status,
            goal: self.goal.clone(),
            answer: self.answer.clone(),
            error: self.error.clone(),
            tasks: self.tasks().map(|(id, task)| self.report_on(id, task)).collect(),
            approvals: self.approvals.iter().cloned().collect(),
            usage: self.usage,
            usage_by_role: self.usage_by_role.clone(),
            saved,
            warnings: self.warnings.iter().cloned().chain(self.denials()).collect(),
            started_ms: self.started_ms,
            finished_ms: self.finished_ms,
            active_ms: self.active_ms,
            rerun_of: self.rerun_of.clone(),
            change_of: self.change_of.clone(),
            files: files::net(self.writes.iter().map(|(_, write)| write)),
            projected: self.sample.map(|_| self.projected()),
            questions: self.questions.open().cloned().collect(),
            usage_by_agent: self.usage_by_agent.clone(),
            denials: self.tasks().flat_map(|(_, task)| task.denials.clone()).collect(),
            doubts: self.doubts(),
            memories: self.memories.clone(),
            cells: self.cell_counts(),
            accuracy: tables.flat_map(|(_, task)| self.accuracy_of(task)).collect(),
            pauses: self.pauses.clone(),
        }
    }

    /// The doubts of the plan, of the tasks that the answer rests on, and of the answer.
    pub fn doubts(&self) -> Vec<RunDoubt> {
        let of = |task: Option<&TaskState>, doubt: &Doubt| RunDoubt {
            task: task.map(|task| task.spec.id.clone()),
            item: task.and_then(|task| self.item_of(task)).cloned(),
            kind: doubt.kind,
            message: doubt.message.clone(),
        };
        let tasks = self.tasks().map(|(_, task)| task);
        let tasks = tasks.filter(|task| !task.doubts().is_empty() && !self.is_made_up_for(task));
        let of_tasks =
            tasks.flat_map(|task| task.doubts().iter().map(move |it| of(Some(task), it)));
        let of_plan = self.plan_doubts.iter().map(|doubt| of(None, doubt));
        let of_answer = self.answer_doubts.iter();
        let of_answer =
            of_answer.map(|(id, doubt)| of(id.as_ref().and_then(|id| self.tasks.get(id)), doubt));
        of_plan.chain(of_tasks).chain(of_answer).collect()
    }

    /// The same as the report, without a second copy of the outputs.
    pub fn into_report(mut self) -> Report {
        let take = |(id, task): (&TaskId, &mut TaskState)| {
            Some((id.clone(), task.outcome.as_mut()?.output.take()?))
        };
        let mut outputs: HashMap<_, _> = self.tasks.iter_mut().filter_map(take).collect();
        let mut report = self.report();
        for task in &mut report.tasks {
            task.output = outputs.remove(&task.id);
        }
        report
    }

    fn report_on(&self, id: TaskId, task: &TaskState) -> TaskReport {
        let failed_attempts = self.failed_attempts.get(&id).cloned().unwrap_or_default();
        TaskReport { failed_attempts, ..task.report(id, self.item_of(task)) }
    }

    /// A line for each kind of denial in each task, which covers the task's items.
    fn denials(&self) -> BTreeSet<String> {
        let of_task = |task: &TaskState| {
            Vec::from_iter(task.denials.iter().map(|it| format!("task {}: {it}", task.spec.id)))
        };
        self.tasks.values().flat_map(of_task).collect()
    }

    /// What the run has used, with each fan-out scaled up to all of its items.
    fn projected(&self) -> Usage {
        let mut whole = self.usage;
        self.planned().for_each(|task| whole += self.left_out_of(task));
        whole
    }

    /// What the items inside `task` that a sample left out would use.
    fn left_out_of(&self, task: &TaskState) -> Usage {
        let mut missing = Usage::default();
        self.subtasks_of(task).for_each(|(_, inner)| missing += self.left_out_of(inner));
        let (left_out, done): (Vec<_>, Vec<_>) =
            self.items_of(task).partition(|(_, item)| item.is_left_out());
        let ratio = left_out.len() as f64 / done.len().max(1) as f64;
        let mut used = Usage::default();
        for (id, item) in done {
            let inside = self.left_out_of(item);
            missing += inside;
            used += inside;
            for (_, inner) in self.tree_of(id, item) {
                used += inner.usage;
                used += inner.outcome.as_ref().and_then(|it| it.saved).unwrap_or_default();
            }
        }
        missing += used.scaled(ratio);
        missing
    }
}
