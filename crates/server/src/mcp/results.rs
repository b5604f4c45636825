//! What a calling model is told of a run.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;
use taskloom_protocol::{Event, EventKind, Report, RunId, RunStatus, TaskStatus};

/// How many warnings, and how many things that wait, a short result names.
const MOST_NAMED: usize = 10;

/// Counts notes and gives no total, because a plan can grow and progress may only rise.
#[derive(Default)]
pub(super) struct Progress {
    pub notes: u32,
}

impl Progress {
    /// The first note names the run, since a client may give up on the call.
    pub fn note(&mut self, run: &RunId, event: Event) -> Option<String> {
        let news = match (event.kind, event.task) {
            _ if self.notes == 0 => format!("run {run} is under way"),
            (EventKind::RoleStarted { role }, _) => format!("the {role} is at work"),
            (EventKind::PlanAccepted { tasks, .. }, _) => format!("planned {} tasks", tasks.len()),
            (EventKind::TaskStarted, Some(task)) => format!("task {task} started"),
            (EventKind::ToolStarted { tool, .. }, Some(task)) => {
                format!("task {task} calls {tool}")
            }
            (EventKind::TaskFinished { outcome }, Some(task)) => {
                format!("task {task} {}", outcome.status)
            }
            (EventKind::ModelDelayed { reason, .. }, _) => format!("waiting: {reason}"),
            _ => return None,
        };
        self.notes += 1;
        Some(news)
    }
}

/// The answer, or why there is none, with the whole report beside it.
pub(super) fn whole(report: &Report) -> CallToolResult {
    let mut result = in_words(report, "resume_run");
    result.structured_content = Some(json!(report));
    result
}

/// The same with a short status. Some clients show the model only the structured part.
pub(super) fn short(report: &Report) -> CallToolResult {
    let mut result = in_words(report, "start_run with its run_id");
    let done = report.tasks.iter().filter(|task| task.status == TaskStatus::Completed).count();
    let note = report.answer.is_none().then(|| without_answer(report, "start_run with its run_id"));
    result.structured_content = Some(json!({
        "run_id": report.run_id,
        "status": report.status,
        "answer": report.answer,
        "error": report.error,
        "note": note,
        "tasks_done": done,
        "tasks_total": report.tasks.len(),
        "doubts": Vec::from_iter(report.doubts.iter().take(MOST_NAMED)),
        "warnings": Vec::from_iter(report.warnings.iter().take(MOST_NAMED)),
    }));
    result
}

fn in_words(report: &Report, way_on: &str) -> CallToolResult {
    let text = report.answer.clone().unwrap_or_else(|| without_answer(report, way_on));
    let content = vec![ContentBlock::text(text)];
    if report.answer.is_some() || report.status == RunStatus::Running {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    }
}

fn without_answer(report: &Report, way_on: &str) -> String {
    let Report { run_id, status, .. } = report;
    match status {
        RunStatus::Running => format!("Run {run_id} is under way. Call wait_run for its answer."),
        RunStatus::Paused => {
            let calls = report
                .approvals
                .iter()
                .map(|it| format!("\n- {} ({}): {}", it.tool, it.id, it.preview));
            let questions = report
                .questions
                .iter()
                .map(|it| format!("\n- question ({}): {}", it.id, it.question));
            let waiting: String = calls.chain(questions).take(MOST_NAMED).collect();
            format!(
                "Run {run_id} waits for a person to answer with `taskloom approve {run_id}`, \
                 `taskloom deny {run_id}` or `taskloom answer {run_id}`. After that, call \
                 {way_on}.{waiting}"
            )
        }
        _ => format!("Run {run_id}: {status}. {}", report.error.as_deref().unwrap_or_default()),
    }
}
