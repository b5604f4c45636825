//! JSON Schemas of plans: one for people's editors, and one to constrain a planner's reply.

use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::{Value, json};
use taskloom_protocol::Plan;

use crate::reply::{SAVES, table};

/// The tasks of a bounded plan, in order.
const BOUNDED_IDS: [&str; 4] = ["t1", "t2", "t3", "t4"];

/// The schema of a plan file, for editors.
pub fn json_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    let mut schema = settings.into_generator().into_root_schema_for::<Plan>().to_value();
    schema["title"] = "taskloom plan".into();
    schema["properties"]["$schema"] =
        json!({"description": "Where an editor finds this schema.", "type": "string"});
    schema
}

/// What a planner's reply may hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplyForm<'a> {
    /// The tool groups that tasks may use.
    pub groups: &'a [String],
    /// The specialists that they may be given to.
    pub agents: &'a [String],
    /// Under a grammar, a tiny model repeats itself for as long as the schema lets it, and cannot
    /// mend a defect when told of it. So a bounded schema limits every list and string, and has no
    /// way to write a cycle, a duplicate id or an unknown dependency.
    pub is_bounded: bool,
    /// Whether a bounded reply may have only one task.
    pub is_one_task: bool,
    /// Whether a bounded reply may be the short form for a table of many files.
    pub allows_table: bool,
    /// Whether that form may end in an answer, in place of the table itself.
    pub allows_answer: bool,
}

impl ReplyForm<'_> {
    /// The schema of such a reply.
    pub fn schema(&self) -> Value {
        if !self.is_bounded {
            let task = self.with_agent(full_task(list_of(self.groups)));
            let tasks = json!({"type": "array", "items": task});
            return object(json!({"tasks": tasks, "cannot": {"type": "string"}}), &["tasks"]);
        }
        let most = if self.is_one_task { 1 } else { BOUNDED_IDS.len() };
        let plans = (1..=most).map(|count| {
            let tasks: Vec<_> = (0..count).map(|at| self.bounded_task(at)).collect();
            json!({"type": "array", "prefixItems": tasks, "minItems": count, "maxItems": count})
        });
        let tasks = json!({"anyOf": plans.collect::<Vec<_>>()});
        // Asked outright, a small model answers well. Left to itself, it writes tasks where a table
        // is wanted, and forgets the group that writes.
        let can_write = self.groups.iter().any(|group| group == "write");
        let saving = (can_write && self.is_one_task).then(|| (SAVES, json!({"type": "boolean"})));
        let form = |is_table: bool, fields: Vec<(&str, Value)>| {
            let choice = self.allows_table.then(|| ("row_per_file", json!({"enum": [is_table]})));
            let fields = Vec::from_iter(choice.into_iter().chain(fields));
            let required = Vec::from_iter(fields.iter().map(|(name, _)| *name));
            object(fields.into_iter().collect(), &required)
        };
        let tasks = form(false, saving.into_iter().chain([("tasks", tasks)]).collect());
        if !self.allows_table {
            return tasks;
        }
        let table = table::schema(can_write, self.allows_answer);
        json!({"anyOf": [form(true, vec![("table", table)]), tasks]})
    }

    /// A task that may depend only on earlier ones, and must use the tools that it asks for.
    fn bounded_task(&self, at: usize) -> Value {
        let task = |count: RangeInclusive<usize>| {
            let mut depends_on = list_of(&BOUNDED_IDS[..at]);
            depends_on["maxItems"] = at.into();
            let mut tools = list_of(self.groups);
            tools["minItems"] = json!(count.start());
            tools["maxItems"] = json!(count.end());
            let properties = json!({
                "id": {"enum": [BOUNDED_IDS[at]]},
                "instruction": {"type": "string", "minLength": 1, "maxLength": 240},
                "depends_on": depends_on,
                "tools": tools,
                "require_tool": {"enum": [*count.start() > 0]},
            });
            let required = ["id", "instruction", "depends_on", "tools", "require_tool"];
            self.with_agent(object(properties, &required))
        };
        match self.groups.len().min(3) {
            0 => task(0..=0),
            most => json!({"anyOf": [task(1..=most), task(0..=0)]}),
        }
    }

    fn with_agent(&self, mut task: Value) -> Value {
        if !self.agents.is_empty() {
            task["properties"]["agent"] = json!({"type": "string", "enum": self.agents});
        }
        task
    }
}

fn list_of(names: &[impl Serialize]) -> Value {
    match names {
        [] => json!({"type": "array", "items": {"type": "string"}, "maxItems": 0}),
        _ => json!({"type": "array", "items": {"type": "string", "enum": names}}),
    }
}

fn full_task(tools: Value) -> Value {
    let text = json!({"type": "string"});
    let any_object = json!({"type": "object", "additionalProperties": true});
    let check = |kind: &str| object(json!({kind: text}), &[kind]);
    let properties = json!({
        "id": text,
        "depends_on": {"type": "array", "items": text},
        "for_each": text,
        "attach": {"type": "array", "items": text},
        "instruction": text,
        "call": object(json!({"tool": text, "arguments": any_object}), &["tool", "arguments"]),
        "subplan": {"type": "boolean"},
        "tools": tools,
        "output_schema": any_object,
        "check": {"anyOf": [check("command"), check("rubric")]},
        "optional": {"type": "boolean"},
        "require_tool": {"type": "boolean"},
        "estimate_s": {"type": "number"},
        "max_steps": {"type": "integer"},
    });
    object(properties, &["id"])
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}
