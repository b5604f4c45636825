//! From the tasks' outcomes to one answer, which says so if anything is missing.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt::Write,
    sync::Arc,
};

use serde_json::Value;
use taskloom_agent::{Agent, Backend, Preamble, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_memory::Audience;
use taskloom_protocol::{
    EventKind, Role, RunState, TaskId, TaskState, TaskStatus, ToolSpec, Usage, Work,
    text::{excerpt, plain},
};
use taskloom_tool::{ListTable, Schema, Toolbox};

use super::{
    answer_listener, brief_for,
    check::{
        self, MAX_SEND_BACKS,
        grounds::{self, Claim},
    },
    context::JobContext,
    lists::{Lists, rows_of},
    memory,
    task::assignment::doubt_lines,
};
use crate::{agents::Agents, settings::with_changes};

const PROMPT: &str = include_str!("prompts/aggregator.txt");
/// How many gaps an answer names one by one.
const NAMED_GAPS: usize = 100;

pub(crate) struct Answer {
    pub text: String,
    /// What it cost in the earlier run, if it was reused.
    pub saved: Option<Usage>,
}

impl Answer {
    pub(crate) fn new(text: String) -> Self {
        Self { text, saved: None }
    }
}

pub(crate) fn preamble(agents: &Agents, tools: Vec<ToolSpec>) -> Arc<Preamble> {
    agents.preamble(Role::Aggregator, PROMPT, tools)
}

pub(crate) async fn aggregate(context: JobContext<'_>, tape: Tape) -> Result<String, Stop> {
    let (agents, schema) = (context.agents, context.settings.answer_schema.as_ref());
    let log = tape.log().clone();
    let guide = context.guide(Role::Aggregator, &tape).await?;
    if let Some(answer) = guide.ready_answer(&log.state()).filter(|_| schema.is_none()) {
        return Ok(answer);
    }
    let demands = check::describe(schema);
    let question = with_changes(&log.state().goal, &context.settings.changes);
    let mut brief = brief_for(&question, format!("{demands}Write the answer to the goal."));
    let backend = agents.backend(Role::Aggregator);
    let (sections, tables) = material(context.lists, &log.state(), &backend);
    brief.sections = sections;
    let wishes = memory::recall(context, &tape, (&question, &[]), Audience::Aggregator, &backend);
    brief.sections.extend(wishes.await?);
    let (mut caller, tools) = match tables.is_empty() {
        true => (context.caller(None), Vec::new()),
        false => context.group_caller(Toolbox::LISTS, &tape).await?,
    };
    caller.tables = tables;
    let caller = (!tools.is_empty()).then_some(caller);

    log.announce(None, EventKind::RoleStarted { role: Role::Aggregator });
    let listener = answer_listener(&log, || true);
    let agent = Agent {
        schema,
        listener: Some(&listener),
        ..agents.agent(Role::Aggregator, &backend, preamble(agents, tools))
    };
    let mut session = Session::open(agent, tape, brief, caller)?;
    let schema = check::compile(schema)?;
    let text = well_formed(&mut session, schema.as_ref()).await?;
    let unfounded_figure = |reply: &str, session: &Session<'_>| {
        let is_typed = schema.is_some();
        let claim =
            Claim { reply, question: &question, task: None, is_typed, is_distrusted: false };
        claim.unfounded_figure(session)
    };
    let Some(figure) = unfounded_figure(&text, &session) else { return Ok(text) };
    session.send_back(&grounds::reminder(&figure))?;
    let text = well_formed(&mut session, schema.as_ref()).await?;
    if let Some(figure) = unfounded_figure(&text, &session) {
        session.trail().doubt(grounds::doubt(&figure));
    }
    Ok(text)
}

/// The session's next answer, which meets `schema` if there is one.
async fn well_formed(session: &mut Session<'_>, schema: Option<&Schema>) -> Result<String, Stop> {
    let Some(schema) = schema else { return session.answer().await };
    let mut send_backs = 0;
    loop {
        match check::typed(schema, &session.answer().await?) {
            Ok(json) => return Ok(json.to_string()),
            Err(defect) if send_backs < MAX_SEND_BACKS => session.send_back(&defect)?,
            Err(defect) => return Err(check::rejected(&defect)),
        }
        send_backs += 1;
    }
}

/// What the aggregator reads, and the tables that it is shown only the outlines of.
fn material(
    lists: &Lists,
    state: &RunState,
    reader: &Backend,
) -> (Vec<Section>, BTreeMap<String, ListTable>) {
    let mut sections = Vec::new();
    let mut tables = BTreeMap::new();
    let listings = listings(state);
    for task in
        state.planned().filter(|it| !state.is_made_up_for(it) && !listings.contains(&it.spec.id))
    {
        let id = &task.spec.id;
        if let Some(outline) = lists.outline(state, task, reader) {
            tables.extend(lists.table(state, task).map(|table| (id.to_string(), table)));
            let denials = denials_in(state, id, task);
            sections.push(Section::new(
                format!("task {id}"),
                format!("{}{denials}{outline}", asked(task)),
            ));
        } else if task.spec.table.is_none()
            && task.items.as_ref().is_some_and(|items| !items.is_empty())
        {
            let (left_out, done): (Vec<_>, Vec<_>) =
                state.items_of(task).partition(|(_, it)| it.is_left_out());
            let sample = format!("This is a sample: {} more items were not done.", left_out.len());
            let heading = asked(task) + if left_out.is_empty() { "" } else { &sample };
            sections.extend(
                (!heading.is_empty())
                    .then(|| Section::new(format!("task {id}"), heading.trim_end())),
            );
            sections.extend(done.into_iter().map(|(id, item)| section_of(state, &id, item)));
        } else {
            sections.push(section_of(state, id, task));
        }
    }
    (sections, tables)
}

/// The tasks that only gave fan-outs their items, which the items' own sections show.
fn listings(state: &RunState) -> HashSet<&TaskId> {
    let mut listings = HashSet::new();
    let mut read_otherwise = HashSet::new();
    for task in state.planned() {
        let source = task.spec.for_each.as_deref().and_then(taskloom_plan::head_of);
        let has_items = task.items.as_ref().is_some_and(|items| !items.is_empty());
        for id in &task.spec.depends_on {
            match has_items && source == Some(id.as_str()) {
                true => listings.insert(id),
                false => read_otherwise.insert(id),
            };
        }
    }
    let is_only_a_list = |task: &TaskState| task.items.is_none() && rows_of(state, task).is_some();
    listings.retain(|id| {
        !read_otherwise.contains(id) && state.task(id.as_str()).is_some_and(is_only_a_list)
    });
    listings
}

/// The tasks that the answer rests on. Items stand for their `for_each` task.
fn results(state: &RunState) -> impl Iterator<Item = (TaskId, &TaskState)> {
    // A table has its rows to save once its items are done.
    let has_items = |task: &TaskState| {
        task.items.as_ref().is_some_and(|items| !items.is_empty())
            && task.status != TaskStatus::Failed
    };
    state.tasks().filter(move |(_, task)| !has_items(task) && !state.is_made_up_for(task))
}

fn asked(task: &TaskState) -> String {
    match Work::of(&task.spec) {
        Work::Call(call) => format!(
            "Called: {} {}\n",
            call.tool,
            excerpt(&Value::from(call.arguments.clone()).to_string(), 400)
        ),
        Work::Table(table) => {
            let saved = table.save.as_ref().filter(|_| task.status == TaskStatus::Completed);
            let saved = saved.map(|path| format!(" Saved as {path}.")).unwrap_or_default();
            format!(
                "Asked: {}{saved} Null is not stated, unless _error says why.\n",
                table.summary()
            )
        }
        Work::Agent(task) | Work::Subplan(task) => {
            format!("Asked: {}\n", excerpt(task.instruction, 200))
        }
    }
}

/// An item goes by its input and not its position, so that a rerun's sections stay as they were.
fn section_of(state: &RunState, id: &TaskId, task: &TaskState) -> Section {
    let mut source = format!("task {}", task.spec.id);
    let _ = match task.status {
        TaskStatus::Completed if task.is_unverified() => {
            write!(source, ", unverified: 0 tool calls")
        }
        TaskStatus::Completed => Ok(()),
        status if status.is_finished() => write!(source, ", {status}"),
        _ => write!(source, ", not done: the run reached its limit"),
    };
    for (tool, count) in task.tool_calls.iter().filter(|_| task.spec.table.is_none()) {
        let _ = write!(source, ", {count} {tool}");
    }
    let mut text = match state.item_of(task) {
        Some(item) => format!("Item: {}\n", excerpt(&plain(item), 200)),
        None => asked(task),
    };
    text += &denials_in(state, id, task);
    text += &doubt_lines(task);
    text.extend(task.error().map(|error| format!("Error: {error}\n")));
    text.extend(task.output().map(plain));
    Section::new(source, text.trim_end())
}

/// A line for each kind of denial in the task, or in anything inside it.
fn denials_in(state: &RunState, id: &TaskId, task: &TaskState) -> String {
    let denials = state.tree_of(id.clone(), task).flat_map(|(_, inner)| &inner.denials);
    BTreeSet::from_iter(denials.map(|it| format!("Note: {it}.\n"))).into_iter().collect()
}

/// The outputs one after another, for when no model can merge them.
pub(crate) fn unmerged(state: &RunState) -> String {
    let outputs = results(state)
        .filter_map(|(id, task)| Some(format!("\n\n{id}: {}", plain(task.output()?))));
    "The outputs could not be merged into one answer.".to_owned() + &outputs.collect::<String>()
}

/// A line for each task that the answer lacks.
pub(crate) fn gaps(state: &RunState) -> Vec<String> {
    let samples = state.tasks().filter_map(|(_, task)| {
        let count = task.items.as_ref()?.len();
        let done = state.within_sample(count);
        (done < count)
            .then(|| format!("task {} is a sample of {done} of its {count} items", task.spec.id))
    });
    let missing = results(state)
        .filter(|(_, task)| task.status != TaskStatus::Completed && !task.is_left_out());
    let missing = missing.map(|(id, task)| match task.error() {
        Some(error) => format!("task {id} {}: {}", task.status, excerpt(error, 300)),
        None => format!("task {id} was not done"),
    });
    first_of(samples.chain(missing).collect())
}

/// A line for each doubt.
pub(crate) fn doubts(state: &RunState) -> Vec<String> {
    first_of(state.doubts().iter().map(ToString::to_string).collect())
}

fn first_of(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > NAMED_GAPS {
        let more = lines.split_off(NAMED_GAPS).len();
        lines.push(format!("and {more} more"));
    }
    lines
}
