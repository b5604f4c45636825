//! The planner: a goal in, valid tasks out. A plan with a defect goes back with the defect named.

mod change;
mod cost;
mod menu;
mod planner;
pub(crate) mod replan;
pub(crate) mod subplan;

use parking_lot::Mutex;
use taskloom_agent::{Agent, Brief, Session, Stop, ToolAccess};
use taskloom_folder::Overlay;
use taskloom_journal::{RecordKind, Recording, Tape, TapeId, old_records};
use taskloom_model::ModelProgress;
use taskloom_plan::TaskStream;
use taskloom_protocol::{ApprovalId, EventKind, Plan, Review, Role, TaskSpec};
use taskloom_tool::Toolbox;
use tokio::sync::mpsc::UnboundedSender;

pub(crate) use self::change::diff;
use self::planner::{Planner, without_model};
use super::{context::JobContext, deliverables, memory};
use crate::{Approver, agents::catalog::validate, settings::outdated_plan::names_any};

/// How many files' names are kept, for a rerun to notice new ones.
const KEPT_FILES: usize = 20_000;
/// Their name on the tape.
const ALL_FILES: &str = "all files";

const MAY_ALTER: &str = "\nIf that only alters the earlier run's result, such as its table's \
                         columns, reply {\"tasks\": [], \"alters\": true}.";

/// How a person is reached, for the planner's questions and for the review of its plan.
#[derive(Clone, Copy)]
pub(crate) enum Person<'a> {
    /// The job ends, and is started again after the answer.
    ThroughLog,
    /// The plan belongs to no stored run, which could wait. So this approver reviews it at once, and
    /// the planner asks nothing.
    AtOnce(Option<&'a dyn Approver>),
}

/// Hears of the tasks of a plan as they are written.
pub(crate) type Proposals = UnboundedSender<Proposal>;

/// News of a plan that is still being written.
pub(crate) enum Proposal {
    Task(Box<TaskSpec>),
    /// The tasks so far belong to an attempt that is over.
    Withdrawn,
}

/// Plans the run's goal, and tells `proposals` of each task as soon as it has been written.
pub(crate) async fn plan(
    context: JobContext<'_>,
    person: Person<'_>,
    tape: Tape,
    proposals: Option<Proposals>,
) -> Result<Vec<TaskSpec>, Stop> {
    let outdated = context.settings.outdated_plan.as_ref();
    let tasks = match outdated {
        Some(outdated) => replan::update(context, outdated, tape.clone()).await?,
        None => {
            let Plan { tasks, deliverables: paths, .. } = match &context.settings.plan_to_change {
                Some(plan) => Box::pin(change::change(context, person, plan, tape.clone())).await?,
                None => make(context, person, tape.clone(), proposals).await?,
            };
            if paths != tape.log().state().deliverables {
                tape.log().emit(None, EventKind::DeliverablesNamed { paths });
            }
            tasks
        }
    };
    let files = async {
        let ToolAccess { toolbox, folder, .. } = context.access;
        let files = all_files(toolbox, &folder.overlay(tape.log())).await;
        (names_any(&tasks, &files) || outdated.is_some()).then_some(files)
    };
    context.keep_for_reruns(ALL_FILES, files, &tape).await?;
    Ok(tasks)
}

async fn make(
    context: JobContext<'_>,
    person: Person<'_>,
    tape: Tape,
    proposals: Option<Proposals>,
) -> Result<Plan, Stop> {
    let log = tape.log();
    let goal = log.state().goal.clone();
    // After a review it has been announced, and mostly has nothing left to do.
    if log.state().reviews.is_empty() {
        log.announce(None, EventKind::RoleStarted { role: Role::Planner });
    }
    let planner = Planner::new(context, None, &tape).await?;
    let mut sections = vec![planner.listing(&tape).await?];
    sections.extend_from_slice(&context.settings.earlier_outputs);
    let audience = taskloom_memory::Audience::Planner;
    sections
        .extend(memory::recall(context, &tape, (&goal, &[]), audience, &planner.backend).await?);
    let may_alter = context.settings.follows.is_some() && !planner.format.is_constrained;
    let instruction = format!("Goal: {goal}{}", if may_alter { MAY_ALTER } else { "" });
    let brief = Brief { sections, instruction, ..Brief::default() };

    let listener = proposal_listener(proposals.filter(|_| !planner.format.is_constrained));
    let catalog = &planner.catalog;
    let mut agent = Agent { listener: Some(&listener), ..planner.agent() };
    let caller = match person {
        Person::ThroughLog => planner.let_ask(&mut agent, &tape).await?,
        Person::AtOnce(_) => None,
    };
    let mut session = Session::open(agent, tape, brief, caller)?;
    let vet = |mut tasks: Vec<TaskSpec>, reply: &str| {
        planner.guide.correct_plan(&mut tasks, &goal, catalog);
        let mut plan = Plan::new(&goal, tasks);
        plan.deliverables = taskloom_plan::deliverables_in(reply);
        if plan.deliverables.is_empty() {
            plan.deliverables = deliverables::named_in(&goal).map(str::to_owned).collect();
        }
        planner.vet(plan).inspect_err(|_| listener(ModelProgress::Restart))
    };
    loop {
        let plan = planner.until_valid(&mut session, "a whole new plan", vet).await?;
        let options = &context.settings.options;
        let is_costly = warn_if_costly(context, &plan, session.tape()).await?;
        let must_ask =
            is_costly && options.attended == Some(true) && matches!(person, Person::ThroughLog);
        if options.review != Some(true) && !must_ask {
            return Ok(plan);
        }
        match review(person, &plan, session.tape()).await? {
            Review::Replace(edited) => {
                let mut plan = Plan::new(&goal, edited.tasks);
                plan.deliverables = edited.deliverables;
                validate(&plan, catalog).map_err(Stop::failed)?;
                return Ok(plan);
            }
            Review::Revise(wish) => session.send_back(&format!(
                "The user asks for a change: {wish}\nReply with a whole new plan."
            ))?,
            Review::Accept => return Ok(plan),
            _ => return Err(Stop::failed("the plan was rejected in review")),
        }
    }
}

/// Says so if `plan` would send very many tokens, and nothing limits them.
async fn warn_if_costly(context: JobContext<'_>, plan: &Plan, tape: &Tape) -> Result<bool, Stop> {
    let (slot, options) = (tape.aside("cost"), &context.settings.options);
    let is_unlimited =
        options.max_tokens.is_none() && options.max_cost.is_none() && options.sample.is_none();
    if slot.count(RecordKind::Input) > 0 || tape.is_replaying() || !is_unlimited {
        return Ok(slot.count(RecordKind::Input) > 0);
    }
    let overlay = context.access.folder.overlay(tape.log());
    let tokens = cost::tokens_of(context.access, &overlay, &plan.tasks).await;
    if tokens >= cost::COSTLY_TOKENS {
        slot.record(RecordKind::Input, &tokens, None);
        let millions = tokens as f64 / 1e6;
        tape.log().warn(format!(
            "this plan sends about {millions:.1} million tokens, and the run has no budget"
        ));
    }
    Ok(tokens >= cost::COSTLY_TOKENS)
}

async fn review(person: Person<'_>, plan: &Plan, tape: &Tape) -> Result<Review, Stop> {
    if let Person::AtOnce(Some(approver)) = person {
        return Ok(approver.review(plan).await);
    }
    let slot = tape.aside("review");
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

/// The names of the files that a plan could name.
pub(crate) async fn all_files(toolbox: &Toolbox, overlay: &Overlay) -> Vec<String> {
    toolbox.list_folder(overlay, KEPT_FILES).await.names().map(str::to_owned).collect()
}

/// The files that a run's first plan was made for, if it names some.
pub(crate) fn files_in(recording: &Recording) -> Option<Vec<String>> {
    recording.observed(&TapeId::Plan, ALL_FILES).or_else(|| old_records::listed_files(recording))
}
