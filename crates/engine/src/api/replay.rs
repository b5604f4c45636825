//! Replay: every job of a run is executed again over its tape, at the point in the log where it
//! ended. The log gives the order, so the result does not depend on timing.

use taskloom_agent::Stop;
use taskloom_journal::{Archive, Log, Recording, Tape, TapeError, TapeId};
use taskloom_protocol::{
    Event, EventKind, Outcome, Report, RunId, RunState, RunStatus, TaskId, TaskStatus,
    text::excerpt,
};
use taskloom_tools::ToolsConfig;

use crate::{
    Engine, Error, ErrorKind, RunOptions,
    jobs::{
        Progress, answer,
        plan::{self, Person, replan::replan},
    },
    runner::{self, run::Run},
    settings::Settings,
};

impl Engine {
    /// Executes a stored run's agents again over its recorded effects, with no server, key or side
    /// effect. Where today's code or prompts would differ, the error shows the first step that does.
    /// Of `options`, only the instructions reach a prompt; the rest are the record's.
    pub async fn replay(&self, run: &RunId, options: RunOptions) -> Result<Report, Error> {
        self.replay_archive(self.runs.journal.archive(run).await?, options).await
    }

    /// Replays what [`Runs::export`](crate::Runs::export) gave. Nothing that the export names is
    /// opened, started or contacted.
    pub async fn replay_export(&self, export: &str, options: RunOptions) -> Result<Report, Error> {
        self.replay_archive(Archive::from_json(export).map_err(Error::invalid)?, options).await
    }

    async fn replay_archive(&self, archive: Archive, options: RunOptions) -> Result<Report, Error> {
        let mut settings: Settings =
            serde_json::from_value(archive.settings).map_err(Error::invalid)?;
        let RunOptions { review, replan, .. } = settings.options;
        let instructions = options.all_instructions().or(settings.options.all_instructions());
        settings.options = RunOptions {
            instructions,
            review,
            replan,
            skills: Some(false),
            ..RunOptions::default()
        };
        // Configured tools are known from the record. Built-in ones are compared with today's.
        let mut config = self.config.replaying(&settings.config);
        let ToolsConfig { files, shell, web, .. } = config.file.tools;
        config.file.tools = ToolsConfig { files, shell, web, ..ToolsConfig::default() };
        config
            .file
            .agents
            .values_mut()
            .for_each(|agent| agent.tools.iter_mut().for_each(Vec::clear));

        let log = Log::in_memory(RunState::new(archive.run_id));
        let run = self.under(config).equip(settings, log, None)?;
        let recording = archive.records.into_iter().collect();
        let replay = Replay { run: &run, recording: &recording };
        let last_answer = archive
            .events
            .iter()
            .rposition(|event| matches!(event.kind, EventKind::Answered { .. }));
        for (index, event) in archive.events.into_iter().enumerate() {
            Box::pin(replay.verify(&event, Some(index) == last_answer)).await?;
            run.log.view().apply(event);
        }
        let mut state = run.log.state();
        if state.status == RunStatus::Running {
            state.stop(RunStatus::Interrupted);
        }
        Ok(state.report())
    }
}

struct Replay<'a> {
    run: &'a Run,
    recording: &'a Recording,
}

impl Replay<'_> {
    /// Executes the job that `event` ends, if any, and compares what it comes to.
    async fn verify(&self, event: &Event, is_last_answer: bool) -> Result<(), Error> {
        match (&event.kind, &event.task) {
            (EventKind::TaskFinished { outcome }, Some(id)) => self.task(id, outcome).await,
            (EventKind::SubplanAccepted { tasks, .. }, Some(id)) => {
                let who = format!("the sub-plan of task {id}");
                match self.perform(id).await.map_err(|stop| diverged(&who, stop))? {
                    Progress::Subplanned { tasks: today, .. } => same(&who, tasks, &today),
                    _ => Err(diverged(&who, "it is not planned today")),
                }
            }
            (EventKind::PlanAccepted { tasks, .. }, _) => {
                let Some(tape) = self.tape(TapeId::Plan) else { return Ok(()) };
                let planned = plan::plan(self.run.context(), Person::ThroughLog, tape, None).await;
                same("the planner", tasks, &planned.map_err(|stop| diverged("the planner", stop))?)
            }
            (EventKind::Replanned { tasks, .. }, failed) => {
                let number = self.run.log.state().replans.len() + 1;
                let Some(tape) = self.tape(TapeId::Replan(number)) else { return Ok(()) };
                let mut patch = replan(self.run.context(), tape, failed.as_ref())
                    .await
                    .map_err(|stop| diverged("the replan", stop))?
                    .unwrap_or_default();
                // The tasks that started while the planner was thinking were not replaced.
                patch.retain(|task| tasks.iter().any(|applied| applied.id == task.id));
                same("the replan", tasks, &patch)
            }
            (EventKind::Answered { answer, .. }, _) if is_last_answer => self.answer(answer).await,
            _ => Ok(()),
        }
    }

    async fn task(&self, id: &TaskId, recorded: &Outcome) -> Result<(), Error> {
        let who = format!("task {id}");
        let tape = TapeId::of_task(&self.run.log.state(), id);
        match recorded.status {
            TaskStatus::Skipped => return Ok(()),
            // It failed before its first effect, as when its tools would not start.
            TaskStatus::Failed if self.recording.of(&tape).is_empty() => return Ok(()),
            _ => {}
        }
        match Progress::or_failure(self.perform(id).await) {
            Ok(Progress::Finished(today)) => {
                same(&who, &(&recorded.output, recorded.status), &(&today.output, today.status))
            }
            Ok(_) => Err(diverged(&who, "what it expands into is not in the record")),
            Err(stop) => Err(diverged(&who, stop)),
        }
    }

    async fn perform(&self, id: &TaskId) -> Result<Progress, Stop> {
        let tape = TapeId::of_task(&self.run.log.state(), id);
        let tape = Tape::replay(&self.run.log, tape, self.recording);
        Box::pin(runner::attempt(self.run, id, tape)).await.result
    }

    async fn answer(&self, recorded: &String) -> Result<(), Error> {
        let outcomes = self.run.log.state().outcomes;
        let Some(tape) = self.tape(TapeId::Answer(outcomes)) else { return Ok(()) };
        let unmerged = answer::unmerged(&self.run.log.state());
        // An answer that is not complete goes on to name what is missing.
        match answer::aggregate(self.run.context(), tape).await {
            Ok(today) if recorded.starts_with(&today) => Ok(()),
            Ok(today) => same("the aggregator", recorded, &today),
            // A limit or a failure stopped the aggregator in the run too.
            Err(Stop::Failed { .. } | Stop::Tape(TapeError::Ended(_)))
                if recorded.starts_with(&unmerged) =>
            {
                Ok(())
            }
            Err(stop) => Err(diverged("the aggregator", stop)),
        }
    }

    /// None if the job recorded nothing, as the planner of a written plan does not.
    fn tape(&self, id: TapeId) -> Option<Tape> {
        let has_records = !self.recording.of(&id).is_empty();
        has_records.then(|| Tape::replay(&self.run.log, id, self.recording))
    }
}

fn same<T: PartialEq + serde::Serialize>(who: &str, recorded: &T, today: &T) -> Result<(), Error> {
    if recorded == today {
        return Ok(());
    }
    let [recorded, today] = [recorded, today]
        .map(|value| excerpt(&serde_json::json!(value).to_string(), 2000).into_owned());
    Err(diverged(who, format!("its result differs from the record\n-{recorded}\n+{today}")))
}

fn diverged(who: &str, how: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Diverged, format!("the replay diverges at {who}: {how}"))
}
