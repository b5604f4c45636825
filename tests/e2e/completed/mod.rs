//! A run that exits 0 did the whole goal, on all the files, as they are now.

mod claims;
mod deliverables;
mod figures;
mod files;
mod sight;
mod stale;

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Request, Script};

use crate::harness::{assert_has, role, script};

const WRITE: &[&str] = &["--allow", "write"];

fn plan(tasks: Value) -> Reply {
    Reply::json(json!({"tasks": tasks}))
}

fn call(id: &str, tool: &str, arguments: Value, depends_on: &[&str]) -> Value {
    json!({"id": id, "depends_on": depends_on, "call": {"tool": tool, "arguments": arguments}})
}

/// Lists the files, has a model read each one's total, and saves their sum as `sum.csv`.
fn adding_up(glob: &str) -> Value {
    let fields = json!({"quote": {"type": "string", "format": "quote"}, "total": {"type": ["number", "null"]}});
    let save = json!({"path": "sum.csv", "sql": "SELECT sum(total) AS sum FROM each"});
    json!([
        call("files", "list_files", json!({"glob": glob}), &[]),
        {
            "id": "each", "depends_on": ["files"], "for_each": "${files}", "attach": ["${item}"],
            "instruction": "Give the total.",
            "output_schema": {"type": "object", "properties": fields, "required": ["quote", "total"]},
        },
        call("save", "write_table", save, &["each"]),
    ])
}

/// A model that gives the `Total: N` of what it is shown.
fn faithful() -> Script {
    script().on_fn(role("executor"), |request: &Request| {
        let prompt = request.prompt();
        let total = prompt.split_once("Total: ").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
        });
        Reply::json(json!({"quote": total.map(|it| format!("Total: {it}")), "total": total}))
    })
}

/// Asserts that the report's first doubt is of this kind, and says `part`.
#[track_caller]
fn assert_doubt(report: &Value, kind: &str, part: &str) {
    assert_eq!(report["status"], "partial");
    assert_eq!(report["doubts"][0]["kind"], kind, "{}", report["doubts"]);
    assert_has(report["doubts"][0]["message"].clone(), part);
}
