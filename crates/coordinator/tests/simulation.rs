//! Seeded runs of the coordinator against a pretend runner. Jobs end in a random order and in every
//! way, people answer late, and the coordinator is replaced by one made from the log.

#![allow(clippy::unwrap_used)]

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use taskloom_coordinator::{
    Change, Command, Coordinator, Job, JobEnd, JobReport, Limits, Snapshot,
};
use taskloom_plan::Node;
use taskloom_protocol::{
    Approval, Event, EventKind, Outcome, RunState, TaskId, TaskSpec, TaskState, TaskStatus,
};

struct Simulation {
    random: Rng,
    limits: Limits,
    state: RunState,
    coordinator: Coordinator,
    /// The jobs under way, each with the most that it may have used when it ends.
    running: Vec<(Job, f64)>,
    waiting: Vec<Job>,
    draft: Vec<TaskSpec>,
    /// What each task, or else the planner, has used. None if the run has no budget.
    used: Option<HashMap<Option<TaskId>, f64>>,
    /// What tasks used before a replan replaced them.
    written_off: f64,
    is_draining: bool,
    revived: HashSet<TaskId>,
    seen: HashSet<&'static str>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let limits = Limits {
            checks_deliverables: random.bool(),
            concurrency: random.usize(1..5),
            max_replans: random.u32(..3),
            starts_early: false,
        };
        let state = RunState::new("run".into());
        let mut simulation = Self {
            used: random.bool().then(HashMap::new),
            coordinator: Coordinator::new(Snapshot::of(&state, limits)).unwrap(),
            random,
            limits,
            state,
            running: Vec::new(),
            waiting: Vec::new(),
            draft: Vec::new(),
            written_off: 0.0,
            is_draining: false,
            revived: HashSet::new(),
            seen: HashSet::new(),
        };
        simulation.take_over();
        simulation
    }

    fn run(&mut self) {
        for _ in 0..10_000 {
            while let Some(command) = self.coordinator.poll() {
                match command {
                    Command::Start { job, ceiling } => self.start(job, ceiling),
                    Command::Record(change) => self.record(change),
                    Command::WaitForPerson => {
                        assert!(self.running.is_empty() && !self.waiting.is_empty());
                    }
                    Command::Drained => {
                        assert!(self.running.is_empty());
                        self.seen.insert("a hand-over");
                        self.take_over();
                    }
                    Command::Conclude { limit } => {
                        assert_eq!((limit, self.running.len()), (None, 0));
                        assert!(self.state.plan_accepted);
                        assert!(self.state.tasks().all(|(_, task)| task.status.is_finished()));
                        assert_eq!(self.coordinator.poll(), None);
                        return;
                    }
                }
            }
            self.assert_that_nothing_waits_needlessly();
            self.let_something_happen();
        }
        panic!("the run does not end");
    }

    /// Replaces the coordinator by one that knows only the log.
    fn take_over(&mut self) {
        let mut snapshot = Snapshot::of(&self.state, self.limits);
        if self.used.is_some() {
            snapshot.budget_used = Some(self.total_used());
            snapshot.planner_budget_used = self.used_by(None);
            snapshot.tasks.iter_mut().for_each(|it| it.budget_used = self.used_by(Some(&it.id)));
        }
        self.coordinator = Coordinator::new(snapshot).unwrap();
        self.is_draining = false;
        // A runner looks for answers as it takes over, and the planner simply starts again.
        self.waiting.retain(|job| *job != Job::Plan);
        for (id, task) in self.state.tasks() {
            let job = Job::Task(id);
            if task.status == TaskStatus::Waiting && !self.waiting.contains(&job) {
                self.coordinator.handle_answer(&job);
            }
        }
    }

    fn start(&mut self, job: Job, ceiling: Option<f64>) {
        assert!(!self.is_draining && !self.is_running(&job) && !self.waiting.contains(&job));
        match &job {
            Job::Plan => assert!(!self.state.plan_accepted),
            Job::Replan { failed, round } => {
                assert_eq!(*round, self.state.replans.len());
                assert!(*round < self.limits.max_replans as usize);
                match failed {
                    Some(id) => {
                        assert_eq!(self.state.task(id.as_str()).unwrap().status, TaskStatus::Failed)
                    }
                    None => assert!(self.state.planned().all(|task| task.status.is_finished())),
                }
                if self.running_tasks() > 0 {
                    self.seen.insert("a replan beside running tasks");
                }
            }
            Job::Task(id) => {
                // It may have had its turn, and waited only for budget, when a replan revived one.
                let is_revived =
                    |other: &TaskSpec| other.optional && self.revived.contains(&other.id);
                let task = self.state.task(id.as_str()).unwrap();
                assert!(self.is_ready_without(task, is_revived), "{id} is not ready");
                assert!(self.running_tasks() < self.limits.concurrency);
                self.emit(Some(id), EventKind::TaskStarted);
            }
        }
        let everything = self.used_by(job.task()) + 1.0 - self.total_used();
        self.running.push((job, ceiling.unwrap_or(everything)));
        if self.used.is_some() {
            let promised = self.running.iter().map(|(job, most)| most - self.used_by(job.task()));
            assert!(
                self.total_used() + promised.sum::<f64>() <= 1.0 + 1e-9,
                "the budget is passed"
            );
        }
    }

    fn record(&mut self, change: Change) {
        match change {
            Change::Planned { dropped } => {
                let tasks = std::mem::take(&mut self.draft);
                self.emit(None, EventKind::PlanAccepted { tasks, dropped });
            }
            Change::Replanned { failed, applied, revived, .. } => {
                let mut tasks = std::mem::take(&mut self.draft);
                tasks.retain(|task| applied.contains(&task.id));
                for id in applied {
                    assert!(!self.is_running(&Job::Task(id.clone())));
                    self.written_off +=
                        self.used.as_mut().and_then(|used| used.remove(&Some(id))).unwrap_or(0.0);
                }
                self.revived.extend(revived.iter().cloned());
                if !revived.is_empty() {
                    self.seen.insert("a revived task");
                }
                self.emit(failed.as_ref(), EventKind::Replanned { tasks, revived });
            }
            Change::Skipped(skips) => {
                for (task, because) in skips {
                    assert_eq!(
                        self.state.task(because.as_str()).unwrap().status,
                        TaskStatus::Failed
                    );
                    self.emit(
                        Some(&task),
                        EventKind::TaskFinished { outcome: Outcome::skipped("") },
                    );
                }
            }
        }
    }

    fn assert_that_nothing_waits_needlessly(&self) {
        if self.used.is_some()
            || self.is_draining
            || self.running_tasks() == self.limits.concurrency
        {
            return;
        }
        for (id, task) in self.state.tasks() {
            let job = Job::Task(id);
            let is_accounted_for = self.is_running(&job) || self.waiting.contains(&job);
            assert!(is_accounted_for || !self.is_ready(task), "{job:?} could have started");
        }
    }

    fn let_something_happen(&mut self) {
        assert!(!self.running.is_empty() || !self.waiting.is_empty(), "the run is stuck");
        if self.random.u8(..12) == 0 {
            self.coordinator.drain();
            self.is_draining = true;
        } else if self.running.is_empty() || (!self.waiting.is_empty() && self.random.bool()) {
            let job = self.waiting.swap_remove(self.random.usize(..self.waiting.len()));
            self.coordinator.handle_answer(&job);
        } else {
            let (job, most) = self.running.swap_remove(self.random.usize(..self.running.len()));
            let before = self.used_by(job.task());
            let budget_used = before + (most - before) * self.random.f64() / 4.0;
            if let Some(used) = &mut self.used {
                used.insert(job.task().cloned(), budget_used);
            }
            let end = self.end(&job);
            self.coordinator.handle_report(job, JobReport { end, budget_used }).unwrap();
        }
    }

    fn end(&mut self, job: &Job) -> JobEnd {
        let luck = self.random.u8(..12);
        match job {
            _ if luck == 0 && self.used.is_some() => JobEnd::OverCeiling,
            Job::Plan if luck < 4 => {
                self.seen.insert("a review");
                self.waiting.push(Job::Plan);
                JobEnd::Waiting
            }
            Job::Plan => {
                let tasks = (0..self.random.usize(1..9)).map(|n| self.random_task(n)).collect();
                self.drafted(tasks)
            }
            Job::Replan { failed: None, .. } if luck < 6 => JobEnd::Completed,
            Job::Replan { failed: None, round } => {
                self.seen.insert("a missing deliverable");
                let save = TaskSpec::new(format!("save{round}"), "Save it.");
                self.drafted(Vec::from_iter((luck < 9).then_some(save)))
            }
            Job::Replan { failed: Some(failed), .. } => {
                let again = self.state.task(failed.as_str()).map(|it| TaskSpec::clone(&it.spec));
                self.drafted(Vec::from_iter(again.filter(|_| luck < 8)))
            }
            Job::Task(id) => self.end_task(id, luck),
        }
    }

    fn end_task(&mut self, id: &TaskId, luck: u8) -> JobEnd {
        let task = self.state.task(id.as_str()).unwrap();
        let can_expand = task.items.is_none() && task.position.is_none();
        let (event, end) = match luck {
            1 | 2 => (EventKind::TaskFinished { outcome: Outcome::failed("") }, JobEnd::Failed),
            3 | 4 if task.items.is_none() => {
                self.waiting.push(Job::Task(id.clone()));
                let approval = Approval::new("call".into(), id.clone(), "", "", Default::default());
                (EventKind::ApprovalRequested { approval: approval.into() }, JobEnd::Waiting)
            }
            5 | 6 if can_expand => {
                self.seen.insert("a fan-out");
                let count = self.random.usize(..5);
                (EventKind::TaskExpanded { items: vec![0.into(); count] }, JobEnd::Expanded(count))
            }
            _ => {
                let outcome = Outcome::completed("".into());
                (EventKind::TaskFinished { outcome }, JobEnd::Completed)
            }
        };
        self.emit(Some(id), event);
        end
    }

    fn random_task(&mut self, number: usize) -> TaskSpec {
        let mut task = TaskSpec::new(format!("t{number}"), "");
        let earlier = (0..number).filter(|_| self.random.u8(..3) == 0);
        task.depends_on = earlier.map(|other| format!("t{other}").into()).collect();
        task.optional = self.random.u8(..6) == 0;
        task
    }

    fn drafted(&mut self, tasks: Vec<TaskSpec>) -> JobEnd {
        self.draft = tasks;
        JobEnd::Drafted {
            nodes: self.draft.iter().map(Node::from).collect(),
            unchanged: Vec::new(),
        }
    }

    fn is_ready(&self, task: &TaskState) -> bool {
        self.is_ready_without(task, |_| false)
    }

    fn is_ready_without(&self, task: &TaskState, is_excused: impl Fn(&TaskSpec) -> bool) -> bool {
        let is_met = |id: &TaskId| {
            let other = self.state.task(id.as_str()).unwrap();
            is_excused(&other.spec)
                || other.status == TaskStatus::Completed
                || (other.spec.optional && other.status.is_finished())
        };
        // An item's parent met its dependencies when it was expanded. Any other task reads their
        // outputs at each start, and so waits again for one that a replan has revived.
        !task.status.is_finished()
            && (task.position.is_some() || task.spec.depends_on.iter().all(is_met))
            && self.state.items_of(task).all(|(_, item)| item.status.is_finished())
    }

    fn is_running(&self, job: &Job) -> bool {
        self.running.iter().any(|(running, _)| running == job)
    }

    fn running_tasks(&self) -> usize {
        self.running.iter().filter(|(job, _)| job.task().is_some()).count()
    }

    fn used_by(&self, task: Option<&TaskId>) -> f64 {
        self.used.as_ref().and_then(|used| used.get(&task.cloned())).copied().unwrap_or(0.0)
    }

    fn total_used(&self) -> f64 {
        self.written_off + self.used.iter().flat_map(HashMap::values).sum::<f64>()
    }

    fn emit(&mut self, task: Option<&TaskId>, kind: EventKind) {
        self.state.apply(&Event::new(task.cloned(), kind));
    }
}

#[test]
fn every_run_ends_in_order_within_its_limits_and_never_waits_needlessly() {
    let mut seen = HashSet::new();
    for seed in 0..2000 {
        println!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        simulation.run();
        seen.extend(simulation.seen);
    }
    assert_eq!(seen.len(), 6, "the seeds met only {seen:?}");
}

fn unplanned(starts_early: bool, budget_used: Option<f64>) -> Coordinator {
    let limits =
        Limits { concurrency: 4, max_replans: 0, starts_early, checks_deliverables: false };
    let snapshot = Snapshot::of(&RunState::new("run".into()), limits);
    Coordinator::new(Snapshot { budget_used, ..snapshot }).unwrap()
}

fn node(id: &str) -> Node {
    Node::from(&TaskSpec::new(id, ""))
}

fn start(job: Job) -> Command {
    Command::Start { job, ceiling: None }
}

fn commands(coordinator: &mut Coordinator) -> Vec<Command> {
    std::iter::from_fn(|| coordinator.poll()).collect()
}

#[test]
fn of_the_tasks_that_started_early_only_the_unchanged_ones_go_on() {
    let mut coordinator = unplanned(true, None);
    let task = |id: &str| Job::Task(id.into());
    assert_eq!(commands(&mut coordinator), [start(Job::Plan)]);
    coordinator.handle_proposal(node("kept")).unwrap();
    coordinator.handle_proposal(node("changed")).unwrap();
    assert_eq!(commands(&mut coordinator), [start(task("kept")), start(task("changed"))]);

    let nodes = vec![node("kept"), node("changed")];
    let plan = JobEnd::Drafted { nodes, unchanged: vec!["kept".into()] };
    coordinator.handle_report(Job::Plan, plan.into()).unwrap();

    let planned = Command::Record(Change::Planned { dropped: vec!["changed".into()] });
    assert_eq!(commands(&mut coordinator), [planned, start(task("changed"))]);
    for id in ["kept", "changed"] {
        coordinator.handle_report(task(id), JobEnd::Completed.into()).unwrap();
    }
    assert_eq!(commands(&mut coordinator), [Command::Conclude { limit: None }]);
}

#[test]
fn a_job_that_keeps_outgrowing_its_share_ends_up_with_everything_and_then_at_the_limit() {
    let mut coordinator = unplanned(false, Some(0.0));
    for ceiling in [Some(0.25), Some(0.5)] {
        assert_eq!(commands(&mut coordinator), [Command::Start { job: Job::Plan, ceiling }]);
        coordinator.handle_report(Job::Plan, JobEnd::OverCeiling.into()).unwrap();
    }
    assert_eq!(commands(&mut coordinator), [start(Job::Plan)]);

    coordinator.handle_report(Job::Plan, JobEnd::LimitReached("used up".into()).into()).unwrap();

    assert_eq!(commands(&mut coordinator), [Command::Conclude { limit: Some("used up".into()) }]);
}
