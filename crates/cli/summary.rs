//! How a run went, in words: what it used, why it stopped, and what to type next.

use std::collections::BTreeMap;

use taskloom_protocol::{
    Accuracy, Approval, CellStatus, Question, Report, RunStatus, TaskStatus, Usage,
};

use crate::output::{count, indent, one_line};

const SHOWN_WARNINGS: usize = 10;
const SHOWN_ROWS: usize = 20;

/// The status, the tasks by state, and the usage of each role.
pub fn totals(report: &Report) -> Vec<String> {
    let mut by_status = BTreeMap::new();
    for task in &report.tasks {
        *by_status.entry(task.status.to_string()).or_insert(0) += 1;
    }
    let mut facts: Vec<_> = by_status
        .iter()
        .map(|(status, tasks)| format!("{} {status}", count(tasks, "task")))
        .collect();
    facts.extend(report.finished_ms.map(|_| elapsed(report.active_ms.cast_signed())));
    let mut lines = vec![format!("Run {} {}: {}", report.run_id, report.status, facts.join(", "))];

    let roles = report.usage_by_role.iter();
    lines.extend(roles.map(|(role, used)| format!("  {role:<10}  {}", usage(used))));
    let agents = report.usage_by_agent.iter();
    lines.extend(
        agents.map(|(agent, used)| format!("  of the executor's, {agent}: {}", usage(used))),
    );
    if report.usage_by_role.len() != 1 {
        lines.push(format!("  {:<10}  {}", "total", usage(&report.usage)));
    }
    if !report.cells.is_empty() {
        let counts = report.cells.iter().map(|(status, cells)| format!("{cells} {status}"));
        lines.push(format!("Cells: {}", Vec::from_iter(counts).join(", ")));
    }
    lines.extend(accuracy(&report.accuracy));
    let reused = report.tasks.iter().filter(|task| task.reused).count();
    if reused > 0 || report.saved.model_calls > 0 {
        let what = if reused > 0 { count(reused, "task") } else { "earlier work".to_owned() };
        lines.push(format!("Reused {what}, which saved {}", usage(&report.saved)));
    }
    lines
}

/// What a random sample shows of each column.
pub fn accuracy(columns: &[Accuracy]) -> Vec<String> {
    let of_table = |columns: &[Accuracy]| {
        let title = format!(
            "The model's accuracy in {}, by a random sample; each bound is 95% sure:",
            columns[0].task
        );
        Vec::from_iter([title].into_iter().chain(columns.iter().map(|it| format!("  {it}"))))
    };
    columns.chunk_by(|one, next| one.task == next.task).flat_map(of_table).collect()
}

/// What a person should know even of a run that completed: its warnings, or that it was a sample.
pub fn caveats(report: &Report) -> Vec<String> {
    let warnings = report.warnings.iter().take(SHOWN_WARNINGS).map(|it| format!("warning: {it}"));
    let mut lines: Vec<_> = warnings.collect();
    let more = report.warnings.len().saturating_sub(SHOWN_WARNINGS);
    lines
        .extend((more > 0).then(|| format!("To see {more} more: taskloom show {}", report.run_id)));
    if let Some(projected) = &report.projected {
        lines.extend(sample_rows(report));
        lines.push(format!("The whole run would use about {}", usage(projected)));
    }
    lines
}

fn sample_rows(report: &Report) -> impl Iterator<Item = String> {
    let rows = report
        .tasks
        .iter()
        .filter_map(|task| Some((task, task.item.as_ref()?, task.output.as_ref()?)));
    rows.take(SHOWN_ROWS).map(|(task, item, output)| {
        format!(
            "  {}  {}  {}",
            task.id,
            one_line(&item.to_string(), 60),
            one_line(&output.to_string(), 400)
        )
    })
}

/// Why a run did not complete, and the commands that take it on.
pub fn advice(report: &Report) -> Vec<String> {
    let run = &report.run_id;
    let has = |status| report.tasks.iter().any(|task| task.status == status);
    let mut lines: Vec<_> = report.error.iter().map(|error| format!("Cause: {error}")).collect();
    match report.status {
        RunStatus::Paused => {
            for approval in &report.approvals {
                lines.push(format!("[{}] {}", approval.id, question(approval)));
            }
            let unknown = report.approvals.iter().filter(|approval| approval.outcome_unknown);
            lines.extend(
                unknown.map(|it| format!("To repeat it: taskloom approve {run} {}", it.id)),
            );
            if report.approvals.iter().any(|approval| !approval.outcome_unknown) {
                lines.push(format!("To allow:     taskloom approve {run} [ID]"));
            }
            if !report.approvals.is_empty() {
                lines.push(format!("To refuse:    taskloom deny {run} [ID] [--reason TEXT]"));
            }
            lines.extend(report.questions.iter().map(|it| format!("[{}] {}", it.id, asked(it))));
            if !report.questions.is_empty() {
                lines.push(format!("To answer:    taskloom answer {run} [ID] TEXT"));
            }
            lines.push(format!("To go on:     taskloom resume {run}"));
        }
        RunStatus::Interrupted => lines.push(format!("To go on: taskloom resume {run}")),
        RunStatus::Failed if report.tasks.is_empty() => {
            // A resume would read the planner's replies again, and reject them again.
            if report.usage.model_calls == 0 {
                lines.push(format!("Mend that, then: taskloom resume {run}"));
            }
            lines.push(format!("To plan afresh:  taskloom rerun {run}"));
        }
        RunStatus::Failed | RunStatus::Partial if has(TaskStatus::Pending) => {
            lines.push(format!("Mend that, then: taskloom resume {run}"));
        }
        RunStatus::Failed | RunStatus::Partial => {
            let failed = report.tasks.iter().find(|task| task.status == TaskStatus::Failed);
            lines.extend(failed.map(|it| format!("To see why: taskloom show {run} {}", it.id)));
            if report.cells.contains_key(&CellStatus::Doubtful) {
                lines.push(format!("To decide the doubtful cells: taskloom review {run} TASK"));
            }
            let purpose =
                if report.projected.is_some() { "To do the rest" } else { "To try again" };
            lines.push(format!("{purpose}: taskloom rerun {run}"));
        }
        _ => {}
    }
    lines
}

/// What to say of a turn of a conversation that gave no answer.
pub fn turn(report: &Report) -> Vec<String> {
    match report.status {
        RunStatus::Paused => advice(report),
        RunStatus::Interrupted | RunStatus::Cancelled => vec!["Stopped.".into()],
        RunStatus::Failed => report.error.iter().map(|error| format!("error: {error}")).collect(),
        _ => Vec::new(),
    }
}

/// What a task asks to do, in full.
pub fn question(approval: &Approval) -> String {
    let Approval { task, tool, group, preview, .. } = approval;
    let heading = if approval.outcome_unknown {
        format!(
            "Task {task} had started this call of {tool} when the run stopped. Its outcome is \
             unknown: it may already have happened, and repeating it may do it twice."
        )
    } else if !approval.can_be_waived() {
        format!(
            "Task {task} asks to call {tool}, which would lose something. --allow does not cover that:"
        )
    } else {
        format!("Task {task} asks to call {tool} (group {group}):")
    };
    format!("{heading}\n{}", indent(preview))
}

/// An agent's question, with its options.
pub fn asked(Question { task, question, options, also_asked_by, .. }: &Question) -> String {
    let who = match (task.as_str(), also_asked_by.len()) {
        ("@planner", _) => "The planner asks".to_owned(),
        (_, 0) => format!("Task {task} asks"),
        (_, others) => format!("Task {task} and {} ask", count(others, "other")),
    };
    let options = (1..).zip(options).map(|(number, option)| format!("\n{number}) {option}"));
    format!("{who}:\n{}", indent(&(question.clone() + &options.collect::<String>())))
}

/// "3 calls, 900 tokens in (600 cached), 40 out, $0.0012".
pub fn usage(usage: &Usage) -> String {
    let mut text =
        format!("{}, {} tokens in", count(usage.model_calls, "call"), usage.input_tokens);
    if usage.cached_tokens > 0 {
        text += &format!(" ({} cached)", usage.cached_tokens);
    }
    text += &format!(", {} out", usage.output_tokens);
    text.extend(usage.cost_usd.map(|usd| format!(", ${usd:.4}")));
    if usage.estimated { text + " (estimated)" } else { text }
}

/// "0.4s", "2m05s", "1h02m".
pub fn elapsed(milliseconds: i64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        ..60 => format!("{:.1}s", milliseconds.max(0) as f64 / 1000.0),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
