//! The pieces of work that a run consists of. Each is a function of the run's state and one tape,
//! so that it can be resumed, replayed or done by another process.

pub(crate) mod answer;
pub(crate) mod check;
pub(crate) mod context;
pub(crate) mod deliverables;
mod failed_call;
pub(crate) mod lists;
pub(crate) mod memory;
pub(crate) mod plan;
pub(crate) mod table;
pub(crate) mod task;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use taskloom_agent::{Brief, Stop};
use taskloom_journal::Log;
use taskloom_model::ModelProgress;
use taskloom_protocol::{EventKind, Outcome, TaskSpec};

/// What came of starting a task.
pub(crate) enum Progress {
    Finished(Box<Outcome>),
    /// It is a `for_each` task, and these are its items.
    Expanded(Vec<Value>),
    /// It has a sub-plan, and these are its new or replaced tasks.
    Subplanned {
        goal: String,
        tasks: Vec<TaskSpec>,
    },
}

impl Progress {
    /// A task's failure is its outcome. Any other stop is passed on.
    pub(crate) fn or_failure(result: Result<Self, Stop>) -> Result<Self, Stop> {
        let Err(Stop::Failed { reason, findings }) = result else { return result };
        let mut outcome = Outcome::failed(reason);
        outcome.output = findings.map(Value::String);
        Ok(Self::Finished(outcome.into()))
    }
}

impl From<Progress> for EventKind {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Finished(outcome) => Self::TaskFinished { outcome: *outcome },
            Progress::Subplanned { goal, tasks } => Self::SubplanAccepted { goal, tasks },
            Progress::Expanded(items) => Self::TaskExpanded { items },
        }
    }
}

/// A brief that begins with the goal, if there is one.
fn brief_for(goal: &str, instruction: String) -> Brief {
    let context = if goal.is_empty() { String::new() } else { format!("The overall goal: {goal}") };
    Brief { context, instruction, ..Brief::default() }
}

/// Passes a reply's text on as the run's answer, if `is_answer` holds when its request begins.
fn answer_listener(
    log: &Log,
    is_answer: impl Fn() -> bool + Send + Sync,
) -> impl Fn(ModelProgress<'_>) + Send + Sync {
    let is_on = AtomicBool::new(false);
    let has_text = AtomicBool::new(false);
    move |progress| match progress {
        ModelProgress::Text(text) if is_on.load(Ordering::Relaxed) => {
            has_text.store(true, Ordering::Relaxed);
            log.announce(None, EventKind::AnswerDelta { text: text.to_owned() });
        }
        ModelProgress::Restart => {
            is_on.store(is_answer(), Ordering::Relaxed);
            if has_text.swap(false, Ordering::Relaxed) {
                log.announce(None, EventKind::AnswerDiscarded);
            }
        }
        _ => {}
    }
}
