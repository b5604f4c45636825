//! What each agent of a run was asked, said, called and got back.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt, stream};
use taskloom_agent::{STEP_KINDS, steps_in};
use taskloom_journal::TapeId;
use taskloom_protocol::{Role, RunId, Step};

use crate::{Error, ErrorKind, Runs};

/// The roles whose steps belong to no task, and the names that callers ask for them by.
const ROLES_WITH_STEPS: [(&str, Role); 3] = [
    ("@planner", Role::Planner),
    ("@aggregator", Role::Aggregator),
    ("@summarizer", Role::Summarizer),
];
/// Each may hold a long document.
const TASKS_PER_BATCH: usize = 100;

/// The steps of some tasks or roles, by their names.
type Steps = BTreeMap<String, Vec<Step>>;

impl Runs {
    /// What a task's agent was asked, said, called and got back. `@planner`, `@aggregator` and
    /// `@summarizer` name those roles.
    pub async fn steps(&self, run: &RunId, task: &str) -> Result<Vec<Step>, Error> {
        let state = self.journal.state_without_outputs(run).await?;
        let mut steps = match state.task(task) {
            Some(_) => {
                let tape = TapeId::of_task(&state, &task.into());
                self.steps_of_tasks(run, vec![(task.to_owned(), tape)]).await?
            }
            None if task.starts_with('@') => self.steps_of_roles(run).await?,
            None => Steps::new(),
        };
        let unknown = || Error::new(ErrorKind::NotFound, format!("run {run} has no task `{task}`"));
        steps.remove(task).ok_or_else(unknown)
    }

    /// The [steps](Self::steps) of every role and task, a few at a time.
    #[doc(hidden)]
    pub async fn all_steps<'a>(
        &'a self,
        run: &'a RunId,
    ) -> Result<impl Stream<Item = Result<Steps, Error>> + Send + Unpin + 'a, Error> {
        let state = self.journal.state_without_outputs(run).await?;
        let tapes = state.tasks().map(|(id, _)| (id.to_string(), TapeId::of_task(&state, &id)));
        let batches = stream::iter(Vec::from_iter(tapes)).chunks(TASKS_PER_BATCH);
        let of_tasks = batches.then(move |tapes| self.steps_of_tasks(run, tapes));
        Ok(Box::pin(stream::once(self.steps_of_roles(run)).chain(of_tasks)))
    }

    async fn steps_of_tasks(
        &self,
        run: &RunId,
        tasks: Vec<(String, TapeId)>,
    ) -> Result<Steps, Error> {
        let tapes = tasks.iter().map(|(_, tape)| tape.clone()).collect();
        let recording = self.journal.recording_of_all(run, tapes).await?;
        tasks.into_iter().map(|(task, tape)| Ok((task, steps_in(recording.of(&tape))?))).collect()
    }

    async fn steps_of_roles(&self, run: &RunId) -> Result<Steps, Error> {
        let mut steps = Steps::from(ROLES_WITH_STEPS.map(|(name, _)| (name.into(), Vec::new())));
        let take = |record: taskloom_journal::Record| {
            let role = ROLES_WITH_STEPS.iter().find(|(_, role)| record.tape.role() == Some(*role));
            if let Some(own) = role.and_then(|(name, _)| steps.get_mut(*name)) {
                own.extend(steps_in(&[record])?);
            }
            Ok(())
        };
        self.journal.each_record(run, &STEP_KINDS, take).await?;
        Ok(steps)
    }
}
