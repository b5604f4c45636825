//! Draws a [`RunView`]. Finished tasks scroll away, and the rest is cut to the terminal's size, so a
//! frame is as small for a thousand tasks as for ten.

use std::time::Duration;

use console::{Style, Term};
use jiff::Timestamp;
use taskloom_protocol::{Event, EventKind, TaskId, TaskStatus};
use unicode_width::UnicodeWidthChar;

use super::{
    plain,
    view::{Delay, Row, RunView},
};
use crate::{
    flags::RunFlags,
    output::{escape_controls, one_line},
    summary::elapsed,
};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const MAX_ID_WIDTH: usize = 24;
const MAX_TASK_ROWS: usize = 16;

pub struct Live {
    pub view: RunView,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    timeout: Option<Duration>,
    started_ms: i64,
    /// It only grows, so that the columns stand still.
    id_width: usize,
    /// How many of the view's rows `id_width` covers.
    measured: usize,
}

/// The moment and the room that a frame is drawn for.
struct Canvas {
    now_ms: i64,
    columns: usize,
}

impl Live {
    pub fn new(flags: &RunFlags) -> Self {
        let RunFlags { max_tokens, max_cost, timeout, .. } = *flags;
        let view = RunView::default();
        let started_ms = Timestamp::now().as_millisecond();
        Self { view, max_tokens, max_cost, timeout, started_ms, id_width: 0, measured: 0 }
    }

    /// Takes in an event, and gives the line that it leaves in the scrolling text.
    pub fn apply(&mut self, event: &Event) -> Option<String> {
        self.view.apply(event);
        let unmeasured = self.view.rows.iter().skip(self.measured);
        let widths = unmeasured.map(|row| row.id.as_str().len().min(MAX_ID_WIDTH));
        self.id_width = widths.fold(self.id_width, usize::max);
        self.measured = self.view.rows.len();

        match &event.kind {
            EventKind::TaskFinished { outcome } => {
                let row = self.view.row(event.task.as_ref()?)?;
                let canvas = Canvas { now_ms: event.time_ms, columns: size().1 };
                // Its fan-out's bar stands for an item that went well.
                if row.item_of.is_some() && outcome.error.is_none() {
                    return None;
                }
                let reused = outcome.saved.map(|_| "reused");
                let bar = self.view.fan_outs.get(&row.id).map(|it| it.bar(event.time_ms));
                Some(self.line(
                    row,
                    outcome.error.as_deref().or(reused).or(bar.as_deref()).unwrap_or(&row.label),
                    &canvas,
                ))
            }
            EventKind::RunStarted { .. }
            | EventKind::RunResumed
            | EventKind::Replanned { .. }
            | EventKind::PlanPatched { .. }
            | EventKind::Warning { .. } => plain::describe(event),
            _ => None,
        }
    }

    /// The live region: the answer so far, the tasks that have not finished, and the totals.
    pub fn frame(&self, shows_tasks: bool) -> Vec<String> {
        let (rows, columns) = size();
        let canvas = Canvas { now_ms: Timestamp::now().as_millisecond(), columns };
        let room = rows.saturating_sub(4);
        let tasks = if shows_tasks { self.tasks(room.min(MAX_TASK_ROWS), &canvas) } else { vec![] };
        let mut lines = wrapped_tail(&self.view.draft, columns, room.saturating_sub(tasks.len()));
        lines.extend(tasks);
        lines.push(self.totals(shows_tasks, &canvas));
        lines
    }

    fn tasks(&self, room: usize, canvas: &Canvas) -> Vec<String> {
        let order = [TaskStatus::Waiting, TaskStatus::Running, TaskStatus::Pending];
        let mut open = order
            .iter()
            .flat_map(|status| self.view.rows.iter().filter(move |row| row.status == *status))
            .filter(|row| {
                row.item_of.is_none() || row.status == TaskStatus::Waiting || row.delay.is_some()
            });
        let shown = open.by_ref().take(room.saturating_sub(1));
        let mut lines: Vec<_> =
            shown.map(|row| self.line(row, &self.doing(row, canvas), canvas)).collect();
        match open.count() {
            0 => {}
            hidden => lines.push(paint(Style::new().dim(), &format!("  … and {hidden} more"))),
        }
        lines
    }

    fn line(&self, row: &Row, detail: &str, canvas: &Canvas) -> String {
        let (mark, style) = match row.status {
            TaskStatus::Completed => ('✓', Style::new().green()),
            TaskStatus::Failed => ('✗', Style::new().red()),
            TaskStatus::Running => (canvas.spinner(), Style::new().cyan()),
            TaskStatus::Waiting => ('?', Style::new().yellow()),
            TaskStatus::Pending => ('·', Style::new().dim()),
            _ => ('-', Style::new().yellow()),
        };
        let id =
            console::pad_str(row.id.as_str(), self.id_width, console::Alignment::Left, Some("…"));
        let time = row.started_ms.map(|start| elapsed(canvas.now_ms - start)).unwrap_or_default();
        let fan_out = self.view.fan_outs.get(&row.id);
        let tokens = fan_out.map_or(row.tokens, |it| it.usage.total_tokens());
        let tokens = if tokens > 0 { format!("{} tok", short(tokens)) } else { String::new() };
        let head = paint(style, &format!("{mark} {id}"));
        let line = format!("{head} {time:>6} {tokens:>10}  {}", one_line(detail, canvas.columns));
        console::truncate_str(&line, canvas.columns, "…").into_owned()
    }

    fn doing(&self, row: &Row, canvas: &Canvas) -> String {
        let is_open = |id: &&TaskId| self.view.row(id).is_none_or(|row| !row.status.is_finished());
        let awaited: Vec<_> =
            row.depends_on.iter().filter(is_open).take(8).map(TaskId::as_str).collect();
        if let Some(fan_out) = self.view.fan_outs.get(&row.id) {
            return fan_out.bar(canvas.now_ms);
        }
        match row.status {
            TaskStatus::Waiting => format!("waits for approval of {}", row.tools.join(", ")),
            TaskStatus::Pending if !awaited.is_empty() => format!("after {}", awaited.join(", ")),
            TaskStatus::Pending => row.label.clone(),
            _ => canvas.held_up(row).unwrap_or_else(|| row.label.clone()),
        }
    }

    fn totals(&self, shows_tasks: bool, canvas: &Canvas) -> String {
        let RunView { rows, usage, role, delay, .. } = &self.view;
        let against = |used: String, limit: Option<String>| match limit {
            Some(limit) => format!("{used}/{limit}"),
            None => used,
        };
        let mut parts: Vec<_> = role.iter().map(|role| plain::activity(*role).to_owned()).collect();
        let finished = rows.iter().filter(|row| row.status.is_finished()).count();
        if shows_tasks && finished < rows.len() {
            parts.push(format!("{finished}/{} tasks", rows.len()));
            let failed = rows.iter().filter(|row| row.status == TaskStatus::Failed).count();
            parts.extend((failed > 0).then(|| format!("{failed} failed")));
        }
        let about = if usage.estimated { "~" } else { "" };
        let tokens = against(short(usage.total_tokens()), self.max_tokens.map(short));
        parts.push(format!("{about}{tokens} tokens"));
        let cost = usage.cost_usd.or(self.max_cost.map(|_| 0.0));
        let max_cost = self.max_cost.map(|usd| format!("${usd}"));
        parts.extend(cost.map(|usd| against(format!("${usd:.4}"), max_cost)));
        let timeout = self.timeout.map(|limit| elapsed(limit.as_millis() as i64));
        parts.push(against(elapsed(canvas.now_ms - self.started_ms), timeout));
        parts.extend(canvas.waiting(delay));
        parts.extend(rows.first().filter(|_| !shows_tasks).and_then(|row| canvas.held_up(row)));
        let line = format!("{} {}", canvas.spinner(), parts.join(" · "));
        paint(Style::new().bold(), &one_line(&line, canvas.columns))
    }
}

impl Canvas {
    fn spinner(&self) -> char {
        SPINNER[(self.now_ms / 100) as usize % SPINNER.len()]
    }

    fn waiting(&self, delay: &Option<Delay>) -> Option<String> {
        let Delay { until_ms, reason } = delay.as_ref().filter(|it| it.until_ms > self.now_ms)?;
        Some(format!("waiting {}: {reason}", elapsed(until_ms - self.now_ms)))
    }

    /// The wait or the tools that a running task is busy with.
    fn held_up(&self, row: &Row) -> Option<String> {
        let tools = || (!row.tools.is_empty()).then(|| format!("→ {}", row.tools.join(", ")));
        self.waiting(&row.delay).or_else(tools)
    }
}

/// The rows, and the columns that can be written without touching the edge.
fn size() -> (usize, usize) {
    let (rows, columns) = Term::stderr().size();
    (rows.into(), usize::from(columns).max(2) - 1)
}

fn paint(style: Style, text: &str) -> String {
    style.for_stderr().apply_to(text).to_string()
}

/// "950", "12.3k", "4.1M".
fn short(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..1_000_000 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// The last `room` rows that `text` fills.
fn wrapped_tail(text: &str, columns: usize, room: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.lines().rev() {
        if rows.len() >= room {
            break;
        }
        let mut wrapped = Vec::new();
        let mut row = String::new();
        let mut used = 0;
        for c in escape_controls(line).replace('\t', "    ").chars() {
            let width = c.width().unwrap_or(0);
            if used + width > columns {
                wrapped.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            used += width;
        }
        rows.push(row);
        rows.extend(wrapped.into_iter().rev());
    }
    rows.truncate(room);
    rows.reverse();
    rows
}
