//! A task with its references filled in: everything that its executor is given.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};
use taskloom_agent::{Section, Stop};
use taskloom_plan::{Bindings, PlanError, head_of};
use taskloom_protocol::{
    Call, Check, Outcome, Role, RunState, TaskId, TaskSpec, TaskState, TaskStatus, ToolCall, Usage,
    Work, text::plain,
};
use taskloom_tool::{ListTable, Toolbox};

use crate::jobs::{check::evidence, context::JobContext, lists::rows_of, table::BoundTable};

pub(crate) struct Assignment {
    pub id: TaskId,
    pub spec: Arc<TaskSpec>,
    pub goal: String,
    pub instruction: String,
    pub check: Option<Check>,
    pub schema: Option<Value>,
    /// The outputs of its direct dependencies, and its item.
    pub inputs: Vec<Section>,
    /// Its input, if it is an item.
    pub item: Option<Value>,
    /// The tool groups that it may use.
    pub groups: Vec<String>,
    pub stage: Stage,
    /// The paths of the files to put in its first request.
    pub attach: Vec<String>,
    /// Those of its dependencies' outputs that SQL may name.
    pub tables: BTreeMap<String, ListTable>,
    /// Whether one of its inputs is only the outline of a table.
    pub must_query: bool,
}

/// What is to be done for a task now.
#[derive(Debug, PartialEq)]
pub(crate) enum Stage {
    /// Its one tool call.
    Call(ToolCall),
    /// All of it, by one agent.
    Agent,
    /// A step of its table.
    Table(Box<BoundTable>),
    /// Making or mending its sub-plan.
    Planning,
    /// Giving one output for its sub-plan. If that had only one agent, here is what it gave.
    Merging(Option<Value>),
}

/// What starting a task means.
pub(crate) enum Start {
    Work(Box<Assignment>),
    /// A `for_each` task's first start, with its items.
    Expand(Vec<Value>),
    /// Its second start, once its items have ended, with what they came to.
    Gather(Box<Outcome>),
}

impl Start {
    pub(crate) fn of(context: JobContext<'_>, state: &RunState, id: &TaskId) -> Result<Self, Stop> {
        let settings = context.settings;
        let task = state
            .task(id.as_str())
            .ok_or_else(|| Stop::failed(format!("there is no task `{id}`")))?;
        let dependencies: Vec<_> =
            task.spec.depends_on.iter().filter_map(|id| state.task(id.as_str())).collect();
        let failures: Vec<_> = dependencies.iter().map(|task| task.error().map(failure)).collect();
        let plan_inputs = settings.input_values();
        let mut bindings = Bindings::default();
        if !settings.inputs.is_empty() {
            bindings.insert("inputs", &plan_inputs);
        }
        for (dependency, failure) in dependencies.iter().zip(&failures) {
            bindings.insert(
                dependency.spec.id.name(),
                failure.as_ref().or(dependency.output()).unwrap_or(&Value::Null),
            );
            if let Some(data) = dependency.data() {
                bindings.insert_data(dependency.spec.id.name(), data);
            }
        }
        let item = state.item_of(task);
        match (&task.spec.for_each, item) {
            (Some(_), None) if task.items.is_some() => {
                return Ok(Self::Gather(gather(state, task).into()));
            }
            (Some(list), None) => {
                return bindings.items(list).map(Self::Expand).map_err(Stop::failed);
            }
            (_, Some(item)) => bindings.insert("item", item),
            (None, None) => {}
        }

        Assignment::of(context, state, (id, task), &bindings).map(|it| Self::Work(it.into()))
    }
}

impl Assignment {
    fn of(
        context: JobContext<'_>,
        state: &RunState,
        (id, task): (&TaskId, &TaskState),
        bindings: &Bindings<'_>,
    ) -> Result<Self, Stop> {
        let (settings, toolbox) = (context.settings, &context.access.toolbox);
        let spec = &task.spec;
        let stage = match Work::of(spec) {
            Work::Agent(_) => Stage::Agent,
            Work::Call(call) => {
                Stage::Call(call_of(call, bindings, toolbox).map_err(Stop::failed)?)
            }
            Work::Table(table) => {
                let bound = BoundTable::of(table, bindings, task.position.is_some());
                Stage::Table(bound.map_err(Stop::failed)?.into())
            }
            Work::Subplan(_) => stage_of_subplan(state, task, context.inner_replans)?,
        };
        let attach = spec.attach.iter().map(|entry| bindings.paths(entry));
        let is_whole_run = task.parent.is_none() && is_sole_task(state);
        let whole_schema = settings.answer_schema.as_ref().filter(|_| is_whole_run);
        let mut assignment = Self {
            id: id.clone(),
            spec: spec.clone(),
            goal: if settings.is_chat() { String::new() } else { goal_of(state, task) },
            instruction: bindings.text(&spec.instruction).map_err(Stop::failed)?,
            check: check_of(spec, bindings).map_err(Stop::failed)?,
            schema: whole_schema
                .or(spec.output_schema.as_ref())
                .cloned()
                .map(evidence::allowing_null),
            inputs: Vec::new(),
            item: state.item_of(task).cloned(),
            groups: groups_of(context, state, task),
            stage,
            attach: attach.collect::<Result<Vec<_>, _>>().map_err(Stop::failed)?.concat(),
            tables: BTreeMap::new(),
            must_query: false,
        };
        // A cell is to depend on its document and its column alone.
        if spec.table.is_none() {
            assignment.add_inputs(context, state, task);
        }
        if matches!(assignment.stage, Stage::Merging(_)) {
            assignment.attach.clear();
            // Only a failed command can call for more than merging.
            if !matches!(assignment.check, Some(Check::Command(_))) {
                assignment.groups.clear();
            }
        }
        Ok(assignment)
    }

    fn add_inputs(&mut self, context: JobContext<'_>, state: &RunState, task: &TaskState) {
        let JobContext { settings, lists, .. } = context;
        let reader = context.agents.backend(Role::Executor);
        let spec = &task.spec;
        if spec.depends_on.is_empty() {
            self.inputs.clone_from(&settings.earlier_outputs);
        }
        let source = spec.for_each.as_deref().and_then(head_of);
        let is_merging = matches!(self.stage, Stage::Merging(_));
        let is_call = matches!(self.stage, Stage::Call(_));
        let subtasks =
            state.subtasks_of(task).map(|(_, it)| it).filter(|it| is_merging && !it.replanned);
        let dependencies = spec.depends_on.iter().filter_map(|id| state.task(id.as_str()));
        let givers = Vec::from_iter(dependencies.chain(subtasks));
        for giver in givers.iter().filter(|it| Some(it.spec.id.name()) != source) {
            let outline = (!is_call).then(|| lists.outline(state, giver, &reader)).flatten();
            self.must_query |= outline.is_some();
            // Nobody else tells the merging agent which item each output is for.
            let rows = (is_merging && giver.items.is_some()).then(|| rows_of(state, giver));
            let rows = rows.flatten().map(|rows| Value::from(rows).to_string());
            self.inputs.push(section_of(giver, outline.or(rows)));
        }
        if self.must_query || is_call || !self.groups.is_empty() {
            let table =
                |it: &&TaskState| Some((it.spec.id.name().to_owned(), lists.table(state, it)?));
            self.tables = givers.iter().filter_map(table).collect();
        }
        // The attached file's own heading names it.
        let unsaid = self
            .item
            .iter()
            .filter(|item| is_merging || !self.attach.iter().any(|path| *item == path));
        self.inputs.extend(unsaid.map(|item| Section::new("your item", plain(item))));
    }
}

fn goal_of(state: &RunState, task: &TaskState) -> String {
    match task.parent.as_ref().and_then(|id| state.task(id.as_str())?.subplan.as_ref()) {
        Some(subplan) => {
            format!("{}\nThe part of it that your task serves: {}", state.goal, subplan.goal)
        }
        None => state.goal.clone(),
    }
}

/// The groups that the task names or its specialist brings, as far as its parent has them.
fn groups_of(context: JobContext<'_>, state: &RunState, task: &TaskState) -> Vec<String> {
    let specialist =
        task.spec.agent.as_ref().and_then(|name| context.agents.models.specialists.get(name));
    let mut groups = task.spec.tools.clone();
    match specialist.and_then(|it| it.tools.as_ref()) {
        Some(own) if groups.is_empty() => {
            groups.extend(own.iter().filter(|group| context.access.toolbox.offers(group)).cloned());
        }
        Some(own) => groups.retain(|group| own.contains(group)),
        None => {}
    }
    if let Some(parent) = task.parent.as_ref().and_then(|id| state.task(id.as_str())) {
        let ceiling = groups_of(context, state, parent);
        groups.retain(|group| ceiling.contains(group));
    }
    groups
}

fn stage_of_subplan(state: &RunState, task: &TaskState, replans: u32) -> Result<Stage, Stop> {
    let Some(subplan) = &task.subplan else {
        return Ok(Stage::Planning);
    };
    if subplan.rounds <= replans && open_failures(state, task).next().is_some() {
        return Ok(Stage::Planning);
    }
    if let Some(failure) = failure_of(state, task) {
        return Err(failure);
    }
    let only =
        state.subtasks_of(task).next().filter(|_| subplan.tasks.len() == 1).map(|(_, it)| it);
    let is_an_answer = |it: &&TaskState| {
        it.status == TaskStatus::Completed
            && it.items.is_none()
            && Work::of(&it.spec).for_agent().is_some()
    };
    Ok(Stage::Merging(only.filter(is_an_answer).and_then(TaskState::output).cloned()))
}

/// The subtasks whose failure has not been answered, and keeps their parent from completing.
pub(crate) fn open_failures<'a>(
    state: &'a RunState,
    parent: &'a TaskState,
) -> impl Iterator<Item = &'a TaskState> {
    let inner = state.subtasks_of(parent).map(|(_, task)| task);
    inner.filter(|task| task.status == TaskStatus::Failed && !task.replanned && !task.spec.optional)
}

/// The failure of a parent whose sub-plan could not be finished, if it could not.
pub(crate) fn failure_of(state: &RunState, parent: &TaskState) -> Option<Stop> {
    let mut inner = state.subtasks_of(parent).map(|(_, task)| task);
    let skipped = inner.find(|task| task.status == TaskStatus::Skipped && !task.spec.optional);
    let task = open_failures(state, parent).next().or(skipped)?;
    let cause = task.error().unwrap_or_default();
    Some(Stop::failed(format!("its task {} {}: {cause}", task.spec.id, task.status)))
}

/// Whether the plan has one task, whose output is then the answer.
pub(crate) fn is_sole_task(state: &RunState) -> bool {
    let mut tasks = state.planned();
    state.plan_accepted
        && tasks.next().is_some_and(|task| !task.spec.fans_out())
        && tasks.next().is_none()
}

/// A `for_each` task's output is its items' outputs, in order.
fn gather(state: &RunState, task: &TaskState) -> Outcome {
    let items: Vec<_> = state.items_of(task).map(|(_, item)| item).collect();
    let outputs =
        items.iter().map(|item| item.error().map(failure).or_else(|| item.output().cloned()));
    let mut outcome = Outcome::completed(outputs.collect());
    if !items.is_empty() && items.iter().all(|item| item.is_reused()) {
        outcome.saved = Some(Usage::default());
    }
    outcome
}

/// What stands for the output of a task or item that failed.
fn failure(error: &str) -> Value {
    json!({"error": error})
}

fn section_of(task: &TaskState, outline: Option<String>) -> Section {
    match (task.status, task.output()) {
        (TaskStatus::Completed, Some(output)) => Section::new(
            format!("output of task {}", task.spec.id.name()),
            doubt_lines(task) + &outline.map_or_else(|| plain(output), Cow::Owned),
        ),
        _ => Section::new(
            format!("task {}, which failed", task.spec.id.name()),
            task.error().unwrap_or_default(),
        ),
    }
}

/// What a model that is given the task's output is told of its doubts.
pub(crate) fn doubt_lines(task: &TaskState) -> String {
    task.doubts().iter().map(|doubt| format!("In doubt: {}\n", doubt.message)).collect()
}

fn call_of(call: &Call, bindings: &Bindings<'_>, toolbox: &Toolbox) -> Result<ToolCall, PlanError> {
    let mut arguments = bindings.value(&call.arguments.clone().into())?;
    if let Some(name) = toolbox.shell_argument(&call.tool)
        && let Some(Value::String(command)) = call.arguments.get(name)
    {
        arguments[name] = bindings.command(command)?.into();
    }
    Ok(ToolCall::new("call", &call.tool, arguments.to_string()))
}

fn check_of(spec: &TaskSpec, bindings: &Bindings<'_>) -> Result<Option<Check>, PlanError> {
    Ok(match &spec.check {
        Some(Check::Command(command)) => Some(Check::Command(bindings.command(command)?)),
        Some(Check::Rubric(rubric)) => Some(Check::Rubric(bindings.text(rubric)?)),
        other => other.clone(),
    })
}
