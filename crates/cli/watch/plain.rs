//! Progress as a log: one line for each event that a person would want to know of.

use taskloom_protocol::{Event, EventKind, Role};

use crate::{
    output::{count, escape_controls, one_line},
    summary::elapsed,
};

/// The report has errors in full.
const MAX_ERROR_WIDTH: usize = 400;

/// The event's [`news`], after the task that it is about.
pub fn describe(event: &Event) -> Option<String> {
    let task = event.task.as_ref().map(|task| format!("  {task}: ")).unwrap_or_default();
    Some(escape_controls(&task).into_owned() + &news(&event.kind)?)
}

/// The line is neutralised.
pub fn news(kind: &EventKind) -> Option<String> {
    let news = match kind {
        EventKind::RunStarted { run_id, .. } => format!("Run {run_id} started"),
        EventKind::RunResumed => "Run resumed".into(),
        EventKind::RoleStarted { role } => format!("{}…", activity(*role)),
        EventKind::PlanAccepted { tasks, .. } => format!("Plan: {}", count(tasks.len(), "task")),
        EventKind::Replanned { tasks, .. } => {
            format!("replanned, with {} new or changed", count(tasks.len(), "task"))
        }
        EventKind::InstructionsRead { files } => format!("Following {}", files.join(", ")),
        EventKind::SubplanAccepted { tasks, .. } => {
            format!("planned {}", count(tasks.len(), "task"))
        }
        EventKind::QuestionAsked { question } => {
            format!("asks: {} (id {})", one_line(&question.question, MAX_ERROR_WIDTH), question.id)
        }
        EventKind::TaskStarted => "started".into(),
        EventKind::TaskRedone { because } => {
            format!("redone: {}", one_line(because, MAX_ERROR_WIDTH))
        }
        EventKind::TaskExpanded { items } => count(items.len(), "item"),
        EventKind::TaskFinished { outcome } => match &outcome.error {
            Some(error) => format!("{}: {}", outcome.status, one_line(error, MAX_ERROR_WIDTH)),
            None if outcome.saved.is_some() => "reused".into(),
            None => outcome.status.to_string(),
        },
        EventKind::ModelDelayed { delay_ms, reason } => {
            format!("waiting {}: {}", elapsed(*delay_ms as i64), one_line(reason, MAX_ERROR_WIDTH))
        }
        EventKind::ToolFinished { tool, ok: true, .. } => format!("called {tool}"),
        EventKind::ToolFinished { tool, .. } => format!("{} gave an error", one_line(tool, 64)),
        EventKind::ApprovalRequested { approval } => {
            format!("waits for approval of {} (id {})", approval.tool, approval.id)
        }
        EventKind::PlanPatched { diff } => format!("The plan changes so:\n{}", diff.trim_end()),
        EventKind::Warning { message } => format!("warning: {message}"),
        _ => return None,
    };
    Some(escape_controls(&news).into_owned())
}

/// What a role is doing while it works.
pub fn activity(role: Role) -> &'static str {
    match role {
        Role::Planner => "Planning",
        Role::Aggregator => "Writing the answer",
        Role::Summarizer => "Saving to memory",
        _ => "Working",
    }
}
