//! The fold from a run's events to its state. The coordinator, `resume` and `show` all use it, so
//! they cannot disagree about what happened.

mod cells;
mod open_approvals;
mod questions;
mod report;
mod sample;
mod task;
mod tree;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub use self::cells::TableEntry;
pub use self::{
    open_approvals::OpenApprovals, questions::Questions, task::TaskState, tree::Subplan,
};
use crate::{
    Approval, ApprovalId, Decision, Denial, Digest, Doubt, Event, EventKind, FileWrite, Plan,
    Review, Role, RunId, RunStatus, TaskId, TaskSpec, TaskStatus, ToldMemory, Usage,
};

/// Everything that a run's events say about it.
#[derive(Clone, Debug)]
pub struct RunState {
    /// The run's id.
    pub run_id: RunId,
    /// What it is for.
    pub goal: String,
    /// Where it stands, as far as its events tell.
    pub status: RunStatus,
    /// Its answer, until more work makes that out of date.
    pub answer: Option<String>,
    /// What the answer cost in the earlier run, if a rerun reused it.
    pub answer_saved: Option<Usage>,
    /// The tools that have been called, or were by a task that was reused.
    pub tools_used: BTreeSet<String>,
    /// Whether the plan is whole.
    pub plan_accepted: bool,
    /// The failed tasks that the planner was asked about, in order, with the tasks it gave. There is
    /// no failed one where it was asked about missing deliverables.
    pub replans: Vec<(Option<TaskId>, Vec<TaskId>)>,
    /// How many outcomes there have been, those of replaced tasks too.
    pub outcomes: usize,
    /// How often it has ended or paused.
    pub stops: usize,
    /// The calls that wait for a person.
    pub approvals: OpenApprovals,
    /// What people have answered.
    pub decisions: HashMap<ApprovalId, Decision>,
    /// A digest of the preview that each of those answers was given to.
    pub previews: HashMap<ApprovalId, Digest>,
    /// What agents have asked, and been told.
    pub questions: Questions,
    /// The plan that waits for a review.
    pub open_review: Option<(ApprovalId, Plan)>,
    /// The reviews that people have given.
    pub reviews: HashMap<ApprovalId, Review>,
    /// The groups that a person approved for the rest of the run.
    pub always_allowed: BTreeSet<String>,
    /// Whether a cancellation has been asked for and not yet carried out.
    pub cancel_requested: bool,
    /// What all model calls used.
    pub usage: Usage,
    /// The same, for each role.
    pub usage_by_role: BTreeMap<Role, Usage>,
    /// The milliseconds that processes have spent on the run, up to its latest event.
    pub active_ms: u64,
    /// What has happened to files, in order, each with the task that did it.
    pub writes: Vec<(Option<TaskId>, FileWrite)>,
    /// The calls that those writes came from.
    pub writing_calls: HashSet<(Option<TaskId>, String)>,
    /// How many items of each fan-out are done, if not all.
    pub sample: Option<usize>,
    /// The paths that must exist when the run ends, as the plan has them.
    pub deliverables: Vec<String>,
    /// The tasks whose text goes into another task's call as it is.
    pub piped: HashSet<TaskId>,
    plan_doubts: Vec<Doubt>,
    answer_doubts: Vec<(Option<TaskId>, Doubt)>,
    rerun_of: Option<RunId>,
    change_of: Option<RunId>,
    usage_by_agent: BTreeMap<String, Usage>,
    /// The start and the end of each time that it was stopped.
    pub pauses: Vec<(i64, i64)>,
    /// The errors of the tasks that were replaced.
    failed_attempts: HashMap<TaskId, Vec<String>>,
    tasks: HashMap<TaskId, TaskState>,
    /// The plan's own tasks, without items.
    order: Vec<TaskId>,
    /// How often each id was dropped or replaced.
    revisions: HashMap<TaskId, u32>,
    error: Option<String>,
    saved: Usage,
    /// Each warning, once.
    pub warnings: Vec<String>,
    /// What its agents were told of earlier runs, each entry once.
    pub memories: Vec<ToldMemory>,
    started_ms: i64,
    latest_ms: i64,
    finished_ms: Option<i64>,
}

impl RunState {
    /// A run that nothing has happened to.
    pub fn new(run_id: RunId) -> Self {
        Self {
            run_id,
            goal: String::new(),
            status: RunStatus::Running,
            answer: None,
            answer_saved: None,
            tools_used: BTreeSet::new(),
            plan_accepted: false,
            replans: Vec::new(),
            outcomes: 0,
            stops: 0,
            approvals: OpenApprovals::default(),
            decisions: HashMap::new(),
            previews: HashMap::new(),
            questions: Questions::default(),
            open_review: None,
            reviews: HashMap::new(),
            always_allowed: BTreeSet::new(),
            cancel_requested: false,
            usage: Usage::default(),
            usage_by_role: BTreeMap::new(),
            active_ms: 0,
            writes: Vec::new(),
            writing_calls: HashSet::new(),
            sample: None,
            deliverables: Vec::new(),
            piped: HashSet::new(),
            plan_doubts: Vec::new(),
            answer_doubts: Vec::new(),
            rerun_of: None,
            change_of: None,
            usage_by_agent: BTreeMap::new(),
            pauses: Vec::new(),
            failed_attempts: HashMap::new(),
            tasks: HashMap::new(),
            order: Vec::new(),
            revisions: HashMap::new(),
            error: None,
            saved: Usage::default(),
            warnings: Vec::new(),
            memories: Vec::new(),
            started_ms: 0,
            latest_ms: 0,
            finished_ms: None,
        }
    }

    /// When it began.
    pub fn started_ms(&self) -> i64 {
        self.started_ms
    }

    /// When the latest event that counts towards [`Self::active_ms`] happened.
    pub fn latest_ms(&self) -> i64 {
        self.latest_ms
    }

    /// The task or item with this id.
    pub fn task(&self, id: &str) -> Option<&TaskState> {
        self.tasks.get(id)
    }

    /// The plan's own tasks, in its order.
    pub fn planned(&self) -> impl Iterator<Item = &TaskState> {
        self.order.iter().filter_map(|id| self.tasks.get(id))
    }

    /// How many of `count` items are to be done.
    pub fn within_sample(&self, count: usize) -> usize {
        self.sample.map_or(count, |sample| sample.min(count))
    }

    /// How often a task with this id was dropped or replaced before the present one.
    pub fn revision(&self, id: &str) -> u32 {
        self.revisions.get(id).copied().unwrap_or(0)
    }

    /// Whether `task` failed and the tasks that the planner then gave have all succeeded.
    /// Inside a sub-plan, it is the parent that fails if they do not.
    pub fn is_made_up_for(&self, task: &TaskState) -> bool {
        if let Some(parent) = task.parent.as_ref().and_then(|id| self.tasks.get(id)) {
            return task.replanned || self.is_made_up_for(parent);
        }
        let replan =
            self.replans.iter().rfind(|(failed, _)| failed.as_ref() == Some(&task.spec.id));
        let succeeded = |id: &TaskId| {
            let task = self.tasks.get(id);
            task.is_some_and(|task| {
                task.status == TaskStatus::Completed || self.is_made_up_for(task)
            })
        };
        task.replanned
            && replan.is_some_and(|(_, patch)| !patch.is_empty() && patch.iter().all(succeeded))
    }

    /// Takes one more event into account.
    pub fn apply(&mut self, event: &Event) {
        let resumes = matches!(event.kind, EventKind::RunStarted { .. } | EventKind::RunResumed);
        // People answer runs whose process is dead, and that time is nobody's work.
        let from_outside = matches!(
            event.kind,
            EventKind::ApprovalDecided { .. }
                | EventKind::ReviewDecided { .. }
                | EventKind::QuestionAnswered { .. }
                | EventKind::CancelRequested
        );
        if event.kind == EventKind::RunResumed {
            self.pauses.push((self.latest_ms, event.time_ms));
        }
        if !from_outside {
            if !resumes && self.status == RunStatus::Running {
                self.active_ms += u64::try_from(event.time_ms - self.latest_ms).unwrap_or(0);
            }
            // Workers' events are not stored in the order of their clocks.
            self.latest_ms =
                if resumes { event.time_ms } else { self.latest_ms.max(event.time_ms) };
        }
        self.apply_to_run(event);
        if let Some(id) = &event.task {
            self.apply_to_task(id, event);
        }
    }

    fn apply_to_run(&mut self, event: &Event) {
        match &event.kind {
            EventKind::RunStarted { goal, .. } => {
                self.goal.clone_from(goal);
                self.started_ms = event.time_ms;
            }
            EventKind::RerunStarted { of } => self.rerun_of = Some(of.clone()),
            EventKind::SampleRequested { items } => self.sample = Some(*items),
            EventKind::RepliesReused { saved } => self.saved += *saved,
            EventKind::FilesWritten { call, files } => {
                self.writing_calls.insert((event.task.clone(), call.clone()));
                self.writes.extend(files.iter().map(|file| (event.task.clone(), file.clone())));
            }
            EventKind::RunResumed => {
                self.stop(RunStatus::Running);
                self.answer = None;
                self.answer_doubts.clear();
                self.error = None;
                self.finished_ms = None;
            }
            EventKind::TaskProposed { spec } => self.put(spec),
            EventKind::ReviewRequested { id, plan } => {
                self.open_review = Some((id.clone(), Plan::clone(plan)));
            }
            EventKind::ReviewDecided { id, review }
                if self.open_review.as_ref().is_some_and(|(open, _)| open == id) =>
            {
                self.open_review = None;
                self.reviews.insert(id.clone(), Review::clone(review));
            }
            EventKind::PlanAccepted { tasks, dropped } => {
                self.open_review = None;
                dropped.iter().for_each(|id| self.discard(id));
                for spec in tasks {
                    if !self.tasks.contains_key(&spec.id) {
                        self.put(spec);
                    }
                }
                self.order = tasks.iter().map(|spec| spec.id.clone()).collect();
                self.plan_accepted = true;
            }
            EventKind::Replanned { tasks, revived } => {
                self.replans
                    .push((event.task.clone(), tasks.iter().map(|t| t.id.clone()).collect()));
                if let Some(id) = &event.task {
                    self.tasks.entry(id.clone()).and_modify(|failed| failed.replanned = true);
                }
                tasks.iter().for_each(|spec| self.put(spec));
                for id in revived {
                    self.tasks.entry(id.clone()).and_modify(|task| *task = task.unstarted());
                }
            }
            EventKind::TaskFinished { outcome } => {
                self.outcomes += 1;
                self.tools_used.extend(outcome.reused_calls.keys().cloned());
                self.saved += outcome.saved.unwrap_or_default();
            }
            EventKind::ModelReplied { role, usage } => {
                self.usage += *usage;
                *self.usage_by_role.entry(*role).or_default() += *usage;
                let task = event.task.as_ref().filter(|_| *role == Role::Executor);
                if let Some(agent) = task.and_then(|id| self.tasks.get(id)?.spec.agent.clone()) {
                    *self.usage_by_agent.entry(agent).or_default() += *usage;
                }
            }
            EventKind::ApprovalRequested { approval } => {
                self.approvals.insert(Approval::clone(approval))
            }
            EventKind::ApprovalDecided { id, decision } => self.decide(id, decision),
            EventKind::ToolFinished { tool, .. } if !self.tools_used.contains(tool) => {
                self.tools_used.insert(tool.clone());
            }
            EventKind::QuestionAsked { question } => {
                self.questions.ask(event.task.as_ref(), question)
            }
            EventKind::QuestionAnswered { id, answer } => self.questions.answer(id, answer),
            EventKind::MemoriesTold { memories } => {
                for memory in memories {
                    if self.memories.iter().all(|known| known.id != memory.id) {
                        self.memories.push(memory.clone());
                    }
                }
            }
            EventKind::CancelRequested => self.cancel_requested = true,
            EventKind::Warning { message } if !self.warnings.contains(message) => {
                self.warnings.push(message.clone());
            }
            EventKind::DeliverablesNamed { paths } => self.deliverables.clone_from(paths),
            EventKind::ChangeProposed { of } => self.change_of = Some(of.clone()),
            EventKind::PlanDoubted { doubt } if !self.plan_doubts.contains(doubt) => {
                self.plan_doubts.push(doubt.clone());
            }
            EventKind::AnswerDoubted { doubt } => {
                let doubt = (event.task.clone(), doubt.clone());
                if !self.answer_doubts.contains(&doubt) {
                    self.answer_doubts.push(doubt);
                }
            }
            EventKind::Answered { answer, saved } => {
                self.answer = Some(answer.clone());
                self.answer_saved = *saved;
            }
            EventKind::RunFinished { status, error } => {
                self.stop(*status);
                self.stops += 1;
                self.error.clone_from(error);
                self.finished_ms = Some(event.time_ms);
            }
            _ => {}
        }
    }

    fn apply_to_task(&mut self, id: &TaskId, event: &Event) {
        let Some(task) = self.tasks.get_mut(id) else { return };
        match &event.kind {
            EventKind::TaskStarted => {
                task.status = TaskStatus::Running;
                task.started_ms.get_or_insert(event.time_ms);
                self.approvals.remove_of_task(id);
            }
            EventKind::TaskExpanded { items } => self.expand(id, items),
            EventKind::SubplanAccepted { goal, tasks } => self.plan_inside(id, goal, tasks),
            EventKind::TaskFinished { outcome } => {
                task.status = outcome.status;
                task.tool_calls.extend(outcome.reused_calls.clone());
                task.outcome = Some(outcome.clone());
                task.finished_ms = Some(event.time_ms);
            }
            EventKind::TaskRedone { because } => {
                task.redone_because.get_or_insert_with(|| because.clone());
            }
            EventKind::ModelReplied { usage, .. } => task.usage += *usage,
            EventKind::ToolFinished { tool, ok: true, .. } => match task.tool_calls.get_mut(tool) {
                Some(count) => *count += 1,
                None => drop(task.tool_calls.insert(tool.clone(), 1)),
            },
            EventKind::ApprovalRequested { .. } | EventKind::QuestionAsked { .. } => {
                task.status = TaskStatus::Waiting
            }
            _ => {}
        }
    }

    /// Adds a task, or replaces the one that has its id.
    fn put(&mut self, spec: &TaskSpec) {
        if self.tasks.contains_key(&spec.id) {
            self.discard(&spec.id);
        } else {
            self.order.push(spec.id.clone());
        }
        self.note_pipes(spec);
        self.tasks.insert(spec.id.clone(), TaskState::new(Arc::new(spec.clone()), None));
    }

    fn note_pipes(&mut self, spec: &TaskSpec) {
        let Some(call) = spec.call.as_ref().filter(|_| !spec.depends_on.is_empty()) else { return };
        let arguments = String::from_iter(call.arguments.values().map(ToString::to_string));
        let is_piped = |id: &&TaskId| arguments.contains(&format!("${{{}}}", id.name()));
        self.piped.extend(spec.depends_on.iter().filter(is_piped).cloned());
    }

    /// The first answer to a question stands.
    fn decide(&mut self, id: &ApprovalId, decision: &Decision) {
        let Some(approval) = self.approvals.remove(id) else { return };
        self.decisions.insert(id.clone(), decision.clone());
        self.previews.insert(id.clone(), Digest::of(&approval.preview));
        match decision {
            Decision::Always => {
                self.approvals.retain(|open| !open.can_be_waived() || open.group != approval.group);
                self.always_allowed.insert(approval.group);
            }
            Decision::Deny(reason) => {
                let denial = Denial {
                    task: approval.task.clone(),
                    tool: approval.tool,
                    path: approval.arguments["path"].as_str().map(str::to_owned),
                    reason: reason.clone(),
                    is_repeat: approval.outcome_unknown,
                };
                self.tasks.entry(approval.task).and_modify(|task| task.denials.push(denial));
            }
            Decision::Approve => {}
        }
    }

    /// Sets the run's status, and puts down the tasks that were at work.
    pub fn stop(&mut self, status: RunStatus) {
        self.status = status;
        self.cancel_requested = false;
        for task in self.tasks.values_mut().filter(|task| !task.status.is_finished()) {
            task.status = match (status, task.status) {
                (RunStatus::Cancelled, _) => TaskStatus::Cancelled,
                (_, TaskStatus::Waiting) => TaskStatus::Waiting,
                _ => TaskStatus::Pending,
            };
        }
        if status == RunStatus::Cancelled {
            self.approvals = OpenApprovals::default();
            self.questions.withdraw_all();
            self.open_review = None;
        }
    }
}
