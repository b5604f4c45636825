//! What follows the tasks: the answer, the run's status, and the bookkeeping for later runs.

use taskloom_agent::Stop;
use taskloom_journal::{Log, TapeId};
use taskloom_protocol::{
    Doubt, DoubtKind, EventKind, Role, RunState, RunStatus, TaskState, TaskStatus, text::plain,
};
use taskloom_tools::QUERY_TABLE;

use super::{audit, deadlines::Deadline, reusing, run::Run, steps::as_agent};
use crate::{
    jobs::{
        answer::{self, Answer},
        memory,
        task::assignment::is_sole_task,
    },
    rerun,
    settings::Origin,
};

/// How a run stops.
pub(crate) struct Ending {
    pub status: RunStatus,
    error: Option<String>,
    /// Whether the run has anything to tell the memory that an earlier one has not.
    is_news: bool,
}

impl Ending {
    pub(crate) fn stopped(status: RunStatus) -> Self {
        Self { status, error: None, is_news: false }
    }

    pub(crate) fn failed(cause: impl ToString) -> Self {
        Self { error: Some(cause.to_string()), ..Self::stopped(RunStatus::Failed) }
    }

    pub(crate) fn record(self, log: &Log) {
        log.emit(None, EventKind::RunFinished { status: self.status, error: self.error });
    }
}

/// Gives the answer, if there can be one, and says how the run ends. `limit` is the one that
/// stopped the tasks, if one did.
pub(crate) async fn conclude(
    run: &Run,
    limit: Option<String>,
    deadline: Deadline,
    mut stopped: impl Future<Output = RunStatus> + Unpin,
) -> Ending {
    let ending = tokio::select! {
        biased;
        ending = Box::pin(answer(run, limit, deadline)) => ending,
        status = &mut stopped => Ending::stopped(status),
    };
    if matches!(ending.status, RunStatus::Completed | RunStatus::Partial) {
        // The answer is out, so a stop now only cuts the bookkeeping short.
        tokio::select! {
            () = Box::pin(tidy_up(run, &ending)) => {}
            _ = stopped => {}
            _ = deadline.reached() => {}
        }
    }
    ending
}

async fn answer(run: &Run, mut limit: Option<String>, deadline: Deadline) -> Ending {
    if run.earlier.is_some()
        && let Err(stop) = Box::pin(reconcile(run)).await
    {
        let message = format!("The folder may still hold what an earlier run wrote: {stop}");
        let doubt = Doubt::new(DoubtKind::Stale, message);
        run.log.emit(None, EventKind::AnswerDoubted { doubt });
    }
    let mut gaps = answer::gaps(&run.log.state());
    let has_output = run.log.state().tasks().any(|(_, task)| task.output().is_some());
    let sole_output = sole_output(&run.log.state(), run.settings.answer_schema.is_some());
    let Answer { mut text, saved } = match sole_output.filter(|_| !is_bare_query(run)) {
        Some(text) => Answer::new(text),
        None if !has_output && limit.is_none() => return Ending::failed(gaps.join("\n")),
        None if !has_output => Answer::new("No task was finished.".to_owned()),
        None if run.settings.options.aggregate == Some(false)
            && run.settings.answer_schema.is_none() =>
        {
            Answer::new(outputs_by_id(&run.log.state()))
        }
        None => match aggregate(run, deadline).await {
            Ok(answer) => answer,
            Err(Stop::Budget(reached)) => {
                limit.get_or_insert(reached);
                Answer::new(answer::unmerged(&run.log.state()))
            }
            Err(Stop::Failed { reason, .. }) => {
                gaps.push(format!("the aggregator failed: {reason}"));
                Answer::new(answer::unmerged(&run.log.state()))
            }
            Err(stop) => return Ending::failed(stop),
        },
    };

    if let Some(limit) = &limit {
        gaps.insert(0, format!("{limit}; `taskloom resume` with a higher limit goes on"));
    }
    if !gaps.is_empty() {
        text = format!("{text}\n\nThis answer is incomplete:\n- {}", gaps.join("\n- "));
    }
    for (task, doubt) in Box::pin(audit::doubts(run)).await {
        run.log.emit(task.as_ref(), EventKind::AnswerDoubted { doubt });
    }
    // A worker's state has an event only once that is stored.
    if run.settings.delegated.is_some()
        && let Err(error) = run.log.commit().await
    {
        return Ending::failed(error);
    }
    let doubts = answer::doubts(&run.log.state());
    // A typed answer must stay JSON, and the report has the doubts.
    if !doubts.is_empty() && run.settings.answer_schema.is_none() {
        text = format!("{text}\n\nThis answer is in doubt:\n- {}", doubts.join("\n- "));
    }
    gaps.extend(doubts);
    let is_repeat = run.earlier.as_ref().is_some_and(|earlier| earlier.gave(&text))
        && (saved.is_some() || is_sole_task(&run.log.state()));
    let is_sample = run.log.state().sample.is_some() && !gaps.is_empty();
    run.log.emit(None, EventKind::Answered { answer: text, saved });
    let status = if gaps.is_empty() { RunStatus::Completed } else { RunStatus::Partial };
    Ending {
        status,
        error: gaps.into_iter().next(),
        is_news: limit.is_none() && !is_repeat && !is_sample,
    }
}

async fn reconcile(run: &Run) -> Result<(), Stop> {
    let stops = run.log.state().stops;
    let tape = run.blank_tape(TapeId::Files).branch(&stops.to_string());
    rerun::reconcile(&run.access, tape, run.settings.is_another_job).await
}

/// Whether the planner met a goal with a query alone, whose rows and notes are no answer in words.
fn is_bare_query(run: &Run) -> bool {
    let is_query =
        |task: &TaskState| task.spec.call.as_ref().is_some_and(|it| it.tool == QUERY_TABLE);
    run.settings.origin == Origin::Planner && run.log.state().planned().all(is_query)
}

/// The output of a plan's only task, which needs no merging.
fn sole_output(state: &RunState, wants_json: bool) -> Option<String> {
    let task = state.planned().next().filter(|_| is_sole_task(state))?;
    let output = task.output()?;
    let is_json = wants_json && task.status == TaskStatus::Completed;
    Some(if is_json { output.to_string() } else { plain(output).into_owned() })
}

fn outputs_by_id(state: &RunState) -> String {
    let outputs = state.planned().map(|task| (task.spec.id.as_str(), task.output().cloned()));
    serde_json::Value::from_iter(outputs).to_string()
}

async fn aggregate(run: &Run, deadline: Deadline) -> Result<Answer, Stop> {
    let id = TapeId::Answer(run.log.state().outcomes);
    let tape = run.tape(id).await?;
    deadline.bound(as_agent(Role::Aggregator, None, reusing::aggregate(run, tape))).await
}

/// Prepares the ground for later runs. Nothing here can fail this one.
async fn tidy_up(run: &Run, ending: &Ending) {
    // A conversation's next turn may start once the summarizer has, and reads the stored answer.
    if run.log.commit().await.is_err() {
        return;
    }
    let Some(store) = run.memory.as_ref().filter(|_| ending.is_news) else { return };
    let id = TapeId::Summary(run.log.state().outcomes);
    run.log.announce(None, EventKind::RoleStarted { role: Role::Summarizer });
    let summarising =
        async { memory::distil(run.context(), &run.journal, store, run.tape(id).await?).await };
    if let Err(stop) = as_agent(Role::Summarizer, None, summarising).await {
        run.log.warn(format!("the run was not summarised into memory: {stop}"));
    }
}
