//! The runner in this process. One loop touches the coordinator, so that needs no lock, and the
//! same loop writes the events that change the graph.

use std::sync::Arc;

use futures::FutureExt;
use taskloom_agent::Stop;
use taskloom_coordinator::{Change, Command, Coordinator, Job, JobEnd, Snapshot};
use taskloom_journal::{Tape, TapeId};
use taskloom_plan::Node;
use taskloom_protocol::{Event, EventKind, TaskId, TaskSpec};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{
    deadlines::Deadline,
    early::EarlyStart,
    inbox::{Answers, Inbox},
    questions::{Asker, OpenQuestions},
    run::Run,
    steps::{self, JobOutput},
};

/// Why no more jobs are started.
pub(super) enum Rest {
    /// The answer is next. `limit` is the one that stopped the work, if one did.
    Conclude { limit: Option<String> },
    /// Only a person can help, and nobody is being asked.
    Pause,
}

struct Returned {
    job: Job,
    tape: TapeId,
    result: Result<JobOutput, Stop>,
}

pub(super) struct LocalRunner {
    run: Arc<Run>,
    coordinator: Coordinator,
    deadline: Deadline,
    jobs: JoinSet<Returned>,
    asker: Asker,
    early: EarlyStart,
    /// The tapes of the tasks that started before the plan was whole, and so may yet be dropped.
    provisional: Vec<Tape>,
    /// The plan or patch that is about to be recorded.
    draft: Vec<TaskSpec>,
}

impl LocalRunner {
    pub(super) fn new(run: Arc<Run>, asker: Asker, deadline: Deadline) -> Result<Self, Stop> {
        let snapshot = Snapshot::of(&run.log.state(), run.limits);
        Ok(Self {
            coordinator: Coordinator::new(snapshot).map_err(Stop::failed)?,
            run,
            deadline,
            jobs: JoinSet::new(),
            asker,
            early: EarlyStart::default(),
            provisional: Vec::new(),
            draft: Vec::new(),
        })
    }

    /// Works until no job can be started.
    pub(super) async fn work(
        &mut self,
        inbox: &Inbox,
        answers: &mut Answers,
    ) -> Result<Rest, Stop> {
        let run = self.run.clone();
        let allowed = &run.access.allowed;
        let mut is_stalled = false;
        let mut time_limit = std::pin::pin!(self.deadline.reached().fuse());
        self.wake_answered();
        loop {
            while let Some(command) = self.coordinator.poll() {
                is_stalled = command == Command::WaitForPerson;
                match command {
                    Command::Start { job, .. } => self.start(job).await?,
                    Command::Record(change) => self.record(change),
                    Command::Conclude { limit } => return Ok(Rest::Conclude { limit }),
                    Command::WaitForPerson | Command::Drained => {}
                }
            }
            let is_asking = self.asker.keep_asking(&OpenQuestions::of(&run.log.state(), allowed));
            if is_stalled && !is_asking && answers.is_empty() {
                return Ok(Rest::Pause);
            }
            tokio::select! {
                biased;
                limit = &mut time_limit => self.coordinator.handle_limit(limit),
                Some(returned) = self.jobs.join_next() => self.end(returned.map_err(Stop::failed)?)?,
                tasks = self.early.next_tasks(&run) => self.propose(tasks)?,
                Some(task) = answers.recv() => self.wake(task),
                answer = self.asker.next_answer() => match answer {
                    Some(Event { kind: EventKind::Warning { message }, .. }) => run.log.warn(message),
                    Some(answer) => inbox.post(&answer).await?,
                    None => {}
                },
            }
        }
    }

    /// Stops every job, and waits until their requests and child processes are gone.
    pub(super) async fn shut_down(mut self) {
        self.jobs.shutdown().await;
    }

    async fn start(&mut self, job: Job) -> Result<(), Stop> {
        let run = self.run.clone();
        let tape = steps::begin(&run, &job).await?;
        if job.task().is_some() && !run.log.state().plan_accepted {
            self.provisional.push(tape.clone());
        }
        let proposals = (job == Job::Plan && run.limits.starts_early).then(|| self.early.open());
        let deadline = self.deadline;
        let work = async move {
            let id = tape.id().clone();
            let result = deadline.bound(Box::pin(steps::work(&run, &job, tape, proposals))).await;
            Returned { job, tape: id, result }
        };
        self.jobs.spawn(work.in_current_span());
        Ok(())
    }

    fn end(&mut self, Returned { job, tape, result }: Returned) -> Result<(), Stop> {
        let was_dropped = tape != steps::tape_of(&self.run.log.state(), &job);
        if was_dropped {
            return Ok(());
        }
        let end = steps::end(&self.run.log, &job, result, &mut self.draft)?;
        let is_waiting = end == JobEnd::Waiting;
        self.coordinator.handle_report(job.clone(), end.into()).map_err(Stop::failed)?;
        // The answer may have come before the job returned.
        if is_waiting {
            self.wake_if_answered(&job);
        }
        Ok(())
    }

    fn record(&mut self, change: Change) {
        let is_plan = matches!(change, Change::Planned { .. });
        steps::record(&self.run.log, change, std::mem::take(&mut self.draft));
        if is_plan {
            self.early = EarlyStart::default();
            let state = self.run.log.state();
            for tape in self.provisional.drain(..) {
                if tape.task().is_some_and(|task| *tape.id() != TapeId::of_task(&state, task)) {
                    tape.abandon();
                }
            }
        }
    }

    fn propose(&mut self, tasks: Vec<TaskSpec>) -> Result<(), Stop> {
        for spec in tasks {
            self.coordinator.handle_proposal(Node::from(&spec)).map_err(Stop::failed)?;
            self.run.log.emit(None, EventKind::TaskProposed { spec: Box::new(spec) });
        }
        Ok(())
    }

    fn wake(&mut self, task: Option<TaskId>) {
        match task {
            Some(task) => self.wake_if_answered(&Job::Task(task)),
            None => self.wake_answered(),
        }
    }

    fn wake_if_answered(&mut self, job: &Job) {
        if !OpenQuestions::of(&self.run.log.state(), &self.run.access.allowed).block(job) {
            self.coordinator.handle_answer(job);
        }
    }

    fn wake_answered(&mut self) {
        let allowed = &self.run.access.allowed;
        let answered = OpenQuestions::of(&self.run.log.state(), allowed).answered_jobs();
        answered.iter().for_each(|job| self.coordinator.handle_answer(job));
    }
}
