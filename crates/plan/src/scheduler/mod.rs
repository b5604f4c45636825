//! The scheduler: a state machine with no IO and no clock.
//!
//! Its inputs only record facts. Every decision is made in [`Scheduler::poll`], so the facts of a
//! resumed run may be given in any order.

mod patch;
mod table;

use serde::{Deserialize, Serialize};
use taskloom_protocol::{TaskId, TaskSpec};

use self::table::{State, TaskTable};
use crate::PlanError;

/// All that the scheduler knows of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The task's id.
    pub id: TaskId,
    /// The tasks that it waits for.
    pub depends_on: Vec<TaskId>,
    /// Whether its dependants run even if it fails or is skipped.
    pub optional: bool,
    /// The seconds that it is expected to take. Absent counts as 1.
    pub estimate_s: Option<f64>,
}

impl From<&TaskSpec> for Node {
    fn from(task: &TaskSpec) -> Self {
        Self {
            id: task.id.clone(),
            depends_on: task.depends_on.clone(),
            optional: task.optional,
            estimate_s: task.estimate_s,
        }
    }
}

/// What the scheduler's driver is to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Run this task, which now holds a slot.
    Start(TaskId),
    /// Record that a task will not run.
    Skip {
        /// The task that is skipped.
        task: TaskId,
        /// The failed task that it depends on, directly or through other skipped ones.
        because: TaskId,
    },
    /// Ask for a patch that mends this failure, then call [`Scheduler::replan_ended`].
    Replan(TaskId),
    /// Nothing can happen until a suspended task is woken. Given once, until something changes.
    Pause,
    /// Nothing is left to do. Given once, until something changes.
    Finish,
}

/// Decides which task runs when. Tell it what happened, then [`poll`](Self::poll) until `None`.
///
/// Only `patch` rejects an unknown id; the other inputs ignore it.
#[derive(Clone, Debug)]
pub struct Scheduler {
    table: TaskTable,
    concurrency: usize,
    replans_left: u32,
    replanning: bool,
    closed: bool,
    /// The table's revision when `Pause` or `Finish` was last given.
    announced: Option<u64>,
}

impl Scheduler {
    /// A scheduler with no tasks, `concurrency` slots (at least one), and so many `replans` to give.
    pub fn new(concurrency: usize, replans: u32) -> Self {
        Self {
            table: TaskTable::default(),
            concurrency: concurrency.max(1),
            replans_left: replans,
            replanning: false,
            closed: false,
            announced: None,
        }
    }

    /// Adds the nodes with new ids and replaces those with known ones, or changes nothing.
    ///
    /// Returns the skipped tasks, other than those in the patch, that are pending again. The cost
    /// follows the patch and what lies downstream of the tasks that it replaces.
    pub fn patch(&mut self, nodes: Vec<Node>) -> Result<Vec<TaskId>, PlanError> {
        patch::apply(&mut self.table, &nodes)
    }

    /// Whether there is a task with this id.
    pub fn contains(&self, id: &str) -> bool {
        self.table.find(id).is_some()
    }

    /// How many tasks hold a slot.
    pub fn running(&self) -> usize {
        self.table.running()
    }

    /// Whether this task holds a slot.
    pub fn is_running(&self, id: &TaskId) -> bool {
        self.find_in(id, &[State::Running]).is_some()
    }

    /// Whether `id` is a pending, failed or skipped task, which a patch may replace.
    pub fn is_replaceable(&self, id: &str) -> bool {
        self.table.find(id).is_some_and(|task| self.table[task].is_replaceable())
    }

    /// Drops tasks in any state and frees their slots and ids. The caller includes their
    /// dependants, and stops their work.
    pub fn remove(&mut self, ids: &[TaskId]) {
        for id in ids {
            if let Some(task) = self.table.find(id.as_str()) {
                self.table.remove(task);
            }
        }
    }

    /// Makes a running or unstarted `for_each` task give up its slot and wait for `items`.
    ///
    /// They start in order, with its priority. However they end, it is then started again to
    /// gather them.
    pub fn expand(&mut self, id: &TaskId, items: Vec<TaskId>) {
        let item = |id| Node { id, depends_on: Vec::new(), optional: true, estimate_s: Some(0.0) };
        self.expand_into_graph(id, items.into_iter().map(item).collect());
    }

    /// As [`Self::expand`], for tasks that may depend on each other and must hold no cycle. A failure
    /// among them skips its dependants, and is left for their parent to answer.
    pub fn expand_into_graph(&mut self, id: &TaskId, items: Vec<Node>) {
        let Some(task) = self.table.find(id.as_str()) else { return };
        match self.table[task].state {
            State::Running => self.table.set_state(task, State::Pending),
            State::Pending | State::Suspended if self.table[task].items.is_none() => {}
            _ => return,
        }
        self.table.expand(task, items);
    }

    /// Says that the plan is whole, which allows replanning, pausing and finishing.
    pub fn close(&mut self) {
        self.closed = true;
        self.table.rank_exactly();
    }

    /// Records the end of a task, which need not have been started. A second end is ignored.
    pub fn finished(&mut self, id: &TaskId, completed: bool) {
        if let Some(task) = self.find_in(id, &[State::Pending, State::Running, State::Suspended]) {
            self.table.set_state(task, if completed { State::Completed } else { State::Failed });
            self.table.drop_items(task);
        }
    }

    /// Asks for no replan on account of this task, whose failure was answered before a resume.
    pub fn forgo_replan(&mut self, id: &TaskId) {
        if let Some(task) = self.table.find(id.as_str()) {
            self.table.mark_replanned(task);
        }
    }

    /// Makes a running or unstarted task wait for a person, without a slot.
    pub fn suspend(&mut self, id: &TaskId) {
        if let Some(task) = self.find_in(id, &[State::Pending, State::Running]) {
            self.table.set_state(task, State::Suspended);
        }
    }

    /// Lets a suspended task be started anew.
    pub fn wake(&mut self, id: &TaskId) {
        if let Some(task) = self.find_in(id, &[State::Suspended]) {
            self.table.set_state(task, State::Pending);
        }
    }

    /// Begins a replan, if one is left to give. [`poll`](Self::poll) does this after a failure.
    pub fn begin_replan(&mut self) -> bool {
        if !self.closed || self.replanning || self.replans_left == 0 {
            return false;
        }
        self.replanning = true;
        self.replans_left -= 1;
        true
    }

    /// Ends the replan in progress, whether or not it gave a patch.
    pub fn replan_ended(&mut self) {
        self.replanning = false;
        self.table.rank_exactly();
    }

    /// The next thing to do, or `None` until the next input.
    pub fn poll(&mut self) -> Option<Action> {
        self.skip()
            .or_else(|| self.replan())
            .or_else(|| self.start())
            .or_else(|| self.come_to_rest())
    }

    fn skip(&mut self) -> Option<Action> {
        let task = self.table.next_to_skip()?;
        let because = self.table.failure_behind(task)?;
        self.table.set_state(task, State::Skipped { because });
        Some(Action::Skip { task: self.id(task), because: self.id(because) })
    }

    fn replan(&mut self) -> Option<Action> {
        let task = self.table.next_to_replan().filter(|_| self.begin_replan())?;
        self.table.mark_replanned(task);
        Some(Action::Replan(self.id(task)))
    }

    fn start(&mut self) -> Option<Action> {
        if self.table.running() >= self.concurrency {
            return None;
        }
        let task = self.table.next_ready()?;
        self.table.set_state(task, State::Running);
        Some(Action::Start(self.id(task)))
    }

    fn come_to_rest(&mut self) -> Option<Action> {
        let revision = Some(self.table.revision());
        if !self.closed || self.replanning || self.table.running() > 0 || self.announced == revision
        {
            return None;
        }
        self.announced = revision;
        Some(if self.table.suspended() > 0 { Action::Pause } else { Action::Finish })
    }

    fn find_in(&self, id: &TaskId, states: &[State]) -> Option<usize> {
        self.table.find(id.as_str()).filter(|&task| states.contains(&self.table[task].state))
    }

    fn id(&self, task: usize) -> TaskId {
        self.table[task].id.clone()
    }
}
