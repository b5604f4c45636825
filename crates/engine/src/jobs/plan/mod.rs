//! The planner: a goal in, valid tasks out. A plan with a defect goes back with the defect named.

mod menu;
mod replan;
pub(crate) mod subplan;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use taskloom_agent::{Agent, Brief, Section, Session, Stop, ToolAccess};
use taskloom_folder::Overlay;
use taskloom_journal::{Recording, Tape, TapeId, old_records};
use taskloom_memory::RunMemory;
use taskloom_model::ModelProgress;
use taskloom_plan::{Catalog, TaskStream};
use taskloom_protocol::{
    ApprovalId, EventKind, Input, Plan, Review, Role, TaskSpec, Work, text::excerpt,
};
use taskloom_tool::Toolbox;
use tokio::sync::mpsc::UnboundedSender;

use self::menu::Offer;
use super::memory;
use crate::{
    Approver, Error,
    agents::{Agents, catalog::validate},
    guidance::small_model,
    settings::outdated_plan::{OutdatedPlan, names_any},
};

/// How often a plan goes back.
const MAX_REPAIRS: u32 = 3;
const LISTED_FILES: usize = 60;
/// How many files' names are kept, for a rerun to notice new ones.
const KEPT_FILES: usize = 20_000;
/// The listing's name on the tape.
const LISTING: &str = "files";
const ALL_FILES: &str = "all files";

pub(crate) struct Planner<'a> {
    pub agents: &'a Agents,
    pub access: &'a ToolAccess,
    /// A plan to bring up to date, in place of making one.
    pub outdated: Option<&'a OutdatedPlan>,
    /// Whether its run is stored, and so can wait for an answer to a question.
    pub can_wait: bool,
    pub memory: Option<&'a RunMemory>,
    /// What the run that this one follows came to.
    pub earlier_outputs: &'a [Section],
    pub inputs: &'a BTreeMap<String, Input>,
    pub reviewer: Reviewer<'a>,
}

/// Who judges a plan before it counts.
pub(crate) enum Reviewer<'a> {
    Nobody,
    /// Whoever answers the run's questions. The job ends, and is started again after the answer.
    ThroughLog,
    /// An approver that is asked at once, for a plan that belongs to no stored run.
    Direct(&'a dyn Approver),
}

/// Hears of the tasks of a plan as they are written.
pub(crate) type Proposals = UnboundedSender<Proposal>;

/// News of a plan that is still being written.
pub(crate) enum Proposal {
    Task(Box<TaskSpec>),
    /// The tasks so far belong to an attempt that is over.
    Withdrawn,
}

impl Planner<'_> {
    /// Plans the run's goal, and tells `proposals` of each task as soon as it has been written.
    pub(crate) async fn plan(
        &self,
        tape: Tape,
        proposals: Option<Proposals>,
    ) -> Result<Vec<TaskSpec>, Stop> {
        let tasks = match self.outdated {
            Some(outdated) => self.update(outdated, tape.clone()).await?,
            None => self.make(tape.clone(), proposals).await?,
        };
        if !tape.is_replaying() {
            let files =
                all_files(&self.access.toolbox, &self.access.ledger.overlay(tape.log())).await;
            if names_any(&tasks, &files) || self.outdated.is_some() {
                tape.aside(ALL_FILES).observe(async { files }).await?;
            }
        }
        Ok(tasks)
    }

    /// Validates a plan, and takes what would only be a warning in a written one for a defect.
    pub(crate) fn vet(&self, plan: Plan, catalog: &Catalog) -> Result<Plan, Error> {
        validate(&plan, catalog)?;
        match taskloom_plan::warnings(&plan).into_iter().next() {
            Some(warning) => Err(Error::invalid(warning)),
            None => Ok(plan),
        }
    }

    async fn make(&self, tape: Tape, proposals: Option<Proposals>) -> Result<Vec<TaskSpec>, Stop> {
        let log = tape.log();
        let goal = log.state().goal.clone();
        // After a review it has been announced, and mostly has nothing left to do.
        if log.state().reviews.is_empty() {
            log.announce(None, EventKind::RoleStarted { role: Role::Planner });
        }
        let backend = self.agents.backend(Role::Planner);
        let offer = Offer::observe(self.agents, self.access, None, &tape).await?;
        let mut sections = vec![self.listing(&tape).await?];
        sections.extend_from_slice(self.earlier_outputs);
        sections.extend(memory::recall(self.agents, self.memory, &tape, &goal, &backend).await?);
        let brief = Brief { sections, instruction: format!("Goal: {goal}"), ..Brief::default() };

        // A small planner guesses at what the files hold, and its executor believes the guess. So a
        // plan's only task is the goal as it was put, and cannot start before the plan has ended.
        let keeps_to_goal = offer.is_small;
        let listener = proposal_listener(proposals.filter(|_| !keeps_to_goal));
        let schema = offer.schema();
        let catalog = offer.catalog();
        let mut agent =
            Agent { listener: Some(&listener), ..offer.agent(self.agents, &backend, &schema) };
        let caller = match self.can_wait {
            true => offer.let_ask(&mut agent, self.agents, self.access, &tape).await?,
            false => None,
        };
        let mut session = Session::open(agent, tape, brief, caller)?;
        let vet = |mut tasks: Vec<TaskSpec>| {
            if let [only] = &mut tasks[..]
                && keeps_to_goal
                && Work::of(only).for_agent().is_some()
            {
                only.instruction.clone_from(&goal);
                if !only.tools.is_empty() && only.agent.is_none() {
                    only.tools = small_model::groups_for_goal(&only.tools, &catalog.groups);
                }
            }
            self.vet(Plan::new(&goal, tasks), &catalog)
                .inspect_err(|_| listener(ModelProgress::Restart))
        };
        loop {
            let plan = until_valid(&mut session, "a whole new plan", vet).await?;
            match self.review(session.tape(), &plan).await? {
                Review::Replace(edited) => {
                    let plan = Plan::new(&goal, edited.tasks);
                    validate(&plan, &catalog).map_err(Stop::failed)?;
                    return Ok(plan.tasks);
                }
                Review::Revise(wish) => session.send_back(&format!(
                    "The user asks for a change: {wish}\nReply with a whole new plan."
                ))?,
                Review::Accept => return Ok(plan.tasks),
                _ => return Err(Stop::failed("the plan was rejected in review")),
            }
        }
    }

    pub(crate) async fn listing(&self, tape: &Tape) -> Result<Section, Stop> {
        let ledger = &self.access.ledger;
        let overlay =
            ledger.overlay_without_bystanders(tape).unwrap_or_else(|| ledger.overlay(tape.log()));
        let look =
            async { self.access.toolbox.list_folder(&overlay, LISTED_FILES).await.to_string() };
        let files: String = tape.aside(LISTING).observe(look).await?;
        Ok(Section::new("files in the working folder", files))
    }

    async fn review(&self, tape: &Tape, plan: &Plan) -> Result<Review, Stop> {
        let slot = tape.aside("review");
        match self.reviewer {
            Reviewer::Nobody => Ok(Review::Accept),
            Reviewer::Direct(approver) => Ok(approver.review(plan).await),
            Reviewer::ThroughLog => {
                if let Some(review) = slot.observed()? {
                    return Ok(review);
                }
                let id = ApprovalId::from(format!("review-{}", slot.place()));
                let given = tape.log().state().reviews.get(&id).cloned();
                if let Some(review) = given {
                    return Ok(slot.observe(async { review }).await?);
                }
                tape.log().emit(None, EventKind::ReviewRequested { id, plan: plan.clone().into() });
                Err(Stop::Waiting)
            }
        }
    }
}

/// Picks whole tasks out of a reply as it streams in.
fn proposal_listener(proposals: Option<Proposals>) -> impl Fn(ModelProgress<'_>) + Send + Sync {
    let stream = Mutex::new(TaskStream::default());
    move |progress| {
        let Some(proposals) = &proposals else { return };
        let mut stream = stream.lock();
        let news = match progress {
            ModelProgress::Text(text) => {
                let tasks = stream.push(text).into_iter().map(without_model);
                tasks.map(|task| Proposal::Task(Box::new(task))).collect()
            }
            _ => {
                *stream = TaskStream::default();
                vec![Proposal::Withdrawn]
            }
        };
        news.into_iter().for_each(|proposal| drop(proposals.send(proposal)));
    }
}

/// Asks until `vet` takes the reply's tasks, a bounded number of times.
pub(crate) async fn until_valid<T>(
    session: &mut Session<'_>,
    wanted: &str,
    vet: impl Fn(Vec<TaskSpec>) -> Result<T, Error>,
) -> Result<T, Stop> {
    let mut repairs = 0;
    loop {
        let reply = session.answer().await?;
        if let Some(reason) = taskloom_plan::refusal_in(&reply) {
            return Err(Stop::failed(format!("the goal cannot be met: {reason}")));
        }
        let tasks = taskloom_plan::parse_reply(&reply).map_err(Error::from);
        match tasks.and_then(|tasks| vet(tasks.into_iter().map(without_model).collect())) {
            Ok(valid) => {
                for key in taskloom_plan::ignored_keys(&reply)
                    .iter()
                    .filter(|_| !session.tape().is_replaying())
                {
                    let key = excerpt(key, 40);
                    session.tape().log().warn(format!(
                        "the planner set `{key}` on a task, which it may not; that was ignored"
                    ));
                }
                return Ok(valid);
            }
            Err(defect) if repairs < MAX_REPAIRS => {
                session.send_back(&format!(
                    "That plan was rejected: {defect}\nReply with {wanted}, as JSON alone."
                ))?;
            }
            Err(defect) => {
                return Err(Stop::failed(format!(
                    "the planner gave no valid plan in {} tries; the last: {defect}",
                    repairs + 1
                )));
            }
        }
        repairs += 1;
    }
}

/// Which model is paid for is the user's choice, never a planner's.
fn without_model(mut task: TaskSpec) -> TaskSpec {
    task.model = None;
    task
}

/// The names of the files that a plan could name.
pub(crate) async fn all_files(toolbox: &Toolbox, overlay: &Overlay) -> Vec<String> {
    toolbox.list_folder(overlay, KEPT_FILES).await.names().map(str::to_owned).collect()
}

/// The files that a run's first plan was made for, if it names some.
pub(crate) fn files_in(recording: &Recording) -> Option<Vec<String>> {
    recording.observed(&TapeId::Plan, ALL_FILES).or_else(|| old_records::listed_files(recording))
}
