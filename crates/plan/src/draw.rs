//! Pictures of a plan. Text from the plan stays text in each of them.

use std::collections::{BTreeSet, HashMap};

use taskloom_protocol::{Plan, TaskSpec, Work, text::excerpt};

use crate::{
    error::one_line,
    graph::{Graph, cost},
};

/// The goal, the tasks in dependency order, and the critical path.
pub fn text(plan: &Plan) -> String {
    let graph = graph_of(plan);
    let mut lines = Vec::new();
    if !plan.goal.is_empty() {
        lines.extend([format!("Goal: {}", one_line(&plan.goal)), String::new()]);
    }
    for (name, input) in &plan.inputs {
        let value = input.default.as_ref().map_or("required".into(), ToString::to_string);
        let line = format!("Input {name} ({value}) {}", input.description);
        lines.push(one_line(line.trim_end()));
    }
    if !plan.inputs.is_empty() {
        lines.push(String::new());
    }
    for task in by_depth(plan, &graph).into_iter().map(|at| &plan.tasks[at]) {
        lines.push(one_line(&format!("{}: {}", task.id, work(task))));
        lines.extend(details(task).map(|detail| format!("    {}", one_line(&detail))));
    }
    lines.extend([String::new(), one_line(&critical_path(plan, &graph))]);
    lines.join("\n") + "\n"
}

/// A Mermaid flowchart.
pub fn mermaid(plan: &Plan) -> String {
    let escape = |text: &str| -> String {
        let is_syntax = |c: char| c.is_ascii_punctuation() && !"_-.,".contains(c);
        let entity = |c| if is_syntax(c) { format!("#{};", c as u32) } else { c.to_string() };
        one_line(text).chars().map(entity).collect()
    };
    // Nodes are numbered, because an id such as `end` is a keyword.
    let nodes = plan.tasks.iter().enumerate().map(|(at, task)| {
        format!("    t{at}[\"{}<br>{}\"]\n", escape(task.id.as_str()), escape(&label(task)))
    });
    let edges = edges(plan).into_iter().map(|(from, to)| format!("    t{from} --> t{to}\n"));
    format!("flowchart TD\n{}", nodes.chain(edges).collect::<String>())
}

/// A Graphviz digraph.
pub fn dot(plan: &Plan) -> String {
    let escape =
        |text: &str| one_line(text).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    let id = |at: usize| escape(plan.tasks[at].id.as_str());
    let nodes = plan.tasks.iter().enumerate().map(|(at, task)| {
        format!("    \"{0}\" [label=\"{0}\\n{1}\"];\n", id(at), escape(&label(task)))
    });
    let edges = edges(plan)
        .into_iter()
        .map(|(from, to)| format!("    \"{}\" -> \"{}\";\n", id(from), id(to)));
    format!(
        "digraph plan {{\n    node [shape=box];\n{}}}\n",
        nodes.chain(edges).collect::<String>()
    )
}

fn graph_of(plan: &Plan) -> Graph {
    let positions: HashMap<_, _> = plan.tasks.iter().map(|task| &task.id).zip(0..).collect();
    let tasks = plan.tasks.iter();
    Graph::new(tasks.map(|task| task.depends_on.iter().filter_map(|id| positions.get(id).copied())))
}

/// Each dependency with its dependant, once.
fn edges(plan: &Plan) -> BTreeSet<(usize, usize)> {
    let graph = graph_of(plan);
    (0..plan.tasks.len())
        .flat_map(|to| graph.dependencies(to).map(move |from| (from, to)))
        .collect()
}

/// The tasks by how many must run before them in a row, and then as the plan lists them.
fn by_depth(plan: &Plan, graph: &Graph) -> Vec<usize> {
    let mut depths = vec![0; plan.tasks.len()];
    for task in graph.order().unwrap_or_default() {
        depths[task] = graph.dependencies(task).map(|at| depths[at] + 1).max().unwrap_or(0);
    }
    let mut order: Vec<_> = (0..plan.tasks.len()).collect();
    order.sort_by_key(|&task| depths[task]);
    order
}

fn critical_path(plan: &Plan, graph: &Graph) -> String {
    let remaining = graph.remaining_paths(|at| cost(plan.tasks[at].estimate_s));
    let longer = |a: &usize, b: &usize| remaining[*a].total_cmp(&remaining[*b]).then(b.cmp(a));
    let mut next = vec![None; plan.tasks.len()];
    for task in graph.order().unwrap_or_default() {
        for dependency in graph.dependencies(task) {
            next[dependency] = next[dependency].into_iter().chain([task]).max_by(longer);
        }
    }
    let roots = (0..plan.tasks.len()).filter(|&task| graph.dependencies(task).next().is_none());
    let first = roots.max_by(longer);
    let path = std::iter::successors(first, |&task| next[task]);
    let ids: Vec<_> = path.map(|task| plan.tasks[task].id.as_str()).collect();
    let estimated = plan.tasks.iter().any(|task| task.estimate_s.is_some());
    let length = first.filter(|_| estimated).map(|task| format!(" ({:.1} s)", remaining[task]));
    format!("Critical path: {}{}", ids.join(" -> "), length.unwrap_or_default())
}

fn work(task: &TaskSpec) -> String {
    match Work::of(task) {
        Work::Call(call) => format!("call {} {}", call.tool, serde_json::json!(call.arguments)),
        Work::Table(table) => format!("{} {}", table.summary(), task.instruction).trim().to_owned(),
        Work::Agent(task) | Work::Subplan(task) => task.instruction.trim().to_owned(),
    }
}

fn label(task: &TaskSpec) -> String {
    excerpt(&work(task), 60).into_owned()
}

/// Uncut, because people approve a plan by reading this.
fn details(task: &TaskSpec) -> impl Iterator<Item = String> {
    let list = |name, items: Vec<&str>| {
        (!items.is_empty()).then(|| format!("{name}: {}", items.join(", ")))
    };
    let details = [
        list("after", task.depends_on.iter().map(|id| id.as_str()).collect()),
        task.for_each.as_ref().map(|list| format!("for each: {list}")),
        task.agent.as_ref().map(|agent| format!("agent: {agent}")),
        task.subplan.then(|| "planned when its dependencies are done".to_owned()),
        list("attach", task.attach.iter().map(String::as_str).collect()),
        list("tools", task.tools.iter().map(String::as_str).collect()),
        task.check.as_ref().map(|check| format!("check: {}", serde_json::json!(check))),
        task.model.as_ref().map(|model| format!("model: {model}")),
        task.optional.then(|| "optional".to_owned()),
        task.table.as_ref().and_then(|table| Some(format!("save: {}", table.save.as_ref()?))),
    ];
    let columns = task.table.iter().flat_map(|table| &table.columns);
    details
        .into_iter()
        .flatten()
        .chain(columns.map(|it| format!("column: {}", serde_json::json!(it))))
}
