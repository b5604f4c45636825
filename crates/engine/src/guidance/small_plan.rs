//! A small planner's reply.
//!
//! Under a grammar, a tiny model repeats itself for as long as the schema lets it, and cannot mend a
//! defect when told of it. So this schema limits every list and string, and has no way to write a
//! cycle, a duplicate id or an unknown dependency.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use taskloom_plan::Catalog;
use taskloom_protocol::{TaskSpec, text::embedded_json};

use super::small_table;
use crate::{Error, jobs::table::object};

/// The tasks of a plan, in order.
const IDS: [&str; 4] = ["t1", "t2", "t3", "t4"];
/// Where the planner says that its tasks need the group `write`.
const SAVES: &str = "saves_a_file";

/// What the reply may hold.
pub(super) struct SmallPlan<'a> {
    pub catalog: &'a Catalog,
    pub is_one_task: bool,
    /// Whether it may be a table of many files.
    pub offers_table: bool,
}

impl SmallPlan<'_> {
    pub(super) fn schema(&self) -> Value {
        let most = if self.is_one_task { 1 } else { IDS.len() };
        let plans = (1..=most).map(|count| {
            let tasks = Vec::from_iter((0..count).map(|at| self.task(at)));
            json!({"type": "array", "prefixItems": tasks, "minItems": count, "maxItems": count})
        });
        let tasks = ("tasks", json!({"anyOf": Vec::from_iter(plans)}));
        // Asked outright, a small model answers well. Left to itself, it writes tasks where a table
        // is wanted, and forgets the group that writes.
        let can_write = self.catalog.groups.contains("write");
        let saving = (can_write && self.is_one_task).then(|| (SAVES, json!({"type": "boolean"})));
        let choice = |is_table: bool| ("row_per_file", json!({"enum": [is_table]}));
        let no_table = self.offers_table.then(|| choice(false));
        let tasks = object(no_table.into_iter().chain(saving).chain([tasks]));
        if !self.offers_table {
            return tasks;
        }
        let table = object([choice(true), ("table", small_table::schema(can_write))]);
        json!({"anyOf": [table, tasks]})
    }

    /// A task that may depend only on earlier ones, and must use the tools that it asks for.
    fn task(&self, at: usize) -> Value {
        let Catalog { groups, agents, .. } = self.catalog;
        let task = |tools: RangeInclusive<usize>| {
            let mut task = object([
                ("id", json!({"enum": [IDS[at]]})),
                ("instruction", json!({"type": "string", "minLength": 1, "maxLength": 240})),
                ("depends_on", list_of(json!(IDS[..at]), &(0..=at))),
                ("tools", list_of(json!(groups), &tools)),
                ("require_tool", json!({"enum": [*tools.start() > 0]})),
            ]);
            if !agents.is_empty() {
                let names = Vec::from_iter(agents.keys());
                task["properties"]["agent"] = json!({"type": "string", "enum": names});
            }
            task
        };
        match groups.len().min(3) {
            0 => task(0..=0),
            most => json!({"anyOf": [task(1..=most), task(0..=0)]}),
        }
    }
}

fn list_of(names: Value, count: &RangeInclusive<usize>) -> Value {
    let mut items = json!({"type": "string"});
    // Servers refuse an empty `enum`.
    if names != json!([]) {
        items["enum"] = names;
    }
    json!({"type": "array", "items": items, "minItems": count.start(), "maxItems": count.end()})
}

/// The tasks of a reply, in whichever form it has.
pub(super) fn read(reply: &str) -> Result<Vec<TaskSpec>, Error> {
    let table_in = |mut json: Value| Some(json.get_mut("table")?.take()).filter(Value::is_object);
    if let Some(table) = embedded_json(reply).find_map(table_in) {
        return small_table::plan(table);
    }
    let mut tasks = taskloom_plan::parse_reply(reply)?;
    if embedded_json(reply).any(|json| json[SAVES] == true) {
        let readers = tasks.iter_mut().filter(|task| !task.tools.iter().any(|it| it == "write"));
        readers.for_each(|task| task.tools.push("write".into()));
    }
    Ok(tasks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(groups: &[String]) -> Value {
        let catalog = &Catalog { groups: groups.iter().cloned().collect(), ..Catalog::default() };
        SmallPlan { catalog, is_one_task: false, offers_table: false }.schema()
    }

    #[test]
    fn the_schema_cannot_express_a_defective_plan() {
        let task = |n: usize| {
            json!({"id": format!("t{n}"), "instruction": "x", "depends_on": [], "tools": ["read"],
               "require_tool": true})
        };
        let allows = |count: usize, key: &str, value| {
            let mut tasks: Vec<_> = (1..=count).map(task).collect();
            tasks[count - 1][key] = value;
            jsonschema::is_valid(&schema(&["read".into()]), &json!({"tasks": tasks}))
        };
        assert!(
            allows(4, "depends_on", json!(["t1", "t3"])) && !allows(5, "depends_on", json!([]))
        );
        assert!(!allows(2, "depends_on", json!(["t2"])) && !allows(2, "id", json!("t1")));
        assert!(!allows(1, "instruction", json!("x".repeat(999))));
        assert!(!allows(1, "require_tool", json!(false)) && !allows(1, "tools", json!([])));
        assert!(!jsonschema::is_valid(&schema(&[]), &json!({"tasks": [task(1)]})));
    }
}
