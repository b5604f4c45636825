//! Follows a run: progress on standard error, the answer or data on standard output.

mod fan_out;
mod live;
mod plain;
mod view;

use std::{
    collections::HashSet,
    io::{IsTerminal, stdout},
    mem,
    time::Duration,
};

use futures::FutureExt;
use taskloom_engine::{Engine, RunHandle};
use taskloom_protocol::{Event, EventKind, Report, Role, RunId, TaskId};
use tokio::time::{Instant, sleep_until};

use self::{live::Live, view::RunView};
use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunFlags},
    output,
    signals::{Signals, Stop},
    summary,
    terminal::{self, screen},
};

/// Output is gathered for this long, so that a busy run makes few system calls.
const FLUSH_INTERVAL: Duration = Duration::from_millis(60);

pub struct Watcher {
    json: bool,
    events: bool,
    /// A turn of a conversation shows its tools and its answer, and nothing of tasks.
    is_turn: bool,
    is_later_turn: bool,
    live: Option<Live>,
    event_lines: String,
    /// The tasks that start again, to gather their items or their sub-plan.
    expanded: HashSet<TaskId>,
    has_answered: bool,
    /// Whether every task that has finished completed.
    all_completed: bool,
    /// Why standard output could not be written. The run goes on, since `show` can still print it.
    failure: Option<anyhow::Error>,
}

/// Where [`Watcher::follow`] left a run.
pub struct FollowOutcome {
    /// Whether the run is still writing to memory.
    pub is_summarising: bool,
    /// Whether a signal asked for the whole process to stop.
    pub must_quit: bool,
    /// Whether any signal came.
    pub was_signalled: bool,
}

impl Watcher {
    pub fn new(global: &GlobalFlags, flags: &RunFlags) -> Self {
        Self {
            json: global.json,
            events: flags.events,
            is_turn: false,
            is_later_turn: false,
            live: (!flags.events && terminal::can_redraw()).then(|| Live::new(flags)),
            event_lines: String::new(),
            expanded: HashSet::new(),
            has_answered: false,
            all_completed: true,
            failure: None,
        }
    }

    pub fn of_turn(global: &GlobalFlags, flags: &RunFlags, is_first: bool) -> Self {
        let mut watcher = Self::new(global, flags);
        watcher.is_turn = true;
        watcher.is_later_turn = !is_first;
        watcher
    }

    /// Starts from where a stored run stands, since resuming repeats no event.
    pub async fn catch_up(&mut self, engine: &Engine, run: &RunId) -> anyhow::Result<()> {
        if let Some(live) = &mut self.live {
            live.view = RunView::of(&engine.runs().report(run).await?);
        }
        Ok(())
    }

    /// Shows the run that `start` starts, and then its report. A signal interrupts it.
    pub async fn watch(
        mut self,
        start: impl Future<Output = Result<RunHandle, impl Into<anyhow::Error>>>,
    ) -> anyhow::Result<Exit> {
        let report = self.report_of(start).await?;
        self.conclude(&report)
    }

    /// The same, without showing the report.
    pub async fn report_of(
        &mut self,
        start: impl Future<Output = Result<RunHandle, impl Into<anyhow::Error>>>,
    ) -> anyhow::Result<Report> {
        let mut signals = Signals::listen()?;
        let mut run = start.await.map_err(Into::into)?;
        self.follow(&mut run, &mut signals).await;
        Ok(run.report().await?)
    }

    /// Shows events until the run stops or, in a turn, until only its summarizer is left.
    pub async fn follow(&mut self, run: &mut RunHandle, signals: &mut Signals) -> FollowOutcome {
        let leaves_early = self.is_turn && !self.json && !self.events;
        let mut followed =
            FollowOutcome { is_summarising: false, must_quit: false, was_signalled: false };
        let mut flush_at = Instant::now();
        let mut needs_flush = false;
        while !(leaves_early && followed.is_summarising) {
            tokio::select! {
                biased;
                stop = signals.next() => {
                    followed.must_quit |= stop == Stop::Terminate;
                    followed.was_signalled = true;
                    run.interrupt();
                }
                () = sleep_until(flush_at), if needs_flush || self.live.is_some() => {
                    self.flush();
                    flush_at = Instant::now() + FLUSH_INTERVAL;
                    needs_flush = screen::is_locked();
                }
                first = run.next_event() => {
                    let Some(first) = first else { break };
                    let queued = std::iter::from_fn(|| run.next_event().now_or_never()?);
                    for event in std::iter::once(first).chain(queued) {
                        followed.is_summarising |= leaves_early
                            && event.kind == EventKind::RoleStarted { role: Role::Summarizer };
                        self.show(&event);
                    }
                    needs_flush = true;
                }
            }
        }
        screen::settle();
        followed
    }

    pub fn show(&mut self, event: &Event) {
        if self.events {
            self.event_lines.extend(serde_json::to_string(event).map(|line| line + "\n"));
        }
        match &event.kind {
            EventKind::TaskFinished { outcome } => self.all_completed &= outcome.error.is_none(),
            EventKind::TaskExpanded { .. } | EventKind::SubplanAccepted { .. } => {
                self.expanded.extend(event.task.clone())
            }
            _ => {}
        }
        let live_line = self.live.as_mut().map(|live| live.apply(event));
        let line = match &event.kind {
            EventKind::Answered { answer, .. } => return self.answer(answer),
            EventKind::ToolFinished { .. } | EventKind::Warning { .. } if self.is_turn => {
                plain::news(&event.kind).map(|news| format!("  {news}"))
            }
            EventKind::TaskStarted
                if event.task.as_ref().is_some_and(|it| self.expanded.remove(it)) =>
            {
                None
            }
            EventKind::InstructionsRead { .. } if !self.is_later_turn => plain::describe(event),
            EventKind::ModelDelayed { .. } if self.live.is_none() => plain::describe(event),
            _ if self.is_turn => None,
            _ => live_line.unwrap_or_else(|| plain::describe(event)),
        };
        line.iter().for_each(|line| screen::log(line));
    }

    /// Prints whatever of the report has not been shown yet.
    pub fn conclude(mut self, report: &Report) -> anyhow::Result<Exit> {
        if let Some(answer) = report.answer.as_ref().filter(|_| !self.has_answered) {
            self.answer(answer);
        }
        let lines = match self.is_turn {
            true => summary::turn(report),
            false => [summary::totals(report), summary::caveats(report), summary::advice(report)]
                .concat(),
        };
        lines.iter().for_each(|line| screen::log(&output::escape_controls(line)));
        self.live = None;
        self.flush();
        if self.json {
            output::json(report)?;
        }
        self.failure.take().map_or(Ok(report.status.into()), Err)
    }

    /// Ends a turn whose answer is out, with no wait for its report.
    pub fn leave(mut self) -> anyhow::Result<Exit> {
        self.failure
            .take()
            .map_or(Ok(if self.all_completed { Exit::Success } else { Exit::Partial }), Err)
    }

    fn answer(&mut self, answer: &str) {
        self.has_answered = true;
        if self.json || self.events {
            return self.flush();
        }
        let sets_apart = self.live.is_some() && !self.is_turn;
        let gap = || sets_apart.then(|| screen::log(""));
        gap();
        screen::settle();
        self.note_failure(output::line(answer));
        gap();
    }

    fn flush(&mut self) {
        screen::paint(&self.live.as_ref().map_or(Vec::new(), |live| live.frame(!self.is_turn)));
        let would_cross_a_question = screen::is_locked() && stdout().is_terminal();
        if !self.event_lines.is_empty() && !would_cross_a_question {
            let lines = mem::take(&mut self.event_lines);
            self.note_failure(output::data(&lines));
        }
    }

    fn note_failure(&mut self, written: anyhow::Result<()>) {
        self.failure = self.failure.take().or(written.err());
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        screen::settle();
    }
}
