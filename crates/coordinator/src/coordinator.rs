//! The state machine. The scheduler inside it orders the tasks; this adds the planner, people, the
//! budget and the end of the run.

use std::collections::{HashSet, VecDeque};

use taskloom_plan::{Action, Node, PlanError, Scheduler};
use taskloom_protocol::{TaskId, TaskStatus};

use crate::{
    Change, Command, Job, JobEnd, JobReport, Snapshot,
    budget::{Allocation, BudgetAllocator},
};

/// The most skips in one [`Change`], which bounds the size of a message.
const SKIPS_AT_ONCE: usize = 2000;

/// Decides what a run does next. Tell it what happened, then [`poll`](Self::poll) until `None`.
pub struct Coordinator {
    scheduler: Scheduler,
    budget: Option<BudgetAllocator>,
    planner: PlannerState,
    replans: usize,
    starts_early: bool,
    checks_deliverables: bool,
    /// The tasks that were added before the plan was whole, each after those that it depends on.
    early: Vec<Node>,
    /// The jobs that are next to start. The scheduler counts the tasks among them as running.
    queue: VecDeque<Job>,
    /// How many jobs have been started and not reported.
    under_way: usize,
    changes: VecDeque<Change>,
    course: Course,
}

/// Where the making of the first plan stands.
#[derive(Clone, Copy, PartialEq)]
enum PlannerState {
    Working,
    WaitingForReview,
    Done,
}

/// Where the run is heading.
#[derive(PartialEq)]
enum Course {
    Working,
    /// Only a person's answer can change anything, and the runner has not been told yet.
    Stalled,
    /// No job starts. The run is concluded once none is under way.
    Concluding {
        limit: Option<String>,
    },
    /// No job starts. Another coordinator takes over once none is under way.
    Draining,
    Ended,
}

impl Coordinator {
    /// Takes over the run that `snapshot` describes.
    pub fn new(snapshot: Snapshot) -> Result<Self, PlanError> {
        let replans_used = u32::try_from(snapshot.replans).unwrap_or(u32::MAX);
        let replans_left = snapshot.limits.max_replans.saturating_sub(replans_used);
        let mut coordinator = Self {
            scheduler: Scheduler::new(snapshot.limits.concurrency, replans_left),
            budget: BudgetAllocator::of(&snapshot),
            planner: if snapshot.is_planned { PlannerState::Done } else { PlannerState::Working },
            replans: snapshot.replans,
            starts_early: snapshot.limits.starts_early,
            checks_deliverables: snapshot.limits.checks_deliverables,
            early: Vec::new(),
            queue: VecDeque::new(),
            under_way: 0,
            changes: VecDeque::new(),
            course: Course::Working,
        };
        coordinator.restore(snapshot)?;
        Ok(coordinator)
    }

    fn restore(
        &mut self,
        Snapshot { mut tasks, is_planned, .. }: Snapshot,
    ) -> Result<(), PlanError> {
        let nodes: Vec<_> = tasks.iter_mut().filter_map(|task| task.node.take()).collect();
        if !is_planned {
            self.early.clone_from(&nodes);
            self.queue.push_back(Job::Plan);
        }
        self.scheduler.patch(nodes)?;
        for task in &mut tasks {
            if let Some(items) = task.items {
                self.expand(&task.id, items);
            } else if !task.subplan.is_empty() {
                self.scheduler.expand_into_graph(&task.id, std::mem::take(&mut task.subplan));
            }
        }
        for task in &tasks {
            match task.status {
                TaskStatus::Completed => self.scheduler.finished(&task.id, true),
                TaskStatus::Failed => self.scheduler.finished(&task.id, false),
                TaskStatus::Waiting => self.scheduler.suspend(&task.id),
                _ => {}
            }
            if task.replanned {
                self.scheduler.forgo_replan(&task.id);
            }
        }
        if is_planned {
            self.scheduler.close();
        }
        Ok(())
    }

    /// Adds a task of a plan that is still being written, so that it can start early.
    pub fn handle_proposal(&mut self, node: Node) -> Result<(), PlanError> {
        self.scheduler.patch(vec![node.clone()])?;
        self.early.push(node);
        Ok(())
    }

    /// Takes in the end of a job that was started. It fails only for a first plan that is invalid.
    pub fn handle_report(&mut self, job: Job, report: JobReport) -> Result<(), PlanError> {
        self.under_way -= 1;
        if let Some(budget) = &mut self.budget {
            budget.release(&job, report.budget_used);
        }
        match (job, report.end) {
            (job, JobEnd::OverCeiling) => {
                self.budget.iter_mut().for_each(|budget| budget.double_share(&job));
                self.queue.push_front(job);
            }
            (job, JobEnd::LimitReached(limit)) => {
                self.queue.push_front(job);
                self.handle_limit(limit);
            }
            (Job::Plan, JobEnd::Drafted { nodes, unchanged }) => self.accept(nodes, &unchanged)?,
            (Job::Plan, _) => self.planner = PlannerState::WaitingForReview,
            (Job::Replan { failed, .. }, JobEnd::Drafted { nodes, .. }) => self.mend(failed, nodes),
            (Job::Replan { failed: None, .. }, _) => self.conclude(None),
            (Job::Replan { failed, .. }, _) => self.mend(failed, Vec::new()),
            (Job::Task(id), JobEnd::Waiting) => self.scheduler.suspend(&id),
            (Job::Task(id), JobEnd::Expanded(items)) => self.expand(&id, items),
            (Job::Task(id), JobEnd::Subplanned { nodes, ended }) => {
                self.plan_inside(&id, nodes, &ended)
            }
            (Job::Task(id), end) => self.scheduler.finished(&id, end == JobEnd::Completed),
        }
        Ok(())
    }

    /// Lets a job go on whose questions have all been answered. One that is not waiting is ignored.
    pub fn handle_answer(&mut self, job: &Job) {
        match job {
            Job::Task(id) => self.scheduler.wake(id),
            Job::Plan if self.planner == PlannerState::WaitingForReview => {
                self.planner = PlannerState::Working;
                self.queue.push_front(Job::Plan);
            }
            _ => {}
        }
    }

    /// Starts no more jobs, and concludes the run when those under way have ended.
    pub fn handle_limit(&mut self, limit: String) {
        self.conclude(Some(limit));
    }

    fn conclude(&mut self, limit: Option<String>) {
        if matches!(self.course, Course::Working | Course::Stalled | Course::Draining) {
            self.course = Course::Concluding { limit };
        }
    }

    /// Starts no more jobs, so that a coordinator made from a new snapshot can take over.
    pub fn drain(&mut self) {
        if matches!(self.course, Course::Working | Course::Stalled) {
            self.course = Course::Draining;
        }
    }

    /// The next thing to do, or `None` until something happens.
    pub fn poll(&mut self) -> Option<Command> {
        if self.changes.is_empty() {
            self.consult_scheduler();
        }
        if let Some(change) = self.changes.pop_front() {
            return Some(Command::Record(change));
        }
        self.start().or_else(|| self.come_to_rest())
    }

    fn consult_scheduler(&mut self) {
        let mut skips = Vec::new();
        while skips.len() < SKIPS_AT_ONCE
            && let Some(action) = self.scheduler.poll()
        {
            match action {
                Action::Skip { task, because } => skips.push((task, because)),
                Action::Start(task) => self.queue.push_back(Job::Task(task)),
                Action::Replan(failed) => {
                    self.queue
                        .push_front(Job::Replan { failed: Some(failed), round: self.replans });
                }
                Action::Finish if matches!(self.course, Course::Working | Course::Stalled) => {
                    match self.checks_deliverables && self.scheduler.begin_replan() {
                        true => {
                            self.queue.push_front(Job::Replan { failed: None, round: self.replans })
                        }
                        false => self.conclude(None),
                    }
                }
                Action::Pause | Action::Finish => {}
            }
        }
        if !skips.is_empty() {
            self.changes.push_back(Change::Skipped(skips));
        }
    }

    fn start(&mut self) -> Option<Command> {
        if !matches!(self.course, Course::Working | Course::Stalled) {
            return None;
        }
        let tasks_may_start = self.starts_early || self.planner == PlannerState::Done;
        let job = self.queue.front().filter(|job| tasks_may_start || **job == Job::Plan)?;
        let ceiling = match self.budget.as_mut().map(|budget| budget.allocate(job)) {
            Some(Allocation::Wait) => return None,
            Some(Allocation::UpTo(ceiling)) => Some(ceiling),
            Some(Allocation::Everything) | None => None,
        };
        self.under_way += 1;
        self.course = Course::Working;
        Some(Command::Start { job: self.queue.pop_front()?, ceiling })
    }

    fn come_to_rest(&mut self) -> Option<Command> {
        if self.under_way > 0 {
            return None;
        }
        match std::mem::replace(&mut self.course, Course::Ended) {
            Course::Concluding { limit } => Some(Command::Conclude { limit }),
            Course::Draining => Some(Command::Drained),
            Course::Ended => None,
            course @ (Course::Working | Course::Stalled) => {
                self.course = Course::Stalled;
                (course == Course::Working).then_some(Command::WaitForPerson)
            }
        }
    }

    fn expand(&mut self, task: &TaskId, items: usize) {
        self.scheduler.expand(task, (0..items).map(|position| task.item(position)).collect());
    }

    fn plan_inside(&mut self, task: &TaskId, nodes: Vec<Node>, ended: &[(TaskId, bool)]) {
        if let Some(budget) = &mut self.budget {
            let to_do = nodes.iter().filter(|node| ended.iter().all(|(id, _)| *id != node.id));
            to_do.for_each(|node| budget.close_account(&node.id));
        }
        self.scheduler.expand_into_graph(task, nodes);
        ended.iter().for_each(|(id, completed)| self.scheduler.finished(id, *completed));
    }

    /// Takes the whole plan, and keeps of the early work only what rests on unchanged tasks.
    fn accept(&mut self, mut nodes: Vec<Node>, unchanged: &[TaskId]) -> Result<(), PlanError> {
        let unchanged: HashSet<_> = unchanged.iter().collect();
        let mut kept = HashSet::new();
        let mut dropped = Vec::new();
        for Node { id, depends_on, .. } in std::mem::take(&mut self.early) {
            if unchanged.contains(&id) && depends_on.iter().all(|other| kept.contains(other)) {
                kept.insert(id);
            } else {
                dropped.push(id);
            }
        }
        self.scheduler.remove(&dropped);
        let scheduler = &self.scheduler;
        self.queue.retain(|job| matches!(job, Job::Task(id) if scheduler.is_running(id)));
        self.under_way = scheduler.running() - self.queue.len();

        nodes.retain(|node| !kept.contains(&node.id));
        self.scheduler.patch(nodes)?;
        self.scheduler.close();
        self.planner = PlannerState::Done;
        self.changes.push_back(Change::Planned { dropped });
        Ok(())
    }

    /// Applies the planner's answer to a failure. A patch that no longer fits changes nothing.
    fn mend(&mut self, failed: Option<TaskId>, mut nodes: Vec<Node>) {
        let is_open = |id: &str| !self.scheduler.contains(id) || self.scheduler.is_replaceable(id);
        nodes.retain(|node| is_open(node.id.as_str()));
        let ids: Vec<_> = nodes.iter().map(|node| node.id.clone()).collect();
        let (applied, revived) = match self.scheduler.patch(nodes) {
            Ok(revived) => (ids, revived),
            Err(_) => Default::default(),
        };
        if let Some(budget) = &mut self.budget {
            applied.iter().for_each(|task| budget.close_account(task));
        }
        if failed.is_none() && applied.is_empty() {
            self.conclude(None);
        }
        self.changes.push_back(Change::Replanned { failed, round: self.replans, applied, revived });
        self.replans += 1;
        self.scheduler.replan_ended();
    }
}
