//! Everything that can be found wrong with a plan before it runs, in time linear in its size.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;
use taskloom_protocol::{Check, Doubt, DoubtKind, Plan, TaskId, TaskSpec, Work};

use crate::{
    MAX_NESTING, MAX_TASKS, PlanError,
    error::quoted,
    graph::Graph,
    reference::{INPUTS, ITEM, Reference, is_name},
    shape::Shape,
};

/// The groups, tools and specialists that a plan may name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    /// The names of the tool groups.
    pub groups: BTreeSet<String>,
    /// The names of the tools, or `None` if they are not known yet.
    pub tools: Option<BTreeSet<String>>,
    /// The specialists, each with the groups that it is limited to, if it is.
    pub agents: BTreeMap<String, Option<BTreeSet<String>>>,
}

/// Finds the first defect of `plan`. Without a catalog, any group and any tool passes.
pub fn validate(plan: &Plan, catalog: Option<&Catalog>) -> Result<(), PlanError> {
    check_version(plan.version)?;
    check_inputs(plan)?;
    let positions = positions(plan)?;
    let mut compiled = HashSet::new();
    for task in &plan.tasks {
        let mut check = || {
            let work = work_of(task)?;
            check_common_keys(task)?;
            check_schema(task, &mut compiled)?;
            catalog.iter().try_for_each(|catalog| check_tools(work, task, catalog))?;
            ReferenceTargets::of(task, plan, &positions)?.check_task(task)
        };
        check().map_err(|error| error.in_task(&task.id))?;
    }
    let dependencies = plan.tasks.iter().map(|task| task.depends_on.iter().map(|id| positions[id]));
    match Graph::new(dependencies).order() {
        Ok(_) => Ok(()),
        Err(cycle) => Err(PlanError::cycle(cycle.into_iter().map(|at| &plan.tasks[at].id))),
    }
}

/// What is probably a mistake in a valid plan: each `${...}` that names a task or an item, and yet
/// stays text.
pub fn warnings(plan: &Plan) -> Vec<String> {
    unbound_references(plan).into_iter().map(|(warning, _)| warning).collect()
}

/// Those of the [`warnings`] that no shell's variable explains, and by which a task lacks its input.
pub fn doubts(plan: &Plan) -> Vec<Doubt> {
    let grave = unbound_references(plan).into_iter().filter(|(_, is_grave)| *is_grave);
    grave.map(|(warning, _)| Doubt::new(DoubtKind::Ambiguous, warning)).collect()
}

fn unbound_references(plan: &Plan) -> Vec<(String, bool)> {
    let ids: HashSet<_> = plan.tasks.iter().map(|task| task.id.as_str()).collect();
    let mut warnings = Vec::new();
    for task in &plan.tasks {
        let dependencies: HashSet<_> = task.depends_on.iter().map(TaskId::as_str).collect();
        let heads: BTreeSet<_> =
            texts_of(task).flat_map(Reference::all).map(|(_, it)| it.head).collect();
        for head in heads {
            let cause = match head {
                ITEM if task.for_each.is_none() => "the task has no `for_each`".to_owned(),
                _ if ids.contains(head) && !dependencies.contains(head) => {
                    format!("`{head}` is not in its `depends_on`")
                }
                _ => continue,
            };
            let warning = format!("task `{}`: `${{{head}}}` stays text, since {cause}", task.id);
            let has_shell = matches!(task.check, Some(Check::Command(_)))
                || task.call.as_ref().is_some_and(|call| call.tool == "run_command");
            warnings.push((warning, head != ITEM && !has_shell));
        }
    }
    warnings
}

/// The texts of a task that may hold references, but for its `for_each`.
fn texts_of(task: &TaskSpec) -> impl Iterator<Item = &str> {
    let arguments = task.call.iter().flat_map(|call| call.arguments.values());
    let texts = arguments.flat_map(within).filter_map(|(_, value)| value.as_str());
    let attached = task.attach.iter().map(String::as_str);
    let of_table = task.table.iter().flat_map(|table| {
        let of_columns = table.columns.iter().flat_map(|it| [&it.description, &it.look_for]);
        table.file_entries().iter().chain(&table.save).chain(&table.row).chain(of_columns)
    });
    let texts = texts.chain(of_table.map(String::as_str));
    texts.chain([task.instruction.as_str()]).chain(criterion(task)).chain(attached)
}

pub(crate) fn check_version(version: Option<u32>) -> Result<(), PlanError> {
    let version = version.unwrap_or(1);
    ensure(version != 0, "`version` starts at 1")?;
    let cause = format!("the plan has version {version}; upgrade taskloom, which reads version 1");
    ensure(version == 1, &cause)
}

/// Apart from [`validate`], because a bound plan's goal holds values, which are only text.
pub(crate) fn check_goal(plan: &Plan) -> Result<(), PlanError> {
    let scope = ReferenceTargets { plan, heads: HashMap::new() };
    scope.check_text(&plan.goal).map_err(|error| error.at("goal"))
}

pub(crate) fn ensure(holds: bool, cause: &str) -> Result<(), PlanError> {
    if holds { Ok(()) } else { Err(PlanError::new(cause)) }
}

fn check_inputs(plan: &Plan) -> Result<(), PlanError> {
    plan.inputs.iter().try_for_each(|(name, input)| {
        ensure(is_name(name), "a name is letters, digits, `_` and `-`")
            .and_then(|()| input.default.iter().try_for_each(check_nesting))
            .map_err(|error| error.at(format!("input {}", quoted(name))))
    })
}

/// Where each task stands in the plan, provided that the ids are sound.
fn positions(plan: &Plan) -> Result<HashMap<&TaskId, usize>, PlanError> {
    let count = plan.tasks.len();
    ensure(count > 0, "the plan has no tasks")?;
    ensure(count <= MAX_TASKS, &format!("the plan has {count} tasks; the limit is {MAX_TASKS}"))?;
    let mut positions = HashMap::with_capacity(count);
    for (position, TaskSpec { id, .. }) in plan.tasks.iter().enumerate() {
        let reserved = id.as_str() == ITEM || (id.as_str() == INPUTS && !plan.inputs.is_empty());
        let cause = match positions.insert(id, position) {
            Some(first) => format!("duplicate id, in tasks {} and {}", first + 1, position + 1),
            None if reserved => "this id is reserved; choose another".to_owned(),
            None if !is_name(id.as_str()) => "an id is letters, digits, `_` and `-`".to_owned(),
            None => continue,
        };
        return Err(PlanError::new(cause).in_task(id));
    }
    Ok(positions)
}

/// What the task does, if it has the keys of that kind of work and none of another.
fn work_of(task: &TaskSpec) -> Result<Work<'_>, PlanError> {
    let instructed = !task.instruction.trim().is_empty();
    let work = Work::of(task);
    match work {
        Work::Call(call) => {
            ensure(!instructed, "it has both an `instruction` and a `call`; keep one")?;
            ensure(!call.tool.trim().is_empty(), "its `call` names no `tool`")?;
            ensure(task.attach.is_empty(), "`attach` needs an `instruction`, not a `call`")?;
            ensure(task.agent.is_none(), "`agent` needs an `instruction`, not a `call`")?;
            ensure(!task.subplan, "`subplan` needs an `instruction`, not a `call`")?;
            call.arguments.values().try_for_each(check_nesting)?;
        }
        Work::Table(table) => crate::table::check(task, table)?,
        Work::Agent(_) | Work::Subplan(_) => {
            ensure(instructed, "it needs an `instruction` or a `call`, or a `table`")?;
            let has_tools = !task.tools.is_empty() || task.agent.is_some();
            ensure(!task.require_tool || has_tools, "`require_tool` needs `tools`")?;
        }
    }
    Ok(work)
}

fn check_common_keys(task: &TaskSpec) -> Result<(), PlanError> {
    let blank = |text: &str| text.trim().is_empty();
    ensure(!criterion(task).is_some_and(blank), "its `check` is empty")?;
    ensure(!task.model.as_deref().is_some_and(blank), "its `model` is empty")?;
    ensure(task.max_steps != Some(0), "`max_steps` must be at least 1")?;
    ensure(
        task.estimate_s.is_none_or(|seconds| seconds.is_finite() && seconds >= 0.0),
        "`estimate_s` must be a number of seconds, 0 or more",
    )
}

/// The command or rubric of the task's `check`.
fn criterion(task: &TaskSpec) -> Option<&str> {
    match &task.check {
        Some(Check::Command(text) | Check::Rubric(text)) => Some(text),
        _ => None,
    }
}

/// Generated plans repeat one schema many times, so those in `compiled` are passed over.
fn check_schema(task: &TaskSpec, compiled: &mut HashSet<String>) -> Result<(), PlanError> {
    let Some(schema) = &task.output_schema else { return Ok(()) };
    check_nesting(schema)?;
    if compiled.insert(schema.to_string()) {
        jsonschema::validator_for(schema).map_err(|error| {
            let place = format!("`output_schema{}`", error.instance_path());
            PlanError::new(format!("not valid JSON Schema: {error}")).at(place)
        })?;
    }
    Ok(())
}

fn check_nesting(value: &Value) -> Result<(), PlanError> {
    if within(value).any(|(depth, _)| depth > MAX_NESTING) {
        return Err(PlanError::new(format!("a value is nested more than {MAX_NESTING} deep")));
    }
    Ok(())
}

/// `value` and every value inside it, each with its depth.
fn within(value: &Value) -> impl Iterator<Item = (usize, &Value)> {
    let mut unvisited = vec![(0, value)];
    std::iter::from_fn(move || {
        let (depth, value) = unvisited.pop()?;
        let items = value.as_array().into_iter().flatten();
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        unvisited.extend(items.chain(fields).map(|inner| (depth + 1, inner)));
        Some((depth, value))
    })
}

fn check_tools(work: Work<'_>, task: &TaskSpec, catalog: &Catalog) -> Result<(), PlanError> {
    let groups = &task.tools;
    let check = |kind, name: &String, known: &BTreeSet<String>| match known.get(name) {
        Some(_) => Ok(()),
        None => Err(PlanError::unknown(kind, name, known.iter().map(String::as_str))),
    };
    let may_ask = groups.iter().all(|it| it != "ask") || catalog.groups.contains("ask");
    ensure(
        may_ask,
        "the `ask` group is on offer only when a person attends, or `--tools` names it",
    )?;
    groups.iter().try_for_each(|group| check("tool group", group, &catalog.groups))?;
    match work {
        Work::Call(call) => catalog.tools.iter().try_for_each(|it| check("tool", &call.tool, it)),
        Work::Table(table) => {
            task.agent.iter().try_for_each(|agent| check_agent(agent, groups, catalog))?;
            let may_read = catalog.groups.contains("read");
            ensure(may_read, "a `table` needs the `read` group, which is not on offer")?;
            let may_save = table.save.is_none() || catalog.groups.contains("write");
            ensure(may_save, "`save` needs the `write` group, which is not on offer")
        }
        Work::Agent(task) | Work::Subplan(task) => {
            task.agent.iter().try_for_each(|agent| check_agent(agent, groups, catalog))?;
            let may_read = task.attach.is_empty() || catalog.groups.contains("read");
            ensure(may_read, "`attach` needs the `read` group, which is not on offer")
        }
    }
}

fn check_agent(agent: &str, groups: &[String], catalog: &Catalog) -> Result<(), PlanError> {
    let list = |names: Vec<&String>| match names.is_empty() {
        true => "none".to_owned(),
        false => Vec::from_iter(names.into_iter().map(|name| quoted(name))).join(", "),
    };
    let agent_name = quoted(agent);
    let ceiling = catalog.agents.get(agent).ok_or_else(|| {
        let known = list(catalog.agents.keys().collect());
        PlanError::new(format!("unknown agent {agent_name}; the agents are: {known}"))
    })?;
    let Some(ceiling) = ceiling else { return Ok(()) };
    groups.iter().find(|group| !ceiling.contains(*group)).map_or(Ok(()), |group| {
        let own = list(ceiling.iter().collect());
        let group = quoted(group);
        Err(PlanError::new(format!(
            "the agent {agent_name} may not use {group}; its groups are: {own}"
        )))
    })
}

/// What the references of one task can name.
struct ReferenceTargets<'p> {
    plan: &'p Plan,
    heads: HashMap<&'p str, Shape<'p>>,
}

impl<'p> ReferenceTargets<'p> {
    fn of(
        task: &'p TaskSpec,
        plan: &'p Plan,
        positions: &HashMap<&TaskId, usize>,
    ) -> Result<Self, PlanError> {
        let mut scope = Self { plan, heads: HashMap::new() };
        for id in &task.depends_on {
            let &position = positions.get(id).ok_or_else(|| {
                let others = plan.tasks.iter().filter(|other| other.id != task.id);
                PlanError::unknown("dependency", id.as_str(), others.map(|task| task.id.as_str()))
            })?;
            scope.heads.insert(id.as_str(), Shape::of_output(&plan.tasks[position]));
        }
        if let Some(for_each) = &task.for_each {
            let item = scope.item_of(for_each).map_err(|error| error.at("`for_each`"))?;
            scope.heads.insert(ITEM, item);
        }
        Ok(scope)
    }

    fn item_of(&self, for_each: &str) -> Result<Shape<'p>, PlanError> {
        let defect = |cause: &str| PlanError::new(format!("{} {cause}", quoted(for_each)));
        let reference = Reference::exactly(for_each)
            .ok_or_else(|| defect("must be exactly one reference, such as `${find.files}`"))?;
        let list = self
            .shape_of(reference)?
            .ok_or_else(|| defect("must name a task in `depends_on`, or a declared input"))?;
        list.item().ok_or_else(|| defect("is not an array, according to its `output_schema`"))
    }

    fn check_task(&self, task: &TaskSpec) -> Result<(), PlanError> {
        texts_of(task).try_for_each(|text| self.check_text(text))
    }

    fn check_text(&self, text: &str) -> Result<(), PlanError> {
        Reference::all(text).try_for_each(|(_, reference)| self.shape_of(reference).map(drop))
    }

    /// The shape of what `reference` names, or `None` if it is plain text.
    fn shape_of(&self, reference: Reference) -> Result<Option<Shape<'p>>, PlanError> {
        let inputs = &self.plan.inputs;
        let shape = match self.heads.get(reference.head) {
            Some(&shape) => reference.steps().try_fold(shape, Shape::step),
            None if reference.head != INPUTS || inputs.is_empty() => return Ok(None),
            None => match reference.steps().next().filter(|name| !inputs.contains_key(*name)) {
                Some(name) => {
                    Err(PlanError::unknown("input", name, inputs.keys().map(String::as_str)))
                }
                None => Ok(Shape::Unknown),
            },
        };
        shape.map(Some).map_err(|error| error.at(quoted(reference.source)))
    }
}
