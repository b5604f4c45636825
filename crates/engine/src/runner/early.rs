//! Starting tasks while the plan is still being written. Only a task that can do no harm is let in,
//! and only after all that it depends on, so the early graph is always valid by itself.

use std::{collections::HashSet, time::Duration};

use taskloom_protocol::{AgentTask, Check, Plan, TaskId, TaskSpec, Work};
use taskloom_tools::QUERY_TABLE;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::run::Run;
use crate::{
    agents::catalog::validate,
    jobs::plan::{Proposal, Proposals},
};

/// A plan that arrives in one burst is judged whole within this time, and then wastes nothing.
const GRACE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct EarlyStart {
    proposals: Option<mpsc::UnboundedReceiver<Proposal>>,
    /// This attempt's tasks that have not been let in.
    held: Vec<TaskSpec>,
    /// This attempt's tasks that are in the graph.
    admitted: HashSet<TaskId>,
    due: Option<Instant>,
}

impl EarlyStart {
    pub(super) fn open(&mut self) -> Proposals {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.proposals = Some(receiver);
        sender
    }

    /// The next tasks to add to the graph. Dropping this future loses nothing.
    pub(super) async fn next_tasks(&mut self, run: &Run) -> Vec<TaskSpec> {
        loop {
            let Some(proposals) = &mut self.proposals else { return std::future::pending().await };
            tokio::select! {
                biased;
                proposal = proposals.recv() => match proposal {
                    Some(Proposal::Task(task)) => {
                        self.held.push(*task);
                        self.due.get_or_insert_with(|| Instant::now() + GRACE);
                    }
                    Some(Proposal::Withdrawn) => {
                        *self = Self { proposals: self.proposals.take(), ..Self::default() };
                    }
                    None => self.proposals = None,
                },
                () = sleep_until(self.due.unwrap_or_else(Instant::now)), if self.due.is_some() => {
                    self.due = None;
                    return self.take_ready(run);
                }
            }
        }
    }

    fn take_ready(&mut self, run: &Run) -> Vec<TaskSpec> {
        let mut new = Vec::new();
        while let Some(index) = self
            .held
            .iter()
            .position(|task| task.depends_on.iter().all(|id| self.admitted.contains(id)))
        {
            let task = self.held.remove(index);
            // An earlier attempt's task stays until the whole plan says what becomes of it.
            let same_as_known =
                run.log.state().task(task.id.as_str()).map(|known| *known.spec == task);
            if same_as_known.unwrap_or_else(|| is_harmless(run, &task))
                && self.admitted.insert(task.id.clone())
            {
                new.extend(same_as_known.is_none().then_some(task));
            }
        }
        new
    }
}

/// Whether a task is valid as far as can be told, and only reads.
fn is_harmless(run: &Run, task: &TaskSpec) -> bool {
    let toolbox = &run.toolbox;
    let catalog = run.catalog();
    let is_read_only = |group: &String| toolbox.is_read_only(group);
    let only_reads = match Work::of(task) {
        Work::Agent(AgentTask { agent, .. }) => {
            let brought = agent.and_then(|name| catalog.agents.get(name)?.as_ref());
            !task.tools.is_empty() || brought.into_iter().flatten().all(is_read_only)
        }
        // A query's text is another if a later task turns out to save it.
        Work::Call(call) if call.tool == QUERY_TABLE => false,
        Work::Call(call) => toolbox.groups().iter().any(|group| {
            is_read_only(&group.name) && group.tools.iter().any(|tool| tool.name == call.tool)
        }),
        // What it would cost is judged with the whole plan.
        Work::Subplan(_) | Work::Table(_) => false,
    };
    let stand_ins: HashSet<_> = task.depends_on.iter().collect();
    let tasks =
        stand_ins.into_iter().map(|id| TaskSpec::new(id.clone(), "stand-in")).chain([task.clone()]);
    only_reads
        && (task.for_each.is_none() || task.attach.is_empty())
        && task.tools.iter().all(is_read_only)
        && !matches!(task.check, Some(Check::Command(_)))
        && validate(&Plan::new("", tasks.collect()), &catalog).is_ok()
}
